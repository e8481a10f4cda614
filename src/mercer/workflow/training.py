"""Search on most rows, score on the others, and fit on all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer.samples import take
from mercer.workflow import scores
from mercer.workflow.cross_validation import answered, unseen_answers
from mercer.workflow.dataset import Dataset
from mercer.workflow.plan import Outcome, Plan, Unseen, quiet
from mercer.workflow.predictor import Predictor
from mercer.workflow.splits import split
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import CLASSIFICATION, ONE_CLASS, REGRESSION
from mercer.workflow.tuning import tune


def train(dataset: Dataset, machine: Any, plan: Plan, progress: Callable[[str], None]) -> Outcome:
    """The model's `summary_` tells what was decided and how well it scored."""
    X, y, (kept, held) = dataset.X, dataset.y, split(dataset, plan)
    progress("Searching")
    tuned = tune(dataset, kept, machine, plan)
    summary, unseen = summary_of(dataset, plan) | tuned.facts, None
    if len(held):
        progress("Scoring on the rows held out")
        trial = clone(tuned.model)
        with quiet(UserWarning):  # the final fit gives any warning that concerns the model that is saved
            encoded, targets = trial._fit_encoding(take(X, kept), None if y is None else y[kept], dataset.encoder)
            targets = trial._fit_classes(y)[kept] if dataset.task == CLASSIFICATION else targets
            trial._fit_machine(encoded, targets, dataset.dependence[kept])
        unseen, summary["held_out"] = score(trial, dataset, held, plan)
        del encoded, trial
    progress("Fitting on all rows")
    with quiet():
        model = clone(tuned.model)
        model._fit_machine(*model._fit_encoding(X, y), dataset.dependence)
    model.summary_, outcome = summary, Outcome(model, tuned.search, unseen)
    if dataset.task == REGRESSION:
        progress("Calibrating the intervals")
        with quiet(UserWarning):
            if unseen := unseen_answers(dataset, outcome, plan):
                predicted, std = unseen.answers.predicted, unseen.answers.std
                model._calibrate(take(X, unseen.rows), predicted, std, y[unseen.rows] - predicted, y.min())
    return outcome


def summary_of(dataset: Dataset, plan: Plan) -> dict[str, Any]:
    return dataset.describe() | {"task": dataset.task} | ({"positive": plan.positive} if plan.positive else {})


def score(
    trial: TableModel, dataset: Dataset, held: np.ndarray, plan: Plan, std: bool = True
) -> tuple[Unseen, dict[str, Any]]:
    """Intervals are not scored, since these rows go on to calibrate them."""
    answers = answered(trial, take(dataset.X, held), std)
    if dataset.task == ONE_CLASS:
        return Unseen(held, answers), scores.one_class_scores(answers)
    predictor = Predictor(trial, plan.positive)
    return Unseen(held, answers), scores.of_answers(predictor, dataset.y[held], answers._replace(lower=None))
