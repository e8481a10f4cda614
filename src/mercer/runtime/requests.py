"""Requests for kernel values, which compiled code makes and threads fulfil together, without the GIL.

A request is an array of numbers and addresses. It is cut into *pieces*, which any thread may claim by an atomic
counter, so that whoever asks never waits for a helper that has not begun. Each value is computed in the same way
whoever takes its piece.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mercer.runtime.compiled import inner_loop, loop
from mercer.runtime.native import address_of, aligned, atomic_add, atomic_get, atomic_set, call, give_way
from mercer.runtime.threads import checkpoint, parallel_map, thread_count

(
    _LEFT,  # pieces that nobody has claimed
    _DONE,
    _PIECES,
    _PIECE_COST,
    FUNCTION,  # an `entry_point` that computes one piece
    SOURCE,  # what that function reads
    ROWS,  # numbers in the source
    N_ROWS,
    COLUMNS,
    N_COLUMNS,
    PIECE_ROWS,
    PIECE_COLUMNS,
    OUT,  # if not 0, where the rows are stored
    PLACES,  # the row of OUT for each row, or −1 for none
    SUMS,  # if not 0, it is float64, is padded to whole panels, and has Σ coef · row added to it
    COEF,
    RUNS,  # if not 0, how COEF is divided among several sums
    STRIDE,  # between the rows of OUT, or between those sums
) = range(18)
FIELDS = 24  # whole cache lines
PANEL = 64
"""A piece has a multiple of this many columns."""
SLICE = 50_000_000
"""Nanoseconds of work after which compiled code returns, so that Ctrl-C gets through."""
_LEAST_PIECE = 10_000  # nanoseconds: handing a piece to another core takes about a tenth of that
_LOOK = 1000  # nanoseconds that a helper takes to find nothing

NEXT, UNFINISHED, IDLE = 0, 8, 16
"""Counters that a team shares: its next job, the jobs not yet finished, and the threads that only help."""


class Supplier(NamedTuple):
    """Compiled code that fulfils requests for one set of points."""

    function: int
    source: np.ndarray
    dtype: np.dtype
    space: int
    """The entries of work space that a thread needs."""
    cost: float
    """Nanoseconds a value."""
    arrays: Any
    """Those that `source` has the addresses of."""

    def work_space(self) -> np.ndarray:
        return aligned(self.space, self.dtype, np.zeros)


@loop
def post(request: np.ndarray, cost: float) -> None:
    """Cut the columns into pieces worth handing out, at `cost` nanoseconds a value, and open them to all."""
    panel_cost = cost * min(request[N_ROWS], request[PIECE_ROWS]) * PANEL + 1
    request[PIECE_COLUMNS] = max(request[PIECE_COLUMNS], PANEL * (1 + int(_LEAST_PIECE / panel_cost)))
    across = -(-request[N_COLUMNS] // request[PIECE_COLUMNS])
    request[_PIECES], request[_DONE] = across * -(-request[N_ROWS] // request[PIECE_ROWS]), 0
    request[_PIECE_COST] = panel_cost * request[PIECE_COLUMNS] / PANEL
    atomic_set(request, _LEFT, request[_PIECES])


@inner_loop
def extent(request: Any, piece: int) -> tuple[int, int, int, int]:
    """A piece's first row, the row after its last, and the same for its columns."""
    across = -(-request[N_COLUMNS] // request[PIECE_COLUMNS])
    top, left = piece // across * request[PIECE_ROWS], piece % across * request[PIECE_COLUMNS]
    return (
        top,
        min(top + request[PIECE_ROWS], request[N_ROWS]),
        left,
        min(left + request[PIECE_COLUMNS], request[N_COLUMNS]),
    )


@loop
def _take_pieces(request: np.ndarray, space: np.ndarray) -> int:
    """Return the nanoseconds spent, once they reach a slice or no piece is left."""
    spent = 0
    while spent < SLICE and atomic_get(request, _LEFT) > 0:
        left = atomic_add(request, _LEFT, -1)
        if left > 0:  # the other fields now stay as they are until this piece is done
            call(request[FUNCTION], request, space, request[_PIECES] - left)
            spent += request[_PIECE_COST]
            atomic_add(request, _DONE, 1)
    return spent


@inner_loop
def fulfil(request: np.ndarray, space: np.ndarray, cost: float) -> None:
    """With whoever is helping."""
    post(request, cost)
    while atomic_get(request, _DONE) < request[_PIECES]:
        if not _take_pieces(request, space):
            give_way()


@loop
def assist(requests: np.ndarray, counters: np.ndarray, space: np.ndarray) -> bool:
    """Take pieces of the other threads' requests for one slice, and tell whether all jobs are finished."""
    spent = 0
    atomic_add(counters, IDLE, 1)
    while spent < SLICE and atomic_get(counters, UNFINISHED):
        before = spent
        for thread in range(len(requests)):
            spent += _take_pieces(requests[thread], space)
        if spent == before:
            spent += _LOOK
            give_way()
    atomic_add(counters, IDLE, -1)
    return not atomic_get(counters, UNFINISHED)


def run(supplier: Supplier, fields: dict[int, int]) -> None:
    """Fulfil one request from Python, for the source's first rows and columns in their order."""
    request, numbers = np.zeros(FIELDS, np.int64), np.arange(max(fields[N_ROWS], fields[N_COLUMNS]))
    request[FUNCTION], request[SOURCE] = supplier.function, address_of(supplier.source)
    request[ROWS] = request[COLUMNS] = request[PLACES] = address_of(numbers)
    for field, value in fields.items():
        request[field] = value
    post(request, supplier.cost)

    def work(_: int) -> None:
        if request[_LEFT] > 0:
            space = supplier.work_space()
            while _take_pieces(request, space) >= SLICE:
                checkpoint()

    threads = min(thread_count(), request[_PIECES])
    parallel_map(work, range(threads), supplier.cost * fields[N_ROWS] * fields[N_COLUMNS])
