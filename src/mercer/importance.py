"""How much a model's predictions depend on each column: the one measure that is called importance.

A column's importance is the mean squared change of the predictions when it takes another row's value (Sobol's total
effect), as a share of that of all columns. It needs no targets.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from mercer.runtime.spans import spans
from mercer.samples import Samples, take

Predict = Callable[[Samples], np.ndarray]
"""From rows to rows × outputs: a prediction, or each class's probability."""

SLAB_CELLS = 4_000_000
"""The most cells that are pieced together into rows and predicted at once."""


@dataclass(frozen=True)
class Swaps:
    """Predictions for some rows as they are, and with one column at a time taken from another row."""

    width: int
    rows: np.ndarray
    """The rows' positions in the table. A row may occur several times."""
    before: np.ndarray
    """Rows × outputs."""
    swapped_rows: np.ndarray
    """For each swap, its place among `rows`."""
    swapped_columns: np.ndarray
    after: np.ndarray
    """Swaps × outputs."""

    def importance(self) -> np.ndarray:
        """A share for each column. They are all 0 if no column changes any prediction."""
        changes = self.after - self.before[self.swapped_rows]
        changes /= np.abs(changes).max(initial=0) or 1.0  # so that the squares stay finite
        totals = np.bincount(self.swapped_columns, np.sum(changes**2, axis=1), self.width)
        return totals / (totals.sum() or 1.0)

    def outputs_with(self, column: int) -> np.ndarray:
        """Rows × outputs, when that column is taken from the other rows."""
        outputs, own = self.before.copy(), self.swapped_columns == column
        outputs[self.swapped_rows[own]] = self.after[own]
        return outputs


def swap_columns(
    predict: Predict,
    X: Samples,
    weights: np.ndarray,
    n_predictions: int,
    rng: np.random.Generator,
    owners: np.ndarray | None = None,
) -> Swaps:
    """Make about `n_predictions` swaps, among rows that are drawn by their weights.

    If X is an encoded table, `owners` has the original column of each of its own, and those of one move together.
    """
    if sparse.issparse(X):
        swaps_a_row = 2 * X.nnz / X.shape[0]  # a swap of two zeros changes nothing
    else:
        owners = np.arange(np.prod(X.shape[1:], dtype=int)) if owners is None else owners
        swaps_a_row = len(np.unique(owners))
    n_rows = int(np.clip(n_predictions / max(swaps_a_row, 1), n_predictions / 600, n_predictions / 4))
    rows, donors = _draw_rows(weights, n_rows, rng), _draw_rows(weights, n_rows, rng)
    before = predict(take(X, rows))
    if owners is None:
        return _swap_sparse(predict, X, rows, donors, before)
    columns = np.unique(owners)
    swapped_rows, swapped_columns = np.tile(np.arange(n_rows), len(columns)), columns.repeat(n_rows)
    after = []
    for slab in spans(len(swapped_rows), max(SLAB_CELLS // len(owners), 1)):
        places, is_swapped = swapped_rows[slab, None], swapped_columns[slab, None] == owners
        after.append(predict(mix_cells(X, np.where(is_swapped, donors[places], rows[places]))))
    return Swaps(columns[-1] + 1, rows, before, swapped_rows, swapped_columns, np.concatenate(after))


def mix_cells(X: Samples, sources: np.ndarray) -> Samples:
    """New rows in the form of X, a data frame or an array. `sources` has the row of X that each cell comes from."""
    if isinstance(X, pd.DataFrame):
        columns = {place: X.iloc[:, place].array.take(sources[:, place]) for place in range(X.shape[1])}
        return pd.DataFrame(columns).set_axis(X.columns, axis=1)
    cells = X.reshape(len(X), -1)
    return cells[sources, np.arange(cells.shape[1])].reshape(-1, *X.shape[1:])


def _swap_sparse(predict: Predict, X: Samples, rows: np.ndarray, donors: np.ndarray, before: np.ndarray) -> Swaps:
    gaps = sparse.coo_array(X[donors] - X[rows])
    changes = sparse.csr_array((gaps.data, (np.arange(gaps.nnz), gaps.col)), (gaps.nnz, X.shape[1]))
    after = predict(X[rows[gaps.row]] + changes) if gaps.nnz else before[:0]
    return Swaps(X.shape[1], rows, before, gaps.row, gaps.col, after)


def _draw_rows(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows in random order, each as often as its weight asks to within one draw (systematic sampling)."""
    order = rng.permutation(len(weights))
    totals = weights[order].cumsum()
    marks = (np.arange(count) + rng.random()) / count * totals[-1]
    return rng.permutation(order[np.searchsorted(totals[:-1], marks, "right")])
