"""Regression on landmarks by the FITC approximation: what the landmarks miss of a row counts as that row's noise."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from mercer.arrays import host
from mercer.gram.landmarks import Tile
from mercer.machines.landmarks import Landmarked
from mercer.machines.process.base import Fit
from mercer.runtime.threads import threaded_blas
from mercer.solvers.linalg.moments import moments
from mercer.solvers.process.marginal_likelihood import IndefiniteError


def fit_on_landmarks(
    landmarked: Landmarked, mean: np.ndarray, scales: Any, noises: np.ndarray, alpha: np.ndarray, white: float
) -> Fit:
    """Fit the targets less `mean`, over `scales`. Each of several `noises` takes a pass over the rows.

    `alpha` has a known variance for each row, and `white` one for all.
    """
    if not landmarked.definite:
        raise IndefiniteError
    fit = partial(_with_one_noise, landmarked, mean, scales, alpha, white)
    if len(noises) == 1:
        return fit(noises[0], slice(None))
    fits = [fit(noise, slice(target, target + 1)) for target, noise in enumerate(noises)]
    return Fit(
        log_likelihood=sum(each.log_likelihood for each in fits),
        coef=np.hstack([each.coef for each in fits]),
        explained=np.vstack([each.explained for each in fits]),
        shares=np.eye(len(fits)).repeat(landmarked.span.size, axis=1),
        jitter=max(each.jitter for each in fits),
    )


def _with_one_noise(
    landmarked: Landmarked, mean: np.ndarray, scales: Any, alpha: np.ndarray, white: float, noise: float, targets: slice
) -> Fit:
    source, span = landmarked.source, landmarked.span
    size = span.size
    (least_noises,) = source.total(lambda part: ([np.min(noise / part.weights + part.noise)],))
    jitter = max(1e-8 * float(np.mean(span.factor**2)) * size - white - alpha.min() - min(least_noises), 0.0)
    weigh = partial(_precisions, noise, white + jitter, alpha if np.ptp(alpha) else alpha[:1])
    second, _, log_precisions = moments(span, source, mean, weigh=weigh)
    products = (second[:size, size + 1 :] / scales)[:, targets]
    squares = (second.diagonal()[size + 1 :] / scales**2)[targets]
    with threaded_blas((size, size)):
        values, axes = linalg.eigh(second[:size, :size], driver="evd")
        values = np.maximum(values, 0)
        projected = axes.T @ products
        weights = axes @ (projected / (1 + values[:, None]))
        explained = span.coefficients(axes * np.sqrt(values / (1 + values))).T
    misfit = squares.sum() - np.sum(projected**2 / (1 + values[:, None]))
    volume = np.log1p(values).sum() - log_precisions + source.n * np.log(2 * np.pi)
    return Fit(float(-(misfit + len(squares) * volume) / 2), span.coefficients(weights), explained, None, jitter)


def _precisions(noise: float, nugget: float, alpha: np.ndarray, tile: Tile, features: np.ndarray) -> np.ndarray:
    """One over each row's variance given the landmarks. `noise` is divided by the row's weight, and `nugget` is not."""
    missed = np.maximum(tile.diagonal() - host(np.einsum("ij,ij->j", features, features)), 0)
    return 1 / (noise / tile.weights + nugget + alpha.take(tile.numbers, mode="clip") + tile.noise + missed)
