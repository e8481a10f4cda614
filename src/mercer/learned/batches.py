"""Leave-one-out predictions within batches of rows, for a kernel and its noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mercer.arrays import Array
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.learned.losses import Loss
from mercer.learned.recipe import mean_variance, rescaled
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.hyperparameters import Hyperparameters
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples, take
from mercer.solvers.process.leave_one_out import LeaveGroupOut, LeaveLaterOut, LeaveOneOut

BATCH_ROWS = 700
FIRST_NOISE, LEAST_NOISE = 0.1, 1e-7  # of the kernel's mean variance
_SCANNED_ROWS, _SCANNED_FACTORS = 300, 10 ** np.array([0, *np.arange(-4, 6.5, 0.5)])


class Rows(NamedTuple):
    X: Samples
    """In random order."""
    weights: np.ndarray
    """Their mean is 1."""
    dependence: Dependence = INDEPENDENT


class Validated(NamedTuple):
    rows: np.ndarray
    targets: np.ndarray
    predicted: np.ndarray


class Learned(NamedTuple):
    kernel: Kernel
    noise: float

    def normalised(self, X: Samples) -> Learned:
        """The same model with a mean variance of 1."""
        variance = mean_variance(self.kernel, X)
        return Learned(rescaled(self.kernel, 1 / variance), self.noise / variance + LEAST_NOISE)


def with_intercept(
    covariance: Array, noise: float, weights: np.ndarray, dependence: Dependence = INDEPENDENT
) -> LeaveOneOut:
    """A constant as large as the kernel's mean variance stands for it. Of groups and times, groups leak more."""
    variance = float(np.abs(covariance.diagonal()).mean()) or 1.0
    covariance, noises = covariance + variance, (noise + LEAST_NOISE * variance) / weights
    if dependence.groups is not None:
        return LeaveGroupOut(covariance, noises, dependence.groups)
    if dependence.times is not None and (periods := dependence.periods()).any():
        return LeaveLaterOut(covariance, noises, periods)
    return LeaveOneOut(covariance, noises)


def leave_one_out(learned: Learned, rows: Rows, loss: Loss, n: int, size: int = BATCH_ROWS) -> Validated:
    """Those of the first n rows that can be predicted, in batches of at least that size."""

    def predict(batch: np.ndarray) -> Validated:
        covariance = bind(learned.kernel, take(rows.X, batch), 0).whole()
        process = with_intercept(covariance, learned.noise, rows.weights[batch], rows.dependence[batch])
        targets, judged = loss.targets(batch, process), process.judged
        return Validated(batch[judged], targets[judged], process.predictions(targets)[judged])

    n = min(n, len(rows.weights))
    parts = parallel_map(predict, np.array_split(np.arange(n), max(n // size, 1)))
    return Validated(*map(np.concatenate, zip(*parts, strict=True)))


def adapted_targets(learned: Learned, rows: Rows, loss: Loss) -> np.ndarray:
    if not loss.adapts:
        return loss.values
    return leave_one_out(learned, Rows(rows.X, rows.weights), loss, len(rows.weights)).targets


def scan_widths(kernel: Kernel, rows: Rows, loss: Loss) -> Kernel:
    """Each width in turn at the best of many multiples: far from the data's scale, there is no gradient."""
    parameters = Hyperparameters(kernel)
    point = np.hstack([[], *parameters.values])

    def error(trial: np.ndarray) -> float:
        parameters.move_to(trial)
        found = leave_one_out(Learned(parameters.kernel, FIRST_NOISE), rows, loss, _SCANNED_ROWS)
        return loss.slopes(found.rows, found.predicted, found.targets, loss.start)[0]

    for place, entry in enumerate(parameters.entries):
        if entry.name == "sigma":
            own = np.isin(np.arange(len(point)), np.arange(*parameters.edges[place : place + 2]))
            point = min((point * factor**own for factor in _SCANNED_FACTORS), key=error)
    parameters.move_to(point)
    return parameters.kernel
