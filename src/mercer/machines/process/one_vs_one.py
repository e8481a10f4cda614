"""A process for each pair of classes, and how those vote."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone

from mercer.machines.dependence import Dependence
from mercer.machines.svm.pairs import class_pairs
from mercer.samples import Samples, take


def fit_pairs(machine: Any, X: Samples, places: np.ndarray, dependence: Dependence, weights: np.ndarray) -> list[Any]:
    """Fit a copy of the machine on the rows of each pair, whose later class is its class 1.

    `places` has each row's class, by number.
    """
    if machine._precomputed:
        raise ValueError('"one_vs_one" needs k(x, x) for new points, which "precomputed" lacks. Use a kernel object.')
    models = []
    for earlier, later in class_pairs(machine.n_classes_):
        rows = np.flatnonzero((places == earlier) | (places == later))
        marks = (places[rows] == later).astype(np.int64)
        models.append(clone(machine)._fit_dependent(take(X, rows), marks, dependence[rows], weights[rows]))
    return models


def scores(probabilities: Any, n_classes: int) -> Any:
    """Samples × classes: each class's votes, and a fraction that only breaks ties, as in scikit-learn.

    `probabilities` is samples × pairs, for the later class of each. It may be an array, or a symbol to be exported.
    """
    earlier, later = np.eye(n_classes)[class_pairs(n_classes).T]
    votes = (probabilities > 0.5) @ (later - earlier) + earlier.sum(axis=0)
    confidence = probabilities @ (later - earlier)
    return votes + confidence / (3 * (abs(confidence) + 1))
