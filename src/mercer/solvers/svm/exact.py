"""Solve SVM duals to a true tolerance: in single precision where that is faster, and then checked in double.

If the matrix is in memory, all problems first get a limited number of steps, in batches. Those that this does not
settle are then solved one by one.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mercer.gram.base import Gram, Held, check_finite
from mercer.gram.cost import Use
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map, thread_count
from mercer.solvers.svm import rounding, smo
from mercer.solvers.svm.decomposition import Descent, Settings
from mercer.solvers.svm.dual import Dual, Solution, Stop, distinct
from mercer.solvers.svm.refinement import aim, solve_one
from mercer.solvers.svm.rounding import HARMLESS

_FIRST_STEPS = 20_000  # a problem that needs more is better served by shrinking or Newton steps
_BATCH_VARIABLES = 2000  # in one compiled call: enough to hide the interpreter, few enough to share among threads
_MOST_BATCHED = 63  # problems; `spans` would round more up
_VARIABLE_COST = 300.0  # nanoseconds that a batch takes for each variable, at the least
_WORTH_ALL_THREADS = 4000  # variables: a smaller problem cannot keep several threads busy
_UNEVEN = 1.2  # of a thread's fair share of the work: one problem that is more would keep the others waiting


def solve(gram: Gram, dual: Dual, settings: Settings, known: tuple[np.ndarray, np.ndarray] | None = None) -> Solution:
    """Solve every problem in `dual`. `known` is some β near the start with its Kβ, which saves computing that."""
    count, settings = dual.n_problems, replace(settings, tol=settings.tol * dual.unit)
    origin, gradient = (known[0].copy(), dual.q + known[1]) if known else (np.zeros(len(dual.q)), dual.q.copy())
    steps, stops = np.zeros((2, count), np.int64)
    solution = Solution(dual, dual.start.copy(), gradient, steps, stops, np.zeros(count))
    sizes = dual.group_sizes.reshape(count, -1).sum(axis=1)
    gram = _in_working_precision(gram, dual, settings.tol, known is not None)
    gram = _stored(gram, dual)
    held, left = gram.held(dual.rows), np.arange(count)
    if held and held.slots.min() >= 0:
        _solve_in_batches(held, solution, origin, settings, int(sizes.max()))
        left = _unsettled(gram, solution, settings.tol)
    if len(left):
        _solve_singly(gram, solution, origin, settings, left, sizes[left])
    if dual.least_margin:
        _mark_absent_margins(solution, settings.tol)
    return solution


def shared_among_solves(gram: Gram, dual: Dual, tol: float) -> Gram:
    """The same matrix, ready for several solves of problems like `dual`, one after another."""
    gram = _stored(gram.single_precision(rounding.allowed(dual, tol * dual.unit)), dual, solves=2)
    return gram.cached() if dual.n_problems == 1 else gram


def _stored(gram: Gram, dual: Dual, solves: int = 1) -> Gram:
    """The whole matrix if that pays, with its rows in the order of their first use: those of a class lie together."""

    def by_first_use() -> np.ndarray:
        first_use = np.full(gram.n, len(dual.rows))
        first_use[dual.rows[::-1]] = np.arange(len(dual.rows))[::-1]
        return np.argsort(first_use)

    use = Use(problems=solves * dual.n_problems, problem_rows=len(dual.rows) / dual.n_problems)
    return gram.stored_for(use, by_first_use if dual.n_problems > 1 else None)


def _in_working_precision(gram: Gram, dual: Dual, tol: float, gradient_known: bool) -> Gram:
    """Single precision where the matrix offers it, unless its rounding alone would undo a warm start."""
    single = gram.single_precision(rounding.allowed(dual, tol))
    if single is gram or gradient_known or rounding.likely_errors(single, dual, dual.start).max() <= tol:
        return single
    return gram


def _solve_in_batches(held: Held, solution: Solution, origin: np.ndarray, settings: Settings, largest: int) -> None:
    """Each problem ends a little within the tolerance, or after `_FIRST_STEPS`."""
    dual, tol = solution.dual, aim(settings.tol)
    limit = min(_FIRST_STEPS, smo.WORK_PER_CALL // largest)
    limit = limit if settings.max_steps is None else min(limit, settings.max_steps)

    def attempt(batch: slice) -> None:
        solution.steps[batch] = smo.descend(held, dual, batch, solution.beta, solution.gradient, origin, tol, 0, limit)

    batches = spans(dual.n_problems, min(max(_BATCH_VARIABLES // largest, 1), _MOST_BATCHED))
    parallel_map(attempt, batches, _VARIABLE_COST * len(dual.rows))
    check_finite(solution.gradient)


def _unsettled(gram: Gram, solution: Solution, tol: float) -> np.ndarray:
    """Note each problem's error, and return those that are short of the tolerance or whose error is not harmless."""
    solution = replace(solution)  # a copy, since a Solution keeps what it has worked out
    dual, beta, errors, targets = solution.dual, solution.beta, solution.errors, solution.targets(tol)
    errors[:] = rounding.likely_errors(gram, dual, beta)
    if gram.dtype == np.float32 and errors.any():
        # One measurement tells whether this data defies the guess.
        worst = int(np.argmax(errors / targets))
        arrays = beta[dual.span(worst)], solution.gradient[dual.span(worst)]
        measured = rounding.measured_error(gram, dual.problem(worst), *arrays, HARMLESS * targets[worst], rounding.NONE)
        np.minimum(errors * max(measured / errors[worst], 1), rounding.largest_errors(gram, dual, beta), out=errors)
    far, far_errors = rounding.far_in_doubt(gram, dual, beta, solution.gradient, solution.thresholds.ravel(), targets)
    np.maximum(errors, far_errors, out=errors)
    unsettled = (solution.violations > targets) | (errors > HARMLESS * targets)
    if len(far) and len(far := far[~dual.spread(unsettled)[far]]):
        rounding.repair(gram, dual, beta, solution.gradient, far)
        unsettled |= replace(solution).violations > targets
    return np.flatnonzero(unsettled)


def _solve_singly(
    gram: Gram, solution: Solution, origin: np.ndarray, settings: Settings, numbers: np.ndarray, sizes: np.ndarray
) -> None:
    """Threads share out the problems, largest first. One that outweighs the others has all threads to itself."""
    dual, work = solution.dual, sizes.astype(np.float64) ** 2

    def finish(number: int, share: float) -> None:
        span, part, part_gram = dual.span(number), dual.problem(number), gram
        if dual.n_problems > 1 or len(distinct(part.rows)[0]) < gram.n:
            rows, part = part.compacted()
            part_gram = gram.subset(rows, share)
        descent = Descent(settings, len(part.rows), int(solution.steps[number]))
        arrays = solution.beta[span], solution.gradient[span], origin[span]
        solution.stops[number], solution.errors[number] = solve_one(part_gram, part, *arrays, descent)
        solution.steps[number] = descent.steps

    alone = (work * thread_count() > _UNEVEN * work.sum()) & (sizes > _WORTH_ALL_THREADS)
    for number in numbers[alone]:
        finish(number, 1.0)
    shared = numbers[~alone][np.argsort(-work[~alone], kind="stable")]
    share = 1 / max(min(thread_count(), len(shared)), 1)
    parallel_map(lambda number: finish(number, share), shared)


def _mark_absent_margins(solution: Solution, tol: float) -> None:
    """Without a margin, the descent ends at a violation of `least_margin`, which is no convergence."""
    least, margins = solution.dual.least_margin, solution.margins
    short = (solution.stops == Stop.CONVERGED) & ((margins <= least) | (solution.violations > tol * margins))
    solution.stops[short] = np.where(margins[short] <= 2 * least, Stop.NO_MARGIN, Stop.ROUNDING)
