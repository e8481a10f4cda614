"""The kernel values of one problem, as compiled rounds get them: read from a matrix, or asked of a supplier.

With a supplier the matrix is a cache. A free variable is likely to move again, so its row takes a slot while there is
one. A variable on a bound gives its slot up, or has its row summed without ever being stored.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mercer.gram.base import Held, Supplied
from mercer.runtime import requests as asked
from mercer.runtime.compiled import inner_loop
from mercer.runtime.native import address_of, aligned, array_at, entry_point, widest_vectors

UNROLLED = 4
"""Rows that are added at a time."""
_STRETCH = asked.PANEL  # columns of a shared matrix that are taken or skipped together
_PASS = 16 * _STRETCH  # columns whose sums stay in the first cache
_READ_COST, _GATHER_COST = 0.2, 1.5  # nanoseconds a value
_GATHERED_ROWS = 16  # in a piece
_ANY_SIZE = 1 << 56

# Entries of `state`: the addresses of the supplier's function, of its source and of `read_piece`; and for the problem
# that is open, its number, its columns, the matrix's row length, and the slots that exist, that have ever been used,
# and that have been given up.
_SUPPLIER, _SOURCE, READER, OPEN, _WIDTH, STRIDE, _CAPACITY, _USED, _VACANT = range(_STATE := 9)
# Rows of `lists`
_SLOTS, _HELD_PLACES, _NEW_ROWS, _NEW_PLACES = range(_LISTS := 4)


class KernelRows(NamedTuple):
    """One thread's. Variables t and u have the value matrix[slot_of[columns[t]] · stride + columns[u]]."""

    matrix: np.ndarray
    slot_of: np.ndarray
    """−1 for a row that is not there."""
    columns: np.ndarray
    points: np.ndarray
    """For each column, its number in the supplier's source."""
    column_of: np.ndarray
    """The inverse while a problem is being opened, and otherwise −1."""
    vacant: np.ndarray
    wanted: np.ndarray
    """For each stretch of columns."""
    sums: np.ndarray
    lists: np.ndarray
    coef: np.ndarray
    state: np.ndarray
    cost: float
    """Of a value from the supplier."""
    request: np.ndarray
    space: np.ndarray


def work_space(values: Held | Supplied) -> np.ndarray:
    return values.supplier.work_space() if isinstance(values, Supplied) else np.empty(0, values.matrix.dtype)


def allocate(values: Held | Supplied, n: int, most: int, request: np.ndarray, share: float) -> KernelRows:
    """For problems of up to n variables and working sets of up to `most`, with that share of a supplier's room."""
    state, space = np.zeros(_STATE, np.int64), work_space(values)
    columns, points, vacant = np.empty((3, n), np.int64)
    state[OPEN] = -1
    if isinstance(values, Supplied):
        supplier, width, cost = values.supplier, n, float(values.supplier.cost)
        state[_SUPPLIER], state[_SOURCE] = supplier.function, address_of(supplier.source)
        matrix = aligned(min(int(values.room * share) // space.itemsize, n * (n + 32)), space.dtype)
        slot_of, column_of = np.empty(n, np.int64), np.full(values.columns.max() + 1, -1)
    else:
        width = state[STRIDE] = values.matrix.shape[1]
        matrix, slot_of, column_of, cost = values.matrix.reshape(-1), values.slot_of, state[:0], 0.0
    wanted, sums = np.empty(width // _STRETCH + 1, np.uint8), aligned(width + asked.PANEL, np.float64, np.zeros)
    lists, coef = np.empty((_LISTS, most), np.int64), np.empty((2, most), space.dtype)
    return KernelRows(
        matrix, slot_of, columns, points, column_of, vacant, wanted, sums, lists, coef, state, cost, request, space
    )


@inner_loop
def open_problem(rows: KernelRows, numbers: np.ndarray) -> None:
    """`numbers` are its variables' places in the supplier's source, or else their columns."""
    state, width = rows.state, 0
    if state[_SUPPLIER]:
        for t in range(len(numbers)):
            if rows.column_of[numbers[t]] < 0:
                rows.column_of[numbers[t]], rows.points[width], rows.slot_of[width] = width, numbers[t], -1
                width += 1
            rows.columns[t] = rows.column_of[numbers[t]]
        for column in range(width):
            rows.column_of[rows.points[column]] = -1
        state[STRIDE] = padded(width)
        state[_CAPACITY], state[_USED], state[_VACANT] = len(rows.matrix) // state[STRIDE], 0, 0
    state[_WIDTH] = width or state[STRIDE]
    for stretch in range(-(-state[_WIDTH] // _STRETCH)):
        rows.wanted[stretch] = width > 0
    for t in range(0 if width else len(numbers)):
        rows.columns[t], rows.wanted[numbers[t] // _STRETCH] = numbers[t], True


@inner_loop
def padded(width: int) -> int:
    """An odd number of sixteens: rows begin cache lines, and do not compete for the same sets of them."""
    return (width + 15) & ~15 | 16


@inner_loop
def prepare_block(rows: KernelRows, columns: np.ndarray, block: np.ndarray, waiting: np.ndarray, helped: bool) -> None:
    """Fill the square block of `columns`. Rows that can be read when they are needed leave their slot in `waiting`."""
    lists, size = rows.lists, len(columns)
    n_held, n_absent = 0, 0
    for u in range(size):
        slot = rows.slot_of[columns[u]]
        waiting[u] = -1 if helped else slot
        if slot < 0:
            lists[_NEW_ROWS, n_absent], lists[_NEW_PLACES, n_absent] = rows.points[columns[u]], u
            n_absent += 1
        elif helped:
            lists[_SLOTS, n_held], lists[_HELD_PLACES, n_held] = slot, u
            n_held += 1
    if n_held:
        _describe(rows.request, lists[_SLOTS, :n_held], columns)
        _store_in(rows.request, block, padded(size), lists[_HELD_PLACES])
        rows.request[asked.PIECE_ROWS], rows.request[asked.PIECE_COLUMNS] = _GATHERED_ROWS, size
        _read(rows, _GATHER_COST)
    if n_absent:
        for u in range(size):
            lists[_SLOTS, u] = rows.points[columns[u]]
        _describe(rows.request, lists[_NEW_ROWS, :n_absent], lists[_SLOTS, :size])
        _store_in(rows.request, block, padded(size), lists[_NEW_PLACES])
        _supply(rows)


@inner_loop
def gather(matrix: np.ndarray, start: int, columns: np.ndarray, out: np.ndarray) -> None:
    for u in range(np.uint64(len(columns))):
        out[u] = matrix[np.uint64(start + columns[u])]


@inner_loop
def most_moves(rows: KernelRows) -> int:
    """The variables that one update may take, so that it ends within a slice."""
    affordable = asked.SLICE / (max(rows.cost, _READ_COST) * rows.state[_WIDTH])
    return int(min(max(affordable, 4 * asked.PANEL), rows.lists.shape[1] - UNROLLED))


@inner_loop
def update_gradient(
    rows: KernelRows,
    moved: np.ndarray,
    gradient: np.ndarray,
    beta: np.ndarray,
    origin: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    helped: bool,
) -> float:
    """Bring the `moved` variables' origin to `beta`, and the gradient with it. Return the nanoseconds, roughly."""
    state, lists, coef, width = rows.state, rows.lists, rows.coef, rows.state[_WIDTH]
    n_held, n_new = 0, 0
    for t in moved:
        if beta[t] == origin[t]:
            continue
        column = rows.columns[t]
        if rows.slot_of[column] >= 0:
            lists[_SLOTS, n_held], coef[0, n_held] = rows.slot_of[column], beta[t] - origin[t]
            n_held += 1
        else:
            if lo[t] < beta[t] < hi[t]:
                _take_slot(rows, column)
            lists[_NEW_ROWS, n_new], lists[_NEW_PLACES, n_new] = rows.points[column], rows.slot_of[column]
            coef[1, n_new] = beta[t] - origin[t]
            n_new += 1
        origin[t] = beta[t]
    sums, points = rows.sums, rows.points[:width]
    for column in range(width):
        sums[column] = 0
    if n_new:  # first, since a row that two variables share may count as held already
        _describe(rows.request, lists[_NEW_ROWS, :n_new], points)
        _store_in(rows.request, rows.matrix, state[STRIDE], lists[_NEW_PLACES])
        rows.request[asked.SUMS], rows.request[asked.COEF] = sums.ctypes.data, coef[1].ctypes.data
        _supply(rows)
    while n_held % UNROLLED:
        lists[_SLOTS, n_held], coef[0, n_held] = lists[_SLOTS, 0], 0
        n_held += 1
    if n_held and helped:
        _describe(rows.request, lists[_SLOTS, :n_held], points)
        rows.request[asked.SUMS], rows.request[asked.COEF] = sums.ctypes.data, coef[0].ctypes.data
        rows.request[asked.N_COLUMNS], rows.request[asked.COLUMNS] = width, rows.wanted.ctypes.data
        rows.request[asked.PIECE_COLUMNS] = min(_PASS, -(-width // (4 * _STRETCH)) * _STRETCH)
        _read(rows, _READ_COST)
    elif n_held:
        _add_rows(rows.matrix, state[STRIDE], lists[_SLOTS, :n_held], coef[0], rows.wanted, 0, width, sums)
    for t in range(len(gradient)):
        gradient[t] += sums[np.uint64(rows.columns[t])]
    for t in moved[: len(moved) if state[_SUPPLIER] else 0]:
        if rows.slot_of[rows.columns[t]] >= 0 and not lo[t] < beta[t] < hi[t]:
            rows.vacant[state[_VACANT]], rows.slot_of[rows.columns[t]] = rows.slot_of[rows.columns[t]], -1
            state[_VACANT] += 1
    return width * (n_held * _READ_COST + n_new * rows.cost)


@inner_loop
def _take_slot(rows: KernelRows, column: int) -> None:
    """Give a row a slot, if there is one. One that was given up comes first: any other needs new pages."""
    state = rows.state
    if state[_VACANT]:
        state[_VACANT] -= 1
        rows.slot_of[column] = rows.vacant[state[_VACANT]]
    elif state[_USED] < state[_CAPACITY]:
        rows.slot_of[column] = state[_USED]
        state[_USED] += 1


@inner_loop
def _describe(request: np.ndarray, numbers: np.ndarray, columns: np.ndarray) -> None:
    """Begin a request for these rows and columns, whose values are as yet neither stored nor summed."""
    request[asked.ROWS], request[asked.N_ROWS] = numbers.ctypes.data, len(numbers)
    request[asked.COLUMNS], request[asked.N_COLUMNS] = columns.ctypes.data, len(columns)
    request[asked.PIECE_ROWS], request[asked.PIECE_COLUMNS] = len(numbers), 0
    request[asked.OUT] = request[asked.SUMS] = 0


@inner_loop
def _store_in(request: np.ndarray, out: np.ndarray, stride: int, places: np.ndarray) -> None:
    request[asked.OUT], request[asked.STRIDE], request[asked.PLACES] = out.ctypes.data, stride, places.ctypes.data


@inner_loop
def _supply(rows: KernelRows) -> None:
    rows.request[asked.FUNCTION], rows.request[asked.SOURCE] = rows.state[_SUPPLIER], rows.state[_SOURCE]
    rows.request[asked.RUNS] = 0
    asked.fulfil(rows.request, rows.space, rows.cost)


@inner_loop
def _read(rows: KernelRows, cost: float) -> None:
    rows.request[asked.FUNCTION], rows.request[asked.SOURCE] = rows.state[READER], rows.matrix.ctypes.data
    rows.request[asked.RUNS] = rows.state[STRIDE]
    asked.fulfil(rows.request, rows.space, cost)


@entry_point
def read_piece(request: Any, space: Any, piece: int) -> None:
    """The source is the matrix, its stride stands in for RUNS, and the rows are slots. A sum's columns are `wanted`."""
    top, bottom, left, right = asked.extent(request, piece)
    matrix, stride = array_at(request[asked.SOURCE], space, _ANY_SIZE), request[asked.RUNS]
    slots = array_at(request[asked.ROWS], request, bottom)
    if request[asked.SUMS]:
        coef, sums = array_at(request[asked.COEF], space, bottom), array_at(request[asked.SUMS], np.float64, right)
        _add_rows(matrix, stride, slots, coef, array_at(request[asked.COLUMNS], np.uint8, _ANY_SIZE), left, right, sums)
        return
    columns, places = array_at(request[asked.COLUMNS], request, right), array_at(request[asked.PLACES], request, bottom)
    for k in range(top, bottom):
        out = array_at(request[asked.OUT] + places[k] * request[asked.STRIDE] * matrix.itemsize, space, right)
        gather(matrix, slots[k] * stride, columns, out)


@inner_loop
def _add_rows(
    matrix: np.ndarray,
    stride: int,
    slots: np.ndarray,
    coef: np.ndarray,
    wanted: np.ndarray,
    first: int,
    end: int,
    sums: np.ndarray,
) -> None:
    """Whole stretches of wanted columns, which is faster than picking them out."""
    widest_vectors()
    while first < end:
        last = first
        while last < min(end, first + _PASS) and wanted[last // _STRETCH]:
            last += _STRETCH
        start, stop = np.uint64(first), np.uint64(min(last, end))
        for k in range(0, len(slots) if last > first else 0, UNROLLED):
            r0, r1 = np.uint64(slots[k] * stride), np.uint64(slots[k + 1] * stride)
            r2, r3 = np.uint64(slots[k + 2] * stride), np.uint64(slots[k + 3] * stride)
            c0, c1, c2, c3 = coef[k], coef[k + 1], coef[k + 2], coef[k + 3]
            for u in range(start, stop):
                sums[u] += c0 * matrix[r0 + u] + c1 * matrix[r1 + u] + c2 * matrix[r2 + u] + c3 * matrix[r3 + u]
        first = max(last, first + _STRETCH)
