"""What a saved model says about rows, as columns to write or as scores."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mercer.machines.tags import machine_tags
from mercer.tables.encoding.levels import lookalike
from mercer.tables.options import counted, listed, shown
from mercer.tables.source import Source
from mercer.workflow import scores
from mercer.workflow.error_bars import Z95, predict_with_std
from mercer.workflow.feeding import Batch
from mercer.workflow.opened import EMBEDDING, Opened, labels_of, steps_of, task_of
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import CLASSIFICATION, ONE_CLASS, REGRESSION, target_values


def prediction_columns(model: Any, X: Any, proba: bool = False) -> dict[str, np.ndarray]:
    task = task_of(model)
    if task == EMBEDDING:
        return {f"component{j + 1}": column for j, column in enumerate(np.asarray(model.transform(X)).T)}
    if task == REGRESSION and proba:
        return _with_error_bars(model, X)
    if task == CLASSIFICATION and proba:
        if not machine_tags(steps_of(model)[-1]).probabilities:
            raise ValueError("This model was trained without probabilities, so --proba has nothing to add.")
        labels, chances = np.array(labels_of(model), object), model.predict_proba(X)
        columns = {f"probability_{label}": column for label, column in zip(labels, chances.T, strict=True)}
        return {"prediction": labels[chances.argmax(axis=1)]} | columns
    predicted = model.predict(X)
    if task == CLASSIFICATION:
        return {"prediction": np.array(labels_of(model), object)[np.searchsorted(model.classes_, predicted)]}
    if predicted.ndim == 2:
        return {f"prediction{j + 1}": column for j, column in enumerate(predicted.T)}
    if proba and task != ONE_CLASS:
        raise ValueError("Clusters have no probabilities, so --proba has nothing to add.")
    return {"prediction": predicted} | ({"score": model.decision_function(X)} if proba else {})


def _with_error_bars(model: Any, X: Any) -> dict[str, np.ndarray]:
    if isinstance(model, TableModel):
        mean, std = model.predict(X, return_std=True)
    elif (opened := Opened(model)).tags.std:
        mean, std = predict_with_std(opened.machine, opened.encoded(X))
    else:
        raise ValueError("Error bars need a Gaussian process, or a model from mercer train.")
    return {"prediction": mean, "std": std, "lower": mean - Z95 * std, "upper": mean + Z95 * std}


def evaluate(model: Any, batches: Iterable[Batch], source: Source) -> dict[str, Any]:
    """The scores, with the task."""
    task, notes = task_of(model), source.notes
    if task not in (CLASSIFICATION, REGRESSION, ONE_CLASS):
        raise ValueError(f"This model is for {task}, so there is no truth to hold it against. Use mercer predict.")
    cells, parts = [], []
    for batch in batches:
        if batch.target is None and task != ONE_CLASS:
            name = getattr(model, "target", None)
            raise notes.error(
                f"the target{f' {shown(name)}' if name else ''} is not there. Name its column with --target"
            )
        columns = prediction_columns(model, batch.X)
        if "prediction" not in columns:
            raise ValueError("This model predicts several targets, and only one can be evaluated.")
        cells.append(batch.cells[[batch.target] if batch.target else []])
        parts.append(columns["prediction"])
    table, predicted = pd.concat(cells), np.concatenate(parts)
    inside = scores.one_class_scores(predicted) if task == ONE_CLASS else {}
    if table.empty:
        return {"task": task} | inside
    values = target_values(source, table, table.columns[0], task)
    truth, predicted = values.to_numpy(), predicted[table.index.isin(values.index)]
    if task == REGRESSION:
        return {"task": task} | scores.regression_scores(truth, predicted)
    classes = ["-1", "1"] if task == ONE_CLASS else labels_of(model)
    figures = scores.classification_scores(truth, predicted.astype(str).astype(object), classes)
    if unknown := figures["unknown_labels"]:
        if task == ONE_CLASS:
            warnings.warn("the labels are not 1 and -1, so the predictions are not held against them", stacklevel=2)
            return {"task": task} | inside
        first = values.index[np.argmax(truth == next(iter(unknown)))]
        if sum(unknown.values()) == len(truth):
            raise notes.error(f"no label is one of the model's: {_mismatch(unknown, classes)}", first)
        notes.add(f"{_mismatch(unknown, classes)}; {counted(sum(unknown.values()), 'row')} counted as wrong", first)
    return {"task": task} | inside | figures


def _mismatch(unknown: dict[str, int], classes: list[str]) -> str:
    text = f"{listed(unknown, 10)} never occurred in training, which had {listed(classes, 10)}"
    label, alike = next(
        ((label, alike) for label in list(unknown)[:10] if (alike := lookalike(label, classes))), ("", "")
    )
    return f"{text} ({shown(label)} differs from {shown(alike)} only in punctuation)" if alike else text
