"""An ONNX graph as it is recorded. What is asked for twice is held once, and what no output needs is left out."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy import sparse

from mercer.export.symbols import INTEGER, NUMBER, TEXT, TRUTH, Symbol, Value, node

_ROWS = "rows"
_USUAL_VERSIONS, _TEXT_VERSIONS = (18, 8), (20, 9)  # of the operators and of the file, which are the oldest that serve
_ML_OPSET = 2
_SLAB_VALUES, _MOST_ROWS = 1 << 21, 4096  # of a slab: in its largest tensor, and in all
_MOST_BYTES = 2_000_000_000  # of an ONNX file
_MOST_FOLDED_VALUES = 1 << 27  # ONNX Runtime would compute a larger constant anew for each prediction


class UnexportableError(ValueError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} cannot be exported to ONNX.")


class _Node(NamedTuple):
    proto: onnx.NodeProto
    needs: set[str]
    """The names of its inputs, and of all that a loop's body reads from outside."""


class Graph:
    """The outermost graph, or the body of a loop. All constants lie in the outermost."""

    def __init__(self, outer: Graph | None = None) -> None:
        self.root: Graph = outer.root if outer else self
        self.depth: int = outer.depth + 1 if outer else 0
        self.inputs: dict[str, Value] = {}
        self._outputs: dict[str, Value] = {}
        self._nodes: list[_Node] = []
        self._known: dict[Any, Any] = {}
        self._constants: dict[str, np.ndarray] = {}
        self._numbers: Iterator[int] = count()
        self._largest = 1
        """The most values that a tensor holds for one row."""

    def _name(self) -> str:
        return f"mercer/{next(self.root._numbers)}"

    def input(self, name: str, dtype: np.dtype, shape: tuple[int, ...]) -> Value:
        found = self.inputs.setdefault(name, Symbol(self, name, shape, dtype, varies=True))
        if (found.dtype, found.shape) != (dtype, shape):
            raise UnexportableError(f"A model whose parts read {name!r} in different ways")
        return found

    def output(self, name: str, value: Value) -> None:
        while name in self.inputs:
            name += "_"
        self._nodes.append(_Node(helper.make_node("Identity", [value.name], [name]), {value.name}))
        self._outputs[name] = value

    def constant(self, values: Any, dtype: Any = NUMBER) -> Value:
        """A sparse matrix is stored as its entries, and written out as the graph is loaded."""
        if sparse.issparse(values):
            return self._written_out(sparse.coo_array(values))
        root, array = self.root, np.asarray(values, dtype, order="C")
        content = repr(array.tolist()).encode() if array.dtype == TEXT else array.ravel().data
        key = array.dtype, array.shape, hashlib.sha256(content).digest()
        if key not in root._known:
            root._constants[name := self._name()] = array
            root._known[key] = Symbol(root, name, array.shape, array.dtype, varies=False)
        return root._known[key]

    def _written_out(self, matrix: sparse.coo_array) -> Value:
        n, width = matrix.shape
        _check_foldable(matrix.shape)
        if 2 * matrix.nnz >= n * width:
            return self.constant(matrix.toarray())
        matrix.sum_duplicates()
        zeros = node("Expand", self.constant(0), self.constant([n * width], INTEGER), shape=(n * width,))
        places = self.constant(matrix.row * width + matrix.col, np.int32)
        return node("ScatterElements", zeros, places, self.constant(matrix.data)).reshape(n, width)

    def part(self, whole: Value) -> Value:
        """A symbol as this graph's nodes see it."""
        return whole

    def add(self, operator: str, inputs: Sequence[Value], results: Sequence[Any], attributes: Any) -> list[Value]:
        """Record a node, whose `results` have those shapes and types."""
        return self._recorded(operator, [self.part(each) for each in inputs], results, attributes)

    def _recorded(self, operator: str, inputs: Sequence[Value], results: Sequence[Any], attributes: Any) -> list[Value]:
        names = [each.name for each in inputs]
        key = operator, tuple(names), repr(attributes)
        if key not in self._known:
            varies = any(each.varies for each in inputs)
            made = [Symbol(self, self._name(), shape, np.dtype(dtype), varies) for shape, dtype in results]
            proto = helper.make_node(operator, names, [each.name for each in made], **attributes)
            self._nodes.append(_Node(proto, set(names)))
            self._known[key] = made
            if varies:
                self._largest = max(self._largest, *(math.prod(each.shape) for each in made))
            else:
                _check_foldable(made[0].shape)
        return self._known[key]

    def _pruned(self) -> tuple[list[onnx.NodeProto], set[str]]:
        """The nodes that the outputs depend on, and the names of all that they read."""
        kept, needed = [], set(self._outputs)
        for proto, needs in reversed(self._nodes):
            if not needed.isdisjoint(proto.output):
                kept.append(proto)
                needed |= needs
        return kept[::-1], needed

    def model(self, version: str) -> onnx.ModelProto:
        kept, needed = self._pruned()
        constants = {name: array for name, array in self._constants.items() if name in needed}
        if sum(array.nbytes for array in constants.values()) > _MOST_BYTES:
            raise UnexportableError("A model of over 2 GB")
        tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
        graph = helper.make_graph(
            kept, "mercer", _declared(self.inputs, _ROWS), _declared(self._outputs, _ROWS), tensors
        )
        splits_text = any(each.op_type == "StringSplit" for each in _all_nodes(graph))
        opset, ir_version = _TEXT_VERSIONS if splits_text else _USUAL_VERSIONS
        opsets = [helper.make_opsetid("", opset)]
        if any(each.domain for each in _all_nodes(graph)):
            opsets.append(helper.make_opsetid("ai.onnx.ml", _ML_OPSET))
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=ir_version, producer_name="mercer", producer_version=version
        )


class Slabs(Graph):
    """The body of a loop over slabs of rows, which keeps the memory from growing with their number.

    Whatever is computed from a `part` is computed in the loop, and `joined` ends it. Without a `size`, a slab has as
    many rows as the largest tensor allows.
    """

    def __init__(self, outer: Graph, size: int | None = None) -> None:
        super().__init__(outer)
        self._outer, self._size = outer, size
        self._turn, self._goes_on = self.input(self._name(), INTEGER, ()), self.input(self._name(), TRUTH, ())
        self._step = Symbol(self.root, self._name(), (1,), INTEGER, varies=False)  # its value is known at the end
        self._rows: Value = None

    def part(self, whole: Value) -> Value:
        if whole.graph is self or not whole.varies:
            return whole
        self._rows = whole = self._outer.part(whole)
        first = node("Mul", self._turn, self._step, shape=(1,))
        span = first, node("Add", first, self._step), self.constant([0], INTEGER)
        return self._recorded("Slice", [whole, *span], [(whole.shape, whole.dtype)], {})[0]

    def joined(self, results: Sequence[Value]) -> list[Value]:
        """The results of all slabs, one below the other."""
        outer, size = self._outer, self._size or int(np.clip(_SLAB_VALUES // self._largest, 1, _MOST_ROWS))
        self.root._constants[self._step.name] = np.array([size], INTEGER)
        self.output(self._name(), self._goes_on)
        for result in results:
            so_far = self.input(self._name(), result.dtype, result.shape)
            self.output(self._name(), node("Concat", so_far, result, axis=0))
        kept, needed = self._pruned()
        body = helper.make_graph(kept, self._name(), _declared(self.inputs, None), _declared(self._outputs, None))

        n_rows = node("Shape", self._rows, shape=(1,), dtype=INTEGER, end=1)
        turns = node("Div", node("Add", n_rows, self.constant([size - 1], INTEGER)), self._step).reshape()
        empty = [self.constant(np.empty((0, *each.shape[1:])), each.dtype) for each in results]
        names = [each.name for each in (turns, self.constant(True, TRUTH), *empty)]
        made = [Symbol(outer, self._name(), each.shape, each.dtype, varies=True) for each in results]
        loop = helper.make_node("Loop", names, [each.name for each in made], body=body)
        outer._nodes.append(_Node(loop, needed | set(names)))
        outer._largest = max(outer._largest, *(math.prod(each.shape) for each in made))
        return made


def _check_foldable(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > _MOST_FOLDED_VALUES:
        size = " × ".join(f"{length:,}" for length in shape)
        raise UnexportableError(f"A model with {size} features of its rows, which take over 1 GB,")


def _declared(values: dict[str, Value], rows: str | None) -> list[onnx.ValueInfoProto]:
    """Inputs or outputs, with a name or none for the length of their first axis."""
    return [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(value.dtype), [rows, *value.shape[1:]] if value.shape else []
        )
        for name, value in values.items()
    ]


def _all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for each in graph.node:
        yield each
        if each.op_type == "Loop":
            yield from _all_nodes(each.attribute[0].g)
