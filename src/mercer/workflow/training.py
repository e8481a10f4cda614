"""Search on most rows, score on the others, and fit on all."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, UndefinedMetricWarning

import mercer
from mercer.machines.tags import machine_tags
from mercer.samples import take
from mercer.tables.options import TableWarning
from mercer.workflow import scores
from mercer.workflow.dataset import Dataset
from mercer.workflow.scoring import UnitScorer, check_classes, check_name, check_task, check_values
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import CLASSIFICATION, ONE_CLASS, REGRESSION

_FEWEST_ROWS = 10  # to hold some out, and to search
_MOST_HELD_OUT = 20_000
# These bound the search without a clock, so that a busy machine finds the same model. Regression has a third
# parameter, and keeps most rows as support vectors.
_SEARCHED_ROWS = {CLASSIFICATION: 8000, REGRESSION: 3000}


@dataclass(frozen=True)
class Plan:
    fixed: tuple[str, ...] = ()
    holdout: float = 0.2
    folds: int = 5
    scoring: str | None = None
    search_rows: int | None = None
    time_budget: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.scoring:
            check_name(self.scoring)


@dataclass(frozen=True)
class Outcome:
    model: TableModel
    search: Any
    truth: np.ndarray | None
    predicted: np.ndarray | None
    """Of the rows held out."""


def train(dataset: Dataset, machine: Any, plan: Plan, progress: Callable[[str], None]) -> Outcome:
    """The model's `summary_` tells what was decided and how well it scored."""
    task = dataset.target.task if dataset.target else ONE_CLASS
    if plan.scoring:
        check_task(plan.scoring, task)
    X, y = dataset.X, dataset.target.values.to_numpy() if dataset.target else None
    kept, held = split(X.shape[0], y if task == CLASSIFICATION else None, plan)
    summary = dataset.describe() | {"task": task}
    search = truth = predicted = None
    with quiet():
        trial = dataset.model(machine)
        encoded, targets = trial._fit_encoding(take(X, kept), None if y is None else y[kept], dataset.encoder)
    if _searchable(machine, task, targets):
        progress("Searching")
        rows = searched_rows(targets, task, plan)
        search = _search(machine, take(encoded, rows), targets[rows], plan, _scorer(plan.scoring, trial, y))
        machine = clone(machine).set_params(**search.best_params_)
        if task == REGRESSION and "C" in search.best_params_:
            # C weighs a sum over the rows. Keeping it for many more would slow the fit for little gain.
            machine.set_params(C=float(machine.C * np.sqrt(len(rows) / len(targets))))
        summary["search"] = _describe(search, plan, task) | {"rows": len(rows)}
    if len(held):
        progress("Scoring on the rows held out")
        with quiet(UserWarning):  # the final fit gives any warning that concerns the model that is saved
            trial.machine_ = clone(machine).fit(encoded, targets)
        truth, predicted, summary["held_out"] = score(trial, take(X, held), None if y is None else y[held], task)
    del encoded, trial
    progress("Fitting on all rows")
    with quiet():
        model = dataset.model(machine).fit(X, y)
    model.summary_ = summary
    return Outcome(model, search, truth, predicted)


@contextmanager
def quiet(category: type[Warning] = TableWarning) -> Iterator[None]:
    """The table's notices were given when it was read."""
    with warnings.catch_warnings(action="ignore", category=category):
        yield


def split(n: int, labels: np.ndarray | None, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """Rows to learn from and rows to score on. Each class keeps its share, and at least two rows to learn from."""
    held = np.zeros(n, bool)
    if plan.holdout and n >= _FEWEST_ROWS:
        share = min(plan.holdout, _MOST_HELD_OUT / n)
        for rows in _shuffled_classes(n, labels, plan.seed):
            held[rows[: max(min(round(share * len(rows)), len(rows) - 2), 0)]] = True
    if plan.holdout and not held.any():
        warnings.warn(f"{n} rows are too few to hold some out, so there is no score", stacklevel=2)
    return np.flatnonzero(~held), np.flatnonzero(held)


def searched_rows(targets: np.ndarray, task: str, plan: Plan) -> np.ndarray:
    """A sample in which each class has its share and a rare one is not lost. Shuffled, as files are often sorted."""
    classes = _shuffled_classes(len(targets), targets if task == CLASSIFICATION else None, plan.seed)
    share = (plan.search_rows or _SEARCHED_ROWS[task]) / len(targets)
    return np.concatenate([rows[: max(round(share * len(rows)), plan.folds)] for rows in classes])


def _shuffled_classes(n: int, labels: np.ndarray | None, seed: int) -> list[np.ndarray]:
    """Each class's rows, in random order. Without labels, all rows are one class."""
    random = np.random.default_rng(seed)
    groups = np.zeros(n, int) if labels is None else pd.factorize(labels)[0]
    return [random.permutation(np.flatnonzero(groups == group)) for group in range(groups.max() + 1)]


def _searchable(machine: Any, task: str, targets: Any) -> bool:
    """One class has no score to search by, and some machines learn their own parameters."""
    if task == ONE_CLASS or machine_tags(machine).learns_kernel:
        return False
    repeated = (np.unique(targets, return_counts=True)[1] > 1).sum()
    if len(targets) < _FEWEST_ROWS or (task == CLASSIFICATION and repeated < 2):
        warnings.warn("there are too few rows to search the parameters, so they keep their defaults", stacklevel=2)
        return False
    return True


def _scorer(name: str | None, model: TableModel, y: Any) -> str | UnitScorer | None:
    if name is None:
        return None
    if is_classifier(model):
        check_classes(name, model.classes_)
        return name
    check_values(name, float(y.min()))
    return UnitScorer(name, model.centre_, model.scale_, float(y.min()))


def _search(machine: Any, X: Any, y: np.ndarray, plan: Plan, scoring: str | UnitScorer | None) -> Any:
    most_folds = len(y) // 2  # a score of regression needs two rows
    if is_classifier(machine):
        _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        # Scores such as f1 take 1 for the positive class. Let that be the later of two, as in decision_function.
        y = codes if plan.scoring and len(counts) == 2 else y
        most_folds = counts.max()
        machine = clone(machine).set_params(probability=bool(re.search("log_loss|brier|auc_ov", plan.scoring or "")))
    search = mercer.KernelSearchCV(
        machine,
        cv=int(min(plan.folds, most_folds)),
        scoring=scoring,
        refit=False,
        fixed=plan.fixed,
        time_budget=plan.time_budget,
        n_jobs=machine.n_jobs,
        verbose=1,
        random_state=plan.seed,
    )
    with warnings.catch_warnings():
        # The search names a class that is too rare, in words of its own.
        warnings.filterwarnings("ignore", "The least populated class|A single label was found")
        # A search is meant to reach candidates that fail, or that never predict some class.
        for category in (ConvergenceWarning, FitFailedWarning, UndefinedMetricWarning):
            warnings.simplefilter("ignore", category)
        return search.fit(X, y)


def _describe(search: Any, plan: Plan, task: str) -> dict[str, Any]:
    return {
        "candidates": len(search.cv_results_["params"]),
        "folds": int(search.n_splits_),
        "scoring": plan.scoring or ("accuracy" if task == CLASSIFICATION else "r2"),
        "score": float(search.best_score_),
        "searched": list(search.best_params_),
    }


def score(model: TableModel, X: Any, truth: Any, task: str) -> tuple[Any, np.ndarray, dict[str, Any]]:
    """The truth, the predictions as the file would spell them, and their scores."""
    with quiet(UserWarning):
        predicted = model.predict(X)
    if task == CLASSIFICATION:
        predicted = np.array(model.spellings_, object)[np.searchsorted(model.classes_, predicted)]
        return truth, predicted, scores.classification_scores(truth, predicted, model.spellings_)
    figures = scores.regression_scores(truth, predicted) if task == REGRESSION else scores.one_class_scores(predicted)
    return truth, predicted, figures
