"""What a search can maximise: which of scikit-learn's scores suit a target, and the two that are Mercer's own."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.metrics import get_scorer, get_scorer_names

from mercer.arguments import argument
from mercer.inference.table_model import TableModel
from mercer.likelihoods.values import NormalLikelihood
from mercer.machines.svm.pairs import class_pairs
from mercer.tables.notices import listed
from mercer.tables.targets import REGRESSION, TargetClasses

_ACCURACY_AND_AUC, _AUC_OF_PAIRS = "accuracy and roc_auc", "roc_auc of pairs"
_OF_REGRESSION = re.compile(r"^r2$|variance|error|deviance|pinball|tweedie")
_FOR_MORE_CLASSES = {
    **{name: f"{name}_macro" for name in ("f1", "jaccard", "precision", "recall")},
    "roc_auc": "roc_auc_ovr",
    "positive_likelihood_ratio": "balanced_accuracy",
    "neg_negative_likelihood_ratio": "balanced_accuracy",
}
# A part of a score's name, and what its targets must be.
_DOMAINS = {
    "log_error": ("above -1", lambda least: least > -1),
    "poisson": ("of at least 0", lambda least: least >= 0),
    "gamma": ("above 0", lambda least: least > 0),
}


def check_scoring_name(scoring: str) -> None:
    names = get_scorer_names()
    if scoring not in names:
        close = difflib.get_close_matches(str(scoring), names) or ["balanced_accuracy", "f1_macro", "roc_auc", "r2"]
        raise ValueError(f"{argument('scoring')} takes one of scikit-learn's names, such as {listed(close)}.")


def check_scoring_task(scoring: str, task: str) -> None:
    if task == REGRESSION and not _OF_REGRESSION.search(scoring):
        raise _unsuited(scoring, "is for classes, and this is regression", "r2")


def _unsuited(scoring: str, cause: str, suited: str) -> ValueError:
    return ValueError(f"{argument('scoring', scoring)} {cause}. Use {argument('scoring', suited)} or the like.")


def default_scoring(model: TableModel, balanced: bool) -> str:
    """What the search for a model's machine maximises, unless the user says."""
    if not is_classifier(model):
        return "r2"
    if balanced:
        return "balanced_accuracy"
    if model.ranks:
        return _AUC_OF_PAIRS
    return _ACCURACY_AND_AUC if model.machine.probability else "accuracy"


def value_scorer(name: str, likelihood: NormalLikelihood, least_target: float) -> Any:
    """The search's `scoring` for a regression. None stands for the machine's own R²."""
    for part, (domain, holds) in _DOMAINS.items():
        if part in name and not holds(least_target):
            raise _unsuited(name, f"needs a target {domain}, and its least value is {least_target:g}", "r2")
    return None if name == "r2" else _ScorerInUnits(name, likelihood, least_target)


def class_scorer(name: str, classes: TargetClasses, positive: str | None, y: np.ndarray) -> tuple[Any, np.ndarray]:
    """The search's `scoring` for classes, and the targets to search on."""
    own = {_ACCURACY_AND_AUC: _accuracy_and_auc, _AUC_OF_PAIRS: _auc_of_pairs, "accuracy": None}
    if name in own:
        return own[name], y
    if name.endswith("_samples"):
        raise _unsuited(name, "is for rows with several labels each", name.replace("_samples", "_macro"))
    if len(classes.labels) == 2:  # scores such as f1 take 1 for the positive class
        return name, (y == classes.values[classes.labels.index(str(positive))]).astype(int)
    if name in _FOR_MORE_CLASSES:
        cause = f"is for two classes, and the target has {len(classes.labels):,}"
        raise _unsuited(name, cause, _FOR_MORE_CLASSES[name])
    if classes.values.dtype.kind == "O" and _OF_REGRESSION.search(name):  # numbered classes can be scored as numbers
        raise _unsuited(name, "is for regression, and the target holds labels", "accuracy")
    return name, y


def _accuracy_and_auc(machine: Any, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """Accuracy cannot tell a good model of a rare class from a constant, nor the AUC two good ones apart."""
    accuracy = float(np.average(machine.predict(X) == y, weights=sample_weight))
    return (accuracy + _auc_of_pairs(machine, X, y, sample_weight)) / 2


def _auc_of_pairs(machine: Any, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """The mean AUC over the pairs of classes, each by its own decision values."""
    values = machine._evaluate(X)
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    members = [np.flatnonzero(y == label) for label in machine.classes_]
    areas = [
        _auc(values[:, pair], weights, members[first], members[second])
        for pair, (first, second) in enumerate(class_pairs(len(members)))
        if len(members[first]) and len(members[second])
    ]
    return float(np.mean(areas)) if areas else 0.5


def _auc(values: np.ndarray, weights: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> float:
    """The AUC of those rows against these. scikit-learn's checks would outlast the fit, once for each pair."""
    negatives = negatives[np.argsort(values[negatives])]
    totals = np.append(0, weights[negatives].cumsum())
    below = sum(totals[values[negatives].searchsorted(values[positives], side)] for side in ("left", "right"))
    return float(below @ weights[positives] / (2 * totals[-1] * weights[positives].sum()))


@dataclass(frozen=True)
class _ScorerInUnits:
    """Scores in the target's own units. A percentage or a logarithm of standardised values would mean nothing."""

    name: str
    likelihood: NormalLikelihood
    least_target: float
    """Rounding must not take a count of 0 below it."""

    def __call__(self, machine: Any, X: Any, y: np.ndarray, **weights: np.ndarray) -> float:
        truth = np.maximum(self.likelihood.mean(y), self.least_target)
        return float(get_scorer(self.name)(_Echo(), self.likelihood.mean(machine.predict(X)), truth, **weights))


class _Echo(RegressorMixin, BaseEstimator):
    """Hands a scorer the predictions that it is given as samples."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X
