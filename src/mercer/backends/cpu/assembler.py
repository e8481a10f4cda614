"""Arithmetic that leaves steps for the interpreter behind. Scaling and shifting cost none: the next step does them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from mercer.backends.cpu import operations as op
from mercer.backends.cpu.interpreter import ALONE, AT_LEAST, KINDS, OF_SUM, PLUS, TIMES, TIMES_QUADRATIC

_EXPONENTIALS = (op.exp2, op.exp2_of_negative)
_CLEARANCE = 0.01  # of a register's scale: more than the rounding of any distance that is not taken with care
_SMALL_SHIFT = 60  # of an exponent: it can become a factor, which stays far from float32's limits
_SMALL_EXPONENT = 8  # a power magnifies the rounding of its base by no more than this


class Value(NamedTuple):
    """scale · register + offset. A constant has the scale 0."""

    register: int
    scale: float = 1.0
    offset: float = 0.0

    def affine(self, factor: float, shift: float = 0.0) -> Value:
        return Value(self.register, factor * self.scale if self.scale else 0.0, factor * self.offset + shift)


def constant(number: float) -> Value:
    return Value(0, 0.0, number)


class Step(NamedTuple):
    """function(x), joined with y in one of the interpreter's ways."""

    function: Callable[..., Any]
    x: Value
    join: int = ALONE
    y: Value = constant(0.0)
    weight: float = 1.0
    """The interpreter's e: the factor of function(x) in PLUS, and of y's square in TIMES_QUADRATIC."""

    @property
    def sources(self) -> set[int]:
        return {value.register for value in (self.x, self.y) if value.scale}


class Assembler:
    """Each input and each step has a register of its own, in order. Steps that prove unused are dropped later."""

    def __init__(self) -> None:
        self.steps: list[Step | None] = []
        """None for an input."""
        self.least: list[float] = []
        """No value in a register lies below this, but for the rounding of a distance that is not taken with care."""
        self.flushed: set[int] = set()
        """The registers that depend on an exponential, whose tiniest values count as 0."""
        self.is_sharp = False
        """Whether a slope may be huge, as a root's is near 0. Small distances must then be taken with care."""
        self.is_partial = False
        """Whether finite inputs may give NaN or infinity, other than by a polynomial's overflow."""
        self.needs_tails = False
        """Whether such a slope would magnify what an exponential has dropped."""

    def emit(self, step: Step | None, least: float = -math.inf) -> Value:
        if step and (step.function in _EXPONENTIALS or step.sources & self.flushed):
            self.flushed.add(len(self.steps))
        self.steps.append(step)
        self.least.append(least)
        return Value(len(self.steps) - 1)

    def lower_bound(self, x: Value) -> float:
        return x.scale * self.least[x.register] + x.offset if x.scale > 0 else -math.inf if x.scale else x.offset

    def _source(self, x: Value) -> Step | None:
        """The step whose result x is a plain multiple of, if that is a function alone."""
        step = self.steps[x.register] if x.scale and not x.offset else None
        return step if step and step.join == ALONE else None

    def _exponent(self, x: Value) -> Value | None:
        """log₂ x, if that is at hand. Working on exponents saves steps, and keeps tiny values from vanishing."""
        step = self._source(x)
        is_power = step and step.function in _EXPONENTIALS and x.scale > 0
        return step.x.affine(1, math.log2(x.scale)) if step and is_power else None

    def _unary(self, function: Callable[..., Any], x: Value) -> Step:
        """The step for function(x), which takes over the sum that x comes from if it can."""
        step = self.steps[x.register]
        if step and (step.function, step.join) == (op.identity, PLUS) and (function, OF_SUM) in KINDS:
            first, second = step.x.affine(x.scale, x.offset + x.scale * step.y.offset), step.y.affine(x.scale)
            return Step(function, first, OF_SUM, second._replace(offset=0.0))
        return Step(function, x)

    def _quadratic(self, x: Value) -> tuple[Value, float] | None:
        """If x is a quadratic in one register: its linear part, and the factor of the square."""
        step = self.steps[x.register]
        if not (step and (step.function, step.join) == (op.identity, TIMES) and step.x.register == step.y.register):
            return None
        p, q = step.x.affine(x.scale), step.y
        linear = Value(q.register, p.scale * q.offset + p.offset * q.scale, p.offset * q.offset + x.offset)
        return (linear, p.scale * q.scale) if linear.scale else None

    def _joined(self, join: int, x: Value, y: Value, least: float) -> Value:
        for first, second in ((x, y), (y, x)):
            step = self._source(first)
            if step and (step.function, join) in KINDS and first.register != second.register:
                other = second.affine(first.scale) if join == TIMES else second
                if join == TIMES and (quadratic := self._quadratic(other)):
                    return self.emit(Step(step.function, step.x, TIMES_QUADRATIC, *quadratic), least)
                return self.emit(Step(step.function, step.x, join, other, first.scale if join == PLUS else 1.0), least)
        return self.emit(Step(op.identity, x, join, y), least)

    def add(self, x: Value, y: Value) -> Value:
        if not x.scale or not y.scale or x.register == y.register:
            return Value(x.register if x.scale else y.register, x.scale + y.scale, x.offset + y.offset)
        if x.scale < 0 and y.scale < 0:  # so that the register keeps a lower bound
            return self.add(x.affine(-1), y.affine(-1)).affine(-1)
        return self._joined(PLUS, x, y, self.lower_bound(x) + self.lower_bound(y))

    def multiply(self, x: Value, y: Value) -> Value:
        if not x.scale or not y.scale:
            return x.affine(y.offset) if x.scale else y.affine(x.offset)
        if (first := self._exponent(x)) and (second := self._exponent(y)):
            return self.exp2(self.add(first, second))
        if x == y:
            return self.emit(self._unary(op.square, x), math.prod([max(self.lower_bound(x), 0)] * 2))
        bounds = self.lower_bound(x), self.lower_bound(y)
        return self._joined(TIMES, x, y, math.prod(bounds) if min(bounds) >= 0 else -math.inf)

    def settled(self, x: Value) -> Value:
        """The same value, with its scale and offset worked into a register."""
        step = self._source(Value(x.register, x.scale))
        if step and (step.function, PLUS) in KINDS:
            return self.emit(Step(step.function, step.x, PLUS, constant(x.offset), x.scale))
        return self.emit(Step(op.identity, x))

    def at_least(self, x: Value, limit: float) -> Value:
        return self.emit(Step(op.identity, x, AT_LEAST, constant(limit)), max(limit, self.lower_bound(x)))

    def absolute(self, x: Value) -> Value:
        return self.emit(Step(op.absolute, x), 0.0)

    def _is_clear_of_zero(self, x: Value) -> bool:
        return self.lower_bound(x) > _CLEARANCE * abs(x.scale)

    def _singular(self, function: Callable[..., Any], x: Value, least: float, finite_at_zero: bool = False) -> Value:
        """A function whose slope is infinite at 0."""
        if not self._is_clear_of_zero(x):
            bound, self.is_sharp = self.lower_bound(x), True
            self.is_partial |= bound < 0 or (bound == 0 and not finite_at_zero)
            self.needs_tails |= x.register in self.flushed
        return self.emit(Step(function, x), least)

    def exp2(self, x: Value) -> Value:
        if not x.scale:
            return constant(2.0**x.offset)
        only_falls = self.lower_bound(Value(x.register, -x.scale)) >= 0
        if only_falls and 0 < abs(x.offset) < _SMALL_SHIFT:
            return self.exp2(Value(x.register, x.scale)).affine(2.0**x.offset)
        is_negative = only_falls and x.offset <= 0
        self.is_partial |= not is_negative
        return self.emit(Step(op.exp2_of_negative if is_negative else op.exp2, x), 0.0)

    def log2(self, x: Value, magnified: bool = True) -> Value:
        """Unless its error will be `magnified`, a logarithm near 0 need not keep all its digits."""
        if exponent := self._exponent(x):
            return exponent
        if not self._is_clear_of_zero(x):
            return self._singular(op.log2, x, -math.inf)
        if magnified and x.offset > 0 and self.lower_bound(rest := Value(x.register, x.scale / x.offset)) >= 0:
            return self.emit(Step(op.log2_of_one_plus, rest), 0.0).affine(1, math.log2(x.offset))
        return self.emit(Step(op.log2_of_positive, x), math.log2(self.lower_bound(x)))

    def power(self, x: Value, exponent: float) -> Value:
        if exponent in (0, 1):
            return x if exponent else constant(1.0)
        if logarithm := self._exponent(x):
            return self.exp2(logarithm.affine(exponent))
        if exponent == 0.5:
            return self._singular(op.sqrt, x, math.sqrt(max(self.lower_bound(x), 0)), finite_at_zero=True)
        if exponent % 1 or (exponent < -_SMALL_EXPONENT and self.lower_bound(x) > 0):  # squares would lose digits
            return self.exp2(self.log2(x, abs(exponent) > _SMALL_EXPONENT).affine(exponent))
        if exponent < 0:
            return self._singular(op.reciprocal, self.power(x, -exponent), 0 if self.lower_bound(x) >= 0 else -math.inf)
        if exponent == 3:
            return self.emit(Step(op.cube, x), math.prod([self.lower_bound(x)] * 3))
        half = self.power(x, exponent // 2)
        return self.multiply(self.multiply(half, half), x if exponent % 2 else constant(1.0))

    def bounded(self, function: Callable[..., Any], x: Value) -> Value:
        """A smooth function with values from −1 to 1."""
        return self.emit(Step(function, x), -1.0)
