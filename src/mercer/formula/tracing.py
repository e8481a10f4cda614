"""Reading a plain NumPy function as a formula, by calling it on a stand-in that records what is done to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from mercer.formula.expression import Apply, Node, Number, is_operand

TRUTH_VALUED = {
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.isfinite, np.isinf, np.isnan),
    *(np.logical_and, np.logical_or, np.logical_not, np.logical_xor, np.bitwise_and, np.bitwise_or, np.invert),
}


def trace(function: Callable[[Any], Any], argument: Node) -> Node:
    """function(argument). It raises, with any exception, if the function does what cannot be recorded."""
    result = function(_StandIn(argument))
    if not isinstance(result, _StandIn):
        raise TypeError("The result does not come from the argument.")
    return result.node


class _StandIn(NDArrayOperatorsMixin):
    """Like an array, and unlike a node, it can be changed in place."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def record(self, function: Callable[..., Any], inputs: Sequence[Any]) -> _StandIn:
        operands = [each.node if isinstance(each, _StandIn) else each for each in inputs]
        if not all(is_operand(each) and np.ndim(getattr(each, "value", 0)) == 0 for each in operands):
            raise TypeError("An operand is an array of its own.")
        if function not in TRUTH_VALUED and all(getattr(each, "function", None) in TRUTH_VALUED for each in operands):
            raise TypeError("Arithmetic on truth values alone has rules of its own.")
        return _StandIn(Apply(function, operands))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.nout != 1 or ufunc.signature:
            return NotImplemented
        result = self.record(ufunc, inputs)
        if out is None:
            return result
        out[0].node = result.node
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _ARRAY_FUNCTIONS[function](self, *arguments, **options)

    def __array__(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError("A stand-in holds no values.")

    __bool__ = __array__

    def copy(self) -> _StandIn:
        return _StandIn(self.node)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        raised = self.copy() if min is None else np.maximum(self, min)
        return raised if max is None else np.minimum(raised, max)


_ARRAY_FUNCTIONS: dict[Any, Callable[..., _StandIn]] = {
    np.where: lambda self, condition, chosen, other: self.record(np.where, (condition, chosen, other)),
    np.clip: lambda self, values, a_min=None, a_max=None, **limits: values.clip(
        limits.pop("min", a_min), limits.pop("max", a_max), **limits
    ),
    np.copy: lambda self, values: values.copy(),
    np.zeros_like: lambda self, values: _StandIn(Number(0.0)),
    np.ones_like: lambda self, values: _StandIn(Number(1.0)),
}
