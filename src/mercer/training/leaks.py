"""Notices about columns that may flatter a score: a subject's, a time's, or one that gives the target away."""

from __future__ import annotations

import re
import warnings

import numpy as np
import pandas as pd

from mercer.arguments import argument
from mercer.tables.cells import name_words
from mercer.tables.notices import listed, shown
from mercer.tables.targets import REGRESSION
from mercer.training.dataset import TrainingTable

_FEWEST_ROWS, _SAMPLED_ROWS, _MOST_COLUMNS = 30, 5000, 500
_FEWEST_SUBJECTS = 8
_GIVEN_AWAY = 0.01  # of the disagreement between random rows
_SUBJECT = re.compile(r"(^| )(id|uuid)$|^(subject|patient|participant|user|customer|client|person|speaker|session)$")
_TIME = re.compile(r"year|time|date|timestamp|datetime|week|period")


def warn_of_leaks(table: TrainingTable) -> None:
    """Give a notice for the first column that looks like a subject or a time, and for any that give the target away."""
    if table.target is None or table.schema is None or len(table.parsed) < _FEWEST_ROWS:
        return
    kinds, roles = table.schema.used_kinds, table.roles
    X = table.parsed[[name for name, kind in kinds.items() if kind in ("number", "date", "category")][:_MOST_COLUMNS]]
    names = [name for name in X if name != roles.time]
    targets = pd.factorize(table.y, sort=True)[0]

    subjects = []
    if roles.group is None:
        subjects = [name for name in names if kinds[name] != "date" and _is_subject(X[name], X, targets)]
    if subjects:
        cure = f"To score on new subjects, name it with {argument('group')}"
        warnings.warn(f"{shown(subjects[0])} looks like a subject with several rows. {cure}", stacklevel=2)

    if roles.group and roles.time and table.task == REGRESSION:
        subject = f"with {argument('group')}, the model is for new values of {shown(roles.group)}"
        warnings.warn(f"{subject}. To forecast the series that it has seen, leave that out", stacklevel=2)

    times = [name for name in names if kinds[name] == "date" or _is_time(X[name])]
    if times and roles.time is None:
        cure = f"To score on later rows, as a forecast is, name it with {argument('time')}"
        warnings.warn(f"{shown(times[0])} looks like a time. {cure}", stacklevel=2)

    sample, has_classes = np.random.default_rng(0).permutation(len(X))[:_SAMPLED_ROWS], table.classes is not None
    suspects = [name for name in names if name not in (*subjects, roles.exposure)]
    if roles.time:  # under a trend, whatever else tells the time follows the target too
        order = np.argsort(table.dependence.times, kind="stable")  # type: ignore[arg-type]
        suspects = [name for name in suspects if name not in times and not _counts_time(X[name].iloc[order])]
    giving = [name for name in suspects if _gives_away(X[name].iloc[sample], targets[sample], has_classes)]
    if giving and len(kinds) > 1:
        cure = f"If it is known only afterwards, give {argument('ignore')}"
        warnings.warn(f"{listed(giving)} alone gives the target away. {cure}", stacklevel=2)


def _is_time(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool(_TIME.fullmatch(name_words(column.name))) and column.nunique() > 3


def _counts_time(column: pd.Series) -> bool:
    """Whether a column whose rows are in the order of time rises by even steps."""
    return column.dtype.kind == "f" and column.is_monotonic_increasing and column.diff().round(6).nunique() <= 2


def _is_subject(column: pd.Series, X: pd.DataFrame, targets: np.ndarray) -> bool:
    """Whether many values recur, under a name like a subject's or in runs of rows that share something else too."""
    if column.dtype.kind == "f" and (column % 1 > 0).any():
        return False
    codes, levels = pd.factorize(column)
    if not _FEWEST_SUBJECTS <= len(levels) <= 0.9 * len(codes):
        return False
    if _SUBJECT.search(name_words(column.name)):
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
