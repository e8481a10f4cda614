"""From a formula to the interpreter's steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from mercer.backends.cpu import operations as op
from mercer.backends.cpu.assembler import Assembler, Step, Value, constant
from mercer.backends.cpu.interpreter import CODES, KINDS, NUMBERS, TARGET, X
from mercer.formula.expression import Apply, Node, Number, Outer, in_order
from mercer.runtime.compiled import COMPILED

_LOG2E, _LN2 = math.log2(math.e), math.log(2)
_RULES: dict[Any, Callable[..., Value]] = {
    np.positive: lambda to, x: x,
    np.negative: lambda to, x: x.affine(-1),
    np.add: Assembler.add,
    np.subtract: lambda to, x, y: to.add(x, y.affine(-1)),
    np.multiply: Assembler.multiply,
    np.divide: lambda to, x, y: to.multiply(x, to.power(y, -1) if y.scale else constant(1 / y.offset)),
    np.power: lambda to, x, y: to.power(x, y.offset) if x.scale else to.exp2(y.affine(math.log2(x.offset))),
    np.square: lambda to, x: to.power(x, 2),
    np.sqrt: lambda to, x: to.power(x, 0.5),
    np.reciprocal: lambda to, x: to.power(x, -1),
    np.absolute: Assembler.absolute,
    np.maximum: lambda to, x, y: to.at_least(x, y.offset) if x.scale else to.at_least(y, x.offset),
    np.minimum: lambda to, x, y: _RULES[np.maximum](to, x.affine(-1), y.affine(-1)).affine(-1),
    np.exp: lambda to, x: to.exp2(x.affine(_LOG2E)),
    np.exp2: Assembler.exp2,
    np.log: lambda to, x: to.log2(x).affine(_LN2),
    np.log2: Assembler.log2,
    np.log1p: lambda to, x: to.log2(x.affine(1, 1)).affine(_LN2),
    np.tanh: lambda to, x: to.bounded(op.tanh, x),
    np.sin: lambda to, x: to.bounded(op.sine_of_half_turns, x.affine(1 / math.pi)),
    np.cos: lambda to, x: to.bounded(op.sine_of_half_turns, x.affine(1 / math.pi, 0.5)),
}
_WITHOUT_EXPONENTIALS = _RULES.keys() - {np.exp, np.exp2, np.power}
_FLOAT32_NUMBERS = 1e30  # the largest that a step may hold in float32
# Nanoseconds a value in float32. A leaf's own cost allows for one exponential.
_STEP_COST, _UFUNC_COST, _ALLOWED_COST = 0.05, 3.0, 0.25
_CHEAP_STEPS = (op.identity, op.square, op.cube, op.reciprocal, op.absolute)


def _has_rule(node: Node, rules: Collection[Any]) -> bool:
    if not (isinstance(node, Apply) and node.function in rules):
        return False
    first, last = node.operands[0].value, node.operands[-1].value
    if not all(value is None or math.isfinite(value) for value in (first, last)):
        return False
    if node.function is np.power:
        return last is not None or (first is not None and first > 0)
    if node.function in (np.maximum, np.minimum):
        return first is not None or last is not None
    return node.function is not np.divide or last != 0


class Program:
    """The steps that turn the `inputs` into the formula's value, with the registers that they use.

    An input is a leaf, an `Outer`, or a *foreign* node: one for which there is no step, so that NumPy computes it.
    Input k arrives in register k, and the result is the last step's.
    """

    def __init__(self, formula: Node) -> None:
        assembler, inputs, result = _assembled(formula, _RULES if COMPILED else ())
        if assembler.needs_tails:
            assembler, inputs, result = _assembled(formula, _WITHOUT_EXPONENTIALS)
        steps, needed = _needed(assembler.steps, result)
        self.inputs: list[Node] = [node for register, node in inputs.items() if register in needed]
        self.codes, numbers, self.n_registers = _allocated(steps, [each for each in inputs if each in needed])
        self.numbers: dict[int, Any] = {
            8: numbers,
            4: numbers.astype(np.float32) if np.abs(numbers).max(initial=0) < _FLOAT32_NUMBERS else None,
        }
        """By the precision's size in bytes; None where they do not fit."""

        foreign = [node for node in self.inputs if isinstance(node, Apply)]
        self.n_tiles = sum(not isinstance(node, Outer) for node in self.inputs)
        self.has_foreign = bool(foreign)
        self.is_sharp, self.is_partial = assembler.is_sharp or bool(foreign), assembler.is_partial or bool(foreign)
        first = next(iter(steps.values()), None)
        in_place = first and len(steps) > 1 and self.codes[0, X] == self.codes[0, TARGET]
        self.begins_with_root = bool(first and in_place and first.function is op.sqrt and not first.x.offset)
        """Whether the first step only replaces an input by the root of its multiple."""
        self.gain = max((abs(step.x.scale) for step in steps.values() if step.x.register in inputs), default=1.0)
        """The most by which a step magnifies an input's rounding."""
        cost = sum(_STEP_COST if step.function in _CHEAP_STEPS else _ALLOWED_COST for step in steps.values())
        self.cost = max(cost - _ALLOWED_COST, 0) + sum(getattr(node.function, "cost", _UFUNC_COST) for node in foreign)


def _assembled(formula: Node, rules: Collection[Any]) -> tuple[Assembler, dict[int, Node], int]:
    """The assembler with its steps, the inputs by register, and the register of the result."""
    assembler, values, inputs = Assembler(), {}, {}
    for node in in_order(formula, lambda node: node.value is not None or not _has_rule(node, rules)):
        if node.value is not None:
            values[node] = constant(float(node.value))
        elif isinstance(node, Apply) and _has_rule(node, rules):
            operands = [values[operand] for operand in node.operands]
            if any(operand.scale for operand in operands):
                values[node] = _RULES[node.function](assembler, *operands)
            else:  # a factor of 0 has made them constant
                values[node] = constant(Apply(node.function, [operand.offset for operand in operands]).value)
        else:
            values[node] = assembler.emit(None, getattr(node, "least", -math.inf))
            inputs[values[node].register] = node
    result = values[formula]
    if not result.scale:  # a constant, which NumPy supplies
        number, result = Number(result.offset), assembler.emit(None)
        inputs[result.register] = number
    elif result != Value(result.register):
        result = assembler.settled(result)
    return assembler, inputs, result.register


def _needed(steps: list[Step | None], result: int) -> tuple[dict[int, Step], set[int]]:
    """The steps that the result depends on, by register; and all the registers that it depends on."""
    needed = {result}
    for register in range(result, -1, -1):
        if register in needed and (step := steps[register]):
            needed |= step.sources
    return {register: step for register, step in enumerate(steps) if step and register in needed}, needed


def _allocated(steps: dict[int, Step], inputs: list[int]) -> tuple[np.ndarray, np.ndarray, int]:
    """Each step's kind, x, y and target; its numbers a to e; and the count of registers, which are used again."""
    places = {register: place for place, register in enumerate(inputs)}
    last_use = {source: register for register, step in steps.items() for source in step.sources}
    codes, numbers, count = [], [], len(inputs)
    free: list[int] = []
    for register, step in steps.items():
        x = places[step.x.register]
        y = places[step.y.register] if step.y.scale else x
        free += [places[source] for source in sorted(step.sources) if last_use[source] == register]
        places[register], count = (free.pop(), count) if free else (count, count + 1)
        codes.append((KINDS.index((step.function, step.join)), x, y, places[register]))
        numbers.append((*step.x[1:], *step.y[1:], step.weight))
    return np.array(codes, np.int32).reshape(-1, CODES), np.array(numbers, np.float64).reshape(-1, NUMBERS), count
