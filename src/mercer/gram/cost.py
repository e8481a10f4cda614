"""The cost model: whether a matrix is stored whole, cached by rows, or computed again. Times are in nanoseconds."""

from __future__ import annotations

from typing import NamedTuple

from mercer.runtime.threads import thread_count

READ = 0.2
"""A value from a stored matrix."""
FEW_CACHED_ROWS = 4096
"""The free variables' rows of a problem up to this size stay in the processor's caches."""
_WRITE = 1.0  # a value into fresh memory
_COPY = 2.0  # a value into a cache or across the diagonal, and back: a cheaper one is computed again
_SOLVER_OVERHEAD = 5e6  # what an SVM's choosing of rows takes, for each thread, if the matrix is not there
_FEW_ROWS = 400  # an SVM this small needs most of its matrix anyway
_SHARED_ROWS = 6000  # beyond this, class pairs do better to compute only the rows that each one needs
_LEAST_CACHED_ROWS = 64
_MANY_LINEAR_ROWS = 16_000  # beyond this, even a wide linear kernel's rows are dearer to read than its weight vector
_SIDE_BY_SIDE_ROWS = 10_000  # beyond this, one matrix keeps all threads busy


class Use(NamedTuple):
    """What a caller is about to do with a matrix."""

    products: float = 0
    """With many vectors at a time, each over the whole matrix."""
    fits: int = 0
    """Of whole machines, which read about every value once."""
    problems: int = 0
    """Of an SVM, solved together."""
    problem_rows: float = 0
    """How many rows each of those has."""


ONE_PROBLEM = Use(problems=1)
ANY_USE = Use()


def by_weights(n: int, cost: float, is_linear: bool, use: Use = ANY_USE) -> bool:
    """Whether products through one weight vector beat the matrix's rows.

    With few wide rows, blocks cost the most. An SVM's compiled rounds, which ask for rows, win on few narrow ones too.
    """
    return is_linear and (n > _MANY_LINEAR_ROWS or (cost < 2 * _COPY and not use.problems))


def worth_storing(n: int, cost: float, is_linear: bool, use: Use) -> bool:
    passes = use.products + (0 if by_weights(n, cost, is_linear, use) else use.fits)
    if passes * (cost - READ) > cost + _WRITE:
        return True
    if use.problems > 1:
        return n <= _SHARED_ROWS or use.problem_rows <= _FEW_ROWS
    return bool(use.problems) and n <= _FEW_ROWS


def solver_rows(n: int, cost: float, is_linear: bool, room: int) -> int | None:
    """For a solver that returns to the same rows: how many to cache, of the `room` there is; None to store them all."""
    if n * n * cost <= _SOLVER_OVERHEAD * thread_count():
        return None
    if not worth_copying(cost) or room < min(n, _LEAST_CACHED_ROWS) or by_weights(n, cost, is_linear):
        return 0
    return min(n, room)


def supplied_room(n: int, cost: float, budget: int) -> int:
    """For a solver that caches a supplier's rows: the bytes worth using."""
    return budget if cost > _WRITE + 2 * READ or n <= FEW_CACHED_ROWS else 0


def worth_copying(cost: float) -> bool:
    """Whether a value that is at hand should be copied, and not computed again."""
    return cost > _COPY


def one_for_each_thread(n: int, budget: int) -> bool:
    """Whether threads should each work on a matrix of their own, and not all on one."""
    return n <= _SIDE_BY_SIDE_ROWS and 8 * n * n * thread_count() <= budget
