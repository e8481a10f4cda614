"""Leave-one-out predictions of ridge within batches of rows, by which a kernel is judged while it is learned."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mercer.arrays import Array
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.learned.training_rows import TrainingRows
from mercer.likelihoods import Likelihood, Validation
from mercer.runtime.threads import parallel_map
from mercer.solvers.process.leave_one_out import LeaveGroupOut, LeaveLaterOut, LeaveOneOut

BATCH_ROWS = 700
FIRST_NOISE = 0.1
"""Ridge's penalty before learning, as a share of the kernel's mean variance."""
LEAST_NOISE = 1e-7
"""The share that is always added to it."""


class LeftOut(NamedTuple):
    positions: np.ndarray
    """Of the rows that could be predicted. With times, the earliest cannot."""
    targets: np.ndarray
    """Their latent targets."""
    validation: Validation


def batch_process(covariance: Array, noise: float, batch: TrainingRows) -> LeaveOneOut:
    """Ridge on one batch, ready to predict each row from the rows that it may depend on.

    A constant as large as the kernel's mean variance stands for the intercept. Of groups and times, groups leak more.
    """
    variance = float(np.abs(covariance.diagonal()).mean()) or 1.0
    covariance = covariance + variance
    noises = (noise + LEAST_NOISE * variance) / batch.weights
    dependence = batch.dependence
    if dependence.groups is not None:
        return LeaveGroupOut(covariance, noises, dependence.groups)
    if dependence.times is not None and dependence.periods().any():
        return LeaveLaterOut(covariance, noises, dependence.periods())
    return LeaveOneOut(covariance, noises)


def leave_one_out(
    kernel: Kernel, noise: float, rows: TrainingRows, likelihood: Likelihood, batch_rows: int = BATCH_ROWS
) -> LeftOut:
    """Predict each row from the others of its batch, which has at least `batch_rows` rows."""

    def predict(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        batch = rows[positions]
        process = batch_process(bind(kernel, batch.X, 0).whole(), noise, batch)
        targets = likelihood.adapted_link(batch.y, process.from_all_others)
        judged = process.judged
        return positions[judged], targets[judged], process.predictions(targets)[judged]

    batches = np.array_split(np.arange(len(rows)), max(len(rows) // batch_rows, 1))
    positions, targets, latent = map(np.concatenate, zip(*parallel_map(predict, batches), strict=True))
    return LeftOut(positions, targets, Validation(rows.y[positions], rows.weights[positions], latent))


def latent_targets(kernel: Kernel, noise: float, rows: TrainingRows, likelihood: Likelihood) -> np.ndarray:
    """What the final ridge is fitted to. Targets that adapt do so to all other rows of their batch."""
    if not likelihood.adapts:
        return likelihood.link(rows.y)
    return leave_one_out(kernel, noise, TrainingRows(rows.X, rows.y, rows.weights), likelihood).targets
