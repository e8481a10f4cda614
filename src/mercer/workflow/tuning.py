"""Choosing a fixed kernel's parameters, and whether to model the target on a log scale."""

from __future__ import annotations

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, UndefinedMetricWarning

import mercer
from mercer.learned.losses import favours_logarithms, log_shift
from mercer.machines.dependence import Dependence
from mercer.machines.tags import machine_tags
from mercer.samples import take
from mercer.workflow import scoring
from mercer.workflow.cross_validation import cross_validated
from mercer.workflow.dataset import Dataset
from mercer.workflow.plan import Plan, quiet
from mercer.workflow.splits import FEWEST_ROWS, searched_rows
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import CLASSIFICATION, ONE_CLASS, REGRESSION, as_classes

_LEAST_COMPARED_ROWS = 30
_DOUBT = 2.0  # standard errors by which a log scale may lose: each search has flattered its own scale
_UNEVEN, _OVERLAPPING = 1.5, 0.5  # the largest class over the smallest; the error over that of always guessing it
_LEARNING_ROWS = 600  # on which a machine that learns its kernel does so for the comparison


class Tuned(NamedTuple):
    model: TableModel
    """Unfitted."""
    search: Any
    facts: dict[str, Any]
    """For the model's summary."""


def tune(dataset: Dataset, rows: np.ndarray, machine: Any, plan: Plan) -> Tuned:
    """On these rows alone."""
    plain = search(dataset, rows, model := dataset.model(machine), plan)
    if dataset.task == ONE_CLASS or len(rows) < _LEAST_COMPARED_ROWS:
        return plain
    rival = _on_log_scale if dataset.task == REGRESSION else _evenly_weighted
    try:
        with quiet(UserWarning):
            return rival(dataset, rows, clone(model), plain, plan) or plain
    except ValueError:  # there are no folds to compare them on
        return plain


def _on_log_scale(dataset: Dataset, rows: np.ndarray, model: TableModel, plain: Tuned, plan: Plan) -> Tuned | None:
    """If the target is skewed and never negative, and that validates no worse."""
    if dataset.y.min() < 0 or (shift := log_shift(dataset.y[rows])) is None or dataset.y.min() + shift <= 0:
        return None
    logged = search(dataset, rows, model.set_params(log=(shift, 1.0)), plan)
    (truth, direct), (_, by_logs) = (_validated(dataset, rows, each, plan) for each in (plain, logged))
    # The mean of logarithms falls short of the mean, which a factor makes up.
    factor, unit = float((truth + shift).sum() / (by_logs + shift).sum()), truth.max() or 1.0
    by_logs = factor * (by_logs + shift) - shift
    if not favours_logarithms(((by_logs - truth) / unit) ** 2, ((direct - truth) / unit) ** 2, _DOUBT):
        return None
    return Tuned(logged.model.set_params(log=(shift, factor)), logged.search, logged.facts | {"loss": "log"})


def _evenly_weighted(dataset: Dataset, rows: np.ndarray, model: TableModel, plain: Tuned, plan: Plan) -> Tuned | None:
    """If the classes are uneven and overlap much, and weighing them alike gives better probabilities."""
    machine, counts = model.machine, np.unique(as_classes(dataset.y[rows]), return_counts=True)[1]
    if not (plain.search and machine.probability) or counts.max() < _UNEVEN * counts.min():
        return None
    if plan.scoring or machine.class_weight or {"C", "nu"} & set(plan.fixed):  # the user has chosen
        return None
    truth, direct = _validated(dataset, rows, plain, plan)
    if np.mean(direct.argmax(axis=1) != truth) < _OVERLAPPING * (1 - np.bincount(truth).max() / len(truth)):
        return None
    even = search(dataset, rows, model.set_params(ranks=True, machine__class_weight="balanced"), plan)
    hits = truth[:, None] == np.arange(direct.shape[1])
    own, theirs = (np.square(each - hits).sum() for each in (_validated(dataset, rows, even, plan)[1], direct))
    return even if own < theirs else None


def _validated(dataset: Dataset, rows: np.ndarray, tuned: Tuned, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """For a sample of the rows, the truth and the predictions; or the classes' places, and their probabilities."""
    rows = rows[searched_rows(dataset.y[rows], dataset.task, plan)]
    X, y, dependence, trial = take(dataset.X, rows), dataset.y[rows], dataset.dependence[rows], clone(tuned.model)
    encoded, targets = trial._fit_encoding(X, y, dataset.encoder)
    trial.machine_, few = clone(trial.machine), slice(_LEARNING_ROWS)
    if machine_tags(trial.machine).learns_kernel:
        trial._fit_machine(take(encoded, few), targets[few], dependence[few])
    seen, answers, _ = cross_validated(trial, X, y, dependence, plan)
    if answers.scores is None:
        return y[seen], answers.predicted
    return np.searchsorted(trial.classes_, targets[seen]), answers.scores


def search(dataset: Dataset, rows: np.ndarray, model: TableModel, plan: Plan) -> Tuned:
    """One class has no score to search by, and some machines learn their own parameters."""
    task, machine = dataset.task, model.machine
    if plan.scoring:
        scoring.check_task(plan.scoring, task)
    if task == ONE_CLASS or machine_tags(machine).learns_kernel:
        return Tuned(model, None, {})
    with quiet():
        trial = clone(model)
        encoded, targets = trial._fit_encoding(take(dataset.X, rows), dataset.y[rows], dataset.encoder)
    sample = searched_rows(targets, task, plan)
    if not (folds := _folds(targets[sample], task, dataset.dependence[rows[sample]], plan)):
        few = "groups or moments" if dataset.dependence else "rows"
        warnings.warn(f"there are too few {few} to search the parameters, so they keep their defaults", stacklevel=2)
        return Tuned(model, None, {})
    name = plan.scoring or scoring.default_for(model)
    scorer, y = scoring.for_search(name, trial, dataset.y, targets[sample], plan.positive)
    found = _searcher(machine, folds, name, scorer, plan)
    with warnings.catch_warnings():
        # The search names a class that is too rare, in words of its own.
        warnings.filterwarnings("ignore", "The least populated class|A single label was found")
        # A search is meant to reach candidates that fail, or that never predict some class.
        for category in (ConvergenceWarning, FitFailedWarning, UndefinedMetricWarning):
            warnings.simplefilter("ignore", category)
        found.fit(take(encoded, sample), y)
    machine = clone(machine).set_params(**found.best_params_)
    if task == REGRESSION and "C" in found.best_params_:
        # C weighs a sum over the rows. Keeping it for many more would slow the fit for little gain.
        machine.set_params(C=float(machine.C * np.sqrt(len(sample) / len(targets))))
    facts = {
        "candidates": len(found.cv_results_["params"]),
        "folds": int(found.n_splits_),
        "scoring": name,
        "score": float(found.best_score_),
        "searched": list(found.best_params_),
        "rows": len(sample),
    }
    return Tuned(clone(model).set_params(machine=machine), found, {"search": facts})


def _folds(y: np.ndarray, task: str, dependence: Dependence, plan: Plan) -> Any:
    """As `cv` takes them; nothing if there are none."""
    counts = np.unique(y, return_counts=True)[1]
    if len(y) < FEWEST_ROWS or (task == CLASSIFICATION and (counts > 1).sum() < 2):
        return None
    if not dependence:
        return int(min(plan.folds, counts.max() if task == CLASSIFICATION else len(y) // 2))
    # A score of regression needs two rows, and a fit two targets.
    folds = dependence.folds(y, plan.folds, plan.seed)
    return [(train, test) for train, test in folds if len(test) > 1 and len(np.unique(y[train])) > 1]


def _searcher(machine: Any, folds: Any, name: str, scorer: Any, plan: Plan) -> Any:
    if is_classifier(machine):
        machine = clone(machine).set_params(probability=bool(re.search("log_loss|brier|auc_ov", name)))
    return mercer.KernelSearchCV(
        machine,
        cv=folds,
        scoring=scorer,
        refit=False,
        fixed=plan.fixed,
        time_budget=plan.time_budget,
        n_jobs=machine.n_jobs,
        verbose=1,
        random_state=plan.seed,
    )
