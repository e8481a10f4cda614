"""Sequential minimal optimisation on kernel values that are in memory, in blocks small enough for the first cache.

Each round picks a block of variables, takes steps within it by the second-order choice of Fan, Chen and Lin (2005),
and then brings every pull up to date in float64. Both searches of a step are integer maxima, which vectorise: a
positive float32 score orders as its bits do, and the variable's number rides in the lowest bits.
"""

import numpy as np

from mercer.gram.base import Held
from mercer.runtime.compiled import inner_loop, loop
from mercer.solvers.svm.dual import Dual

WORK_PER_CALL = 400_000_000
"""Steps times variables: a call with no more than this returns soon enough for Ctrl-C."""
_NUMBER = (1 << 12) - 1  # the bits that hold a variable's place in its block
_SNAP = 1 - 1e-12  # a step this close to a bound lands on it
_FRESH, _KEPT = 1, 2
_LEAST_FRESH = 128
_VARIABLES_PER_KEPT, _KEPT_RANGE = 12, (256, 1000)  # larger blocks pay where bringing all pulls up to date is dear
_BLOCK_GAIN = 0.2  # a block is solved to this share of the violation it starts with


def descend(
    held: Held,
    dual: Dual,
    problems: slice,
    beta: np.ndarray,
    pull: np.ndarray,
    origin: np.ndarray,
    tol: float,
    floor: float,
    max_steps: int,
) -> np.ndarray:
    """Improve some of the problems in place, until the violation is within `tol` or `floor`, and return their steps.

    `pull` comes in as that of `origin`. Variables whose rows are not held must have no room to move.
    """
    edges = dual.edges[problems.start * dual.n_groups : problems.stop * dual.n_groups + 1]
    n, (_, width) = int((edges[dual.n_groups :: dual.n_groups] - edges[: -1 : dual.n_groups]).max()), held.matrix.shape
    kept = min(max(n // _VARIABLES_PER_KEPT, _KEPT_RANGE[0]), _KEPT_RANGE[1])
    size = min(n, 2 * kept) + 8
    steps = np.zeros(problems.stop - problems.start, np.int64)
    _descend(
        *held,
        *(pull, beta, origin, dual.lo, dual.hi, edges, dual.n_groups),
        *(float(tol), float(floor), float(dual.least_margin), int(max_steps), steps),
        np.empty((size + 6, size), held.matrix.dtype),
        np.empty((3, size), np.int64),
        np.empty(n, np.int8),
        np.empty(n + 4, np.int64),
        np.empty(n + 4, held.matrix.dtype),
        np.empty(width + size),
        np.empty(width // 64 + 1, np.bool_),
        kept,
    )
    return steps


@loop
def _descend(
    matrix: np.ndarray,
    all_slots: np.ndarray,
    all_columns: np.ndarray,
    all_pull: np.ndarray,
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
    for p in range(len(steps)):
        span = slice(edges[p * n_groups], edges[(p + 1) * n_groups])
        split = edges[p * n_groups + 1] - span.start
        slots, columns, pull, beta = all_slots[span], all_columns[span], all_pull[span], all_beta[span]
        origin, lo, hi = all_origin[span], all_lo[span], all_hi[span]
        for t in range(len(beta)):
            marks[t] = 0
        while True:
            _catch_up(matrix, slots, columns, pull, beta, origin, moved, change, sums, wanted)
            violation, target, first, second = survey(pull, beta, lo, hi, split, tol, least_margin)
            target = target if target > floor else floor
            if violation <= target or steps[p] >= max_steps:
                break
            size = choose(pull, beta, lo, hi, split, most_kept, np.int64(_LEAST_FRESH), marks, block[0], sums)
            aim = violation * (1e-3 if size == len(beta) else _BLOCK_GAIN)
            aim = aim if aim > 0.95 * target else 0.95 * target
            state = pull, beta, lo, hi, split, first, second, violation
            taken = _solve_block(matrix, slots, columns, *state, aim, max_steps - steps[p], size, block, work)
            if not taken:
                break
            steps[p] += taken


@loop
def survey(
    pull: np.ndarray, beta: np.ndarray, lo: np.ndarray, hi: np.ndarray, split: int, tol: float, least_margin: float
) -> tuple[float, float, float, float]:
    """The violation, the violation to aim for, and an estimate of each group's threshold."""
    violation, first, second = 0.0, 0.0, 0.0
    for group in range(2):
        top, bottom = -np.inf, np.inf
        for t in range(np.uint64(split if group else 0), np.uint64(len(pull) if group else split)):
            value = pull[t]
            rising = value if beta[t] < hi[t] else -np.inf
            falling = value if beta[t] > lo[t] else np.inf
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
def choose(
    pull: np.ndarray,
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
    """Write a block to `chosen`, in ascending order, and return its size. `marks` remembers it for the next call.

    The block is the free variables, which stop undoing each other's steps when they are together, and at least as
    many of those that pull hardest each way. If the free ones are too many, the newest have first claim.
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
    sides = 0 if whole else 4 if split < n else 2
    for side in range(sides):
        count = (fresh if fresh > least_fresh else least_fresh) // sides
        bound, sign, least = lo if side & 1 else hi, -1.0 if side & 1 else 1.0, -np.inf
        for place in range(count + 1):  # a heap, with the least score on top
            scores[place], chosen[place] = least, -1
        for t in range(np.uint64(split if side > 1 else 0), np.uint64(n if side > 1 else split)):
            score = sign * pull[t]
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


@inner_loop
def _catch_up(
    matrix: np.ndarray,
    slots: np.ndarray,
    columns: np.ndarray,
    pull: np.ndarray,
    beta: np.ndarray,
    origin: np.ndarray,
    moved: np.ndarray,
    change: np.ndarray,
    sums: np.ndarray,
    wanted: np.ndarray,
) -> None:
    """Turn the pull of `origin` into that of `beta`, and move `origin` there."""
    count = 0
    for stretch in range(len(wanted)):
        wanted[stretch] = False
    for t in range(len(beta)):
        moved[count], change[count] = slots[t], beta[t] - origin[t]
        count += beta[t] != origin[t]
        origin[t] = beta[t]
        wanted[columns[t] >> 6] = True
    while count & 3:
        moved[count], change[count] = moved[0], 0
        count += 1
    first, width = 0, matrix.shape[1]
    while first < width:  # whole stretches of wanted columns, which is faster than picking them out
        last = first
        while last < width and wanted[last >> 6]:
            last += 64
        start, stop = np.uint64(first), np.uint64(last if last < width else width)
        for u in range(start, stop):
            sums[u] = 0
        for k in range(0, count if last > first else 0, 4):
            r0, r1, r2, r3 = moved[k], moved[k + 1], moved[k + 2], moved[k + 3]
            c0, c1, c2, c3 = change[k], change[k + 1], change[k + 2], change[k + 3]
            for u in range(start, stop):
                sums[u] += c0 * matrix[r0, u] + c1 * matrix[r1, u] + c2 * matrix[r2, u] + c3 * matrix[r3, u]
        first = last + 64
    for t in range(len(beta)):
        pull[t] -= sums[columns[t]]


# Rows of `block`: each variable's number, its column of the matrix, and the row of `work` that holds its values.
_VARIABLE, _COLUMN, _PLACE = range(3)
# Rows of `work`, in the precision of the matrix: the centred pull; 0, or an infinity where a variable cannot rise or
# fall; the diagonal; each group's best riser; numbers on their way to this precision; then rows of the block.
_PULL, _RISE, _FALL, _DIAG, _BEST, _CAST, _VALUES = range(7)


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
def _solve_block(
    matrix: np.ndarray,
    slots: np.ndarray,
    columns: np.ndarray,
    pull: np.ndarray,
    beta: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    whole_split: int,
    first_centre: float,
    second_centre: float,
    violation: float,
    target: float,
    max_steps: int,
    n: int,
    block: np.ndarray,
    work: np.ndarray,
) -> int:
    """Lower the violation among the block's n variables to `target`, updating `beta`; return the number of steps."""
    split, largest, end = 0, 1e-100, np.int64(_VALUES)
    work[_BEST, 0] = work[_BEST, 1] = -1
    for u in range(n):
        t = block[_VARIABLE, u]
        group = int(t >= whole_split)
        split += 1 - group
        block[_COLUMN, u], block[_PLACE, u] = columns[t], -1
        work[_PULL, u] = pull[t] - (second_centre if group else first_centre)
        work[_RISE, u] = 0.0 if beta[t] < hi[t] else -np.inf
        work[_FALL, u] = 0.0 if beta[t] > lo[t] else np.inf
        work[_DIAG, u] = matrix[slots[t], columns[t]]
        size = abs(work[_DIAG, u]) or abs(matrix[slots[t], block[_COLUMN, 0]])
        largest = size if size > largest else largest
        best = int(work[_BEST, group])
        if beta[t] < hi[t] and (best < 0 or work[_PULL, u] > work[_PULL, best]):
            work[_BEST, group] = u
    single = matrix.itemsize == 4
    work[_CAST, 0], work[_CAST, 1] = 1 / violation, 1e30 if single and largest < 1e-30 else 1 / largest
    per_pull, per_value = work[_CAST, 0], work[_CAST, 1]
    flattest = np.float32(1e-7 if single else 1e-15)
    enough = np.float32(target / violation).view(np.int32)

    for steps in range(max_steps):
        i, best_key, widest = 0, np.int32(0), np.int32(0)
        for group in range(2):
            riser = int(work[_BEST, group])
            if riser < 0:
                continue
            end = _gather(matrix, slots, block, work, n, riser, end)
            own_pull, own_diag, row, key = work[_PULL, riser], work[_DIAG, riser], block[_PLACE, riser], np.int32(0)
            for v in range(np.uint64(split if group else 0), np.uint64(n if group else split)):
                slope = np.float32((own_pull - work[_PULL, v] - work[_FALL, v]) * per_pull)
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
        bend = np.float64(work[_DIAG, i]) + work[_DIAG, j] - work[up_row, j] - work[up_row, j]
        step = (work[_PULL, i] - work[_PULL, j]) / (bend if bend > flattest * largest else flattest * largest)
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
            base = work[_PULL, known] - length * (work[up_row, known] - work[down_row, known])
            key = np.int32(known if known > 0 else 0)
            for v in range(np.uint64(split if group else 0), np.uint64(n if group else split)):
                value = work[_PULL, v] - length * (work[up_row, v] - work[down_row, v])
                work[_PULL, v] = value
                score = np.float32((value - base + work[_RISE, v]) * per_pull)
                key = max(key, np.int32((score.view(np.int32) & ~_NUMBER) | np.int32(v)))
            if known >= 0:
                work[_BEST, group] = key & _NUMBER
    return max_steps
