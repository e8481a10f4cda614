"""One against one: how the rows of several classes are laid out as binary problems, and how those vote.

Pairs run (0, 1), (0, 2), …, and a positive value speaks for the first class, as in LIBSVM. With two classes alone
it speaks for the second, as in scikit-learn.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from mercer.runtime.compiled import loop
from mercer.runtime.memory import in_units, limit

# Measured at the peak of a fit: the problem, its solution and the model's diagnostics.
_VARIABLE_BYTES, _CALIBRATING_BYTES, _PAIR_BYTES = 190, 130, 100
_COEFFICIENT_BYTES = 24  # for each pair and landmark


def require_room(n_classes: int, n_rows: int, n_landmarks: int, calibrated: bool) -> None:
    """Refuse more pairs than memory can hold. Each row is a variable in all the pairs of its class."""
    n_pairs = n_classes * (n_classes - 1) // 2
    needed = (_VARIABLE_BYTES + calibrated * _CALIBRATING_BYTES) * n_rows * (n_classes - 1)
    needed += (_PAIR_BYTES + _COEFFICIENT_BYTES * n_landmarks) * n_pairs
    if n_classes > 2 and needed > limit():
        raise ValueError(
            f"{n_classes:,} classes make {n_pairs:,} pairs, which need about {in_units(needed)}, and a fit may "
            f"use {in_units(limit())}. If y holds quantities, use SVR; otherwise merge or drop rare classes."
        )


@cache
def class_pairs(n_classes: int) -> np.ndarray:
    """Pairs × 2: the class with the positive sign, and the class with the negative sign."""
    return np.column_stack(np.triu_indices(n_classes, 1)) if n_classes > 2 else np.array([[1, 0]])


def lay_out(labels: np.ndarray, weights: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each variable's row and sign, and the edges of each pair's positive and negative side."""
    present = weights.nonzero()[0]
    by_class = present[np.argsort(labels[present], kind="stable")]
    counts = np.bincount(labels[present], minlength=n_classes)
    sides = class_pairs(n_classes).ravel()
    sizes = counts[sides]
    edges = np.concatenate([[0], sizes.cumsum()])
    shifts = (counts.cumsum() - counts)[sides] - edges[:-1]
    signs = (1.0 - 2 * (np.arange(len(sides)) % 2)).repeat(sizes)
    return by_class[np.arange(edges[-1]) + shifts.repeat(sizes)], signs, edges


def slot(own: np.ndarray | int, other: np.ndarray | int) -> np.ndarray | int:
    """The row of `dual_coef_` in which a support vector of class `own` keeps its coefficient against `other`."""
    return other - (other > own)


@loop
def _count_votes(values: np.ndarray, pairs: np.ndarray, margins: np.ndarray, votes: np.ndarray) -> None:
    for p in range(len(pairs)):
        first, second = pairs[p, 0], pairs[p, 1]
        for t in range(values.shape[1]):
            votes[first, t] += values[p, t] > margins[t]
        for t in range(values.shape[1]):
            votes[second, t] += values[p, t] <= -margins[t]


def votes(values: np.ndarray, n_classes: int, margins: np.ndarray | None = None) -> np.ndarray:
    """Classes × samples, from decision values that are pairs × samples. A vote must be won by its sample's margin."""
    counts = np.zeros((n_classes, values.shape[1]), np.int32)
    margins = np.zeros(values.shape[1]) if margins is None else margins
    _count_votes(np.ascontiguousarray(values), class_pairs(n_classes), margins, counts)
    return counts


def in_doubt(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """A mask of the samples that another class might win, if each one's values were off by its error."""
    is_close = np.abs(values).min(axis=0) <= errors
    if len(values) > 1 and len(close := np.flatnonzero(is_close)):
        n_classes = math.isqrt(2 * len(values)) + 1
        least, most = (votes(values[:, close], n_classes, sign * errors[close]) for sign in (1, -1))
        is_close[close] = np.count_nonzero(most >= least.max(axis=0), axis=0) > 1
    return is_close


def scores(values: np.ndarray, n_classes: int) -> np.ndarray:
    """Votes, plus the summed decision values squeezed into (−⅓, ⅓), where they can break ties and nothing else."""
    confidence, first = np.zeros((n_classes, values.shape[1])), 0
    for own in range(n_classes - 1):
        against_later = values[first : first + n_classes - 1 - own]
        confidence[own] += against_later.sum(axis=0)
        confidence[own + 1 :] -= against_later
        first += len(against_later)
    return votes(values, n_classes) + confidence / (3 * (np.abs(confidence) + 1))
