"""The whole explanation of a model on a table, as a plain dictionary."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mercer.arguments import argument
from mercer.importance import swap_columns
from mercer.inference.batches import Batch, NewRows, open_rows
from mercer.inference.description import by_size
from mercer.inference.explanation.contributions import contributions
from mercer.inference.explanation.effects import effect, has_effect
from mercer.inference.explanation.probe import Probe, column_names, row_values
from mercer.inference.explanation.score_drops import score_drops
from mercer.inference.explanation.similar_rows import KnownRows, similar_rows
from mercer.inference.model_parts import ModelParts
from mercer.inference.predictor import Predictor
from mercer.inference.table_model import TableModel
from mercer.inference.truth import TruthReader
from mercer.samples import Samples, take
from mercer.tables.frames import is_path
from mercer.tables.notices import counted
from mercer.tables.options import ReadOptions
from mercer.tables.roles import names_a_column
from mercer.tables.targets import CLASSIFICATION, ONE_CLASS, REGRESSION

_FEWEST_ROWS = 30  # with fewer, the training rows stand in if they are given
_MOST_ROWS = 4000
_IMPORTANCE_PREDICTIONS = 60_000
_EFFECTS = 6


def explain_table(
    model: Any,
    data: Any,
    reading: ReadOptions,
    *,
    y: Any = None,
    target: Any,
    weight: Any,
    training: Any,
    row: int | None,
    positive: Any,
    first: int,
) -> dict[str, Any]:
    """Explain a model on a table, and one `row` of it if that is given. Rows are numbered from `first`.

    `training` is the table that the model learned from, of which it holds no copy.
    """
    with open_rows(model, data, reading, target, names_a_column(weight)) as rows:
        task, notes = ModelParts(rows.model).task, rows.source.notes
        if task not in (CLASSIFICATION, REGRESSION, ONE_CLASS):
            raise ValueError(f"This model is for {task}, so it has no prediction to explain.")
        predictor = Predictor(rows.model, None if task == ONE_CLASS else positive)
        batch = rows.whole()
        n, chosen = batch.X.shape[0], None
        if row is not None:
            if not first <= row < first + n:
                raise notes.error(f"there is no row {row}: the {counted(n, 'row')} are numbered from {first}")
            chosen = take(batch.X, slice(row - first, row - first + 1))
        known = None if training is None else _read_training(predictor, training, reading, weight)
        if n < _FEWEST_ROWS and known:
            notes.add(f"the table has only {counted(n, 'row')}, so the training rows stand in")
            own = known._replace(truth=None)  # a score on them would flatter the model
        elif n < 2:
            cure = f"Give more and choose with {argument('row')}, or give the training table as {argument('training')}"
            raise notes.error(f"one row has no others to be compared with. {cure}")
        else:
            own = _counting_rows(predictor, rows, batch, y, weight, positive)

    found = explain_model(predictor, own.X, own.truth, own.weights, chosen)
    if chosen is None:
        return found
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        if known is None and isinstance(rows.model, TableModel) and rows.model._was_trained_on(own.X):
            known = own
        similar = similar_rows(predictor.parts, chosen, known, first)
    if known is None and isinstance(rows.model, TableModel):
        warnings.warn(f"to see similar training rows, give their table as {argument('training')}", stacklevel=2)
    return found | {"row": row, "similar": similar}


def _read_training(predictor: Predictor, training: Any, reading: ReadOptions, weight: Any) -> KnownRows:
    """The training table has the model's own target and weights, whichever the other table has."""
    reading = reading if is_path(training) else reading.of_values()
    with open_rows(predictor.model, training, reading) as rows:
        is_unweighted = names_a_column(weight) and weight == ""
        return _counting_rows(predictor, rows, rows.whole(), None, "" if is_unweighted else None, None)


def _counting_rows(predictor: Predictor, rows: NewRows, batch: Batch, y: Any, weight: Any, positive: Any) -> KnownRows:
    """The rows that have a weight above 0 and, if any row has, a true value."""
    reader = TruthReader(rows, y, weight)
    reader.collect(batch)
    if batch.target and batch.cells[batch.target].replace("", None).isna().all():  # it waits to be filled in
        reader.target_column = None
    truth = reader.read(predictor.task, positive)
    values = None if truth.values is None else truth.values.to_numpy()
    if truth.anomaly_labels:
        values = np.where(values == truth.anomaly_labels[0], *predictor.labels)
    weights = None if truth.weights is None else truth.weights.to_numpy()
    return KnownRows(take(batch.X, truth.rows), truth.rows, values, weights)


def explain_model(
    predictor: Predictor, X: Samples, truth: np.ndarray | None, weights: np.ndarray | None, row: Samples = None
) -> dict[str, Any]:
    """The importance and the effects of X's columns; and for a `row`, what each contributes to its prediction."""
    rng = np.random.default_rng(0)
    background = take(X, _draw_background(X.shape[0], weights, rng))
    # The rows as they are have given their notices, and those that are pieced together from them would repeat these.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        predicted = predictor.predict(background if row is None else row).predicted
        if predicted.ndim > 1 and predicted.shape[1] > 1:
            raise ValueError("This model predicts several targets, and only one can be explained.")
        output = _followed_output(predictor, predicted)
        output_name = predictor.output_name(output)
        found: dict[str, Any] = {"task": predictor.task, "rows": background.shape[0], "output": output_name}
        found |= _column_figures(predictor, X, truth, weights, rng)

        probe = Probe(predictor.outputs, background)
        leading = [name for name, share in found["importance"].items() if share > 0][: 3 * _EFFECTS]
        leading = [name for name in leading if has_effect(probe, name)][:_EFFECTS]
        found["effects"] = {name: effect(probe, name, output) for name in leading}
        if row is None:
            return found

        probe = Probe(predictor.outputs, _stacked(row, background))
        found |= {"values": row_values(probe.table, 0)} | contributions(probe, output, rng)
    if predictor.labels:
        found["label"] = predictor.labels[predicted[0]]
    return found


def _draw_background(n: int, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """The rows that effects and contributions are averaged over, in random order."""
    if weights is None:
        return rng.permutation(n)[:_MOST_ROWS]
    return rng.choice(n, min(n, _MOST_ROWS), p=weights / weights.sum())


def _column_figures(
    predictor: Predictor, X: Samples, truth: np.ndarray | None, weights: np.ndarray | None, rng: np.random.Generator
) -> dict[str, Any]:
    """Each column's importance and, if the truth is known, the fall in a score when it is shuffled."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    swaps = swap_columns(predictor.outputs, X, weights, _IMPORTANCE_PREDICTIONS, rng)
    columns = np.unique(swaps.swapped_columns)
    names = column_names(X, columns)
    figures: dict[str, Any] = {"importance": by_size(names, swaps.importance()[columns])}
    if truth is not None and (found := score_drops(predictor, swaps, truth, columns)):
        measure, drops = found
        figures |= {"measure": measure, "score_drop": by_size(names, drops)}
    return figures


def _followed_output(predictor: Predictor, predicted: np.ndarray) -> int:
    """Which output is explained. Without a class of interest, it is that of the commonest prediction."""
    if predictor.task == REGRESSION:
        return 0
    if predictor.task == ONE_CLASS:
        return 1
    return int(np.bincount(predicted).argmax()) if predictor.positive is None else predictor.positive


def _stacked(first: Samples, second: Samples) -> Samples:
    """The rows of both, in the form of the first."""
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second.reindex(columns=first.columns)], ignore_index=True)
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_array(first), sparse.csr_array(second)], format="csr")
    return np.concatenate([first, second])
