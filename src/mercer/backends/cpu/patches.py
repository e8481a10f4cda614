"""The fused route for narrow data: from the points to the values, or their sums, within the first cache.

A matrix product, a formula and a sum each cost less than the pass over a tile that they would make. Here the
interpreter finishes a few patches of the product at a time, as soon as they are made.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir

from mercer.backends.cpu.interpreter import LINES, TARGET, X, stored_step, summed_step, work_space
from mercer.backends.cpu.lanes import LINE_BYTES, Flat, counting, emitted
from mercer.backends.cpu.panels import PATCH_ROWS, interleave, multiply, transpose
from mercer.backends.cpu.plan import Plan
from mercer.backends.cpu.prepared import SINGLE, Prepared
from mercer.backends.cpu.vectors import CANCELLED, Vectors
from mercer.formula.expression import Outer
from mercer.runtime.compiled import loop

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
    place, dtype, n_registers = A.plan.sole_product, A.dtype, A.plan.program.n_registers
    assert place is not None
    a, b = A.parts[place], B.parts[place]
    groups, dense = -(-A.n // PATCH_ROWS), a.dense.shape[1]
    longest, sparse = (int(np.diff(a.rest.starts).max()), a.rest.n_common + a.layout.width) if a.rest else (0, 0)
    entries, places = (
        np.empty(groups * PATCH_ROWS * (1 + dense + longest), dtype),
        np.empty(groups * PATCH_ROWS * longest, "i4"),
    )
    space = work_space(n_registers * LINES + 1 + dense + sparse, dtype)
    points = a.arrays, _own_values(A, a), coef, b.arrays, _own_values(B, b)
    steps = _steps(A.plan, dtype, _is_guarded(A, B, place))
    _patches(*steps, *points, entries, places, np.empty(groups, np.int64), space, n_registers, tile, sums)


def _steps(plan: Plan, dtype: np.dtype, guarded: bool) -> tuple[Any, ...]:
    """The codes and numbers of the steps, each input's rule, the leaf's register, and the leaf's four numbers.

    The leaf is slope · ⟨x, z⟩ + by_norm · (‖x‖² + ‖z‖²) / 2, and is taken again where it is below a share of the
    column's term. If the program begins with the root of its multiple, that is taken at once, which saves a pass.
    """
    if (key := (dtype, guarded)) not in plan.fused_steps:
        program = plan.program
        codes, numbers = program.codes, program.numbers[dtype.itemsize]
        rules = [_RULES[node.function] if isinstance(node, Outer) else _LEAF for node in program.inputs]
        slope, by_norm = (-2, 2) if plan.is_distance(plan.sole_product or 0) else (1, 0)
        root = numbers[0, 0] if program.begins_with_root and rules[codes[0, X]] == _LEAF else 0
        leaf, first = np.array((slope, by_norm, 2 * CANCELLED[dtype] * guarded, root), dtype), int(root != 0)
        plan.fused_steps[key] = codes[first:], numbers[first:], np.array(rules), rules.index(_LEAF), leaf
    return plan.fused_steps[key]


def _own_values(points: Prepared, vectors: Vectors) -> np.ndarray:
    """Inputs × rows"""
    if not points.own:
        return vectors.half_norms[None]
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
    space: np.ndarray,
    n_registers: int,
    tile: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `sums` if it has any entries, and otherwise the flattened `tile`."""
    lanes, (n, width), n_rows, last = LINE_BYTES // space.itemsize, B[0].shape, by_row.shape[1], len(codes) - 1
    size, skipped = LINES * lanes, -np.int64(space.ctypes.data) % LINE_BYTES // space.itemsize  # to align them
    registers, panel = space[skipped:], space[skipped + n_registers * size : len(space) - lanes + skipped]
    interleave(leaf, A[0], A[1], A[2], A[3], by_row[leaf_register], entries, places, lengths)
    for start in range(0, n, lanes):
        first, at, entry = start if start < n - lanes else n - lanes, 0, 0  # the last panel overlaps the one before
        transpose(leaf, B[0], B[1], B[2], B[3], by_column[leaf_register], first, panel)
        for j in range(first, first + lanes if len(sums) else 0):
            sums[_u(j)] = 0
        for top in range(0, n_rows, LINES):
            height = n_rows - top if n_rows - top < LINES else LINES
            for row in range(0, height, PATCH_ROWS):
                length, target = lengths[_u(top + row) // _u(PATCH_ROWS)], leaf_register * size + row * lanes
                multiply(leaf, entries, at, places, entry, width, length, panel, registers, target)
                at, entry = at + PATCH_ROWS * (1 + width + length), entry + PATCH_ROWS * length
            for k in range(len(rules)):
                if k != leaf_register:
                    _outer(rules[k], by_row, k * n_rows + top, by_column, k * n + first, height, registers, k * size)
            for step in range(last if len(sums) else last + 1):
                out, place = (tile, top * n + first) if step == last else (registers, codes[step, TARGET] * size)
                stored_step(codes, numbers, step, registers, height, out, place, n if step == last else lanes)
            if len(sums):
                summed_step(codes, numbers, last, registers, height, coef, top, sums, first)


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
