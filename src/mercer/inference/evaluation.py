"""A model held against the truth in a table."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from mercer.arguments import argument
from mercer.inference.batches import NewRows
from mercer.inference.metrics import score_predictions
from mercer.inference.model_parts import ModelParts
from mercer.inference.predictor import Predictions, Predictor
from mercer.inference.truth import TruthReader
from mercer.tables.encoding.levels import lookalike
from mercer.tables.notices import Notes, counted, listed, shown
from mercer.tables.targets import CLASSIFICATION, ONE_CLASS, REGRESSION


def evaluate_rows(
    rows: NewRows, *, y: Any = None, weight: Any, positive: Any, threshold: float | None, level: float | None
) -> dict[str, Any]:
    """The scores, with the task. For a one-class model, `positive` is the label of the anomalies."""
    task, notes = ModelParts(rows.model).task, rows.source.notes
    if task not in (CLASSIFICATION, REGRESSION, ONE_CLASS):
        raise ValueError(f"This model is for {task}, so there is no truth to hold it against. Use predict.")
    predictor = Predictor(rows.model, None if task == ONE_CLASS else positive, threshold, level)
    needs_truth = task != ONE_CLASS or positive is not None
    reader, parts = TruthReader(rows, y, weight), []
    for batch in rows.batches:
        if needs_truth and batch.target is None and y is None:
            name = getattr(rows.model, "target", None)
            subject = f"the target {shown(name)}" if name else "the target"
            raise notes.error(f"{subject} is not there. Name its column with {argument('target')}")
        reader.collect(batch)
        parts.append(predictor.predict(batch.inputs, intervals=task == REGRESSION and predictor.has_intervals))
        if parts[-1].predicted.ndim > 1:
            raise ValueError("This model predicts several targets, and only one can be evaluated.")

    truth = reader.read(task, positive)
    predictor.labels = truth.anomaly_labels or predictor.labels
    figures: dict[str, Any] = {"task": task}
    values = weights = None
    if truth.values is not None:
        values = truth.values.to_numpy()
    if truth.weights is not None:
        figures["weight"], weights = truth.weights.name, truth.weights.to_numpy()
    figures |= score_predictions(predictor, Predictions.joined(parts).take(truth.rows), values, weights)
    if figures.get("unknown_labels"):
        _report_unknown(figures["unknown_labels"], truth.values, predictor.labels, notes)
    return figures


def _report_unknown(unknown: dict[str, int], truth: pd.Series, classes: list[str], notes: Notes) -> None:
    """Name the true labels that training did not have. If there are no others, that is an error."""
    text = f"{listed(unknown, 10)} never occurred in training, which had {listed(classes, 10)}"
    for label in list(unknown)[:10]:
        if alike := lookalike(label, classes):
            text += f" ({shown(label)} differs from {shown(alike)} only in punctuation)"
            break
    line, count = truth.index[np.argmax(truth == next(iter(unknown)))], sum(unknown.values())
    if count == len(truth):
        raise notes.error(f"no label is one of the model's: {text}", line)
    notes.add(f"{text}; {counted(count, 'row')} counted as wrong", line)
