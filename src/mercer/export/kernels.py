"""A kernel's formula as a graph, and the weighted sums that every machine predicts with."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.export.columns import Table
from mercer.export.graph import Slabs, UnexportableError
from mercer.export.leaves import SQUARED, Comparison, RampComparison, compared_ramps, is_exportable
from mercer.export.ramps import Hats
from mercer.export.symbols import FUNCTIONS, Symbol, Value, node
from mercer.formula import leaves
from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Apply, Node, Outer, diagonal, in_order, rewrite
from mercer.formula.opaque import Opaque
from mercer.formula.sharing import share_leaves
from mercer.gram.expansion import Expansion
from mercer.gram.piecewise import Cells
from mercer.gram.summed import Summed
from mercer.kernels import Kernel
from mercer.kernels.algebra.normalized import INVERSE_LENGTH
from mercer.kernels.table.ramped import Ramps
from mercer.kernels.user.given import Precomputed
from mercer.machines.process.kriging import Kriging
from mercer.samples import Samples, as_dense

_CANCELLED = 8 * np.finfo(np.float64).eps  # the error of a small squared distance from products, per squared length
_UNFELT = 1e-10  # of the kernel's size. Coefficients of a thousand times the prediction's size are common


def _in_operators(formula: Node) -> Node:
    """With a normalisation's own function written out."""

    def written(own: Node) -> Node:
        if isinstance(own, Apply) and own.function is INVERSE_LENGTH:
            square = written(own.operands[0])
            return Apply(np.where, (square > 0, square**-0.5, 0.0))
        return Apply(own.function, list(map(written, own.operands))) if isinstance(own, Apply) else own

    return rewrite(formula, lambda part: Outer(part.function, written(part.own)) if isinstance(part, Outer) else part)


def _obstacle(kernel: Kernel) -> str | None:
    for part in in_order(diagonal(_in_operators(kernel._formula()))):
        views = getattr(part, "view", ())
        if isinstance(part, Opaque) or not all(map(is_exportable, views)):
            return "is not a formula of numbers or of words"
        if isinstance(part, Apply) and part.value is None and part.function not in FUNCTIONS:
            return f"needs {getattr(part.function, '__name__', 'a function')} that ONNX lacks"
    return None


def check_kernel(kernel: Kernel) -> None:
    """The innermost part that stands in the way is named."""
    if isinstance(kernel, Precomputed):
        raise UnexportableError("A precomputed kernel")
    for part in reversed(list(kernel._walk())) if _obstacle(kernel) else ():
        if obstacle := _obstacle(part):
            raise UnexportableError(f"The kernel {type(part).__name__}, which {obstacle},")


class Comparer:
    """A kernel between new rows and a basis. Any `hats` have those of the kernel's ramps among them."""

    def __init__(self, kernel: Kernel, basis: Samples, table: Table, hats: Hats | None) -> None:
        check_kernel(kernel)
        self._formula, self._table, self._n = _in_operators(share_leaves(kernel._formula())), table, basis.shape[0]
        self._comparisons = {
            leaf: RampComparison(leaf, basis, table, hats)
            if hats and compared_ramps(leaf)
            else Comparison(leaf, basis, table)
            for leaf in leaves.leaves(self._formula)
        }

    @property
    def unknown(self) -> Any:
        """A column that is NaN for a row with NaN or infinity, and otherwise 0. A kernel may lose a NaN on its way."""
        return sum(each.unknown for each in self._comparisons.values())

    def block(self, members: Value | None = None) -> Value:
        """Rows × the basis, or × its `members`."""

        def given(part: Any) -> Any:
            if not isinstance(part, Outer):
                return self._comparisons[part].values(members, self._feels_cancellation(part))
            of_basis = {leaf: each.basis_squares(members) for leaf, each in self._comparisons.items()}
            return part.function(_own_values(part.own, self._row_squares()), _own_values(part.own, of_basis))

        values, shape = evaluate(self._formula, given), (1, self._n if members is None else members.shape[0])
        if isinstance(values, Symbol) and values.varies and values.shape == shape:
            return values
        zeros = self._table.zeros()
        return zeros + values + (zeros.number(np.zeros(self._n)) if members is None else 0 * members)

    def diagonal(self) -> Value | float:
        """A column, or one number for all rows."""
        return _own_values(diagonal(self._formula), self._row_squares())

    def _row_squares(self) -> dict[leaves.Leaf, Value]:
        return {leaf: each.rows.sum_of_squares() for leaf, each in self._comparisons.items()}

    def _feels_cancellation(self, leaf: leaves.Leaf) -> bool:
        """Whether the kernel would show the error of this distance from products, for a row close to one of the basis.

        It does if the basis spans very many widths, and if it has a root or a jump at a distance of 0.
        """
        if not isinstance(leaf, SQUARED):
            return False
        lengths = {own: each.lengths for own, each in self._comparisons.items()}

        def given(part: Any) -> Any:
            if isinstance(part, Outer):
                return part.function(*[_own_values(part.own, lengths)] * 2)
            return _own_values(part, lengths)

        exact = evaluate(self._formula, given)
        rounded = evaluate(self._formula, given, {leaf: _CANCELLED * lengths[leaf]})
        return not np.all(np.abs(rounded - exact) <= _UNFELT * np.abs(exact))


def _own_values(formula: Node, squares: dict[leaves.Leaf, Any]) -> Any:
    """For each row and itself, given its squared length in each leaf's features."""

    def own(leaf: leaves.Leaf) -> Any:
        return squares[leaf] if isinstance(leaf, leaves.Dot) else np.float64(leaf.with_itself)

    return evaluate(formula, own)


def _in_cells(cells: Cells, router: Value, table: Table, hats: Hats | None) -> Value:
    """One row at a time, each against the rows of its own cell."""
    landmarks, local = (Comparer(cells.kernel, rows, table, hats) for rows in (cells.landmarks, cells.basis))
    loop, starts = Slabs(router.graph, size=1), router.integers(cells.starts)
    cell, largest = loop.part(router.argmax()), int(np.diff(cells.starts).max())
    span = starts.take(cell, 0), starts.take(cell + 1, 0)
    members = node("Slice", router.integers(cells.members), *span, shape=(largest,))
    own = node("Slice", router.number(cells.own.T), *span, shape=(largest, len(cells.offsets)))
    shared = router.number(cells.shared.transpose(0, 2, 1)).take(cell.reshape(), 0)
    (sums,) = loop.joined([local.block(members) @ own + landmarks.block() @ shared])
    return sums + cells.offsets + local.unknown


class KernelTracer:
    """The `Tracer` that a machine is given, for the rows of a table."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._hats: Hats | None = None
        self._in_cells: dict[Cells, Value] = {}  # a graph merges equal nodes, but not equal loops

    def share_ramps(self, kernel: Kernel, ramps: Ramps) -> None:
        of_kernel = filter(None, map(compared_ramps, leaves.leaves(kernel._formula())))
        self._hats = Hats([ramps, *of_kernel])

    def functions(self, expansion: Expansion | Cells | Summed) -> Value:
        if isinstance(expansion, Kriging):
            raise UnexportableError("A Gaussian process on neighbours, unlike one on landmarks alone,")
        if isinstance(expansion, Summed):
            return sum(map(self.functions, expansion.terms)) + expansion.offsets
        if isinstance(expansion, Cells):
            if expansion not in self._in_cells:
                self._in_cells[expansion] = _in_cells(
                    expansion, self.functions(expansion.router), self.table, self._hats
                )
            return self._in_cells[expansion]
        if not expansion.basis.shape[0]:
            X = self.table.numbers()
            return (X - X).sum() + expansion.offsets
        comparer = Comparer(expansion.kernel, expansion.basis, self.table, self._hats)
        if len(expansion.offsets) == 1:  # ONNX Runtime's product with a single column is slow
            sums = (comparer.block() * as_dense(expansion.coef)).sum()
        else:
            sums = comparer.block() @ expansion.coef.T
        return sums + expansion.offsets + comparer.unknown

    def diagonal(self, expansion: Expansion) -> Value | float:
        return Comparer(expansion.kernel, expansion.basis, self.table, self._hats).diagonal()

    def variance(self, explained: Expansion, noisy: Expansion | None) -> Value:
        return np.maximum(self.diagonal(noisy or explained) - self.functions(explained).sum_of_squares(), 0)

    def ramp_sums(self, ramps: Ramps, coef: np.ndarray) -> Value:
        hats = self._hats or Hats([ramps])
        return hats(self.columns(slice(hats.width))) @ (hats.weights(ramps) @ coef)

    def columns(self, places: Any) -> Value:
        return self.table[places].numbers()

    def column(self, place: int) -> Value:
        return self.columns([place])

    def entries(self, table: np.ndarray, places: Value) -> Value:
        return places.number(table).take(places, 0)
