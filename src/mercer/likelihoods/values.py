"""Likelihoods of numbers: measurements, amounts and counts. Each has one latent value for a row."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import xlogy

from mercer.likelihoods.base import Likelihood, Validation

_LARGEST_EXPONENT = 60.0  # of a mean in units of the targets' mean: beyond it, products of such numbers overflow


class ValueLikelihood(Likelihood):
    variance_power: float
    """The target's variance grows as this power of its mean."""
    deviance_power: float
    """That of the Tweedie deviance by which predictions are reported: 0 is the squared error."""

    @abstractmethod
    def fitted(self, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """The likelihood in whose units these targets have a size near 1."""

    @abstractmethod
    def start(self, targets: np.ndarray) -> np.ndarray:
        """Latent values near each row's own target, from which Newton's method converges at once."""

    def unlimited(self) -> Self:
        """The likelihood whose mean may lie far outside the targets' range, as a trend's does."""
        return self


@dataclass(frozen=True, eq=False)
class NormalLikelihood(ValueLikelihood):
    """The target is the function plus noise of one size. With the defaults, it is its own latent value."""

    centre: float = 0.0
    scale: float = 1.0
    floor: float = -np.inf
    """It is 0 for a target that is never negative."""
    factor: float = 1.0
    """Keeps the total of the means right, where the way back from the latent values is not linear."""

    name: ClassVar[str] = "squared"
    is_quadratic: ClassVar[bool] = True
    variance_power = deviance_power = 0.0

    def fitted(self, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        values = self.transformed(y)
        size = np.abs(values).max() or 1.0  # so that the squares neither overflow nor vanish
        centre = np.average(values / size, weights=weights) if np.ptp(values) else values[0] / size
        deviation = np.sqrt(np.average((values / size - centre) ** 2, weights=weights))
        floor = 0.0 if y.min() >= 0 else -np.inf
        return replace(self, centre=float(centre * size), scale=float(deviation * size) or 1.0, floor=floor)

    def transformed(self, y: np.ndarray) -> np.ndarray:
        """The targets on the scale where their noise is normal."""
        return y

    def targets(self, y: np.ndarray) -> np.ndarray:
        return (self.transformed(y)[:, None] - self.centre) / self.scale

    def constant(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.average(targets, 0, weights)

    def start(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def loss(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return (latent - targets)[..., 0] ** 2 / 2

    def gradient(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return latent - targets

    def curvature(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return np.ones_like(latent)

    def calibrated(self, rows: Validation) -> Self:
        """The floor raises some predictions, and the factor takes that back."""
        unfloored = rows.latent[:, 0] * self.scale + self.centre
        if unfloored.min() >= self.floor or unfloored.max() <= self.floor:
            return self
        return replace(self, factor=float(rows.weights @ rows.y / (rows.weights @ np.maximum(unfloored, self.floor))))

    def mean(self, latent: Any) -> Any:
        mean = latent * self.scale + self.centre
        return mean if self.floor == -np.inf else self.factor * np.maximum(mean, self.floor)

    def spread(self, mean: np.ndarray, latent_std: np.ndarray | float) -> np.ndarray:
        """The standard deviation of the target, where it has that mean and its latent value that deviation."""
        return latent_std * np.full(np.shape(mean), self.scale)


@dataclass(frozen=True, eq=False)
class LogNormalLikelihood(NormalLikelihood):
    """The logarithm of the target plus a `shift` is normal, so errors are in proportion to the prediction.

    The exponential of a mean of logarithms falls short of the mean, which the `factor` makes up for.
    """

    shift: float = 0.0
    limits: tuple[float, float] = (-np.inf, np.inf)
    """Of the latent values, since the exponential of a wild one would be wilder still."""

    name: ClassVar[str] = "log"
    variance_power = deviance_power = 2.0

    def fitted(self, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        standardised = super().fitted(y, weights)
        latent = standardised.targets(y)
        margin = np.ptp(latent) / 4
        return replace(standardised, limits=(float(latent.min() - margin), float(latent.max() + margin)))

    def unlimited(self) -> Self:
        return replace(self, limits=(-_LARGEST_EXPONENT / self.scale, _LARGEST_EXPONENT / self.scale))

    def transformed(self, y: np.ndarray) -> np.ndarray:
        return np.log(y + self.shift)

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
    """An error beyond the `threshold` counts by its size, not its square. So it does not predict the mean."""

    threshold: float = 1.0

    name: ClassVar[str] = "huber"
    is_quadratic: ClassVar[bool] = False
    _THRESHOLD = 3.0  # times the median size of the errors, which is two deviations of normal ones

    def fitted(self, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """The units are those of the bulk of the targets."""
        bulk = np.clip(y, *np.quantile(y, [0.05, 0.95], method="nearest"))
        return replace(NormalLikelihood.fitted(self, bulk, weights), floor=0.0 if y.min() >= 0 else -np.inf)

    def constant(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.quantile(targets, 0.5, axis=0, weights=weights, method="inverted_cdf")

    def start(self, targets: np.ndarray) -> np.ndarray:
        return np.clip(targets, *np.quantile(targets, [0.05, 0.95]))

    def adapted(self, targets: np.ndarray, latent: np.ndarray) -> Self:
        return replace(self, threshold=max(self._THRESHOLD * float(np.median(np.abs(latent - targets))), 1e-3))

    def loss(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        clipped = self.gradient(targets, latent)
        return (clipped * (latent - targets - clipped / 2))[..., 0]

    def gradient(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return np.clip(latent - targets, -self.threshold, self.threshold)

    def curvature(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """That of the parabola which touches the loss from above, as in iteratively reweighted least squares."""
        return self.threshold / np.maximum(np.abs(latent - targets), self.threshold)

    def dispersion(self, targets: np.ndarray, latent: np.ndarray, weights: np.ndarray) -> float:
        return max(float(np.mean(weights * self.gradient(targets, latent)[:, 0] ** 2)), 1e-12)

    def calibrated(self, rows: Validation) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class TweedieLikelihood(ValueLikelihood):
    """The latent value is the logarithm of the mean, and the variance grows as a `power` of the mean.

    A power of 1 is Poisson's, for counts. Between 1 and 2 it is for amounts that are often exactly 0, and 2 is the
    gamma distribution's, for positive ones.
    """

    power: float
    scale: float = 1.0
    """The mean at a latent value of 0."""
    largest: float = _LARGEST_EXPONENT
    """Of the latent values, since the exponential of a wild one would be wilder still."""

    usual_spread: ClassVar[float] = 0.5

    @property
    def name(self) -> str:
        return {1.0: "poisson", 2.0: "gamma"}.get(self.power, "tweedie")

    @property
    def variance_power(self) -> float:  # type: ignore[override]
        return self.power

    deviance_power = variance_power

    def fitted(self, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        scale = float(np.average(y, weights=weights)) or 1.0
        return replace(self, scale=scale, largest=float(np.log(max(y.max() / scale, 1)) + 1))

    def unlimited(self) -> Self:
        return replace(self, largest=_LARGEST_EXPONENT)

    def targets(self, y: np.ndarray) -> np.ndarray:
        return y[:, None] / self.scale

    def constant(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(np.average(targets, 0, weights), 1e-12))

    def start(self, targets: np.ndarray) -> np.ndarray:
        return np.log((targets + 1) / 2)

    def loss(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return tweedie_deviance(targets, _exponential(latent), self.power)[..., 0] / 2

    def gradient(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        mean = _exponential(latent)
        return (mean - targets) * mean ** (1 - self.power)

    def curvature(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return _exponential(latent) ** (2 - self.power)

    def dispersion(self, targets: np.ndarray, latent: np.ndarray, weights: np.ndarray) -> float:
        """Pearson's estimate collapses as soon as a fit favours a few rare events, which the ratio of sums does not."""
        pearsons, mean = super().dispersion(targets, latent, weights), _exponential(latent)
        if targets.min() > 0:
            return pearsons
        return max(pearsons, float(np.sum(weights**2 @ (targets - mean) ** 2) / np.sum(weights @ mean**self.power)))

    def longest_step(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """Up to the target, and no further. No step down is longer than 1."""
        return np.log(np.maximum(targets / _exponential(latent), np.e))

    def calibrated(self, rows: Validation) -> Self:
        ratio = rows.weights @ rows.y / (rows.weights @ self.mean(rows.latent[:, 0]))
        return replace(self, scale=float(self.scale * ratio))

    def mean(self, latent: Any) -> Any:
        return self.scale * np.exp(np.clip(latent, -_LARGEST_EXPONENT, self.largest))


def _exponential(latent: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(latent, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))


def tweedie_deviance(y: np.ndarray, mean: np.ndarray, power: float) -> np.ndarray:
    """Each value's deviance. scikit-learn has only their mean, and checks its input at a cost that learning feels."""
    if power == 0:
        return (y - mean) ** 2
    if power == 1:
        return 2 * (xlogy(y, y / mean) - y + mean)
    if power == 2:
        return 2 * (np.log(mean / y) + y / mean - 1)
    one, two = 1 - power, 2 - power
    return 2 * (y**two / (one * two) - y * mean**one / one + mean**two / two)
