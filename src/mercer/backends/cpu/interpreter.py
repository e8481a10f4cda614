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
from mercer.backends.cpu.lanes import LINE_BYTES, Flat, Lanes, Variable, counting, emitted

LINES = 48
"""The cache lines of one register. A formula seldom needs more than six registers at a time, which take 18 kB."""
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
_SUMMED_LINES = 8  # a longer sum in float32 would add more error than the values have


def work_space(lines: int, dtype: np.dtype) -> np.ndarray:
    """Room for that many cache lines, wherever the first begins."""
    return np.empty((lines + 1) * LINE_BYTES // dtype.itemsize, dtype)


def run_step(
    builder: ir.IRBuilder,
    codes: Flat,
    numbers: Flat,
    step: Any,
    registers: Flat,
    count: Any,
    sink: Callable[[Any, Lanes], None],
) -> None:
    """`sink` takes the result, line by line."""
    code, numbers = codes.at(step, CODES), numbers.at(step, NUMBERS)
    x, y = (registers.at(code.at(field).scalar(), LINES * registers.lanes) for field in (X, Y))
    done = builder.append_basic_block()
    switch = builder.switch(kind := code.scalar(), done)
    for number, (function, join) in enumerate(KINDS):
        switch.add_case(kind.type(number), block := builder.append_basic_block())
        builder.position_at_end(block)
        a, b, c, d, e = (numbers.at(field).repeated() for field in range(NUMBERS))
        with counting(builder, count) as line:
            u, v = a * x.line(line).load() + b, y.line(line).load()
            u = function(c * v + u if join == OF_SUM else u)
            if join == PLUS:
                u = e * u + (c * v + d)
            elif join in (TIMES, TIMES_QUADRATIC):
                u = u * ((c if join == TIMES else e * v + c) * v + d)
            elif join == AT_LEAST:
                u = u.at_least(d)
            sink(line, u)
        builder.branch(done)
    builder.position_at_end(done)


@emitted
def stored_step(
    builder: ir.IRBuilder,
    codes: Flat,
    numbers: Flat,
    step: Any,
    registers: Flat,
    count: Any,
    out: Flat,
    start: Any,
    stride: Any,
) -> None:
    """Write line k of the result at out[start + k · stride]."""
    out = out.at(start)
    run_step(builder, codes, numbers, step, registers, count, lambda line, values: out.at(line, stride).store(values))


@emitted
def summed_step(
    builder: ir.IRBuilder,
    codes: Flat,
    numbers: Flat,
    step: Any,
    registers: Flat,
    count: Any,
    coef: Flat,
    top: Any,
    sums: Flat,
    first: Any,
) -> None:
    """Add Σ coef[top + k] · line k of the result to sums[first:], which are float64."""
    coef, sums = coef.at(top), sums.at(first)
    total = Variable(registers.load())
    total.clear()

    def add(line: Any, values: Lanes) -> None:
        total.set(coef.at(line).repeated() * values + total.get())
        last = line.type(_SUMMED_LINES - 1)
        with builder.if_then(builder.icmp_signed("==", builder.and_(line, last), last)):
            sums.accumulate(total.get())
            total.clear()

    run_step(builder, codes, numbers, step, registers, count, add)
    sums.accumulate(total.get())
