"""What a Gaussian process predicts for each row from the others (Rasmussen and Williams, 2006, section 5.4.2)."""

from __future__ import annotations

import numpy as np

from mercer.arrays import Array, device_of, host, placed
from mercer.solvers.linalg import lapack
from mercer.solvers.process.marginal_likelihood import IndefiniteError

_JITTERS = (0.0, 1e-8, 1e-6, 1e-4)  # of the mean variance


def noisy_factor(covariance: Array, noise: np.ndarray, size: float | None = None) -> Array:
    """The Cholesky factor of covariance + diag(noise), in the lower triangle. `size` is the kernel's mean variance."""
    size = size or float(np.abs(covariance.diagonal()).mean())
    for jitter in _JITTERS:
        factor = covariance.copy()
        factor.flat[:: len(factor) + 1] += noise + jitter * size
        if lapack.factorise(factor):
            return factor
    raise IndefiniteError


class LeaveOneOut:
    """Targets are rows × independent outputs. Square matrices stay where the covariance is."""

    judged: np.ndarray | slice = slice(None)
    """The rows whose `predictions` say something of the kernel."""

    def __init__(self, covariance: Array, noise: np.ndarray) -> None:
        self.inverse = lapack.invert(noisy_factor(covariance, noise))
        self.precisions = host(self.inverse.diagonal())[:, None]

    def _solved(self, targets: np.ndarray) -> np.ndarray:
        """Covariance⁻¹ targets, in the covariance's precision."""
        return host(self.inverse @ targets.astype(self.inverse.dtype))

    def from_all_others(self, targets: np.ndarray) -> np.ndarray:
        return targets - self._solved(targets) / self.precisions

    def predictions(self, targets: np.ndarray) -> np.ndarray:
        """Each from the rows that it may depend on."""
        return self.from_all_others(targets)

    def sensitivity(self, targets: np.ndarray, gradient: np.ndarray, likelihood_weight: float) -> Array:
        """∂ objective / ∂ covariance, given the `gradient` of a loss by the predictions.

        The objective is that loss, plus the negative log marginal likelihood at its best scale times its weight.
        """
        coef, scaled_gradient = self._solved(targets), gradient / self.precisions
        misfit = float(np.vdot(coef, targets)) or 1.0
        partner = self._solved(scaled_gradient) / 2 - likelihood_weight * targets.size / (4 * misfit) * coef
        pair = placed(np.hstack([partner, coef]).astype(coef.dtype), device_of(self.inverse))
        weights = pair @ np.hstack([coef, partner]).astype(coef.dtype).T
        if likelihood_weight:
            weights += likelihood_weight * targets.shape[1] / 2 * self.inverse
        # The predictions also move with the inverse's diagonal.
        by_diagonal = np.sum(scaled_gradient * coef / self.precisions, axis=1)
        return lapack.add_outer_products(weights, self.inverse, -by_diagonal)


class LeaveGroupOut(LeaveOneOut):
    """A row is predicted from the other groups. The formulas are the same, with blocks in place of the diagonal."""

    def __init__(self, covariance: Array, noise: np.ndarray, groups: np.ndarray) -> None:
        super().__init__(covariance, noise)
        self.same = placed(groups[:, None], device_of(covariance)) == groups
        self.variances = lapack.invert(noisy_factor(self.inverse * self.same, np.zeros(len(groups))))

    def predictions(self, targets: np.ndarray) -> np.ndarray:
        return targets - host(self.variances @ (self.inverse @ targets))

    def sensitivity(self, targets: np.ndarray, gradient: np.ndarray, likelihood_weight: float) -> Array:
        """∂ loss / ∂ covariance. The likelihood gets no weight, as it takes the rows to be independent."""
        coef, by_coef = self.inverse @ targets, self.variances @ gradient
        within = self.same * (by_coef @ (self.variances @ coef).T)
        weights = self.inverse @ (by_coef @ coef.T - within @ self.inverse)
        return (weights + weights.T) / 2


class LeaveLaterOut(LeaveOneOut):
    """A row is predicted from the earlier periods. With the rows in order, one Cholesky factor holds all those fits."""

    def __init__(self, covariance: Array, noise: np.ndarray, periods: np.ndarray) -> None:
        super().__init__(covariance, noise)
        order = np.argsort(periods, kind="stable")
        factor = np.tril(noisy_factor(covariance[np.ix_(order, order)], noise[order]))
        back = np.ix_(*[np.argsort(order)] * 2)
        self.factor, self.whitening = factor[back], lapack.solve(factor, np.eye(len(order)))[back]
        self.later = placed(periods[:, None], device_of(covariance)) > periods
        self.judged = np.flatnonzero(periods > periods.min())

    def predictions(self, targets: np.ndarray) -> np.ndarray:
        return host((self.factor * self.later) @ (self.whitening @ targets))

    def sensitivity(self, targets: np.ndarray, gradient: np.ndarray, likelihood_weight: float) -> Array:
        by_whitened = (self.factor * ~self.later).T @ gradient
        weights = self.whitening.T @ (self.later * (by_whitened @ (self.whitening @ targets).T)) @ self.whitening
        return (weights + weights.T) / 2 + super().sensitivity(targets, 0 * gradient, likelihood_weight)
