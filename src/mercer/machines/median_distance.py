"""The median distance between training rows, from which ``gamma="median"`` takes a width."""

import numpy as np
from scipy import sparse

from mercer.backends.cpu.points import prepare
from mercer.formula.leaves import ChiSquaredDistance, L1Distance, SquaredDistance
from mercer.runtime.spans import spans
from mercer.samples import Samples, as_numbers

_MOST_ROWS = 1000


def median_distance(X: Samples, weights: np.ndarray, metric: str) -> float:
    """Over pairs of rows that differ, each row counted by its weight; 0 if all rows are equal.

    `metric` is "euclidean", "cityblock" or "chi2".
    """
    rows, weights = _representatives(X, weights)
    pairs = np.triu_indices(len(rows), 1)
    distances = _distances(as_numbers(X[rows]), metric)[pairs]
    order = np.argsort(distances)[np.count_nonzero(distances <= 0) :]
    if not len(order):
        return 0.0
    totals = np.cumsum((weights[pairs[0]] * weights[pairs[1]])[order])
    middles = np.searchsorted(totals, totals[-1] * np.array([0.5 - 1e-11, 0.5 + 1e-11]))
    return float(distances[order[middles]].mean())


def _distances(X: Samples, metric: str) -> np.ndarray:
    formulas = {"euclidean": np.sqrt(SquaredDistance(width=1)), "cityblock": L1Distance(width=1)}
    points = prepare(formulas.get(metric, ChiSquaredDistance()), X)
    return points.block(points)


def _representatives(X: Samples, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct rows and their weights: all of them, or evenly spaced quantiles along one fixed direction.

    So neither the order of the rows matters, nor whether a weight is written as repeats.
    """
    direction = np.random.default_rng(0).standard_normal(X.shape[1])
    if sparse.issparse(X):
        keys = X @ direction
    else:  # not by BLAS, whose rounding depends on where a row stands
        slabs = spans(len(X), max((1 << 17) // X.shape[1], 1))
        keys = np.concatenate([np.multiply(X[slab], direction, order="C").sum(axis=1) for slab in slabs])
    used = np.flatnonzero(weights)
    _, firsts, groups = np.unique(keys[used], return_index=True, return_inverse=True)
    rows, weights = used[firsts], np.bincount(groups, weights[used])
    if len(rows) > _MOST_ROWS:
        totals = np.cumsum(weights)
        chosen, weights = np.unique(
            np.searchsorted(totals, (np.arange(_MOST_ROWS) + 0.5) / _MOST_ROWS * totals[-1]), return_counts=True
        )
        rows = rows[chosen]
    return rows, weights / weights.max()
