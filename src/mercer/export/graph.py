"""An ONNX graph that is built by NumPy's operators and ufuncs. Numbers are float64."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.polynomial import Chebyshev, Polynomial
from onnx import TensorProto, helper, numpy_helper
from scipy import special

OPSETS, IR_VERSION = {"": 18, "ai.onnx.ml": 2}, 8
DOUBLE, INTEGER, STRING, BOOL = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING, TensorProto.BOOL

Value = Any
"""A `Symbol`, for which NumPy's annotations have no place."""


class UnexportableError(ValueError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} cannot be exported to ONNX.")


class Graph:
    """The body of a loop is a graph of its own, whose constants lie in its `outer` one."""

    def __init__(self, outer: Graph | None = None) -> None:
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.constants: list[Any] = outer.constants if outer else []
        self._numbers: Iterator[int] = outer._numbers if outer else count()
        self._is_inner = outer is not None

    def _name(self) -> str:
        return f"mercer/{next(self._numbers)}"

    def input(self, name: str, kind: int, shape: Sequence[Any]) -> Value:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return Symbol(self, name, kind == BOOL)

    def output(self, name: str, value: Value, kind: int, shape: Sequence[Any]) -> None:
        while any(each.name == name for each in self.inputs):
            name += "_"
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, shape))

    def constant(self, values: Any, dtype: Any = np.float64) -> Value:
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name := self._name()))
        return Symbol(self, name, np.dtype(dtype).kind == "b")

    def node(self, operator: str, *inputs: Value, is_truth: bool = False, **attributes: Any) -> Value:
        self.nodes.append(
            helper.make_node(operator, [each.name for each in inputs], [name := self._name()], **attributes)
        )
        return Symbol(self, name, is_truth)

    def number(self, value: Any) -> Value:
        if not isinstance(value, Symbol):
            return self.constant(value)
        return self.node("Cast", value, to=DOUBLE) if value.is_truth else Symbol(self, value.name)

    def truth(self, value: Any) -> Value:
        return value if getattr(value, "is_truth", False) else np.not_equal(self.number(value), 0)

    def where(self, condition: Any, chosen: Any, other: Any) -> Value:
        return self.node("Where", self.truth(condition), self.number(chosen), self.number(other))

    def hstack(self, parts: Sequence[Any]) -> Value:
        return self.node("Concat", *map(self.number, parts), axis=1)

    def in_slabs(self, rows: Sequence[Value], size: int, width: int, work: Callable[..., Value]) -> Value:
        """`work` on so many rows of each at a time, so that its memory does not grow with their number."""
        body, whole = Graph(self), self.node("Shape", rows[0], end=1)
        kinds: Any = (INTEGER, []), (BOOL, []), (DOUBLE, [None, width])
        number, goes_on, done = (body.input(self._name(), *each) for each in kinds)
        step, axes = self.constant([size], np.int64), self.constant([0], np.int64)
        first = body.node("Mul", number, step)
        result = work(*(body.node("Slice", each, first, body.node("Add", first, step), axes) for each in rows))
        body.output(self._name(), goes_on, *kinds[1])
        body.output(self._name(), body.node("Concat", done, result, axis=0), *kinds[2])
        turns = self.node("Div", self.node("Add", whole, self.constant([size - 1], np.int64)), step).reshape()
        return self.node(
            "Loop", turns, self.constant(True, bool), self.constant(np.empty((0, width))), body=body.proto()
        )

    def proto(self) -> Any:
        constants = [] if self._is_inner else self.constants
        return helper.make_graph(self.nodes, self._name(), self.inputs, self.outputs, constants)

    def model(self, version: str) -> onnx.ModelProto:
        used = {node.domain for node in self.nodes} | {""}
        opsets = [helper.make_opsetid(domain, number) for domain, number in OPSETS.items() if domain in used]
        return helper.make_model(
            self.proto(), opset_imports=opsets, ir_version=IR_VERSION, producer_name="mercer", producer_version=version
        )


class Symbol(NDArrayOperatorsMixin):
    def __init__(self, graph: Graph, name: str, is_truth: bool = False) -> None:
        self.graph, self.name, self.is_truth = graph, name, is_truth

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Value:
        graph = self.graph
        if ufunc in _LOGICAL:
            return graph.node(_LOGICAL[ufunc], *map(graph.truth, inputs), is_truth=True)
        numbers = list(map(graph.number, inputs))
        if ufunc in _OPERATORS or ufunc in _COMPARISONS:
            return graph.node((_OPERATORS | _COMPARISONS)[ufunc], *numbers, is_truth=ufunc in _COMPARISONS)
        if ufunc in _IN_FLOAT32:
            return graph.node("Cast", graph.node(_IN_FLOAT32[ufunc], numbers[0].cast(TensorProto.FLOAT)), to=DOUBLE)
        return _COMPOSED[ufunc](*numbers)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Value:
        own: dict[Any, Any] = {np.where: self.graph.where, np.hstack: self.graph.hstack, np.interp: _interpolated}
        if function is np.clip:
            return np.minimum(np.maximum(arguments[0], arguments[1]), arguments[2])
        return own[function](*arguments)

    def _integers(self, values: Any) -> Value:
        return values if isinstance(values, Symbol) else self.graph.constant(values, np.int64)

    def cast(self, kind: int) -> Value:
        return self.graph.node("Cast", self, to=kind)

    def reshape(self, *shape: int) -> Value:
        """0 keeps an axis as it is."""
        return self.graph.node("Reshape", self, self._integers(shape))

    def take(self, places: Any, axis: int = 1) -> Value:
        return self.graph.node("Gather", self, self._integers(places), axis=axis)

    def sum(self, axis: int = 1, keepdims: bool = True) -> Value:
        return self.graph.node("ReduceSum", self.graph.number(self), self._integers([axis]), keepdims=keepdims)

    def max(self) -> Value:
        return self.graph.node("ReduceMax", self, self._integers([1]))

    def argmax(self) -> Value:
        return self.graph.node("ArgMax", self, axis=1, keepdims=0)

    def softmax(self) -> Value:
        return self.graph.node("Softmax", self, axis=1)


def _interpolated(x: Value, knots: np.ndarray, values: np.ndarray) -> Value:
    """NumPy's `interp`, by a binary search that is written out."""
    depth = (len(knots) - 1).bit_length()
    padded = x.graph.constant(np.pad(np.asarray(knots, np.float64), (0, 2**depth - len(knots)), constant_values=np.inf))
    x = np.clip(x, knots[0], knots[-1])
    below = 0 * np.isnan(x)
    for stride in 2 ** np.arange(depth)[::-1]:
        below = below + stride * (padded.take((below + stride).cast(INTEGER), 0) <= x)
    below, slopes = below.cast(INTEGER), np.append(np.diff(values) / np.diff(knots), 0)
    return x.graph.constant(values).take(below, 0) + x.graph.constant(slopes).take(below, 0) * (
        x - padded.take(below, 0)
    )


def _erfc(x: Any) -> Any:
    """ONNX Runtime has it in float32 alone, and not for the tails. Less its Gaussian factor, it is smooth in t."""
    fitted = Chebyshev.interpolate(lambda t: special.erfcx(2 / t - 2) / t, 18, [0, 1]).convert(kind=Polynomial)
    t = 2 / (2 + abs(x))
    total: Any = 0.0
    for coefficient in fitted.coef[::-1]:
        total = total * t + coefficient
    tail = t * total * np.exp(-x * x)
    return np.where(x < 0, 2 - tail, tail)


_OPERATORS: dict[Any, str] = {
    **{np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div", np.power: "Pow", np.matmul: "MatMul"},
    **{np.negative: "Neg", np.positive: "Identity", np.absolute: "Abs", np.fabs: "Abs", np.sqrt: "Sqrt"},
    **{np.exp: "Exp", np.log: "Log", np.sin: "Sin", np.tanh: "Tanh", np.maximum: "Max", np.minimum: "Min"},
    **{np.sign: "Sign", np.reciprocal: "Reciprocal", np.floor: "Floor", np.ceil: "Ceil", np.rint: "Round"},
}
_COMPARISONS: dict[Any, str] = {
    **{np.less: "Less", np.less_equal: "LessOrEqual", np.greater: "Greater", np.greater_equal: "GreaterOrEqual"},
    **{np.equal: "Equal", np.isnan: "IsNaN"},
}
_LOGICAL: dict[Any, str] = {
    **{np.logical_and: "And", np.logical_or: "Or", np.logical_not: "Not", np.logical_xor: "Xor"},
    **{np.bitwise_and: "And", np.bitwise_or: "Or", np.invert: "Not"},
}
_IN_FLOAT32: dict[Any, str] = {np.arcsin: "Asin", np.arccos: "Acos", np.arctan: "Atan", np.arcsinh: "Asinh"}
_COMPOSED: dict[Any, Callable[..., Any]] = {
    np.not_equal: lambda a, b: ~np.equal(a, b),
    np.isfinite: lambda a: abs(a) < np.inf,
    np.square: lambda a: a * a,
    np.cbrt: lambda a: np.sign(a) * abs(a) ** (1 / 3),
    np.hypot: lambda a, b: np.sqrt(a * a + b * b),
    np.cos: lambda a: np.sin(a + np.pi / 2),
    np.tan: lambda a: np.sin(a) / np.cos(a),
    np.sinh: lambda a: (np.exp(a) - np.exp(-a)) / 2,
    np.cosh: lambda a: (np.exp(a) + np.exp(-a)) / 2,
    np.exp2: lambda a: np.exp(np.log(2) * a),
    np.expm1: lambda a: np.exp(a) - 1,
    np.log2: lambda a: np.log(a) / np.log(2),
    np.log10: lambda a: np.log(a) / np.log(10),
    np.log1p: lambda a: np.where(abs(a) < 1e-6, a - a * a / 2, np.log(1 + a)),
    np.logaddexp: lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))),
    special.expit: lambda a: 1 / (1 + np.exp(-a)),
    special.erfc: _erfc,
    special.erf: lambda a: 1 - _erfc(a),
    special.ndtr: lambda a: _erfc(-a / np.sqrt(2)) / 2,
}
FUNCTIONS = {*_OPERATORS, *_COMPARISONS, *_LOGICAL, *_IN_FLOAT32, *_COMPOSED, np.where}
"""Those that a `Symbol` takes."""
