"""The sum over all alignments of two series (Cuturi and others, 2007), for many pairs side by side.

The sums leave float64's range after a few hundred steps, and no one scale serves a whole row of them. So each carries a
count of factors 2^450 of its own, which costs far less than logarithms would.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mercer.runtime.compiled import inner_loop, loop
from mercer.runtime.native import widest_vectors
from mercer.runtime.threads import checkpoint, parallel_map

CELL_COST = 2.0
"""Nanoseconds for a pair of steps."""
_LANES = 32  # pairs of series in one vector loop
# A column of the table: each has a number for each lane. At fixed offsets in one array, LLVM sees that none overlap.
_SUM, _COUNT, _OLD_SUM, _OLD_COUNT, _COLUMN = range(0, 5 * _LANES, _LANES)
_CELLS_AT_ONCE = 1 << 22  # so that Ctrl-C gets through
_FACTOR, _HIGH, _LOW = 2.0**450, 2.0**225, 2.0**-225
_NOTHING = -1e18  # the count of a sum that is 0
_FARTHEST = 300.0  # of half a squared distance: a step's value then takes a sum down by less than one factor
_TAYLOR = tuple(1 / np.prod(np.arange(1.0, k + 1)) for k in range(11, -1, -1))


def paired_log_sums(
    first: Sequence[np.ndarray], second: Sequence[np.ndarray], rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """For `first[rows[k]]` with `second[columns[k]]`. A series is steps × channels, in units of the width."""
    if not len(rows):
        return np.empty(0)
    ours, theirs = _joined(first), _joined(second)
    heights, widths = np.diff(ours[1])[rows], np.diff(theirs[1])[columns]
    order = np.lexsort((widths, heights // 16))  # pairs of like lengths share a vector
    order = np.pad(order, (0, -len(order) % _LANES), mode="edge").reshape(-1, _LANES)
    cells = np.cumsum(heights[order].max(axis=1) * widths[order].max(axis=1) * _LANES)
    out = np.empty(len(rows))

    def fill(pairs: np.ndarray) -> None:
        checkpoint()
        found = np.empty(pairs.shape)
        height, width = heights[pairs].max(), widths[pairs].max()
        packed = [np.zeros((length, ours[0].shape[1], _LANES)) for length in (height, width)]
        scratch = np.empty(width * _LANES), np.empty((width + 1) * _COLUMN)
        _align(*ours, *theirs, rows[pairs], columns[pairs], *packed, *scratch, found)
        out[pairs] = found

    parallel_map(fill, np.split(order, 1 + np.flatnonzero(np.diff(cells // _CELLS_AT_ONCE))), CELL_COST * cells[-1])
    return out


def _joined(series: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """All the steps, and where each series starts."""
    return np.ascontiguousarray(np.concatenate(list(series))), np.cumsum([0, *map(len, series)])


@inner_loop
def _local_value(half_square: float) -> float:
    """g / (2 − g) for the Gaussian's value g, by a series and squaring, which vectorise as `exp` does not."""
    x, g = min(half_square, _FARTHEST) * (-1 / 1024), 0.0
    for coefficient in _TAYLOR:
        g = g * x + coefficient
    for _ in range(10):
        g *= g
    return g / (2 - g)


@inner_loop
def _scaled(value: float, gap: float) -> float:
    return value if gap == 0 else value * (1 / _FACTOR) if gap == 1 else 0.0


@loop
def _align(
    ours: np.ndarray,
    our_starts: np.ndarray,
    theirs: np.ndarray,
    their_starts: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    steps: np.ndarray,
    others: np.ndarray,
    local: np.ndarray,
    table: np.ndarray,
    found: np.ndarray,
) -> None:
    """`rows`, `columns` and `found` have a row of lanes for each group of pairs. The rest is scratch."""
    for group in range(len(rows)):
        height = _side_by_side(ours, our_starts, rows[group], steps)
        width = _side_by_side(theirs, their_starts, columns[group], others)
        for j in range(width + 1):
            for lane in range(_LANES):
                table[j * _COLUMN + _SUM + lane], table[j * _COLUMN + _COUNT + lane] = 0.0, _NOTHING
        for i in range(height):
            for lane in range(_LANES):  # every alignment starts at the top left corner
                table[_OLD_SUM + lane], table[_OLD_COUNT + lane] = (1.0, 0.0) if i == 0 else (0.0, _NOTHING)
            _next_row(steps[i], others[:width], local[: width * _LANES], table)
            for lane in range(_LANES):
                row, column = rows[group, lane], columns[group, lane]
                if our_starts[row + 1] - our_starts[row] == i + 1:
                    at = (their_starts[column + 1] - their_starts[column]) * _COLUMN + lane
                    found[group, lane] = np.log(table[at + _SUM]) + table[at + _COUNT] * np.log(_FACTOR)


@inner_loop
def _side_by_side(steps: np.ndarray, starts: np.ndarray, chosen: np.ndarray, packed: np.ndarray) -> int:
    """Fill `packed`, which is steps × channels × lanes, and return the greatest length."""
    longest = 0
    for lane in range(_LANES):
        start, stop = starts[chosen[lane]], starts[chosen[lane] + 1]
        longest = max(longest, stop - start)
        for i in range(stop - start):
            for channel in range(steps.shape[1]):
                packed[i, channel, lane] = steps[start + i, channel]
    return longest


@inner_loop
def _next_row(step: np.ndarray, others: np.ndarray, local: np.ndarray, table: np.ndarray) -> None:
    widest_vectors()
    width, n_channels = others.shape[:2]
    for place in range(len(local)):
        local[place] = 0.0
    for j in range(width):
        cell = local[j * _LANES :]
        for channel in range(n_channels):
            ours, theirs = step[channel], others[j, channel]
            for lane in range(_LANES):
                cell[lane] += 0.5 * (ours[lane] - theirs[lane]) ** 2
    for place in range(len(local)):
        local[place] = _local_value(local[place])
    for j in range(width):
        pair, cell = table[j * _COLUMN :], local[j * _LANES :]
        for lane in range(_LANES):
            here = _COLUMN + lane
            corner, left, above = pair[_OLD_SUM + lane], pair[_SUM + lane], pair[_SUM + here]
            a, b, c = pair[_OLD_COUNT + lane], pair[_COUNT + lane], pair[_COUNT + here]
            count = a if a > b else b
            count = count if count > c else c
            total = (_scaled(corner, count - a) + _scaled(left, count - b) + _scaled(above, count - c)) * cell[lane]
            pair[_OLD_SUM + here], pair[_OLD_COUNT + here] = above, c
            pair[_SUM + here] = total * (1 / _FACTOR if total > _HIGH else _FACTOR if total < _LOW else 1.0)
            pair[_COUNT + here] = count + (1.0 if total > _HIGH else -1.0 if total < _LOW else 0.0)
