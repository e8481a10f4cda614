"""Which rows are held out, and which are searched on."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd

from mercer.machines.dependence import Dependence
from mercer.workflow.dataset import Dataset
from mercer.workflow.plan import Plan
from mercer.workflow.targets import CLASSIFICATION, REGRESSION

FEWEST_ROWS = 10  # to hold some out, and to search
_MOST_HELD_OUT = 20_000
# These bound the search without a clock, so that a busy machine finds the same model. Regression has a third
# parameter, and keeps most rows as support vectors.
_SEARCHED_ROWS = {CLASSIFICATION: 8000, REGRESSION: 3000}


def split(dataset: Dataset, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """Rows to learn from and rows to score on. With both groups and times, some rows are neither."""
    n, dependence = dataset.X.shape[0], dataset.dependence
    labels = dataset.y if dataset.task == CLASSIFICATION else np.zeros(n)
    sides = []
    if plan.holdout and n >= FEWEST_ROWS:
        share = min(plan.holdout, _MOST_HELD_OUT / n)
        if dependence.times is not None:
            sides.append(_latest(dependence.times, share))
        if dependence.times is None or dependence.groups is not None:
            sides.append(_at_random(labels, dependence, share, plan.seed))
        kept, held = np.flatnonzero(~np.any(sides, axis=0)), np.flatnonzero(np.all(sides, axis=0))
        if len(held) and len(kept) > 1 and (dataset.task != CLASSIFICATION or len(set(labels[kept])) > 1):
            return kept, held
    if plan.holdout:
        cause = f"{n} rows are too few to hold some out"
        if dependence and sides:
            cause = "no whole groups or latest rows can be held out that leave enough to learn from"
        warnings.warn(f"{cause}, so there is no score", stacklevel=2)
    return np.arange(n), np.arange(0)


def _latest(times: np.ndarray, share: float) -> np.ndarray:
    moments, counts = np.unique(times, return_counts=True)
    return times >= moments[1 + np.abs(1 - counts.cumsum()[:-1] / len(times) - share).argmin()]


def _at_random(labels: np.ndarray, dependence: Dependence, share: float, seed: int) -> np.ndarray:
    """Each class keeps its share of the rows or groups, and at least two to learn from."""
    units, classes = dependence.units(labels)
    held, shuffled = np.zeros(len(classes), bool), _shuffled_classes(len(classes), classes, seed)
    for own in shuffled:
        held[own[: max(min(round(share * len(own)), len(own) - 2), 0)]] = True
    if dependence and not held.any() and len(largest := max(shuffled, key=len)) > 1:  # one group still has many rows
        held[largest[0]] = True
    return held[units]


def searched_rows(targets: np.ndarray, task: str, plan: Plan) -> np.ndarray:
    """A sample in which each class has its share and a rare one is not lost. Shuffled, as files are often sorted."""
    classes = _shuffled_classes(len(targets), targets if task == CLASSIFICATION else None, plan.seed)
    share = (plan.search_rows or _SEARCHED_ROWS[task]) / len(targets)
    return np.concatenate([rows[: max(round(share * len(rows)), plan.folds)] for rows in classes])


def _shuffled_classes(n: int, labels: np.ndarray | None, seed: int) -> list[np.ndarray]:
    """Each class's rows, in random order. Without labels, all rows are one class."""
    random = np.random.default_rng(seed)
    classes = np.zeros(n, int) if labels is None else pd.factorize(labels)[0]
    return [random.permutation(np.flatnonzero(classes == each)) for each in range(classes.max() + 1)]
