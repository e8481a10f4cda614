"""The compiled interpreter: it runs one step of a program over a patch of values that stays in the first cache.

A step reads the registers x and y, and has the numbers a to e. With u = f(a·x + b), it gives one of:

    ALONE             u
    PLUS              e·u + c·y + d
    TIMES             u · (c·y + d)
    TIMES_QUADRATIC   u · (e·y² + c·y + d)
    OF_SUM            f(a·x + b + c·y)
    AT_LEAST          max(u, d)

Each kind of step is a loop of its own, and all are compiled together, once. So a new kernel compiles nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from mercer.backends.cpu import operations as op
from mercer.runtime.lanes import Flat, Lanes, counting, emitted
from mercer.runtime.native import LINE_BYTES
from mercer.runtime.processor import FEATURES

LINES = 96
"""The cache lines of one register. A formula seldom needs more than four registers at a time, which take 24 kB."""
ALONE, PLUS, TIMES, TIMES_QUADRATIC, OF_SUM, AT_LEAST = range(6)
KINDS: list[tuple[Callable[[Lanes], Lanes], int]] = [
    *((op.identity, join) for join in (ALONE, PLUS, TIMES, AT_LEAST)),
    *((function, ALONE) for function in (op.square, op.cube, op.reciprocal, op.sqrt, op.absolute)),
    *((function, ALONE) for function in (op.exp2_of_negative, op.exp2, op.tanh, op.sine_of_half_turns)),
    *((function, ALONE) for function in (op.log2_of_positive, op.log2_of_one_plus, op.log2)),
    # These save a pass in sums of kernels, and in a polynomial times an exponential, as Matérn's kernels are.
    (op.exp2_of_negative, PLUS),
    (op.exp2_of_negative, TIMES),
    (op.exp2_of_negative, TIMES_QUADRATIC),
    (op.square, OF_SUM),
]
KIND, X, Y, TARGET = range(CODES := 4)
"""The columns of a program's codes."""
NUMBERS = 5
_INTERLEAVED = 4 if "avx512f" in FEATURES else 1  # lines of an exponential, which is one long chain of instructions


def work_space(lines: int, dtype: np.dtype) -> np.ndarray:
    """Room for that many cache lines, wherever the first begins."""
    return np.zeros((lines + 1) * LINE_BYTES // dtype.itemsize, dtype)


def run_step(
    builder: ir.IRBuilder,
    codes: Flat,
    numbers: Flat,
    step: Any,
    registers: Flat,
    count: Any,
    out: Flat,
) -> None:
    code, numbers = codes.at(step, CODES), numbers.at(step, NUMBERS)
    x, y = (registers.at(code.at(field).scalar(), LINES * registers.lanes) for field in (X, Y))
    done = builder.append_basic_block()
    switch = builder.switch(kind := code.scalar(), done)
    for number, (function, join) in enumerate(KINDS):
        switch.add_case(kind.type(number), block := builder.append_basic_block())
        builder.position_at_end(block)
        lines = _INTERLEAVED if function is op.exp2_of_negative else 1
        a, b, c, d, e = (numbers.by_lines(lines).at(field).repeated() for field in range(NUMBERS))
        with counting(builder, builder.udiv(builder.add(count, count.type(lines - 1)), count.type(lines))) as line:
            u, v = a * x.by_lines(lines).line(line).load() + b, y.by_lines(lines).line(line).load()
            u = function(c * v + u if join == OF_SUM else u)
            if join == PLUS:
                u = e * u + (c * v + d)
            elif join in (TIMES, TIMES_QUADRATIC):
                u = u * ((c if join == TIMES else e * v + c) * v + d)
            elif join == AT_LEAST:
                u = u.at_least(d)
            out.by_lines(lines).line(line).store(u)
        builder.branch(done)
    builder.position_at_end(done)


@emitted
def stored_step(
    builder: ir.IRBuilder, codes: Flat, numbers: Flat, step: Any, registers: Flat, count: Any, out: Flat
) -> None:
    run_step(builder, codes, numbers, step, registers, count, out)
