"""The log marginal likelihood as a function of a prior's numbers: for values, and by Laplace's method for classes."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from mercer.arrays import Array, host, placed
from mercer.kernels.user.given import Precomputed
from mercer.machines.process.prior import Bound, Prior
from mercer.machines.process.stored_leaves import NOTHING_STORED, StoredLeaves
from mercer.runtime.threads import threaded_blas
from mercer.samples import Samples, take
from mercer.solvers.linalg.factors import cho_solve
from mercer.solvers.process import laplace, separate_noises
from mercer.solvers.process.marginal_likelihood import Posterior, posterior, sensitivity

_NUDGE, _PERIOD_NUDGE = 1e-4, 1e-6  # a period moves the phase of far rows much more
_HEIGHT_ROWS = 200
_LATENT_VARIANCE = 9.0  # to start from: log-odds of ±3


class ValueAndGradient(NamedTuple):
    """The evidence at a point, and its derivatives by the logarithms of the prior's numbers."""

    value: float
    gradient: np.ndarray
    information: np.ndarray | None
    """An estimate of minus the Hessian that is never indefinite."""


def mean_square(targets: np.ndarray, weights: np.ndarray) -> float:
    """The weighted mean of the squared targets, over all rows and outputs."""
    return float(np.mean(weights[:, None] * targets**2) / weights.mean())


class Evidence(ABC):
    """The log marginal likelihood of `targets`, which is rows × independent outputs. Each row has a positive weight."""

    variance: float
    """How tall a kernel should be."""
    stored: StoredLeaves = NOTHING_STORED
    """What has been computed of the kernel on X."""

    def __init__(self, prior: Prior, X: Samples, targets: np.ndarray, weights: np.ndarray | None) -> None:
        self.prior, self.X, self.targets, self.n = prior, X, targets, len(targets)
        self.weights = np.ones(self.n) if weights is None else weights

    def on(self, rows: np.ndarray | slice) -> Self:
        """The evidence of some of the rows."""
        part = copy.copy(self)
        part.X = self.X[rows][:, rows] if isinstance(self.prior.kernel, Precomputed) else take(self.X, rows)
        part.targets, part.weights, part.stored = self.targets[rows], self.weights[rows], self.stored[rows]
        part.n = len(part.targets)
        return part

    @property
    def n_rows(self) -> int:
        """How many rows there are to show a fine pattern."""
        return self.n

    @property
    def nudges(self) -> np.ndarray:
        """For each of the prior's numbers, the share by which to move it for a difference."""
        return np.where(self.prior.is_period, _PERIOD_NUDGE, _NUDGE)

    def renewed(self) -> Self | None:
        """An evidence whose approximation suits the prior's present point, or None if this one's does."""
        return None

    def height(self, point: np.ndarray) -> float:
        """The mean of k(x, x)."""
        self.prior.move_to(point)
        rows = slice(_HEIGHT_ROWS)
        return float(self.prior.bind(take(self.X, rows), self.stored[rows]).gram.diag().mean())

    @abstractmethod
    def value(self, point: np.ndarray) -> float: ...

    @abstractmethod
    def value_and_gradient(self, point: np.ndarray, informed: bool = False) -> ValueAndGradient: ...

    @abstractmethod
    def without_signal(self) -> float:
        """The value if the rows said nothing of the targets."""

    def bound(self, point: np.ndarray) -> Bound:
        """The prior on X, moved to that point."""
        self.prior.move_to(point)
        return self.prior.bind(self.X, self.stored)

    def _information(
        self, point: np.ndarray, coef: np.ndarray, solves: Sequence[Callable[[np.ndarray], Any]]
    ) -> np.ndarray:
        """The average information (Gilmour, Thompson and Cullis, 1995), from one product for each free number.

        `solves` has covariance⁻¹ for each output.
        """
        moves, base = np.zeros((len(point), *coef.shape)), self._product(point, coef)
        nudges = np.diag(self.nudges)
        for place in np.flatnonzero(self.prior.is_free):
            moves[place] = (self._product(point * (1 + nudges[place]), coef) - base) / nudges[place, place]
        self.prior.move_to(point)
        return np.sum([own.T @ host(solve(own)) for own, solve in zip(moves.T, solves, strict=True)], axis=0) / 2

    def _product(self, point: np.ndarray, coef: np.ndarray) -> np.ndarray:
        gram, white, _ = self.bound(point)
        return gram.dot(np.arange(self.n), coef) + white[:, None] * coef


class Values(Evidence):
    """The evidence for regression. A row's noise variance is the prior's over its weight, plus its `row_noise`.

    With `groups`, the rows of each share a second noise. Otherwise the kernel would narrow to tell them apart.
    """

    def __init__(
        self,
        prior: Prior,
        X: Samples,
        targets: np.ndarray,
        row_noise: np.ndarray,
        groups: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        super().__init__(prior, X, targets, weights)
        self.row_noise = row_noise
        self.variance = mean_square(targets, self.weights) or 1.0
        self.same_group = None if groups is None else groups[:, None] == groups

    def on(self, rows: np.ndarray | slice) -> Self:
        part = super().on(rows)
        part.row_noise, part.variance = self.row_noise[rows], mean_square(part.targets, part.weights) or 1.0
        if self.same_group is not None:
            part.same_group = self.same_group[rows][:, rows]
        return part

    def _posterior(self, bound: Bound) -> Posterior:
        shared = None if self.same_group is None else self.prior.noises[1] * self.same_group
        noise = self.prior.noises[0] / self.weights + self.row_noise + bound.white
        return posterior(bound.gram, self.targets, noise, shared)

    def value(self, point: np.ndarray) -> float:
        return self._posterior(self.bound(point)).log_likelihood

    def value_and_gradient(self, point: np.ndarray, informed: bool = False) -> ValueAndGradient:
        fitted, information = self._posterior(bound := self.bound(point)), None
        if informed:
            solves = [lambda vectors: cho_solve(fitted.factor, vectors)] * self.targets.shape[1]
            information = self._information(point, fitted.coef, solves)
        by_covariance = sensitivity(fitted)
        by_diagonal = host(by_covariance.diagonal())
        by_noises = [np.sum(by_diagonal / self.weights)]
        if self.same_group is not None:
            by_noises.append(2 * by_covariance[np.triu(self.same_group)].sum() - by_diagonal.sum())
        gradient = point * np.append(bound.gradient(by_covariance), by_noises)
        return ValueAndGradient(fitted.log_likelihood, gradient, information)

    def _product(self, point: np.ndarray, coef: np.ndarray) -> np.ndarray:
        product, weighted = super()._product(point, coef), coef / self.weights[:, None]
        if self.same_group is None:
            return product + self.prior.noises * weighted
        return product + self.prior.noises[0] * weighted + self.prior.noises[1] * (self.same_group @ coef)

    def without_signal(self) -> float:
        return as_noise(self.targets, self.weights)


class ValuesWithOwnNoises(Values):
    """The same for several targets, where the prior has a noise for each. Their rows are in no groups."""

    def _posteriors(self, bound: Bound) -> separate_noises.Posteriors:
        common = self.row_noise + bound.white
        return separate_noises.posteriors(bound.gram, self.targets, common, self.prior.noises, self.weights)

    def value(self, point: np.ndarray) -> float:
        return self._posteriors(self.bound(point)).log_likelihood

    def value_and_gradient(self, point: np.ndarray, informed: bool = False) -> ValueAndGradient:
        bound, information = self.bound(point), None
        fitted = self._posteriors(bound)
        if informed:
            solves = [partial(fitted.solve, target) for target in range(self.targets.shape[1])]
            information = self._information(point, fitted.coef, solves)
        by_covariance, by_noises = separate_noises.sensitivities(fitted, self.weights)
        by_kernel = bound.gradient(placed(by_covariance, bound.gram.device))
        return ValueAndGradient(fitted.log_likelihood, point * np.append(by_kernel, by_noises), information)

    def without_signal(self) -> float:
        columns = np.hsplit(self.targets, self.targets.shape[1])
        return sum(as_noise(column, self.weights) for column in columns)


def as_noise(targets: np.ndarray, weights: np.ndarray, shares: np.ndarray | float = 1.0) -> float:
    """The log likelihood of the targets as their means plus one noise. Rows count by `shares`, whose mean is 1."""
    deviations = targets - (shares * weights) @ targets / np.sum(shares * weights)
    noise = np.mean((shares * weights) @ deviations**2) / len(weights)
    if not noise:
        return -np.inf
    return float(-targets.size / 2 * (np.log(2 * np.pi * noise) - np.mean(shares * np.log(weights)) + 1))


class Labels(Evidence):
    """The evidence for classification. Each output marks the rows of one class, and a weight counts as repeated rows.

    A fit starts from the last one's latent values.
    """

    variance = _LATENT_VARIANCE

    def __init__(
        self, prior: Prior, X: Samples, targets: np.ndarray, max_steps: int, weights: np.ndarray | None = None
    ) -> None:
        super().__init__(prior, X, targets, weights)
        self.max_steps, self.latent = max_steps, np.zeros(targets.shape)

    def on(self, rows: np.ndarray | slice) -> Self:
        part = super().on(rows)
        part.latent = np.zeros(part.targets.shape)
        return part

    def each_mode(self, bound: Bound, finish: Callable[[Array, laplace.Mode], Any]) -> list[Any]:
        """What `finish` makes of the covariance and each output's mode."""
        covariance = bound.gram.whole()
        covariance.flat[:: self.n + 1] += bound.white

        def fit(output: int) -> Any:
            marks, guess = self.targets[:, output], self.latent[:, output]
            mode = laplace.find_mode(covariance, marks, self.weights, guess, self.max_steps)
            self.latent[:, output] = mode.latent
            return finish(covariance, mode)

        with threaded_blas(covariance.shape):
            return [fit(output) for output in range(self.targets.shape[1])]

    def value(self, point: np.ndarray) -> float:
        return sum(self.each_mode(self.bound(point), lambda covariance, mode: mode.log_likelihood))

    def value_and_gradient(self, point: np.ndarray, informed: bool = False) -> ValueAndGradient:
        found = self.each_mode(bound := self.bound(point), lambda K, mode: (mode, laplace.sensitivity(K, mode)))
        modes, by_covariance = zip(*found, strict=True)
        gradient, information = point * bound.gradient(sum(by_covariance[1:], by_covariance[0])), None
        if informed:
            coef = np.column_stack([mode.coef for mode in modes])
            information = self._information(point, coef, [mode.solve for mode in modes])
        return ValueAndGradient(sum(mode.log_likelihood for mode in modes), gradient, information)

    def without_signal(self) -> float:
        shares = np.clip(np.average(self.targets, axis=0, weights=self.weights), 1e-12, 1 - 1e-12)
        return float(self.weights.sum() * np.sum(shares * np.log(shares) + (1 - shares) * np.log1p(-shares)))
