"""TabArena's tables, how they are split and scored, and the yardstick that errors are measured in.

The yardstick is TabArena's entry for CatBoost: the mean of eight models, each of which stops early on an eighth of the
training rows. It takes hours, so yardstick.csv keeps its errors. `python -m benchmark.arena` prints that file anew.
"""

import csv
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold

from benchmark import public
from benchmark.fitting import create

ALL_THIRDS_ROWS = 2500
"""A table with fewer is tested on each third in turn, and any other on the first."""
_BAGS = 8


class Split(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    X_test: pd.DataFrame
    y_test: pd.Series
    classes: list[str]
    """Empty for a regression."""

    def error(self, answers: np.ndarray) -> float:
        """The RMSE of values, 1 − AUC for two classes, and the log-loss for more."""
        if not self.classes:
            return root_mean_squared_error(self.y_test, answers)
        if len(self.classes) == 2:
            return 1 - roc_auc_score(self.y_test, answers[:, 1])
        return log_loss(self.y_test, answers / answers.sum(axis=1, keepdims=True), labels=self.classes)


Answer = Callable[[Split], np.ndarray]
"""Gives the test rows' values, or their probabilities of each class."""


@cache
def yardstick() -> dict[str, float]:
    """The error on each table."""
    with Path(__file__).with_name("yardstick.csv").open(encoding="utf-8") as file:
        return {row["table"]: float(row["error"]) for row in csv.DictReader(file)}


def read(name: str) -> pd.DataFrame:
    """The target is the last column."""
    return pd.read_csv(public.locate(f"arena/{name}.csv.gz"))


def thirds(table: pd.DataFrame) -> list[Split]:
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    classes = [] if y.dtype.kind in "if" else sorted(y.unique())
    return _folds(X, y, classes, 3)[: 3 if len(table) < ALL_THIRDS_ROWS else 1]


def _folds(X: pd.DataFrame, y: pd.Series, classes: list[str], count: int) -> list[Split]:
    splitter = (StratifiedKFold if classes else KFold)(count, shuffle=True, random_state=0)
    return [Split(X.iloc[own], y.iloc[own], X.iloc[test], y.iloc[test], classes) for own, test in splitter.split(X, y)]


def answers_of(model: Any, split: Split) -> np.ndarray:
    return model.predict_proba(split.X_test) if split.classes else model.predict(split.X_test)


def catboost(split: Split) -> np.ndarray:
    """One model on its defaults."""
    split, words = _coded(split)
    return answers_of(_catboost(split, words).fit(split.X, split.y), split)


def bagged_catboost(split: Split) -> np.ndarray:
    split, words = _coded(split)
    options: dict[str, Any] = {"iterations": 10_000, "learning_rate": 0.05, "early_stopping_rounds": 100}
    if len(split.classes) > 2:  # statistics of each class for every small category would take hours more
        options |= {"classes_count": len(split.classes), "one_hot_max_size": 10}
    answers = []
    for bag in _folds(split.X, split.y, split.classes, _BAGS):
        model = _catboost(split, words, **options).fit(bag.X, bag.y, eval_set=(bag.X_test, bag.y_test))
        answers.append(answers_of(model, split))
    return np.mean(answers, axis=0)


def _catboost(split: Split, words: list[int], **options: Any) -> Any:
    kind = "Classifier" if split.classes else "Regressor"
    return create(f"catboost.CatBoost{kind}", cat_features=words, verbose=0, allow_writing_files=False, **options)


def _coded(split: Split) -> tuple[Split, list[int]]:
    """With numbers for levels and classes, since CatBoost takes no missing level; and the places of categories."""
    both = pd.concat([split.X, split.X_test]).set_axis(range(split.X.shape[1]), axis=1)
    words = list(both.select_dtypes(exclude=["number", "bool"]))
    for place in words:
        both[place] = pd.factorize(both[place])[0] + 1
    y = pd.Series(np.searchsorted(split.classes, split.y)) if split.classes else split.y
    return split._replace(X=both.iloc[: len(y)], y=y, X_test=both.iloc[len(y) :]), words


if __name__ == "__main__":
    print("table,error")
    for table_name in yardstick():
        errors = [split.error(bagged_catboost(split)) for split in thirds(read(table_name))]
        print(f"{table_name},{np.mean(errors):.6g}", flush=True)
