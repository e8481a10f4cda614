"""SMO's steps within one working set, whose kernel values lie in a block of their own.

Pairs are found by the second-order rule of Fan, Chen and Lin (2005). Both searches of a step are integer maxima,
which vectorise: a positive float32 orders as its bits do, and the variable's number rides in the lowest bits. Those
bits are also nearly its logarithm, so slope² / curvature needs no division.
"""

from typing import NamedTuple

import numpy as np

from mercer.runtime.compiled import inner_loop
from mercer.runtime.native import aligned, widest_vectors
from mercer.solvers.svm.kernel_rows import STRIDE, KernelRows, gather, padded

_NUMBER = (1 << 12) - 1  # the bits that hold a variable's place in its working set
_SNAP = 1 - 1e-12  # a step this close to a bound lands on it
_FLATTEST_SINGLE, _FLATTEST_DOUBLE = 1e-7, 1e-15  # of the largest value: a smaller curvature is rounding
_TINY_SINGLE, _TINY_DOUBLE = 1e-30, 1e-100  # values whose reciprocals are still far from overflow
ROUNDED = 16
"""A set is filled up to a multiple of this with variables that cannot move, so that vector loops leave no rest."""
# Rows of `work`, in the precision of the matrix: the reduced gradient; 0, or an infinity where a variable cannot rise
# or fall; the diagonal; and numbers on their way to this precision.
_GRADIENT, _RISE, _FALL, _DIAG, _CAST = range(_WORK := 5)


class WorkingSet(NamedTuple):
    chosen: np.ndarray
    columns: np.ndarray
    waiting: np.ndarray
    """The slot from which a row of the block has yet to be read, or −1."""
    block: np.ndarray
    work: np.ndarray


def allocate_set(most: int, dtype: np.dtype) -> WorkingSet:
    size = -(-most // ROUNDED) * ROUNDED
    (chosen, columns, waiting), numbers = np.empty((3, size), np.int64), aligned(size * (size + _WORK), dtype)
    return WorkingSet(chosen, columns, waiting, numbers[: size * size], numbers[size * size :].reshape(_WORK, size))


@inner_loop
def _fetch(rows: KernelRows, working: WorkingSet, i: int, row: np.ndarray) -> None:
    gather(rows.matrix, working.waiting[i] * rows.state[STRIDE], working.columns[: len(row)], row)
    working.waiting[i] = -1


@inner_loop
def _entry(rows: KernelRows, working: WorkingSet, i: int, j: int, n: int) -> float:
    slot = working.waiting[i]
    return (
        rows.matrix[slot * rows.state[STRIDE] + working.columns[j]] if slot >= 0 else working.block[i * padded(n) + j]
    )


@inner_loop
def solve_working_set(
    rows: KernelRows,
    working: WorkingSet,
    n: int,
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
) -> int:
    """Lower the violation among the first n chosen variables to `target`, updating `beta`; return the steps taken."""
    widest_vectors()
    work, chosen, end = working.work, working.chosen, -(-n // ROUNDED) * ROUNDED
    block, waiting, stride = working.block, working.waiting, padded(end)
    reduced, rise, fall, diag, cast = work[_GRADIENT], work[_RISE], work[_FALL], work[_DIAG], work[_CAST]
    split, largest, first_best, second_best = 0, _TINY_DOUBLE, -1, -1
    for u in range(n):
        t = chosen[u]
        split += t < whole_split
        reduced[u] = gradient[t] + (first_threshold if t < whole_split else second_threshold)
        rise[u], fall[u] = 0.0 if beta[t] < hi[t] else -np.inf, 0.0 if beta[t] > lo[t] else np.inf
        diag[u] = _entry(rows, working, u, u, end)
        largest = max(largest, abs(diag[u]) or abs(_entry(rows, working, u, 0, end)))
        best = first_best if t < whole_split else second_best
        if beta[t] < hi[t] and (best < 0 or reduced[u] < reduced[best]):
            first_best, second_best = (u, second_best) if t < whole_split else (first_best, u)
    for u in range(n, end):
        reduced[u], rise[u], fall[u], diag[u] = 0, -np.inf, np.inf, 0
    split = end if split == n else split
    single = cast.itemsize == 4
    cast[0], cast[1] = 1 / violation, 1 / (_TINY_SINGLE if single and largest < _TINY_SINGLE else largest)
    per_gradient, per_value = cast[0], cast[1]
    flattest = np.float32(_FLATTEST_SINGLE if single else _FLATTEST_DOUBLE)
    enough, flattest_bits = np.float32(target / violation).view(np.int32), flattest.view(np.int32)

    for steps in range(max_steps):
        i, best_key, widest = 0, np.int32(0), np.int32(0)
        for group in range(2):
            riser = second_best if group else first_best
            if riser < 0:
                continue
            row = block[riser * stride :][:end]
            if waiting[riser] >= 0:
                _fetch(rows, working, riser, row)
            own_gradient, own_diag, key = reduced[riser], diag[riser], np.int32(0)
            for v in range(np.uint32(split if group else 0), np.uint32(end if group else split)):
                slope = np.float32((reduced[v] - own_gradient - fall[v]) * per_gradient).view(np.int32)
                curvature = np.float32((own_diag + diag[v] - row[v] - row[v]) * per_value).view(np.int32)
                score = np.int32(max(slope, np.int32(0)) - (max(curvature, flattest_bits) >> 1))
                widest, key = max(widest, slope), max(key, np.int32((score & ~_NUMBER) | np.int32(v)))
            if key > best_key:
                i, best_key = riser, key
        if widest <= enough or best_key <= _NUMBER:
            return steps

        j = int(best_key & _NUMBER)
        up, down, up_row, down_row = chosen[i], chosen[j], block[i * stride :][:end], block[j * stride :][:end]
        if waiting[j] >= 0:
            _fetch(rows, working, j, down_row)
        divisor = np.float64(diag[i]) + diag[j] - up_row[j] - up_row[j]
        divisor = divisor if divisor > flattest * largest else flattest * largest
        step = (reduced[j] - reduced[i]) / divisor
        headroom, legroom = hi[up] - beta[up], beta[down] - lo[down]
        step = step if step < headroom else headroom
        step = step if step < legroom else legroom
        beta[up] = hi[up] if step >= headroom * _SNAP else beta[up] + step
        beta[down] = lo[down] if step >= legroom * _SNAP else beta[down] - step
        rise[i], fall[i] = 0.0 if beta[up] < hi[up] else -np.inf, 0.0
        rise[j], fall[j] = 0.0, 0.0 if beta[down] > lo[down] else np.inf

        cast[0] = step
        length = cast[0]
        for group in range(2 if split < end else 1):
            # Scores are measured from a variable known to be able to rise, which keeps them small and exact.
            known = j if int(j >= split) == group else second_best if group else first_best
            base = reduced[known] + length * (up_row[known] - down_row[known])
            key = np.int32(known if known > 0 else 0)
            for v in range(np.uint32(split if group else 0), np.uint32(end if group else split)):
                value = reduced[v] + length * (up_row[v] - down_row[v])
                reduced[v] = value
                score = np.float32((base - value + rise[v]) * per_gradient).view(np.int32)
                key = max(key, np.int32((score & ~_NUMBER) | np.int32(v)))
            if known >= 0:
                best = int(key & _NUMBER)
                first_best, second_best = (first_best, best) if group else (best, second_best)
    return max_steps
