"""Single cells: their plain spelling, which of them mean "no value", and which mean the same."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mercer.tables.notices import Notes, shown

MISSING = frozenset({"?", "NA", "N/A", "n/a", "N/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "\\N"})
# These may be categories or labels, but not in a column of numbers or dates.
NO_NUMBER = frozenset({"-", "--", "–", "—", ".", "..", "na", "n.a.", "n/a", "nan", "none", "null", "nil", "missing"})

_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f\x1a")) | dict.fromkeys(map(ord, "\xa0\u202f"), " ")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")


def spell(value: Any) -> str:
    """A cell as text, without stray spaces and invisible characters. No value is the empty string."""
    if isinstance(value, str):
        if not value.isascii() or "\0" in value or "\x1a" in value:
            value = unicodedata.normalize("NFC", value).translate(_INVISIBLE)
        return value.strip()
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    return str(value).removesuffix(" 00:00:00")


def folded(text: str, fold_case: bool = True) -> str:
    """What is left when letter case, character width, spacing and the way a number is written do not count."""
    text = unicodedata.normalize("NFKC", text)
    text = " ".join((text.casefold() if fold_case else text).split())
    if _PLAIN_NUMBER.fullmatch(text) and len(text) < 16:  # longer ones are codes, which a float would round
        return spell(float(text) + 0.0)
    return text


def name_key(name: Any) -> str:
    """Equal for two spellings of a column's name."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", spell(name)).casefold()).strip()


def name_words(name: Any) -> str:
    """A column's name as words in lower case, however they were joined."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))).strip().lower()


def default_names(width: int) -> list[str]:
    return [f"column{position + 1}" for position in range(width)]


def are_positions(names: Sequence[Any]) -> bool:
    """Whether the columns are only numbered, by this package or by pandas."""
    return all(isinstance(name, int | np.integer) or re.fullmatch(r"column\d+", str(name)) for name in names)


def distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's place in a list of the column's values, so that each value is looked at once."""
    codes, values = _factorized(column)
    return codes, values.tolist()


def first_distinct(column: pd.Series, most: int) -> list[Any]:
    return _factorized(column)[1][:most].tolist()


def sampled_counts(column: pd.Series, most: int) -> dict[Any, int]:
    """How often each value occurs, for at most `most` values from all over the column."""
    codes, values = _factorized(column)
    step = len(values) // most + 1
    return dict(zip(values[::step].tolist(), np.bincount(codes, minlength=len(values))[::step].tolist(), strict=True))


def _factorized(column: pd.Series) -> tuple[np.ndarray, Any]:
    try:
        return pd.factorize(column, use_na_sentinel=False)
    except (TypeError, NotImplementedError):  # lists and the like cannot be hashed
        return pd.factorize(np.array([spell(cell) for cell in column], object))


def as_strings(column: pd.Series, missing: frozenset[str]) -> pa.Array | pa.ChunkedArray | None:
    """A column as PyArrow converts it: trimmed, with nulls for what is missing. None unless all of it is text."""
    try:
        strings = pa.array(column, from_pandas=True)
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return None
    if strings.type not in (pa.string(), pa.large_string()):
        return None
    strings = pc.ascii_trim_whitespace(strings)
    return pc.if_else(pc.is_in(strings, pa.array(["", *missing], strings.type)), None, strings)


def spelled(column: pd.Series, missing: frozenset[str] = frozenset()) -> np.ndarray:
    """A column's cells as text, with the empty string for those that are missing."""
    codes, values = distinct(column)
    return np.array(["" if text in missing else text for text in map(spell, values)], object)[codes]


def distinct_names(names: list[str], notes: Notes) -> list[str]:
    taken = set(names)
    result: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for name in names:
        new = name
        while new in result or (new != name and new in taken):
            repeats[name] += 1
            new = f"{name}.{repeats[name]}"
        if repeats[name] == 1:
            notes.add(f"several columns are named {shown(name)}; the second is called {shown(new)}")
        result[new] = None
    return list(result)
