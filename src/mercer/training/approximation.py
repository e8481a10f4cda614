"""The choice between landmarks and neighbours, for a Gaussian process regression on too many rows to be exact."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from mercer.arguments import argument
from mercer.backends.cpu.points import prepare
from mercer.gram.neighbours import tree_spaces
from mercer.inference.table_model import TableModel
from mercer.tables.notices import counted
from mercer.training.candidate import without_warnings
from mercer.training.dataset import Dataset
from mercer.training.machine_specs import MachineSpec
from mercer.training.options import Options

_NEIGHBORS = 30
_LANDMARKS_BESIDE = 200  # for the broad patterns alone
_VALIDATED_ROWS = 5000
_WORTHWHILE = 0.98  # of the squared error: a later way is larger or slower, and neighbours cannot be exported

Parameters = dict[str, Any]


def is_open(spec: MachineSpec, n_rows: int, options: Options) -> bool:
    """Whether there is such a choice, and the user has not made it."""
    is_large = spec.most_exact_rows is not None and n_rows > spec.most_exact_rows
    return spec.has_neighbors and is_large and not (options.landmarks or options.neighbors or options.exact)


def choose_approximation(
    spec: MachineSpec, dataset: Dataset, options: Options, fit: Callable[[Parameters, Dataset], TableModel]
) -> Parameters:
    """The machine's parameters for the way that predicts one fold best. A notice tells which that is.

    The fits take all the other rows, since on a sample of them there would be no detail to miss.
    """
    ways: list[Parameters] = [
        {"n_landmarks": spec.landmarks},
        {"n_neighbors": _NEIGHBORS},
        {"n_neighbors": _NEIGHBORS, "n_landmarks": _LANDMARKS_BESIDE},
    ]
    best, least = ways[0], np.inf
    for train, test in dataset.dependence.folds(dataset.y, options.n_folds, options.random_state)[:1]:
        known, held = dataset.subset(train), dataset.subset(test[:: len(test) // _VALIDATED_ROWS + 1])
        for way in ways:
            with without_warnings():
                model = fit(way, known)
                error = np.average((model.predict(held.X) - held.y) ** 2, weights=held.relative_weights)
            if error < _WORTHWHILE * least:
                best, least = way, error
            if not _has_trees(model):
                break
    nouns = {"n_landmarks": "landmark", "n_neighbors": "neighbour"}
    chosen = " and ".join(counted(count, nouns[name]) for name, count in best.items())
    cause = f"{len(dataset.table.y):,} rows are many, so the kernel is approximated on {chosen}"
    warnings.warn(f"{cause}; {argument('exact', True)} overrides", stacklevel=2)
    return best


def _has_trees(model: TableModel) -> bool:
    """Whether neighbours can be found in about linear time, as they can in few columns."""
    functions = model.machine_._expansion
    return bool(tree_spaces(prepare(functions.kernel._formula(), functions.basis)))
