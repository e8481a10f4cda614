"""Stand-ins for arrays, on which NumPy's operators and functions record ONNX nodes. Numbers are float64."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.polynomial import Chebyshev, Polynomial
from onnx import helper
from scipy import sparse, special

NUMBER, INTEGER, TRUTH, TEXT = map(np.dtype, (np.float64, np.int64, bool, object))

Value = Any
"""A `Symbol`, for which NumPy's annotations have no place."""

_LEAST_DENSITY, _SMALL_MATRIX = 1 / 8, 1 << 16  # a dense product is so much faster that some zeros are worth holding
_FEW_KNOTS = 256  # comparing with all of them takes less time than the nodes of a binary search


@dataclass(frozen=True, eq=False)
class Symbol(NDArrayOperatorsMixin):
    """A tensor of a graph. Its methods work along a row unless they are told otherwise."""

    graph: Any
    name: str
    shape: tuple[int, ...]
    """The axis of the rows counts as 1."""
    dtype: np.dtype
    varies: bool
    """Whether it depends on the rows. A runtime computes all else once, as it loads the graph."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Value:
        if ufunc is np.matmul:
            return _product(self.number(inputs[0]), inputs[1])
        if ufunc in _LOGICAL:
            return _elementwise(_LOGICAL[ufunc], *map(self.truth, inputs))
        if (unchanged := _unchanged(ufunc, inputs)) is not None:
            return self.number(unchanged)
        numbers = list(map(self.number, inputs))
        if ufunc in _OPERATORS:
            return _elementwise(_OPERATORS[ufunc], *numbers)
        if ufunc in _COMPARISONS:
            return _elementwise(_COMPARISONS[ufunc], *numbers, dtype=TRUTH)
        if ufunc in _IN_FLOAT32:
            return node(_IN_FLOAT32[ufunc], numbers[0].astype(np.float32)).astype(NUMBER)
        return _COMPOSED[ufunc](*numbers)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Value:
        return _ARRAY_FUNCTIONS[function](*arguments, **options)

    def __matmul__(self, matrix: Any) -> Value:
        return _product(self.number(self), matrix)

    def __getitem__(self, key: Any) -> Value:
        """Each axis takes one integer, slice or array of integers, on its own. None adds an axis."""
        value, axis = self, 0
        for part in key if isinstance(key, tuple) else (key,):
            if part is None:
                shape = (*value.shape[:axis], 1, *value.shape[axis:])
                value = node("Unsqueeze", value, self.integers([axis]), shape=shape)
            else:
                value = value.take(np.arange(value.shape[axis])[part], axis)
            axis += not isinstance(part, int | np.integer)
        return value

    # Operands for this symbol's graph

    def number(self, value: Any) -> Value:
        return value.astype(NUMBER) if isinstance(value, Symbol) else self.graph.constant(value)

    def integers(self, value: Any) -> Value:
        return value.astype(INTEGER) if isinstance(value, Symbol) else self.graph.constant(value, INTEGER)

    def truth(self, value: Any) -> Value:
        return value.astype(TRUTH) if isinstance(value, Symbol) else self.graph.constant(value, TRUTH)

    # Methods of arrays

    def astype(self, dtype: Any) -> Value:
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        return node("Cast", self, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(dtype))

    @property
    def T(self) -> Value:
        return node("Transpose", self, shape=self.shape[::-1])

    def reshape(self, *shape: int) -> Value:
        """0 keeps an axis as it is."""
        sizes = [size or self.shape[axis] for axis, size in enumerate(shape)]
        return node("Reshape", self, self.integers(shape), shape=np.broadcast_to(0, self.shape).reshape(sizes).shape)

    def take(self, places: Any, axis: int = 1) -> Value:
        if not isinstance(places, Symbol) and np.array_equal(places, np.arange(self.shape[axis])):
            return self
        places = self.integers(places)
        return node("Gather", self, places, shape=self.shape[:axis] + places.shape + self.shape[axis + 1 :], axis=axis)

    def compress(self, is_kept: Value, axis: int) -> Value:
        """Its shape is the most that it can be."""
        return node("Compress", self, is_kept, axis=axis)

    def sum(self, axis: int = 1, keepdims: bool = True) -> Value:
        return self._reduced("ReduceSum", axis, keepdims)

    def sum_of_squares(self, axis: int = 1, keepdims: bool = True) -> Value:
        return self._reduced("ReduceSumSquare", axis, keepdims)

    def prod(self, axis: int = 1, keepdims: bool = True) -> Value:
        return self._reduced("ReduceProd", axis, keepdims)

    def max(self, axis: int = 1, keepdims: bool = True) -> Value:
        return self._reduced("ReduceMax", axis, keepdims)

    def _reduced(self, operator: str, axis: int, keepdims: bool) -> Value:
        axis %= len(self.shape)
        shape = self.shape[:axis] + (1,) * keepdims + self.shape[axis + 1 :]
        return node(operator, self.number(self), self.integers([axis]), shape=shape, keepdims=keepdims)

    def round(self, decimals: int) -> Value:
        return np.rint(self * 10.0**decimals) / 10.0**decimals

    def argmax(self) -> Value:
        return node("ArgMax", self.number(self), shape=self.shape[:1], dtype=INTEGER, axis=1, keepdims=0)

    def softmax(self) -> Value:
        return node("Softmax", self, axis=1)

    def repeated(self, row: Any) -> Value:
        """That row, of numbers or of integers, once for each of this symbol's rows."""
        row = self.graph.constant(np.reshape(row, (1, -1)), np.asarray(row).dtype)
        count = node("Shape", self, shape=(1,), dtype=INTEGER, end=1)
        return node("Expand", row, node("Concat", count, self.integers([1]), shape=(2,), axis=0))

    def added_at(self, places: Value, width: int) -> Value:
        """Rows × width: the sums of each row's values that have the same place."""
        return node("ScatterElements", self.repeated(np.zeros(width)), places, self, axis=1, reduction="add")


def node(operator: str, *inputs: Value, shape: Any = None, dtype: Any = None, **attributes: Any) -> Value:
    """An operator's one result, which by default has the shape and the type of its first input."""
    result = inputs[0].shape if shape is None else tuple(shape), dtype or inputs[0].dtype
    return nodes(operator, inputs, [result], **attributes)[0]


def nodes(operator: str, inputs: Sequence[Value], results: Sequence[Any], **attributes: Any) -> list[Value]:
    """An operator's results, from their shapes and types. It runs in the innermost loop that an input lies in."""
    graph = max((each.graph for each in inputs), key=lambda graph: graph.depth)
    return graph.add(operator, inputs, results, attributes)


def looked_up(keys: Value, table: dict[Any, int]) -> Value:
    """Each string's or integer's entry in the table, or −1."""
    listed = {"keys_strings" if keys.dtype == TEXT else "keys_int64s": list(table)}
    entries = list(table.values())
    return node(
        "LabelEncoder", keys, dtype=INTEGER, domain="ai.onnx.ml", values_int64s=entries, default_int64=-1, **listed
    )


def _elementwise(operator: str, *inputs: Value, dtype: Any = None) -> Value:
    return node(operator, *inputs, shape=np.broadcast_shapes(*(each.shape for each in inputs)), dtype=dtype)


def _any_symbol(*values: Any) -> Value:
    return next(value for value in values if isinstance(value, Symbol))


def _unchanged(ufunc: np.ufunc, inputs: Sequence[Any]) -> Value | None:
    """The operand that the operation leaves as it is, as adding 0 does."""
    if ufunc not in _NEUTRAL:
        return None
    neutral, commutes = _NEUTRAL[ufunc]
    for own, other in (inputs, inputs[::-1]) if commutes else (inputs,):
        is_neutral = not isinstance(other, Symbol) and np.all(np.equal(other, neutral))
        if is_neutral and np.broadcast_shapes(own.shape, np.shape(other)) == own.shape:
            return own
    return None


def _product(rows: Value, matrix: Any) -> Value:
    """rows @ matrix. A large one that is mostly zeros is multiplied entry by entry."""
    if sparse.issparse(matrix) and matrix.nnz:
        size = matrix.shape[0] * matrix.shape[1]
        if size > _SMALL_MATRIX and matrix.nnz < _LEAST_DENSITY * size:
            entries = sparse.coo_array(matrix)
            places = rows.graph.constant(entries.row, np.int32)
            terms = node("Gather", rows, places, shape=(rows.shape[0], entries.nnz), axis=1) * entries.data
            return terms.added_at(rows.repeated(entries.col.astype(np.int32)), matrix.shape[1])
    matrix = rows.number(matrix)
    return node("MatMul", rows, matrix, shape=rows.shape[:-1] + matrix.shape[1:])


def _where(condition: Any, chosen: Any, other: Any) -> Value:
    symbol = _any_symbol(condition, chosen, other)
    return _elementwise("Where", symbol.truth(condition), symbol.number(chosen), symbol.number(other), dtype=NUMBER)


def _clip(values: Value, low: Any, high: Any) -> Value:
    if all(np.isscalar(limit) for limit in (low, high)) and np.isfinite([low, high]).all():
        return node("Clip", *map(values.number, (values, low, high)))
    return np.minimum(np.maximum(values, low), high)


def _hstack(parts: Sequence[Value]) -> Value:
    if any(part.dtype != TEXT for part in parts):
        parts = [part.astype(NUMBER) for part in parts]
    if len(parts) == 1:
        return parts[0]
    return node("Concat", *parts, shape=(parts[0].shape[0], sum(part.shape[1] for part in parts)), axis=1)


def _interpolated(x: Value, knots: Any, values: Any) -> Value:
    """NumPy's `interp`. At a knot that repeats, the last of its values holds."""
    knots, values = np.asarray(knots, np.float64), np.asarray(values, np.float64)
    if len(knots) == 1:
        return np.where(np.isnan(x), x, values[0])
    widths = np.maximum(np.diff(knots), np.finfo(np.float64).tiny)
    if len(knots) <= _FEW_KNOTS:
        yet_to_climb = np.clip((knots[1:] - x[(slice(None),) * len(x.shape) + (None,)]) / widths, 0, 1)
        return values[-1] - yet_to_climb @ np.diff(values)
    depth = (len(knots) - 1).bit_length()
    padded = x.number(np.pad(knots, (0, 2**depth - len(knots)), constant_values=np.inf))
    inside, below = np.clip(x, knots[0], knots[-1]), x.number(0)
    for stride in 2 ** np.arange(depth)[::-1]:
        below = below + stride * (padded.take(below + stride, 0) <= np.minimum(x, knots[-1]))
    slopes = np.append(np.diff(values) / np.where(np.diff(knots) > 0, widths, np.inf), 0)
    return x.number(values).take(below, 0) + x.number(slopes).take(below, 0) * (inside - padded.take(below, 0))


def horner(coefficients: np.ndarray, x: Value) -> Value:
    """A polynomial, from its constant term up."""
    total: Any = 0.0
    for coefficient in coefficients[::-1]:
        total = total * x + coefficient
    return total


def _erfc(x: Any) -> Any:
    """ONNX Runtime has it in float32 alone, and not for the tails. Less its Gaussian factor, it is smooth in t."""
    fitted = Chebyshev.interpolate(lambda t: special.erfcx(2 / t - 2) / t, 18, [0, 1]).convert(kind=Polynomial)
    t = 2 / (2 + abs(x))
    tail = t * horner(fitted.coef, t) * np.exp(-x * x)
    return np.where(x < 0, 2 - tail, tail)


_OPERATORS: dict[Any, str] = {
    **{np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div", np.power: "Pow"},
    **{np.negative: "Neg", np.positive: "Identity", np.absolute: "Abs", np.fabs: "Abs", np.sqrt: "Sqrt"},
    **{np.exp: "Exp", np.log: "Log", np.sin: "Sin", np.tanh: "Tanh", np.maximum: "Max", np.minimum: "Min"},
    **{np.sign: "Sign", np.reciprocal: "Reciprocal", np.floor: "Floor", np.ceil: "Ceil", np.rint: "Round"},
}
_NEUTRAL: dict[Any, tuple[float, bool]] = {
    **{np.add: (0, True), np.multiply: (1, True), np.maximum: (-np.inf, True), np.minimum: (np.inf, True)},
    **{np.subtract: (0, False), np.divide: (1, False), np.power: (1, False)},
}
"""The operand that changes nothing, and whether it may come first."""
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
    np.floor_divide: lambda a, b: np.floor(a / b),
    np.remainder: lambda a, b: a - b * np.floor(a / b),
    np.square: lambda a: a * a,
    np.cbrt: lambda a: np.sign(a) * abs(a) ** (1 / 3),
    np.hypot: lambda a, b: np.sqrt(a * a + b * b),
    np.cos: lambda a: np.sin(a + np.pi / 2),
    np.tan: lambda a: np.sin(a) / np.cos(a),
    np.sinh: lambda a: (np.exp(a) - np.exp(-a)) / 2,
    np.cosh: lambda a: (np.exp(a) + np.exp(-a)) / 2,
    np.exp2: lambda a: np.exp(np.log(2) * a),
    np.expm1: lambda a: np.tanh(a / 2) * (np.exp(a) + 1),  # which, unlike exp(a) − 1, keeps its digits near 0
    np.log2: lambda a: np.log(a) / np.log(2),
    np.log10: lambda a: np.log(a) / np.log(10),
    np.log1p: lambda a: np.where(abs(a) < 1e-6, a - a * a / 2, np.log(1 + a)),
    np.logaddexp: lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))),
    special.expit: lambda a: 1 / (1 + np.exp(-a)),
    special.erfc: _erfc,
    special.erf: lambda a: 1 - _erfc(a),
    special.ndtr: lambda a: _erfc(-a / np.sqrt(2)) / 2,
}
_ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.clip: _clip,
    np.hstack: _hstack,
    np.column_stack: lambda parts: _hstack([part if part.shape[1:] else part[:, None] for part in parts]),
    np.interp: _interpolated,
    np.nan_to_num: lambda values, nan=0.0: np.where(np.isnan(values), nan, values),
    np.shape: lambda values: values.shape,
    np.sum: lambda values, axis: values.sum(axis, keepdims=False),
}
FUNCTIONS = {*_OPERATORS, *_COMPARISONS, *_LOGICAL, *_IN_FLOAT32, *_COMPOSED, np.where}
"""The elementwise functions that a `Symbol` takes."""
