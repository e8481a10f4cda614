"""Notices about columns that may flatter a score: a subject's, a time's, or one that gives the target away."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mercer.tables.options import listed, shown
from mercer.workflow.dataset import Dataset
from mercer.workflow.targets import CLASSIFICATION

_FEWEST_ROWS, _SAMPLED_ROWS, _MOST_COLUMNS = 30, 5000, 500
_FEWEST_SUBJECTS = 8
_GIVEN_AWAY = 0.01  # of the disagreement between random rows
_SUBJECT = re.compile(r"(^| )(id|uuid)$|^(subject|patient|participant|user|customer|client|person|speaker|session)$")
_TIME = re.compile(r"year|time|date|timestamp|datetime|week|period")


def suspicions(dataset: Dataset) -> Iterator[str]:
    X, kinds = dataset.X, dataset.encoder._used_kinds()
    if dataset.target is None or not isinstance(X, pd.DataFrame) or len(X) < _FEWEST_ROWS:
        return
    names = [name for name, kind in kinds.items() if kind in ("number", "date", "category")][:_MOST_COLUMNS]
    targets, subjects = pd.factorize(dataset.y, sort=True)[0], []
    if dataset.group_name is None:
        others = [name for name in names if kinds[name] != "date" and name != dataset.time_name]
        subjects = [name for name in others if _is_subject(X[name], X[names], targets)]
    for name in subjects[:1]:
        yield f"{shown(name)} looks like a subject with several rows. To score on new subjects, name it with --group"
    if dataset.time_name is None:
        for name in [name for name in names if kinds[name] == "date" or _is_time(X[name])][:1]:
            yield f"{shown(name)} looks like a time. To score on later rows, as a forecast is, name it with --time"
    sample = np.random.default_rng(0).permutation(len(X))[:_SAMPLED_ROWS]
    suspects = [name for name in names if name not in subjects] if len(kinds) > 1 else []
    classes = dataset.task == CLASSIFICATION
    if giving := [name for name in suspects if _gives_away(X[name].iloc[sample], targets[sample], classes)]:
        yield f"{listed(giving)} alone gives the target away. If it is known only afterwards, give --ignore"


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()


def _is_time(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool(_TIME.fullmatch(_words(str(column.name)))) and column.nunique() > 3


def _is_subject(column: pd.Series, X: pd.DataFrame, targets: np.ndarray) -> bool:
    """Many values that recur, and either a name like a subject's, or runs of rows that share something else too."""
    if column.dtype.kind == "f" and (column % 1 > 0).any():
        return False
    codes, levels = pd.factorize(column)
    if not _FEWEST_SUBJECTS <= len(levels) <= 0.9 * len(codes):
        return False
    if _SUBJECT.search(_words(str(column.name))):
        return True
    if len(levels) > len(codes) / 2:
        return False
    order = np.argsort(codes, kind="stable")
    same = np.diff(codes[order]) == 0

    def is_shared(values: np.ndarray) -> bool:
        """Whether they differ between subjects alone."""
        return not np.diff(values[order])[same].any() and np.ptp(values) > 0

    if np.count_nonzero(np.diff(codes)) >= len(levels):  # its rows are scattered
        return column.dtype.kind != "f" and is_shared(targets) and len(levels) > 2 * len(np.unique(targets))
    return is_shared(targets) or any(is_shared(pd.factorize(X[name])[0]) for name in X if name != column.name)


def _gives_away(column: pd.Series, targets: np.ndarray, classes: bool) -> bool:
    """Whether neighbours along the column have all but the same target. The rows come shuffled."""
    codes = pd.factorize(column, sort=True)[0]
    order = np.argsort(codes, kind="stable")
    # Of categories, only equal ones are neighbours.
    pairs = np.diff(codes[order]) == 0 if column.dtype.kind not in "fM" else np.ones(len(codes) - 1, bool)
    if pairs.mean() < 0.5:
        return False
    gaps, usual = np.diff(targets[order])[pairs], np.diff(targets)
    if classes:  # between two classes, one pair must differ
        return bool(np.count_nonzero(gaps) - (len(np.unique(targets)) - 1) < _GIVEN_AWAY * np.count_nonzero(usual))
    return bool(np.mean(gaps**2.0) < _GIVEN_AWAY / 4 * np.mean(usual**2.0))
