"""Sequential minimal optimisation, in whole rounds of compiled code.

Each round selects a working set, takes steps within it, and then brings the whole gradient up to date in float64.
Each thread takes the next problem until none is left, and then helps with the kernel values of the others.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mercer.gram.base import Held, Supplied
from mercer.runtime import requests
from mercer.runtime.compiled import COMPILED, inner_loop, loop
from mercer.runtime.native import atomic_add, atomic_get
from mercer.runtime.requests import IDLE, NEXT, SLICE, UNFINISHED
from mercer.runtime.threads import checkpoint, host_threads, idle_threads, parallel_map, thread_count, using_device
from mercer.solvers.svm import kernel_rows
from mercer.solvers.svm.dual import Dual
from mercer.solvers.svm.kernel_rows import KernelRows, most_moves, open_problem, prepare_block, update_gradient
from mercer.solvers.svm.pair_steps import ROUNDED, WorkingSet, allocate_set, solve_working_set
from mercer.solvers.svm.selection import kkt_violation, select_working_set

OVERSHOOT = 0.95
"""Of the target: a working set is solved a little past it, or rounding would call for another round."""
FULL_GAIN = 1e-3
"""Of its first violation: how far a working set is solved when nothing outside it is likely to undo that."""
_SET_GAIN = 0.15  # the same for any other working set
# Larger sets pay where an update of the whole gradient is dear.
_VARIABLES_PER_KEPT, _KEPT_RANGE = 12, (256, 1000)
_VARIABLES_PER_FRESH, _FRESH_RANGE = 32, (64, 256)
_VARIABLE_COST = 200.0  # nanoseconds that a problem takes for each variable, at the least
_SCAN_COST, _STEP_COST = 4.0, 0.5  # nanoseconds for each variable: of a problem in a round, and of a set in a step
_MOST_BORROWED, _WORTH_BORROWING = 16, 1e6  # threads that have run out of other work; nanoseconds
ENDLESS = 1 << 62
# Entries of a thread's `progress`: its problem or −1, that problem's rounds, and the variables that may have moved.
_PROBLEM, _ROUNDS, _PENDING = range(3)


class _Problems(NamedTuple):
    gradient: np.ndarray
    beta: np.ndarray
    origin: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    numbers: np.ndarray
    edges: np.ndarray
    n_groups: int
    order: np.ndarray
    steps: np.ndarray
    floors: np.ndarray


class _Limits(NamedTuple):
    tol: float
    least_margin: float
    steps: int
    rounds: int


class _ThreadState(NamedTuple):
    """All that one thread needs, to go on where it stopped."""

    rows: KernelRows
    working: WorkingSet
    marks: np.ndarray
    ranks: np.ndarray
    pending: np.ndarray
    progress: np.ndarray


class Rounds:
    """For the problems of one dual. The rows that it has cached last from one run to the next."""

    def __init__(self, values: Held | Supplied, dual: Dual, among: np.ndarray | slice = slice(None)) -> None:
        self.values, self.dual = values, dual
        self._largest = int(dual.problem_sizes[among].max())
        self._requests = np.zeros((min(dual.n_problems, host_threads()), requests.FIELDS), np.int64)
        self._thread_states: dict[int, _ThreadState] = {}

    def run(
        self,
        beta: np.ndarray,
        gradient: np.ndarray,
        origin: np.ndarray,
        steps: np.ndarray,
        tol: float,
        floor: float | np.ndarray,
        max_steps: int,
        max_rounds: int = ENDLESS,
        among: np.ndarray | None = None,
    ) -> None:
        """Improve each problem, or those of a mask, until its violation is within `tol` or `floor`, counting `steps`.

        `gradient` comes in as that of `origin`. Without a supplier, variables whose rows are not held must have no
        room to move.
        """
        dual, values = self.dual, self.values
        order = np.argsort(-dual.problem_sizes, kind="stable")
        arrays = gradient, beta, origin, dual.lo, dual.hi, values.columns, dual.edges
        problems = _Problems(
            *arrays,
            dual.n_groups,
            order if among is None else order[among[order]],
            steps,
            np.full(len(order), floor, np.float64),
        )
        limits = _Limits(float(tol), float(dual.least_margin), int(max_steps), max_rounds)
        counters = np.zeros(IDLE + 1, np.int64)
        counters[UNFINISHED] = len(problems.order)
        cost = _VARIABLE_COST * len(dual.rows) * (max(values.supplier.cost, 1) if isinstance(values, Supplied) else 1)

        def work(number: int) -> None:
            if number < len(self._requests):
                if number not in self._thread_states:
                    self._thread_states[number] = self._new_thread_state(number)
                thread = self._thread_states[number]
                if threads > 1:
                    thread.rows.state[kernel_rows.READER] = kernel_rows.read_piece(thread.rows.matrix.dtype)
                while not _descend(problems, limits, thread, counters):
                    checkpoint()
            if counters[UNFINISHED]:
                space = kernel_rows.work_space(self.values)
                while not requests.assist(self._requests, counters, space):
                    checkpoint()

        with using_device(None), idle_threads(_MOST_BORROWED if cost > _WORTH_BORROWING else 0):
            threads = thread_count() if COMPILED else 1
            parallel_map(work, range(threads), cost)

    def _new_thread_state(self, number: int) -> _ThreadState:
        n = self._largest
        size = min(n, 2 * _set_sizes(n)[0]) + 2 * ROUNDED
        rows = kernel_rows.allocate(self.values, n, size, self._requests[number], 1 / len(self._requests))
        working, progress = allocate_set(size, rows.matrix.dtype), np.array([-1, 0, 0])
        return _ThreadState(
            rows, working, np.zeros(n, np.int8), np.empty((2, n), np.uint16), np.empty(n + 1, np.int64), progress
        )


def _set_sizes(n: int) -> tuple[int, int]:
    """The most free variables that a working set keeps, and the least new ones that it takes."""
    kept = min(max(n // _VARIABLES_PER_KEPT, _KEPT_RANGE[0]), _KEPT_RANGE[1])
    return kept, min(max(n // _VARIABLES_PER_FRESH, _FRESH_RANGE[0]), _FRESH_RANGE[1])


_compiled_set_sizes = inner_loop(_set_sizes)


@loop
def _descend(problems: _Problems, limits: _Limits, thread: _ThreadState, counters: np.ndarray) -> bool:
    """Work for one slice, and tell whether no problem is left to take."""
    rows, working, progress, pending, spent = thread.rows, thread.working, thread.progress, thread.pending, 0.0
    while spent < SLICE:
        is_new = progress[_PROBLEM] < 0
        if is_new:
            turn = atomic_add(counters, NEXT, 1)
            if turn >= len(problems.order):
                return True
            progress[_PROBLEM] = problems.order[turn]
        p, edges, groups = progress[_PROBLEM], problems.edges, problems.n_groups
        span, split = slice(edges[p * groups], edges[(p + 1) * groups]), edges[p * groups + 1] - edges[p * groups]
        gradient, beta, origin = problems.gradient[span], problems.beta[span], problems.origin[span]
        lo, hi, n = problems.lo[span], problems.hi[span], span.stop - span.start
        if rows.state[kernel_rows.OPEN] != p:
            rows.state[kernel_rows.OPEN] = p
            open_problem(rows, problems.numbers[span])
            for t in range(n):
                thread.marks[t] = 0
        if is_new:
            progress[_ROUNDS] = count = 0
            for t in range(n):
                pending[count] = t
                count += beta[t] != origin[t]
            progress[_PENDING] = count
        if progress[_PENDING]:
            last, helped = progress[_PENDING], atomic_get(counters, IDLE) > 0
            progress[_PENDING] = max(last - most_moves(rows), 0)
            spent += update_gradient(rows, pending[progress[_PENDING] : last], gradient, beta, origin, lo, hi, helped)
            continue

        violation, target, first, second = kkt_violation(gradient, beta, lo, hi, split, limits.tol, limits.least_margin)
        target, taken, allowed = max(target, problems.floors[p]), 0, limits.steps - problems.steps[p]
        if violation > target and allowed > 0 and progress[_ROUNDS] < limits.rounds:
            kept, fresh = _compiled_set_sizes(n)
            state = gradient, beta, lo, hi, split, first, second, violation
            size = select_working_set(*state, kept, fresh, thread.marks, thread.ranks, working.chosen)
            end = -(-size // ROUNDED) * ROUNDED
            for u in range(end):
                working.columns[u] = rows.columns[working.chosen[min(u, size - 1)]]
            prepare_block(rows, working.columns[:end], working.block, working.waiting, atomic_get(counters, IDLE) > 0)
            aim = max(violation * (FULL_GAIN if size == n else _SET_GAIN), OVERSHOOT * target)
            taken = solve_working_set(rows, working, size, *state, aim, allowed)
            count = 0
            for t in working.chosen[:size]:
                pending[count] = t
                count += beta[t] != origin[t]
            progress[_PENDING] = count
            spent += n * _SCAN_COST + size * (taken * _STEP_COST + size * rows.cost)
        problems.steps[p] += taken
        progress[_ROUNDS] += 1
        if not taken:
            progress[_PROBLEM] = -1
            atomic_add(counters, UNFINISHED, -1)
    return False
