"""Sequential minimal optimisation on kernel values that are in memory.

Each round selects a working set, takes steps within it, and then brings the whole gradient up to date in float64.
"""

import numpy as np

from mercer.gram.base import Held
from mercer.runtime.compiled import inner_loop, loop
from mercer.solvers.svm.dual import Dual
from mercer.solvers.svm.pair_steps import VALUES, solve_working_set
from mercer.solvers.svm.selection import kkt_violation, select_working_set

WORK_PER_CALL = 400_000_000
"""Steps times variables: a call with no more than this returns soon enough for Ctrl-C."""
OVERSHOOT = 0.95
"""Of the target: a working set is solved a little past it, or rounding would call for another round."""
FULL_GAIN = 1e-3
"""Of its first violation: how far a working set is solved when nothing outside it is likely to undo that."""
_SET_GAIN = 0.2  # the same for any other working set
_LEAST_FRESH = 128  # new variables in a working set: fewer would not repay an update of the whole gradient
_VARIABLES_PER_KEPT, _KEPT_RANGE = 12, (256, 1000)  # larger sets pay where that update is dear
_SPARE = 8  # places beyond a working set, which its selection and the rows of numbers write to
_UNROLLED = 4  # rows that the update adds at a time
_STRETCH_BITS = 6  # it takes or skips 2⁶ columns at a time


def descend(
    held: Held,
    dual: Dual,
    problems: slice,
    beta: np.ndarray,
    gradient: np.ndarray,
    origin: np.ndarray,
    tol: float,
    floor: float,
    max_steps: int,
) -> np.ndarray:
    """Improve some of the problems in place, until the violation is within `tol` or `floor`, and return their steps.

    `gradient` comes in as that of `origin`. Variables whose rows are not held must have no room to move.
    """
    edges = dual.edges[problems.start * dual.n_groups : problems.stop * dual.n_groups + 1]
    n, (_, width) = int((edges[dual.n_groups :: dual.n_groups] - edges[: -1 : dual.n_groups]).max()), held.matrix.shape
    kept = min(max(n // _VARIABLES_PER_KEPT, _KEPT_RANGE[0]), _KEPT_RANGE[1])
    size = min(n, 2 * kept) + _SPARE
    steps = np.zeros(problems.stop - problems.start, np.int64)
    _descend(
        *held,
        *(gradient, beta, origin, dual.lo, dual.hi, edges, dual.n_groups),
        *(float(tol), float(floor), float(dual.least_margin), int(max_steps), steps),
        np.empty((size + VALUES, size), held.matrix.dtype),
        np.empty((3, size), np.int64),
        np.empty(n, np.int8),
        np.empty(n + _UNROLLED, np.int64),
        np.empty(n + _UNROLLED, held.matrix.dtype),
        np.empty(width + size),
        np.empty((width >> _STRETCH_BITS) + 1, np.bool_),
        kept,
    )
    return steps


@loop
def _descend(
    matrix: np.ndarray,
    all_slots: np.ndarray,
    all_columns: np.ndarray,
    all_gradient: np.ndarray,
    all_beta: np.ndarray,
    all_origin: np.ndarray,
    all_lo: np.ndarray,
    all_hi: np.ndarray,
    edges: np.ndarray,
    n_groups: int,
    tol: float,
    floor: float,
    least_margin: float,
    max_steps: int,
    steps: np.ndarray,
    work: np.ndarray,
    block: np.ndarray,
    marks: np.ndarray,
    moved: np.ndarray,
    change: np.ndarray,
    sums: np.ndarray,
    wanted: np.ndarray,
    most_kept: int,
) -> None:
    fresh = np.int64(_LEAST_FRESH)  # as a literal it would have the selection compiled a second time
    for p in range(len(steps)):
        span = slice(edges[p * n_groups], edges[(p + 1) * n_groups])
        split = edges[p * n_groups + 1] - span.start
        slots, columns, gradient, beta = all_slots[span], all_columns[span], all_gradient[span], all_beta[span]
        origin, lo, hi = all_origin[span], all_lo[span], all_hi[span]
        for t in range(len(beta)):
            marks[t] = 0
        while True:
            _update_gradient(matrix, slots, columns, gradient, beta, origin, moved, change, sums, wanted)
            violation, target, first, second = kkt_violation(gradient, beta, lo, hi, split, tol, least_margin)
            target = target if target > floor else floor
            if violation <= target or steps[p] >= max_steps:
                break
            size = select_working_set(gradient, beta, lo, hi, split, most_kept, fresh, marks, block[0], sums)
            aim = violation * (FULL_GAIN if size == len(beta) else _SET_GAIN)
            aim = aim if aim > OVERSHOOT * target else OVERSHOOT * target
            state = gradient, beta, lo, hi, split, first, second, violation
            taken = solve_working_set(matrix, slots, columns, *state, aim, max_steps - steps[p], size, block, work)
            if not taken:
                break
            steps[p] += taken


@inner_loop
def _update_gradient(
    matrix: np.ndarray,
    slots: np.ndarray,
    columns: np.ndarray,
    gradient: np.ndarray,
    beta: np.ndarray,
    origin: np.ndarray,
    moved: np.ndarray,
    change: np.ndarray,
    sums: np.ndarray,
    wanted: np.ndarray,
) -> None:
    """Turn the gradient of `origin` into that of `beta`, and move `origin` there."""
    count = 0
    for stretch in range(len(wanted)):
        wanted[stretch] = False
    for t in range(len(beta)):
        moved[count], change[count] = slots[t], beta[t] - origin[t]
        count += beta[t] != origin[t]
        origin[t] = beta[t]
        wanted[columns[t] >> _STRETCH_BITS] = True
    while count & (_UNROLLED - 1):
        moved[count], change[count] = moved[0], 0
        count += 1
    first, width = 0, matrix.shape[1]
    while first < width:  # whole stretches of wanted columns, which is faster than picking them out
        last = first
        while last < width and wanted[last >> _STRETCH_BITS]:
            last += 1 << _STRETCH_BITS
        start, stop = np.uint64(first), np.uint64(last if last < width else width)
        for u in range(start, stop):
            sums[u] = 0
        for k in range(0, count if last > first else 0, _UNROLLED):
            r0, r1, r2, r3 = moved[k], moved[k + 1], moved[k + 2], moved[k + 3]
            c0, c1, c2, c3 = change[k], change[k + 1], change[k + 2], change[k + 3]
            for u in range(start, stop):
                sums[u] += c0 * matrix[r0, u] + c1 * matrix[r1, u] + c2 * matrix[r2, u] + c3 * matrix[r3, u]
        first = last + (1 << _STRETCH_BITS)
    for t in range(len(beta)):
        gradient[t] += sums[columns[t]]
