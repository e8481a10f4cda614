"""What rounding in the kernel values does to an SVM's gradient: measured on usual rows, and bounded on far ones."""

from __future__ import annotations

import numpy as np

from mercer.gram.base import Gram, check_finite
from mercer.gram.precision import PROBE_ROWS
from mercer.solvers.svm.dual import Dual

_EPSILON = float(np.finfo(np.float64).eps)
_REPAIRABLE = 20  # tolerances of error from one variable on its bound; errors of many largely cancel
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


def far_errors(gram: Gram, dual: Dual, beta: np.ndarray) -> np.ndarray | None:
    """For each variable of a far row, a bound on its gradient's error, and 0 for the others; None if there are none."""
    bounds = gram.far_rounding(dual.rows)
    if bounds is None:
        return None
    # Far rows may be copies of each other, so their errors are taken to agree.
    sizes = np.sqrt(dual.by_problem(np.add, beta * beta)) + dual.by_problem(np.add, np.abs(beta) * (bounds > 0))
    return bounds * dual.spread(sizes)


def measured_error(gram: Gram, dual: Dual, beta: np.ndarray, gradient: np.ndarray, harmless: float) -> float:
    """The error in one problem's gradient, on usual rows. If its bound is `harmless`, that stands in."""
    bound = float(largest_errors(gram, dual, beta)[0])
    if bound <= harmless:
        return bound
    # Free variables decide the result, so they are most of the sample. Its largest error is seldom half the largest.
    far, free = gram.far_rounding(dual.rows), dual.free(beta)
    usual = np.arange(len(beta)) if far is None or far.all() else np.flatnonzero(far == 0)
    free = usual[free[usual]]
    probe = np.append(free[:: len(free) // PROBE_ROWS + 1], usual[:: len(usual) // _SPREAD_PROBES + 1])
    return 2 * float(np.abs(true_gradient(gram, dual, beta, probe) - gradient[probe]).max())


def true_gradient(gram: Gram, dual: Dual, beta: np.ndarray, variables: np.ndarray) -> np.ndarray:
    return dual.q[variables] + dual.product(gram.exact(), beta, variables)
