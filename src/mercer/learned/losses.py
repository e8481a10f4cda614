"""What ridge is fitted to, and how its leave-one-out predictions are judged while the kernel is learned."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import log_softmax

from mercer.solvers.process.leave_one_out import LeaveOneOut

_LIKELIHOOD_ROWS, _LIKELIHOOD_SHARES = (700, 3000), (0.4, 0.0)
_CLASS_LIKELIHOOD = 0.6  # of that share: one-hot targets are far from normal
_LARGEST_ERROR = 3.0  # times the root mean square: the kernel must not bend to explain a single row
_CLIPPED, _CLIPPING_ROUNDS = 4.0, 6  # times the median residual
_WILD_SHARE = 0.3  # of the squares, in a hundredth of the rows
_FIRST_SHARPNESS = 5.0


class Loss(ABC):
    """A negative log-likelihood, so that it can be weighed against priors."""

    name: str
    figure: str
    """What `slopes` shows."""
    start = np.empty(0)
    """Parameters of its own, which are learned with the kernel's."""
    adapts = False
    """Whether the targets depend on the fit."""

    def __init__(self, values: np.ndarray, weights: np.ndarray) -> None:
        self.weights, self.centre = weights, np.average(values, axis=0, weights=weights)
        self.values = values - self.centre
        self.likelihood_share = float(np.interp(np.log(len(values)), np.log(_LIKELIHOOD_ROWS), _LIKELIHOOD_SHARES))

    def is_like(self, other: Loss) -> bool:
        return (self.name, len(self.start)) == (other.name, len(other.start))

    def targets(self, batch: np.ndarray, process: LeaveOneOut) -> np.ndarray:
        return self.values[batch]

    @abstractmethod
    def slopes(
        self, batch: np.ndarray, predicted: np.ndarray, targets: np.ndarray, own: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """A figure to show, and the derivatives by the predictions and by the loss's own parameters."""


class ClassLoss(Loss):
    """Targets are one-hot, and the loss is the log-loss of their softmax. Two classes need one column."""

    name, figure = "classes", "log-loss"

    def __init__(self, shares: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(shares[:, 1:] if shares.shape[1] == 2 else shares, weights)
        self.shares = shares
        self.likelihood_share *= _CLASS_LIKELIHOOD / self.values.shape[1]
        self.start = np.append(np.log(_FIRST_SHARPNESS), np.log(np.average(shares, axis=0, weights=weights)))

    def slopes(
        self, batch: np.ndarray, predicted: np.ndarray, targets: np.ndarray, own: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        shares, weights, sharpness = self.shares[batch], self.weights[batch, None], np.exp(own[0])
        skipped = shares.shape[1] - predicted.shape[1]
        scores = sharpness * np.pad(predicted, [(0, 0), (skipped, 0)])
        logs = log_softmax(scores + own[1:], axis=1)
        errors = weights * (np.exp(logs) - shares)
        loss = -np.sum(weights * shares * logs) / weights.sum()
        return loss, sharpness * errors[:, skipped:], np.append(np.vdot(errors, scores), errors.sum(axis=0))


class SquaredLoss(Loss):
    """On the targets as they are or, with a `shift`, on the logarithm of target + shift."""

    name, figure = "squared", "error"

    def __init__(self, y: np.ndarray, weights: np.ndarray, shift: float | None = None) -> None:
        self.shift, values = shift, y if shift is None else np.log(y + shift)
        if shift is not None:
            self.name, self.figure = "log", "error of logarithms"
        self.scale = float(np.abs(values - np.median(values)).mean()) or 1.0
        super().__init__(values[:, None] / self.scale, weights)

    def slopes(
        self, batch: np.ndarray, predicted: np.ndarray, targets: np.ndarray, own: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        errors = predicted - targets
        limit = _LARGEST_ERROR * np.sqrt(np.mean(errors**2))
        weighted = self.weights[batch, None] * np.clip(errors, -limit, limit)
        variance = float(np.vdot(weighted, errors)) / len(batch)
        return np.sqrt(variance) * self.scale, weighted / (variance or 1.0), own


class RobustLoss(SquaredLoss):
    """A target far from what the other rows predict is moved closer, which amounts to Huber's loss."""

    name, adapts = "robust", True

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(np.clip(y, *np.quantile(y, [0.02, 0.98], method="nearest")), weights)
        self.unclipped = y[:, None] / self.scale - self.centre

    def targets(self, batch: np.ndarray, process: LeaveOneOut) -> np.ndarray:
        targets = self.values[batch]
        for _ in range(_CLIPPING_ROUNDS):
            predicted = process.from_all_others(targets)
            residuals = self.unclipped[batch] - predicted
            limit = _CLIPPED * np.median(np.abs(residuals))
            targets = predicted + np.clip(residuals, -limit, limit)
        return targets


def regression_losses(y: np.ndarray, weights: np.ndarray) -> list[SquaredLoss]:
    """Those that may suit these targets, the plain one first."""
    losses = [SquaredLoss(y, weights)]
    if (shift := log_shift(y)) is not None:
        losses.append(SquaredLoss(y, weights, shift))
    squares = np.sort(((y - np.median(y)) / losses[0].scale) ** 2)
    if squares[-(len(y) // 100 + 1) :].sum() > _WILD_SHARE * squares.sum() and len(y) >= 20:
        losses.append(RobustLoss(y, weights))
    return losses


def log_shift(y: np.ndarray) -> float | None:
    """What to add before taking logarithms; None unless the targets are skewed, and less so on that scale."""
    if y.min() < 0 or len(np.unique(y)) <= 2:
        return None
    shift = 0.0 if y.min() > 0 else float(np.quantile(y[y > 0], 0.1))
    return shift if _skewness(y) > max(0.5, abs(_skewness(np.log(y + shift)))) else None


def favours_logarithms(squares: np.ndarray, rival_squares: np.ndarray, doubt: float = 1.0) -> bool:
    """By squared errors in the target's units. A few large rows decide those, so a log scale wins when in doubt."""
    gaps = squares - rival_squares
    return bool(gaps.sum() < doubt * np.linalg.norm(gaps))


def _skewness(values: np.ndarray) -> float:
    deviations = values - values.mean()
    deviations /= np.abs(deviations).max() or 1.0
    return float(np.mean(deviations**3) / (np.mean(deviations**2) ** 1.5 or 1.0))
