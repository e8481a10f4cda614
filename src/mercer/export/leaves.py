"""One leaf of a kernel's formula, between new rows and a basis.

The file holds the basis as the model does. Its features come from the same nodes as the new rows', which a runtime
works out once. So the file stays as small as the model, and equal rows get equal features.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mercer.export.columns import Table
from mercer.export.ramps import Hats
from mercer.export.symbols import TRUTH, Value, node
from mercer.export.words import word_counts
from mercer.formula import leaves
from mercer.formula.views import Columns, Mapped, Shift, Transform, seen
from mercer.kernels import BagOfWords
from mercer.kernels.table.in_days import Stretch
from mercer.kernels.table.ramped import Ramps
from mercer.kernels.vector.dot import unit_rows
from mercer.samples import Samples, as_dense, as_numbers

_UNIT_ROWS = Mapped(unit_rows)
_TINY = np.finfo(np.float64).tiny
SQUARED = (leaves.SquaredDistance, leaves.MixedDistance, leaves.SquaredChord)
"""The leaves that are squared Euclidean distances between features."""


def is_exportable(transform: Transform) -> bool:
    return (
        isinstance(transform, Columns | Shift | Stretch | Ramps) or transform == _UNIT_ROWS or _counts_words(transform)
    )


def _counts_words(transform: Transform) -> bool:
    return type(getattr(transform, "kernel", None)) is BagOfWords


def _counted(transform: Any, basis: Samples, table: Table) -> tuple[Value, sparse.csr_array]:
    """The word counts of the new rows and of the basis, with a last column for the words that the basis lacks."""
    counts, vocabulary = transform(basis)
    words = vocabulary.tokens.texts()
    counts.resize((counts.shape[0], len(words) + 1))
    return word_counts(table.texts(), words, transform.kernel.binary), counts


def transformed(transform: Any, X: Value) -> Value:
    """What one of a view's transforms makes of a matrix."""
    if isinstance(transform, Columns):
        return X.take(transform.positions(np.empty((0, X.shape[1]))))
    if isinstance(transform, Ramps):
        hats = Hats([transform])
        return hats(X) @ hats.weights(transform)
    if transform == _UNIT_ROWS:
        return X / np.maximum(np.sqrt(X.sum_of_squares()), _TINY)
    return X - transform.centre if isinstance(transform, Shift) else X * transform.factors


class Comparison:
    """Holds the features of `rows` and `basis` as symbols, and the squared `lengths` of the basis as numbers."""

    def __init__(self, leaf: leaves.Leaf, basis: Samples, table: Table) -> None:
        self.leaf, view = leaf, list(leaf.view)
        while view and isinstance(view[0], Columns):
            places = view.pop(0).positions(basis)  # type: ignore[attr-defined]
            basis, table = Columns(places)(basis)[0], table[places]
        self._is_ramped = bool(view) and isinstance(view[0], Ramps)
        if self._is_ramped:  # any text comes after the columns that it reads
            places = list(range(view[0].columns.max() + 1))  # type: ignore[attr-defined]
            basis, table = Columns(places)(basis)[0], table[places]
        if view and _counts_words(view[0]):
            self._given, basis = _counted(view.pop(0), basis, table)
        else:
            self._given = table.numbers()
        self._view, self._stored = tuple(view), as_numbers(basis, checked=False)

        features = seen(self._view, self._stored)[0]
        self._parameters, self._centre = leaf.parameters(features.shape[1]), 0.0
        self._sparse = None
        if sparse.issparse(features) and type(leaf) in (leaves.Dot, leaves.SquaredDistance):
            self._sparse = self._sparse_features(features)
            self.lengths = self._sparse.power(2).sum(axis=1)
        else:
            self._given.number(self._stored)  # which refuses a sparse matrix that is too large to write out
            features = as_dense(features)
            if isinstance(leaf, SQUARED) and not self._is_ramped:  # ramps lie between 0 and 1 as they are
                self._centre = features.mean(axis=0)
            self.lengths = np.sum(self._placed(features) ** 2, axis=1)
        self.rows = self._features(self._given)

    @property
    def unknown(self) -> Value | float:
        """A column that is NaN for a row with a value that the leaf cannot take, and otherwise 0."""
        return 0.0 if self._is_ramped else (self._given - self._given).sum()

    @cached_property
    def basis(self) -> Value:
        return self._features(self._given.number(self._stored))

    def _features(self, X: Value) -> Value:
        for transform in self._view:
            X = transformed(transform, X)
        return self._placed(X)

    def _placed(self, rows: Any) -> Any:
        """Rows, as numbers or symbols, in the coordinates in which the leaf has no parameters."""
        if not self.leaf.stationary:
            return rows
        rows, (widths, *others) = rows - self._centre, self._parameters
        if isinstance(self.leaf, leaves.SameBox):
            return rows @ sparse.csr_array(self.leaf.positions(np.eye(len(widths)), widths))
        if isinstance(self.leaf, leaves.SquaredChord):
            angles = rows * (2 * np.pi / others[0])
            return np.hstack([np.cos(angles) / widths, np.sin(angles) / widths])
        if isinstance(self.leaf, leaves.MixedDistance):
            return rows @ sparse.csr_array(self.leaf.mixed(np.eye(len(widths)), widths, others[0]))
        return rows / widths

    def _sparse_features(self, features: Any) -> sparse.csr_array:
        features = sparse.csr_array(features, copy=True)
        if self.leaf.stationary:
            features.data /= np.broadcast_to(self._parameters[0], features.shape[1])[features.indices]
        return features

    def values(self, members: Value | None, by_differences: bool) -> Value:
        """Rows × the basis, or × its `members`. A squared distance comes from products, unless `by_differences`."""
        if isinstance(self.leaf, leaves.SameBox):
            return self._same_box(members)
        if by_differences or not isinstance(self.leaf, (*SQUARED, leaves.Dot)):
            return self._by_coordinate(self.rows[:, None], _among(self.basis, members))
        if isinstance(self.leaf, leaves.Dot):
            return self._products(1, members)
        squares = self.rows.sum_of_squares() + self.basis_squares(members)
        return np.maximum(squares + self._products(-2, members), 0)

    def basis_squares(self, members: Value | None) -> Value:
        """A vector of the basis's squared lengths."""
        if self._sparse is not None:
            return _among(self.rows.number(self.lengths), members)
        return _among(self.basis.sum_of_squares(keepdims=False), members)

    def _same_box(self, members: Value | None) -> Value:
        """The basis lies along the last axis, since a runtime is slow along a short one."""
        gaps = abs(self.rows[:, :, None] - _among(self.basis.T, members, axis=1))
        return np.maximum(1 - gaps, self._parameters[1][:, None]).prod(1, keepdims=False)

    def _by_coordinate(self, x: Value, z: Value) -> Value:
        if isinstance(self.leaf, leaves.L1Distance):
            return abs(x - z).sum(2, keepdims=False)
        if isinstance(self.leaf, leaves.ChiSquaredDistance):
            return (np.square(x - z) / np.maximum(x + z, _TINY)).sum(2, keepdims=False)
        return (x - z).sum_of_squares(2, keepdims=False)

    def _products(self, factor: float, members: Value | None) -> Value:
        """The factor goes into the basis, where it costs a new row nothing."""
        if self._sparse is not None:
            return _among(self.rows @ (factor * self._sparse.T), members, axis=1)
        if members is None:
            return self.rows @ (factor * self.basis).T
        return node(
            "Gemm", self.rows, self.basis.take(members, 0), shape=(1, *members.shape), transB=1, alpha=1.0 * factor
        )


class RampComparison(Comparison):
    """A distance between the features of a learned kernel. New rows get those from hats that the whole model shares."""

    def __init__(self, leaf: leaves.Leaf, basis: Samples, table: Table, shared: Hats) -> None:
        super().__init__(leaf, basis, table)
        self._ramps: Any = leaf.view[0]
        self._table, self._shared = table, shared
        self.rows = self._shares(shared) @ self._weights(shared)

    def _shares(self, hats: Hats) -> Value:
        return hats(self._table[: hats.width].numbers())

    def _weights(self, hats: Hats) -> sparse.csr_array:
        """From the hats to the coordinates in which the leaf has no parameters."""
        return hats.weights(self._ramps) @ sparse.csr_array(self._placed(np.eye(len(self._ramps.columns))))

    def values(self, members: Value | None, by_differences: bool) -> Value:
        """One row's time goes into reading the basis's features.

        Of the hats' products with those, it need read only the two for each column that it has a share in. That pays
        unless the hats are many more than the features.
        """
        most = 2 * len(self._ramps.columns)
        hats = self._shared if self._shared.count <= most else Hats([self._ramps])
        if members is not None or by_differences or hats.count > most or not isinstance(self.leaf, SQUARED):
            return super().values(members, by_differences)
        shares, weights = self._shares(hats), self.rows.number(self._weights(hats))
        is_used = shares.sum(axis=0, keepdims=False).astype(TRUTH)
        shares, products = shares.compress(is_used, 1), (-2 * weights) @ self.basis.T
        squares = (shares @ weights.compress(is_used, 0)).sum_of_squares() + self.basis_squares(None)
        return np.maximum(squares + shares @ products.compress(is_used, 0), 0)


def compared_ramps(leaf: leaves.Leaf) -> Ramps | None:
    """Those of a leaf that compares ramps of the table's own columns by their differences."""
    is_compared = isinstance(leaf, leaves.SquaredDistance | leaves.MixedDistance | leaves.SameBox)
    return leaf.view[0] if is_compared and len(leaf.view) == 1 and isinstance(leaf.view[0], Ramps) else None


def _among(values: Value, members: Value | None, axis: int = 0) -> Value:
    return values if members is None else values.take(members, axis)
