"""Two tables as a fitted model sees them: its predictions for each, and the columns weighed by their importance.

The model's own kernel would not do for that. It keeps a little weight on every column, even on noise, and on enough
rows a test finds any shift in that.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mercer.drift.joint import JointTest
from mercer.drift.reading import Tables
from mercer.importance import swap_columns
from mercer.inference.predictor import Predictor
from mercer.kernels import Constant, Gaussian
from mercer.stats.discrepancy import Groups
from mercer.stats.variables import Variable, scaled_rows, variable_of
from mercer.tables.encoding.columns import string_kernel
from mercer.tables.encoding.schema import CodedTable
from mercer.tables.options import Expected
from mercer.tables.targets import CLASSIFICATION, ONE_CLASS, REGRESSION

_IMPORTANCE_PREDICTIONS, _MOST_PREDICTIONS = 20_000, 50_000
_WIDTHS = 0.3, 1.0, 3.0  # in standard deviations of a column that has all the weight


class ModelFindings(NamedTuple):
    importance: dict[str, float]
    """By the tables' names for the model's columns."""
    statistics: np.ndarray
    """Kernels × divisions, of the discrepancy between the predictions."""
    means: dict[str, dict[str, float]]
    """Of each output, in the "old" and the "new" table."""


class ModelView:
    def __init__(self, model: Any) -> None:
        self.predictor = Predictor(model)
        parts = self.predictor.parts
        if parts.task not in (CLASSIFICATION, REGRESSION, ONE_CLASS):
            raise ValueError(f"This model is for {parts.task}, so it has no predictions that could drift.")
        if parts.schema is None:
            raise ValueError(
                "A comparison needs a model that knows a table's columns: one that mercer train has made from a table, "
                "a learned kernel that was fitted on a data frame, or a pipeline that starts with a TableEncoder."
            )
        self.schema = parts.schema
        self.target: str | None = getattr(model, "target", None)
        layout = getattr(model, "layout", None) or list(self.schema.kinds_)
        self.expected = Expected(layout, self.schema.used_kinds, self.schema.decimal_, self.schema.date_order_)

    def examine(self, tables: Tables, groups: Groups, rng: np.random.Generator) -> ModelFindings:
        """Predict some rows of each group, and measure the columns' importance on the same rows."""
        rows, groups = groups.thinned(_MOST_PREDICTIONS)
        frame = tables.frame.iloc[rows][list(tables.model_names.values())].set_axis(list(tables.model_names), axis=1)
        # What is new to the model is what the comparison reports, and needs no notices of its own.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            try:
                outputs = self.predictor.outputs(frame)
            except ValueError as error:
                raise ValueError(f"The model cannot predict every row of the two tables: {error}") from error
            swaps = swap_columns(self.predictor.outputs, frame, np.ones(len(frame)), _IMPORTANCE_PREDICTIONS, rng)
        importance = dict(zip(tables.model_names.values(), swaps.importance().tolist(), strict=True))
        names = [self.predictor.output_name(place, outputs.shape[1]) for place in range(outputs.shape[1])]
        means = {
            side: dict(zip(names, own.mean(axis=0).tolist(), strict=True))
            for side, own in zip(("old", "new"), np.split(outputs, [groups.rows[: groups.n_first].size]), strict=True)
        }
        return ModelFindings(importance, JointTest(variable_of(outputs, None, rng), groups, rng).statistics, means)


def weighted_variable(table: CodedTable, importance: Mapping[str, float]) -> Variable:
    """Gaussians on the standardised columns, each of which is first multiplied by its importance."""
    (encoder, rows), schema = scaled_rows(table), table.schema
    size = np.linalg.norm([importance.get(name, 0.0) for name in schema.used_kinds]) or 1.0
    weights = np.array([importance.get(column["name"], 0.0) / size for column in encoder._sources()])
    of_numbers, of_strings = np.split(weights, [len(weights) - len(schema.strings)])
    used = np.flatnonzero(of_numbers).tolist()
    formulas = []
    for width in _WIDTHS:
        formula = (Gaussian(width / of_numbers[used]).on(used) if used else Constant(1.0))._formula()
        for column, weight in zip(schema.strings, of_strings, strict=True):
            formula = formula * np.exp((string_kernel(column)._formula() - 1) * (weight / width) ** 2)
        formulas.append(formula)
    return Variable(table.shape[0], rows, formulas)
