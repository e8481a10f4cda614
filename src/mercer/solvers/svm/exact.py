"""Solve SVM duals to a true tolerance: in float32 where that is faster, and then checked in float64."""

from __future__ import annotations

import numpy as np

from mercer.gram.base import Gram, Held, check_finite
from mercer.gram.stored import StoredGram
from mercer.gram.tiles import FLOAT32_ROWS
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map, thread_count
from mercer.solvers.svm import rounding, smo
from mercer.solvers.svm.coarse import start_coarsely
from mercer.solvers.svm.decomposition import Descent, Settings
from mercer.solvers.svm.dual import Dual, Solution, Stop, distinct

_SMALL = 400  # rows: up to here, holding the whole matrix costs less than any care about which rows to compute
_WORTH_STORING = 6000  # rows, for a matrix that several problems share
_FIRST_STEPS = 20_000  # a problem that needs more is better served by shrinking or Newton steps
_HARMLESS = 0.1  # of the tolerance: an error in the pulls that stopping a little early makes up for
_ATTEMPTS = 5


def solve(gram: Gram, dual: Dual, settings: Settings, known: tuple[np.ndarray, np.ndarray] | None = None) -> Solution:
    """Solve every problem in `dual`. `known` is some β near the start with its Kβ, which saves computing that."""
    count = dual.n_problems
    origin, pull = (known[0].copy(), -dual.q - known[1]) if known else (np.zeros(len(dual.q)), -dual.q)
    solution = Solution(dual, dual.start.copy(), pull, np.zeros(count, np.int64), np.zeros(count, np.int64))
    sizes = dual.group_sizes.reshape(count, -1).sum(axis=1)
    quick = gram.single_precision(rounding.allowed(dual, settings.tol))
    if quick is not gram and (known or rounding.likely_errors(quick, dual, dual.start).max() <= settings.tol):
        gram = quick  # otherwise rounding alone would undo a warm start
    if gram.n <= _SMALL or (count > 1 and (gram.n <= _WORTH_STORING or sizes.mean() <= _SMALL)):
        gram = _stored(gram, dual)
    held, left = gram.held(dual.rows), np.arange(count)
    if held and held.slots.min() >= 0:
        left = _solve_held(gram, held, solution, origin, settings, sizes)
    if not len(left):
        return solution
    # Threads share out the problems, except one so large that it would keep the others waiting.
    work = sizes[left].astype(np.float64) ** 2
    alone = (work * thread_count() > 1.2 * work.sum()) & (sizes[left] > 4 * FLOAT32_ROWS)

    def solve_one(number: int, share: float) -> None:
        span, part, part_gram = dual.span(number), dual.problem(number), gram
        if count > 1 or len(distinct(part.rows)[0]) < gram.n:
            rows, part = part.compacted()
            part_gram = gram.subset(rows, share)
        descent = Descent(settings, len(part.rows), int(solution.steps[number]))
        solution.stops[number] = _solve_one(part_gram, part, solution.beta[span], pull[span], origin[span], descent)
        solution.steps[number] = descent.steps

    for number in left[alone]:
        solve_one(number, 1.0)
    shared = left[~alone][np.argsort(-work[~alone], kind="stable")]
    share = 1 / max(min(thread_count(), len(shared)), 1)
    parallel_map(lambda number: solve_one(number, share), shared)
    return solution


def shared_among_solves(gram: Gram, dual: Dual, tol: float) -> Gram:
    """The same matrix, ready for several solves of problems like `dual`, one after another."""
    gram = gram.single_precision(rounding.allowed(dual, tol))
    if gram.n <= _WORTH_STORING:
        return _stored(gram, dual)
    return gram.cached() if dual.n_problems == 1 else gram


def _stored(gram: Gram, dual: Dual) -> Gram:
    """The whole matrix if it fits, with its rows in the order of their first use: those of a class lie together."""
    if dual.n_problems == 1 or isinstance(gram, StoredGram):
        return StoredGram.of(gram)
    first_use = np.full(gram.n, len(dual.rows))
    first_use[dual.rows[::-1]] = np.arange(len(dual.rows))[::-1]
    order = np.argsort(first_use)
    return StoredGram.of(gram.subset(order)).subset(np.argsort(order))


def _solve_held(
    gram: Gram, held: Held, solution: Solution, origin: np.ndarray, settings: Settings, sizes: np.ndarray
) -> np.ndarray:
    """Try many problems in each compiled call, and return those that need more than this."""
    dual, aim = solution.dual, settings.tol * (1 - 2 * _HARMLESS)
    limit = min(_FIRST_STEPS, smo.WORK_PER_CALL // sizes.max())
    limit = limit if settings.max_steps is None else min(limit, settings.max_steps)

    def attempt(batch: slice) -> None:
        solution.steps[batch] = smo.descend(held, dual, batch, solution.beta, solution.pull, origin, aim, 0.0, limit)

    parallel_map(attempt, spans(len(sizes), min(max(2000 // sizes.max(), 1), 63)), 300.0 * len(dual.rows))
    check_finite(solution.pull)
    # A fresh Solution, since it keeps what it has worked out.
    state = Solution(dual, solution.beta, solution.pull, solution.steps, solution.stops)
    targets = np.full(len(sizes), float(settings.tol))
    if dual.least_margin:
        margins = (state.thresholds[:, 1] - state.thresholds[:, 0]) / 2
        targets = np.where(margins > dual.least_margin, targets * margins, dual.least_margin)
    errors = rounding.likely_errors(gram, dual, solution.beta)
    if settings.thorough and gram.dtype == np.float32 and errors.any():
        # One measurement tells whether this data defies the guess.
        worst = int(np.argmax(errors / targets))
        arrays = solution.beta[dual.span(worst)], solution.pull[dual.span(worst)]
        measured = rounding.measured_error(gram, dual.problem(worst), *arrays, _HARMLESS * targets[worst], True)
        errors *= max(measured / errors[worst], 1)
    return np.flatnonzero((state.violations + 2 * errors > targets) | (errors > _HARMLESS * targets))


def _solve_one(
    gram: Gram, dual: Dual, beta: np.ndarray, pull: np.ndarray, origin: np.ndarray, descent: Descent
) -> Stop:
    """Descend, measure the error that rounding has left in the pulls, and repair those for which it matters.

    `beta` and `pull` are improved in place. `pull` comes in as that of `origin`.
    """
    tol, working = float(descent.settings.tol), gram.cached()
    if working.dtype == np.float32:  # Newton steps need all pulls anew in float64, so SMO gets that much time first
        descent.least_steps += min(gram.n**2 // 1000, 1_000_000)
    cold = not origin.any() and not descent.steps and working.held(dual.rows) is None
    if not (cold and start_coarsely(descent, working, dual, beta, pull)):
        pull -= dual.product(working, beta - origin)
    descent.gain = abs(beta @ (dual.q - pull)) / 2
    error, allowance = 0.0, _HARMLESS
    for attempt in range(_ATTEMPTS):
        descent.run(working, dual, beta, pull, tol * (1 - 2 * allowance))
        check_finite(pull)
        if working.dtype == np.float32 and (descent.crawling or attempt >= 3):
            working, error, allowance = gram.exact().cached(), 0.0, _HARMLESS
            pull[:] = -dual.q - dual.product(gram.exact(), beta)
            continue
        violation, target, *centres = smo.survey(pull, beta, dual.lo, dual.hi, dual.split, tol, dual.least_margin)
        error = error or rounding.measured_error(
            working, dual, beta, pull, _HARMLESS * target, descent.settings.thorough
        )
        if violation + 2 * error > target and error > _HARMLESS * target:
            if 1.05 * allowance < error / target < 0.35 and not descent.stop:
                allowance = error / target  # a few more steps cost less than kernel values in float64
                continue
            doubtful = dual.near_threshold(beta, pull, centres, target + 5 * error)
            stale = np.flatnonzero(doubtful | (beta != 0) if error > 2 * target else doubtful)
            pull[stale] = rounding.true_pull(gram, dual, beta, stale)
            violation, target, _, _ = smo.survey(pull, beta, dual.lo, dual.hi, dual.split, tol, dual.least_margin)
        if violation <= target:
            return Stop.CONVERGED
        if descent.stop:
            break
    return descent.stop or Stop.ROUNDING
