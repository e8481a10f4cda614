"""Newton steps for the additive part's coefficients, and the prior variances that say how far each group is shrunk.

A step is weighted ridge, solved by conjugate gradients. The dense features' Hessian is inverted outright and that of
further levels is taken as diagonal, which gives both the preconditioner and each group's degrees of freedom.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.sparse.linalg import LinearOperator, cg

from mercer.backends.cpu.interpolation import interpolated_sums, spread_over_entries
from mercer.learned.additive.terms import CONSTANT, Terms
from mercer.runtime.threads import checkpoint, parallel_map
from mercer.samples import Samples
from mercer.solvers.linalg import lapack
from mercer.solvers.process.leave_one_out import noisy_factor


@dataclass(frozen=True)
class _Tuning:
    first_variance: float = 0.1
    """Of all groups together."""
    constant_variance: float = 1e4
    variance_limits: tuple[float, float] = (1e-9, 100.0)
    variance_spread: float = 1.5
    """The deviation of the logarithms of one kind's variances. Without it, some of many useless columns look useful."""
    variance_rounds: int = 2
    """For each Newton step."""
    tolerance: float = 0.02
    most_products: int = 25
    """Both end the conjugate gradients."""


_TUNING = _Tuning()


class AdditiveRidge:
    """The terms on some rows, under a normal prior. Coefficients are features × outputs.

    Gradients and curvatures are those of the negative log-likelihood: times the rows' weights, over the dispersion.
    """

    def __init__(self, terms: Terms, X: Samples) -> None:
        self.terms, self.positions = terms, terms.blank.positions(X)
        self.kinds = np.array([group.kind for group in terms.groups])
        self.variances = np.where(
            self.kinds == CONSTANT, _TUNING.constant_variance, _TUNING.first_variance / len(self.kinds) ** 0.5
        )
        """Of each group."""
        self.freedom = 0.0
        """The effective number of coefficients, for each output."""

    @property
    def precisions(self) -> np.ndarray:
        """Of each coefficient's prior, as a column."""
        return 1 / self.variances[self.terms.group_of, None]

    def latent(self, coef: np.ndarray) -> np.ndarray:
        """Rows × outputs."""
        return interpolated_sums(self.positions, self.terms.basis @ coef)

    def by_coefficients(self, by_latent: np.ndarray) -> np.ndarray:
        """A gradient by the rows' latent values, as one by the coefficients."""
        return self.terms.basis.T @ spread_over_entries(self.positions, by_latent, self.terms.basis.shape[0])

    def penalty(self, coef: np.ndarray) -> float:
        return float(np.sum(self.precisions * coef**2)) / 2

    def set_curvature(self, hessians: Sequence[np.ndarray], curvature: np.ndarray) -> None:
        """Take each output's Hessian by the dense coefficients, and the rows' curvatures for the further levels."""
        self.hessians = np.array(hessians)
        totals = spread_over_entries(self.positions, curvature, self.terms.basis.shape[0])
        self.diagonal = (self.terms.basis.power(2).T @ totals)[self.terms.n_dense :]
        self._invert()

    def learn_variances(self, coef: np.ndarray, gradient: np.ndarray) -> None:
        """Move the variances towards the greatest marginal likelihood, by Laplace's approximation about `coef`.

        That is reached where a group's squared coefficients, over its variance, equal its degrees of freedom (MacKay,
        1992). `gradient` is the loss's, by the coefficients.
        """
        groups, n_outputs = self.terms.group_of, coef.shape[1]
        for _ in range(_TUNING.variance_rounds):
            best = self._feasible(coef - self._preconditioned(gradient + self.precisions * coef))
            posterior = np.vstack([np.einsum("kii->ik", self.inverses), self.diagonal_inverses])
            freedoms = np.bincount(groups, np.sum(1 - posterior * self.precisions, axis=1))
            freedoms *= max(n_outputs - 1, 1) / n_outputs
            squares = np.bincount(groups, np.sum(best**2, axis=1)) / self.variances
            self.variances = _pooled_variances(self.variances, squares, freedoms, self.kinds)
            self.freedom = float(freedoms.sum()) / n_outputs
            self._invert()

    def step(self, coef: np.ndarray, gradient: np.ndarray, product: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The Newton step from `coef`. `gradient` is by the coefficients; `product` is by the latent Hessian."""

        def operator(function: Callable[[np.ndarray], np.ndarray]) -> LinearOperator:
            return LinearOperator(
                (coef.size,) * 2, lambda flat: function(flat.reshape(coef.shape)).ravel(), dtype=float
            )

        def hessian_product(direction: np.ndarray) -> np.ndarray:
            checkpoint()
            return self.by_coefficients(product(self.latent(direction))) + self.precisions * direction

        downhill = -(gradient + self.precisions * coef).ravel()
        step, _ = cg(
            operator(hessian_product),
            downhill,
            M=operator(self._preconditioned),
            rtol=_TUNING.tolerance,
            maxiter=_TUNING.most_products,
        )
        return self._feasible(coef + np.nan_to_num(step).reshape(coef.shape)) - coef

    def _invert(self) -> None:
        precisions, n_dense = self.precisions, self.terms.n_dense

        def inverse(hessian: np.ndarray) -> np.ndarray:
            return lapack.invert(noisy_factor(hessian, precisions[:n_dense, 0]))

        self.inverses = np.array(parallel_map(inverse, self.hessians, n_dense**3 * len(self.hessians) / 20))
        self.diagonal_inverses = 1 / (self.diagonal + precisions[n_dense:])

    def _preconditioned(self, gradient: np.ndarray) -> np.ndarray:
        """Several outputs are a softmax's, which ignores their mean. The prior wants that at 0, so it stays there."""
        n_dense, has_several = self.terms.n_dense, gradient.shape[1] > 1
        if has_several:
            gradient = gradient - gradient.mean(axis=1, keepdims=True)
        dense = np.einsum("kij,jk->ik", self.inverses, gradient[:n_dense])
        solved = np.vstack([dense, self.diagonal_inverses * gradient[n_dense:]])
        return solved - solved.mean(axis=1, keepdims=True) if has_several else solved

    def _feasible(self, coef: np.ndarray) -> np.ndarray:
        """The coefficients nearest to these, under the posterior, among those of the signs that are wanted."""
        bound = np.flatnonzero(self.terms.signs)
        signs = self.terms.signs[bound]
        if (signs * coef[bound, 0] >= 0).all():
            return coef
        covariances = self.inverses[0][:, bound]
        factor = noisy_factor(np.ascontiguousarray(covariances[bound]), np.zeros(len(bound)))
        whitening = lapack.solve(factor, np.eye(len(bound)))
        allowed = signs * nnls(whitening * signs, whitening @ coef[bound, 0], maxiter=30 * len(bound))[0]
        feasible = coef.copy()
        feasible[: self.terms.n_dense, 0] += covariances @ (whitening.T @ (whitening @ (allowed - coef[bound, 0])))
        feasible[bound, 0] = allowed
        return feasible


def _pooled_variances(
    variances: np.ndarray, squares: np.ndarray, freedoms: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """MacKay's update of each variance, drawn towards the mean of its kind as far as it is uncertain."""
    squares, freedoms = np.maximum(squares, 1e-9), np.maximum(freedoms, 1e-9)
    moves = np.log(squares / freedoms)
    # The marginal likelihood's slope in a variance's logarithm is (squares − freedoms) / 2, and this is its secant.
    certainties = freedoms / 2 * np.divide(np.expm1(moves), moves, out=np.ones(len(moves)), where=moves != 0)
    wanted, prior = np.log(variances) + moves, _TUNING.variance_spread**-2
    weights = certainties / (certainties + prior)
    means = (np.bincount(kinds, weights * wanted) / np.maximum(np.bincount(kinds, weights), 1e-300))[kinds]
    updated = np.clip(np.exp(weights * wanted + (1 - weights) * means), *_TUNING.variance_limits)
    return np.where(kinds == CONSTANT, variances, updated)
