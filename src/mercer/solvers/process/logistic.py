"""Laplace's method on landmark features, which is logistic regression with a unit prior, in passes over the data."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, log_expit

from mercer.arrays import Array, host
from mercer.gram.landmarks import LandmarkSpan, Tile
from mercer.gram.source import Source, Totals
from mercer.runtime.threads import threaded_blas
from mercer.solvers.process.laplace import curvatures

_SETTLED = 1e-3  # in the log posterior
_LEAST_ROWS = 2048  # in a tile, each of which adds whole matrices to the total

Marks = Callable[[np.ndarray], np.ndarray]
"""From labels to rows × outputs of 1 or 0."""


def fit_weights(
    span: LandmarkSpan, source: Source, marks_of: Marks, features: np.ndarray, labels: np.ndarray, max_passes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each output: the weights, their precision matrix and the log marginal likelihood.

    The `features` and `labels` of a sample give the start.
    """
    marks = marks_of(labels)
    with threaded_blas():
        start = _newton(partial(_sums, features.T, marks), np.zeros((marks.shape[1], span.size)), max_passes)[0]

    def whole(weights: np.ndarray) -> Totals:
        return span.total(source, partial(_visit, span, marks_of, weights), least_rows=_LEAST_ROWS)

    weights, precisions, values = _newton(whole, start, max_passes)
    return weights, precisions, values - np.linalg.slogdet(precisions)[1] / 2


def _visit(span: LandmarkSpan, marks_of: Marks, weights: np.ndarray, tile: Tile) -> Totals:
    return _sums(span.features(tile.values), marks_of(tile.y), weights)


def _sums(features: Array, marks: np.ndarray, weights: np.ndarray) -> Totals:
    """The log likelihood, its gradient and its curvature. `features` has a column for each row."""
    latent = host(weights @ features)
    scaled = (features * roots for roots in np.sqrt(curvatures(latent)))
    slopes = (marks.T - expit(latent)) @ features.T
    return log_expit((2 * marks.T - 1) * latent).sum(axis=1), slopes, np.array([host(each @ each.T) for each in scaled])


def _newton(
    sums: Callable[[np.ndarray], Totals], weights: np.ndarray, max_passes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An output whose step made it worse goes back half the way."""
    steps, best = np.zeros_like(weights), np.full(len(weights), -np.inf)
    precisions, weights = np.empty((*weights.shape, weights.shape[1])), weights.copy()
    for _ in range(max_passes):
        trial = weights + steps
        values, slopes, curvature = sums(trial)
        values, slopes = values - np.sum(trial**2, axis=1) / 2, slopes - trial
        better = values >= best - _SETTLED
        weights[better], best[better] = trial[better], values[better]
        precisions[better] = curvature[better] + np.eye(weights.shape[1])
        steps /= 2
        steps[better] = np.linalg.solve(precisions[better], slopes[better, :, None])[..., 0]
        if better.all() and np.sum(steps * slopes, axis=1).max() < _SETTLED:
            break
    return weights, precisions, best
