"""A Gram matrix read from memory. Subsets are views, so folds, class pairs and values of C share one store."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from mercer.backends.cpu.matrices import gather, weighted_rows
from mercer.gram.base import BAND_ROWS, Gram, Held
from mercer.gram.cost import READ
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map, thread_count

_WORTH_COPYING = 2000  # rows: the copy of a larger view would take longer than it saves
_WORTH_SPLITTING, _PIECE_COLUMNS = 6e5, 4096  # nanoseconds for threads to share a product; the most that one takes
_GATHER_COST = 2.5  # nanoseconds to pick a value out of a table and sum it
_WORTH_SKIPPING = 512  # columns: a shorter gap between wanted columns is read through


class Table:
    """A whole matrix in memory, and the Gram it was computed from, if any."""

    def __init__(self, matrix: np.ndarray, origin: Gram | None = None) -> None:
        self.matrix, self.origin, self.slot_of = matrix, origin, np.arange(matrix.shape[1])

    def diag(self) -> np.ndarray:
        return self.matrix.diagonal().astype(np.float64)

    def keep(self, rows: np.ndarray) -> None:
        pass

    def block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return gather(self.matrix, rows, cols)

    def dot(self, view: StoredGram, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self._combine(view, cols, coef)

    def _combine(self, view: StoredGram, slots: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """coef.T @ matrix[slots], at the view's rows."""
        if coef.ndim == 2 and coef.shape[1] <= 2:
            return np.column_stack([self._combine(view, slots, column) for column in coef.T])
        out = np.empty((self.matrix.shape[1], *coef.shape[1:]))
        cost = READ * len(slots) * view.n * np.prod(coef.shape[1:])
        pieces = view.runs
        if cost > _WORTH_SPLITTING:
            width = -(-view.n // thread_count())
            pieces = [
                slice(run.start + span.start, run.start + span.stop)
                for run in pieces
                for span in spans(run.stop - run.start, min(width, _PIECE_COLUMNS))
            ]

        def fill(span: slice) -> None:
            if coef.ndim == 1:
                out[span] = weighted_rows(self.matrix, slots, coef, span)
                return
            out[span] = 0
            for band in spans(len(slots), BAND_ROWS):
                rows = slots[band]
                stretch = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
                out[span] += (coef[band].T.astype(self.matrix.dtype) @ self.matrix[stretch, span]).T

        parallel_map(fill, pieces, cost)
        return out[view.rows]


class StoredGram(Gram):
    """The `rows` of a table."""

    cost = 1.0

    def __init__(self, table: Table, rows: np.ndarray, budget: int) -> None:
        self.table, self.rows, self.budget = table, rows, budget
        self.n, self.dtype = len(rows), table.matrix.dtype
        self.rounding = table.origin.rounding if table.origin else 0.0

    @classmethod
    def of(cls, gram: Gram) -> Gram:
        """The same matrix held whole, if it fits the budget."""
        if gram.size > gram.budget:
            return gram
        return cls(Table(gram.dense(), gram), np.arange(gram.n), gram.budget - gram.size)

    @property
    def rank(self) -> float:
        return self.table.origin.rank if self.table.origin else np.inf

    def far_rounding(self, rows: np.ndarray) -> np.ndarray | None:
        return self.table.origin.far_rounding(self.rows[rows]) if self.table.origin else None

    @cached_property
    def runs(self) -> list[slice]:
        """Stretches of the table's columns that cover this view."""
        rows = np.sort(self.rows)
        gaps = np.flatnonzero(rows[1:] - rows[:-1] > _WORTH_SKIPPING).tolist()
        firsts, lasts = [0, *(gap + 1 for gap in gaps)], [*gaps, -1]
        return [slice(int(rows[first]), int(rows[last]) + 1) for first, last in zip(firsts, lasts, strict=True)]

    def block(self, rows: np.ndarray, cols: np.ndarray | None = None) -> np.ndarray:
        rows = self.rows[rows]
        return self.table.block(rows, rows if cols is None else self.rows[cols])

    def diag(self) -> np.ndarray:
        return self.table.diag()[self.rows]

    def dot(self, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self.table.dot(self, self.rows[cols], coef)

    def dot_rows(self, rows: np.ndarray, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self.table.dot(StoredGram(self.table, self.rows[rows], self.budget), self.rows[cols], coef)

    def sums(self, rows: np.ndarray, cols: np.ndarray, coef: Any) -> np.ndarray:
        origin = self.table.origin
        if origin and origin.cost < _GATHER_COST:
            return origin.sums(self.rows[rows], self.rows[cols], coef)
        return super().sums(rows, cols, coef)

    def subset(self, rows: np.ndarray, share: float = 1.0) -> Gram:
        return StoredGram(self.table, self.rows[rows], int(self.budget * share))

    def cached(self) -> Gram:
        """A small part of a wide table is read faster from a copy of its own."""
        width = sum(run.stop - run.start for run in self.runs)
        return StoredGram.of(self) if self.n <= _WORTH_COPYING and 2 * self.n < width else self

    def held(self, rows: np.ndarray) -> Held:
        return Held(self.table.matrix, self.table.slot_of, self.rows[rows])

    def keep(self, rows: np.ndarray) -> None:
        self.table.keep(self.rows[rows])

    def exact(self) -> Gram:
        if self.dtype == np.float64 or self.table.origin is None:
            return self
        return self.table.origin.exact().subset(self.rows, self.budget / max(self.table.origin.budget, 1))
