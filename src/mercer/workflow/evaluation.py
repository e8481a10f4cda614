"""A model held against the truth in a table."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mercer.tables.encoding.levels import lookalike
from mercer.tables.options import counted, listed, shown
from mercer.tables.source import Source
from mercer.workflow import scores
from mercer.workflow.anomalies import anomalies_among, are_labels
from mercer.workflow.feeding import Batch
from mercer.workflow.opened import task_of
from mercer.workflow.predictor import Answers, Predictor
from mercer.workflow.targets import CLASSIFICATION, ONE_CLASS, REGRESSION, target_values


def evaluate(
    model: Any,
    batches: Iterable[Batch],
    source: Source,
    positive: Any = None,
    threshold: float | None = None,
    level: float | None = None,
) -> dict[str, Any]:
    """The scores, with the task. For a one-class model, `positive` is the label of the anomalies."""
    task, notes = task_of(model), source.notes
    if task not in (CLASSIFICATION, REGRESSION, ONE_CLASS):
        raise ValueError(f"This model is for {task}, so there is no truth to hold it against. Use mercer predict.")
    predictor = Predictor(model, None if task == ONE_CLASS else positive, threshold, level)
    cells, parts = [], []
    for batch in batches:
        if batch.target is None and (task != ONE_CLASS or positive is not None):
            name = getattr(model, "target", None)
            raise notes.error(
                f"the target{f' {shown(name)}' if name else ''} is not there. Name its column with --target"
            )
        parts.append(predictor.answers(batch.X, task == REGRESSION and predictor.has_intervals))
        if parts[-1].predicted.ndim > 1:
            raise ValueError("This model predicts several targets, and only one can be evaluated.")
        cells.append(batch.cells[[batch.target] if batch.target else []])
    table, answers = pd.concat(cells), Answers.joined(parts)
    figures: dict[str, Any] = {"task": task}
    figures |= scores.one_class_scores(answers) if task == ONE_CLASS else {}
    if table.empty:
        return figures
    values = target_values(source, table, name := table.columns[0], task)
    truth, answers = values.to_numpy(), answers.take(table.index.isin(values.index))
    if task == ONE_CLASS:
        if not are_labels(truth, positive, name, notes):
            return figures
        found, predictor.labels = anomalies_among(truth, positive, name, notes)
        truth = np.array(predictor.labels, object)[np.where(found, 0, 1)]
    figures |= scores.of_answers(predictor, truth, answers)
    if unknown := figures.get("unknown_labels"):
        first, classes = values.index[np.argmax(truth == next(iter(unknown)))], predictor.labels
        if sum(unknown.values()) == len(truth):
            raise notes.error(f"no label is one of the model's: {_mismatch(unknown, classes)}", first)
        notes.add(f"{_mismatch(unknown, classes)}; {counted(sum(unknown.values()), 'row')} counted as wrong", first)
    return figures


def _mismatch(unknown: dict[str, int], classes: list[str]) -> str:
    text = f"{listed(unknown, 10)} never occurred in training, which had {listed(classes, 10)}"
    label, alike = next(
        ((label, alike) for label in list(unknown)[:10] if (alike := lookalike(label, classes))), ("", "")
    )
    return f"{text} ({shown(label)} differs from {shown(alike)} only in punctuation)" if alike else text
