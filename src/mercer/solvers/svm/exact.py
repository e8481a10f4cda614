"""Solve SVM duals to a true tolerance: in float32 where that is faster, and then checked in float64.

`refinement.refine` does the checking. It is given up to three descents in turn, each for what the last has left:

1. All problems that are not large together, for a limited number of steps in compiled rounds.
2. Each problem alone, with shrinking and perhaps a coarse start.
3. The same in float64, if float32 has not sufficed or Newton steps are due.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mercer.gram.base import Gram, Held, Supplied
from mercer.gram.cost import FEW_CACHED_ROWS, ONE_PROBLEM, Use
from mercer.runtime.threads import parallel_map, thread_count
from mercer.solvers.svm import rounding, smo
from mercer.solvers.svm.coarse import COARSE_ROWS, start_coarsely
from mercer.solvers.svm.decomposition import Descent, Settings
from mercer.solvers.svm.device_rounds import DeviceRounds
from mercer.solvers.svm.dual import Dual, Solution, Stop, distinct
from mercer.solvers.svm.iterate import Iterate
from mercer.solvers.svm.refinement import refine


@dataclass(frozen=True)
class _Tuning:
    """The numbers that decide which descent a problem gets, and on how many threads."""

    steps_together: int = 20_000
    """A problem that needs more steps is better served alone, by shrinking or Newton steps."""
    device_variables: int = 50_000
    """A larger problem keeps a device busy by itself."""
    worth_all_threads: int = 4000
    """A problem with fewer variables cannot keep several threads busy."""
    uneven: float = 1.2
    """A problem with more than this many times a thread's fair share of the work would keep the others waiting."""
    values_per_step: int = 1000
    """An SMO step takes as long as this many kernel values."""
    most_extra_steps: int = 1_000_000
    """SMO in float32 puts off Newton steps by no more than this, however large the matrix."""


_TUNING = _Tuning()


def solve(gram: Gram, dual: Dual, settings: Settings, known: tuple[np.ndarray, np.ndarray] | None = None) -> Solution:
    """Solve every problem in `dual`. `known` is some β near the start with its Kβ, which saves computing that."""
    settings = replace(settings, tol=settings.tol * dual.unit)
    # `origin` is the β that the gradient belongs to, until a descent brings the gradient up to date.
    if known:
        origin, gradient = known[0].copy(), dual.q + known[1]
    else:
        origin, gradient = np.zeros(len(dual.q)), dual.q.copy()
    steps, stops = np.zeros((2, dual.n_problems), np.int64)
    solution = Solution(dual, dual.start.copy(), gradient, steps, stops, np.zeros(dual.n_problems))
    repaired_errors = np.zeros(dual.n_problems)

    gram = _in_working_precision(gram, dual, settings.tol, known is not None)
    gram = _stored(gram, dual)
    settled = _solve_together(gram, solution, origin, settings, repaired_errors)
    if not settled.all():
        _solve_singly(gram, solution, origin, settings, repaired_errors, np.flatnonzero(~settled))
    if dual.least_margin:
        _mark_absent_margins(solution)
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
    gram: Gram, solution: Solution, origin: np.ndarray, settings: Settings, repaired_errors: np.ndarray
) -> np.ndarray:
    """Run compiled rounds on the problems that need no start of their own; return a mask of those that it settles."""
    dual = solution.dual
    values: Held | Supplied | None = gram.held(dual.rows)
    if isinstance(values, Held):
        taken = np.full(dual.n_problems, values.slots.min() >= 0)  # compiled rounds cannot fill a cache of rows
    else:
        taken = dual.problem_sizes < _too_large_together(gram, dual)
        if taken.any():
            values = gram.supplied(dual.rows, int(dual.problem_sizes[taken].max()))
    if not taken.any() or not (values or gram.device):
        return np.zeros_like(taken)
    rounds = smo.Rounds(values, dual, taken) if values else DeviceRounds(gram, dual)
    # After Ctrl-C the traceback would keep a closure alive, and with it the device's memory.
    descend = partial(_descend_together, rounds, solution, origin, settings)
    return refine(gram, solution, settings.tol, descend, taken, repaired_errors)


def _descend_together(
    rounds: smo.Rounds | DeviceRounds,
    solution: Solution,
    origin: np.ndarray,
    settings: Settings,
    aim: float,
    among: np.ndarray,
) -> np.ndarray:
    """Lower these problems' violations to `aim`, and return a mask of those that have not used up their steps."""
    limit = _TUNING.steps_together
    if settings.max_steps is not None:
        limit = min(limit, settings.max_steps)
    rounds.run(solution.beta, solution.gradient, origin, solution.steps, aim, 0, limit, among=among)
    if settings.progress:
        settings.progress(int(solution.steps.sum()), float(solution.refreshed().violations.max()))
    return solution.steps < limit


def _too_large_together(gram: Gram, dual: Dual) -> int:
    """Return the number of variables from which a problem whose values are not held is solved alone at once."""
    if dual.n_problems == 1:
        return FEW_CACHED_ROWS
    if gram.device:
        return _TUNING.device_variables
    return COARSE_ROWS


def _solve_singly(
    gram: Gram,
    solution: Solution,
    origin: np.ndarray,
    settings: Settings,
    repaired_errors: np.ndarray,
    numbers: np.ndarray,
) -> None:
    """Share these problems among the threads, largest first. One that outweighs the others gets all threads."""
    dual = solution.dual

    def finish(number: int, share: float) -> None:
        part, part_gram = solution.problem(number), gram
        if dual.n_problems > 1 or len(distinct(part.dual.rows)[0]) < gram.n:
            rows, compacted = part.dual.compacted()
            part, part_gram = replace(part, dual=compacted), gram.subset(rows, share)
        _solve_one(part_gram, part, origin[dual.span(number)], settings, repaired_errors[number])

    sizes = dual.problem_sizes[numbers]
    work = sizes.astype(np.float64) ** 2
    alone = (work * thread_count() > _TUNING.uneven * work.sum()) & (sizes > _TUNING.worth_all_threads)
    for number in numbers[alone]:
        finish(number, 1.0)
    shared = numbers[~alone][np.argsort(-work[~alone], kind="stable")]
    share = 1 / max(min(thread_count(), len(shared)), 1)
    parallel_map(lambda number: finish(number, share), shared)


def _solve_one(gram: Gram, solution: Solution, origin: np.ndarray, settings: Settings, repaired_error: float) -> None:
    """Solve a single problem in place, in the precision of `gram` and then, if need be, in float64."""
    dual = solution.dual
    descent = Descent(settings, len(dual.rows), int(solution.steps[0]))
    point = Iterate(gram, dual, solution.beta, solution.gradient)
    state = point.optimality(float(settings.tol))
    if not descent.steps or state.violation > state.target:  # otherwise it only awaits its check
        point = point._replace(gram=gram.cached())
    _start(point, origin, descent)
    settled = _refine_one(descent, point, solution, repaired_error)
    if not settled and point.single_precision and (descent.newton or not descent.stop):
        point = point._replace(gram=gram.exact().cached())
        solution.gradient[:] = dual.q + dual.product(gram.exact(), solution.beta)
        settled = _refine_one(descent, point, solution, repaired_error=0.0)
    if not settled:
        solution.stops[0] = descent.stop or Stop.ROUNDING


def _refine_one(descent: Descent, point: Iterate, solution: Solution, repaired_error: float) -> bool:
    """Refine a single problem in the precision of `point`, and tell whether that settles it."""
    descend = partial(_descend_one, descent, point, solution)
    tol = float(descent.settings.tol)
    return refine(point.gram, solution, tol, descend, np.array([True]), np.array([repaired_error]))[0]


def _descend_one(descent: Descent, point: Iterate, solution: Solution, aim: float, _: np.ndarray) -> np.ndarray:
    """Lower the violation to `aim`. The mask returned is False if Newton steps are waiting for float64."""
    descent.run(point, aim)
    solution.steps[0] = descent.steps
    solution.stops[0] = descent.stop
    return np.array([not (descent.newton and point.single_precision)])


def _start(point: Iterate, origin: np.ndarray, descent: Descent) -> None:
    """Move to a coarse start if the problem is cold and large, or else bring the gradient to the given one."""
    gram, dual, beta, gradient = point
    if point.single_precision:  # Newton steps need the gradient anew in float64, so SMO gets that much time first
        descent.least_smo_steps += min(gram.n**2 // _TUNING.values_per_step, _TUNING.most_extra_steps)
    cold = not origin.any() and not descent.steps and gram.held(dual.rows) is None
    if not (cold and start_coarsely(descent, point)):
        gradient += dual.product(gram, beta - origin)
    descent.gain = abs(beta @ (dual.q + gradient)) / 2


def _mark_absent_margins(solution: Solution) -> None:
    """Mark the problems that have no margin. Their descent ends at a violation of `least_margin`, as if converged."""
    least, margins, stops = solution.dual.least_margin, solution.margins, solution.stops
    stops[(stops == Stop.CONVERGED) & (margins <= least)] = Stop.NO_MARGIN
    # The descent may find just under the least margin where the check finds just over it, and so asks for more.
    stops[(stops == Stop.ROUNDING) & (margins <= 2 * least) & (solution.violations <= least)] = Stop.NO_MARGIN
