"""The matrix product of the fused route: *patches* of six rows by one cache line of columns, kept in registers.

The column points are transposed into a *panel*. The row points are interleaved in sixes, with sparse entries padded
to equal length. `leaf` holds the slope, the factor of the half norms, the share that guards against cancellation, and
the factor under a root; the last two are 0 where they are not wanted.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir

from mercer.backends.cpu import operations as op
from mercer.backends.cpu.lanes import LINE_BYTES, Flat, Lanes, Variable, counting, emitted
from mercer.runtime.compiled import inner_loop

PATCH_ROWS = 6  # their sums take twelve of AVX2's sixteen registers
_u = np.uint64  # an unsigned index needs no test for counting from the end


@inner_loop
def interleave(
    leaf: np.ndarray,
    dense: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    half_norms: np.ndarray,
    entries: np.ndarray,
    places: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """For each six rows: their dense columns, their sparse entries with their places in a panel, and their terms."""
    (n, width), at, entry, lanes = dense.shape, 0, 0, LINE_BYTES // dense.itemsize
    for group in range(len(lengths)):
        length = 0
        for row in range(group * PATCH_ROWS, min(group * PATCH_ROWS + PATCH_ROWS, n) if len(starts) else 0):
            length = max(length, starts[row + 1] - starts[row])
        for r in range(PATCH_ROWS):
            row = min(group * PATCH_ROWS + r, n - 1)
            for k in range(width):
                entries[_u(at + PATCH_ROWS * k + r)] = dense[row, k]
            for k in range(length):
                real = starts[row] + k < starts[row + 1]
                entries[at + PATCH_ROWS * (width + k) + r] = values[starts[row] + k] if real else 0
                places[entry + PATCH_ROWS * k + r] = lanes * (1 + width + columns[starts[row] + k]) if real else 0
            entries[at + PATCH_ROWS * (width + length) + r] = leaf[1] * half_norms[row]
        lengths[group], at, entry = length, at + PATCH_ROWS * (1 + width + length), entry + PATCH_ROWS * length


@inner_loop
def transpose(
    leaf: np.ndarray,
    dense: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    half_norms: np.ndarray,
    first: int,
    panel: np.ndarray,
) -> None:
    """The panel of one line of points: their own terms, and then their dense and sparse columns times the slope."""
    width, slope, lanes = dense.shape[1], leaf[0], LINE_BYTES // dense.itemsize
    for place in range(lanes * (1 + width), len(panel)):
        panel[_u(place)] = 0
    _transpose_dense(leaf, dense, width, half_norms, first, panel)
    for j in range(lanes if len(starts) else 0):
        for k in range(starts[first + j], starts[first + j + 1]):
            if lanes * (1 + width + columns[k]) < len(panel):  # new text may have words that no row has
                panel[lanes * (1 + width + columns[k]) + j] = slope * values[k]


@emitted
def _transpose_dense(
    builder: ir.IRBuilder, leaf: Flat, dense: Flat, width: Any, half_norms: Flat, first: Any, panel: Flat
) -> None:
    slope, rows = leaf.repeated(), dense.at(first, width)
    panel.store(leaf.at(1).repeated() * half_norms.at(first).load())
    with counting(builder, width) as k:
        panel.line(1).line(k).store(slope * rows.at(k).strided(width))


@emitted
def multiply(
    builder: ir.IRBuilder,
    leaf: Flat,
    entries: Flat,
    at: Any,
    places: Flat,
    entry: Any,
    width: Any,
    length: Any,
    panel: Flat,
    registers: Flat,
    target: Any,
) -> None:
    """One patch. The column's norm comes first and the row's last, which keeps the partial sums small."""
    entries, places, out, rows = entries.at(at), places.at(entry), registers.at(target), range(PATCH_ROWS)
    totals = [Variable(panel.load()) for _ in rows]
    with counting(builder, width) as k:
        z = panel.line(1).line(k).load()
        for r in rows:
            totals[r].set(entries.at(k, PATCH_ROWS).at(r).repeated() * z + totals[r].get())
    rest = entries.at(width, PATCH_ROWS)
    with counting(builder, length) as k:
        for r in rows:
            z = panel.at(places.at(k, PATCH_ROWS).at(r).scalar()).load()
            totals[r].set(rest.at(k, PATCH_ROWS).at(r).repeated() * z + totals[r].get())
    values = [totals[r].get() + rest.at(length, PATCH_ROWS).at(r).repeated() for r in rows]
    for r in rows:
        out.line(r).store(values[r])

    with builder.if_then(leaf.at(2).is_set()):
        limit, least = leaf.at(2).repeated() * panel.load(), values[0]
        for value in values[1:]:
            least = least.at_most(value)
        with builder.if_then(least.any_below(limit), likely=False), counting(builder, PATCH_ROWS) as r:
            _take_again(builder, out.line(r), limit, entries.at(r), width, panel)
    with builder.if_then(leaf.at(3).is_set()):
        for r in rows:
            out.line(r).store(op.sqrt(leaf.at(3).repeated() * out.line(r).load()))


def _take_again(builder: ir.IRBuilder, line: Flat, limit: Lanes, row: Flat, width: Any, panel: Flat) -> None:
    """If too many digits of a line's squared distances have cancelled, sum the squared gaps directly."""
    with builder.if_then(line.load().any_below(limit)):
        total = Variable(limit)
        total.clear()
        with counting(builder, width) as k:
            gap = panel.line(1).line(k).load() * 0.5 + row.at(k, PATCH_ROWS).repeated()  # the panel holds −2z
            total.set(gap * gap + total.get())
        line.store(total.get())
