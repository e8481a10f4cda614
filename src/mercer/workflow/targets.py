"""The column to predict: what task it sets, and its values as classes or numbers."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mercer.tables.cells import folded, spelled
from mercer.tables.encoding.levels import lookalike, unify
from mercer.tables.options import counted, listed, shown
from mercer.tables.reading import without_code
from mercer.tables.source import Source

MAX_CLASSES = 1000
_LABELS = "as it holds labels"
CLASSIFICATION, REGRESSION, ONE_CLASS = "classification", "regression", "one-class"
BY_TYPE = "by type"
"""Asks for regression on any numbers, and for classification on labels."""


@dataclass(frozen=True)
class Target:
    task: str
    why: str
    values: pd.Series
    """Labels as the file spells them, or numbers. Rows without a target are gone."""


def read_target(source: Source, cells: pd.DataFrame, name: str, task: str | None) -> Target:
    """The training targets, for the task given or else for the one that they suggest."""
    why = "as asked"
    if task in (None, BY_TYPE):
        asked, (task, why) = task, _suggested_task(source, cells, name)
        if asked and task == CLASSIFICATION and why != _LABELS:
            task, why = REGRESSION, "as it holds numbers; --task classification overrides"
    assert task
    values = target_values(source, cells, name, task)
    if task == CLASSIFICATION:
        values = pd.Series(unify(values.to_numpy(object), name, source.notes), values.index, object, name)
        _check_classes(values, cells, name, source)
    if values.nunique() < 2:
        cause = f"the target {shown(name)} is {shown(values.iloc[0])} in every row, so there is nothing to tell apart"
        raise source.notes.error(f"{cause}. Choose another with --target, or give --model one-class")
    return Target(task, why, values)


def target_values(source: Source, cells: pd.DataFrame, name: str, task: str) -> pd.Series:
    """The rows' labels or numbers, without the rows that have none."""
    parser, notes = source.parser, source.notes
    if task == REGRESSION:
        values = pd.Series(parser.column(cells, name, "number"), cells.index, name=name)
        values[:] = without_code(values, source)
        absent = values.isna().to_numpy()
    else:
        values = pd.Series(spelled(cells[name], parser.missing), cells.index, object, name)
        absent = (values == "").to_numpy()
    if absent.all():
        raise notes.error(f"the target {shown(name)} has no values. Choose another with --target")
    if absent.any():
        words = sorted(set(spelled(cells[name][absent])) & parser.missing - {""}) if task != REGRESSION else []
        cure = f"; if {shown(words[0])} is a label, give --missing ''" if words else ""
        rows = counted(int(absent.sum()), "row")
        notes.add(f"the target {shown(name)} is missing; {rows} like this left out{cure}", cells.index[absent.argmax()])
    return values[~absent]


def _suggested_task(source: Source, cells: pd.DataFrame, name: str) -> tuple[str, str]:
    kind = source.declared.get(name) or source.parser.kind_of(cells[name])
    if kind == "date":
        raise source.notes.error(f"the target {shown(name)} holds dates. Choose another with --target")
    if kind != "number":
        return CLASSIFICATION, _LABELS
    before = list(source.notes.notices)
    numbers = source.parser.column(cells, name, "number")
    source.notes.notices = before  # the column is read again, in the way that is decided here
    levels, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    whole = bool((levels == np.round(levels)).all())
    few = len(levels) <= 2 or (whole and len(levels) <= min(10, counts.sum() / 2))
    # Many classes are numbered without gaps and are all well filled, where counts and ages thin out.
    numbered = whole and 2 < len(levels) <= 100 and levels[0] in (0, 1) and (np.diff(levels) == 1).all()
    if few or (numbered and counts.min() >= max(10, counts.mean() / 2)):
        return CLASSIFICATION, f"as it holds only {len(levels)} different numbers; --task regression overrides"
    return REGRESSION, f"as it holds {len(levels):,} different numbers" + "; --task classification overrides" * whole


def _check_classes(labels: pd.Series, cells: pd.DataFrame, name: str, source: Source) -> None:
    counts, n = Counter(labels), len(labels)
    if len(counts) > MAX_CLASSES or (len(counts) > 0.6 * n and n >= 10):
        limit = f"more than the limit of {MAX_CLASSES:,}" if len(counts) > MAX_CLASSES else "too many to be classes"
        cause = f"the target {shown(name)} has {len(counts):,} different values in {n:,} rows, {limit}"
        numeric = source.parser.kind_of(cells[name]) == "number"
        cure = ", or treat it as regression with --task or --model" if numeric else _likely_target(cells, name)
        raise source.notes.error(f"{cause}. Choose another with --target{cure}")
    if single := [label for label, count in counts.items() if count == 1]:
        source.notes.add(
            f"the target {shown(name)} has only one row of {listed(single)}", labels.eq(single[0]).idxmax()
        )
    for label, _ in counts.most_common()[:-21:-1]:
        if other := lookalike(label, list(counts)):
            source.notes.add(f"the labels {shown(label)} and {shown(other)} look alike, but count as two classes")
            break


def _likely_target(cells: pd.DataFrame, name: str) -> str:
    """Labels are often the first column, as in a file of labelled texts."""
    first = cells.columns[0]
    few = first != name and 1 < cells[first].nunique() <= min(MAX_CLASSES, len(cells) / 2)
    return f", such as {shown(first)}" if few else ""


def as_classes(labels: np.ndarray) -> np.ndarray:
    """Labels as a model returns them to Python: integers if they all are, and otherwise text."""
    codes, spellings = pd.factorize(labels)
    keys = [folded(label) for label in spellings]
    if all(re.fullmatch(r"-?[0-9]{1,15}", key) for key in keys) and len(set(keys)) == len(keys):
        return np.array([int(key) for key in keys])[codes]
    return np.asarray(labels, object)
