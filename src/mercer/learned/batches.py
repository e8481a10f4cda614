"""Leave-one-out predictions within batches of rows, for a kernel and its noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.learned.losses import Loss
from mercer.learned.recipe import mean_variance, rescaled
from mercer.machines.hyperparameters import Hyperparameters
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples, take
from mercer.solvers.process.leave_one_out import LeaveOneOut

BATCH_ROWS = 700
FIRST_NOISE, LEAST_NOISE = 0.1, 1e-7  # of the kernel's mean variance
_SCANNED_ROWS, _SCANNED_FACTORS = 300, 10 ** np.array([0, *np.arange(-4, 6.5, 0.5)])


class Rows(NamedTuple):
    X: Samples
    """In random order."""
    weights: np.ndarray
    """Their mean is 1."""


class Learned(NamedTuple):
    kernel: Kernel
    noise: float

    def normalised(self, X: Samples) -> Learned:
        """The same model with a mean variance of 1."""
        variance = mean_variance(self.kernel, X)
        return Learned(rescaled(self.kernel, 1 / variance), self.noise / variance + LEAST_NOISE)


def with_intercept(covariance: np.ndarray, noise: float, weights: np.ndarray) -> LeaveOneOut:
    """A constant as large as the kernel's mean variance stands for it."""
    variance = float(np.abs(covariance.diagonal()).mean()) or 1.0
    return LeaveOneOut(covariance + variance, (noise + LEAST_NOISE * variance) / weights)


def leave_one_out(learned: Learned, rows: Rows, loss: Loss, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The targets of the first n rows, and their predictions."""

    def predict(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        covariance = bind(learned.kernel, take(rows.X, batch), 0).dense()
        process = with_intercept(covariance, learned.noise, rows.weights[batch])
        return (targets := loss.targets(batch, process)), process.predictions(targets)

    n = min(n, len(rows.weights))
    targets, predicted = zip(*parallel_map(predict, np.array_split(np.arange(n), max(n // BATCH_ROWS, 1))), strict=True)
    return np.vstack(targets), np.vstack(predicted)


def adapted_targets(learned: Learned, rows: Rows, loss: Loss) -> np.ndarray:
    return leave_one_out(learned, rows, loss, len(rows.weights))[0] if loss.adapts else loss.values


def scan_widths(kernel: Kernel, rows: Rows, loss: Loss) -> Kernel:
    """Each width in turn at the best of many multiples: far from the data's scale, there is no gradient."""
    parameters = Hyperparameters(kernel)
    point = np.hstack([[], *parameters.values])

    def error(trial: np.ndarray) -> float:
        parameters.move_to(trial)
        targets, predicted = leave_one_out(Learned(parameters.kernel, FIRST_NOISE), rows, loss, _SCANNED_ROWS)
        return loss.slopes(np.arange(len(targets)), predicted, targets, loss.start)[0]

    for place, entry in enumerate(parameters.entries):
        if entry.name == "sigma":
            own = np.isin(np.arange(len(point)), np.arange(*parameters.edges[place : place + 2]))
            point = min((point * factor**own for factor in _SCANNED_FACTORS), key=error)
    parameters.move_to(point)
    return parameters.kernel
