"""A kernel's formula as a graph, and the weighted sums that every machine predicts with."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer.export.graph import FUNCTIONS, INTEGER, Graph, UnexportableError, Value
from mercer.formula import leaves
from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Apply, Node, Outer, diagonal, in_order, rewrite
from mercer.formula.opaque import Opaque
from mercer.formula.sharing import share_leaves
from mercer.formula.views import Columns, Mapped, Shift
from mercer.gram.expansion import Expansion
from mercer.gram.piecewise import Cells
from mercer.kernels import Kernel
from mercer.kernels.algebra.normalized import INVERSE_LENGTH
from mercer.kernels.table.in_days import Stretch
from mercer.kernels.table.ramped import Ramps
from mercer.kernels.user.given import Precomputed
from mercer.kernels.vector.dot import unit_rows
from mercer.samples import Samples, as_dense, as_numbers

_TILE_VALUES, _MOST_ROWS = 1 << 21, 4096
_VIEWS, _UNIT_ROWS = (Columns, Shift, Stretch, Ramps), Mapped(unit_rows)
_BY_COORDINATE = (leaves.L1Distance, leaves.ChiSquaredDistance)
MOST_VALUES = 250_000_000
"""An ONNX file holds at most 2 GB."""


def _in_operators(formula: Node) -> Node:
    """With a normalisation's own function written out."""

    def written(own: Node) -> Node:
        if isinstance(own, Apply) and own.function is INVERSE_LENGTH:
            square = written(own.operands[0])
            return Apply(np.where, (square > 0, square**-0.5, 0.0))
        return Apply(own.function, list(map(written, own.operands))) if isinstance(own, Apply) else own

    return rewrite(formula, lambda node: Outer(node.function, written(node.own)) if isinstance(node, Outer) else node)


def _obstacle(kernel: Kernel) -> str | None:
    for node in in_order(diagonal(_in_operators(kernel._formula()))):
        views = getattr(node, "view", ())
        if isinstance(node, Opaque) or not all(isinstance(each, _VIEWS) or each == _UNIT_ROWS for each in views):
            return "is not a formula of numeric columns"
        if isinstance(node, Apply) and node.value is None and node.function not in FUNCTIONS:
            return f"needs {getattr(node.function, '__name__', 'a function')} that ONNX lacks"
    return None


def check_kernel(kernel: Kernel) -> None:
    """The innermost part that stands in the way is named."""
    if isinstance(kernel, Precomputed):
        raise UnexportableError("A precomputed kernel")
    for part in reversed(list(kernel._walk())) if _obstacle(kernel) else ():
        if obstacle := _obstacle(part):
            raise UnexportableError(f"The kernel {type(part).__name__}, which {obstacle},")


class Comparer:
    """A kernel between new rows and a basis. Each leaf has its features of both, about the basis's centre."""

    def __init__(self, kernel: Kernel, basis: Samples, X: Value) -> None:
        check_kernel(kernel)
        self.formula, self.n = _in_operators(share_leaves(kernel._formula())), basis.shape[0]
        self.leaves = list(leaves.leaves(self.formula))
        pairs = [_features(leaf, basis, X) for leaf in self.leaves]
        self.rows = [X, *(rows for _, rows in pairs)]
        self.widest = max(
            [
                own.shape[1]
                for leaf, (own, _) in zip(self.leaves, pairs, strict=True)
                if isinstance(leaf, _BY_COORDINATE)
            ],
            default=1,
        )
        self.basis = [(X.graph.constant(own), X.graph.constant(np.sum(own**2, axis=1))) for own, _ in pairs]

    def slab_rows(self) -> int:
        return int(np.clip(_TILE_VALUES // (max(self.n, 1) * self.widest), 1, _MOST_ROWS))

    def block(self, rows: tuple[Value, ...], members: Value | None = None) -> Value:
        """Rows × the basis, or × its `members`. `rows` is a slab of `self.rows`."""
        graph, sides = rows[0].graph, {}
        for leaf, own, arrays in zip(self.leaves, rows[1:], self.basis, strict=True):
            basis, norms = (
                graph.number(each) if members is None else graph.number(each).take(members, 0) for each in arrays
            )
            sides[leaf] = own, np.square(own).sum(), basis, norms

        def given(node: Any) -> Any:
            if isinstance(node, Outer):
                return node.function(*(_own_values(node.own, {leaf: sides[leaf][k] for leaf in sides}) for k in (1, 3)))
            own, squares, basis, norms = sides[node]
            if isinstance(node, _BY_COORDINATE):
                own = own.reshape(0, 1, -1)
                if isinstance(node, leaves.L1Distance):
                    return abs(own - basis).sum(2, False)
                return (np.square(own - basis) / np.maximum(own + basis, np.finfo(np.float64).tiny)).sum(2, False)
            products = graph.node("Gemm", own, basis, transB=1)
            return products if isinstance(node, leaves.Dot) else np.maximum(squares + norms - 2 * products, 0)

        values = evaluate(self.formula, given)
        if self.leaves and any(isinstance(node, leaves.Leaf) for node in in_order(self.formula)):
            return graph.number(values)
        return _zeros(rows[0]) + values + np.zeros(self.n)

    def diagonal(self, rows: tuple[Value, ...]) -> Value:
        squares = {leaf: np.square(own).sum() for leaf, own in zip(self.leaves, rows[1:], strict=True)}
        return _zeros(rows[0]) + _own_values(diagonal(self.formula), squares)


def _own_values(formula: Node, squares: dict[leaves.Leaf, Value]) -> Value:
    """For each row and itself, given its squared length in each leaf's features."""
    return evaluate(formula, lambda leaf: squares[leaf] * isinstance(leaf, leaves.Dot))


def _zeros(rows: Value) -> Value:
    """A column, even where the rows hold NaN."""
    return 0 * np.isnan(rows.take([0]))


def _features(leaf: leaves.Leaf, basis: Samples, X: Any) -> tuple[np.ndarray, Value]:
    for transform in leaf.view:
        X, basis = _transformed(transform, basis, X), transform(basis)[0]
    if basis.shape[0] * basis.shape[1] > MOST_VALUES:
        raise UnexportableError(f"A model of {basis.shape[0]:,} rows × {basis.shape[1]:,} columns, which is over 2 GB,")
    basis = as_dense(as_numbers(basis))
    if not leaf.stationary:
        return basis, X
    centre, (widths, *others) = basis.sum(axis=0) / max(len(basis), 1), leaf.parameters(basis.shape[1])

    def placed(rows: Any) -> Any:
        if isinstance(leaf, leaves.SquaredChord):
            angles = (rows - centre) * (2 * np.pi / others[0])
            return np.hstack([np.cos(angles) / widths, np.sin(angles) / widths])
        if isinstance(leaf, leaves.MixedDistance):
            return (rows - centre) @ leaf.mixed(np.eye(len(widths)), widths, others[0])
        return (rows - centre) / widths

    return placed(basis), placed(X)


def _transformed(transform: Any, basis: Samples, X: Any) -> Value:
    """`basis` has the same columns as X, and their names."""
    if isinstance(transform, Columns):
        return X.take(transform.positions(basis))
    if transform == _UNIT_ROWS:
        return X / np.maximum(np.sqrt(np.square(X).sum()), np.finfo(np.float64).tiny)
    if isinstance(transform, Ramps):
        return _ramps(transform, X)
    return X - transform.centre if isinstance(transform, Shift) else X * transform.factors


def _ramps(ramps: Ramps, X: Value) -> Value:
    """A feature with several knots is the mean of one ramp between each two of them."""
    own, counts = X.take(ramps.columns), np.diff(ramps.starts)
    is_missing, knots = np.isnan(own), np.append(ramps.knots, 0)
    marks = np.where(X.graph.constant(counts == 0, bool), is_missing, np.equal(own, knots[ramps.starts[:-1]]))
    owners = np.repeat(np.arange(len(counts)), counts)
    lows = np.flatnonzero(owners[:-1] == owners[1:])
    if not len(lows):
        return marks
    climbs = np.clip(
        (np.where(is_missing, ramps.fills, own).take(owners[lows]) - knots[lows]) / np.diff(knots)[lows], 0, 1
    )
    sums = X.graph.node("CumSum", np.hstack([_zeros(X), climbs]), X.graph.constant(1, np.int64))
    edges = np.append(0, np.cumsum(np.maximum(counts - 1, 0)))
    means = (sums.take(edges[1:]) - sums.take(edges[:-1])) / np.maximum(counts - 1, 1)
    return np.where(X.graph.constant(counts > 1, bool), means, marks)


def expanded(functions: Expansion | Cells, X: Value) -> Value:
    """Rows × functions."""
    if isinstance(functions, Cells):
        return _in_cells(functions, X)
    comparer, graph = Comparer(functions.kernel, functions.basis, X), X.graph
    if not comparer.n:
        return _zeros(X) + functions.offsets
    coef = graph.constant(as_dense(functions.coef).T)
    sums = graph.in_slabs(
        comparer.rows, comparer.slab_rows(), len(functions.offsets), lambda *rows: comparer.block(rows) @ coef
    )
    return sums + functions.offsets


def _unexplained(explained: Expansion, noisy: Expansion | None, X: Value) -> Value:
    """A process's variance, as a column."""
    comparer, coef = Comparer(explained.kernel, explained.basis, X), X.graph.constant(explained.coef.T)
    squares = X.graph.in_slabs(
        comparer.rows, comparer.slab_rows(), 1, lambda *rows: np.square(comparer.block(rows) @ coef).sum()
    )
    prior = comparer if noisy is None else Comparer(noisy.kernel, noisy.basis, X)
    return np.maximum(prior.diagonal(tuple(prior.rows)) - squares, 0)


def _in_cells(cells: Cells, X: Value) -> Value:
    """One row at a time, each against the rows of its own cell."""
    graph, landmarks, local = (
        X.graph,
        Comparer(cells.kernel, cells.landmarks, X),
        Comparer(cells.kernel, cells.basis, X),
    )
    starts, members = (graph.constant(each, np.int64) for each in (cells.starts, cells.members))
    own, shared = graph.constant(cells.own.T), graph.constant(cells.shared.transpose(0, 2, 1))

    def predict(cell: Value, *rows: Value) -> Value:
        body: Graph = cell.graph
        span = [
            body.node("Gather", starts, each) for each in (cell, body.node("Add", cell, body.constant(1, np.int64)))
        ]
        near = local.block(rows[len(landmarks.rows) :], body.node("Slice", members, *span))
        far = landmarks.block(rows[: len(landmarks.rows)])
        return near @ body.node("Slice", own, *span) + far @ body.node("Gather", shared, cell.reshape())

    rows = [expanded(cells.router, X).argmax(), *landmarks.rows, *local.rows]
    return graph.in_slabs(rows, 1, len(cells.offsets), predict) + cells.offsets


@dataclass(frozen=True)
class KernelTracer:
    """The `Tracer` that a machine is given, for the rows X."""

    X: Value

    def functions(self, expansion: Expansion | Cells) -> Value:
        return expanded(expansion, self.X)

    def features(self, transform: Any) -> Value:
        return _transformed(transform, None, self.X)

    def column(self, place: int) -> Value:
        return self.X.take([place])

    def entries(self, table: np.ndarray, places: Value) -> Value:
        return self.X.graph.constant(table).take(places.cast(INTEGER), 0)

    def zeros(self) -> Value:
        return _zeros(self.X)

    def variance(self, explained: Expansion, noisy: Expansion | None) -> Value:
        return _unexplained(explained, noisy, self.X)
