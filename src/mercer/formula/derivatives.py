"""The derivative of each elementwise function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mercer.arrays import host, through_host
from mercer.formula.expression import Function
from mercer.formula.tracing import TRUTH_VALUED

_STEP = 1e-5  # relative, for central differences: it balances their truncation against their rounding
_LN2, _LN10 = np.log(2), np.log(10)

# For each operand, the partial derivative as a function of the result and the operands.
_PARTIALS: dict[Any, tuple[Callable[..., Any], ...]] = {
    np.add: (lambda y, a, b: 1.0, lambda y, a, b: 1.0),
    np.subtract: (lambda y, a, b: 1.0, lambda y, a, b: -1.0),
    np.multiply: (lambda y, a, b: b, lambda y, a, b: a),
    np.divide: (lambda y, a, b: np.divide(1, b), lambda y, a, b: -np.divide(y, b)),
    np.power: (lambda y, a, b: b * np.power(a, b - 1), lambda y, a, b: y * np.log(a)),
    np.maximum: (lambda y, a, b: np.greater_equal(a, b), lambda y, a, b: np.less(a, b)),
    np.minimum: (lambda y, a, b: np.less_equal(a, b), lambda y, a, b: np.greater(a, b)),
    np.hypot: (lambda y, a, b: np.divide(a, y), lambda y, a, b: np.divide(b, y)),
    np.where: (lambda y, c, a, b: 0.0, lambda y, c, a, b: np.not_equal(c, 0), lambda y, c, a, b: np.equal(c, 0)),
    np.positive: (lambda y, a: 1.0,),
    np.negative: (lambda y, a: -1.0,),
    np.absolute: (lambda y, a: np.sign(a),),
    np.square: (lambda y, a: 2 * a,),
    np.sqrt: (lambda y, a: np.divide(0.5, y),),
    np.cbrt: (lambda y, a: np.divide(y, 3 * a),),
    np.reciprocal: (lambda y, a: -y * y,),
    np.exp: (lambda y, a: y,),
    np.exp2: (lambda y, a: _LN2 * y,),
    np.expm1: (lambda y, a: y + 1,),
    np.log: (lambda y, a: np.divide(1, a),),
    np.log2: (lambda y, a: np.divide(1 / _LN2, a),),
    np.log10: (lambda y, a: np.divide(1 / _LN10, a),),
    np.log1p: (lambda y, a: np.divide(1, 1 + a),),
    np.sin: (lambda y, a: np.cos(a),),
    np.cos: (lambda y, a: -np.sin(a),),
    np.tan: (lambda y, a: 1 + y * y,),
    np.arcsin: (lambda y, a: 1 / np.sqrt(1 - a * a),),
    np.arccos: (lambda y, a: -1 / np.sqrt(1 - a * a),),
    np.arctan: (lambda y, a: 1 / (1 + a * a),),
    np.sinh: (lambda y, a: np.cosh(a),),
    np.cosh: (lambda y, a: np.sinh(a),),
    np.tanh: (lambda y, a: 1 - y * y,),
    np.arcsinh: (lambda y, a: 1 / np.sqrt(a * a + 1),),
}
_STEPWISE = (np.sign, np.floor, np.ceil, np.rint, np.trunc, np.heaviside)


def exact_partial(function: Any, position: int) -> Callable[..., Any] | None:
    """The derivative by one operand, as a function of the result and the operands. None if it is not known."""
    if function in _PARTIALS:
        return _PARTIALS[function][position]
    if function in _STEPWISE or function in TRUTH_VALUED:
        return lambda *_: 0.0
    if position == 0 and isinstance(function, Function) and (derivative := function.derivative):
        return lambda y, a, *_: through_host(derivative, a)
    return None


def contracted(function: Any, position: int, result: Any, operands: Sequence[Any], weights: Any) -> Any:
    """Σ weights · ∂result/∂operand, shaped like that operand.

    Where the derivative is not finite, 0 stands in. That is right for the root of a distance of 0, which no parameter
    moves, and for a branch that is not taken.
    """
    operand = operands[position]
    if function in _STEPWISE or np.result_type(result).kind == "b":
        return np.zeros_like(operand, dtype=np.float64)
    if function is np.add and np.shape(operand) == np.shape(weights):  # the commonest, which need no care
        return weights
    if function is np.multiply and np.shape(operand) == np.shape(weights) and not np.ndim(operands[1 - position]):
        return weights * operands[1 - position]
    if partial := exact_partial(function, position):
        return _summed(weights, partial(result, *operands), np.shape(operand))

    def moved(value: Any) -> np.ndarray:
        return function(*operands[:position], value, *operands[position + 1 :])

    if position and isinstance(function, Function):  # a parameter of a user's function, which is not elementwise
        return central_differences(moved, host(operand), weights)
    step = _STEP * operand
    return _summed(weights, (moved(operand + step) - moved(operand - step)) / (2 * step), np.shape(operand))


def central_differences(function: Callable[[Any], np.ndarray], value: Any, weights: np.ndarray) -> np.ndarray:
    """Σ weights · ∂function/∂value for each entry of a positive parameter, where nothing else is known of it."""
    value, sums = np.asarray(value), np.empty(np.shape(value))
    for entry in np.ndindex(value.shape):
        step = np.zeros(value.shape)
        step[entry] = _STEP * value[entry]
        sums[entry] = np.sum(weights * (function(value + step) - function(value - step))) / (2 * step[entry])
    return sums


def _summed(weights: Any, partial: Any, shape: tuple[int, ...]) -> Any:
    if not shape and np.shape(partial) == np.shape(weights) and np.isfinite(total := np.vdot(weights, partial)):
        return np.asarray(total)
    terms = weights * partial
    if not np.isfinite(total := np.sum(terms)):
        terms = np.where(np.isfinite(partial), terms, 0)
        total = np.sum(terms)
    return terms if np.shape(terms) == shape else np.full(shape, total)
