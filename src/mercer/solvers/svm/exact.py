"""Solve SVM duals to a true tolerance: in single precision where that is faster, and then checked in double.

If they are not large, all problems first get a limited number of steps in one compiled run. Those that this does not
settle are then solved one by one.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mercer.gram.base import Gram, Held, Supplied, check_finite
from mercer.gram.cost import FEW_CACHED_ROWS, ONE_PROBLEM, Use
from mercer.runtime.threads import parallel_map, thread_count
from mercer.solvers.svm import rounding, smo
from mercer.solvers.svm.coarse import COARSE_ROWS
from mercer.solvers.svm.decomposition import Descent, Settings
from mercer.solvers.svm.device_rounds import DeviceRounds
from mercer.solvers.svm.dual import Dual, Solution, Stop, distinct
from mercer.solvers.svm.refinement import aim, solve_one
from mercer.solvers.svm.rounding import HARMLESS, MODERATE

_FIRST_STEPS = 20_000  # a problem that needs more is better served by shrinking or Newton steps
_DEVICE_ROWS = 50_000  # a larger problem keeps a device busy by itself
_ATTEMPTS = 3  # a later one leaves room for the errors that have shown, or goes on from their repair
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
    left = np.flatnonzero(~_solve_together(gram, solution, origin, settings, sizes))
    if len(left):
        _solve_singly(gram, solution, origin, settings, left, sizes[left])
    if dual.least_margin:
        _mark_absent_margins(solution, settings.tol)
    return solution


def shared_among_solves(gram: Gram, dual: Dual, tol: float) -> Gram:
    """The same matrix, ready for several solves of problems like `dual`, one after another."""
    gram = _stored(gram.single_precision(rounding.allowed(dual, tol * dual.unit), ONE_PROBLEM), dual, solves=2)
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
    single = gram.single_precision(rounding.allowed(dual, tol), ONE_PROBLEM)
    if single is gram or gradient_known or rounding.likely_errors(single, dual, dual.start).max() <= tol:
        return single
    return gram


def _solve_together(
    gram: Gram, solution: Solution, origin: np.ndarray, settings: Settings, sizes: np.ndarray
) -> np.ndarray:
    """Run compiled rounds on the problems that need no start of their own; return a mask of those that it settles."""
    dual, settled, waiting = solution.dual, np.zeros(len(sizes), np.bool_), np.ones(len(sizes), np.bool_)
    values: Held | Supplied | None = gram.held(dual.rows)
    most = FEW_CACHED_ROWS if len(sizes) == 1 else _DEVICE_ROWS if gram.device else COARSE_ROWS
    if values is None and (waiting := sizes < most).any():
        values = gram.supplied(dual.rows, int(sizes[waiting].max()))
    if not (waiting.any() and (values or gram.device)) or (isinstance(values, Held) and values.slots.min() < 0):
        return settled
    rounds = smo.Rounds(values, dual, waiting) if values else DeviceRounds(gram, dual)
    limit = _FIRST_STEPS if settings.max_steps is None else min(_FIRST_STEPS, settings.max_steps)
    room, steps = HARMLESS, solution.steps
    repaired = np.zeros(len(sizes))  # the error that a gradient had before its repair, and still has elsewhere
    for _ in range(_ATTEMPTS):
        rounds.run(solution.beta, solution.gradient, origin, steps, aim(settings.tol, room), 0, limit, among=waiting)
        check_finite(solution.gradient)
        if settings.progress:
            settings.progress(int(steps.sum()), float(replace(solution).violations.max()))
        passed, errors = _checked(gram, solution, settings.tol, waiting, repaired)
        if rounding.always_repaired(gram):
            passed, errors = np.zeros_like(passed), np.maximum(errors, MODERATE)
        waiting = waiting & ~passed & np.isfinite(errors) & (steps < limit)
        if (gross := waiting & (errors >= MODERATE)).any():
            repaired[gross] = solution.errors[gross]
            passed |= _repaired(gram, solution, settings.tol, gross)
        settled, waiting = settled | passed, waiting & ~passed
        if not waiting.any():
            break
        room = errors[waiting & ~gross].max(initial=HARMLESS)
    solution.errors[~settled] = repaired[~settled]
    return settled


def _repaired(gram: Gram, solution: Solution, tol: float, among: np.ndarray) -> np.ndarray:
    """Compute in float64 the entries that these problems' errors could matter to; return a mask of those that pass."""
    dual, beta, gradient, before = solution.dual, solution.beta, solution.gradient, replace(solution)
    targets, reduced = before.targets(tol), gradient + dual.spread(before.thresholds)
    doubtful = rounding.in_doubt(dual, beta, reduced, dual.spread(targets), dual.spread(solution.errors))
    rounding.repair(gram, dual, beta, gradient, np.flatnonzero(doubtful & dual.spread(among)))
    solution.errors[among] = 0
    after = replace(solution)
    return among & (after.violations <= after.targets(tol))


def _checked(
    gram: Gram, solution: Solution, tol: float, among: np.ndarray, least: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Note the errors of these problems. Return a mask of those within `tol`, and each error as a share of it.

    Where `least` gives an error, it is not measured again.
    """
    solution = replace(solution)  # a copy, since a Solution keeps what it has worked out
    dual, beta, gradient, targets = solution.dual, solution.beta, solution.gradient, solution.targets(tol)
    far, far_errors = rounding.far_in_doubt(gram, dual, beta, gradient, solution.thresholds.ravel(), targets)
    far = far[dual.spread(among)[far]] if len(far) else far
    errors, harmless = rounding.likely_errors(gram, dual, beta) * (among & (least == 0)), HARMLESS * targets
    worst = int(np.argmax(errors / targets))
    measured = (errors > harmless) | ((np.arange(len(errors)) == worst) & (gram.dtype == np.float32) & errors.any())
    found = rounding.measured_errors(gram, dual, beta, gradient, np.where(measured, harmless, np.inf), far)
    # The worst tells whether this data defies the guess. The others' `found` is their bound.
    errors = np.where(measured, found, np.minimum(errors * max(found[worst] / (errors[worst] or np.inf), 1), found))
    known = measured | (errors <= harmless)
    solution.errors[among] = np.maximum.reduce([errors, far_errors, least])[among]
    violations = (replace(solution) if len(far) else solution).violations
    return among & known & (violations <= targets), np.where(known, solution.errors / targets, np.inf)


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
        solution.stops[number], solution.errors[number] = solve_one(
            part_gram, part, *arrays, descent, solution.errors[number] or None
        )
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
