"""Likelihoods of classes. The targets are the classes' numbers, and the mean is each class's probability."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from mercer.likelihoods.base import Likelihood
from mercer.saved import fields

_LEAST_SHARE = 1e-9
_LONGEST_STEP = 8.0  # in log-odds


class ClassLikelihood(Likelihood):
    has_dispersion = False

    @abstractmethod
    def scores(self, latent: Any) -> Any:
        """Rows × classes: the values whose softmax is the probabilities."""

    def longest_step(self, targets: np.ndarray, latent: np.ndarray) -> float:
        return _LONGEST_STEP

    def dispersion(self, targets: np.ndarray, latent: np.ndarray, weights: np.ndarray) -> float:
        return 1.0

    def mean(self, latent: Any) -> Any:
        return softmax(self.scores(latent), axis=1)


@dataclass(frozen=True, eq=False)
class LogisticLikelihood(ClassLikelihood):
    """Of two classes. The one latent value is the log-odds of the second."""

    name = "logistic"

    def targets(self, y: np.ndarray) -> np.ndarray:
        return y[:, None].astype(np.float64)

    def constant(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return logit(np.clip(np.average(targets, 0, weights), _LEAST_SHARE, 1 - _LEAST_SHARE))

    def loss(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, latent) - targets * latent)[..., 0]

    def gradient(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return expit(latent) - targets

    def curvature(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return expit(latent) * expit(-latent)

    def scores(self, latent: Any) -> Any:
        return latent * np.array([0.0, 1.0])


@dataclass(frozen=True, eq=False)
class SoftmaxLikelihood(ClassLikelihood):
    """Of more classes. Each has a latent value, which is the logarithm of its probability up to a constant."""

    n_classes: int

    name = "softmax"

    def targets(self, y: np.ndarray) -> np.ndarray:
        return (y[:, None] == np.arange(self.n_classes)).astype(np.float64)

    def constant(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        logarithms = np.log(np.maximum(np.average(targets, 0, weights), _LEAST_SHARE))
        return logarithms - logarithms.mean()

    def loss(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return -np.sum(targets * log_softmax(latent, axis=-1), axis=-1)

    def gradient(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return softmax(latent, axis=-1) - targets

    def curvature(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        probabilities = softmax(latent, axis=-1)
        return probabilities * (1 - probabilities)

    def hessian(self, targets: np.ndarray, latent: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        probabilities = softmax(latent, axis=-1)
        return lambda moves: probabilities * (moves - np.sum(probabilities * moves, axis=-1, keepdims=True))

    def scores(self, latent: Any) -> Any:
        return latent


@dataclass(frozen=True, eq=False)
class EstimatedShares:
    """What the latent values of a classifier in a model file of format 2 mean. No fit makes one.

    Each estimates its class's share of the rows at that place, less its share of all rows. Of two classes, only the
    second has one.
    """

    shares: np.ndarray
    calibration: np.ndarray
    """A factor on the estimates, one on their logarithms, and then a shift for each class."""

    _saved = fields()
    _SOFTNESS = 8.0  # of the floor under the estimates, whose logarithms are taken

    def scores(self, latent: Any) -> Any:
        """Rows × classes: the values whose softmax is the probabilities."""
        if len(self.shares) == 2:
            latent = latent * np.array([-1.0, 1.0])
        estimates = latent + self.shares
        floored = np.logaddexp(0, self._SOFTNESS * np.maximum(estimates, -10)) / self._SOFTNESS
        return estimates * self.calibration[0] + np.log(floored) * self.calibration[1] + self.calibration[2:]
