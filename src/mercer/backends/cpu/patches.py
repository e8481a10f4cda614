"""Gaussian and polynomial kernels in float32, from the points to the values or their sum within the first cache.

For narrow data, a matrix product, an exponential and a sum each cost less than the pass over a tile that they make.
Here *patches* of 6 rows by 16 columns are multiplied in registers, and finished a few at a time. The 16 column points
are transposed into a *panel*. The row points are interleaved in sixes, with sparse entries padded to equal length.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from mercer.backends.cpu.lanes import LANES, accumulate, exp2, load, plus_times, repeated, store, times
from mercer.backends.cpu.points import Fused
from mercer.backends.cpu.vectors import Vectors
from mercer.runtime.compiled import inner_loop, loop

_ROWS, _PATCHES = 6, 8  # rows in a patch, and patches that are finished together
_WIDEST = 256  # columns of data: a panel must stay in the first cache, and BLAS does as well with more
DEGREES = (1, 2, 3, 4)
_NO_SUMS, _NO_VALUES = np.empty(0), np.empty(0, np.float32)
_u = np.uint64  # an unsigned index needs no test for counting from the end


class Formula(NamedTuple):
    """With t = slope · ⟨x, z⟩ + by_norm · (‖x‖² + ‖z‖²) / 2 + offset, the value is t^degree, or 2^t for degree 0."""

    slope: float
    by_norm: float
    offset: float
    degree: int


def fused(formula: Formula, A: Vectors, B: Vectors) -> Fused | None:
    if A.half_norms.dtype != np.float32 or len(B) < LANES or not len(A) or A.layout.width > _WIDEST:
        return None
    return Fused(partial(_fill, formula), partial(_weighted_sums, formula))


def _fill(formula: Formula, A: Vectors, B: Vectors, out: np.ndarray) -> np.ndarray:
    _run(formula, A, _NO_VALUES, B, out.reshape(-1), _NO_SUMS)
    return out


def _weighted_sums(formula: Formula, A: Vectors, coef: np.ndarray, B: Vectors) -> np.ndarray:
    sums = np.empty(len(B))
    _run(formula, A, coef.astype(np.float32), B, _NO_VALUES, sums)
    return sums


def _run(formula: Formula, A: Vectors, coef: np.ndarray, B: Vectors, tile: np.ndarray, sums: np.ndarray) -> None:
    groups, dense = -(-len(A) // _ROWS), A.dense.shape[1]
    longest, sparse = (int(np.diff(A.rest.starts).max()), A.rest.n_common + A.layout.width) if A.rest else (0, 0)
    numbers, places = np.empty(groups * _ROWS * (dense + longest), np.float32), np.empty(groups * _ROWS * longest, "i4")
    spare = np.empty((2 + _ROWS * _PATCHES + dense + sparse) * LANES, np.float32)
    spare = spare[-spare.ctypes.data % 64 // 4 :][: len(spare) - LANES]  # a load across two cache lines costs double
    work = numbers, places, np.empty(groups, np.int64), spare[: _ROWS * _PATCHES * LANES]
    points = A.arrays, A.half_norms, coef, B.arrays, B.half_norms
    _patches(np.array(formula, np.float32), *points, *work, spare[len(work[3]) :], tile, sums)


@loop
def _patches(
    formula: np.ndarray,
    A: tuple[np.ndarray, ...],
    row_norms: np.ndarray,
    coef: np.ndarray,
    B: tuple[np.ndarray, ...],
    column_norms: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
    lengths: np.ndarray,
    terms: np.ndarray,
    panel: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `sums` if it has any entries, and otherwise the flattened `tile`. The other arrays are work space."""
    _interleave(A[0], A[1], A[2], A[3], numbers, places, lengths)
    (n, width), by_norm, degree = B[0].shape, repeated(formula[1]), int(formula[3])
    for start in range(0, n, LANES):
        first, at, entry = min(start, n - LANES), 0, 0  # the last panel overlaps the one before
        _transpose(formula, B[0], B[1], B[2], B[3], column_norms, first, panel)
        if len(sums):
            for j in range(first, first + LANES):
                sums[j] = 0
        for top in range(0, len(row_norms), _ROWS * _PATCHES):
            height = min(_ROWS * _PATCHES, len(row_norms) - top)
            for row in range(0, height, _ROWS):
                t0 = t1 = t2 = t3 = t4 = t5 = load(panel, 0)  # one norm first and one last keeps partial sums small
                for k in range(width):
                    z = load(panel, LANES * (1 + k))
                    t0, t1 = plus_times(t0, numbers[_u(at)], z), plus_times(t1, numbers[_u(at + 1)], z)
                    t2, t3 = plus_times(t2, numbers[_u(at + 2)], z), plus_times(t3, numbers[_u(at + 3)], z)
                    t4, t5 = plus_times(t4, numbers[_u(at + 4)], z), plus_times(t5, numbers[_u(at + 5)], z)
                    at += _ROWS
                for _ in range(lengths[_u(top + row) // _u(_ROWS)] if len(places) else 0):
                    t0 = plus_times(t0, numbers[_u(at)], load(panel, places[_u(entry)]))
                    t1 = plus_times(t1, numbers[_u(at + 1)], load(panel, places[_u(entry + 1)]))
                    t2 = plus_times(t2, numbers[_u(at + 2)], load(panel, places[_u(entry + 2)]))
                    t3 = plus_times(t3, numbers[_u(at + 3)], load(panel, places[_u(entry + 3)]))
                    t4 = plus_times(t4, numbers[_u(at + 4)], load(panel, places[_u(entry + 4)]))
                    t5 = plus_times(t5, numbers[_u(at + 5)], load(panel, places[_u(entry + 5)]))
                    at, entry = at + _ROWS, entry + _ROWS
                store(terms, LANES * row, t0)
                store(terms, LANES * (row + 1), t1)
                store(terms, LANES * (row + 2), t2)
                store(terms, LANES * (row + 3), t3)
                store(terms, LANES * (row + 4), t4)
                store(terms, LANES * (row + 5), t5)
            # In a loop of its own, the exponential has registers enough for its constants.
            total = repeated(0.0)
            for row in range(height):
                t = plus_times(load(terms, LANES * row), row_norms[_u(top + row)], by_norm)
                values = t if degree else exp2(t)
                if degree > 1:
                    square = times(t, t)
                    values = square if degree == 2 else times(square, t if degree == 3 else square)
                if not len(sums):
                    store(tile, (top + row) * n + first, values)
                    continue
                total = plus_times(total, coef[_u(top + row)], values)
                if row & 7 == 7:  # a longer sum in float32 would add more error than the values have
                    accumulate(sums, first, total)
                    total = repeated(0.0)
            if len(sums):
                accumulate(sums, first, total)


@inner_loop
def _interleave(
    dense: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """For each six rows, their dense columns and then their sparse entries, with these entries' places in a panel."""
    (n, width), at, entry = dense.shape, 0, 0
    for group in range(len(lengths)):
        length = 0
        for row in range(group * _ROWS, min(group * _ROWS + _ROWS, n) if len(starts) else 0):
            length = max(length, starts[row + 1] - starts[row])
        for r in range(_ROWS):
            row = min(group * _ROWS + r, n - 1)
            for k in range(width):
                numbers[_u(at + _ROWS * k + r)] = dense[row, k]
            for k in range(length):
                real = starts[row] + k < starts[row + 1]
                numbers[at + _ROWS * (width + k) + r] = values[starts[row] + k] if real else 0
                places[entry + _ROWS * k + r] = LANES * (1 + width + columns[starts[row] + k]) if real else 0
        lengths[group], at, entry = length, at + _ROWS * (width + length), entry + _ROWS * length


@inner_loop
def _transpose(
    formula: np.ndarray,
    dense: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    half_norms: np.ndarray,
    first: int,
    panel: np.ndarray,
) -> None:
    """The panel of 16 points: their own terms, and then their dense and sparse columns times the slope."""
    width, scale = dense.shape[1], formula[0]
    for place in range(LANES * (1 + width), len(panel)):
        panel[_u(place)] = 0
    for j in range(LANES):
        panel[j] = formula[1] * half_norms[first + j] + formula[2]
        for k in range(width):
            panel[_u(LANES * (1 + k) + j)] = scale * dense[_u(first + j), k]
        begin, end = (starts[first + j], starts[first + j + 1]) if len(starts) else (0, 0)
        for k in range(begin, end):
            if LANES * (1 + width + columns[k]) < len(panel):  # new text may have words that no row has
                panel[LANES * (1 + width + columns[k]) + j] = scale * values[k]
