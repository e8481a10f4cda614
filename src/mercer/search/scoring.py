"""Scoring a fitted candidate with scikit-learn's scorers."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, log_loss

from mercer.machines.inputs import validate_weights
from mercer.machines.scored import ClassifierMixin
from mercer.machines.svm.classifier import Classifier
from mercer.search.folds import last_step

Scores = dict[str, float]
SINGLE = "score"
"""The name of the metric when there is only one."""


class Scoring:
    def __init__(self, estimator: Any, scoring: Any) -> None:
        if isinstance(scoring, list | tuple | set):
            if not scoring or not all(isinstance(name, str) for name in scoring) or len(set(scoring)) < len(scoring):
                raise ValueError(
                    f"A list of scorers must hold distinct names; give functions in a dict. Got {scoring!r}."
                )
            scoring = {name: name for name in scoring}
        self.several = isinstance(scoring, Mapping)
        named = scoring if self.several else {SINGLE: scoring}
        self.requesters = {name: check_scoring(estimator, scorer) for name, scorer in named.items()}
        """scikit-learn's own scorers, which say what metadata they want."""
        self.scorers = self.requesters | {
            name: _neg_log_loss for name, scorer in named.items() if scorer == "neg_log_loss"
        }
        self._counted = {name for name, scorer in named.items() if _is_accuracy(estimator, scorer)}
        self.only_predicts = all(isinstance(scorer, str | None) for scorer in named.values())
        """Whether the scorers need nothing but predictions, so that they can be handed a pipeline's last step."""

    @property
    def published(self) -> Any:
        """As `scorer_` has them."""
        return self.scorers if self.several else self.scorers[SINGLE]

    def __call__(self, model: Any, X: Any, y: Any, params: dict[str, dict[str, Any]]) -> Scores:
        """`params` holds each metric's further arguments."""
        scores: Scores = {}
        for name, scorer in self.scorers.items():
            counted = name in self._counted and np.ndim(y) == 1 and params[name].keys() <= {"sample_weight"}
            result = _score(_accuracy if counted else scorer, model, X, y, params[name])
            scores |= (
                {key: float(value) for key, value in result.items()}
                if isinstance(result, dict)
                else {name: float(result)}
            )
        return scores


def _is_accuracy(estimator: Any, scorer: Any) -> bool:
    machine = last_step(estimator)[1]
    return isinstance(machine, Classifier) and (
        scorer == "accuracy" or (scorer is None and type(machine).score is ClassifierMixin.score)
    )


def _accuracy(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """The fit has checked the labels. scikit-learn's checks would take as long as a small fit, and hold the GIL."""
    right = model.predict(X) == np.asarray(y)
    return float(np.average(right, weights=None if sample_weight is None else validate_weights(sample_weight, len(y))))


def _neg_log_loss(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Unlike scikit-learn's scorer, it does not need every class among the rows that it scores."""
    return -float(log_loss(y, model.predict_proba(X), labels=model.classes_, sample_weight=sample_weight))


def _score(scorer: Any, model: Any, X: Any, y: Any, params: dict[str, Any]) -> Any:
    try:
        return scorer(model, X, y, **params)
    except TypeError as error:
        if params.keys() != {"sample_weight"} or "sample_weight" not in str(error):
            raise
    warnings.warn(f"The scorer {scorer!r} takes no sample_weight, so its scores are unweighted.", stacklevel=2)
    return scorer(model, X, y)
