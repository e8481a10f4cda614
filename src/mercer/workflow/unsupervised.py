"""Coordinates and clusters for the rows of a data set."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.tables.cells import spelled
from mercer.tables.options import counted
from mercer.workflow.dataset import Dataset
from mercer.workflow.description import describe
from mercer.workflow.plan import quiet
from mercer.workflow.recipes import CLUSTERING, EMBEDDING, Recipe, Wishes, build

_MOST_COLOURS = 20  # beyond which numbers are a scale, and not classes


def embed(dataset: Dataset, wishes: Wishes, components: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Rows × components, and figures about the fit."""
    machine, X = _prepared(EMBEDDING, dataset, wishes, "n_components", components)
    coordinates = machine.fit_transform(X)
    return coordinates, _figures(machine) | {"eigenvalues": machine.eigenvalues_.tolist()}


def cluster(dataset: Dataset, wishes: Wishes, clusters: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Each row's cluster, and figures about the fit."""
    machine, X = _prepared(CLUSTERING, dataset, wishes, "n_clusters", clusters)
    labels = machine.fit(X).labels_
    medoids = dataset.cells.index[machine.medoid_indices_].tolist()
    return labels, _figures(machine) | {"sizes": np.bincount(labels).tolist(), "medoid_lines": medoids}


def colours(dataset: Dataset) -> np.ndarray | None:
    """The target, as labels or as numbers."""
    name, parser = dataset.target_name, dataset.source.parser
    if name is None:
        return None
    column = dataset.cells[name]
    is_scale = parser.kind_of(column) == "number" and column.nunique() > _MOST_COLOURS
    return parser.column(dataset.cells, name, "number") if is_scale else spelled(column)


def _prepared(recipe: Recipe, dataset: Dataset, wishes: Wishes, parameter: str, count: int) -> tuple[Any, Any]:
    if count > (n := dataset.X.shape[0]):
        raise dataset.source.notes.error(f"{counted(n, 'row')} cannot make {count:,} {parameter.removeprefix('n_')}")
    # No score can tune the width here, so it follows the distances in the data.
    machine = build(recipe, dataset, wishes, gamma="median", **{parameter: count})
    with quiet():
        return machine, dataset.model(machine)._fit_encoding(dataset.X, None)[0]


def _figures(machine: Any) -> dict[str, Any]:
    return {name: value for name, value in describe(machine).items() if name not in ("features", "columns")}
