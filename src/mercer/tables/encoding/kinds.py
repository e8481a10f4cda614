"""What a column is to a model: a number, a date, a category, free text, a sequence, or nothing to learn from."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from mercer.tables.notices import Notes, listed

KINDS = ("number", "date", "category", "text", "sequence", "ignore")
IDENTIFIER = "an identifier"

_IDENTIFYING = re.compile(
    r"(^|[\W_])(?i:id|uuid|guid|key|index|rowname)($|[\W_])|[a-z](Id|ID)$|^(?i:unnamed|no\.?$|nr\.?$|#$)"
)
_FEWEST_ROWS = 8  # below which different values in all rows prove nothing


class Verdict(NamedTuple):
    kind: str
    reason: str = ""
    """What a column is that is left out."""
    fallback: str = "ignore"
    """Its kind if there is nothing else to learn from."""


def judge(name: str, values: pd.Series, declared_category: bool) -> Verdict:
    """The kind of a column whose `values` have been parsed into float64, datetime64 or text."""
    present = values.dropna()
    n, n_distinct = len(present), present.nunique()
    if not n:
        return Verdict("ignore", "empty")
    if n_distinct == 1 and n == len(values):
        return Verdict("ignore", "the same in every row")
    if values.dtype.kind == "M":
        return Verdict("date")
    named = bool(_IDENTIFYING.search(name)) and n_distinct > 0.9 * n
    if values.dtype.kind == "f":
        numbers = present.to_numpy()
        counts_rows = n >= _FEWEST_ROWS and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
        whole = (numbers == np.round(numbers)).all()
        return Verdict("ignore", IDENTIFIER, "number") if whole and (named or counts_rows) else Verdict("number")
    sample = present.drop_duplicates().iloc[:2000].tolist()
    words, length = np.mean([len(text.split()) for text in sample]), np.mean([len(text) for text in sample])
    varied = n_distinct > 0.5 * n or n_distinct > 200
    unique = named or (n >= _FEWEST_ROWS and n_distinct > 0.9 * n)
    if varied and not named and not declared_category:
        if words >= 3:
            return Verdict("text")
        # DNA, proteins, or prose in a script without spaces. Keys and hashes have digits.
        letters = np.mean([text.isalpha() or not text.isascii() for text in sample])
        if length >= 12 and letters >= 0.9 and words < 1.5:
            return Verdict("sequence")
    return Verdict("ignore", IDENTIFIER, "text" if words >= 1.5 else "sequence") if unique else Verdict("category")


def settle(verdicts: dict[str, Verdict], notes: Notes) -> dict[str, str]:
    """Each column's kind, with a notice of those that are left out. A table must keep at least one."""
    kinds = {name: verdict.kind for name, verdict in verdicts.items()}
    if set(kinds.values()) == {"ignore"}:
        kinds = {name: verdict.fallback for name, verdict in verdicts.items()}
    left_out: dict[str, list[str]] = {}
    for name, verdict in verdicts.items():
        if kinds[name] == "ignore" and verdict.reason:
            left_out.setdefault(verdict.reason, []).append(name)
    reasons = [f"{listed(names)} as {reason}" for reason, names in left_out.items()]
    if set(kinds.values()) == {"ignore"}:
        cause = f": left out are {'; '.join(reasons)}" if reasons else ""
        raise notes.error(f"There is no column to learn from{cause}.")
    for reason in reasons:
        notes.add(f"left out: {reason}")
    return kinds
