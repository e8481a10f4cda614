"""Several outputs of one process, each with a noise variance of its own.

Output t has the covariance C + σₜ W⁻¹, where W holds the rows' weights. With √W C √W = Q Λ Q' and V = √W Q, its
inverse is V (Λ + σₜ)⁻¹ V'. So one eigendecomposition serves all outputs, where each would need a Cholesky factor.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mercer.arrays import host
from mercer.gram.base import Gram
from mercer.solvers.linalg.factors import eigh
from mercer.solvers.process.marginal_likelihood import IndefiniteError

_ROUNDING = 1e-15  # of the largest eigenvalue: no variance counts as smaller
_NEGATIVE = 1e-4  # of the mean eigenvalue: one that lies further below 0 is no rounding


class Posteriors(NamedTuple):
    log_likelihood: float
    coef: np.ndarray
    """Rows × outputs: covariance⁻¹ targets"""
    axes: np.ndarray
    """V"""
    precisions: np.ndarray
    """Axes × outputs: 1 / (Λ + σₜ)"""

    def solve(self, output: int, vectors: np.ndarray) -> np.ndarray:
        """One output's covariance⁻¹ vectors."""
        return self.axes @ (self.precisions[:, [output]] * (self.axes.T @ vectors))


def posteriors(
    gram: Gram, targets: np.ndarray, common: np.ndarray, noises: np.ndarray, weights: np.ndarray
) -> Posteriors:
    """`targets` is rows × outputs. C is the Gram matrix, with the variances `common` added to its diagonal."""
    matrix, roots = gram.whole(), np.sqrt(weights)
    matrix.flat[:: gram.n + 1] += common
    matrix *= roots
    matrix *= roots[:, None]
    values, axes = map(host, eigh(matrix))
    if values[0] < -_NEGATIVE * np.abs(values).mean():
        raise IndefiniteError
    axes *= roots[:, None]
    precisions = 1 / np.maximum(np.maximum(values, 0)[:, None] + noises, _ROUNDING * values[-1])
    coef = axes @ (precisions * (axes.T @ targets))
    volume = targets.shape[1] * np.log(2 * np.pi / weights).sum() - np.log(precisions).sum()
    return Posteriors(float(-(np.vdot(targets, coef) + volume) / 2), coef, axes, precisions)


def sensitivities(fitted: Posteriors, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """∂ log likelihood / ∂C, and ∂ log likelihood / ∂σₜ for each output."""
    scaled = fitted.axes * np.sqrt(fitted.precisions.sum(axis=1))
    by_covariance = fitted.coef @ fitted.coef.T
    by_covariance -= scaled @ scaled.T
    by_covariance /= 2
    return by_covariance, ((1 / weights) @ fitted.coef**2 - fitted.precisions.sum(axis=0)) / 2
