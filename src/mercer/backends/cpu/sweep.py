"""The interpreter's pass over tiles that are in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from mercer.backends.cpu.interpreter import CODES, LINES, TARGET, run_step, work_space
from mercer.backends.cpu.program import Program
from mercer.runtime.compiled import loop
from mercer.runtime.lanes import Flat, Lanes, counting, emitted

_NARROW = 16  # columns: with fewer, the transposed tile keeps the vectors fuller
# How an input comes from a tile and the own values of its row and column. The first two rules take a tile.
AS_IT_IS, DISTANCE, SUM, PRODUCT = range(4)
_JOINS: dict[int, Callable[[Lanes, Lanes, Lanes], Lanes]] = {
    DISTANCE: lambda products, row, column: (row + column - products).at_least(0) * 2,
    SUM: lambda _, row, column: row + column,
    PRODUCT: lambda _, row, column: row * column,
}


def in_place(program: Program, inputs: np.ndarray) -> None:
    """Run a program whose inputs are all given, one after another in a C-ordered array. The first takes the result."""
    if len(program.codes):
        count = len(program.inputs)
        run(program, inputs.reshape(count, 1, -1), [AS_IT_IS] * count, np.zeros((count, 1), inputs.dtype))


def run(program: Program, tiles: np.ndarray, rules: list[int], own: np.ndarray) -> np.ndarray:
    """The result, which may take the first tile's place.

    For each input, `own` holds the rows' values, then the columns', and then a cache line that may be read.
    """
    height, width = tiles.shape[1:]
    turned = width < min(_NARROW, height)
    tiles, starts = (np.ascontiguousarray(tiles.transpose(0, 2, 1)), (height, 0)) if turned else (tiles, (0, height))
    registers, numbers = work_space(program.n_registers * LINES, tiles.dtype), program.numbers[tiles.itemsize]
    _interpret(program.codes, numbers, registers, tiles, np.array(rules, np.int64), own, *starts)
    return np.ascontiguousarray(tiles[0].T) if turned else tiles[0]


@loop
def _interpret(
    codes: np.ndarray,
    numbers: np.ndarray,
    registers: np.ndarray,
    tiles: np.ndarray,
    rules: np.ndarray,
    own: np.ndarray,
    rows_at: int,
    columns_at: int,
) -> None:
    inputs = rules, len(rules), own, own.shape[1], rows_at, columns_at
    _over_rows(codes, len(codes), numbers, registers, tiles, *tiles.shape[1:], *inputs)


@emitted
def _over_rows(
    builder: ir.IRBuilder,
    codes: Flat,
    n_steps: Any,
    numbers: Flat,
    registers: Flat,
    tiles: Flat,
    height: Any,
    width: Any,
    rules: Flat,
    n_inputs: Any,
    own: Flat,
    own_width: Any,
    rows_at: Any,
    columns_at: Any,
) -> None:
    """A patch is a stretch of one row."""
    number, size, registers = width.type, LINES * registers.lanes, registers.aligned()
    source = cgutils.alloca_once(builder, number)
    with counting(builder, height) as i, counting(builder, _pieces(builder, width, size)) as patch:
        left = builder.sub(width, first := builder.mul(patch, number(size)))
        count = builder.select(builder.icmp_signed("<", left, number(size)), left, number(size))
        start, lines = tiles.at(i, width).at(first), _pieces(builder, count, registers.lanes)
        builder.store(number(0), source)
        with counting(builder, n_inputs) as k:
            rule, target, values = rules.at(k).scalar(), registers.at(k, size), own.at(k, own_width)
            with builder.if_then(builder.icmp_signed("<", rule, number(SUM))):
                target.copy_from(start.at(taken := builder.load(source), builder.mul(height, width)), count)
                builder.store(builder.add(taken, number(1)), source)
            for each, join in _JOINS.items():
                with builder.if_then(builder.icmp_signed("==", rule, number(each))):
                    row, columns = values.at(rows_at).at(i).repeated(), values.at(columns_at).at(first)
                    with counting(builder, lines) as j:
                        target.line(j).store(join(target.line(j).load(), row, columns.line(j).load()))
        with counting(builder, n_steps) as step:
            target = registers.at(codes.at(step, CODES).at(TARGET).scalar(), size)
            run_step(builder, codes, numbers, step, registers, lines, target)
        start.copy_from(registers.at(codes.at(n_steps, CODES).at(TARGET - CODES).scalar(), size), count)


def _pieces(builder: ir.IRBuilder, count: Any, size: int) -> Any:
    return builder.udiv(builder.add(count, count.type(size - 1)), count.type(size))
