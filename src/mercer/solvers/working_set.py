"""Which variables to work on next, and which to set aside."""

import numpy as np

from mercer.compiled import loop
from mercer.solvers.dual import Dual


@loop
def _worst(
    pull: np.ndarray,
    beta: np.ndarray,
    bound: np.ndarray,
    sign: float,
    first: int,
    last: int,
    taken: np.ndarray,
    scores: np.ndarray,
    heap: np.ndarray,
    count: int,
) -> None:
    """Mark the `count` unmarked variables in first:last with the highest sign · pull that are not at `bound`."""
    for place in range(count):
        scores[place], heap[place] = -np.inf, -1
    least = -np.inf if count else np.inf
    for t in range(np.uint64(first), np.uint64(last)):
        score = sign * pull[t] if beta[t] != bound[t] else -np.inf
        if score > least and not taken[t]:
            place, child = 0, 1
            while child < count:
                child += (child + 1 < count) & (scores[child + 1] < scores[child])
                if scores[child] >= score:
                    break
                scores[place], heap[place] = scores[child], heap[child]
                place, child = child, 2 * child + 1
            scores[place], heap[place] = score, t
            least = scores[0]
    for place in range(count):
        if heap[place] >= 0:
            taken[heap[place]] = True


def choose(dual: Dual, beta: np.ndarray, pull: np.ndarray, kept: np.ndarray, size: int) -> np.ndarray:
    """`kept`, filled up to `size` with the variables that pull hardest each way, in ascending order."""
    if len(beta) <= size:
        return np.arange(len(beta))
    taken = np.zeros(len(beta), np.bool_)
    taken[kept] = True
    count = (size - len(kept)) // (2 * dual.n_groups)
    scores, heap = np.empty(count + 2), np.empty(count + 2, np.int64)
    for group in range(dual.n_groups):
        first, last = dual.edges[group : group + 2].tolist()
        _worst(pull, beta, dual.hi, 1.0, first, last, taken, scores, heap, count)
        _worst(pull, beta, dual.lo, -1.0, first, last, taken, scores, heap, count)
    return taken.nonzero()[0]


def near_threshold(
    dual: Dual, beta: np.ndarray, pull: np.ndarray, thresholds: tuple[float, float], reach: float
) -> np.ndarray:
    """A mask of the variables that would move if their group's threshold shifted by `reach`."""
    excess = pull - thresholds[0]
    excess[dual.split :] = pull[dual.split :] - thresholds[1]
    return ((excess >= -reach) & (beta < dual.hi)) | ((excess <= reach) & (beta > dual.lo))
