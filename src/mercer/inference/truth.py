"""What a model is held against in a new table: the true values, and the rows' weights."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mercer.arguments import argument
from mercer.inference.batches import Batch, NewRows
from mercer.tables.cells import folded, name_key
from mercer.tables.encoding.levels import unify
from mercer.tables.matching import find_column
from mercer.tables.notices import Notes, listed, shown
from mercer.tables.roles import RowWeights, column_or_values, names_a_column
from mercer.tables.targets import ONE_CLASS, find_positive, read_truth

_MOST_ANOMALY_LABELS = 50
_NORMAL = {"normal", "nominal", "inlier", "benign", "legitimate", "legit", "ok", "good", "0", "no", "false"}
_ANOMALOUS = {"anomaly", "anomalous", "abnormal", "outlier", "attack", "fraud", "fault", "bad", "-1", "yes", "true"}


@dataclass(frozen=True)
class Truth:
    rows: np.ndarray
    """The positions of the rows that count: they have a weight above 0 and, if any row has, a true value."""
    values: pd.Series | None
    """Their numbers or labels, by their lines."""
    weights: pd.Series | None
    anomaly_labels: list[str] | None = None
    """For a one-class model, the two labels among the values: that of the anomalies, and that of the other rows."""


class TruthReader:
    """Collects the cells of the truth and of the weights from a table's batches, and then reads them.

    `y` holds the truth, if the table does not. `weight` names the weights' column or holds them. By default that is the
    column that the model was trained with, and the empty string means none.
    """

    def __init__(self, rows: NewRows, y: Any, weight: Any) -> None:
        self.source, self.y, self.weight = rows.source, y, weight
        summary = getattr(rows.model, "summary_", {})
        self.trained_weight, self.trained_unit = summary.get("weight"), summary.get("target_unit", "")
        self.target_column: str | None = None
        self.weight_column: str | None = None
        self.parts: list[pd.DataFrame] = []

    def collect(self, batch: Batch) -> None:
        if not self.parts:
            self.target_column = batch.target if self.y is None else None
            self.weight_column = self._find_weights(list(batch.cells))
        names = dict.fromkeys(name for name in (self.target_column, self.weight_column) if name)
        self.parts.append(batch.cells[list(names)])

    def _find_weights(self, names: list[str]) -> str | None:
        if self.weight is not None:
            is_named = names_a_column(self.weight) and self.weight != ""
            return find_column(names, self.weight, "weight", self.source.notes) if is_named else None
        if self.trained_weight is None:
            return None
        for name in names:
            if name_key(name) == name_key(self.trained_weight):
                return name
        cause = f"the weights' column {shown(self.trained_weight)} is not there, so all rows count alike"
        self.source.notes.add(f"{cause}; {argument('weight')} names another")
        return None

    def read(self, task: str, positive: Any) -> Truth:
        """`positive` is the label of the anomalies, for a one-class model."""
        cells = pd.concat(self.parts)
        row_weights = RowWeights(self.source, cells, self.weight_column, self.weight)
        lines, values = row_weights.counting(cells).index, None
        if (truth := column_or_values(cells, self.target_column, self.y, "y")) is not None:
            values = read_truth(self.source, row_weights.counting(truth), task, self.trained_unit)
            lines = values.index
        weights = row_weights.of(lines)
        rows = cells.index.get_indexer(lines)
        if task != ONE_CLASS or values is None:
            return Truth(rows, values, weights)
        values, labels = _as_anomaly_labels(values, positive, self.source.notes)
        return Truth(rows, values, weights, labels)


def _as_anomaly_labels(values: pd.Series, positive: Any, notes: Notes) -> tuple[pd.Series | None, list[str] | None]:
    """The values as two labels, and those with the anomalies' first. None if the column seems to be an identifier."""
    name = shown(values.name)
    if positive is None and values.nunique() > max(min(_MOST_ANOMALY_LABELS, len(values) / 2), 2):
        notes.add(f"{name} has too many values to be labels, so the predictions are not held against it")
        return None, None
    texts = unify(values.to_numpy(), values.name, notes)
    labels = [label for label, _ in Counter(texts).most_common()]
    if positive is None and set(map(folded, labels)) <= {"1", "-1"}:  # as the model's own predictions
        anomalous, two = [label for label in labels if folded(label) == "-1"], ["-1", "1"]
    else:
        anomalous = _anomalous(labels, name, notes) if positive is None else [labels[find_positive(positive, labels)]]
        others = [label for label in labels if label not in anomalous]
        two = [_one_name(anomalous, "(anomalies)"), _one_name(others, "(normal)")]
    return pd.Series(np.where(np.isin(texts, anomalous), *two), values.index, object), two


def _anomalous(labels: list[str], name: str, notes: Notes) -> list[str]:
    """All labels but those that mean normal. Without such words, the commonest that means nothing else is normal."""
    normal = [label for label in labels if folded(label) in _NORMAL]
    unmarked = [label for label in labels if folded(label) not in _ANOMALOUS]
    anomalous = [label for label in labels if label not in (normal or unmarked[:1])]
    if anomalous and not (normal and len(labels) == 2):
        notes.add(f"{listed(anomalous)} in {name} counted as anomalies; {argument('positive')} names another label")
    return anomalous


def _one_name(labels: list[str], for_several: str) -> str:
    return labels[0] if len(labels) == 1 else for_several
