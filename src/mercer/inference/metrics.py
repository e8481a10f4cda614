"""Figures of merit for predictions, as plain dictionaries that can be printed as JSON.

Each row counts by its weight, if the rows have any. `rows` and `flagged` always count rows.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from sklearn import metrics

from mercer.inference.predictor import Predictions, Predictor
from mercer.likelihoods.values import tweedie_deviance
from mercer.tables.encoding.levels import positions
from mercer.tables.targets import ONE_CLASS, REGRESSION

_MOST_UNKNOWN = 50  # labels that get a row of their own in the confusion matrix
_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)  # probabilities, or shares to flag
_LEAST_NET_SHARE = 0.2  # of the targets' sizes: where their signs cancel more, a ratio of totals says nothing
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


def score_predictions(
    predictor: Predictor, predictions: Predictions, truth: np.ndarray | None, weights: np.ndarray | None
) -> dict[str, Any]:
    """All the figures that suit the task. `truth` holds numbers or labels; a one-class model need have none."""
    if weights is None:
        weights = np.ones(len(predictions.predicted), np.int64)
    figures: dict[str, Any] = {"rows": len(weights)}
    if predictor.task == ONE_CLASS:
        figures["inside"] = _mean(predictions.predicted, weights)
    if truth is None:
        return figures
    if predictor.task == REGRESSION:
        power = predictor.parts.deviance_power
        figures |= value_errors(truth, predictions.predicted, weights, power) | {"deviance_power": power}
        figures |= _of_totals(truth, predictions.predicted, weights)
        if predictions.lower is not None:
            figures |= _of_intervals(truth, predictions, weights, predictor.level)
        return figures
    assert predictions.scores is not None
    figures |= _of_decisions(truth, predictions.predicted, weights, predictor.labels)
    places = positions(truth, predictor.labels)
    figures |= _of_ranking(places, predictions.scores, weights, predictor.positive)
    if predictor.has_probabilities and (places >= 0).any():
        known = places >= 0
        figures |= probability_errors(places[known], predictions.scores[known], weights[known])
    if predictor.has_probabilities and predictor.positive is not None:
        figures |= _of_totals(1.0 * (places == predictor.positive), predictions.scores[:, predictor.positive], weights)
    if predictor.positive is not None:
        figures |= _of_thresholds(places == predictor.positive, predictions.scores, weights, predictor)
    return figures


def value_errors(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, power: float) -> dict[str, Any]:
    """The errors of predicted numbers. The deviance is Tweedie's with that power, or None where it is not finite."""
    with np.errstate(all="ignore"):
        deviances = np.where(truth == predicted, 0.0, tweedie_deviance(truth, predicted, power))
        deviance = float(np.average(deviances, weights=weights))
    size = max(np.abs(truth).max(), np.abs(predicted).max()) or 1.0  # so that the squares stay finite
    truth, predicted = truth / size, predicted / size
    return {
        "r2": float(metrics.r2_score(truth, predicted, sample_weight=weights)) if np.ptp(truth) else None,
        "rmse": float(metrics.root_mean_squared_error(truth, predicted, sample_weight=weights) * size),
        "mae": float(metrics.mean_absolute_error(truth, predicted, sample_weight=weights) * size),
        "deviance": deviance if np.isfinite(deviance) else None,
    }


def _of_totals(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """The predicted total over the actual one: of all rows, and of each tenth from the lowest predictions up."""

    def totals(rows: np.ndarray) -> dict[str, Any]:
        actual, expected = float(weights[rows] @ truth[rows]), float(weights[rows] @ predicted[rows])
        is_telling = abs(actual) > _LEAST_NET_SHARE * (weights[rows] @ np.abs(truth[rows]))
        return {"predicted": expected, "actual": actual, "ratio": expected / actual if is_telling else None}

    order = np.argsort(predicted, kind="stable")
    tenths = [totals(rows) for rows in np.array_split(order, 10)]
    return {"total_ratio": totals(order)["ratio"], "totals_by_tenth": tenths}


def _of_intervals(truth: np.ndarray, predictions: Predictions, weights: np.ndarray, level: float) -> dict[str, Any]:
    assert predictions.lower is not None and predictions.upper is not None
    covered = (predictions.lower <= truth) & (truth <= predictions.upper)
    fifths = np.array_split(np.argsort(predictions.predicted, kind="stable"), 5)
    return {
        "level": level,
        "coverage": _mean(covered, weights),
        "width": _mean(predictions.upper - predictions.lower, weights),
        "coverage_by_fifth": [_mean(covered[rows], weights[rows]) for rows in fifths],
    }


def _of_decisions(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, classes: list[str]) -> dict[str, Any]:
    """`predicted` holds places among the classes. A true label that is none of those counts as an error."""
    actual = positions(truth, classes)
    is_unknown = actual < 0
    unknown = dict(Counter(truth[is_unknown]).most_common())
    labels = [*classes, *list(unknown)[:_MOST_UNKNOWN]]
    if len(unknown) > _MOST_UNKNOWN:
        labels.append("(others)")
    places = {label: min(place, len(labels) - 1) for place, label in enumerate(unknown, len(classes))}
    actual[is_unknown] = [places[label] for label in truth[is_unknown]]

    matrix = np.zeros((len(labels), len(labels)), weights.dtype)
    np.add.at(matrix, (actual, predicted), weights)
    right, totals, called = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    counts = np.bincount(actual, minlength=len(labels)).tolist()
    return {
        "accuracy": _share(right.sum(), totals.sum()),
        "balanced_accuracy": float(np.mean(right[totals > 0] / totals[totals > 0])),
        "baseline_accuracy": _share(totals.max(), totals.sum()),
        "per_class": {
            label: _rates(right[place], called[place], totals[place]) | {"rows": counts[place]}
            for place, label in enumerate(labels)
        },
        "labels": labels,
        "confusion_matrix": matrix.tolist(),
        "unknown_labels": unknown,
    }


def _of_ranking(places: np.ndarray, scores: np.ndarray, weights: np.ndarray, positive: int | None) -> dict[str, Any]:
    """The figures of the class of interest against the others; without one, their mean over the classes that occur."""
    wanted = range(scores.shape[1]) if positive is None else [positive]
    ranked = [place for place in wanted if 0 < np.sum(places == place) < len(places)]
    figures = {}
    for name, measure in (("roc_auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)):
        values = [measure(places == place, scores[:, place], sample_weight=weights) for place in ranked]
        figures[name] = float(np.mean(values)) if values else None
    return figures


def probability_errors(places: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """The log-loss and the Brier score. `places` has each row's true class."""
    marks = places[:, None] == np.arange(probabilities.shape[1])
    squares = np.sum((probabilities - marks) ** 2, axis=1)
    if probabilities.shape[1] == 2:  # by custom, of one of the two
        squares /= 2
    losses = -np.log(np.maximum(probabilities[marks], _LEAST_PROBABILITY))
    return {"log_loss": _mean(losses, weights), "brier": _mean(squares, weights)}


def _of_thresholds(
    is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray, predictor: Predictor
) -> dict[str, Any]:
    """What the class of interest would get at a range of thresholds, and at the user's."""
    assert predictor.positive is not None
    usual: Any = _THRESHOLDS
    if predictor.task == ONE_CLASS:
        usual = np.quantile(scores[:, 1], _THRESHOLDS)
    elif not predictor.has_probabilities:
        usual = -np.quantile(-scores[:, predictor.positive], _THRESHOLDS)
    thresholds, figures = {float(f"{threshold:.4g}") for threshold in usual}, {}
    if predictor.threshold is not None:
        thresholds.add(predictor.threshold)
        figures["threshold"] = predictor.threshold
    table = []
    for threshold in sorted(thresholds):
        flagged = predictor.flagged(scores, threshold)
        rates = _rates(weights @ (flagged & is_positive), weights @ flagged, weights @ is_positive)
        table.append({"threshold": threshold, **rates, "flagged": int(flagged.sum())})
    return figures | {"positive": predictor.labels[predictor.positive], "thresholds": table}


def _rates(right: float, called: float, actual: float) -> dict[str, Any]:
    return {
        "precision": _share(right, called),
        "recall": _share(right, actual),
        "f1": _share(2 * right, actual + called),
    }


def _mean(values: np.ndarray, weights: np.ndarray) -> float | None:
    return _share(weights @ values, weights.sum())


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
