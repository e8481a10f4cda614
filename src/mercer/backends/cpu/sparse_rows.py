"""The sparse columns of a data set, and their dot products.

Columns below `n_common` are used by many rows, and are multiplied as dense strips. The rest are rare, and meet
through a hash table, so that no cost depends on the width of the matrix.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mercer.formula.opaque import Index
from mercer.runtime.compiled import loop

_STRIP_VALUES = 1 << 16  # the dense strips in use at one time stay in the second-level cache


@dataclass(eq=False)
class SparseRows:
    """Rows in compressed form, with ascending columns. `starts` need not begin at 0, so slices share the entries."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    n_common: int
    width: int
    """More than any column's number."""
    longest: int
    """No row has more entries."""

    def _with(self, values: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> SparseRows:
        return SparseRows(values, columns, starts, self.n_common, self.width, self.longest)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.values, self.columns, self.starts

    def __getitem__(self, rows: Index) -> SparseRows:
        if isinstance(rows, slice):
            first, last, _ = rows.indices(len(self.starts) - 1)
            return self._with(self.values, self.columns, self.starts[first : last + 1])
        starts = np.zeros(len(rows) + 1, np.int64)
        origins = self.starts[rows]
        np.cumsum(self.starts[rows + 1] - origins, out=starts[1:])
        taken = self._with(np.empty(starts[-1], self.values.dtype), np.empty(starts[-1], np.int64), starts)
        _copy_rows(self.values, self.columns, origins, *taken.arrays)
        return taken

    def single(self) -> SparseRows:
        return self._with(self.values.astype(np.float32), self.columns, self.starts)

    def matrix(self, width: int) -> sparse.csr_array:
        used = slice(self.starts[0], self.starts[-1])
        arrays = self.values[used], self.columns[used], self.starts - self.starts[0]
        return sparse.csr_array(arrays, shape=(len(self.starts) - 1, width))

    def squared_norms(self) -> np.ndarray:
        norms, filled = np.zeros(len(self.starts) - 1), np.diff(self.starts) > 0
        norms[filled] = np.add.reduceat(np.square(self.values[: self.starts[-1]]), self.starts[:-1][filled])
        return norms

    def combination(self, coef: np.ndarray) -> SparseRows:
        """The one row Σ coef · row."""
        used = slice(self.starts[0], self.starts[-1])
        columns, terms = self.columns[used], self.values[used] * np.repeat(coef, np.diff(self.starts))
        if columns.max(initial=0) < 8 * len(columns):
            sums = np.bincount(columns, terms)
            columns = np.flatnonzero(sums)
            sums = sums[columns]
        else:
            columns, positions = np.unique(columns, return_inverse=True)
            sums = np.bincount(positions, terms)
        starts = np.array([0, len(columns)])
        return SparseRows(sums.astype(self.values.dtype), columns, starts, self.n_common, self.width, len(columns))

    @cached_property
    def _table(self) -> tuple[np.ndarray, ...]:
        """The rare entries, bucketed by the low bits of their column."""
        size = np.count_nonzero(self.columns[self.starts[0] : self.starts[-1]] >= self.n_common)
        buckets = np.zeros((1 << int(2 * size).bit_length()) + 2, np.int32)
        table = buckets, np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size, self.values.dtype)
        if size:
            _fill_table(*self.arrays, self.n_common, *table)
        return table

    def add_products(self, other: SparseRows, out: np.ndarray) -> None:
        """out[i, j] += ⟨self[i], other[j]⟩"""
        if self.n_common:
            width = min(max(_STRIP_VALUES // self.n_common // 64, 2) * 64, out.shape[1])
            _add_common(*self.arrays, *other.arrays, np.zeros((self.n_common, width), out.dtype), out)
        if len(self._table[1]):
            _add_rare(*self._table, *other.arrays, self.n_common, out)


@loop
def _copy_rows(
    values: np.ndarray,
    columns: np.ndarray,
    origins: np.ndarray,
    new_values: np.ndarray,
    new_columns: np.ndarray,
    new_starts: np.ndarray,
) -> None:
    for row in range(len(origins)):
        source, target = np.uint64(origins[row]), np.uint64(new_starts[row])
        for k in range(np.uint64(new_starts[row + 1] - new_starts[row])):
            new_values[target + k] = values[source + k]
            new_columns[target + k] = columns[source + k]


@loop
def _add_common(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    other_values: np.ndarray,
    other_columns: np.ndarray,
    other_starts: np.ndarray,
    strips: np.ndarray,
    out: np.ndarray,
) -> None:
    n_common, width = strips.shape
    for first in range(0, out.shape[1], max(width, 1)):
        count = min(width, out.shape[1] - first)
        if first:
            for column in range(n_common):
                for j in range(width):
                    strips[column, j] = 0
        for j in range(count):
            for k in range(other_starts[first + j], other_starts[first + j + 1]):
                if other_columns[k] >= n_common:
                    break
                strips[other_columns[k], j] = other_values[k]
        offset, span = np.uint64(first), np.uint64(count)
        for i in range(out.shape[0]):
            k, stop = starts[i], starts[i + 1]
            while k + 3 < stop and columns[k + 3] < n_common:
                c0, c1, c2, c3 = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
                v0, v1, v2, v3 = values[k], values[k + 1], values[k + 2], values[k + 3]
                for j in range(span):
                    out[i, offset + j] += (
                        v0 * strips[c0, j] + v1 * strips[c1, j] + v2 * strips[c2, j] + v3 * strips[c3, j]
                    )
                k += 4
            while k < stop and columns[k] < n_common:
                c0, v0 = columns[k], values[k]
                for j in range(span):
                    out[i, offset + j] += v0 * strips[c0, j]
                k += 1


@loop
def _fill_table(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    n_common: int,
    buckets: np.ndarray,
    table_columns: np.ndarray,
    table_rows: np.ndarray,
    table_values: np.ndarray,
) -> None:
    """A counting sort, which leaves bucket b at buckets[b] : buckets[b + 1]."""
    mask = len(buckets) - 3
    for k in range(starts[0], starts[-1]):
        if columns[k] >= n_common:
            buckets[(columns[k] & mask) + 2] += 1
    for bucket in range(2, len(buckets)):
        buckets[bucket] += buckets[bucket - 1]
    for row in range(len(starts) - 1):
        for k in range(starts[row], starts[row + 1]):
            if columns[k] >= n_common:
                bucket = (columns[k] & mask) + 1
                place = buckets[bucket]
                table_columns[place], table_rows[place], table_values[place] = columns[k], row, values[k]
                buckets[bucket] += 1


@loop
def _add_rare(
    buckets: np.ndarray,
    table_columns: np.ndarray,
    table_rows: np.ndarray,
    table_values: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    n_common: int,
    out: np.ndarray,
) -> None:
    mask = len(buckets) - 3
    for j in range(out.shape[1]):
        for k in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            column, value = columns[k], values[k]
            if column >= n_common:
                bucket = column & mask
                for place in range(np.uint64(buckets[bucket]), np.uint64(buckets[bucket + 1])):
                    if table_columns[place] == column:
                        out[np.uint32(table_rows[place]), j] += value * table_values[place]
