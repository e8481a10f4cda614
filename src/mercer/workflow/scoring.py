"""What `--scoring` may name for a target, and how a standardised target is scored in its own units."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from mercer.tables.options import listed
from mercer.workflow.targets import REGRESSION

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


@dataclass(frozen=True)
class UnitScorer:
    """A percentage or a logarithm of standardised values would mean nothing."""

    name: str
    centre: float
    scale: float
    least: float
    """Of the targets. Rounding must not take a count of 0 below it."""

    def __call__(self, machine: Any, X: Any, y: np.ndarray) -> float:
        truth = np.maximum(y * self.scale + self.centre, self.least)
        return float(get_scorer(self.name)(_Echo(), machine.predict(X) * self.scale + self.centre, truth))


class _Echo(RegressorMixin, BaseEstimator):
    """Hands a scorer the predictions that it is given as samples."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X
