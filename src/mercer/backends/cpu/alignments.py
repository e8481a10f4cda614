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

CELL_COST = 3.0
"""Nanoseconds for a pair of steps."""
_LANES = 32  # pairs of series in one vector loop
_CELLS_AT_ONCE = 1 << 24  # so that Ctrl-C gets through
_FACTOR, _HIGH, _LOW = 2.0**450, 2.0**225, 2.0**-225
_NOTHING = -1e18  # the count of a sum that is 0
_FARTHEST = 300.0  # of half a squared distance: a step's value then takes a sum down by less than one factor
_TAYLOR = tuple(1 / np.prod(np.arange(1.0, k + 1)) for k in range(11, -1, -1))


def log_sums(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """For each series of `first` with each of `second`. They are steps × channels, in units of the width."""
    out, order = np.empty((len(first), len(second))), np.argsort([len(each) for each in second], kind="stable")
    for start in range(0, len(second), _LANES):  # like lengths lie together
        lanes = order[start : start + _LANES]
        others = _side_by_side([second[lane] for lane in lanes])

        def fill(row: int) -> None:
            out[row, lanes] = _aligned([first[row]] * len(lanes), *others)  # noqa: B023

        parallel_map(fill, range(len(first)), CELL_COST * others[0].size * sum(map(len, first)))
    return out


def own_log_sums(series: Sequence[np.ndarray]) -> np.ndarray:
    """For each series with itself."""
    out, order = np.empty(len(series)), np.argsort([len(each) for each in series], kind="stable")

    def fill(start: int) -> None:
        own = [series[lane] for lane in order[start : start + _LANES]]
        out[order[start : start + _LANES]] = _aligned(own, *_side_by_side(own))

    parallel_map(fill, range(0, len(series), _LANES), CELL_COST * sum(len(each) ** 2 for each in series))
    return out


def _side_by_side(series: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Steps × channels × lanes, and the lengths."""
    lengths = np.array([len(each) for each in series])
    if series[0] is series[-1] and all(each is series[0] for each in series):
        return series[0][:, :, None].repeat(len(series), axis=2), lengths
    packed = np.zeros((lengths.max(), series[0].shape[1], len(series)))
    for lane, each in enumerate(series):
        packed[: len(each), :, lane] = each
    return packed, lengths


def _aligned(series: list[np.ndarray], others: np.ndarray, other_lengths: np.ndarray) -> np.ndarray:
    (steps, lengths), lanes = _side_by_side(series), len(series)
    table, found = np.zeros((2, 2, len(others) + 1, lanes)), np.empty((2, lanes))
    table[:, 1], table[0, :, 0] = _NOTHING, [[1], [0]]
    at_once, local = _CELLS_AT_ONCE // (len(others) * lanes) + 1, np.empty((len(others), lanes))
    for first in range(0, len(steps), at_once):
        checkpoint()
        _advance(
            steps,
            lengths,
            first,
            min(first + at_once, len(steps)),
            others,
            other_lengths,
            table,
            local,
            local.ravel(),
            found,
        )
    return np.log(found[0]) + found[1] * np.log(_FACTOR)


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
def _advance(
    steps: np.ndarray,
    lengths: np.ndarray,
    first: int,
    last: int,
    others: np.ndarray,
    other_lengths: np.ndarray,
    table: np.ndarray,
    local: np.ndarray,
    flat: np.ndarray,
    found: np.ndarray,
) -> None:
    """`table` has two rows in turn, each as values and their counts of factors. `flat` is `local` on one axis."""
    widest_vectors()
    n_steps, n_channels, lanes = others.shape
    for i in range(first, last):
        for j in range(n_steps):
            cell = local[j]
            for lane in range(lanes):
                cell[lane] = 0.0
            for channel in range(n_channels):
                ours, theirs = steps[i, channel], others[j, channel]
                for lane in range(lanes):
                    cell[lane] += 0.5 * (ours[lane] - theirs[lane]) ** 2
        for place in range(len(flat)):
            flat[place] = _local_value(flat[place])
        old, new = table[i & 1], table[~i & 1]
        for lane in range(lanes):
            new[0, 0, lane], new[1, 0, lane] = 0.0, _NOTHING
        for j in range(n_steps):
            corner, above, left, values, cell = old[0, j], old[0, j + 1], new[0, j], new[0, j + 1], local[j]
            corners, aboves, lefts, counts = old[1, j], old[1, j + 1], new[1, j], new[1, j + 1]
            for lane in range(lanes):
                a, b, c = corners[lane], aboves[lane], lefts[lane]
                count = a if a > b else b
                count = count if count > c else c
                total = (
                    _scaled(corner[lane], count - a) + _scaled(above[lane], count - b) + _scaled(left[lane], count - c)
                )
                total *= cell[lane]
                values[lane] = total * (1 / _FACTOR if total > _HIGH else _FACTOR if total < _LOW else 1.0)
                counts[lane] = count + (1.0 if total > _HIGH else -1.0 if total < _LOW else 0.0)
        for lane in range(lanes):
            if lengths[lane] == i + 1:
                found[0, lane], found[1, lane] = new[0, other_lengths[lane], lane], new[1, other_lengths[lane], lane]
