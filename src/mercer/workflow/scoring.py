"""What `--scoring` may name for a target, and how the search then scores."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.metrics import get_scorer, get_scorer_names

from mercer.machines.svm.pairs import class_pairs
from mercer.tables.options import listed
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import REGRESSION

RANKING, RANKING_ALONE = "accuracy and roc_auc", "roc_auc of pairs"

_OF_REGRESSION = re.compile(r"^r2$|variance|error|deviance|pinball|tweedie")
_FOR_MORE_CLASSES = {
    **{name: f"{name}_macro or {name}_weighted" for name in ("f1", "jaccard", "precision", "recall")},
    "roc_auc": "roc_auc_ovr or roc_auc_ovo",
    "positive_likelihood_ratio": "balanced_accuracy",
    "neg_negative_likelihood_ratio": "balanced_accuracy",
}
# A part of a score's name, and what its targets must be.
_DOMAINS = {
    "log_error": ("above -1", lambda least: least > -1),
    "poisson": ("of at least 0", lambda least: least >= 0),
    "gamma": ("above 0", lambda least: least > 0),
}


def check_name(scoring: str) -> None:
    if scoring not in (names := get_scorer_names()):
        close = difflib.get_close_matches(scoring, names) or ["balanced_accuracy", "f1_macro", "roc_auc", "r2"]
        raise ValueError(f"--scoring takes one of scikit-learn's names, such as {listed(close)}.")


def check_task(scoring: str, task: str) -> None:
    if task == REGRESSION and not _OF_REGRESSION.search(scoring):
        raise ValueError(f"--scoring {scoring} is for classes, and this is regression. Use r2 or the like, or --task.")


def check_classes(scoring: str, classes: np.ndarray) -> None:
    """Classes that are numbers, or only two, can be scored as numbers too."""
    if scoring.endswith("_samples"):
        cause, cure = "is for rows with several labels each", scoring.replace("_samples", "_macro")
    elif len(classes) > 2 and scoring in _FOR_MORE_CLASSES:
        cause, cure = f"is for two classes, and the target has {len(classes):,}", _FOR_MORE_CLASSES[scoring]
    elif len(classes) > 2 and classes.dtype.kind == "O" and _OF_REGRESSION.search(scoring):
        cause, cure = "is for regression, and the target holds labels", "accuracy or f1_macro"
    else:
        return
    raise ValueError(f"--scoring {scoring} {cause}. Use --scoring {cure}.")


def check_values(scoring: str, least: float) -> None:
    for part, (domain, holds) in _DOMAINS.items():
        if part in scoring and not holds(least):
            cause = f"needs a target {domain}, and its least value is {least:g}"
            raise ValueError(f"--scoring {scoring} {cause}. Use --scoring r2 or neg_mean_absolute_error.")


def default_for(model: TableModel) -> str:
    if not is_classifier(model):
        return "r2"
    return RANKING_ALONE if model.ranks else RANKING if model.machine.probability else "accuracy"


def for_search(
    name: str, model: TableModel, y: np.ndarray, targets: np.ndarray, positive: str | None
) -> tuple[Any, np.ndarray]:
    """The scorer, and the targets to search on. `y` holds all targets as they were read."""
    if not is_classifier(model):
        check_values(name, float(y.min()))
        return None if name == "r2" else UnitScorer(name, model._restored, float(y.min())), targets
    if name in (own := {RANKING: accuracy_and_auc, RANKING_ALONE: auc_of_pairs, "accuracy": None}):
        return own[name], targets
    check_classes(name, model.classes_)
    if len(model.classes_) > 2:
        return name, targets
    # Scores such as f1 take 1 for the positive class.
    place = model.spellings_.index(positive) if positive in model.spellings_ else 1
    return name, (targets == model.classes_[place]).astype(int)


def accuracy_and_auc(machine: Any, X: Any, y: np.ndarray) -> float:
    """Accuracy cannot tell a good model of a rare class from a constant, nor the AUC two good ones apart."""
    return (float(np.mean(machine.predict(X) == y)) + auc_of_pairs(machine, X, y)) / 2


def auc_of_pairs(machine: Any, X: Any, y: np.ndarray) -> float:
    """The mean over the pairs of classes, each by its own decision values."""
    values = machine._evaluate(X)
    members = [np.flatnonzero(y == label) for label in machine.classes_]
    areas = [
        _auc(values[members[first], pair], values[members[second], pair])
        for pair, (first, second) in enumerate(class_pairs(len(members)))
        if len(members[first]) and len(members[second])
    ]
    return float(np.mean(areas)) if areas else 0.5


def _auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """scikit-learn's checks would outlast the fit, once for each pair."""
    negatives = np.sort(negatives)
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))


@dataclass(frozen=True)
class UnitScorer:
    """A percentage or a logarithm of standardised values would mean nothing."""

    name: str
    restored: Callable[[np.ndarray], np.ndarray]
    least: float
    """Of the targets. Rounding must not take a count of 0 below it."""

    def __call__(self, machine: Any, X: Any, y: np.ndarray) -> float:
        truth = np.maximum(self.restored(y), self.least)
        return float(get_scorer(self.name)(_Echo(), self.restored(machine.predict(X)), truth))


class _Echo(RegressorMixin, BaseEstimator):
    """Hands a scorer the predictions that it is given as samples."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X
