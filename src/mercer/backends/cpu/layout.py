"""Which columns of a data set are held densely: a matter of how full they are, whatever form they came in."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mercer.backends.cpu.sparse_rows import SparseRows
from mercer.backends.cpu.words import PER_WORD
from mercer.runtime.compiled import loop
from mercer.samples import Samples, as_dense

# Nanoseconds that one kernel value takes: by itself, and for each dense column, common entry and rare match.
_BASE_COST, _DENSE_COST, _COMMON_COST, _RARE_COST = 0.6, 0.03, 0.09, 3.0
_SMALL = 1 << 15  # entries: so little data is dense whatever it holds
_SAMPLED_ROWS = 512


@dataclass(frozen=True)
class Layout:
    width: int
    dense: np.ndarray | None
    """The dense columns; None stands for all."""
    common: np.ndarray
    cost: float

    @classmethod
    def of(cls, X: Samples, dense: bool = False) -> Layout:
        n, width = X.shape
        all_dense = cls(width, None, np.empty(0, np.int64), _BASE_COST + _DENSE_COST * width)
        if dense or n * width <= _SMALL or width <= 32:
            return all_dense
        if not sparse.issparse(X):
            sample = X[:: max(1, n // _SAMPLED_ROWS)]
            columns, shares = np.arange(width), np.count_nonzero(sample, axis=0) / len(sample)
        elif width <= 8 * X.nnz:
            columns, shares = np.arange(width), np.bincount(X.indices, minlength=width) / n
        else:
            columns, counts = np.unique(X.indices, return_counts=True)
            shares = counts / n
        costs = np.array([np.full(len(shares), _DENSE_COST), _COMMON_COST * shares, _RARE_COST * shares**2])
        kinds = np.where(shares > 0, costs.argmin(axis=0), 2)
        cost = _BASE_COST + costs.min(axis=0).sum()
        if cost + _BASE_COST > 0.7 * all_dense.cost:
            return all_dense
        return cls(width, columns[kinds == 0].astype(np.int64), columns[kinds == 1].astype(np.int64), cost)

    @property
    def n_dense(self) -> int:
        return self.width if self.dense is None else len(self.dense)

    @property
    def cost_in_words(self) -> float:
        return _BASE_COST + _DENSE_COST * self.width / max(PER_WORD, 1)

    @property
    def is_worth_words(self) -> bool:
        """Whether to hold all columns densely as small integers, if the data allows."""
        return self.cost_in_words < self.cost

    def split(self, X: Samples) -> tuple[np.ndarray, SparseRows | None]:
        """The dense and the sparse part of X. The dense part may be X itself.

        X may be wider than the layout, as when new text has new words: the further columns are rare.
        """
        if self.dense is None and X.shape[1] == self.width:
            return as_dense(X), None
        dense_columns = np.arange(self.width) if self.dense is None else self.dense
        places = np.zeros(max(dense_columns.max(initial=0), self.common.max(initial=0)) + 1, np.int32)
        places[dense_columns] = -1 - np.arange(len(dense_columns))
        places[self.common] = 1 + np.arange(len(self.common))
        values, columns, starts = _compressed(X)
        dense, n_common = np.zeros((X.shape[0], len(dense_columns))), len(self.common)
        rest_values, rest_columns, rest_starts = np.empty(len(values)), np.empty_like(columns), np.zeros_like(starts)
        _split(values, columns, starts, places, dense, rest_values, rest_columns, rest_starts, n_common)
        size, longest = rest_starts[-1], int(np.diff(rest_starts).max(initial=0))
        return dense, SparseRows(
            rest_values[:size], rest_columns[:size], rest_starts, n_common, n_common + X.shape[1], longest
        )

    def original_columns(self, rest: SparseRows) -> np.ndarray:
        """Undo the numbering that `split` gives to sparse entries."""
        columns = rest.columns - rest.n_common
        common = columns < 0
        columns[common] = self.common[rest.columns[common]]
        return columns


def _compressed(X: Samples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if sparse.issparse(X):
        return np.require(X.data, requirements=["C", "W"]), X.indices.astype(np.int64), X.indptr.astype(np.int64)
    size = np.count_nonzero(X != 0)
    values, columns, starts = np.empty(size + 1), np.empty(size + 1, np.int64), np.zeros(len(X) + 1, np.int64)
    _compress(np.require(X, requirements=["C", "W"]), values, columns, starts)
    return values[:size], columns[:size], starts


@loop
def _compress(X: np.ndarray, values: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> None:
    size = np.uint64(0)
    for row in range(len(X)):
        for column in range(X.shape[1]):
            values[size], columns[size] = X[row, column], column
            size += np.uint64(X[row, column] != 0)
        starts[row + 1] = size


@loop
def _split(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    dense: np.ndarray,
    rest_values: np.ndarray,
    rest_columns: np.ndarray,
    rest_starts: np.ndarray,
    n_common: int,
) -> None:
    """`places` holds −1 − position for a dense column, 1 + position for a common one, and 0 for a rare one."""
    size = 0
    for row in range(len(starts) - 1):
        for k in range(starts[row], starts[row + 1]):
            place = places[columns[k]] if columns[k] < len(places) else 0
            if place < 0:
                dense[row, -1 - place] = values[k]
            elif place > 0:
                rest_values[size], rest_columns[size] = values[k], place - 1
                size += 1
        for k in range(starts[row], starts[row + 1]):
            if columns[k] >= len(places) or places[columns[k]] == 0:
                rest_values[size], rest_columns[size] = values[k], n_common + columns[k]
                size += 1
        rest_starts[row + 1] = size
