"""Lloyd's method on landmark features, in passes over the data."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from mercer.arrays import host
from mercer.gram.landmarks import LandmarkSpan, Tile
from mercer.gram.source import Source, Totals
from mercer.solvers.kmeans.exact import membership

_SETTLED = 1e-6  # of the inertia: a pass that would gain less is not worth its time
_ROUNDING = 1e-20  # of the centres' squared norms: what they move by when the inertia is 0


class Centres(NamedTuple):
    coef: np.ndarray
    """Clusters × landmarks"""
    norms: np.ndarray
    inertia: float
    medoids: np.ndarray
    passes: int
    converged: bool


def _visit(coef: np.ndarray, norms: np.ndarray, tile: Tile) -> Totals:
    distances = (
        tile.diagonal() + norms[:, None] - 2 * host(np.dot(coef, tile.values))
    )  # an indefinite kernel goes below 0
    members = membership(distances.argmin(axis=0), tile.weights, len(coef))
    own = np.where(members.T > 0, distances, np.inf)
    central = own.min(axis=1), tile.numbers[own.argmin(axis=1)]
    inertia = np.vdot(members.T, np.maximum(distances, 0))
    return np.dot(tile.values, members), members.sum(axis=0), inertia, [central]


def refine(span: LandmarkSpan, source: Source, centres: np.ndarray, medoids: np.ndarray, max_passes: int) -> Centres:
    """`centres` is features × clusters, and `medoids` a row of each. No move is made that empties a cluster."""
    result = None
    for passes in range(1, max_passes + 1):
        coef, norms = span.coefficients(centres).T.copy(), np.sum(centres**2, axis=0)
        sums, sizes, inertia, central = span.total(source, partial(_visit, coef, norms))
        if not sizes.all():
            return result._replace(converged=True) if result else Centres(coef, norms, float(inertia), medoids, 1, True)
        distances, numbers = np.array([pair[0] for pair in central]), np.array([pair[1] for pair in central])
        medoids = numbers[distances.argmin(axis=0), np.arange(len(coef))]
        means = span.features(sums) / sizes
        settled = sizes @ np.sum((means - centres) ** 2, axis=0) <= _SETTLED * inertia + _ROUNDING * sizes @ norms
        result, centres = Centres(coef, norms, float(inertia), medoids, passes, bool(settled)), means
        if settled:
            break
    assert result
    return result
