"""What rounding in the kernel values does to an SVM's gradient: measured on usual rows, and bounded on far ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mercer.gram.base import Gram, check_finite
from mercer.gram.precision import PROBE_ROWS
from mercer.runtime.spans import spans
from mercer.solvers.svm.dual import Dual, Solution, distinct

_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class _Limits:
    """The tuned numbers of checking and repair. Errors are in multiples of the tolerance."""

    harmless: float = 0.1
    """Every descent stops a little early, which makes up for an error of this size in the gradient."""
    moderate: float = 0.35
    """Up to this error, a few more steps cost less than kernel values in float64."""
    gross: float = 2
    """After a repair of this error the thresholds will shift, and any support vector may move."""
    repairable: float = 20
    """One variable on its bound may cause this much error, since the errors of many largely cancel."""
    doubt: float = 5
    """A variable that is more than this many errors from its threshold stays on its bound whatever the truth."""
    float32_attempts: int = 3
    """Each repair leaves a far smaller error, or it never will."""
    float64_attempts: int = 5
    """Float64 gets more, since there is no higher precision to go on in."""
    spread_probes: int = 8
    """A sample takes this many variables besides the free ones, of which there may be none."""
    problems_at_once: int = 32
    """A repair computes every pair of its problems' rows, so more problems would waste most of the values."""


LIMITS = _Limits()


def allowed(dual: Dual, tol: float) -> float:
    """The error in kernel values with which one round of float64 repair is still likely to reach `tol`."""
    largest = max(dual.hi.max(), -dual.lo.min())
    return 0.0 if np.isinf(largest) else LIMITS.repairable * tol / largest


def always_repaired(gram: Gram) -> bool:
    """On a device a value's rounding varies by tile, so a sample says less of the error; and a repair costs little."""
    return gram.device is not None and gram.dtype == np.float32


def likely_errors(gram: Gram, dual: Dual, beta: np.ndarray) -> np.ndarray:
    """Guess each problem's error without computing a kernel value. In float32, errors are taken to be independent."""
    if gram.dtype == np.float32:
        return gram.rounding * np.sqrt(dual.by_problem(np.add, beta * beta))
    return _EPSILON * np.abs(check_finite(gram.diag())).max() * dual.by_problem(np.add, np.abs(beta))


def _largest_errors(gram: Gram, dual: Dual, beta: np.ndarray) -> np.ndarray:
    """Bound each problem's error, for the case that the errors of all values agree, as those of equal rows do."""
    if gram.dtype == np.float32:
        return gram.rounding * dual.by_problem(np.add, np.abs(beta))
    return likely_errors(gram, dual, beta)


def far_in_doubt(
    gram: Gram, solution: Solution, targets: np.ndarray, among: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the variables of far rows that may violate through an error that matters, in the problems of a mask.

    Return them, and for each problem the largest error of its other far variables that could move.
    """
    dual, beta = solution.dual, solution.beta
    errors = np.zeros(dual.n_problems)
    per_value = gram.far_rounding(dual.rows)
    if per_value is None:
        return np.empty(0, np.int64), errors
    far = np.flatnonzero(per_value != 0)
    groups = np.searchsorted(dual.edges, far, "right") - 1
    problems = groups // dual.n_groups
    # Far rows may be copies of each other, so their errors are taken to agree.
    sizes = np.sqrt(dual.by_problem(np.add, beta * beta)) + np.bincount(problems, np.abs(beta[far]), dual.n_problems)
    bounds = per_value[far] * sizes[problems]
    reduced = solution.gradient[far] + solution.thresholds.ravel()[groups]
    movable = dual.movable(beta, reduced, targets[problems] + bounds, among=far)
    matters = bounds > LIMITS.harmless * targets[problems]
    np.maximum.at(errors, problems, bounds * (movable & ~matters))
    return far[movable & matters & among[problems]], errors


def usual_errors(
    gram: Gram, solution: Solution, targets: np.ndarray, among: np.ndarray, stale: np.ndarray
) -> np.ndarray:
    """Estimate the gradient's error on usual rows, for each problem of a mask. Only a harmless one may be a guess.

    The `stale` entries are repaired in the same product.
    """
    harmless = LIMITS.harmless * targets
    guesses = likely_errors(gram, solution.dual, solution.beta) * among
    bounds = _largest_errors(gram, solution.dual, solution.beta) * among
    doubted = guesses > harmless
    # The data may defy the guess. The worst problem is always checked, and tells by how much.
    worst = np.argmax(guesses / targets)
    doubted[worst] = True
    errors = np.where(doubted, bounds, 0)
    _measure(gram, solution, errors > harmless, errors, stale)
    if errors[worst] > guesses[worst] > 0:
        guesses *= errors[worst] / guesses[worst]
    errors = np.where(doubted, errors, np.minimum(guesses, bounds))
    _measure(gram, solution, ~doubted & (errors > harmless), errors, stale[:0])
    return errors


def _measure(gram: Gram, solution: Solution, among: np.ndarray, errors: np.ndarray, stale: np.ndarray) -> None:
    """Replace the `errors` of these problems by what a sample in float64 shows, and repair the `stale` entries."""
    if not among.any() and not len(stale):
        return
    dual, gradient = solution.dual, solution.gradient
    probes = {number: _probe(gram, dual, solution.beta, dual.span(number)) for number in np.flatnonzero(among).tolist()}
    true = _true_gradients(gram, dual, solution.beta, np.concatenate([*probes.values(), stale]))
    first = 0
    for number, probe in probes.items():
        # A sample's largest error is seldom half the largest.
        errors[number] = 2 * np.abs(true[first : first + len(probe)] - gradient[probe]).max()
        first += len(probe)
    gradient[stale] = true[first:]


def _probe(gram: Gram, dual: Dual, beta: np.ndarray, span: slice) -> np.ndarray:
    """Choose the variables on which to measure a problem's error: mostly free ones, since they decide the result."""
    own = beta[span]
    free = np.flatnonzero((own > dual.lo[span]) & (own < dual.hi[span]))
    spread = np.arange(0, len(own), len(own) // LIMITS.spread_probes + 1)
    probe = span.start + np.concatenate([free[:: len(free) // PROBE_ROWS + 1], spread])
    far = gram.far_rounding(dual.rows[probe])
    return probe if far is None or far.all() else probe[far == 0]


def in_doubt(solution: Solution, targets: np.ndarray) -> np.ndarray:
    """Return a mask of the variables that the solution's errors could matter to."""
    dual, errors = solution.dual, solution.errors
    reduced = solution.gradient + dual.spread(solution.thresholds)
    near = dual.movable(solution.beta, reduced, dual.spread(targets + LIMITS.doubt * errors))
    return near | ((solution.beta != 0) & dual.spread(errors > LIMITS.gross * targets))


def repair(gram: Gram, solution: Solution, stale: np.ndarray) -> None:
    """Replace these entries of the gradient by their values in float64."""
    solution.gradient[stale] = _true_gradients(gram, solution.dual, solution.beta, stale)


def _true_gradients(gram: Gram, dual: Dual, beta: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """Compute these entries of the gradient in float64. Problems share one product, as they share their rows."""
    if not len(variables):
        return np.empty(0)
    if dual.n_problems == 1:
        return dual.q[variables] + dual.product(gram.exact(), beta, variables)
    used = np.flatnonzero(beta != 0)
    true = dual.q[variables]
    owners, users = (np.searchsorted(dual.problem_edges, each, "right") - 1 for each in (variables, used))
    numbers = np.unique(owners)
    for span in spans(len(numbers), LIMITS.problems_at_once):
        places = np.full(dual.n_problems, -1)
        places[numbers[span]] = np.arange(span.stop - span.start)
        wanted, taken = places[owners] >= 0, places[users] >= 0
        if not taken.any():
            continue
        (rows, row_of), (cols, col_of) = distinct(dual.rows[variables[wanted]]), distinct(dual.rows[used[taken]])
        firsts = np.searchsorted(places[users[taken]], np.arange(span.stop - span.start + 1))
        coef = sparse.csr_array((beta[used[taken]], col_of, firsts), (len(firsts) - 1, len(cols)))
        true[wanted] += gram.exact().sums(rows, cols, coef)[places[owners[wanted]], row_of]
    return true
