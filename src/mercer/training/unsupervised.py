"""Coordinates and clusters for the rows of a table."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.inference.description import describe
from mercer.machines.named_kernels import selects_columns
from mercer.tables.cells import spelled
from mercer.tables.notices import counted
from mercer.training.dataset import Dataset
from mercer.training.machine_builder import bare_machine, landmark_count, set_fixed_kernel
from mercer.training.machine_specs import CLUSTERING, EMBEDDING, MachineSpec
from mercer.training.options import Options

_MOST_COLOURS = 20  # beyond which numbers are a scale, and not classes


def embed(dataset: Dataset, options: Options, n_components: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Rows × components, and figures about the fit."""
    machine, X = _machine_and_rows(EMBEDDING, dataset, options, "components", n_components)
    coordinates = machine.fit_transform(X)
    return coordinates, _figures(machine) | {"eigenvalues": machine.eigenvalues_.tolist()}


def cluster(dataset: Dataset, options: Options, n_clusters: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Each row's cluster, and figures about the fit."""
    machine, X = _machine_and_rows(CLUSTERING, dataset, options, "clusters", n_clusters)
    labels = machine.fit(X).labels_
    medoids = dataset.table.copied.index[machine.medoid_indices_].tolist()
    return labels, _figures(machine) | {"sizes": np.bincount(labels).tolist(), "medoid_lines": medoids}


def colours(dataset: Dataset) -> np.ndarray | None:
    """The column that was named as the target, as labels or as numbers to colour the rows by."""
    table = dataset.table
    name, parser = table.roles.target, table.source.parser
    if name is None:
        return None
    if parser.kind_of(table.copied[name]) == "number" and table.copied[name].nunique() > _MOST_COLOURS:
        return parser.column(table.copied, name, "number")
    return spelled(table.copied[name])


def _machine_and_rows(spec: MachineSpec, dataset: Dataset, options: Options, noun: str, count: int) -> tuple[Any, Any]:
    if count > len(dataset):
        raise dataset.table.source.notes.error(f"{counted(len(dataset), 'row')} cannot make {count:,} {noun}")
    machine, encoder = bare_machine(spec, options), dataset.encoder()
    machine.set_params(**{f"n_{noun}": count}, n_landmarks=landmark_count(spec, len(dataset), options))
    # No score can tune the width here, so it follows the distances in the data.
    set_fixed_kernel(machine, dataset, encoder, options, gamma="median")
    return machine, encoder._samples(dataset.X, named=selects_columns(machine.kernel))


def _figures(machine: Any) -> dict[str, Any]:
    return {name: value for name, value in describe(machine).items() if name not in ("features", "columns")}
