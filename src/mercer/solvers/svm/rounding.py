"""What rounding in the kernel values does to an SVM's gradient: measured on usual rows, and bounded on far ones."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from mercer.gram.base import Gram, check_finite
from mercer.gram.precision import PROBE_ROWS
from mercer.runtime.spans import spans
from mercer.solvers.svm.dual import Dual, distinct

HARMLESS = 0.1
"""Of the tolerance: an error in the gradient that stopping a little early makes up for."""
MODERATE = 0.35
"""Of the tolerance: up to here, a few more steps cost less than kernel values in double precision."""
NONE = np.empty(0, np.int64)
_EPSILON = float(np.finfo(np.float64).eps)
_REPAIRABLE = 20  # tolerances of error from one variable on its bound; errors of many largely cancel
_DOUBT = 5  # errors: a variable farther than this from its threshold stays on its bound whatever the truth
_GROSS = 2  # tolerances: after such an error the thresholds will shift, and any support vector may move
_PROBLEMS_AT_ONCE = 32  # in one repair, which computes every pair of their rows
_SPREAD_PROBES = 8  # variables that are measured besides the free ones


def allowed(dual: Dual, tol: float) -> float:
    """The error in kernel values with which one round of float64 repair is still likely to reach `tol`."""
    largest = max(dual.hi.max(), -dual.lo.min())
    return 0.0 if np.isinf(largest) else _REPAIRABLE * tol / largest


def always_repaired(gram: Gram) -> bool:
    """On a device a value's rounding varies by tile, so a sample says less of the error; and a repair costs little."""
    return gram.device is not None and gram.dtype == np.float32


def likely_errors(gram: Gram, dual: Dual, beta: np.ndarray) -> np.ndarray:
    """For each problem, a guess that costs no kernel value. In float32 it takes the errors to be independent."""
    if gram.dtype == np.float32:
        return gram.rounding * np.sqrt(dual.by_problem(np.add, beta * beta))
    return _EPSILON * np.abs(check_finite(gram.diag())).max() * dual.by_problem(np.add, np.abs(beta))


def largest_errors(gram: Gram, dual: Dual, beta: np.ndarray) -> np.ndarray:
    """The same if the errors all agree, as those of equal rows do."""
    if gram.dtype == np.float32:
        return gram.rounding * dual.by_problem(np.add, np.abs(beta))
    return likely_errors(gram, dual, beta)


def far_in_doubt(
    gram: Gram, dual: Dual, beta: np.ndarray, gradient: np.ndarray, thresholds: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The variables of far rows that may violate through an error that matters; and the others' largest error.

    `thresholds` has one entry for each group, and `targets` and the errors one for each problem.
    """
    per_value, errors = gram.far_rounding(dual.rows), np.zeros(dual.n_problems)
    if per_value is None:
        return NONE, errors
    far = np.flatnonzero(per_value != 0)
    groups, own = np.searchsorted(dual.edges, far, "right") - 1, beta[far]
    problems = groups // dual.n_groups
    # Far rows may be copies of each other, so their errors are taken to agree.
    sizes = np.sqrt(dual.by_problem(np.add, beta * beta)) + np.bincount(problems, np.abs(own), dual.n_problems)
    bounds, reduced = per_value[far] * sizes[problems], gradient[far] + thresholds[groups]
    reach, matters = targets[problems] + bounds, bounds > HARMLESS * targets[problems]
    movable = dual.movable(beta, reduced, reach, among=far)
    np.maximum.at(errors, problems, bounds * (movable & ~matters))
    return far[movable & matters], errors


def measured_errors(
    gram: Gram, dual: Dual, beta: np.ndarray, gradient: np.ndarray, harmless: np.ndarray, stale: np.ndarray
) -> np.ndarray:
    """For each problem, the error in its gradient on usual rows, or its bound if that is `harmless`.

    The `stale` entries are repaired in the same product.
    """
    errors = largest_errors(gram, dual, beta)
    doubted = np.flatnonzero(errors > harmless).tolist()
    probes = {number: _probe(gram, dual, beta, dual.span(number)) for number in doubted}
    variables = np.concatenate([*probes.values(), stale])
    true, first = _true_gradients(gram, dual, beta, variables), 0
    for number, probe in probes.items():
        # A sample's largest error is seldom half the largest.
        errors[number], first = 2 * np.abs(true[first : first + len(probe)] - gradient[probe]).max(), first + len(probe)
    gradient[stale] = true[first:]
    return errors


def _probe(gram: Gram, dual: Dual, beta: np.ndarray, span: slice) -> np.ndarray:
    """Free variables decide the result, so they are most of the sample."""
    own = beta[span]
    free = np.flatnonzero((own > dual.lo[span]) & (own < dual.hi[span]))
    spread = np.arange(0, len(own), len(own) // _SPREAD_PROBES + 1)
    probe = span.start + np.concatenate([free[:: len(free) // PROBE_ROWS + 1], spread])
    far = gram.far_rounding(dual.rows[probe])
    return probe if far is None or far.all() else probe[far == 0]


def in_doubt(
    dual: Dual, beta: np.ndarray, reduced: np.ndarray, target: np.ndarray | float, error: np.ndarray | float
) -> np.ndarray:
    """A mask of the variables that such an error in their `reduced` gradient could matter to."""
    return dual.movable(beta, reduced, target + _DOUBT * error) | ((beta != 0) & (error > _GROSS * target))


def repair(gram: Gram, dual: Dual, beta: np.ndarray, gradient: np.ndarray, stale: np.ndarray) -> None:
    """Compute these entries in float64."""
    gradient[stale] = _true_gradients(gram, dual, beta, stale)


def _true_gradients(gram: Gram, dual: Dual, beta: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """Several problems share one product, as they share their rows."""
    if dual.n_problems == 1 or not len(variables):
        return dual.q[variables] + dual.product(gram.exact(), beta, variables) if len(variables) else np.empty(0)
    used, true, starts = np.flatnonzero(beta != 0), dual.q[variables], dual.edges[:: dual.n_groups]
    owners, users = (np.searchsorted(starts, each, "right") - 1 for each in (variables, used))
    numbers = np.unique(owners)
    for span in spans(len(numbers), _PROBLEMS_AT_ONCE):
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
