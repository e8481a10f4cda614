"""Gaussian processes on the few trials of a Bayesian optimisation, where overhead decides."""

from functools import partial
from typing import Any

import numpy as np

from benchmark import cells
from benchmark.case import MERCER, SKLEARN, Case, Figures, Group, Record, Settings
from benchmark.data import Data
from benchmark.fitting import Task, create
from benchmark.measuring import Repeats

_MODELS = {
    "width": "one width, five restarts",
    "height": "a height and a width",
    "all": "a height, all widths and noise",
}


def _trials(rows: int, features: int, settings: Settings) -> Data:
    rng = np.random.default_rng(0)
    X = rng.random((rows + 1, features))
    return Data.cut(X, np.sin(6 * X[:, 0]) + 3 * X[:, -1] ** 2 + 0.05 * rng.standard_normal(len(X)), rows)


def _model(package: str, kind: str, features: int) -> Any:
    """The same code, with one import changed. The first kind is that of the package bayesian-optimization."""
    from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel

    parameters = {
        "width": {"kernel": Matern(nu=2.5), "alpha": 1e-6, "n_restarts_optimizer": 5, "random_state": 0},
        "height": {"kernel": 1.0 * RBF(), "alpha": 0.01},
        "all": {"kernel": 1.0 * Matern(np.ones(features), nu=2.5) + WhiteKernel()},
    }
    return create(f"{package}.gaussian_process.GaussianProcessRegressor", normalize_y=True, **parameters[kind])


def _likelihood(model: Any, data: Data, answer: Any) -> Figures:
    return {"likelihood": float(model.log_marginal_likelihood_value_)}


def _case(kind: str, rows: int, features: int) -> Case:
    task = Task(
        partial(_trials, rows, features),
        lambda model, data: model.predict(data.X_test, return_std=True),
        _likelihood,
        Repeats(runs=200, seconds=0.7),
    )
    packages = {MERCER: "mercer", SKLEARN: "sklearn"}
    entrants = {who: task.entrant(partial(_model, package, kind, features)) for who, package in packages.items()}
    return Case(f"trials-{kind}-{rows}", _MODELS[kind], entrants)


def _row(record: Record) -> list[str]:
    both = record["entrants"][MERCER], record["entrants"].get(SKLEARN, {})
    row = [record["title"], cells.shape(record), *cells.paired_times(*both)]
    return [*row, " / ".join(cells.number(each, "likelihood", ".3f") for each in both)]


def _render(records: list[Record]) -> list[str]:
    header = ["Learned", "Rows × features", "Fit", "Ratio", "One row with its deviation", "Ratio", "Log likelihood"]
    return [
        "scikit-learn's kernels on synthetic data. A pair of figures is Mercer's, then scikit-learn's, so a ratio "
        "under 1 favours Mercer.",
        cells.table(header, map(_row, records)),
    ]


_CASES = [_case(kind, rows, features) for kind in _MODELS for rows, features in ((15, 2), (100, 6))]
GROUP = Group("trials", "Gaussian processes on few rows", _CASES, _render)
