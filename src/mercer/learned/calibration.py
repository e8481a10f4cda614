"""From ridge's estimates of the classes' shares to probabilities."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

_SOFTNESS = 8.0  # of the floor at 0
_LOG_LOSS_SHARE = 0.1  # beside the Brier score, which alone would not mind a confident mistake
_PRIOR, _START = 0.05, (2.0, 0.5)


def _views(estimates: np.ndarray) -> np.ndarray:
    """The estimates suit classes that are well apart, and their logarithms those that overlap."""
    estimates = np.hstack([1 - estimates, estimates]) if estimates.shape[1] == 1 else estimates
    return np.stack([estimates, floored_logs(estimates)])


def floored_logs(estimates: np.ndarray) -> np.ndarray:
    return np.log(np.logaddexp(0, _SOFTNESS * np.maximum(estimates, -10)) / _SOFTNESS)


def log_probabilities(estimates: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """`calibration` has a factor for each view, and a shift for each class."""
    return log_softmax(np.tensordot(calibration[:2], _views(estimates), 1) + calibration[2:], axis=1)


def calibrate(left_out: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit to the leave-one-out estimates. The factors are never negative, so a larger estimate stays likelier."""
    views, weights = _views(left_out), weights[:, None]
    start = np.append(_START, np.zeros(shares.shape[1]))
    prior = np.append([_PRIOR / 10] * 2, np.full(shares.shape[1], 10 * _PRIOR))

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.tensordot(point[:2], views, 1) + point[2:], axis=1)
        chances = np.exp(logs)
        errors, pull = chances - shares, prior * (point - start)
        loss = np.sum(weights * (errors**2 - _LOG_LOSS_SHARE * shares * logs)) + pull @ (point - start)
        slopes = 2 * chances * (errors - np.sum(errors * chances, axis=1, keepdims=True)) + _LOG_LOSS_SHARE * errors
        slopes *= weights
        return loss, np.append(np.tensordot(views, slopes, 2), slopes.sum(axis=0)) + 2 * pull

    bounds = [(0.0, None), (0.1, None)] + [(None, None)] * shares.shape[1]
    return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
