"""The warning that learning has ended on a bound that the user set."""

from __future__ import annotations

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mercer.kernels.scikit_learn import free_hyperparameters
from mercer.machines.process.prior import Prior

_NEAR = 1e-4  # between logarithms: a user's optimizer may stop just short of a bound


def warn_of_bounds(prior: Prior, point: np.ndarray) -> None:
    """Name each parameter that lies on one of its bounds. The prior is at `point`."""
    with np.errstate(divide="ignore", invalid="ignore"):  # a bound may be 0
        if not (np.abs(np.log(point / prior.limits)) < 2 * _NEAR)[:, prior.is_free].any():  # a limit may be a square
            return
        if prior.theirs is not None:
            kernel = prior.published()
            theta, bounds = kernel.theta, kernel.bounds
            for name, span in free_hyperparameters(kernel).items():
                _warn_if_met(name, theta[span], bounds[span])
        for name, span in prior.paths.items():
            _warn_if_met(name, np.log(point[span]), np.log(prior.limits[:, span].T))


def _warn_if_met(name: str, logs: np.ndarray, log_bounds: np.ndarray) -> None:
    for place, (value, (low, high)) in enumerate(zip(logs, log_bounds, strict=True)):
        entry = name if len(logs) == 1 else f"{name}[{place}]"
        for side, bound in ("lower", low), ("upper", high):
            if low < high and abs(value - bound) < _NEAR:
                message = (
                    f"The parameter {entry} has ended on its {side} bound, {np.exp(bound):.6g}. "
                    "A wider bound may give a likelier model."
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=7)
