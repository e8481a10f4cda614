"""Categories and class labels: which spellings are one, and which known one a new spelling is."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mercer.tables.cells import folded
from mercer.tables.notices import Notes, shown
from mercer.tables.values.flags import read_flag

_FORMULA = re.compile(r"[A-Za-z]\d+[A-Za-z]")  # as in H2O and c1ccccc1


def unify(texts: np.ndarray, column: Any, notes: Notes) -> np.ndarray:
    """The texts, each in the commonest of the spellings that differ from it only as "Yes" does from "yes"."""
    counts = Counter(texts)
    groups = _spellings(counts, fold_case=not case_matters(counts))
    changes = {text: usual for usual, *others in groups for text in others}
    if changes:
        text, usual = next(iter(changes.items()))
        more = f", and likewise {len(changes) - 1:,} more" if len(changes) > 1 else ""
        notes.add(f"{shown(text)} in column {shown(column)} is taken to be {shown(usual)}{more}")
    return np.array([changes.get(text, text) for text in texts], object) if changes else texts


def without_full_stop(text: str) -> str:
    """A word without the full stop that may have been typed after it. That of a code such as 1.2. is part of it."""
    return re.sub(r"(?<=[^\W\d_]{2})\.$", "", text)


def without_full_stops(counts: Counter[str], column: Any, notes: Notes) -> Counter[str]:
    """The counts of categories, in which "Graz." has joined "Graz"."""
    joined: Counter[str] = Counter()
    for text, count in counts.items():
        bare = without_full_stop(text)
        if bare != text and bare in counts:
            subject = f"{shown(text)} in column {shown(column)}"
            notes.add_once(("full stop", column), f"{subject} is taken to be {shown(bare)}")
        joined[bare if bare in counts else text] += count
    return joined


def case_matters(counts: Mapping[str, int]) -> bool:
    """Whether two codes differ only in case, as AA and Aa or mW and MW do, and neither is a mere slip."""
    return any(
        _are_codes(one, other) and not (_is_slip(one, other) and _is_rare(counts[other], counts[group[0]]))
        for group in _spellings(counts, fold_case=True)
        for one, other in combinations(group[:10], 2)
    )


def _spellings(counts: Mapping[str, int], fold_case: bool) -> list[list[str]]:
    """Groups of spellings, the commonest first."""
    groups = defaultdict(list)
    for text in sorted(counts, key=lambda text: -counts[text]):
        groups[folded(text, fold_case)].append(text)
    return [group for group in groups.values() if len(group) > 1]


def _are_codes(one: str, other: str) -> bool:
    return folded(one, False) != folded(other, False) and not (_is_words(one) and _is_words(other))


def _is_words(text: str) -> bool:
    """Words are in lower case, in capitals or capitalised, and some are longer than a symbol."""
    if not text.isascii() or text.lower() in ("no", "ok"):
        return True
    words = re.findall("[A-Za-z]+", text)
    return (
        max(map(len, words), default=0) > 2
        and all(word.isupper() or not word[1:] or word[1:].islower() for word in words)
        and not _FORMULA.search(text)
    )


def _is_slip(usual: str, other: str) -> bool:
    """Whether Caps Lock or a missed Shift key would explain a spelling."""
    return other in (usual.lower(), usual.upper(), usual.capitalize(), usual.title()) and not _FORMULA.search(usual)


def _is_rare(count: int, usual: int) -> bool:
    return count == 1 < usual or count < usual / 20


def positions(texts: np.ndarray, levels: Sequence[str], fold_case: bool = True) -> np.ndarray:
    """Each text's place among the levels, or −1. If all levels say yes or no, so does any other spelling of those."""
    exact = {level: place for place, level in enumerate(levels)}
    codes, values = pd.factorize(texts)
    loose = {}
    if any(text and text not in exact for text in values):  # folding thousands of levels outlasts a prediction
        loose = {folded(level, fold_case): place for place, level in reversed(list(enumerate(levels)))}
    places = [exact[text] if text in exact else loose.get(folded(text, fold_case), -1) for text in values]
    if -1 in places and all(read_flag(level) is not None for level in levels):
        flags = {read_flag(level): place for place, level in reversed(list(enumerate(levels)))}
        places = [flags.get(read_flag(text), -1) if at < 0 else at for text, at in zip(values, places, strict=True)]
    return np.array(places, int)[codes]


def lookalike(text: str, levels: Sequence[str]) -> str | None:
    """Another level that differs only by letter case, or by punctuation at its ends."""
    bare = folded(text).strip(".,;:!'\" ")
    return next((level for level in levels if level != text and folded(level).strip(".,;:!'\" ") == bare), None)
