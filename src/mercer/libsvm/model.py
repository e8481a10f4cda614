"""LIBSVM's model files, to and from Mercer's five SVMs."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain
from typing import IO, Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from mercer.checks import check_choice
from mercer.files import PathLike, atomic_output, data_error, open_input
from mercer.kernels import Gaussian, Linear, Polynomial, Sigmoid
from mercer.kernels.algebra.wrappers import Scaled
from mercer.kernels.user.given import Precomputed
from mercer.libsvm import machines
from mercer.libsvm.data import exact, format_rows
from mercer.libsvm.header import KERNEL_TYPES, SVM_TYPES, Header, format_header, is_classifier, parse_header
from mercer.libsvm.rows import MAX_INDEX, blocks, parse_rows, stack, widened
from mercer.machines.svm.one_class import OneClassSVM
from mercer.machines.svm.parts import SvmParts
from mercer.machines.svm.svc import SVC, NuSVC
from mercer.machines.svm.svr import SVR, NuSVR
from mercer.samples import as_numbers

MACHINES = dict(zip(SVM_TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))
_KERNELS: dict[type, str] = dict(zip((Linear, Polynomial, Gaussian, Sigmoid, Precomputed), KERNEL_TYPES, strict=True))
_CERTAIN = 1e30  # for the infinite rho against a class of weight 0. Machines compute with finite numbers


def load_libsvm_model(path: PathLike, *, base: int | None = None) -> Any:
    """Read a LIBSVM model file as one of Mercer's five SVMs.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed by gzip, bzip2 or xz. "-" is standard input.
    base : {0, 1}, optional
        The index of the samples' first column. By default 0 if a support vector has index 0, and otherwise 1.

    Returns
    -------
    SVC, NuSVC, OneClassSVM, SVR or NuSVR
        Fitted. It accepts samples wider than its support vectors, as LIBSVM does. The file does not hold `C`, `nu`
        or `epsilon`, so those show their defaults.

    Raises
    ------
    DataError
        For a file that is damaged or cut short.

    Examples
    --------
    >>> from mercer import SVC
    >>> from mercer.io import load_libsvm_model, save_libsvm_model
    >>> save_libsvm_model(SVC().fit([[1], [2], [8], [9]], [0, 0, 1, 1]), "svc.model")
    >>> load_libsvm_model("svc.model").predict([[1.5], [8.5]]).tolist()
    [0, 1]
    """
    check_choice("base", base, (0, 1, None))
    with open_input(path) as stream:
        return read_model(stream, path, base)


def read_model(stream: IO[bytes], path: PathLike, base: int | None = None) -> Any:
    text = blocks(stream, path, warn_if_cut=True)
    header, rest = parse_header(text, path)
    rows = [parse_rows(block, path, line, header["nr_class"] - 1) for block, line in chain([rest], text)]
    vectors, dual_coef = stack([part.features for part in rows]), np.concatenate([part.leading for part in rows])
    if len(dual_coef) != header["total_sv"]:
        raise data_error(path, f"total_sv is {header['total_sv']}, but the file has {len(dual_coef)} support vectors")
    if header["kernel_type"] == "precomputed":
        vectors, base = serial_numbers(vectors, np.concatenate([part.lines for part in rows]), path) - 1, 1
        width = int(vectors.max(initial=0)) + 1
    else:
        has_zero = bool((vectors.indices == 0).any())
        if has_zero and base == 1:
            raise data_error(path, "the support vectors use index 0, so base cannot be 1")
        base = int(not has_zero) if base is None else base
        width = max(vectors.shape[1] - base, 1)
        vectors = widened(vectors, width, -base)
    intercepts = np.nan_to_num(-np.array(header["rho"]), posinf=_CERTAIN, neginf=-_CERTAIN)
    parts = SvmParts(vectors, dual_coef.T.copy(), intercepts)
    kept = ["probA", "prob_density_marks"]
    if is_classifier(header):
        sigmoids = np.array([header["probA"], header["probB"]]) if "probA" in header else None
        parts = replace(parts, classes=np.array(header["label"]), counts=np.array(header["nr_sv"]), sigmoids=sigmoids)
        parts, kept = parts.reordered(np.argsort(header["label"])), ["label"]
    kind = getattr(machines, f"Libsvm{MACHINES[header['svm_type']].__name__}")
    model = parts.install(kind(**kernel_parameters(header)), width, tol=0.0)
    model.libsvm_header_ = {"base": base} | {key: header[key] for key in kept if key in header}
    return model


def kernel_parameters(header: Header) -> dict[str, Any]:
    """A machine's arguments for the header's kernel."""
    name = header["kernel_type"]
    return {"kernel": "poly" if name == "polynomial" else name} | {key: header[key] for key in KERNEL_TYPES[name]}


def serial_numbers(X: sparse.csr_array, lines: np.ndarray, path: PathLike) -> np.ndarray:
    """What the rows of a precomputed kernel hold at index 0."""
    serials = X[:, [0]].toarray()[:, 0] if X.shape[1] else np.zeros(X.shape[0])
    if (bad := (serials < 1) | (serials > MAX_INDEX) | (serials % 1 != 0)).any():
        cause = "with a precomputed kernel, the features must begin with 0:serial, the row's number counted from 1"
        raise data_error(path, cause, int(lines[bad.argmax()]))
    return serials.astype(np.int64)


def save_libsvm_model(model: Any, path: PathLike, *, base: int | None = None) -> None:
    """Write a fitted SVM as a model file that LIBSVM reads.

    Parameters
    ----------
    model : SVC, NuSVC, OneClassSVM, SVR or NuSVR
        Fitted without landmarks, on integer class labels if it has any. Its kernel must be one that LIBSVM has:
        linear, polynomial, Gaussian of one width or sigmoid, each of which may be scaled, or precomputed.
    path : str or path
        The file, which is replaced only once all is written.
    base : {0, 1}, optional
        The index of the first column: 1, unless the model came from a LIBSVM file with another.

    Examples
    --------
    >>> from pathlib import Path
    >>> from mercer import SVC
    >>> from mercer.io import save_libsvm_model
    >>> save_libsvm_model(SVC(gamma=0.5).fit([[1], [2], [8], [9]], [0, 0, 1, 1]), "svc.model")
    >>> Path("svc.model").read_text().splitlines()[:3]
    ['svm_type c_svc', 'kernel_type rbf', 'gamma 0.5']
    """
    check_choice("base", base, (0, 1, None))
    svm_type = next((name for name, kind in MACHINES.items() if isinstance(model, kind)), None)
    if svm_type is None:
        raise TypeError(
            f"A LIBSVM model file holds one of Mercer's five SVMs, not {type(model).__name__}. "
            "Convert one of scikit-learn's with from_sklearn; for anything else, use mercer.save."
        )
    check_is_fitted(model)
    if not hasattr(model, "dual_coef_"):
        raise ValueError("A model on landmarks has no support vectors to write for LIBSVM. Use mercer.save.")
    kernel, amplitude = _kernel_lines(model)
    header: Header = {"svm_type": svm_type, "base": 1} | kernel | getattr(model, "libsvm_header_", {})
    parts = SvmParts.of(model)
    parts = replace(parts, dual_coef=amplitude * parts.dual_coef)
    if parts.classes is not None:
        labels = _integer_labels(parts.classes)
        # The first class wins a tie, so the order stays as it is, but for LIBSVM's habit of putting +1 before −1.
        order = np.searchsorted(labels, header.get("label", [1, -1] if labels.tolist() == [-1, 1] else labels))
        parts = replace(parts, classes=labels).reordered(order)
    if model._precomputed:
        vectors, base = sparse.csr_array(parts.vectors[:, None] + 1.0), 0
    else:
        vectors = parts.vectors if sparse.issparse(parts.vectors) else as_numbers(parts.vectors)
    write_model(path, header, replace(parts, vectors=vectors), header["base"] if base is None else base)


def write_model(path: PathLike, header: Header, parts: SvmParts, base: int) -> None:
    """`header` names the machine and the kernel; the parts give the other lines."""
    header = header | {"nr_class": len(parts.dual_coef) + 1, "total_sv": parts.dual_coef.shape[1]}
    header["rho"] = 0.0 - parts.intercepts
    if parts.classes is not None:
        header |= {"label": parts.classes, "nr_sv": parts.counts}
    if parts.sigmoids is not None:
        header |= {"probA": parts.sigmoids[0], "probB": parts.sigmoids[1]}
    heads = (" ".join(map(exact, column)) for column in (parts.dual_coef.T + 0.0).tolist())
    with atomic_output(path) as stream:
        stream.write(format_header(header).encode())
        stream.writelines(format_rows(heads, sparse.csr_array(parts.vectors), base))


def _kernel_lines(model: Any) -> tuple[Header, float]:
    """The header's lines for the model's kernel, and a factor that the coefficients must carry."""
    kernel, amplitude = model.kernel_, 1.0
    if isinstance(kernel, Scaled):
        amplitude, kernel = float(kernel.amplitude), kernel.kernel
    name, lines = _KERNELS.get(type(kernel)), kernel._arguments()
    if name is None or np.ndim(lines.get("sigma")) or lines.get("degree", 0) % 1:
        raise ValueError(
            f"LIBSVM has no kernel {model.kernel_!r}. It knows the linear, the polynomial of whole degree, "
            "the Gaussian of one width, the sigmoid and precomputed values. Use mercer.save."
        )
    if name == "rbf":
        gamma = 0.5 / float(lines.pop("sigma")) ** 2
        as_given = not isinstance(model.gamma, str | None) and np.isclose(model.gamma, gamma, rtol=1e-14, atol=0)
        lines["gamma"] = model.gamma if as_given else gamma
    return {"kernel_type": name} | lines, amplitude


def _integer_labels(classes: np.ndarray) -> np.ndarray:
    if classes.dtype.kind == "O":
        classes = np.array(classes.tolist())
    if classes.dtype.kind not in "biuf" or (classes % 1).any() or np.abs(classes.astype(float)).max() >= 2**31:
        raise ValueError(
            f"LIBSVM's class labels are 32-bit integers, but this model has {classes[:5].tolist()}. "
            "Fit it on integer labels, or use mercer.save."
        )
    return classes.astype(np.int64)
