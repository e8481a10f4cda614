"""A model as a function of rows that are pieced together from the cells of a table."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mercer.importance import SLAB_CELLS, Predict, mix_cells
from mercer.runtime.spans import spans
from mercer.samples import Samples
from mercer.tables.cells import default_names, spell

_MOST_SPARSE_COLUMNS = 300
_OTHERS = "(other columns)"


class Probe:
    """Predicts rows whose cells each come from some row of X.

    `table` has X's columns, under the names that the user knows. Of very wide sparse rows, it has the fullest columns
    and those of the first row. The others move together, as one more column.
    """

    def __init__(self, predict: Predict, X: Samples) -> None:
        self.predict, self.X, self.n = predict, X, X.shape[0]
        if sparse.issparse(X):
            X = sparse.csr_array(X)
            used, counts = np.unique(X.indices, return_counts=True)
            order = np.argsort(-counts - self.n * np.isin(used, X[[0]].indices), kind="stable")
            self.places = np.sort(used[order[:_MOST_SPARSE_COLUMNS]])
            self.table = pd.DataFrame(X[:, self.places].toarray(), columns=column_names(X, self.places))
            self.rest = sparse.csr_array((X.data * ~np.isin(X.indices, self.places), X.indices, X.indptr), X.shape)
        elif isinstance(X, pd.DataFrame):
            self.table = X
        else:
            cells = X.reshape(self.n, -1)
            self.table = pd.DataFrame(cells, columns=default_names(cells.shape[1])).infer_objects()
        self.names = list(map(str, self.table.columns))
        if sparse.issparse(X) and self.rest.data.any():
            self.names.append(_OTHERS)

    def own_cells(self, rows: np.ndarray) -> np.ndarray:
        """The `sources` of these rows as they are."""
        return np.repeat(rows[:, None], len(self.names), axis=1)

    def __call__(self, sources: np.ndarray) -> np.ndarray:
        """Rows × outputs. `sources` has the row of X that each cell comes from."""
        slabs = spans(len(sources), max(SLAB_CELLS // len(self.names), 1))
        return np.concatenate([self.predict(self._rows(sources[slab])) for slab in slabs])

    def _rows(self, sources: np.ndarray) -> Samples:
        if not sparse.issparse(self.X):
            return mix_cells(self.X, sources)
        own = sparse.csr_array(mix_cells(self.table.to_numpy(), sources[:, : self.table.shape[1]]))
        shape = len(sources), self.X.shape[1]
        return sparse.csr_array((own.data, self.places[own.indices], own.indptr), shape) + self.rest[sources[:, -1]]


def column_names(X: Samples, places: np.ndarray) -> list[str]:
    """The names by which the user knows some of X's columns."""
    if isinstance(X, pd.DataFrame):
        return [str(X.columns[place]) for place in places]
    return [f"column{place + 1}" for place in places]


def row_values(table: pd.DataFrame, row: int) -> dict[str, Any]:
    """One row's cells by their columns' names."""
    return {str(name): plain(column.iloc[row]) for name, column in table.items()}


def plain(cell: Any) -> Any:
    """A cell as JSON can hold it."""
    if isinstance(cell, int | float | np.number) and not isinstance(cell, bool):
        return None if np.isnan(cell) else float(cell)
    return spell(cell) or None
