"""How much each column matters, and how the prediction moves along it.

scikit-learn's tools make one call for each column or value, and take neither dates nor sparse rows. Here all rows go
through the model at once, which saves it encoding tables and preparing its own rows again and again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from mercer.explanation.probe import Probe, plain

_PREDICTIONS = 60_000  # for the importance of all columns together
_LEAST_ROWS, _MOST_REPEATS = 100, 10
_EFFECT_ROWS, _GRID, _MOST_LEVELS = 200, 15, 12


def importance(probe: Probe, truth: np.ndarray | None, rng: np.random.Generator) -> tuple[str, dict[str, float]]:
    """A measure's name, and by how much it worsens when each column is shuffled, from the largest.

    `truth` is rows × outputs, with NaN for an output that does not count. The probe's rows are in random order.
    """
    width = len(probe.names)
    rows = np.arange(min(probe.n, max(_PREDICTIONS // width, _LEAST_ROWS)))
    repeats = np.tile(rows, np.clip(_PREDICTIONS // (width * len(rows)), 1, _MOST_REPEATS))
    own = probe(probe.own_cells(rows))[repeats]
    measure, loss = _loss(probe, None if truth is None else truth[repeats], own)
    donors = np.concatenate([rng.permutation(rows) for _ in range(len(repeats) // len(rows))])
    found = []
    for columns in np.array_split(np.arange(width), max(width * len(repeats) * width // 10**7, 1)):
        sources = np.tile(probe.own_cells(repeats), (len(columns), 1, 1))
        sources[np.arange(len(columns)), :, columns] = donors
        outputs = probe(sources.reshape(-1, width)).reshape(len(columns), *own.shape)
        found += [loss(each) - loss(own) for each in outputs]
    return measure, dict(sorted(zip(probe.names, found, strict=True), key=lambda item: -item[1]))


def _loss(probe: Probe, truth: np.ndarray | None, own: np.ndarray) -> tuple[str, Callable[[np.ndarray], float]]:
    """Where there is no truth that varies, the model's own outputs stand for it."""
    predictor = probe.predictor
    varying = [] if truth is None else np.flatnonzero(np.ptp(truth, axis=0) > 0).tolist()
    if truth is None or not varying:
        measure, truth, varying = "change", own, list(range(own.shape[1]))
    else:
        measure = "brier_skill" if predictor.probabilities else "roc_auc" if predictor.labels else "r2"
    targets = truth[:, varying]
    if measure == "roc_auc":
        return measure, lambda outputs: -float(roc_auc_score(targets.squeeze(), outputs[:, varying].squeeze()))
    size = np.abs(targets).max() or 1.0  # so that the squares stay finite
    variance = (targets / size).var(axis=0).mean() or 1.0
    return measure, lambda outputs: float(np.mean(((outputs[:, varying] - targets) / size) ** 2) / variance)


def effects(probe: Probe, names: list[str], output: int) -> dict[str, Any]:
    """Partial dependence: for each of these columns, the mean prediction if every row had one value after another."""
    rows, found = probe.own_cells(np.arange(min(probe.n, _EFFECT_ROWS))), {}
    for place in map(probe.names.index, names):
        column = probe.table.iloc[:, place].reset_index(drop=True)
        grid = _grid(column)
        sources = np.tile(rows, (len(grid), 1))
        sources[:, place] = grid.repeat(len(rows))
        found[probe.names[place]] = {
            "kind": {"M": "date", "O": "category", "b": "category"}.get(column.dtype.kind, "number"),
            "values": [plain(cell) for cell in column.iloc[grid]],
            "predictions": probe(sources)[:, output].reshape(len(grid), -1).mean(axis=1).tolist(),
        }
    return found


def has_effect(probe: Probe, name: str) -> bool:
    """Free text has no values to move along."""
    if (place := probe.names.index(name)) >= probe.table.shape[1]:
        return False
    column = probe.table.iloc[:, place]
    return column.nunique() > 1 and (column.dtype.kind in "iufM" or column.nunique() <= len(column) / 2)


def _grid(column: pd.Series) -> np.ndarray:
    """The rows that hold the values to try: quantiles, or the commonest levels."""
    present = column.dropna()
    if column.dtype.kind not in "iufM":
        counts = present.value_counts()
        return np.array([(present == level).idxmax() for level in counts.index[counts > 0][:_MOST_LEVELS]])
    ordered = present.sort_values(kind="stable")
    if present.nunique() > _GRID:
        chosen = ordered.iloc[(np.linspace(0.02, 0.98, _GRID) * len(ordered)).astype(int)]
        ordered = chosen if chosen.nunique() > 1 else ordered.iloc[[0, -1]]
    return ordered.drop_duplicates().index.to_numpy()
