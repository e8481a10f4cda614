"""The picture that suits a saved model, drawn on the rows of a file."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mercer.plot.boundaries import decision_boundary
from mercer.plot.coordinates import embedding
from mercer.plot.curves import regression
from mercer.plot.slices import dense_rows
from mercer.samples import take
from mercer.tables.cells import default_names, spelled
from mercer.tables.encoding.levels import positions
from mercer.tables.matching import find_column
from mercer.tables.options import TableWarning
from mercer.tables.source import Source
from mercer.workflow.applying import joined
from mercer.workflow.feeding import Batch
from mercer.workflow.opened import EMBEDDING, labels_of, task_of
from mercer.workflow.plan import quiet
from mercer.workflow.targets import CLASSIFICATION, REGRESSION, target_values


def draw_model(model: Any, source: Source, batches: Iterable[Batch], columns: list[str], limits: Any, ax: Any) -> None:
    task, rows = task_of(model), joined(batches, source)
    X, cells, target = dense_rows(rows.X), rows.cells, rows.target
    truth = None
    if target and task in (CLASSIFICATION, REGRESSION):
        truth = target_values(source, cells, target, task)
        X = take(X, np.flatnonzero(cells.index.isin(truth.index)))
    names = list(X.columns) if isinstance(X, pd.DataFrame) else default_names(X.shape[1] if X.ndim == 2 else 1)
    found = [find_column(names, name, "--column", source.notes) for name in columns]
    axes = found if isinstance(X, pd.DataFrame) else [names.index(name) for name in found]
    # The rows are encoded several times over, and the grid with them. Once is enough for the table's notices.
    first = model.transform(X) if task == EMBEDDING else model.predict(X)
    with quiet(TableWarning):
        if task == EMBEDDING:
            if columns or limits:
                raise ValueError("This model's axes are its components, so --column and --limits do not apply.")
            embedding(first, pd.Series(spelled(cells[target]), name=target) if target else None, ax=ax)
        elif task == REGRESSION:
            if truth is None:
                raise source.notes.error("a regression is drawn with its target. Name that column with --target")
            if len(axes) > 1:
                raise ValueError("A regression is drawn along one column, so give --column once.")
            regression(model, X, truth, column=axes[0] if axes else None, limits=limits, ax=ax)
        else:
            if len(axes) not in (0, 2):
                raise ValueError("A boundary is drawn over two columns, so give --column twice.")
            labels = None if truth is None else _as_classes(model, truth.to_numpy())
            decision_boundary(model, X, labels, columns=axes or None, limits=limits, ax=ax)


def _as_classes(model: Any, labels: np.ndarray) -> np.ndarray:
    """The file's text as the model's own classes. Labels that it does not know stay text."""
    places = positions(labels, labels_of(model))
    return np.where(places < 0, labels, model.classes_.astype(object)[places])
