"""A model as a function of rows that are pieced together from the cells of a table."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mercer.runtime.spans import spans
from mercer.samples import Samples, take
from mercer.tables.cells import default_names, spell
from mercer.workflow.plan import quiet
from mercer.workflow.predictor import Predictor

_MOST_SPARSE_COLUMNS, _OTHERS = 300, "(other columns)"
_SLAB_CELLS = 4_000_000


class Probe:
    """`table` has the columns that the model uses, under the names that the user knows.

    Of very wide sparse rows, it has the fullest columns and those of the first row. The others move together.
    """

    def __init__(self, predictor: Predictor, X: Samples) -> None:
        self.predictor, self.X, self.n = predictor, X, X.shape[0]
        self.rest = None
        if sparse.issparse(X):
            X = sparse.csr_array(X)
            used, counts = np.unique(X.indices, return_counts=True)
            order = np.argsort(-counts - self.n * np.isin(used, X[[0]].indices), kind="stable")
            self.places = np.sort(used[order[:_MOST_SPARSE_COLUMNS]])
            self.table = pd.DataFrame(X[:, self.places].toarray(), columns=[f"column{j + 1}" for j in self.places])
            self.rest = sparse.csr_array((X.data * ~np.isin(X.indices, self.places), X.indices, X.indptr), X.shape)
        elif isinstance(X, pd.DataFrame):
            encoder = predictor.opened.encoder
            self.table = X[[name for name in X if not encoder or encoder.kinds_.get(name) != "ignore"]]
        else:
            cells = X.reshape(self.n, -1)
            self.table = pd.DataFrame(cells, columns=default_names(cells.shape[1])).infer_objects()
        self.names = [*map(str, self.table.columns), *[_OTHERS] * bool(self.rest is not None and self.rest.data.any())]

    def own_cells(self, rows: np.ndarray) -> np.ndarray:
        """The `sources` of these rows as they are."""
        return np.repeat(rows[:, None], len(self.names), axis=1)

    def __call__(self, sources: np.ndarray) -> np.ndarray:
        """Rows × outputs: the prediction, or each label's score. `sources` has the row that each cell comes from."""
        slabs = spans(len(sources), max(_SLAB_CELLS // len(self.names), 1))
        with quiet(UserWarning):  # the rows as they are have given their notices
            return np.concatenate([self._outputs(self._rows(sources[slab])) for slab in slabs])

    def _outputs(self, X: Samples) -> np.ndarray:
        if self.predictor.labels:
            return self.predictor.scores(X)
        return np.reshape(self.predictor.model.predict(X), (X.shape[0], -1))

    def _rows(self, sources: np.ndarray) -> Samples:
        width = self.table.shape[1]
        if isinstance(self.X, pd.DataFrame):
            cells = {name: self.table[name].array.take(sources[:, j]) for j, name in enumerate(self.table)}
            return pd.DataFrame(cells).reindex(columns=self.X.columns)
        if self.rest is None:
            return self.X.reshape(self.n, -1)[sources, np.arange(width)].reshape(-1, *self.X.shape[1:])
        own = sparse.csr_array(self.table.to_numpy()[sources[:, :width], np.arange(width)])
        shape = len(sources), self.X.shape[1]
        return sparse.csr_array((own.data, self.places[own.indices], own.indptr), shape) + self.rest[sources[:, -1]]

    def values(self, row: int) -> dict[str, Any]:
        return {str(name): plain(column.iloc[row]) for name, column in self.table.items()}


def plain(cell: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(cell, int | float | np.number) and not isinstance(cell, bool):
        return None if np.isnan(cell) else float(cell)
    return spell(cell) or None


def stacked(first: Samples, second: Samples) -> Samples:
    """In the form of the first."""
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second.reindex(columns=first.columns)], ignore_index=True)
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_array(first), sparse.csr_array(second)], format="csr")
    return np.concatenate([first, second])


def sampled(X: Samples, most: int, rng: np.random.Generator) -> tuple[Samples, np.ndarray]:
    """In random order, with their positions."""
    rows = rng.permutation(X.shape[0])[:most]
    return take(X, rows), rows
