"""What an SVM's fit says about itself: slacks, gaps, and warnings with cause and cure."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from sklearn.base import is_outlier_detector, is_regressor
from sklearn.exceptions import ConvergenceWarning

from mercer.gram.base import Gram
from mercer.machines.base import Task
from mercer.machines.svm.scale import tame
from mercer.solvers.svm.dual import Solution, Stop

_FLAT = 0.01  # of the targets' range: a model that varies less than this is as good as constant
_EQUAL = 1e-14  # kernel values that differ by no more than this share come from equal rows
_STANDARDISE = "standardise the features (for instance with StandardScaler)"
_quiet = ContextVar("quiet", default=False)


def per_problem(values: np.ndarray) -> Any:
    """An attribute's value: a plain number, unless there are several pairs of classes."""
    return values.item() if len(values) == 1 else values


def measures(solution: Solution, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each variable's slack, and each problem's duality gap and ‖w‖, for the model divided by `scales`."""
    dual, beta = solution.dual, solution.beta
    excess = (-solution.gradient - dual.spread(solution.thresholds)) / dual.spread(scales)
    shortfall = np.where(dual.hi > 0, excess, -excess)
    loss, bounds = np.maximum(shortfall, 0), dual.hi - dual.lo
    squared_norms = np.maximum(dual.by_problem(np.add, beta * solution.values), 0) / scales**2
    if np.isinf(bounds[0]):
        # The hard margin allows no slack: the primal point is w, stretched until the nearest row is on the margin.
        stretch = 1 / np.maximum(1 - dual.by_problem(np.maximum, loss), 1e-100)
        gaps = squared_norms * (stretch**2 + 1) / 2 - dual.by_problem(np.add, np.abs(beta)) / scales
    else:
        gaps = dual.by_problem(np.add, bounds * loss - beta * excess) / scales
    return np.where(solution.free, 0, loss), np.maximum(gaps, 0), np.sqrt(squared_norms)


@contextmanager
def quietly() -> Iterator[None]:
    """Keep fits from warning. A search tries poor candidates on purpose, and reports on them once, by itself."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def warn_of_trouble(machine: Any, task: Task, gram: Gram, solution: Solution) -> None:
    if _quiet.get():
        return
    name = type(machine).__name__
    if machine.verbose:
        summary = f"{solution.steps.sum():,} steps, violation {np.max(machine.kkt_violation_):.3g}"
        print(f"[{name}] finished: {summary}, {len(machine.support_):,} support vectors", flush=True)
    if (solution.stops == Stop.NO_MARGIN).any():
        return  # the classifier has said so
    if solution.stops.any():
        scaled = f", on a scale of {solution.dual.unit:.3g}" if solution.dual.unit < 1 else ""
        violation = np.max(machine.kkt_violation_)
        reached = f"{name} stopped with a KKT violation of {violation:.3g} (tol={machine.tol}{scaled})"
        warn(f"{reached}: {_why_short(machine, solution)}.", ConvergenceWarning)
    elif trouble := _why_memorised(gram, solution) or _why_constant(machine, task, gram, solution):
        warn(f"{name} {trouble}.", UserWarning)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's own line, unless fits are to be quiet."""
    if _quiet.get():
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals["__name__"].startswith("mercer."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def _why_short(machine: Any, solution: Solution) -> str:
    if not (solution.stops == Stop.STEP_LIMIT).any():
        return f"rounding hides smaller violations, as kernel values times C are so large. Raise tol, or {_STANDARDISE}"
    if machine.max_iter != -1:
        return f"it reached max_iter={machine.max_iter}. Raise max_iter, or {_STANDARDISE}"
    return (
        f"the problem is so ill-conditioned that {solution.steps.max():,} steps fell short. Lower C, or {_STANDARDISE}"
    )


def _why_constant(machine: Any, task: Task, gram: Gram, solution: Solution) -> str | None:
    dual, values, tol = solution.dual, solution.values, machine.tol * solution.dual.unit
    span = float(np.ptp(task.targets[task.weights > 0])) if is_regressor(machine) else 2.0
    variation = (dual.by_problem(np.maximum, values) - dual.by_problem(np.minimum, values)).max()
    if dual.least_margin or variation >= (tol if is_outlier_detector(machine) else _FLAT * span):
        return None
    if is_regressor(machine):  # it is right not to follow wild targets
        targets = task.targets[task.weights > 0]
        span = float(np.ptp(targets[tame(targets)])) or span
        if variation >= _FLAT * span:
            return None
    if span <= 2.02 * getattr(machine, "epsilon", 0) + tol:
        width = f"epsilon={machine.epsilon}" if hasattr(machine, "epsilon") else f"tol={machine.tol}"
        return f"is nearly constant: the targets span only {span:.3g}, all within {width}. Lower it, or standardise y"
    sample = gram.block(dual.rows[:: len(dual.rows) // 64 + 1])
    contrast = np.ptp(sample) / (np.abs(sample).max() or 1)
    if is_outlier_detector(machine) and not _EQUAL < contrast <= _FLAT:
        return None  # its rows may well all lie on the boundary
    if contrast <= _FLAT:
        return (
            "is nearly constant: the kernel hardly varies over the data, as when gamma is tiny or one feature's "
            f"offset or scale swamps the rest. Raise gamma, or {_STANDARDISE}"
        )
    if is_regressor(machine):
        return f"is nearly constant: C={machine.C} is small for targets that span {span:.3g}. Raise C, or standardise y"
    return f"is nearly constant: C={machine.C} is too small, or the kernel cannot tell the classes apart. Raise C"


def _why_memorised(gram: Gram, solution: Solution) -> str | None:
    dual, coef = solution.dual, solution.beta
    if gram.n < 50 or np.count_nonzero(coef) < len(coef) / 8:
        return None
    if dual.n_problems == 1:  # a regression has two variables a row
        coef = np.bincount(dual.rows, coef)[dual.rows]
    own, used = coef * gram.diag()[dual.rows], coef != 0
    lonely = np.abs(solution.values - own) < _FLAT * np.where(used, np.abs(own), np.abs(own).mean())
    if lonely.mean() < 0.75 or lonely[used].mean() < 0.75:
        return None
    return (
        "has memorised its rows and is nearly constant elsewhere: the kernel is so narrow that most rows have no "
        f"neighbour. Lower gamma, or {_STANDARDISE}"
    )
