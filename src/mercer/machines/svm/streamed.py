"""The SVMs on landmarks: each machine's loss, and the model made from the solutions."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mercer.gram.expansion import Expansion
from mercer.gram.source import Part, Source, Totals, row_hash
from mercer.machines.landmarks import Landmarked
from mercer.machines.svm.diagnosis import per_problem, warn
from mercer.runtime.progress import Progress
from mercer.solvers.svm.streamed import Hyperplane, Loss, fit_hyperplane

_MOST_PASSES = 500
_CALIBRATION_ROWS = 2000  # of each class
Terms = tuple[np.ndarray, np.ndarray, np.ndarray]


def _hinge(labels: np.ndarray, bounds: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Terms:
    positive = (y == labels[0])[None]
    return 1.0 - 2 * positive, np.where(positive, 0, -bounds[1] * weights), np.where(positive, bounds[0] * weights, 0)


def _of_classes(labels: np.ndarray, part: Part) -> np.ndarray:
    return (part.y == labels[0]) | (part.y == labels[1])


def hinge_loss(labels: np.ndarray, bounds: np.ndarray) -> Loss:
    """For the positive and the negative label, each with its C."""
    return Loss(partial(_hinge, labels, bounds), 1.0, select=partial(_of_classes, labels))


def class_totals(part: Part) -> Totals:
    labels, positions = np.unique(part.y, return_inverse=True)
    return [labels], [np.bincount(positions, part.weights)]


def calibration_rows(source: Source, classes: np.ndarray) -> tuple[Part, np.ndarray]:
    """Rows of every class to calibrate on, weighted to stand for all; and the numbers of those to leave out.

    A class's only row is used and not left out.
    """

    def by_class(part: Part) -> list[np.ndarray]:
        return [part.numbers[(part.y == label) & (part.weights > 0)] for label in classes]

    def earliest(numbers: np.ndarray, count: int) -> np.ndarray:
        return numbers[np.argsort(row_hash(numbers))[:count]]

    def visit(part: Part) -> Totals:
        members = by_class(part)
        return np.array([len(rows) for rows in members]), [[earliest(rows, _CALIBRATION_ROWS) for rows in members]]

    counts, found = source.total(visit)
    wanted = np.clip(counts // 5, 1, _CALIBRATION_ROWS)
    chosen = [earliest(np.concatenate(rows), count) for *rows, count in zip(*found, wanted, strict=True)]
    held = source.rows(np.concatenate(chosen))
    held = held._replace(weights=held.weights * (counts / wanted)[np.searchsorted(classes, held.y)])
    return held, np.concatenate([rows[: count - 1] for rows, count in zip(chosen, counts, strict=True)])


def without_rows(loss: Loss, numbers: np.ndarray) -> Loss:
    select = loss.select
    assert select
    return loss._replace(select=lambda part: select(part) & ~np.isin(part.numbers, numbers))


def _tube(C: float, epsilon: float, y: np.ndarray, weights: np.ndarray) -> Terms:
    box, zeros = C * weights, np.zeros(len(y))
    return np.array([epsilon - y, -epsilon - y]), np.array([zeros, -box]), np.array([box, zeros])


def tube_loss(C: float, epsilon: float, spread: float) -> Loss:
    return Loss(partial(_tube, C, epsilon), spread)


def _one_sided(y: np.ndarray, weights: np.ndarray) -> Terms:
    return np.zeros((1, len(y))), np.zeros((1, len(y))), weights[None]


def novelty_loss(total: float, typical_value: float) -> Loss:
    return Loss(_one_sided, typical_value, total)


def solve_each(machine: Any, landmarked: Landmarked, losses: Iterable[Loss], offset: float = 0.0) -> list[Hyperplane]:
    progress = Progress(type(machine).__name__, "pass", "relative gap") if machine.verbose else None
    passes = _MOST_PASSES if machine.max_iter == -1 else max(machine.max_iter, 1)
    span, source = landmarked.span, landmarked.source
    return [fit_hyperplane(span, source, loss, offset, machine.tol, passes, progress) for loss in losses]


def adopt_hyperplanes(machine: Any, landmarked: Landmarked, planes: list[Hyperplane], unit: float = 1.0) -> None:
    """`unit` is the scale of the decision values, where that is below 1."""
    coef, offsets, norms, gaps, passes, converged = map(np.array, zip(*planes, strict=True))
    machine._expansion = Expansion(machine._kernel, landmarked.span.basis, coef, offsets, machine.tol * unit)
    machine.intercept_ = machine._expansion.intercepts
    machine.converged_, machine.duality_gap_ = per_problem(converged), per_problem(gaps)
    machine.margin_ = per_problem(np.divide(1, norms, out=np.full_like(norms, np.inf), where=norms > 0))
    machine.n_iter_ = passes.astype(np.int32) if hasattr(machine, "classes_") else int(passes[0])
    machine.fit_status_ = int(not converged.all())
    machine.shape_fit_ = (landmarked.source.n, *landmarked.sample.X.shape[1:])
    if machine.fit_status_:
        warn(
            f"{type(machine).__name__} stopped after {passes.max()} passes, short of tol={machine.tol}. "
            "Raise max_iter or tol, lower C, or standardise the features.",
            ConvergenceWarning,
        )
