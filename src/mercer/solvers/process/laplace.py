"""Two classes by Laplace's method, with the logistic likelihood (Rasmussen and Williams, 2006, sections 3.4 and 5.5).

With W the likelihood's curvature at the mode, all goes through B = I + √W K √W, which is well conditioned. Each
row's log likelihood is multiplied by its weight, and so are its gradient and its curvature.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, log_expit, log_ndtr, logsumexp, ndtr

from mercer.arrays import Array, device_of, host, placed
from mercer.runtime.threads import checkpoint
from mercer.solvers.linalg.factors import cho_solve, cholesky, outer_less_inverse
from mercer.solvers.process.marginal_likelihood import IndefiniteError

LEAST_CURVATURE = 1e-10
_SETTLED = 1e-11  # a step that gains less is the last
_REUSES, _HALVINGS = 12, 30  # of one factor, whose steps cost a hundredth of making it
_FAST = 0.5  # of the last gain: with a larger one, the factor is too old to reuse


class Mode(NamedTuple):
    log_likelihood: float
    latent: np.ndarray
    coef: np.ndarray
    """K⁻¹ latent"""
    roots: np.ndarray
    """√W"""
    factor: Array
    """Of B."""

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """(K + W⁻¹)⁻¹ vectors"""
        return _solve(self.roots, self.factor, vectors)


def _solve(roots: np.ndarray, factor: Array, vectors: np.ndarray) -> np.ndarray:
    return (roots * host(cho_solve(factor, (roots * vectors.T).T)).T).T


def curvatures(latent: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """W: minus the second derivative of each row's weighted log likelihood."""
    return np.maximum(row_weights * expit(latent) * expit(-latent), LEAST_CURVATURE)


def find_mode(covariance: Array, marks: np.ndarray, row_weights: np.ndarray, guess: np.ndarray, max_steps: int) -> Mode:
    """Find the posterior's mode by Newton's method, starting near the latent values `guess`. `marks` are 1 or 0."""
    signs, coef, latent = 2 * marks - 1, np.zeros(len(marks)), np.zeros(len(marks))

    def log_likelihood(values: np.ndarray) -> float:
        return np.sum(row_weights * log_expit(signs * values))

    def gradient(values: np.ndarray) -> np.ndarray:
        return row_weights * (marks - expit(values))

    best = log_likelihood(latent)

    def improve(direction: np.ndarray) -> float:
        """Go (I + W K)⁻¹ direction, or part of the way; return the gain."""
        nonlocal coef, latent, best
        step = direction - _solve(roots, factor, host(covariance @ direction))
        moves = host(covariance @ step)
        for length in 0.5 ** np.arange(_HALVINGS):
            trial, values = coef + length * step, latent + length * moves
            if (gain := log_likelihood(values) - trial @ values / 2 - best) > -_SETTLED:
                coef, latent, best = trial, values, best + gain
                return gain
        return 0.0

    for number in range(max_steps + 1):
        checkpoint()
        roots = np.sqrt(curvatures(latent if number else guess, row_weights))
        factor = covariance * roots
        factor *= roots[:, None]
        factor.flat[:: len(marks) + 1] += 1
        if (factor := cholesky(factor)) is None:
            raise IndefiniteError
        gain = improve(gradient(latent) - coef if number else roots**2 * guess + gradient(guess))
        if number and gain < _SETTLED:
            break
        for _ in range(_REUSES):
            last, gain = gain, improve(gradient(latent) - coef)
            if not _SETTLED / 10 < gain < _FAST * last:
                break
    return Mode(float(best - np.log(factor.diagonal()).sum()), latent, coef, roots, factor)


def sensitivity(covariance: Array, mode: Mode) -> Array:
    """∂ log likelihood / ∂K, in the upper triangle. The mode moves with K too."""
    weights = outer_less_inverse(mode.factor.T.copy().T, np.zeros((len(mode.coef), 1)), 0.5)  # −B⁻¹ / 2
    # The rows' weights cancel here, since W's derivative is W (1 − 2p) whatever they are.
    by_latent = (1 + 2 * host(weights.diagonal())) * (expit(mode.latent) - 0.5)
    through_mode = by_latent - mode.solve(host(covariance @ by_latent))
    weights *= mode.roots
    weights *= mode.roots[:, None]
    left = placed(np.column_stack([mode.coef + through_mode, mode.coef]) / 2, device_of(weights))
    weights += left @ np.array([mode.coef, through_mode])
    return weights


def left_out(
    latent: np.ndarray, gradient: np.ndarray, variances: np.ndarray, row_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of each row's latent value without its own label (Vehtari and others, 2016).

    `gradient` is that of the weighted log likelihood at the mode. A row is left out with all of its weight.
    """
    variances = variances / np.maximum(1 - curvatures(latent, row_weights) * variances, LEAST_CURVATURE)
    return latent - variances * gradient, variances


def log_probabilities(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The logarithm of the logistic function's mean under a normal distribution."""
    scales, weights = probits()
    return logsumexp(log_ndtr(mean[..., None] / np.sqrt(scales**2 + variance[..., None])), axis=-1, b=weights)


@cache
def probits() -> tuple[np.ndarray, np.ndarray]:
    """The logistic distribution is a mixture of normal ones, each of which has that mean in closed form."""
    scales, points = np.geomspace(0.7, 5, 10), np.linspace(0, 20, 400)
    weights = nnls(ndtr(-points[:, None] / scales), expit(-points))[0]
    return scales, weights / weights.sum()
