"""SMO's steps within one working set, whose kernel values are gathered so that they stay in the first cache.

Pairs are found by the second-order rule of Fan, Chen and Lin (2005). Both searches of a step are integer maxima,
which vectorise: a positive float32 score orders as its bits do, and the variable's number rides in the lowest bits.
"""

import numpy as np

from mercer.runtime.compiled import inner_loop

_NUMBER = (1 << 12) - 1  # the bits that hold a variable's place in its working set
_SNAP = 1 - 1e-12  # a step this close to a bound lands on it
_FLATTEST_SINGLE, _FLATTEST_DOUBLE = 1e-7, 1e-15  # of the largest value: a smaller curvature is rounding
_TINY_SINGLE, _TINY_DOUBLE = 1e-30, 1e-100  # values whose reciprocals are still far from overflow

# Rows of `block`: each variable's number, its column of the matrix, and the row of `work` that holds its values.
_VARIABLE, _COLUMN, _PLACE = range(3)
# Rows of `work`, in the precision of the matrix: the reduced gradient; 0, or an infinity where a variable cannot rise
# or fall; the diagonal; each group's best riser; numbers on their way to this precision; then rows of the block.
_GRADIENT, _RISE, _FALL, _DIAG, _BEST, _CAST, VALUES = range(7)


@inner_loop
def _gather(
    matrix: np.ndarray, slots: np.ndarray, block: np.ndarray, work: np.ndarray, n: int, i: int, end: int
) -> int:
    """Copy row i of the block to work[end], unless it has a place already. Return the new end."""
    if block[_PLACE, i] >= 0:
        return end
    slot, block[_PLACE, i] = slots[block[_VARIABLE, i]], end
    for u in range(np.uint64(n)):
        work[end, u] = matrix[slot, np.uint64(block[_COLUMN, u])]
    return end + 1


@inner_loop
def solve_working_set(
    matrix: np.ndarray,
    slots: np.ndarray,
    columns: np.ndarray,
    gradient: np.ndarray,
    beta: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    whole_split: int,
    first_threshold: float,
    second_threshold: float,
    violation: float,
    target: float,
    max_steps: int,
    n: int,
    block: np.ndarray,
    work: np.ndarray,
) -> int:
    """Lower the violation among the n variables in `block` to `target`, updating `beta`; return the steps taken."""
    split, largest, end = 0, _TINY_DOUBLE, np.int64(VALUES)
    work[_BEST, 0] = work[_BEST, 1] = -1
    for u in range(n):
        t = block[_VARIABLE, u]
        group = int(t >= whole_split)
        split += 1 - group
        block[_COLUMN, u], block[_PLACE, u] = columns[t], -1
        work[_GRADIENT, u] = gradient[t] + (second_threshold if group else first_threshold)
        work[_RISE, u] = 0.0 if beta[t] < hi[t] else -np.inf
        work[_FALL, u] = 0.0 if beta[t] > lo[t] else np.inf
        work[_DIAG, u] = matrix[slots[t], columns[t]]
        size = abs(work[_DIAG, u]) or abs(matrix[slots[t], block[_COLUMN, 0]])
        largest = size if size > largest else largest
        best = int(work[_BEST, group])
        if beta[t] < hi[t] and (best < 0 or work[_GRADIENT, u] < work[_GRADIENT, best]):
            work[_BEST, group] = u
    single = matrix.itemsize == 4
    work[_CAST, 0] = 1 / violation
    work[_CAST, 1] = 1 / (_TINY_SINGLE if single and largest < _TINY_SINGLE else largest)
    per_gradient, per_value = work[_CAST, 0], work[_CAST, 1]
    flattest = np.float32(_FLATTEST_SINGLE if single else _FLATTEST_DOUBLE)
    enough = np.float32(target / violation).view(np.int32)

    for steps in range(max_steps):
        i, best_key, widest = 0, np.int32(0), np.int32(0)
        for group in range(2):
            riser = int(work[_BEST, group])
            if riser < 0:
                continue
            end = _gather(matrix, slots, block, work, n, riser, end)
            own_gradient, own_diag = work[_GRADIENT, riser], work[_DIAG, riser]
            row, key = block[_PLACE, riser], np.int32(0)
            for v in range(np.uint64(split if group else 0), np.uint64(n if group else split)):
                slope = np.float32((work[_GRADIENT, v] - own_gradient - work[_FALL, v]) * per_gradient)
                curvature = np.float32((own_diag + work[_DIAG, v] - work[row, v] - work[row, v]) * per_value)
                score = np.float32(slope * abs(slope) / (curvature if curvature > flattest else flattest))
                widest = max(widest, slope.view(np.int32))
                key = max(key, np.int32((score.view(np.int32) & ~_NUMBER) | np.int32(v)))
            if key > best_key:
                i, best_key = riser, key
        if widest <= enough or best_key <= _NUMBER:
            return steps

        j = int(best_key & _NUMBER)
        end = _gather(matrix, slots, block, work, n, j, end)
        up, down, up_row, down_row = block[_VARIABLE, i], block[_VARIABLE, j], block[_PLACE, i], block[_PLACE, j]
        divisor = np.float64(work[_DIAG, i]) + work[_DIAG, j] - work[up_row, j] - work[up_row, j]
        divisor = divisor if divisor > flattest * largest else flattest * largest
        step = (work[_GRADIENT, j] - work[_GRADIENT, i]) / divisor
        headroom, legroom = hi[up] - beta[up], beta[down] - lo[down]
        step = step if step < headroom else headroom
        step = step if step < legroom else legroom
        beta[up] = hi[up] if step >= headroom * _SNAP else beta[up] + step
        beta[down] = lo[down] if step >= legroom * _SNAP else beta[down] - step
        work[_RISE, i], work[_FALL, i] = 0.0 if beta[up] < hi[up] else -np.inf, 0.0
        work[_RISE, j], work[_FALL, j] = 0.0, 0.0 if beta[down] > lo[down] else np.inf

        work[_CAST, 0] = step
        length = work[_CAST, 0]
        for group in range(2):
            # Scores are measured from a variable known to be able to rise, which keeps them small and exact.
            known = j if int(j >= split) == group else int(work[_BEST, group])
            base = work[_GRADIENT, known] + length * (work[up_row, known] - work[down_row, known])
            key = np.int32(known if known > 0 else 0)
            for v in range(np.uint64(split if group else 0), np.uint64(n if group else split)):
                value = work[_GRADIENT, v] + length * (work[up_row, v] - work[down_row, v])
                work[_GRADIENT, v] = value
                score = np.float32((base - value + work[_RISE, v]) * per_gradient)
                key = max(key, np.int32((score.view(np.int32) & ~_NUMBER) | np.int32(v)))
            if known >= 0:
                work[_BEST, group] = key & _NUMBER
    return max_steps
