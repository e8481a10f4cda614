"""Ridge regression on landmark features, in passes over the data."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from mercer.gram.landmarks import LandmarkSpan, Tile
from mercer.gram.source import Source, Totals
from mercer.runtime.threads import threaded_blas
from mercer.solvers.linalg.conjugate_gradients import conjugate_gradients
from mercer.solvers.linalg.moments import moments

_PRECONDITIONER_ROWS, _LEAST_SAMPLE = 10, 10_000  # for each landmark, and in all
_LEAST_SHARE = 0.02  # of the rows: these cost as much as a pass or two, and save several
_ONE_PASS = 5e10  # rows × landmarks²: up to here the normal equations beat iterating
_ACCURACY = 2e-4  # of the error that the sample's own solution has
_MOST_PASSES = 200  # far beyond what a working preconditioner needs
_JITTER = 1e-15  # of the trace: rounding must not make the normal equations indefinite


def ridge(
    span: LandmarkSpan, source: Source, shift: np.ndarray, alphas: np.ndarray, intercept: bool
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The coefficients and intercepts for the targets less `shift`, and whether they converged.

    The normal equations of a sample give a start, and precondition conjugate gradients as in Falkon (Rudi,
    Carratino and Rosasco, 2017). Where the sample is everything, the start is already the answer.
    """
    size = span.size
    unknowns = size + intercept
    cheap = source.n * size**2 < _ONE_PASS * len(alphas) ** 0.5
    wanted = max(_PRECONDITIONER_ROWS * size, _LEAST_SAMPLE)
    share = 1.0 if cheap else float(np.clip(wanted / source.n, _LEAST_SHARE, 1))
    sampled = moments(span, source, shift, share)[0]
    penalty = (np.arange(unknowns) < size).astype(float)
    with threaded_blas(sampled.shape):
        normal = sampled[:unknowns, :unknowns] / share
        if share < 1:  # the landmarks are rows too, and the ones that a sample most needs
            normal[:size, :size] += span.factor.T @ span.factor * (sampled[size, size] / (share * source.n))
        least = _JITTER * normal.trace()
        factors = {alpha: linalg.cho_factor(normal + np.diag(alpha * penalty + least)) for alpha in set(alphas)}

    def precondition(vectors: np.ndarray) -> np.ndarray:
        columns = zip(alphas, vectors.T, strict=True)
        return np.column_stack(
            [linalg.cho_solve(factors[alpha], column, check_finite=False) for alpha, column in columns]
        )

    def residual(vectors: np.ndarray, targets: bool) -> np.ndarray:
        """Of the normal equations; without `targets`, as if they were all 0."""
        coef, offsets = span.coefficients(vectors[:size]), vectors[size:].sum(axis=0)

        def visit(tile: Tile) -> Totals:
            wanted = tile.y.reshape(len(tile.y), -1) - shift if targets else 0
            errors = tile.weights[:, None] * (wanted - offsets - np.dot(tile.values.T, coef))
            return np.dot(tile.values, errors), errors.sum(axis=0)

        sums, totals = span.total(source, visit)
        return np.vstack([span.features(sums), totals])[:unknowns] - penalty[:, None] * alphas * vectors

    solution, passes = precondition(sampled[:unknowns, size + 1 :] / share), 0
    if share < 1:
        correction, passes = conjugate_gradients(
            lambda vectors: -residual(vectors, False), precondition, residual(solution, True), _ACCURACY, _MOST_PASSES
        )
        solution += correction
    return span.coefficients(solution[:size]), solution[size:].sum(axis=0), passes < _MOST_PASSES
