"""The loop that solves SVM duals to a true tolerance, although their gradient is kept with rounded kernel values.

Each attempt descends to a little within the tolerance, and checks in float64 how large the gradient's error is. Each
problem then takes the first way that applies:

1. Its violation and its error are together within the tolerance. It is settled.
2. Its error is moderate, and it can take more steps. The next attempt descends further, to leave room for the error.
3. The entries that the error could matter to are *repaired*: computed in float64. It is settled if they pass.

On a device, float32 is always repaired. The caller supplies the descent, which may work on many problems.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mercer.gram.base import Gram, check_finite
from mercer.solvers.svm import rounding
from mercer.solvers.svm.dual import Solution, Stop
from mercer.solvers.svm.rounding import LIMITS

Descend = Callable[[float, np.ndarray], np.ndarray]
"""A function that improves the problems of a mask in place, to the given violation, or notes in the solution why it
has stopped short. It returns a mask that is False for those that it leaves to another method."""


def refine(
    gram: Gram, solution: Solution, tol: float, descend: Descend, among: np.ndarray, repaired_errors: np.ndarray
) -> np.ndarray:
    """Solve the problems of the mask `among` in place, and return a mask of those whose true violation meets `tol`.

    `repaired_errors` holds the error that each problem's gradient had before a repair, or 0, and is kept up to date.
    The entries that were not repaired still have that error, but a new sample would miss it.
    """
    attempts = LIMITS.float32_attempts if gram.dtype == np.float32 else LIMITS.float64_attempts
    settled = np.zeros_like(among)
    room = LIMITS.harmless
    for attempt in range(1, attempts + 1):
        # A violation is a difference of two entries, so the error counts twice.
        among = among & descend(tol * (1 - 2 * room), among)
        check_finite(solution.gradient)
        if not among.any():
            break

        solution = _checked(gram, solution.refreshed(), tol, among, repaired_errors)
        shares = solution.errors / solution.targets(tol)
        stopped = solution.stops != Stop.CONVERGED
        if rounding.always_repaired(gram):
            to_repair = among
        else:
            can_leave_room = (shares < LIMITS.moderate) & ~stopped & (attempt < attempts)
            to_repair = among & ~solution.meets(tol) & (shares > LIMITS.harmless) & ~can_leave_room
        if to_repair.any():
            repaired_errors[to_repair] = solution.errors[to_repair]
            solution = _repaired(gram, solution, tol, to_repair)

        settled |= among & solution.meets(tol)
        among = among & ~settled & ~stopped
        if not among.any():
            break
        room = shares[among & ~to_repair].max(initial=room)
    solution.stops[settled] = Stop.CONVERGED
    return settled


def _checked(gram: Gram, solution: Solution, tol: float, among: np.ndarray, repaired_errors: np.ndarray) -> Solution:
    """Note these problems' errors in the solution, and repair the far rows that may be on the wrong side."""
    targets = solution.targets(tol)
    far, far_errors = rounding.far_in_doubt(gram, solution, targets, among)
    usual_errors = rounding.usual_errors(gram, solution, targets, among & (repaired_errors == 0), stale=far)
    solution.errors[among] = np.maximum.reduce([usual_errors, far_errors, repaired_errors])[among]
    if len(far):
        return solution.refreshed()
    return solution


def _repaired(gram: Gram, solution: Solution, tol: float, among: np.ndarray) -> Solution:
    """Compute in float64 the entries of the gradient that these problems' errors could matter to."""
    doubtful = rounding.in_doubt(solution, solution.targets(tol)) & solution.dual.spread(among)
    rounding.repair(gram, solution, np.flatnonzero(doubtful))
    solution.errors[among] = 0
    return solution.refreshed()
