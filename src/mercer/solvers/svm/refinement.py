"""One problem solved to a true tolerance, although its gradient is kept with rounded kernel values.

After a start, each attempt descends to a little within the tolerance, and computes in double precision the gradient
of those far rows that may be on the wrong side. It then ends in the first way that applies:

1. Newton steps are due, or single precision has had its attempts: go on in double precision.
2. The violation and the error of the gradient are together within the tolerance: done.
3. The error is moderate: descend further, to leave room for it.
4. Otherwise, compute in double precision those entries that the error could matter to. Done if they pass.
   On a device, this takes the place of 2 and 3.
"""

from __future__ import annotations

import numpy as np

from mercer.gram.base import Gram, check_finite
from mercer.solvers.svm import rounding
from mercer.solvers.svm.coarse import start_coarsely
from mercer.solvers.svm.decomposition import Descent
from mercer.solvers.svm.dual import Dual, Stop
from mercer.solvers.svm.iterate import Iterate
from mercer.solvers.svm.rounding import HARMLESS, MODERATE

_GROWN = 1.05  # an error that is not this much over the room left for it would gain nothing from more steps
_ATTEMPTS, _SINGLE_ATTEMPTS = 5, 3  # each repair leaves a far smaller error, or it never will
_VALUES_PER_STEP, _MOST_EXTRA_STEPS = 1000, 1_000_000  # an SMO step takes as long as that many kernel values


def aim(tol: float, error: float = HARMLESS) -> float:
    """Where to stop, given the error as a share of `tol`. A violation is a difference, so the error counts twice."""
    return tol * (1 - 2 * error)


def solve_one(
    gram: Gram,
    dual: Dual,
    beta: np.ndarray,
    gradient: np.ndarray,
    origin: np.ndarray,
    descent: Descent,
    measured: float | None,
) -> tuple[Stop, float]:
    """Improve `beta` and `gradient` in place, and tell the error left in the entries that decide the violation.

    `gradient` comes in as that of `origin`. Its error on usual rows is `measured` once for each precision.
    """
    tol, point = float(descent.settings.tol), Iterate(gram, dual, beta, gradient)
    if not descent.steps or (state := point.optimality(tol)).violation > state.target:  # else it only awaits its check
        point = point._replace(gram=gram.cached())
    _start(point, origin, descent)
    room = HARMLESS  # the share of the tolerance that a descent leaves for the error
    error = 0.0  # what may be left in the entries that decide the violation
    for attempt in range(_ATTEMPTS):
        descent.run(point, aim(tol, room))
        check_finite(gradient)
        if point.single_precision and (descent.newton or attempt >= _SINGLE_ATTEMPTS):
            point, room, measured, error = point._replace(gram=gram.exact().cached()), HARMLESS, None, 0.0
            gradient[:] = dual.q + dual.product(gram.exact(), beta)
            continue
        state = point.optimality(tol)
        far, (far_error,) = rounding.far_in_doubt(*point, np.array(state.thresholds), np.array([state.target]))
        if measured is None:
            measured = float(rounding.measured_errors(*point, np.array([HARMLESS * state.target]), far)[0])
        else:
            rounding.repair(*point, far)
        if len(far):
            state = point.optimality(tol)
        error = max(measured, far_error)
        always = rounding.always_repaired(point.gram)
        if always or (state.violation + 2 * error > state.target and error > HARMLESS * state.target):
            if _GROWN * room < error / state.target < MODERATE and not (descent.stop or always):
                room = error / state.target
                continue
            doubtful = rounding.in_doubt(dual, beta, point.reduced_gradient(state.thresholds), state.target, error)
            rounding.repair(*point, np.flatnonzero(doubtful))
            state, error = point.optimality(tol), 0.0
        if state.violation + 2 * error <= state.target:
            return Stop.CONVERGED, error
        if descent.stop:
            break
    return descent.stop or Stop.ROUNDING, error


def _start(point: Iterate, origin: np.ndarray, descent: Descent) -> None:
    """Move to a coarse start if the problem is cold and large, or else bring the gradient to the given one."""
    gram, dual, beta, gradient = point
    if point.single_precision:  # Newton steps need the gradient anew in float64, so SMO gets that much time first
        descent.least_smo_steps += min(gram.n**2 // _VALUES_PER_STEP, _MOST_EXTRA_STEPS)
    cold = not origin.any() and not descent.steps and gram.held(dual.rows) is None
    if not (cold and start_coarsely(descent, point)):
        gradient += dual.product(gram, beta - origin)
    descent.gain = abs(beta @ (dual.q + gradient)) / 2
