"""The picture that suits a saved model, drawn on the rows of a file."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from mercer.arguments import argument
from mercer.inference.batches import NewRows
from mercer.inference.model_parts import EMBEDDING, ModelParts
from mercer.plot.boundaries import decision_boundary
from mercer.plot.coordinates import embedding
from mercer.plot.curves import regression
from mercer.plot.slices import dense_rows
from mercer.samples import take
from mercer.tables.cells import default_names, spelled
from mercer.tables.encoding.levels import positions
from mercer.tables.matching import find_column
from mercer.tables.notices import Notes, TableWarning
from mercer.tables.targets import CLASSIFICATION, REGRESSION, read_truth


def draw_model(rows: NewRows, columns: list[str], limits: Any, ax: Any) -> None:
    """Draw an embedding, a regression along one of the `columns`, or a boundary over two."""
    parts, batch, notes = ModelParts(rows.model), rows.whole(), rows.source.notes
    X, truth = dense_rows(batch.X), None
    if batch.target and parts.task in (CLASSIFICATION, REGRESSION):
        truth = read_truth(rows.source, batch.cells[batch.target], parts.task)
        X = take(X, batch.cells.index.get_indexer(truth.index))
    axes = _axes(X, columns, notes)
    # The table has given its notices. The rows are now encoded several times over, and a grid with them.
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        if parts.task == EMBEDDING:
            if columns or limits:
                arguments = f"{argument('column')} and {argument('limits')}"
                raise ValueError(f"This model's axes are its components, so {arguments} do not apply.")
            labels = pd.Series(spelled(batch.cells[batch.target]), name=batch.target) if batch.target else None
            embedding(parts.model.transform(X), labels, ax=ax)
        elif parts.task == REGRESSION:
            if truth is None:
                raise notes.error(f"a regression is drawn with its target. Name that column with {argument('target')}")
            if len(axes) > 1:
                raise ValueError(f"A regression is drawn along one column, so give {argument('column')} once.")
            regression(parts.model, X, truth, column=axes[0] if axes else None, limits=limits, ax=ax)
        else:
            if len(axes) not in (0, 2):
                raise ValueError(f"A boundary is drawn over two columns, so give {argument('column')} twice.")
            labels = None if truth is None else _as_classes(parts, truth.to_numpy())
            decision_boundary(parts.model, X, labels, columns=axes or None, limits=limits, ax=ax)


def _axes(X: Any, columns: list[str], notes: Notes) -> list[Any]:
    """The columns that the user has named: by their names in a data frame, and by their positions in an array."""
    if isinstance(X, pd.DataFrame):
        return [find_column(list(X.columns), name, "column", notes) for name in columns]
    names = default_names(X.shape[1] if X.ndim == 2 else 1)
    return [names.index(find_column(names, name, "column", notes)) for name in columns]


def _as_classes(parts: ModelParts, labels: np.ndarray) -> np.ndarray:
    """The file's text as the model's own classes. Labels that it does not know stay text."""
    places = positions(labels, parts.labels)
    return np.where(places < 0, labels, parts.model.classes_.astype(object)[places])
