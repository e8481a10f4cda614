"""Categories and class labels: which spellings are one, and which known one a new spelling is."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mercer.tables.cells import folded
from mercer.tables.options import Notes, shown


def unify(texts: np.ndarray, column: Any, notes: Notes) -> np.ndarray:
    """The texts, each in the commonest of the spellings that differ from it only as "Yes" does from "yes"."""
    counts = Counter(texts)
    groups = defaultdict(list)
    for text, _ in counts.most_common():
        groups[folded(text)].append(text)
    changes = {
        text: usual
        for usual, *others in groups.values()
        for text in others
        if not _are_codes(text, usual) or counts[text] == 1 < counts[usual] or counts[text] < counts[usual] / 20
    }
    if changes:
        text, usual = next(iter(changes.items()))
        more = f", and likewise {len(changes) - 1:,} more" if len(changes) > 1 else ""
        notes.add(f"{shown(text)} in column {shown(column)} is taken to be {shown(usual)}{more}")
    return np.array([changes.get(text, text) for text in texts], object) if changes else texts


def _are_codes(one: str, other: str) -> bool:
    """In codes of a letter or two, such as the genotypes AA and Aa, case has a meaning."""
    return len(one) <= 2 and one.isalpha() and one.isascii() and other.isascii() and one.lower() != "no"


def positions(texts: np.ndarray, levels: Sequence[str]) -> np.ndarray:
    """Each text's place among the levels, or −1."""
    exact = {level: place for place, level in enumerate(levels)}
    loose = {folded(level): place for place, level in reversed(list(enumerate(levels)))}
    codes, values = pd.factorize(texts)
    return np.array([exact[text] if text in exact else loose.get(folded(text), -1) for text in values], int)[codes]


def lookalike(text: str, levels: Sequence[str]) -> str | None:
    """Another level that differs only by punctuation at its ends."""
    bare = folded(text).strip(".,;:!'\" ")
    return next((level for level in levels if level != text and folded(level).strip(".,;:!'\" ") == bare), None)
