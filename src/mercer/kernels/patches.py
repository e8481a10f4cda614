"""The Gaussian kernel in float32, from the points to the values or their weighted sum without leaving the registers.

For narrow data, a matrix product, an exponential and a sum each cost less than the pass over a tile that they make.
Here a *patch* of 6 rows by 16 columns takes all three at once. The 16 column points are transposed into a *panel*,
and the row points are interleaved, six at a time, with their sparse entries padded to equal length.
"""

from __future__ import annotations

import numpy as np

from mercer.compiled import loop
from mercer.kernels.base import Fused
from mercer.kernels.lanes import LANES, accumulate, exp2, load, plus, plus_times, repeated, store
from mercer.kernels.maps import LOG2E
from mercer.kernels.vectors import Vectors

_ROWS = 6
_WIDEST = 256  # columns of data: a panel must stay in the first cache, and BLAS does as well with more
_NO_SUMS, _NO_VALUES = np.empty(0), np.empty(0, np.float32)


def suit(A: Vectors, B: Vectors) -> bool:
    return A.half_norms.dtype == np.float32 and len(B) >= LANES and len(A) > 0 and A.layout.width <= _WIDEST


def fill(A: Vectors, B: Vectors, out: np.ndarray) -> np.ndarray:
    _run(A, _NO_SUMS, B, out.reshape(-1), _NO_SUMS)
    return out


def weighted_sums(A: Vectors, coef: np.ndarray, B: Vectors) -> np.ndarray:
    sums = np.empty(len(B))
    _run(A, np.ascontiguousarray(coef, np.float64), B, _NO_VALUES, sums)
    return sums


FUSED = Fused(fill, weighted_sums)


def _run(A: Vectors, coef: np.ndarray, B: Vectors, tile: np.ndarray, sums: np.ndarray) -> None:
    groups, dense = -(-len(A) // _ROWS), A.dense.shape[1]
    longest = int(np.diff(A.rest.starts).max()) if A.rest else 0
    numbers = np.empty(groups * _ROWS * (2 + dense + longest), np.float32)
    places, lengths = np.empty(groups * _ROWS * longest, np.int32), np.empty(groups, np.int64)
    _interleave(*A.arrays, A.half_norms, coef, numbers, places, lengths)
    spare = np.empty((2 + dense + (A.rest.n_common + A.layout.width if A.rest else 0)) * LANES, np.float32)
    panel = spare[-spare.ctypes.data % 64 // 4 :][: len(spare) - LANES]  # a load across two cache lines costs double
    _patches(numbers, places, lengths, len(A), *B.arrays, B.half_norms, panel, tile, sums)


@loop
def _interleave(
    dense: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    half_norms: np.ndarray,
    coef: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """For each six rows: their dense columns, sparse entries, norms and coefficients. The last row fills a gap."""
    (n, width), at, entry = dense.shape, 0, 0
    for group in range(len(lengths)):
        length = 0
        for row in range(group * _ROWS, min(group * _ROWS + _ROWS, n) if len(starts) else 0):
            length = max(length, starts[row + 1] - starts[row])
        for r in range(_ROWS):
            row = min(group * _ROWS + r, n - 1)
            for k in range(width):
                numbers[np.uint64(at + _ROWS * k + r)] = dense[row, k]
            for k in range(length):
                real = starts[row] + k < starts[row + 1]
                numbers[at + _ROWS * (width + k) + r] = values[starts[row] + k] if real else 0
                places[entry + _ROWS * k + r] = LANES * (1 + width + columns[starts[row] + k]) if real else 0
            numbers[at + _ROWS * (width + length) + r] = -LOG2E * half_norms[row]
            numbers[at + _ROWS * (1 + width + length) + r] = coef[row] if group * _ROWS + r < len(coef) else 0
        lengths[group], at, entry = length, at + _ROWS * (2 + width + length), entry + _ROWS * length


@loop
def _patches(
    numbers: np.ndarray,
    places: np.ndarray,
    lengths: np.ndarray,
    n_rows: int,
    dense: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    half_norms: np.ndarray,
    panel: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `sums` if it has any entries, and otherwise the flattened `tile`."""
    (n, width), u, scale = dense.shape, np.uint64, np.float32(LOG2E)
    for start in range(0, n, LANES):
        first = min(start, n - LANES)  # the last panel overlaps the one before
        for place in range(LANES * (1 + width), len(panel)):
            panel[u(place)] = 0
        for j in range(LANES):
            panel[j] = -scale * half_norms[first + j]
            for k in range(width):
                panel[u(LANES * (1 + k) + j)] = scale * dense[u(first + j), k]
            begin, end = (starts[first + j], starts[first + j + 1]) if len(starts) else (0, 0)
            for k in range(begin, end):
                if LANES * (1 + width + columns[k]) < len(panel):  # new text may have words that no row has
                    panel[LANES * (1 + width + columns[k]) + j] = scale * values[k]
            if len(sums):
                sums[first + j] = 0
        at, entry = 0, 0
        for group in range(len(lengths)):
            t0 = t1 = t2 = t3 = t4 = t5 = load(panel, 0)  # one norm first and one last keeps the partial sums small
            for k in range(width):
                z = load(panel, LANES * (1 + k))
                t0, t1 = plus_times(t0, numbers[u(at)], z), plus_times(t1, numbers[u(at + 1)], z)
                t2, t3 = plus_times(t2, numbers[u(at + 2)], z), plus_times(t3, numbers[u(at + 3)], z)
                t4, t5 = plus_times(t4, numbers[u(at + 4)], z), plus_times(t5, numbers[u(at + 5)], z)
                at += _ROWS
            for _ in range(lengths[group]):
                t0 = plus_times(t0, numbers[u(at)], load(panel, places[u(entry)]))
                t1 = plus_times(t1, numbers[u(at + 1)], load(panel, places[u(entry + 1)]))
                t2 = plus_times(t2, numbers[u(at + 2)], load(panel, places[u(entry + 2)]))
                t3 = plus_times(t3, numbers[u(at + 3)], load(panel, places[u(entry + 3)]))
                t4 = plus_times(t4, numbers[u(at + 4)], load(panel, places[u(entry + 4)]))
                t5 = plus_times(t5, numbers[u(at + 5)], load(panel, places[u(entry + 5)]))
                at, entry = at + _ROWS, entry + _ROWS
            t0, t1 = exp2(plus(t0, numbers[u(at)])), exp2(plus(t1, numbers[u(at + 1)]))
            t2, t3 = exp2(plus(t2, numbers[u(at + 2)])), exp2(plus(t3, numbers[u(at + 3)]))
            t4, t5 = exp2(plus(t4, numbers[u(at + 4)])), exp2(plus(t5, numbers[u(at + 5)]))
            at += _ROWS
            if len(sums):
                z = plus_times(plus_times(repeated(0.0), numbers[u(at)], t0), numbers[u(at + 1)], t1)
                z = plus_times(plus_times(z, numbers[u(at + 2)], t2), numbers[u(at + 3)], t3)
                accumulate(sums, first, plus_times(plus_times(z, numbers[u(at + 4)], t4), numbers[u(at + 5)], t5))
            else:
                corner, last = group * _ROWS * n + first, (n_rows - 1) * n + first
                store(tile, corner, t0)
                store(tile, min(corner + n, last), t1)
                store(tile, min(corner + 2 * n, last), t2)
                store(tile, min(corner + 3 * n, last), t3)
                store(tile, min(corner + 4 * n, last), t4)
                store(tile, min(corner + 5 * n, last), t5)
            at += _ROWS
