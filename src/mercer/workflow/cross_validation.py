"""Predictions to judge a model by: each made by a fit that had not seen its row."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from mercer.samples import take
from mercer.workflow.dataset import Dataset
from mercer.workflow.predictions import prediction_columns
from mercer.workflow.training import Outcome, Plan, quiet

_ENOUGH_HELD_OUT = 2000  # rows, beside which further fits would cost much and tell little


class Unseen(NamedTuple):
    truth: np.ndarray
    predicted: np.ndarray
    folds: int | None
    """None if these are the rows held out."""


def unseen_predictions(dataset: Dataset, outcome: Outcome, plan: Plan) -> Unseen | None:
    """By cross-validation, or on the rows held out if they are many or the folds cannot be fitted."""
    assert dataset.target
    truth, predicted = outcome.truth, outcome.predicted
    held = None if truth is None or predicted is None else Unseen(truth, predicted, None)
    if held and len(held.truth) >= _ENOUGH_HELD_OUT:
        return held
    try:
        return _cross_validated(outcome.model, dataset.X, dataset.target.values.to_numpy(), plan)
    except ValueError as error:  # a fold is left with one class, or with too few rows for nu
        warnings.warn(f"the report could not cross-validate, as a fold failed: {error}", stacklevel=2)
        return held


def _cross_validated(model: Any, X: Any, y: np.ndarray, plan: Plan) -> Unseen:
    order, n_folds = np.random.default_rng(plan.seed).permutation(len(y)), min(plan.folds, len(y))
    # Dealt out in the order of the target, every fold gets its share of each class or range of values.
    order = order[np.argsort(y[order], kind="stable")]
    predicted = np.empty_like(y)
    with quiet(UserWarning):  # the model that is saved has given its own warnings
        # Encoded once, as in the search: a kernel may name an encoded column that some fold would lack.
        trial = clone(model)
        encoded, targets = trial._fit_encoding(X, y)
        for fold in range(n_folds):
            test = order[fold::n_folds]
            train = np.setdiff1d(order, test)
            trial.machine_ = clone(model.machine).fit(take(encoded, train), targets[train])
            predicted[test] = prediction_columns(trial, take(X, test))["prediction"]
    return Unseen(y, predicted, n_folds)
