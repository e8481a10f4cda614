"""How the prediction moves along a column (partial dependence).

scikit-learn's tool makes one call for each value, and takes neither dates nor sparse rows. Here all rows go through the
model at once, which saves it encoding tables and preparing its own rows again and again.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from mercer.inference.explanation.probe import Probe, plain

_ROWS = 200  # that the mean is taken over
_QUANTILES = 15
_MOST_LEVELS = 12
_KINDS = {"M": "date", "O": "category", "b": "category"}


def has_effect(probe: Probe, name: str) -> bool:
    """Whether the probe has that column, with values to move along. Free text has none."""
    if name not in probe.names[: probe.table.shape[1]]:
        return False
    column = probe.table.iloc[:, probe.names.index(name)]
    return column.nunique() > 1 and (_is_ordered(column) or column.nunique() <= len(column) / 2)


def effect(probe: Probe, name: str, output: int) -> dict[str, Any]:
    """The mean of one output if every row had one value of the column after another."""
    place = probe.names.index(name)
    column = probe.table.iloc[:, place].reset_index(drop=True)
    grid, rows = _grid(column), probe.own_cells(np.arange(min(probe.n, _ROWS)))
    sources = np.tile(rows, (len(grid), 1))
    sources[:, place] = grid.repeat(len(rows))
    return {
        "kind": _KINDS.get(column.dtype.kind, "number"),
        "values": [plain(cell) for cell in column.iloc[grid]],
        "predictions": probe(sources)[:, output].reshape(len(grid), -1).mean(axis=1).tolist(),
    }


def _is_ordered(column: pd.Series) -> bool:
    return column.dtype.kind in "iufM"


def _grid(column: pd.Series) -> np.ndarray:
    """The rows that hold the values to try: quantiles, or the commonest levels."""
    present = column.dropna()
    if not _is_ordered(column):
        counts = present.value_counts()
        return np.array([(present == level).idxmax() for level in counts.index[counts > 0][:_MOST_LEVELS]])
    ordered = present.sort_values(kind="stable")
    if present.nunique() > _QUANTILES:
        quantiles = ordered.iloc[(np.linspace(0.02, 0.98, _QUANTILES) * len(ordered)).astype(int)]
        ordered = quantiles if quantiles.nunique() > 1 else ordered.iloc[[0, -1]]
    return ordered.drop_duplicates().index.to_numpy()
