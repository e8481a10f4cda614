"""A zero-mean Gaussian process with covariance K + diag(noise) (Rasmussen and Williams, 2006, chapters 2 and 5)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mercer.arrays import Array, host
from mercer.gram.base import Gram
from mercer.runtime.threads import threaded_blas
from mercer.solvers.linalg.factors import cho_solve, cholesky, outer_less_inverse, triangular_inverse

JITTERS = (0.0, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4)  # of the mean variance
LEAST_PIVOT = 1e-14  # likewise: a factor with a smaller one is mostly rounding
_LEAST_ADDED_PIVOT = 1e-7  # of its row's variance: products with an inverse factor lose more digits


class IndefiniteError(np.linalg.LinAlgError):
    """No small jitter makes the covariance positive definite. It is a `ValueError`, of the kind scikit-learn raises."""

    def __str__(self) -> str:
        return (
            "The kernel is not positive semi-definite on this data, so it is not a covariance. "
            "Use a kernel that is (check_kernel tells), or raise the noise."
        )


class Posterior(NamedTuple):
    log_likelihood: float
    coef: np.ndarray
    """Covariance⁻¹ targets"""
    factor: Array
    """The covariance's lower Cholesky factor, where the Gram matrix is."""
    jitter: float


def posterior(
    gram: Gram, targets: np.ndarray, noise: np.ndarray, shared: np.ndarray | None = None, size: float | None = None
) -> Posterior:
    """`targets` is rows × independent outputs. `shared` is a matrix of further noise, which rows have in common.

    Any jitter is measured in `size`, by default the mean variance.
    """
    size = size or float(np.mean(np.abs(gram.diag()) + noise)) or 1.0
    for jitter in JITTERS:
        factor = gram.whole() if shared is None else gram.whole() + shared
        factor.flat[:: gram.n + 1] += noise + jitter * size
        if (factor := cholesky(factor)) is not None and factor.diagonal().min() ** 2 > LEAST_PIVOT * size:
            coef = host(cho_solve(factor, targets))
            volume = 2 * np.log(factor.diagonal()).sum() + gram.n * np.log(2 * np.pi)
            return Posterior(
                float(-(np.vdot(targets, coef) + targets.shape[1] * volume) / 2), coef, factor, jitter * size
            )
        del factor
    raise IndefiniteError


def extended(
    inverse: np.ndarray, gram: Gram, targets: np.ndarray, noise: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray] | None:
    """From the inverse factor of the leading rows' covariance: the log likelihood, `coef` and inverse factor of all.

    None if a further row is so nearly known from the others that its part of the factor would be mostly rounding.
    """
    n_old, new = len(inverse), np.arange(len(inverse), gram.n)
    across, corner = np.vsplit(gram.block(np.arange(gram.n), new), [n_old])
    corner = corner + np.diag(noise[new])
    with threaded_blas((n_old, len(new))):
        projected = inverse @ across
        factor = cholesky(corner - projected.T @ projected)
        if factor is None or (factor.diagonal() ** 2 < _LEAST_ADDED_PIVOT * corner.diagonal()).any():
            return None
        whole = np.zeros((gram.n, gram.n))
        whole[:n_old, :n_old], whole[n_old:, n_old:] = inverse, triangular_inverse(factor)
        whole[n_old:, :n_old] = -whole[n_old:, n_old:] @ (projected.T @ inverse)
    whitened = whole @ targets
    volume = gram.n * np.log(2 * np.pi) - 2 * np.log(whole.diagonal()).sum()
    return float(-(np.sum(whitened**2) + targets.shape[1] * volume) / 2), whole.T @ whitened, whole


def sensitivity(fitted: Posterior) -> Array:
    """∂ log likelihood / ∂ covariance, in the upper triangle. The factor is overwritten."""
    return outer_less_inverse(fitted.factor, fitted.coef / np.sqrt(2), fitted.coef.shape[1] / 2)
