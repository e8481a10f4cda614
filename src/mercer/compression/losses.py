"""How far a compressed machine's answers lie from the original's, and what that does to its error."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mercer.inference.model_parts import CLUSTERING, EMBEDDING, ModelParts
from mercer.intervals import Intervals, predict_distribution
from mercer.samples import Samples
from mercer.tables.targets import REGRESSION


class Answers(NamedTuple):
    name: str
    values: np.ndarray
    """Rows × outputs."""
    labels: np.ndarray | None = None
    variances: np.ndarray | None = None
    """The squared error that the model expects of each row, if it can tell."""


def answers(parts: ModelParts, rows: Samples) -> Answers:
    """What a model says of rows that are as its kernel takes them."""
    machine = copy.copy(parts.machine)
    machine._new_samples = lambda X: X  # such rows cannot be turned back into a raw table
    if parts.task == EMBEDDING:
        return Answers("components", machine._evaluate(rows))
    if parts.task == REGRESSION:
        values = parts.likelihood.mean(machine.predict(rows)).reshape(rows.shape[0], -1)
        if not own_intervals(parts):
            return Answers("predictions", values)
        found = predict_distribution(machine, rows, parts.likelihood, own_intervals(parts))
        return Answers("predictions", values, variances=found.std**2)
    if parts.tags.probabilities:
        values = machine.predict_proba(rows)
        return Answers("probabilities", values, values.argmax(axis=1), 1 - np.sum(values**2, axis=1))
    name = "squared distances" if parts.task == CLUSTERING else "decision values"
    return Answers(name, machine._evaluate(rows), machine.predict(rows))


def own_intervals(parts: ModelParts) -> Intervals | None:
    return getattr(parts.model, "calibration_", None) or getattr(parts.machine, "_intervals", None)


def losses(before: Answers, after: Answers) -> dict[str, Any]:
    """The figures of `compression_`. A difference that is independent of the model's errors adds to their squares."""
    squares, spread = (after.values - before.values) ** 2, before.values.var(axis=0).mean()
    figures: dict[str, Any] = {
        "answers": before.name,
        "difference": float(np.sqrt(squares.mean())),
        "r2": float(1 - squares.mean() / spread) if spread else 1.0,
    }
    if before.labels is not None:
        figures["changed"] = float(np.mean(before.labels != after.labels))
    if before.variances is not None and before.variances.any():
        figures["extra_error"] = float(np.sqrt(1 + squares.sum() / before.variances.sum()) - 1)
    return figures


def widened(intervals: Intervals, before: Answers, after: Answers) -> Intervals:
    """Intervals that allow for the difference too, as far as the model's own deviations have not grown by it."""
    assert before.variances is not None and after.variances is not None
    wanted = before.variances + (after.values - before.values)[:, 0] ** 2
    ratios = np.divide(wanted, after.variances, out=np.ones(len(wanted)), where=after.variances > 0)
    return replace(intervals, unit=intervals.unit * float(np.sqrt(ratios.mean())))
