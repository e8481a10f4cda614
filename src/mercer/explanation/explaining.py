"""The whole explanation of a model on a table, as a plain dictionary."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from mercer.explanation import columns
from mercer.explanation.probe import Probe, sampled, stacked
from mercer.explanation.row import contributions, similar_rows
from mercer.samples import Samples, take
from mercer.tables.encoding.levels import positions
from mercer.tables.options import counted
from mercer.tables.source import Source
from mercer.workflow.anomalies import anomalies_among, are_labels
from mercer.workflow.feeding import Batch
from mercer.workflow.opened import task_of
from mercer.workflow.predictor import Predictor
from mercer.workflow.targets import CLASSIFICATION, ONE_CLASS, REGRESSION, target_values

_FEWEST_ROWS, _MOST_ROWS = 30, 4000
_LEADING = 6


def explain(
    model: Any, batch: Batch, source: Source, row: int | None = None, positive: Any = None, first: int = 0
) -> dict[str, Any]:
    """Rows are numbered from `first`, in `row` and in the result."""
    if (task := task_of(model)) not in (CLASSIFICATION, REGRESSION, ONE_CLASS):
        raise ValueError(f"This model is for {task}, so it has no prediction to explain.")
    predictor, X, rng = Predictor(model, None if task == ONE_CLASS else positive), batch.X, np.random.default_rng(0)
    if row is not None and not first <= row < first + X.shape[0]:
        raise source.notes.error(f"there is no row {row}: the {counted(X.shape[0], 'row')} are numbered from {first}")
    chosen = None if row is None else take(X, slice(row - first, row - first + 1))
    X, truth = _background(predictor, batch, source, positive)
    X, rows = sampled(X, _MOST_ROWS, rng)
    predicted = predictor.answers(X if chosen is None else chosen).predicted
    if predicted.ndim > 1 and predicted.shape[1] > 1:
        raise ValueError("This model predicts several targets, and only one can be explained.")
    output, name = _output(predictor, predicted)
    probe = Probe(predictor, X)
    measure, shares = columns.importance(probe, None if truth is None else truth[rows], rng)
    leading = [name for name in list(shares)[: 3 * _LEADING] if shares[name] > 0 and columns.has_effect(probe, name)]
    found = {"task": task, "rows": probe.n, "output": name, "measure": measure, "importance": shares}
    found["effects"] = columns.effects(probe, leading[:_LEADING], output)
    if chosen is None:
        return found
    probe = Probe(predictor, stacked(chosen, X))
    found |= {"row": row, "values": probe.values(0)} | contributions(probe, output, rng)
    found |= {"label": predictor.labels[predicted[0]]} if predictor.labels else {}
    return found | {"similar": [each | {"row": each["row"] + first} for each in similar_rows(predictor.opened, chosen)]}


def _background(predictor: Predictor, batch: Batch, source: Source, positive: Any) -> tuple[Samples, np.ndarray | None]:
    """The rows to explain by, and their truth for each output if it is known."""
    X, examples = batch.X, getattr(predictor.model, "examples_", None)
    if X.shape[0] < _FEWEST_ROWS and examples:
        warnings.warn(f"the table has only {counted(X.shape[0], 'row')}, so the training rows stand in", stacklevel=2)
        return stacked(take(X, slice(0)), examples["X"]), None
    if X.shape[0] < 2:
        raise source.notes.error("one row has no others to be compared with. Give more, and choose with --row")
    if batch.target is None or batch.cells[batch.target].replace("", None).isna().all():
        return X, None
    values = target_values(source, batch.cells, batch.target, predictor.task)
    X, truth = take(X, np.flatnonzero(batch.cells.index.isin(values.index))), values.to_numpy()
    if predictor.task == REGRESSION:
        return X, truth[:, None]
    if predictor.task == ONE_CLASS:
        if not are_labels(truth, positive, batch.target, source.notes):
            return X, None
        places = np.where(anomalies_among(truth, positive, batch.target, source.notes)[0], 0, 1)
    else:
        places = positions(truth, predictor.labels)
    outputs = np.arange(len(predictor.labels))
    counts = outputs >= 0 if predictor.positive is None else outputs == predictor.positive
    return X, np.where(counts, places[:, None] == outputs, np.nan)


def _output(predictor: Predictor, predicted: np.ndarray) -> tuple[int, str]:
    """Which output is followed, and its name. Without a class of interest, it is that of the commonest prediction."""
    if predictor.task != CLASSIFICATION:
        return (1, "score") if predictor.task == ONE_CLASS else (0, "prediction")
    place = int(np.bincount(predicted).argmax()) if predictor.positive is None else predictor.positive
    return place, f"{'probability' if predictor.probabilities else 'decision value'} of {predictor.labels[place]}"
