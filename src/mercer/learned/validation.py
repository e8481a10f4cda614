"""Leave-one-out predictions within batches of rows, by which a kernel is judged while it is learned."""

from __future__ import annotations

import numpy as np

from mercer.arrays import Array
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.learned.blend import LeftOut
from mercer.learned.linearisation import WorkingRows
from mercer.runtime.threads import parallel_map
from mercer.solvers.process.leave_one_out import LeaveGroupOut, LeaveLaterOut, LeaveOneOut

BATCH_ROWS = 700
FIRST_NOISE = 0.2
"""Ridge's penalty before learning, as a share of the kernel's mean variance."""
LEAST_NOISE = 1e-7
"""The share that is always added to it."""


def batch_process(covariance: Array, noise: float, weights: np.ndarray, batch: WorkingRows) -> LeaveOneOut:
    """Ridge on one batch, ready to predict each row from the rows that it may depend on.

    A constant as large as the kernel's mean variance stands for the intercept. Of groups and times, groups leak more.
    """
    variance = float(np.abs(covariance.diagonal()).mean()) or 1.0
    covariance = covariance + variance
    noises = (noise + LEAST_NOISE * variance) / weights
    dependence = batch.rows.dependence
    if dependence.groups is not None:
        return LeaveGroupOut(covariance, noises, dependence.groups)
    if dependence.times is not None and np.ptp(batch.unseen_by):  # the folds are periods, from the earliest
        return LeaveLaterOut(covariance, noises, batch.unseen_by)
    return LeaveOneOut(covariance, noises)


def leave_one_out(kernel: Kernel, noise: float, rows: WorkingRows, batch_rows: int = BATCH_ROWS) -> LeftOut:
    """Predict each row from the others of its batch, which has at least `batch_rows` rows.

    With times, the earliest rows cannot be predicted, and are not in the result.
    """

    def predict(positions: np.ndarray) -> tuple[np.ndarray, ...]:
        batch = rows[positions]
        step = batch.linearised()
        process = batch_process(bind(kernel, batch.rows.X, 0).whole(), noise, step.weights, batch)
        fitted = map(process.predictions, (step.targets, batch.as_columns(batch.additive)))
        return tuple(values[process.judged] for values in (positions, *fitted))

    batches = np.array_split(np.arange(len(rows)), max(len(rows) // batch_rows, 1))
    positions, interacting, overlap = map(np.concatenate, zip(*parallel_map(predict, batches), strict=True))
    return LeftOut.of(rows[positions], positions, interacting, overlap)
