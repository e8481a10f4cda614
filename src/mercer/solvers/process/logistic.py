"""Laplace's method on landmark features, which is logistic regression with a unit prior, in passes over the data."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, log_expit

from mercer.arrays import Array, host
from mercer.gram.landmarks import LandmarkSpan, Tile
from mercer.gram.source import Part, Source, Totals
from mercer.runtime.threads import threaded_blas
from mercer.solvers.process.laplace import curvatures

_SETTLED = 1e-3  # in the log posterior
_LEAST_ROWS = 2048  # in a tile, each of which adds whole matrices to the total

Marks = Callable[[np.ndarray], np.ndarray]
"""From labels to rows × outputs of 1 or 0."""


def fit_coefficients(
    span: LandmarkSpan, source: Source, marks_of: Marks, sample: Part, features: np.ndarray, max_passes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find each output's coefficients, their precision matrix and the log marginal likelihood.

    A fit on the `sample`, whose `features` are given, is the start.
    """
    marks = marks_of(sample.y)
    on_sample = partial(_sums, features.T, marks, sample.weights)
    with threaded_blas(features.shape):
        start = _newton(on_sample, np.zeros((marks.shape[1], span.size)), max_passes)[0]

    def whole(coef: np.ndarray) -> Totals:
        return span.total(source, partial(_visit, span, marks_of, coef), least_rows=_LEAST_ROWS)

    coef, precisions, values = _newton(whole, start, max_passes)
    return coef, precisions, values - np.linalg.slogdet(precisions)[1] / 2


def _visit(span: LandmarkSpan, marks_of: Marks, coef: np.ndarray, tile: Tile) -> Totals:
    return _sums(span.features(tile.values), marks_of(tile.y), tile.weights, coef)


def _sums(features: Array, marks: np.ndarray, row_weights: np.ndarray, coef: np.ndarray) -> Totals:
    """The weighted log likelihood, its gradient and its curvature. `features` has a column for each row."""
    latent = host(coef @ features)
    values = np.sum(row_weights * log_expit((2 * marks.T - 1) * latent), axis=1)
    gradient = (row_weights * (marks.T - expit(latent))) @ features.T
    scaled = (features * roots for roots in np.sqrt(curvatures(latent, row_weights)))
    return values, gradient, np.array([host(each @ each.T) for each in scaled])


def _newton(
    sums: Callable[[np.ndarray], Totals], coef: np.ndarray, max_passes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Maximise each output's log posterior. An output whose step made it worse goes back half the way."""
    steps, best = np.zeros_like(coef), np.full(len(coef), -np.inf)
    precisions, coef = np.empty((*coef.shape, coef.shape[1])), coef.copy()
    for _ in range(max_passes):
        trial = coef + steps
        values, gradient, curvature = sums(trial)
        values, gradient = values - np.sum(trial**2, axis=1) / 2, gradient - trial
        better = values >= best - _SETTLED
        coef[better], best[better] = trial[better], values[better]
        precisions[better] = curvature[better] + np.eye(coef.shape[1])
        steps /= 2
        steps[better] = np.linalg.solve(precisions[better], gradient[better, :, None])[..., 0]
        if better.all() and np.sum(steps * gradient, axis=1).max() < _SETTLED:
            break
    return coef, precisions, best
