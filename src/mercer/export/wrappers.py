"""scikit-learn's estimators that hold others. Each is given a function from an inner model to its answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn import ensemble, model_selection, multiclass
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import MultiOutputRegressor

from mercer.export.graph import UnexportableError
from mercer.export.steps import Rows, table_for
from mercer.export.symbols import Value
from mercer.export.transformers import INVERSE
from mercer.machines.exported import Answers, likeliest

Ask = Callable[[Any, Rows], Answers]
_LEAST_PROBABILITY = 1e-12  # that scikit-learn adds before it takes a logarithm


def _confidences(found: Answers) -> Value:
    """Decision values, or else probabilities: a column for each class, or of two for the second alone."""
    if found.labels is None:  # a regression, fitted to 0 and 1
        return found.values
    if found.score is not None:
        return found.score if found.score.shape[1:] else found.score[:, None]
    return found.probabilities[:, 1:] if len(found.labels) == 2 else found.probabilities


def _shares(weights: Value) -> Value:
    """Rows that add up to 1. A single column is the second of two classes."""
    if weights.shape[1] == 1:
        return np.hstack([1 - weights, weights])
    total = weights.sum()
    return np.where(np.equal(total, 0), 1 / weights.shape[1], weights / total)


def _places(labels: Any, among: np.ndarray) -> np.ndarray:
    """A matrix that moves the columns of some labels to their places among all."""
    return 1.0 * (np.asarray(labels)[:, None] == among)


def _mean(values: Sequence[Value], weights: Any = None) -> Value:
    weights = np.ones(len(values)) if weights is None else np.asarray(weights, np.float64)
    return sum(value * weight for value, weight in zip(values, weights, strict=True)) / weights.sum()


def _calibrated(model: Any, rows: Rows, ask: Ask) -> Answers:
    folds = []
    for fold in model.calibrated_classifiers_:
        found = ask(fold.estimator, rows)
        if fold.method == "temperature":
            folds.append((_logits(found) * float(fold.calibrators[0].beta_)).softmax())
            continue
        scores = _confidences(found)
        own = np.column_stack([_calibration(each, scores[:, k]) for k, each in enumerate(fold.calibrators)])
        folds.append(_shares(own if len(model.classes_) == 2 else own @ _places(found.labels, model.classes_)))
    return likeliest(model.classes_, _mean(folds))


def _logits(found: Answers) -> Value:
    if found.score is None:
        return np.log(found.probabilities + _LEAST_PROBABILITY)
    return found.score if found.score.shape[1:] else found.score[:, None] * np.array([-1.0, 1.0])


def _calibration(calibrator: Any, scores: Value) -> Value:
    if hasattr(calibrator, "X_thresholds_"):
        return np.interp(scores, calibrator.X_thresholds_, calibrator.y_thresholds_)
    return expit(-(scores * float(calibrator.a_) + float(calibrator.b_)))


def _second_wins(found: Answers, confidence: Value) -> Value:
    return confidence > (0.5 if found.score is None else 0)


def _one_vs_rest(model: Any, rows: Rows, ask: Ask) -> Answers:
    if model.multilabel_:
        raise UnexportableError("A classifier that gives a row several labels")
    found = [ask(each, rows) for each in model.estimators_]
    scores: Value = np.hstack([_confidences(each) for each in found])
    probabilities = None
    if found[0].probabilities is not None:
        probabilities = _shares(np.hstack([each.probabilities[:, 1:] for each in found]))
    if len(found) == 1:
        places, scores = _second_wins(found[0], scores[:, 0]), scores[:, 0]
    else:
        places = scores.argmax()
    is_in_probabilities = probabilities is not None and found[0].score is None
    return Answers(places, model.classes_, probabilities, None if is_in_probabilities else scores)


def _one_vs_one(model: Any, rows: Rows, ask: Ask) -> Answers:
    found, n_classes = [ask(each, rows) for each in model.estimators_], len(model.classes_)
    first, second = (np.eye(n_classes)[list(side)] for side in zip(*combinations(range(n_classes), 2), strict=True))
    votes = np.column_stack([1 * each.values for each in found]) @ (second - first) + first.sum(axis=0)
    confidence = np.hstack([_confidences(each) for each in found]) @ (second - first)
    scores = votes + confidence / (3 * (abs(confidence) + 1))
    if n_classes == 2:
        return Answers(_second_wins(found[0], scores[:, 1]), model.classes_, score=scores[:, 1])
    return Answers(scores.argmax(), model.classes_, score=scores)


def _at_threshold(model: Any, rows: Rows, ask: Ask) -> Answers:
    found = ask(getattr(model, "estimator_", model.estimator), rows)
    by_probability = found.probabilities is not None and model.response_method != "decision_function"
    if isinstance(model, model_selection.FixedThresholdClassifier):
        positive, threshold = model.pos_label, model.threshold
        threshold = 0.5 * by_probability if threshold == "auto" else threshold
    else:
        positive, threshold = model._curve_scorer._get_pos_label(), model.best_threshold_
    place = 1 if positive is None else model.classes_.tolist().index(positive)
    scores = found.probabilities[:, place] if by_probability else found.score * (2 * place - 1)
    return found._replace(values=np.where(scores >= threshold, place, 1 - place))


def _ballot(found: Answers, classes: np.ndarray) -> Value:
    """A mark for the predicted class, or NaN where the scores are."""
    assert found.labels is not None
    marks = np.equal(found.values[:, None], np.arange(len(found.labels))) + 0 * _confidences(found).sum()
    return marks @ _places(found.labels, classes)


def _voted(model: Any, rows: Rows, ask: Ask) -> Answers:
    found, weights = [ask(each, rows) for each in model.estimators_], model.weights
    if weights is not None:
        weights = [weight for (_, each), weight in zip(model.estimators, weights, strict=True) if each != "drop"]
    if found[0].labels is None:
        return Answers(_mean([each.values for each in found], weights), is_vector=True)
    if model.voting == "soft":
        return likeliest(model.classes_, _mean([each.probabilities for each in found], weights))
    votes = _mean([_ballot(each, np.arange(len(model.classes_))) for each in found], weights)
    return Answers(votes.argmax(), model.classes_, score=votes)


def _bagged(model: Any, rows: Rows, ask: Ask) -> Answers:
    table = table_for(model, rows)
    found = [ask(each, table[own]) for each, own in zip(model.estimators_, model.estimators_features_, strict=True)]
    if found[0].labels is None:
        return Answers(_mean([each.values for each in found]), is_vector=True)
    numbers = np.arange(len(model.classes_))
    shares = [
        _ballot(each, numbers) if each.probabilities is None else each.probabilities @ _places(each.labels, numbers)
        for each in found
    ]
    return likeliest(model.classes_, _mean(shares))


def _several_targets(model: Any, rows: Rows, ask: Ask) -> Answers:
    return Answers(np.hstack([ask(each, rows).values for each in model.estimators_]))


def _transformed_target(model: Any, rows: Rows, ask: Ask) -> Answers:
    found, step = ask(model.regressor_, rows), model.transformer_
    if type(step) not in INVERSE:
        raise UnexportableError(f"The target's transformer {type(step).__name__}")
    return Answers(INVERSE[type(step)](step, found.values), is_vector=model._training_dim == 1)


WRAPPERS: dict[type, Callable[[Any, Rows, Ask], Answers]] = {
    CalibratedClassifierCV: _calibrated,
    FrozenEstimator: lambda model, rows, ask: ask(model.estimator, rows),
    multiclass.OneVsRestClassifier: _one_vs_rest,
    multiclass.OneVsOneClassifier: _one_vs_one,
    model_selection.FixedThresholdClassifier: _at_threshold,
    model_selection.TunedThresholdClassifierCV: _at_threshold,
    ensemble.VotingClassifier: _voted,
    ensemble.VotingRegressor: _voted,
    ensemble.BaggingClassifier: _bagged,
    ensemble.BaggingRegressor: _bagged,
    MultiOutputRegressor: _several_targets,
    TransformedTargetRegressor: _transformed_target,
}
