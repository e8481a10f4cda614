"""Rare events, counts and amounts: the deviance of `mercer.train`, beside a GLM and CatBoost with the right loss."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, TweedieRegressor
from sklearn.metrics import log_loss, mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmark import cells
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.measuring import ONCE, median_time
from benchmark.rdata import TABLES, Table

GLM, CATBOOST = "GLM", "CatBoost"
_FOLDS = 3
_POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}
_PENALTIES = np.logspace(-5, 0, 6)
# CatBoost has no gamma loss, and takes powers below 2 alone.
_CATBOOST_LOSSES = {
    "poisson": "Poisson",
    "tweedie": "Tweedie:variance_power=1.5",
    "gamma": "Tweedie:variance_power=1.99",
}

Answer = Callable[[Table, pd.DataFrame, pd.Series, pd.DataFrame], np.ndarray]
"""From a table's description, training rows, their targets and new rows, to the means for those."""


def _mercer(table: Table, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> np.ndarray:
    model = create("mercer.train", X.join(y), table.target, exposure=table.exposure)
    return model.predict_proba(X_test)[:, 1] if table.loss == "logistic" else model.predict(X_test)


def _per_exposure(answer: Callable[..., np.ndarray]) -> Answer:
    """A peer fits rates, weighted by their exposure and in units of their mean."""

    def in_total(table: Table, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> np.ndarray:
        if table.loss == "logistic":
            return answer(table, X, y, None, X_test)
        X, X_test = X.copy(), X_test.copy()
        exposure, new = (own.pop(table.exposure) if table.exposure else np.ones(len(own)) for own in (X, X_test))
        unit = y.sum() / exposure.sum()
        return unit * new * answer(table, X, y / exposure / unit, exposure / exposure.mean(), X_test)

    return in_total


def _glm(table: Table, X: pd.DataFrame, y: pd.Series, weights: np.ndarray | None, X_test: pd.DataFrame) -> np.ndarray:
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    X, X_test = encoder.fit_transform(X), encoder.transform(X_test)
    if table.loss == "logistic":
        grid = {"C": 1 / _PENALTIES / len(y)}
        search = GridSearchCV(LogisticRegression(solver="newton-cholesky"), grid, scoring="neg_log_loss")
        return search.fit(X, y).predict_proba(X_test)[:, 1]
    regressor = TweedieRegressor(power=_POWERS[table.loss], link="log", solver="newton-cholesky")
    return GridSearchCV(regressor, {"alpha": _PENALTIES}).fit(X, y, sample_weight=weights).predict(X_test)


def _catboost(
    table: Table, X: pd.DataFrame, y: pd.Series, weights: np.ndarray | None, X_test: pd.DataFrame
) -> np.ndarray:
    words = list(X.select_dtypes(exclude="number"))
    X, X_test = (own.astype(dict.fromkeys(words, str)) for own in (X, X_test))
    options = {"cat_features": words, "verbose": 0, "allow_writing_files": False}
    if table.loss == "logistic":
        model = create("catboost.CatBoostClassifier", **options)
    else:
        model = create("catboost.CatBoostRegressor", loss_function=_CATBOOST_LOSSES[table.loss], **options)
    # Its default thousand trees overfit such noisy targets, so a fifth of the rows choose their number.
    cut, weights = len(y) * 4 // 5, np.ones(len(y)) if weights is None else np.asarray(weights)
    stopping = create("catboost.Pool", X[cut:], y[cut:], words, weight=weights[cut:])
    model.fit(X[:cut], y[:cut], sample_weight=weights[:cut], eval_set=stopping, early_stopping_rounds=100)
    return model.predict_proba(X_test)[:, 1] if table.loss == "logistic" else model.predict(X_test)


def _enter(table: Table, answer: Answer, settings: Settings) -> Figures:
    X = table.load().sample(frac=1, random_state=0).reset_index(drop=True)
    X = X[: settings.rows(len(X))]
    y = X.pop(table.target)
    if table.loss == "logistic":
        y = (y == y.value_counts().idxmin()).astype(int)
    means, seconds = np.empty(len(y)), 0.0
    for train, test in KFold(_FOLDS).split(X):
        with warnings.catch_warnings(action="ignore"):
            work = partial(answer, table, X.iloc[train], y.iloc[train], X.iloc[test])
            taken, means[test] = median_time(work, ONCE, settings.limit)
        seconds += taken / _FOLDS
    error = (
        log_loss(y, means) if table.loss == "logistic" else mean_tweedie_deviance(y, means, power=_POWERS[table.loss])
    )
    figures = {"error": float(error), "total": float(means.sum() / y.sum()), "loss": table.loss}
    return figures | {"fit": seconds, "rows": len(y), "features": X.shape[1]}


def _row(record: Record) -> list[str]:
    entrants = [record["entrants"].get(name, {}) for name in (MERCER, GLM, CATBOOST)]
    ours, ratio = entrants[0], cells.BLANK
    if all("error" in figures for figures in entrants):
        ratio = f"{ours['error'] / min(figures['error'] for figures in entrants[1:]):.3f}"
    errors = [cells.number(figures, "error", ".5g") for figures in entrants]
    totals = [cells.number(figures, "total", ".3f") for figures in entrants]
    loss = ours.get("loss", cells.BLANK)
    return [
        record["title"],
        cells.shape(record),
        loss,
        *errors,
        ratio,
        " / ".join(totals),
        *map(cells.duration, entrants),
    ]


def _render(records: list[Record]) -> list[str]:
    header = ["Table", "Rows × columns", "Loss", MERCER, GLM, CATBOOST, "Over the better", "Totals"]
    header += [f"{name}'s time" for name in (MERCER, GLM, CATBOOST)]
    return [
        f"The log-loss or the mean deviance, by {_FOLDS}-fold cross-validation on tables from R's packages. "
        "`mercer.train` is told only the exposure, and finds the kind of target itself. The peers are given the loss: "
        "a GLM with a cross-validated penalty, and CatBoost with early stopping. The totals are each one's "
        "predicted total over the actual one.",
        cells.table(header, map(_row, records)),
    ]


def _case(title: str, table: Table) -> Case:
    answers = {MERCER: _mercer, GLM: _per_exposure(_glm), CATBOOST: _per_exposure(_catboost)}
    entrants = {name: partial(_enter, table, answer) for name, answer in answers.items()}
    return Case(f"targets-{title.replace(' ', '-')}", title, entrants)


GROUP = Group("targets", "Rare events, counts and amounts", [_case(*each) for each in TABLES.items()], _render)
