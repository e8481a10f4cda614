"""The lines of a LIBSVM model file that come before its support vectors."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from mercer.files import PathLike, data_error
from mercer.libsvm.data import exact
from mercer.libsvm.rows import number_fault, quoted

Header = dict[str, Any]

SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNEL_TYPES = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
"""In the order of svm-train's -t, each with its parameters."""

_CHOICES = {"svm_type": SVM_TYPES, "kernel_type": tuple(KERNEL_TYPES)}
_SCALARS = ("degree", "gamma", "coef0", "nr_class", "total_sv")
_LISTS = ("rho", "label", "probA", "probB", "prob_density_marks", "nr_sv")
_WHOLE = ("degree", "nr_class", "total_sv", "label", "nr_sv")
_SIGNED = ("coef0", "rho", "label", "probA", "probB", "prob_density_marks")
KEYWORDS = (*_CHOICES, *_SCALARS, *_LISTS)
N_DENSITY_MARKS = 10


def format_header(header: Header) -> str:
    def spell(key: str) -> str:
        if key in _CHOICES:
            return header[key]
        return " ".join(map(exact, header[key])) if key in _LISTS else exact(header[key])

    return "".join(f"{key} {spell(key)}\n" for key in KEYWORDS if key in header) + "SV\n"


def parse_header(blocks: Iterator[tuple[bytes, int]], path: PathLike) -> tuple[Header, tuple[bytes, int]]:
    """The checked header, and what is left of the block in which it ends."""
    header: Header = {}
    for text, first in blocks:
        lines = text.split(b"\n")
        for offset, line in enumerate(lines):
            words = line.partition(b"#")[0].split()
            if words == [b"SV"]:
                if cause := _inconsistency(header):
                    raise data_error(path, cause)
                return header, (b"\n".join(lines[offset + 1 :]), first + offset + 1)
            if not words:
                continue
            key = words[0].decode(errors="replace")
            if not header and key not in KEYWORDS:
                zipped = "this is a zip archive. For a Mercer model, use mercer.load or mercer predict"
                raise data_error(
                    path, zipped if text.startswith(b"PK") else "this is not a model file, either Mercer's or LIBSVM's"
                )
            try:
                if key in header:
                    raise ValueError(f"{key} is given twice")
                header[key] = _value(key, words)
            except ValueError as error:
                raise data_error(path, str(error), first + offset) from None
    raise data_error(path, "the model is cut short: it has no line 'SV'" if header else "the file is empty")


def _value(key: str, line: list[bytes]) -> Any:
    words = line[1:]
    if key not in KEYWORDS:
        raise ValueError(f"{quoted(line[0])} is not a keyword of LIBSVM's model files")
    if key not in _LISTS and len(words) != 1:
        raise ValueError(f"{key} takes one value, but has {len(words)}")
    if key in _CHOICES:
        if (name := words[0].decode(errors="replace")) not in _CHOICES[key]:
            raise ValueError(f"{key} is {quoted(words[0])}, but must be one of {', '.join(_CHOICES[key])}")
        return name
    for word in words:
        if key == "rho" and word.lstrip(b"+-") == b"inf":  # of a pair in which one class has weight 0
            continue
        if cause := number_fault(word):
            raise ValueError(f"in {key}, {cause}")
        if key in _WHOLE and (float(word) % 1 or not -(2**31) <= float(word) < 2**31):
            raise ValueError(f"in {key}, {quoted(word)} is not a 32-bit integer")
        if key not in _SIGNED and float(word) < 0:
            raise ValueError(f"in {key}, {quoted(word)} is negative")
    values = [int(float(word)) if key in _WHOLE else float(word) for word in words]
    return values if key in _LISTS else values[0]


def is_classifier(header: Header) -> bool:
    return header["svm_type"] in SVM_TYPES[:2]


def _inconsistency(header: Header) -> str | None:
    needed = ["svm_type", "kernel_type", "nr_class", "total_sv", "rho"]
    needed += KERNEL_TYPES.get(header.get("kernel_type", ""), ())
    if "svm_type" in header and is_classifier(header):
        needed += ["label", "nr_sv", *(["probA", "probB"] if header.keys() & {"probA", "probB"} else [])]
    if missing := [key for key in needed if key not in header]:
        return f"the model has no line '{missing[0]}'"
    k = header["nr_class"]
    if k < 2:
        return "the model was trained on fewer than two classes, so it has nothing to decide"
    if k != 2 and not is_classifier(header):
        return f"nr_class is {k}, but must be 2 for {header['svm_type']}"
    sizes = dict.fromkeys(_LISTS, k * (k - 1) // 2) | {"label": k, "nr_sv": k, "prob_density_marks": N_DENSITY_MARKS}
    for key, size in sizes.items():
        if key in header and len(header[key]) != size:
            return f"{key} has {len(header[key])} values, but needs {size}"
    if is_classifier(header) and len(set(header["label"])) < k:
        return "a class is named twice in the line 'label'"
    if is_classifier(header) and sum(header["nr_sv"]) != header["total_sv"]:
        return f"nr_sv adds up to {sum(header['nr_sv'])}, but total_sv is {header['total_sv']}"
    if any(map(math.isinf, header["rho"])):
        sizes_of_pairs = combinations(header["nr_sv"], 2) if is_classifier(header) else [(1, 1)]
        if any(math.isinf(rho) and all(pair) for rho, pair in zip(header["rho"], sizes_of_pairs, strict=True)):
            return "in rho, 'inf' is not a finite number, and only a class with no support vectors can have it"
    return None
