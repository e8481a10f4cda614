"""A process for each pair of classes, and how those vote."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone

from mercer.machines.dependence import Dependence
from mercer.machines.svm.pairs import class_pairs
from mercer.samples import Samples, take

Pair = tuple[Any, np.ndarray]
"""A fitted classifier, whose class 1 is the later of its two, and the numbers of its training rows."""


def fit_pairs(machine: Any, X: Samples, places: np.ndarray, dependence: Dependence, weights: np.ndarray) -> list[Pair]:
    """Fit a copy of the machine on the rows of each pair. `places` has each row's class, by number."""
    pairs = []
    for earlier, later in class_pairs(machine.n_classes_):
        rows = np.flatnonzero((places == earlier) | (places == later))
        own = X[rows][:, rows] if machine._precomputed else take(X, rows)
        marks = (places[rows] == later).astype(np.int64)
        pairs.append((clone(machine)._fit_dependent(own, marks, dependence[rows], weights[rows]), rows))
    return pairs


def as_seen_by(pair: Pair, X: Samples) -> Samples:
    """New samples for one pair's classifier. Of precomputed values, it takes those with its own training rows."""
    model, rows = pair
    return X[:, rows] if model._precomputed else X


def scores(probabilities: Any, n_classes: int) -> Any:
    """Samples × classes: each class's votes, and a fraction that only breaks ties, as in scikit-learn.

    `probabilities` is samples × pairs, for the later class of each. It may be an array, or a symbol to be exported.
    """
    earlier, later = np.eye(n_classes)[class_pairs(n_classes).T]
    votes = (probabilities > 0.5) @ (later - earlier) + earlier.sum(axis=0)
    confidence = probabilities @ (later - earlier)
    return votes + confidence / (3 * (abs(confidence) + 1))
