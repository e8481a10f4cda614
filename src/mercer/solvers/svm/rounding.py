"""What rounding in the kernel values does to an SVM's gradient: measured on usual rows, and bounded on far ones."""

from __future__ import annotations

import numpy as np

from mercer.gram.base import Gram, check_finite
from mercer.gram.precision import PROBE_ROWS
from mercer.runtime.spans import spans
from mercer.solvers.svm.dual import Dual, distinct

HARMLESS = 0.1
"""Of the tolerance: an error in the gradient that stopping a little early makes up for."""
NONE = np.empty(0, np.int64)
_EPSILON = float(np.finfo(np.float64).eps)
_REPAIRABLE = 20  # tolerances of error from one variable on its bound; errors of many largely cancel
_PROBLEMS_AT_ONCE = 32  # in one repair, whose coefficients are dense
_SPREAD_PROBES = 8  # variables that are measured besides the free ones


def allowed(dual: Dual, tol: float) -> float:
    """The error in kernel values with which one round of float64 repair is still likely to reach `tol`."""
    largest = max(dual.hi.max(), -dual.lo.min())
    return 0.0 if np.isinf(largest) else _REPAIRABLE * tol / largest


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
    in_doubt = dual.movable(beta, reduced, reach, among=far)
    np.maximum.at(errors, problems, bounds * (in_doubt & ~matters))
    return far[in_doubt & matters], errors


def measured_error(
    gram: Gram, dual: Dual, beta: np.ndarray, gradient: np.ndarray, harmless: float, stale: np.ndarray
) -> float:
    """The error in one problem's gradient on usual rows, or its bound if that is `harmless`.

    The `stale` entries are repaired in the same product.
    """
    bound, probe = float(largest_errors(gram, dual, beta)[0]), stale[:0]
    if bound > harmless:
        # Free variables decide the result, so they are most of the sample.
        free = np.flatnonzero(dual.free(beta))
        spread = np.arange(0, len(beta), len(beta) // _SPREAD_PROBES + 1)
        probe = np.append(free[:: len(free) // PROBE_ROWS + 1], spread)
        far = gram.far_rounding(dual.rows[probe])
        probe = probe if far is None or far.all() else probe[far == 0]
    if not len(probe) and not len(stale):
        return bound
    true = true_gradient(gram, dual, beta, np.append(probe, stale))
    errors, gradient[stale] = np.abs(true[: len(probe)] - gradient[probe]), true[len(probe) :]
    return 2 * float(errors.max()) if len(probe) else bound  # a sample's largest error is seldom half the largest


def repair(gram: Gram, dual: Dual, beta: np.ndarray, gradient: np.ndarray, stale: np.ndarray) -> None:
    """Compute these entries in float64. Several problems share one product, as they share their rows."""
    if not len(stale):
        return
    if dual.n_problems == 1:
        gradient[stale] = true_gradient(gram, dual, beta, stale)
        return
    problems, used = dual.spread(np.arange(dual.n_problems)), np.flatnonzero(beta != 0)
    numbers = np.unique(problems[stale])
    for span in spans(len(numbers), _PROBLEMS_AT_ONCE):
        wanted, terms = (each[np.isin(problems[each], numbers[span], kind="table")] for each in (stale, used))
        (rows, row_of), (cols, col_of) = distinct(dual.rows[wanted]), np.unique(dual.rows[terms], return_inverse=True)
        coef = np.zeros((len(cols), len(numbers[span])))
        np.add.at(coef, (col_of, np.searchsorted(numbers[span], problems[terms])), beta[terms])
        values = gram.exact().dot_rows(rows, cols, coef)
        gradient[wanted] = dual.q[wanted] + values[row_of, np.searchsorted(numbers[span], problems[wanted])]


def true_gradient(gram: Gram, dual: Dual, beta: np.ndarray, variables: np.ndarray) -> np.ndarray:
    return dual.q[variables] + dual.product(gram.exact(), beta, variables)
