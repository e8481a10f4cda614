"""The fused route for narrow data: from the points to the values, or their sums, within the first cache.

A matrix product, a formula and a sum each cost less than the pass over a tile that they would make. Here *patches* of
six rows by one cache line of columns are multiplied in the processor's registers, and the interpreter finishes a few
at a time. The column points are transposed into a *panel*. The row points are interleaved in sixes, with sparse
entries padded to equal length.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir

from mercer.backends.cpu import operations as op
from mercer.backends.cpu.interpreter import LINES, TARGET, X, aligned, stored_step, summed_step
from mercer.backends.cpu.lanes import LINE_BYTES, Flat, Lanes, Variable, counting, emitted
from mercer.backends.cpu.prepared import SINGLE, Prepared
from mercer.backends.cpu.vectors import CANCELLED, Vectors
from mercer.formula.expression import Outer
from mercer.runtime.compiled import inner_loop, loop

_ROWS = 6  # their sums take twelve of AVX2's sixteen registers
_WIDEST = 256  # columns of data: a panel must stay in the first cache, and BLAS does as well with more
_WORTH_COMPILING = 1 << 19  # values in float64. A small fit does not wait for a second copy of these loops
_LEAF, _SUM, _PRODUCT = range(3)
_RULES: dict[Any, int] = {np.add: _SUM, np.multiply: _PRODUCT}
_NO_SUMS = np.empty(0)
_u = np.uint64  # an unsigned index needs no test for counting from the end


def can_fuse(A: Prepared, B: Prepared) -> bool:
    place = A.plan.sole_product
    if place is None or not len(A.plan.program.codes) or not has_room(B) or not A.n:
        return False
    if A.dtype != SINGLE and (A.n * B.n < _WORTH_COMPILING or A.plan.program.is_partial):
        return False
    return A.parts[place].layout.width <= _WIDEST and not (A.parts[place].rest and _is_guarded(A, B, place))


def has_room(B: Prepared) -> bool:
    return B.n * B.dtype.itemsize >= LINE_BYTES


def _is_guarded(A: Prepared, B: Prepared, place: int) -> bool:
    return not A.plan.comes_from_products(place, A.parts[place], B.parts[place])


def fill(A: Prepared, B: Prepared, out: np.ndarray) -> np.ndarray:
    """Write the block into a C-ordered array."""
    _run(A, out[0, :0], B, out.reshape(-1), _NO_SUMS)
    return out


def weighted_sums(A: Prepared, coef: np.ndarray, B: Prepared) -> np.ndarray:
    """coef @ block in float64, for a vector `coef` in the points' precision."""
    sums = np.empty(B.n)
    _run(A, coef, B, coef[:0], sums)
    return sums


def _run(A: Prepared, coef: np.ndarray, B: Prepared, tile: np.ndarray, sums: np.ndarray) -> None:
    plan, program, place, dtype = A.plan, A.plan.program, A.plan.sole_product, A.dtype
    assert place is not None
    a, b = A.parts[place], B.parts[place]
    rules = [_RULES[node.function] if isinstance(node, Outer) else _LEAF for node in program.inputs]
    by_row, by_column = _own_values(A, a), _own_values(B, b)
    # The leaf is slope · ⟨x, z⟩ + by_norm · (‖x‖² + ‖z‖²) / 2, and is taken again below a share of the column's term.
    share = 2 * CANCELLED[dtype] if _is_guarded(A, B, place) else 0
    # Its root is taken with it, since the processor divides while it multiplies the next patch.
    codes, numbers = program.codes, program.numbers[dtype.itemsize]
    root = numbers[0, 0] if program.begins_with_root and rules[codes[0, X]] == _LEAF else 0
    leaf = np.array((-2, 2, share, root) if plan.is_distance(place) else (1, 0, 0, root), dtype)
    groups, dense = -(-A.n // _ROWS), a.dense.shape[1]
    longest, sparse = (int(np.diff(a.rest.starts).max()), a.rest.n_common + a.layout.width) if a.rest else (0, 0)
    entries, places = np.empty(groups * _ROWS * (1 + dense + longest), dtype), np.empty(groups * _ROWS * longest, "i4")
    registers, lanes = aligned(program.n_registers * LINES + 1 + dense + sparse, dtype), LINE_BYTES // dtype.itemsize
    panel = registers[program.n_registers * LINES * lanes :][: (1 + dense + sparse) * lanes]
    steps = codes[1:] if root else codes, numbers[1:] if root else numbers, np.array(rules), rules.index(_LEAF), leaf
    work = entries, places, np.empty(groups, np.int64), registers, panel
    _patches(*steps, a.arrays, by_row, coef, b.arrays, by_column, *work, tile, sums)


def _own_values(points: Prepared, vectors: Vectors) -> np.ndarray:
    """Inputs × rows"""
    inputs, places = points.plan.program.inputs, points.plan.places
    return np.array([points.own[places[node]] if isinstance(node, Outer) else vectors.half_norms for node in inputs])


@loop
def _patches(
    codes: np.ndarray,
    numbers: np.ndarray,
    rules: np.ndarray,
    leaf_register: int,
    leaf: np.ndarray,
    A: tuple[np.ndarray, ...],
    by_row: np.ndarray,
    coef: np.ndarray,
    B: tuple[np.ndarray, ...],
    by_column: np.ndarray,
    entries: np.ndarray,
    places: np.ndarray,
    lengths: np.ndarray,
    registers: np.ndarray,
    panel: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `sums` if it has any entries, and otherwise the flattened `tile`."""
    lanes, (n, width), n_rows, last = LINE_BYTES // panel.itemsize, B[0].shape, by_row.shape[1], len(codes) - 1
    size = LINES * lanes
    _interleave(leaf, A[0], A[1], A[2], A[3], by_row[leaf_register], entries, places, lengths)
    for start in range(0, n, lanes):
        first, at, entry = start if start < n - lanes else n - lanes, 0, 0  # the last panel overlaps the one before
        _transpose(leaf, B[0], B[1], B[2], B[3], by_column[leaf_register], first, panel)
        for j in range(first, first + lanes if len(sums) else 0):
            sums[_u(j)] = 0
        for top in range(0, n_rows, LINES):
            height = n_rows - top if n_rows - top < LINES else LINES
            for row in range(0, height, _ROWS):
                length, target = lengths[_u(top + row) // _u(_ROWS)], leaf_register * size + row * lanes
                _multiply(leaf, entries, at, places, entry, width, length, panel, registers, target)
                at, entry = at + _ROWS * (1 + width + length), entry + _ROWS * length
            for k in range(len(rules)):
                if k != leaf_register:
                    _outer(rules[k], by_row, k * n_rows + top, by_column, k * n + first, height, registers, k * size)
            for step in range(last if len(sums) else last + 1):
                out, place = (tile, top * n + first) if step == last else (registers, codes[step, TARGET] * size)
                stored_step(codes, numbers, step, registers, height, out, place, n if step == last else lanes)
            if len(sums):
                summed_step(codes, numbers, last, registers, height, coef, top, sums, first)


@emitted
def _multiply(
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
    entries, places, out, rows = entries.at(at), places.at(entry), registers.at(target), range(_ROWS)
    totals = [Variable(panel.load()) for _ in rows]
    with counting(builder, width) as k:
        z = panel.line(1).line(k).load()
        for r in rows:
            totals[r].set(entries.at(k, _ROWS).at(r).repeated() * z + totals[r].get())
    rest = entries.at(width, _ROWS)
    with counting(builder, length) as k:
        for r in rows:
            z = panel.at(places.at(k, _ROWS).at(r).scalar()).load()
            totals[r].set(rest.at(k, _ROWS).at(r).repeated() * z + totals[r].get())
    values = [totals[r].get() + rest.at(length, _ROWS).at(r).repeated() for r in rows]
    for r in rows:
        out.line(r).store(values[r])

    with builder.if_then(leaf.at(2).is_set()):
        limit, least = leaf.at(2).repeated() * panel.load(), values[0]
        for value in values[1:]:
            least = least.at_most(value)
        with builder.if_then(least.any_below(limit), likely=False), counting(builder, _ROWS) as r:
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
            gap = panel.line(1).line(k).load() * 0.5 + row.at(k, _ROWS).repeated()  # the panel holds −2z
            total.set(gap * gap + total.get())
        line.store(total.get())


@emitted
def _outer(
    builder: ir.IRBuilder,
    rule: Any,
    by_row: Flat,
    top: Any,
    by_column: Flat,
    first: Any,
    height: Any,
    registers: Flat,
    target: Any,
) -> None:
    column = by_column.at(first).load()
    with builder.if_else(builder.icmp_signed("==", rule, rule.type(_SUM))) as branches:
        for branch, join in zip(branches, (column.__add__, column.__mul__), strict=True):
            with branch, counting(builder, height) as row:
                registers.at(target).line(row).store(join(by_row.at(top).at(row).repeated()))


@inner_loop
def _interleave(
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
        for row in range(group * _ROWS, min(group * _ROWS + _ROWS, n) if len(starts) else 0):
            length = max(length, starts[row + 1] - starts[row])
        for r in range(_ROWS):
            row = min(group * _ROWS + r, n - 1)
            for k in range(width):
                entries[_u(at + _ROWS * k + r)] = dense[row, k]
            for k in range(length):
                real = starts[row] + k < starts[row + 1]
                entries[at + _ROWS * (width + k) + r] = values[starts[row] + k] if real else 0
                places[entry + _ROWS * k + r] = lanes * (1 + width + columns[starts[row] + k]) if real else 0
            entries[at + _ROWS * (width + length) + r] = leaf[1] * half_norms[row]
        lengths[group], at, entry = length, at + _ROWS * (1 + width + length), entry + _ROWS * length


@inner_loop
def _transpose(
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
    for j in range(lanes):
        panel[j] = leaf[1] * half_norms[first + j]
        for k in range(width):
            panel[_u(lanes * (1 + k) + j)] = slope * dense[_u(first + j), k]
        begin, end = (starts[first + j], starts[first + j + 1]) if len(starts) else (0, 0)
        for k in range(begin, end):
            if lanes * (1 + width + columns[k]) < len(panel):  # new text may have words that no row has
                panel[lanes * (1 + width + columns[k]) + j] = slope * values[k]
