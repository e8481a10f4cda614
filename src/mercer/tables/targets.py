"""The column to predict: what task it sets, and its values as classes or numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mercer.arguments import argument
from mercer.files import DataError
from mercer.tables.cells import folded, name_words, spell, spelled
from mercer.tables.encoding.levels import lookalike, positions, unify
from mercer.tables.notices import counted, listed, shown
from mercer.tables.reading import without_code
from mercer.tables.source import Source

MAX_CLASSES = 1000
CLASSIFICATION, REGRESSION, ONE_CLASS = "classification", "regression", "one-class"
BY_TYPE = "by type"
"""Asks for regression on any numbers, and for classification on labels."""

_MOST_ABSENT = 5  # rows that the next count may be expected in, although it is in none
_COUNT_WORDS = {"count", "counts", "n", "claims", "visits", "accidents", "events", "goals", "defects", "children"}
_CLASS_WORDS = {"class", "label", "category", "type", "code", "rating", "stars", "grade", "stage", "status", "level"}


@dataclass(frozen=True)
class Target:
    name: str
    task: str
    reason: str
    """For the task, as the user is told."""
    values: pd.Series
    """Labels as the file spells them, or numbers, by their lines. Rows without a target are gone."""
    unit: str = ""
    """That the numbers were written with."""


def read_target(source: Source, cells: pd.DataFrame, name: str, task: str | None) -> Target:
    """The training targets, for the task given or else for the one that they suggest."""
    notes, numbers, reason = source.notes, None, "as asked"
    if task is None or task == BY_TYPE:
        with notes.set_aside() as of_numbers:
            numbers = _numbers_if_any(source, cells, name)
            task, reason = _suggested_task(numbers, by_type=task == BY_TYPE)
        if task != CLASSIFICATION:  # among classes, a word is a label and not a missing number
            notes.notices += of_numbers
    if task == CLASSIFICATION:
        labels = read_labels(source, cells[name])
        values = pd.Series(unify(labels.to_numpy(object), name, notes), labels.index, object, name)
        _check_classes(values, cells, source)
    else:
        values = _present_numbers(source, _as_numbers(source, cells, name) if numbers is None else numbers)
    if values.nunique() < 2:
        cause = f"the target {shown(name)} is {shown(values.iloc[0])} in every row, so there is nothing to tell apart"
        raise notes.error(f"{cause}. Choose another with {argument('target')}, or give {argument('model', ONE_CLASS)}")
    unit = source.parser.spellings.get(name, {}).get("unit", "") if task == REGRESSION else ""
    return Target(name, task, reason, values, unit)


def read_truth(source: Source, cells: pd.Series, task: str, unit: str = "") -> pd.Series:
    """The true numbers or labels that a model is held against, without the rows that have none.

    `unit` is that of the training targets.
    """
    if task == REGRESSION:
        return _present_numbers(source, source.parser.series(cells.to_frame(), cells.name, "number", {"unit": unit}))
    return read_labels(source, cells)


def read_labels(source: Source, cells: pd.Series) -> pd.Series:
    """A column's cells as text, without the rows that have none."""
    labels = pd.Series(spelled(cells, source.parser.missing), cells.index, object, cells.name)
    absent = (labels == "").to_numpy()
    words = sorted(set(spelled(cells[absent])) & source.parser.missing - {""})
    cure = f"; if {shown(words[0])} is a label, give {argument('missing', '')}" if words else ""
    return _without_absent(source, labels, absent, cure)


def _present_numbers(source: Source, numbers: pd.Series) -> pd.Series:
    numbers = pd.Series(without_code(numbers, source), numbers.index, name=numbers.name)
    return _without_absent(source, numbers, numbers.isna().to_numpy(), "")


def _without_absent(source: Source, values: pd.Series, absent: np.ndarray, cure: str) -> pd.Series:
    subject = f"the target {shown(values.name)}"
    if absent.all():
        raise source.notes.error(f"{subject} has no values. Choose another with {argument('target')}")
    if absent.any():
        rows = counted(int(absent.sum()), "row")
        source.notes.add(f"{subject} is missing; {rows} like this left out{cure}", values.index[absent.argmax()])
    return values[~absent]


def _as_numbers(source: Source, cells: pd.DataFrame, name: str) -> pd.Series:
    """The target of a regression that was asked for. If it holds text, it is likely the wrong column."""
    try:
        return source.parser.series(cells, name)
    except DataError as error:
        if source.parser.kind_of(cells[name]) == "number":
            raise
        cure = f"It is the target of a regression; choose another with {argument('target')}"
        raise DataError(f"{error}. {cure}") from None


def _numbers_if_any(source: Source, cells: pd.DataFrame, name: str) -> pd.Series | None:
    """The parsed column, or None if it holds labels."""
    kind = source.declared.get(name) or source.parser.kind_of(cells[name])
    if kind == "date":
        raise source.notes.error(f"the target {shown(name)} holds dates. Choose another with {argument('target')}")
    return source.parser.series(cells, name) if kind == "number" else None


def _suggested_task(numbers: pd.Series | None, by_type: bool) -> tuple[str, str]:
    """The task, and the reason for it."""
    if numbers is None:
        return CLASSIFICATION, "as it holds labels"
    levels, counts = np.unique(numbers.dropna(), return_counts=True)
    are_whole = bool((levels == np.round(levels)).all())
    are_few = len(levels) <= 2 or (are_whole and len(levels) <= min(10, counts.sum() / 2))
    # Many classes are numbered without gaps and are all well filled, where counts and ages thin out.
    are_numbered = are_whole and 2 < len(levels) <= 100 and levels[0] in (0, 1) and (np.diff(levels) == 1).all()
    are_classes = are_few or (are_numbered and counts.min() >= max(10, counts.mean() / 2))
    if are_whole and _look_like_counts(str(numbers.name), levels, counts):
        return REGRESSION, f"as it holds counts; {argument('task', CLASSIFICATION)} overrides"
    if are_classes and not by_type:
        overrides = f"{argument('task', REGRESSION)} overrides"
        return CLASSIFICATION, f"as it holds only {len(levels)} different numbers; {overrides}"
    reason = f"as it holds {len(levels):,} different numbers"
    if are_whole or are_classes:
        reason += f"; {argument('task', CLASSIFICATION)} overrides"
    return REGRESSION, reason


def _look_like_counts(name: str, levels: np.ndarray, rows: np.ndarray) -> bool:
    """Whether a few whole numbers, with so many rows each, start at 0 and thin out until the next happens to be absent.

    Ratings and coded classes end while they are still well filled, since there is no next one.
    """
    if not (3 <= len(levels) <= 10 and levels[0] == 0 and levels[1] == 1 and levels[-1] < 3 * len(levels)):
        return False
    words = set(name_words(name).split())
    if bool(words & _COUNT_WORDS) != bool(words & _CLASS_WORDS):
        return bool(words & _COUNT_WORDS)
    filled = np.bincount(levels.astype(int), rows)
    falling = filled[filled.argmax() :]
    rises = np.diff(falling) > 2.5 * np.sqrt(falling[1:] + falling[:-1] + 1)
    next_expected = filled[-1] * filled[-2:].sum() / max(filled[-3:-1].sum(), 1) * (1 - 1 / len(filled))
    return bool(filled[-1] <= filled.max() / 4 and next_expected <= _MOST_ABSENT and not rises.any())


def _check_classes(labels: pd.Series, cells: pd.DataFrame, source: Source) -> None:
    """Refuse too many classes, and point out those that may be slips."""
    counts, subject = Counter(labels), f"the target {shown(labels.name)}"
    if len(counts) > MAX_CLASSES or (len(counts) > 0.6 * len(labels) and len(labels) >= 10):
        limit = f"more than the limit of {MAX_CLASSES:,}" if len(counts) > MAX_CLASSES else "too many to be classes"
        cause = f"{subject} has {len(counts):,} different values in {len(labels):,} rows, {limit}"
        raise source.notes.error(f"{cause}. Choose another with {argument('target')}{_way_out(labels, cells, source)}")
    single = [label for label, count in counts.items() if count == 1]
    if single:
        source.notes.add(f"{subject} has only one row of {listed(single)}", labels.eq(single[0]).idxmax())
    for label, _ in counts.most_common()[:-21:-1]:
        if other := lookalike(label, list(counts)):
            source.notes.add(f"the labels {shown(label)} and {shown(other)} look alike, but count as two classes")
            break


def _way_out(labels: pd.Series, cells: pd.DataFrame, source: Source) -> str:
    """A hint for a target of too many classes. Labels are often the first column, as in a file of labelled texts."""
    if source.parser.kind_of(cells[labels.name]) == "number":
        return f", or treat it as regression with {argument('task')} or {argument('model')}"
    first = cells.columns[0]
    if first != labels.name and 1 < cells[first].nunique() <= min(MAX_CLASSES, len(cells) / 2):
        return f", such as {shown(first)}"
    return ""


@dataclass(frozen=True)
class TargetClasses:
    """A target's classes, in their order."""

    values: np.ndarray
    """As a model returns them to Python: integers if they all are, and otherwise text."""
    labels: list[str]
    """As the file spells them."""

    @classmethod
    def of(cls, texts: np.ndarray) -> TargetClasses:
        labels = pd.unique(texts)
        keys = [folded(label) for label in labels]
        values = labels
        if all(re.fullmatch(r"-?[0-9]{1,15}", key) for key in keys) and len(set(keys)) == len(keys):
            values = np.array([int(key) for key in keys])
        order = np.argsort(values)
        return cls(values[order], labels[order].tolist())

    def places(self, texts: np.ndarray) -> np.ndarray:
        return positions(texts, self.labels)


def find_positive(wanted: Any, labels: Sequence[str]) -> int:
    """The place among the labels of the class of interest that a user has named."""
    (place,) = positions(np.array([spell(wanted)], object), labels)
    if place < 0:
        cause = f"{argument('positive')} asks for the label {shown(wanted)}"
        raise ValueError(f"{cause}, but the labels are {listed(labels, 20)}.")
    return int(place)
