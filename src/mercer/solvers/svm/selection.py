"""How far one problem is from its optimum, and which variables to work on next.

Every pass over all variables works on integers that order as the floats do, since those loops vectorise.
"""

from typing import Any

import numpy as np

from mercer.runtime.compiled import inner_loop, loop
from mercer.runtime.native import widest_vectors
from mercer.solvers.svm.dual import target_violation

_FRESH, _KEPT = 1, 2  # marks of the variables in a working set
_MAGNITUDE, _INFINITY = (1 << 63) - 1, 0x7FF << 52  # bits of a float64
_RANK_BITS = 16  # those of a positive float32 that make a rank: its exponent, and eight more
_UNRANKED = (1 << _RANK_BITS) - 1

_target_violation = inner_loop(target_violation)


@inner_loop
def _ordered(bits: int) -> int:
    """It is its own inverse."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@loop
def kkt_violation(
    gradient: np.ndarray, beta: np.ndarray, lo: np.ndarray, hi: np.ndarray, split: int, tol: float, least_margin: float
) -> tuple[float, float, float, float]:
    """The violation, the violation that `tol` allows, and an estimate of each group's threshold."""
    widest_vectors()
    violation, first, second = 0.0, 0.0, 0.0
    for group in range(2):
        least, most = _INFINITY, ~_INFINITY
        for t in range(np.uint64(split if group else 0), np.uint64(len(gradient) if group else split)):
            key = _ordered(np.float64(gradient[t]).view(np.int64))
            least = min(least, key if beta[t] < hi[t] else _INFINITY)
            most = max(most, key if beta[t] > lo[t] else ~_INFINITY)
        low, high = np.int64(_ordered(least)).view(np.float64), np.int64(_ordered(most)).view(np.float64)
        if high - low > violation:
            violation = high - low
        first, second = second, -(high if low == np.inf else low if high == -np.inf else (low + high) / 2)
    if least_margin:
        # The estimate of the margin may be too wide by half the violation that is left.
        tol = _target_violation(tol / (1 + tol / 2), (second - first) / 2, least_margin)
    return violation, tol, first, second


@loop
def select_working_set(
    gradient: np.ndarray,
    beta: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    split: int,
    first_threshold: float,
    second_threshold: float,
    violation: float,
    most_kept: int,
    least_fresh: int,
    marks: np.ndarray,
    ranks: np.ndarray,
    chosen: np.ndarray,
) -> int:
    """Write the set to `chosen`, in ascending order, and return its size. `marks` remembers it for the next call.

    The set is the free variables, which stop undoing each other's steps when they are together, and at least as
    many of those with the steepest gradient each way. If the free ones are too many, the newest have first claim.
    """
    widest_vectors()
    n, free, size = len(beta), 0, 0
    for t in range(n):
        free += (beta[t] > lo[t]) & (beta[t] < hi[t])
    fresh = max(min(free, most_kept), least_fresh)
    if n <= min(free, most_kept) + fresh:
        for t in range(n):
            marks[t], chosen[size] = _KEPT, t
            size += lo[t] < hi[t]
        return size
    rising, falling, per_violation = ranks[0], ranks[1], 1 / violation
    for group in range(2 if split < n else 1):
        start, stop = np.uint64(split if group else 0), np.uint64(n if group else split)
        threshold, count = second_threshold if group else first_threshold, fresh // (4 if split < n else 2)
        for t in range(start, stop):
            rises, falls, reduced = beta[t] < hi[t], beta[t] > lo[t], (gradient[t] + threshold) * per_violation
            kept = rises & falls & ((free <= most_kept) | (marks[t] == _FRESH))
            marks[t] = kept * _KEPT
            rising[t], falling[t] = _rank(0.5 + reduced, rises & ~kept), _rank(0.5 - reduced, falls & ~kept)
        last_riser, rising_ties = _cut(rising[start:stop], count)
        last_faller, falling_ties = _cut(falling[start:stop], count)
        for t in range(start, stop):
            up, down = rising[t], falling[t]
            if (marks[t] != 0) | (up <= last_riser) | (down <= last_faller):
                rising_ties, falling_ties = rising_ties - (up == last_riser), falling_ties - (down == last_faller)
                new = (up + (rising_ties < 0) <= last_riser) | (down + (falling_ties < 0) <= last_faller)
                marks[t], chosen[size] = marks[t] + new * _FRESH, t
                size += marks[t] != 0
    return size


@inner_loop
def _rank(shortfall: float, eligible: bool) -> int:
    """`shortfall` is how far behind the steepest a variable is, in violations."""
    bits: Any = np.float32(shortfall).view(np.int32)
    rank = min(max(bits, 0) >> (31 - _RANK_BITS), _UNRANKED - 1)
    return rank if eligible else _UNRANKED


@inner_loop
def _cut(ranks: np.ndarray, count: int) -> tuple[int, int]:
    """The rank of the last among the first `count`, by bisection; and how many of that rank are among them."""
    widest_vectors()
    last, before = 0, 0
    for bit in range(_RANK_BITS - 1, -1, -1):
        trial, lower = np.uint16(min(last + (1 << bit), _UNRANKED - 1)), np.int32(0)
        for t in range(len(ranks)):
            lower = np.int32(lower + (ranks[t] < trial))
        if lower < count:
            last, before = int(trial), int(lower)
    return last, count - before
