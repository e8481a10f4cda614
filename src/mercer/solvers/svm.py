"""Solve SVM duals to a true tolerance: small ones in one compiled call, large ones in float32 checked in float64."""

from __future__ import annotations

import numpy as np

from mercer.gram.base import Gram, check_finite
from mercer.gram.stored import StoredGram
from mercer.gram.threads import checkpoint, parallel_map, thread_count
from mercer.gram.tiles import FLOAT32_ROWS, PROBE_ROWS, spans
from mercer.solvers import smo
from mercer.solvers.decomposition import EPSILON, Descent, Settings
from mercer.solvers.dual import Dual, Solution, Stop, distinct
from mercer.solvers.working_set import near_threshold

_SMALL = 400  # rows: up to here, holding the whole matrix costs less than choosing working sets
_SMALL_STEPS = 10_000  # a small problem that needs more is better served by Newton steps
_HARMLESS = 0.04  # of the tolerance: an error in the pulls that stopping a little early makes up for
_ATTEMPTS = 5
_WORTH_STORING = 6000  # rows


def solve(gram: Gram, dual: Dual, settings: Settings, known: tuple[np.ndarray, np.ndarray] | None = None) -> Solution:
    """Solve every problem in `dual`. `known` is some β near the start with its Kβ, which saves computing that."""
    count = dual.n_problems
    solution = Solution(dual, dual.start.copy(), -dual.q, np.zeros(count, np.int64), np.zeros(count, np.int64))
    sizes = dual.group_sizes.reshape(count, -1).sum(axis=1)
    left = np.arange(count)
    if gram.n <= _SMALL or (gram.n <= FLOAT32_ROWS and sizes.max() <= _SMALL):
        left = _solve_small(gram.exact(), solution, settings, int(sizes.max()))
    if not len(left):
        return solution
    gram = gram.quick(allowed_rounding(dual, settings.tol))
    # Threads share out the problems, except one so large that it would keep the others waiting.
    work = sizes[left].astype(np.float64) ** 2
    alone = (work * thread_count() > 1.2 * work.sum()) & (sizes[left] > 4 * FLOAT32_ROWS)

    def solve_one(number: int, share: float) -> None:
        span, part, part_gram = dual.span(number), dual.problem(number), gram
        if count > 1 or len(distinct(part.rows)[0]) < gram.n:
            rows, part = part.compacted()
            part_gram = gram.subset(rows, share)
        beta, steps = solution.beta[span], int(solution.steps[number])
        origin = (known[0][span], known[1][span]) if known else (np.zeros(len(beta)),) * 2
        result = _solve_large(part_gram, part, beta, origin, Descent(settings, len(beta), steps))
        solution.pull[span], solution.steps[number], solution.stops[number] = result

    for number in left[alone]:
        solve_one(number, 1.0)
    shared = left[~alone][np.argsort(-work[~alone], kind="stable")]
    share = 1 / max(min(thread_count(), len(shared)), 1)
    parallel_map(lambda number: solve_one(number, share), shared)
    return solution


def shared_among_solves(gram: Gram, dual: Dual, tol: float) -> Gram:
    """The same matrix, ready for several solves of problems like `dual`, one after another."""
    gram = gram.quick(allowed_rounding(dual, tol))
    if gram.n <= _WORTH_STORING:
        return StoredGram.of(gram)
    return gram.cached() if dual.n_problems == 1 else gram


def allowed_rounding(dual: Dual, tol: float) -> float:
    """The error in kernel values with which one round of float64 repair is still likely to reach `tol`."""
    largest = max(dual.hi.max(), -dual.lo.min())
    return 0.0 if np.isinf(largest) else 20 * tol / largest


def _solve_small(gram: Gram, solution: Solution, settings: Settings, largest: int) -> np.ndarray:
    """Return the problems that need more than this."""
    dual, matrix = solution.dual, gram.dense()
    K, work = np.empty((largest, largest)), np.empty((6, max(largest, 2)))
    solved = np.zeros(dual.n_problems, np.bool_)
    max_steps = _SMALL_STEPS if settings.max_steps is None else min(_SMALL_STEPS, settings.max_steps)
    for batch in spans(dual.n_problems, max(10_000 // largest, 1)):
        checkpoint()
        edges = dual.edges[batch.start * dual.n_groups :]
        problems = dual.rows, solution.pull, solution.beta, dual.lo, dual.hi, edges, dual.n_groups
        limits = float(settings.tol), float(dual.least_margin), int(max_steps)
        smo.descend_all(matrix, *problems, *limits, K, work, solution.steps[batch], solved[batch])
    drift = EPSILON * np.abs(matrix.diagonal()).max() * dual.by_problem(np.add, np.abs(solution.beta))
    return np.flatnonzero(~solved | (drift > _HARMLESS * settings.tol))


def _solve_large(
    gram: Gram, dual: Dual, beta: np.ndarray, known: tuple[np.ndarray, ...], descent: Descent
) -> tuple[np.ndarray, int, Stop]:
    """Descend, measure the error that rounding has left in the pulls, and repair those for which it matters."""
    tol, exact, working = float(descent.settings.tol), gram.exact(), gram.cached()
    everything = np.arange(len(beta))
    pull, moved = -dual.q - known[1], (beta != known[0]).nonzero()[0]
    if len(moved):
        pull -= working.dot(dual.rows[moved], (beta - known[0])[moved])[dual.rows]
    largest, error = 0.0, 0.0
    if gram.dtype == np.float64:
        largest = np.abs(check_finite(gram.diag())).max()
    for attempt in range(_ATTEMPTS):
        descent.run(working, dual, beta, pull, tol * (1 - 2 * _HARMLESS))
        check_finite(pull)
        if working.dtype == np.float32 and (descent.crawling or attempt >= 2):
            working, error = exact.cached(), 0.0
            largest = np.abs(exact.diag()).max()
            pull = _true_pull(exact, dual, beta, everything)
            continue
        _, target, *thresholds = smo.survey(pull, beta, dual.lo, dual.hi, dual.split, tol, dual.least_margin)
        if working.dtype == np.float32 or EPSILON * largest * np.abs(beta).sum() > _HARMLESS * target:
            probe = _probe(dual, beta)
            error = max(error, np.abs(_true_pull(exact, dual, beta, probe) - pull[probe]).max())
        if error > _HARMLESS * target:
            doubtful = near_threshold(dual, beta, pull, (thresholds[0], thresholds[1]), target + 10 * error)
            stale = np.flatnonzero(doubtful | (beta != 0) if error > target else doubtful)
            pull[stale] = _true_pull(exact, dual, beta, stale)
        violation, target, _, _ = smo.survey(pull, beta, dual.lo, dual.hi, dual.split, tol, dual.least_margin)
        if violation <= target:
            return pull, descent.steps, Stop.CONVERGED
        if descent.stop:
            break
    return pull, descent.steps, descent.stop or Stop.ROUNDING


def _probe(dual: Dual, beta: np.ndarray) -> np.ndarray:
    """Variables on which to measure the error: free ones, which decide the result, and a few of all kinds."""
    free = np.flatnonzero((beta > dual.lo) & (beta < dual.hi))
    return np.append(free[:: len(free) // PROBE_ROWS + 1], np.arange(0, len(beta), len(beta) // 8 + 1))


def _true_pull(exact: Gram, dual: Dual, beta: np.ndarray, variables: np.ndarray) -> np.ndarray:
    support = beta.nonzero()[0]
    rows, positions = distinct(dual.rows[variables])
    return -dual.q[variables] - exact.dot_rows(rows, dual.rows[support], beta[support])[positions]
