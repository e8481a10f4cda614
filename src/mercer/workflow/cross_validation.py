"""Answers to judge or calibrate a model by: each made by a fit that had not seen its row."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer.machines.dependence import Dependence
from mercer.samples import take
from mercer.workflow.dataset import Dataset
from mercer.workflow.plan import Outcome, Plan, Unseen, quiet
from mercer.workflow.predictor import Answers, Predictor
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import CLASSIFICATION

_ENOUGH_HELD_OUT = 2000  # rows, beside which further fits would cost much and tell little


def unseen_answers(dataset: Dataset, outcome: Outcome, plan: Plan) -> Unseen | None:
    """By cross-validation, or on the rows held out if they are many or the folds cannot be fitted."""
    if outcome.held and len(outcome.held.rows) >= _ENOUGH_HELD_OUT:
        return outcome.held
    try:
        return cross_validated(outcome.model, dataset.X, dataset.y, dataset.dependence, plan)
    except ValueError as error:  # a fold is left with one class, or with too few rows for nu
        warnings.warn(f"the model could not be cross-validated, as a fold failed: {error}", stacklevel=2)
        return outcome.held


def cross_validated(model: TableModel, X: Any, y: np.ndarray, dependence: Dependence, plan: Plan) -> Unseen:
    """With the parameters of a fitted model."""
    if not (folds := dependence.folds(y, plan.folds, plan.seed)):
        raise ValueError("there are too few groups or moments.")
    with quiet(UserWarning):  # the model that is saved has given its own warnings
        # Encoded once, as in the search: a kernel may name an encoded column that some fold would lack.
        trial, parts = clone(model), []
        encoded, targets = trial._fit_encoding(X, y, model.encoder_)
        for train, test in folds:
            trial._fit_machine(take(encoded, train), targets[train], dependence[train], model.machine_._settled())
            parts.append(answered(trial, take(X, test)))
    return Unseen(np.concatenate([test for _, test in folds]), Answers.joined(parts), len(folds))


def answered(trial: TableModel, X: Any, std: bool = True) -> Answers:
    """With the machine's own deviations, if it has any. A class that it never saw scores lowest."""
    predictor = Predictor(trial)
    with quiet(UserWarning):
        answers = predictor.answers(X, std and predictor.has_intervals)
    if predictor.task != CLASSIFICATION or answers.scores is None or answers.scores.shape[1] == len(trial.classes_):
        return answers
    places = np.searchsorted(trial.classes_, trial.machine_.classes_)
    scores = np.full((X.shape[0], len(trial.classes_)), 0.0 if predictor.probabilities else answers.scores.min())
    scores[:, places] = answers.scores
    return Answers(places[answers.predicted] if predictor.probabilities else answers.predicted, scores)
