"""Sequential minimal optimisation on a dense block, with the second-order choice of Fan, Chen and Lin (2005).

Both searches of a step are integer maxima, which vectorise: a positive float32 score orders as its bits do, and
the variable's number rides in the lowest bits.
"""

import numpy as np

from mercer.compiled import loop

MAX_VARIABLES = 1 << 12
_NUMBER = MAX_VARIABLES - 1
_SNAP = 1 - 1e-12  # a step this close to a bound lands on it


@loop
def survey(
    pull: np.ndarray, beta: np.ndarray, lo: np.ndarray, hi: np.ndarray, split: int, tol: float, least_margin: float
) -> tuple[float, float, float, float]:
    """The violation, the violation to aim for, and an estimate of each group's threshold."""
    violation, first, second = 0.0, 0.0, 0.0
    for group in range(2):
        top, bottom = -np.inf, np.inf
        for t in range(np.uint64(split if group else 0), np.uint64(len(pull) if group else split)):
            rising = pull[t] if beta[t] < hi[t] else -np.inf
            falling = pull[t] if beta[t] > lo[t] else np.inf
            top = rising if rising > top else top
            bottom = falling if falling < bottom else bottom
        if top - bottom > violation:
            violation = top - bottom
        first, second = second, bottom if top == -np.inf else top if bottom == np.inf else (top + bottom) / 2
    if least_margin:
        margin = (second - first) / 2
        tol = tol * margin if margin > least_margin else least_margin
    return violation, tol, first, second


@loop
def descend(
    K: np.ndarray,
    pull: np.ndarray,
    beta: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    split: int,
    target: float,
    max_steps: int,
    work: np.ndarray,
) -> int:
    """Lower the violation to `target`, updating `beta` and `pull`, and return the number of steps.

    `work` is 6 × len(beta), in the precision of K. K may be larger than the problem.
    """
    n = len(beta)
    violation, _, first_centre, second_centre = survey(pull, beta, lo, hi, split, 0.0, 0.0)
    if not violation > target:
        return 0
    # Rows of `work`: the centred pull; 0, or an infinity where a variable cannot rise or fall; the diagonal;
    # each group's best riser; and numbers on their way to K's precision.
    PULL, RISE, FALL, DIAG, BEST, CAST = 0, 1, 2, 3, 4, 5
    largest = 1e-100
    work[BEST, 0] = work[BEST, 1] = -1
    for t in range(n):
        group = int(t >= split)
        work[PULL, t] = pull[t] - (second_centre if group else first_centre)
        work[RISE, t] = 0.0 if beta[t] < hi[t] else -np.inf
        work[FALL, t] = 0.0 if beta[t] > lo[t] else np.inf
        work[DIAG, t] = K[t, t]
        largest = max(largest, abs(K[t, t]), abs(K[0, t]))
        if beta[t] < hi[t] and (work[BEST, group] < 0 or pull[t] > pull[int(work[BEST, group])]):
            work[BEST, group] = t
    work[CAST, 0], work[CAST, 1] = 1 / violation, 1 / max(largest, 1e-30 if K.itemsize == 4 else 0.0)
    per_pull, per_value = work[CAST, 0], work[CAST, 1]
    flattest = np.float32(1e-7 if K.itemsize == 4 else 1e-15)
    enough = np.float32(target / violation).view(np.int32)

    steps = 0
    while steps < max_steps:
        i, best, widest = 0, np.int32(0), np.int32(0)
        for group in range(2):
            riser = int(work[BEST, group])
            if riser < 0:
                continue
            own_pull, own_diag, key = work[PULL, riser], work[DIAG, riser], np.int32(0)
            for u in range(np.uint64(split if group else 0), np.uint64(n if group else split)):
                slope = np.float32((own_pull - work[PULL, u] - work[FALL, u]) * per_pull)
                curvature = np.float32((own_diag + work[DIAG, u] - K[riser, u] - K[riser, u]) * per_value)
                score = np.float32(slope * abs(slope) / (curvature if curvature > flattest else flattest))
                widest = max(widest, slope.view(np.int32))
                key = max(key, np.int32((score.view(np.int32) & ~_NUMBER) | np.int32(u)))
            if key > best:
                i, best = riser, key
        if widest <= enough or best <= _NUMBER:
            break
        steps += 1

        j = best & _NUMBER
        bend = max(np.float64(K[i, i]) + K[j, j] - K[i, j] - K[i, j], flattest * largest)
        headroom, legroom = hi[i] - beta[i], beta[j] - lo[j]
        step = min((work[PULL, i] - work[PULL, j]) / bend, headroom, legroom)
        beta[i] = hi[i] if step >= headroom * _SNAP else beta[i] + step
        beta[j] = lo[j] if step >= legroom * _SNAP else beta[j] - step
        work[RISE, i], work[FALL, i] = 0.0 if beta[i] < hi[i] else -np.inf, 0.0
        work[RISE, j], work[FALL, j] = 0.0, 0.0 if beta[j] > lo[j] else np.inf

        work[CAST, 0] = step
        length = work[CAST, 0]
        for group in range(2):
            # Scores are measured from a variable known to be able to rise, which keeps them small and exact.
            known = j if int(j >= split) == group else int(work[BEST, group])
            base = work[PULL, known] - length * (K[i, known] - K[j, known])
            key = np.int32(max(known, 0))
            for u in range(np.uint64(split if group else 0), np.uint64(n if group else split)):
                value = work[PULL, u] - length * (K[i, u] - K[j, u])
                work[PULL, u] = value
                score = np.float32((value - base + work[RISE, u]) * per_pull)
                key = max(key, np.int32((score.view(np.int32) & ~_NUMBER) | np.int32(u)))
            if known >= 0:
                work[BEST, group] = key & _NUMBER

    for t in range(n):
        pull[t] = work[PULL, t] + (second_centre if t >= split else first_centre)
    return steps


@loop
def descend_all(
    matrix: np.ndarray,
    rows: np.ndarray,
    pull: np.ndarray,
    beta: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    edges: np.ndarray,
    n_groups: int,
    tol: float,
    least_margin: float,
    max_steps: int,
    K: np.ndarray,
    work: np.ndarray,
    steps: np.ndarray,
    solved: np.ndarray,
) -> None:
    """Small problems on one matrix, in one call. `pull` comes in as −q; K and `work` fit the largest problem."""
    for p in range(len(steps)):
        first, last = edges[p * n_groups], edges[(p + 1) * n_groups]
        split = edges[p * n_groups + 1] - first
        v, b, low, high = pull[first:last], beta[first:last], lo[first:last], hi[first:last]
        for i in range(last - first):
            row = rows[first + i]
            for j in range(np.uint64(last - first)):
                K[i, j] = matrix[row, np.uint64(rows[np.uint64(first) + j])]
            if b[i]:
                for j in range(np.uint64(last - first)):
                    v[j] -= b[i] * K[i, j]
        while True:
            violation, target, _, _ = survey(v, b, low, high, split, tol, least_margin)
            solved[p] = violation <= target
            aim = max(0.95 * target, 1e-3 * violation)
            taken = 0 if solved[p] else descend(K, v, b, low, high, split, aim, max_steps - steps[p], work)
            if not taken:
                break
            steps[p] += taken
