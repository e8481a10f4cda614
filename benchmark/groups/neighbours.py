"""A Gaussian process on neighbours, which learns a rough surface from many points in a plane."""

from typing import Any

import numpy as np

from benchmark import cells, synthetic
from benchmark.case import MERCER, Case, Figures, Group, Record
from benchmark.data import Data
from benchmark.fitting import Task, create
from benchmark.measuring import ONCE


def _model() -> Any:
    return create("mercer.GaussianProcessRegressor", 1.0 * create("mercer.kernels.Matern", nu=0.5), n_neighbors=30)


def _errors(model: Any, data: Data, answer: Any) -> Figures:
    errors, deviations = np.abs(answer[0] - data.y_test), np.sqrt(answer[1] ** 2 + model.noise_)
    covered = float(np.mean(errors < 1.96 * deviations))
    return {"metric": "RMSE", "score": float(np.sqrt(np.mean(errors**2))), "covered": covered}


def _case(rows: int) -> Case:
    load = synthetic.loader(synthetic.field, rows, 20_000)
    task = Task(load, lambda model, data: model.predict(data.X_test, return_std=True), _errors, ONCE, 300)
    return Case(f"neighbours-{rows}", "a rough surface", {MERCER: task.entrant(_model)})


def _row(record: Record) -> list[str]:
    figures = record["entrants"][MERCER]
    times = [cells.duration(figures), cells.duration(figures, "predict")]
    return [
        cells.shape(record),
        *times,
        cells.score(figures),
        cells.number(figures, "covered", ".1%"),
        cells.memory(figures),
    ]


def _render(records: list[Record]) -> list[str]:
    return [
        "An exponential kernel and the noise are learned with `n_neighbors=30`, on a rough synthetic surface with "
        "noise of 0.1, in single runs. Predictions are of 20,000 rows with their deviations. Intervals are for 95%.",
        cells.table(["Rows × features", "Fit", "Predict", "RMSE", "Covered", "Peak MB"], map(_row, records)),
    ]


GROUP = Group("neighbours", "Gaussian processes on neighbours", [_case(100_000), _case(1_000_000)], _render)
