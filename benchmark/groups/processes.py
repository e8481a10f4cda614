"""Gaussian processes that learn a height and a width for each of ten columns, all from 1."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import log_loss, r2_score

from benchmark import cells, synthetic
from benchmark.case import MERCER, SKLEARN, Case, Figures, Group, Record
from benchmark.data import Data
from benchmark.fitting import Task, builder, create

GPYTORCH = "GPyTorch"


def _model(package: str, classes: bool) -> Any:
    """The same code, with one import changed."""
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel

    kernel = 1.0 * RBF(np.ones(10))
    if classes:
        return create(f"{package}.gaussian_process.GaussianProcessClassifier", kernel)
    return create(f"{package}.gaussian_process.GaussianProcessRegressor", kernel + WhiteKernel(1.0))


def _likelihood(model: Any, data: Data) -> Figures:
    value = float(model.log_marginal_likelihood_value_)
    return {} if np.isnan(value) else {"likelihood": value}


def _case(name: str, title: str, task: Task, classes: bool) -> Case:
    builders = {
        MERCER: partial(_model, "mercer", classes),
        SKLEARN: partial(_model, "sklearn", classes),
        GPYTORCH: builder("benchmark.gpytorch_process.Process", classes),
    }
    return Case(name, title, {entrant: task.entrant(build, _likelihood) for entrant, build in builders.items()})


def _rows(record: Record) -> list[list[str]]:
    ours = record["entrants"][MERCER]
    return [
        [
            record["title"] if name == MERCER else "",
            name,
            cells.duration(figures),
            cells.BLANK if name == MERCER else cells.time_ratio(figures, ours),
            cells.duration(figures, "predict"),
            cells.number(figures, "likelihood", ",.2f"),
            cells.score(figures, named=True),
            cells.memory(figures),
        ]
        for name, figures in record["entrants"].items()
    ]


def _render(records: list[Record]) -> list[str]:
    header = ["Task", "Entrant", "Fit", "Over Mercer's", "Predict", "Log marginal likelihood", "Score", "Peak MB"]
    return [
        "Each learns a height and ten widths, all from 1, on 1,500 rows of Friedman's synthetic problem. Predictions "
        "are of 100,000 rows with their deviations, or of 20,000 with their probabilities.",
        cells.table(header, (row for record in records for row in _rows(record))),
    ]


_REGRESSION = Task(
    synthetic.loader(synthetic.friedman, 1500, 100_000),
    lambda model, data: model.predict(data.X_test, return_std=True),
    lambda model, data, answer: {"metric": "R²", "score": r2_score(data.y_test, answer[0])},
    warm_up_rows=100,
)
_CLASSIFICATION = Task(
    synthetic.loader(synthetic.friedman_signs, 1500, 20_000),
    lambda model, data: model.predict_proba(data.X_test),
    lambda model, data, answer: {"metric": "log-loss", "score": log_loss(data.y_test, answer.clip(0, 1))},
    warm_up_rows=100,
)
_CASES = [_case("gp", "regression", _REGRESSION, False), _case("gp-classes", "two classes", _CLASSIFICATION, True)]
GROUP = Group("processes", "Gaussian processes", _CASES, _render)
