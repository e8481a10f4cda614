"""Newton steps on the free variables of a dense block, for problems on which SMO crawls.

The *basis* is a set of free variables with a Cholesky factor R'R of their block. Each step moves them all to
their joint optimum, or until one meets a bound and leaves; then the worst violator enters. The number of steps
does not depend on the conditioning, so a huge C or a kernel of low rank does no harm. A constant added within each
group changes nothing, since the sums are fixed, and keeps the block regular wherever the problem is.
"""

import numpy as np
from scipy.linalg.lapack import dpstrf

from mercer.runtime.compiled import inner_reduction, reduction
from mercer.runtime.threads import checkpoint

_INDEPENDENT = 1e-12  # the least relative pivot with which a variable starts in the basis
_LEAST_PIVOT = 1e-14  # relative: what a dependent variable is given in place of 0
_WORK_PER_CALL = 1e8  # multiply-adds, about 0.05 s
_WORK_PER_VALUE, _BASIS_GROWTH = 4, 100  # for each kernel value of the basis, which may grow by this many in a call


def descend(
    K: np.ndarray,
    gradient: np.ndarray,
    beta: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    split: int,
    target: float,
    max_steps: int,
) -> int:
    """Lower the violation to `target`, updating `beta` and `gradient`, and return the number of steps."""
    n = len(beta)
    diagonal = np.abs(K.diagonal())
    lift = float(np.median(diagonal) or diagonal.max() or 1)
    R, basis, size = np.empty((n, n)), np.empty(n, np.int64), 0
    free = np.flatnonzero((beta > lo) & (beta < hi))
    if len(free):
        scale, first_group = np.sqrt(diagonal[free] + lift), free < split
        block = (K[np.ix_(free, free)] + lift * np.equal.outer(first_group, first_group)) / np.outer(scale, scale)
        factor, order, size, _ = dpstrf(block.T, tol=_INDEPENDENT, overwrite_a=True)
        order = order[:size] - 1
        R[:size, :size], basis[:size] = factor[:size, :size] * scale[order], free[order]
    work, steps = np.empty((5, n)), 0
    while steps < max_steps:
        checkpoint()
        batch = min(max_steps - steps, 2 + int(_WORK_PER_CALL / (_WORK_PER_VALUE * n * (size + _BASIS_GROWTH))))
        taken, size = _pivot(K, gradient, beta, lo, hi, split, target, batch, lift, R, basis, size, work)
        steps += taken
        if taken < batch:
            break
    return steps


@reduction
def _pivot(
    K: np.ndarray,
    gradient: np.ndarray,
    beta: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    split: int,
    target: float,
    max_steps: int,
    lift: float,
    R: np.ndarray,
    basis: np.ndarray,
    size: int,
    work: np.ndarray,
) -> tuple[int, int]:
    direction, change = work[0], work[4]
    n, settled = len(beta), False
    for steps in range(max_steps):
        violation, entering = _worst_violator(gradient, beta, lo, hi, split, basis, size)
        if not violation > target:
            return steps, size
        if settled and entering >= 0:
            _enter(K, split, lift, R, basis, size, entering, work[1])
            size += 1
        _newton(gradient, split, R, basis, size, work)

        for t in range(n):
            change[t] = 0
        for k in range(size):
            row, weight = basis[k], direction[k]
            for t in range(n):
                change[t] += weight * K[row, t]
        slope, curvature, room, blocker = 0.0, 0.0, np.inf, -1
        for k in range(size):
            t = basis[k]
            slope += direction[k] * work[3, k]
            curvature += direction[k] * change[t]
            if direction[k]:
                reach = ((hi[t] if direction[k] > 0 else lo[t]) - beta[t]) / direction[k]
                if reach < room:
                    room, blocker = reach, k
        if blocker < 0 or not slope > 0:
            settled = True
            continue
        # R may stand for a slightly different matrix; the length is exact for K itself, so the objective falls.
        settled = slope < room * curvature
        length = slope / curvature if settled else room
        for k in range(size):
            t = basis[k]
            beta[t] = min(max(beta[t] + length * direction[k], lo[t]), hi[t])
        for t in range(n):
            gradient[t] += length * change[t]
        if not settled:
            t = basis[blocker]
            beta[t] = hi[t] if direction[blocker] > 0 else lo[t]
            _leave(R, basis, size, blocker)
            size -= 1
    return max_steps, size


@inner_reduction
def _worst_violator(
    gradient: np.ndarray, beta: np.ndarray, lo: np.ndarray, hi: np.ndarray, split: int, basis: np.ndarray, size: int
) -> tuple[float, int]:
    """The violation, and the variable whose gradient is farthest from the basis's; −1 if that is in the basis."""
    violation, entering = 0.0, -1
    for group in range(2):
        low, high, riser, faller = np.inf, -np.inf, -1, -1
        for t in range(split if group else 0, len(gradient) if group else split):
            if (gradient[t] if beta[t] < hi[t] else np.inf) < low:
                low, riser = gradient[t], t
            if (gradient[t] if beta[t] > lo[t] else -np.inf) > high:
                high, faller = gradient[t], t
        if high - low > violation:
            violation, level = high - low, high
            for k in range(size):
                if int(basis[k] >= split) == group:
                    level = gradient[basis[k]]
            entering = riser if level - low >= high - level else faller
    for k in range(size):
        if basis[k] == entering:
            return violation, -1
    return violation, entering


@inner_reduction
def _newton(gradient: np.ndarray, split: int, R: np.ndarray, basis: np.ndarray, size: int, work: np.ndarray) -> None:
    """Leave in work[0] the step to the basis's optimum with the sums fixed, and in work[3] the steepest descent."""
    step, first, second, centred = work[0], work[1], work[2], work[3]
    for k in range(size):
        centred[k] = -gradient[basis[k]]
    _centre(centred, split, basis, size)
    for k in range(size):
        step[k], first[k], second[k] = centred[k], basis[k] < split, basis[k] >= split
    ff, fs, ss, fz, sz = 0.0, 0.0, 0.0, 0.0, 0.0
    for k in range(size):
        z, f, s = step[k] / R[k, k], first[k] / R[k, k], second[k] / R[k, k]
        step[k], first[k], second[k] = z, f, s
        ff, fs, ss, fz, sz = ff + f * f, fs + f * s, ss + s * s, fz + f * z, sz + s * z
        for j in range(np.uint64(k + 1), np.uint64(size)):
            step[j] -= z * R[k, j]
            first[j] -= f * R[k, j]
            second[j] -= s * R[k, j]
    ff, ss = ff if ff else 1.0, ss if ss else 1.0  # a group with nobody in the basis has no multiplier
    determinant = ff * ss - fs * fs
    first_shift, second_shift = (fz * ss - sz * fs) / determinant, (sz * ff - fz * fs) / determinant
    for k in range(size - 1, -1, -1):
        total = step[k] - first_shift * first[k] - second_shift * second[k]
        for j in range(np.uint64(k + 1), np.uint64(size)):
            total -= R[k, j] * step[j]
        step[k] = total / R[k, k]
    _centre(step, split, basis, size)


@inner_reduction
def _centre(values: np.ndarray, split: int, basis: np.ndarray, size: int) -> None:
    first_sum, second_sum, firsts = 0.0, 0.0, 0
    for k in range(size):
        if basis[k] < split:
            first_sum, firsts = first_sum + values[k], firsts + 1
        else:
            second_sum += values[k]
    for k in range(size):
        values[k] -= first_sum / firsts if basis[k] < split else second_sum / (size - firsts)


@inner_reduction
def _enter(
    K: np.ndarray, split: int, lift: float, R: np.ndarray, basis: np.ndarray, size: int, new: int, column: np.ndarray
) -> None:
    for k in range(size):
        column[k] = K[new, basis[k]] + (lift if (basis[k] < split) == (new < split) else 0.0)
    pivot = K[new, new] + lift
    for k in range(size):
        entry = column[k] / R[k, k]
        R[k, size] = entry
        pivot -= entry * entry
        for j in range(np.uint64(k + 1), np.uint64(size)):
            column[j] -= entry * R[k, j]
    # A dependent variable gets a tiny pivot. The step then runs along the flat direction until something leaves.
    R[size, size] = np.sqrt(max(pivot, _LEAST_PIVOT * (abs(K[new, new]) + lift)))
    basis[size] = new


@inner_reduction
def _leave(R: np.ndarray, basis: np.ndarray, size: int, place: int) -> None:
    one = np.uint64(1)
    for k in range(size):
        for j in range(np.uint64(max(place, k - 1)), np.uint64(size - 1)):
            R[k, j] = R[k, j + one]
    for k in range(place, size - 1):  # Givens rotations restore the triangle
        basis[k] = basis[k + 1]
        length = np.sqrt(R[k, k] ** 2 + R[k + 1, k] ** 2)
        cosine, sine = R[k, k] / length, R[k + 1, k] / length
        for j in range(np.uint64(k), np.uint64(size - 1)):
            R[k, j], R[k + 1, j] = cosine * R[k, j] + sine * R[k + 1, j], cosine * R[k + 1, j] - sine * R[k, j]
