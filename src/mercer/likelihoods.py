"""How a target relates to the function that a machine fits, with one class for each kind of target.

A machine fits *latent* values, one or more for each row. A likelihood says which latent values a target asks for (its
link), how to judge latent predictions (its loss), and what they mean for the target (its mean and its spread). It
holds a few numbers and no rows, and is never changed: `fitted` and `calibrated` return new ones.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from mercer.saved import fields


class BatchLoss(NamedTuple):
    """A negative log-likelihood, so that it can be weighed against priors."""

    figure: float
    """What the progress shows of it."""
    gradient: np.ndarray
    """By the latent predictions."""
    own_gradient: np.ndarray
    """By the likelihood's own parameters."""


class Validation(NamedTuple):
    """Some rows' targets and weights, and their latent predictions by fits that had not seen them."""

    y: np.ndarray
    weights: np.ndarray
    latent: np.ndarray
    """Rows × outputs."""


class Likelihood(ABC):
    name: ClassVar[str]
    figure_name: ClassVar[str]
    adapts: ClassVar[bool] = False
    """Whether the latent targets depend on the fit, and so come from `adapted_link`."""

    _saved = fields()

    @abstractmethod
    def link(self, y: np.ndarray) -> np.ndarray:
        """The latent targets, rows × outputs. They are centred, and of a size near 1."""

    def adapted_link(self, y: np.ndarray, leave_one_out: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The latent targets, given a function that predicts each of them from the others."""
        return self.link(y)

    @property
    def own_parameters(self) -> np.ndarray:
        """The start of those parameters of the loss that are learned with the kernel's."""
        return np.empty(0)

    @property
    def normality(self) -> float:
        """How far a normal distribution of the latent targets can be trusted, from 0 to 1."""
        return 1.0

    @abstractmethod
    def loss(self, rows: Validation, targets: np.ndarray, own_parameters: np.ndarray) -> BatchLoss:
        """How badly the latent predictions for these rows miss. `targets` are the rows' latent targets."""

    @abstractmethod
    def calibrated(self, rows: Validation) -> Self:
        """The likelihood whose `mean` suits these predictions for unseen rows."""

    @abstractmethod
    def mean(self, latent: Any) -> Any:
        """What latent values predict for the target. They may be an ONNX graph's symbols."""


@dataclass(frozen=True, eq=False)
class NormalLikelihood(Likelihood):
    """The target is the function plus noise of one size. With the defaults, it is its own latent value."""

    centre: float = 0.0
    scale: float = 1.0

    name, figure_name = "squared", "error"
    _LARGEST_ERROR = 3.0  # times the root mean square: a kernel must not bend to explain a single row

    def fitted(self, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """The likelihood whose link standardises these targets."""
        values = self.transformed(y)
        size = np.abs(values).max() or 1.0  # so that the squares neither overflow nor vanish
        centre = np.average(values / size, weights=weights)
        deviation = np.sqrt(np.average((values / size - centre) ** 2, weights=weights))
        return replace(self, centre=float(centre * size), scale=float(deviation * size) or 1.0)

    def transformed(self, y: np.ndarray) -> np.ndarray:
        """The targets on the scale where their noise is normal."""
        return y

    def admits(self, y: np.ndarray) -> bool:
        """Whether the likelihood can have all these targets."""
        return True

    def link(self, y: np.ndarray) -> np.ndarray:
        return (self.transformed(y)[:, None] - self.centre) / self.scale

    def loss(self, rows: Validation, targets: np.ndarray, own_parameters: np.ndarray) -> BatchLoss:
        errors = rows.latent - targets
        limit = self._LARGEST_ERROR * np.sqrt(np.mean(errors**2))
        weighted = rows.weights[:, None] * np.clip(errors, -limit, limit)
        variance = float(np.vdot(weighted, errors)) / len(errors)
        return BatchLoss(np.sqrt(variance) * self.scale, weighted / (variance or 1.0), np.empty(0))

    def calibrated(self, rows: Validation) -> Self:
        return self

    def mean(self, latent: Any) -> Any:
        return latent * self.scale + self.centre

    def spread(self, mean: np.ndarray, latent_std: np.ndarray | float) -> np.ndarray:
        """The standard deviation of the target, where it has that mean and its latent value that deviation."""
        return latent_std * np.full(np.shape(mean), self.scale)


@dataclass(frozen=True, eq=False)
class LogNormalLikelihood(NormalLikelihood):
    """The logarithm of the target plus a `shift` is normal, so errors are in proportion to the prediction."""

    shift: float = 0.0
    factor: float = 1.0
    """Makes up for the exponential of a mean of logarithms, which falls short of the mean."""
    limits: tuple[float, float] = (-np.inf, np.inf)
    """Of the latent values, since the exponential of a wild one would be wilder still."""

    name, figure_name = "log", "error of logarithms"

    def fitted(self, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        standardised = super().fitted(y, weights)
        latent = standardised.link(y)
        margin = np.ptp(latent) / 4
        return replace(standardised, limits=(float(latent.min() - margin), float(latent.max() + margin)))

    def transformed(self, y: np.ndarray) -> np.ndarray:
        return np.log(y + self.shift)

    def admits(self, y: np.ndarray) -> bool:
        return bool(y.min() >= 0 and y.min() + self.shift > 0)

    def calibrated(self, rows: Validation) -> Self:
        total = rows.weights @ (rows.y + self.shift)
        return replace(self, factor=float(total / (rows.weights @ self._exponential(rows.latent[:, 0]))))

    def mean(self, latent: Any) -> Any:
        return np.maximum(self.factor * self._exponential(latent) - self.shift, 0)

    def spread(self, mean: np.ndarray, latent_std: np.ndarray | float) -> np.ndarray:
        return latent_std * self.scale * (mean + self.shift)

    def _exponential(self, latent: Any) -> Any:
        return np.exp(np.clip(latent, *self.limits) * self.scale + self.centre)


@dataclass(frozen=True, eq=False)
class HuberLikelihood(NormalLikelihood):
    """A target far from what the other rows predict is moved closer, which amounts to Huber's loss."""

    bulk: tuple[float, float] = (-np.inf, np.inf)
    """The range that the targets are held to before any row has been predicted."""

    name, adapts = "robust", True
    _LARGEST_RESIDUAL = 4.0  # times the median one
    _ROUNDS = 6

    def fitted(self, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        low, high = np.quantile(y, [0.02, 0.98], method="nearest")
        return NormalLikelihood.fitted(replace(self, bulk=(float(low), float(high))), y, weights)

    def transformed(self, y: np.ndarray) -> np.ndarray:
        return np.clip(y, *self.bulk)

    def adapted_link(self, y: np.ndarray, leave_one_out: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        targets, unclipped = self.link(y), (y[:, None] - self.centre) / self.scale
        for _ in range(self._ROUNDS):
            predicted = leave_one_out(targets)
            residuals = unclipped - predicted
            limit = self._LARGEST_RESIDUAL * np.median(np.abs(residuals))
            targets = predicted + np.clip(residuals, -limit, limit)
        return targets


@dataclass(frozen=True, eq=False)
class SoftmaxLikelihood(Likelihood):
    """The targets are the numbers of classes. Each class has a latent value, but of two only the second has one.

    A latent value estimates its class's share of the rows at that place, less its share of all rows.
    """

    shares: np.ndarray
    """Of all rows, for each class."""
    calibration: np.ndarray | None = None
    """A factor on the estimated shares, one on their logarithms, and then a shift for each class."""

    name, figure_name = "classes", "log-loss"
    _FIRST_SHARPNESS = 5.0
    _SOFTNESS = 8.0  # of the floor under the estimated shares, whose logarithms are taken
    _LOG_LOSS_SHARE = 0.1  # in calibrating, beside the Brier score, which alone would not mind a confident mistake
    _FIRST_FACTORS = (2.0, 0.5)
    _FACTOR_PRECISION, _SHIFT_PRECISION = 0.005, 0.5  # of the priors that hold the calibration near its start

    @property
    def _outputs(self) -> slice:
        return slice(1, None) if len(self.shares) == 2 else slice(None)

    def _one_hot(self, y: np.ndarray) -> np.ndarray:
        return (y[:, None] == np.arange(len(self.shares))).astype(np.float64)

    def link(self, y: np.ndarray) -> np.ndarray:
        return (self._one_hot(y) - self.shares)[:, self._outputs]

    @property
    def own_parameters(self) -> np.ndarray:
        """The logarithm of the softmax's sharpness, and a shift for each class."""
        return np.log(np.append(self._FIRST_SHARPNESS, self.shares))

    @property
    def normality(self) -> float:
        """Marks of 0 and 1 are far from normal, and the classes' marks say the same thing several times."""
        return 0.6 / len(self.shares[self._outputs])

    def loss(self, rows: Validation, targets: np.ndarray, own_parameters: np.ndarray) -> BatchLoss:
        marks, weights = self._one_hot(rows.y), rows.weights[:, None]
        sharpness, shifts = np.exp(own_parameters[0]), own_parameters[1:]
        scores = np.zeros_like(marks)
        scores[:, self._outputs] = sharpness * rows.latent
        logs = log_softmax(scores + shifts, axis=1)
        errors = weights * (np.exp(logs) - marks)
        log_loss = -np.sum(weights * marks * logs) / weights.sum()
        own_gradient = np.append(np.vdot(errors, scores), errors.sum(axis=0))
        return BatchLoss(log_loss, sharpness * errors[:, self._outputs], own_gradient)

    def calibrated(self, rows: Validation) -> Self:
        """The factors are never negative, so a class with a larger estimate stays likelier."""
        terms, marks, weights = np.stack(self._terms(rows.latent)), self._one_hot(rows.y), rows.weights[:, None]
        n_classes = len(self.shares)
        start = np.append(self._FIRST_FACTORS, np.zeros(n_classes))
        precisions = np.repeat([self._FACTOR_PRECISION, self._SHIFT_PRECISION], [2, n_classes])

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(np.tensordot(point[:2], terms, 1) + point[2:], axis=1)
            probabilities = np.exp(logs)
            errors = probabilities - marks
            value = np.sum(weights * (errors**2 - self._LOG_LOSS_SHARE * marks * logs))
            by_brier = 2 * probabilities * (errors - np.sum(errors * probabilities, axis=1, keepdims=True))
            by_scores = weights * (by_brier + self._LOG_LOSS_SHARE * errors)
            gradient = np.append(np.tensordot(terms, by_scores, 2), by_scores.sum(axis=0))
            return value + precisions @ (point - start) ** 2, gradient + 2 * precisions * (point - start)

        bounds = [(0.0, None), (0.1, None)] + [(None, None)] * n_classes
        return replace(self, calibration=minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x)

    def scores(self, latent: Any) -> Any:
        """Rows × classes: the values whose softmax is the probabilities."""
        assert self.calibration is not None
        estimates, logarithms = self._terms(latent)
        return estimates * self.calibration[0] + logarithms * self.calibration[1] + self.calibration[2:]

    def mean(self, latent: Any) -> Any:
        """Rows × classes: the probabilities."""
        return np.exp(log_softmax(self.scores(latent), axis=1))

    def _terms(self, latent: Any) -> tuple[Any, Any]:
        """The estimated shares suit classes that are well apart, and their logarithms those that overlap."""
        estimates = latent + self.shares[self._outputs]
        if len(self.shares) == 2:
            estimates = np.hstack([1 - estimates, estimates])
        floored = np.logaddexp(0, self._SOFTNESS * np.maximum(estimates, -10)) / self._SOFTNESS
        return estimates, np.log(floored)


def regression_likelihoods(y: np.ndarray, weights: np.ndarray | None) -> list[NormalLikelihood]:
    """The likelihoods that may suit these targets, fitted to them. The normal one comes first."""
    suited = [NormalLikelihood()]
    if y.min() >= 0 and len(np.unique(y)) > 2:
        shift = 0.0 if y.min() > 0 else float(np.quantile(y[y > 0], 0.1))
        logarithmic = LogNormalLikelihood(shift=shift)
        if _skewness(y) > max(0.5, abs(_skewness(logarithmic.transformed(y)))):
            suited.append(logarithmic)
    if _has_wild_values(y):
        suited.append(HuberLikelihood())
    return [likelihood.fitted(y, weights) for likelihood in suited]


def choose_likelihood(likelihoods: Sequence[Likelihood], validations: Sequence[Validation], doubt: float) -> int:
    """The place of the likelihood whose means have the least squared error, on the same rows for each.

    A few large targets decide that error, so a log scale wins unless it loses by `doubt` standard errors.
    """
    squares = []
    for likelihood, rows in zip(likelihoods, validations, strict=True):
        errors = likelihood.calibrated(rows).mean(rows.latent[:, 0]) - rows.y
        squares.append(rows.weights * (errors / (np.abs(rows.y).max() or 1.0)) ** 2)
    best = int(np.argmin(np.sum(squares, axis=1)))
    for place, likelihood in enumerate(likelihoods):
        excess = squares[place] - squares[best]
        if likelihood.name == LogNormalLikelihood.name and excess.sum() < doubt * np.linalg.norm(excess):
            return place
    return best


def _skewness(values: np.ndarray) -> float:
    deviations = values - values.mean()
    deviations /= np.abs(deviations).max() or 1.0
    return float(np.mean(deviations**3) / (np.mean(deviations**2) ** 1.5 or 1.0))


def _has_wild_values(y: np.ndarray) -> bool:
    """Whether a hundredth of the rows make up over 30% of the squares. Under 20 rows, that says nothing."""
    deviations = np.abs(y - np.median(y))
    squares = np.sort((deviations / (deviations.max() or 1.0)) ** 2)
    return len(y) >= 20 and bool(squares[-(len(y) // 100 + 1) :].sum() > 0.3 * squares.sum())
