"""How far one problem is from its optimum, and which variables to work on next."""

import numpy as np

from mercer.runtime.compiled import inner_loop, loop
from mercer.solvers.svm.dual import target_violation

_FRESH, _KEPT = 1, 2  # marks of the variables in a working set

_target_violation = inner_loop(target_violation)


@loop
def kkt_violation(
    gradient: np.ndarray, beta: np.ndarray, lo: np.ndarray, hi: np.ndarray, split: int, tol: float, least_margin: float
) -> tuple[float, float, float, float]:
    """The violation, the violation that `tol` allows, and an estimate of each group's threshold."""
    violation, first, second = 0.0, 0.0, 0.0
    for group in range(2):
        low, high = np.inf, -np.inf
        for t in range(np.uint64(split if group else 0), np.uint64(len(gradient) if group else split)):
            value = gradient[t]
            rising = value if beta[t] < hi[t] else np.inf
            falling = value if beta[t] > lo[t] else -np.inf
            low = rising if rising < low else low
            high = falling if falling > high else high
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
    most_kept: int,
    least_fresh: int,
    marks: np.ndarray,
    chosen: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Write the set to `chosen`, in ascending order, and return its size. `marks` remembers it for the next call.

    The set is the free variables, which stop undoing each other's steps when they are together, and at least as
    many of those with the steepest gradient each way. If the free ones are too many, the newest have first claim.
    """
    n, free, kept = len(beta), 0, 0
    for t in range(n):
        free += (beta[t] > lo[t]) & (beta[t] < hi[t])
    fresh = free if free < most_kept else most_kept
    whole = n <= fresh + (fresh if fresh > least_fresh else least_fresh)
    for t in range(n):
        keep = (beta[t] > lo[t]) & (beta[t] < hi[t]) & (kept < most_kept) & ((free <= most_kept) | (marks[t] == _FRESH))
        keep |= whole & (lo[t] < hi[t])
        marks[t] = keep * _KEPT
        kept += keep
    sides = 0 if whole else 4 if split < n else 2  # rising and falling, in each group
    for side in range(sides):
        count = (fresh if fresh > least_fresh else least_fresh) // sides
        bound, sign, least = lo if side & 1 else hi, 1.0 if side & 1 else -1.0, -np.inf
        for place in range(count + 1):  # a heap, with the least score on top
            scores[place], chosen[place] = least, -1
        for t in range(np.uint64(split if side > 1 else 0), np.uint64(n if side > 1 else split)):
            score = sign * gradient[t]
            if (score > least) & (beta[t] != bound[t]) & (marks[t] == 0):
                place, child = 0, 1
                while child < count:
                    child += (child + 1 < count) & (scores[child + 1] < scores[child])
                    if scores[child] >= score:
                        break
                    scores[place], chosen[place] = scores[child], chosen[child]
                    place, child = child, 2 * child + 1
                scores[place], chosen[place] = score, t
                least = scores[0]
        for place in range(count):
            if chosen[place] >= 0:
                marks[chosen[place]] = _FRESH
    size = 0
    for t in range(n):
        chosen[size] = t
        size += marks[t] != 0
    return size
