"""What a training table shows of one column, as a dictionary of plain data, and the codes that its values get."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from mercer.kernels import BagOfWords, Kernel, Spectrum, WeightedDegree
from mercer.tables.encoding import ranges, seasons
from mercer.tables.encoding.levels import (
    case_matters,
    lookalike,
    positions,
    unify,
    without_full_stop,
    without_full_stops,
)
from mercer.tables.notices import Notes, counted, listed, shown
from mercer.tables.values.codes import find_code
from mercer.tables.values.parser import Parser

Column = dict[str, Any]
"""Every column has its `name`, its `kind` and the count of its `missing` values. Each kind adds its own keys.

A number has the `unit` that it was written with, and what `ranges` records. A date may have the `format` that it was
read by, and the `offsets` of its clocks from UTC in hours. One that is `in_utc` is converted to UTC, and not taken as
it is written. Where a column `is_time`, a gap counts as the earliest time.
"""

STRINGS = ("text", "sequence")
"""The kinds that reach a kernel as strings."""


def learn_column(name: str, kind: str, role: str | None, values: pd.Series, parser: Parser) -> Column:
    """Describe a column that the parser has read. Its `role` may be "time" or "exposure"."""
    notes = parser.notes
    column: Column = {"name": name, "kind": kind, "missing": int(values.isna().sum())}
    if kind == "category":
        return column | _learn_levels(name, values.dropna().to_numpy(object), notes)
    if kind in STRINGS:
        return column | _learn_alphabet(kind, values.dropna())
    column |= parser.spellings.get(name, {"unit": ""}) | {"is_time": role == "time"}
    numbers = as_days_or_numbers(values)
    if kind == "date":
        return column | {"code": None, "seasons": seasons.shown_by(numbers[~np.isnan(numbers)])}
    code = find_code(numbers, name, parser.options.missing, notes)
    numbers = np.where(numbers == code, np.nan, numbers)
    return column | {"code": code, "missing": int(np.isnan(numbers).sum())} | ranges.learn_range(name, numbers, role)


def _learn_levels(name: str, texts: np.ndarray, notes: Notes) -> Column:
    counts = without_full_stops(Counter(unify(texts, name, notes)), name, notes)
    levels = sorted(counts)
    for rare in sorted(levels, key=counts.__getitem__)[:20]:
        other = lookalike(rare, levels)
        if other and counts[other] >= counts[rare]:
            pair = f"{shown(rare)} and {shown(other)}"
            notes.add(f"{pair} in column {shown(name)} look alike, but count as two categories")
            break
    return {
        "levels": levels,
        "counts": [counts[level] for level in levels],
        "complete": True,
        "fold_case": not case_matters(counts),
    }


def _learn_alphabet(kind: str, strings: pd.Series) -> Column:
    fold_case = kind == "sequence" and _case_is_noise("".join(strings))
    sample = "".join(strings.iloc[:500])
    if fold_case:
        sample = sample.upper()
    return {"aligned": strings.map(len).nunique() == 1, "letters": len(set(sample)), "fold_case": fold_case}


def _case_is_noise(letters: str) -> bool:
    """Letter case means nothing in DNA and RNA, nor in other runs of letters that keep to one case, as proteins do."""
    if not re.fullmatch(r"[A-Za-z*.\s-]*+", letters):
        return False
    bases = [letters.count(base) + letters.count(base.lower()) for base in "ACGTUN-"]
    is_dna = sum(bases) >= 0.9 * len(letters) and sum(map(bool, bases[:5])) > 2
    return is_dna or letters.isupper() or letters.islower()


def code_numbers(column: Column, values: Any, lines: pd.Index, notes: Notes) -> np.ndarray:
    """Numbers, dates in days, or places in a season, with NaN for what is missing."""
    numbers = as_days_or_numbers(values)
    if column["kind"] in seasons.SEASONS:
        return seasons.places(column["kind"], numbers)
    missing = np.isnan(numbers) | (numbers == column["code"])
    if missing.any() and not column["missing"]:
        subject = f"column {shown(column['name'])} has no value in {counted(int(missing.sum()), 'row')}"
        stand_in = "the earliest time of training" if column.get("is_time") else "the training median"
        notes.add(f"{subject}; {stand_in} stands in", lines[missing.argmax()])
    numbers = np.where(missing, np.nan, numbers)
    ranges.note_shift(column, numbers, notes)
    return numbers


def code_levels(column: Column, values: Any, lines: pd.Index, notes: Notes) -> np.ndarray:
    """Each row's place among the levels, or −1 for a missing or unseen one."""
    rows, spellings = pd.factorize(values)
    spellings = np.asarray(spellings, object)
    places = positions(spellings, column["levels"], column["fold_case"])
    if (places < 0).any():
        bare = np.array([without_full_stop(text) for text in spellings[places < 0]], object)
        places[places < 0] = positions(bare, column["levels"], column["fold_case"])
    codes = np.append(places, -1)[rows]
    unseen = (codes < 0) & (rows >= 0)
    if unseen.any() and column["complete"]:
        subject = f"column {shown(column['name'])} has {listed(spellings[places < 0])}"
        count = counted(int(unseen.sum()), "row")
        notes.add(f"{subject}, not seen in training, which counts as missing ({count})", lines[unseen.argmax()])
    return codes


def code_strings(column: Column, values: Any) -> np.ndarray:
    """The strings as a kernel compares them. A missing one is empty."""
    strings = np.where(pd.isna(values), "", np.asarray(values, object))
    if column["kind"] == "sequence" and column["fold_case"]:
        return np.array([string.upper() for string in strings], object)
    return strings


def string_kernel(column: Column) -> Kernel:
    """The kernel for a text or a sequence. It is normalised, and so weighs as much as all the numbers together."""
    kernel: Kernel
    if column["kind"] == "text":
        kernel = BagOfWords()
    elif column["letters"] <= 8:
        # The fewer the letters, the longer a substring must be to say anything. At a fixed place still longer ones
        # pay, since they weigh little and the short ones count too.
        kernel = WeightedDegree(8) if column["aligned"] else Spectrum(5)
    else:
        length = 3 if column["letters"] <= 100 else 2
        kernel = WeightedDegree(length) if column["aligned"] else Spectrum(length)
    return kernel.normalized().on(column["name"])


def as_days_or_numbers(values: Any) -> np.ndarray:
    """Parsed numbers as they are, and dates as days since 1970."""
    if values.dtype.kind != "M":
        return np.asarray(values, np.float64)
    return (np.asarray(values, "datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
