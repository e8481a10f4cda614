"""Figures of merit, as plain dictionaries that can be printed as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import metrics

from mercer.tables.encoding.levels import positions
from mercer.workflow.predictor import Answers, Predictor
from mercer.workflow.targets import ONE_CLASS, REGRESSION

_MOST_UNKNOWN = 50  # labels that get a row of their own in the confusion matrix
_CHANCES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)  # thresholds, or shares of rows to flag
_LEAST_CHANCE = float(np.finfo(np.float64).eps)


def of_answers(predictor: Predictor, truth: np.ndarray, answers: Answers) -> dict[str, Any]:
    """`truth` holds numbers, or labels as text."""
    if predictor.task == REGRESSION:
        figures = regression_scores(truth, answers.predicted)
        return figures if answers.lower is None else figures | _interval_scores(truth, answers, predictor.level)
    assert answers.scores is not None
    figures = classification_scores(truth, answers.predicted, predictor.labels)
    return figures | _ranking_scores(predictor, positions(truth, predictor.labels), answers.scores)


def _ranking_scores(predictor: Predictor, truth: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    """Of the class of interest against the others; without one, the mean over the classes that occur."""
    hits, positive = truth[:, None] == np.arange(scores.shape[1]), predictor.positive
    places = range(scores.shape[1]) if positive is None else [positive]
    ranked = [(hits[:, place], scores[:, place]) for place in places if 0 < hits[:, place].sum() < len(hits)]
    figures: dict[str, Any] = {
        name: float(np.mean([measure(*pair) for pair in ranked])) if ranked else None
        for name, measure in (
            ("roc_auc", metrics.roc_auc_score),
            ("average_precision", metrics.average_precision_score),
        )
    }
    if predictor.probabilities and (known := truth >= 0).any():
        figures["log_loss"] = float(-np.log(np.maximum(scores[hits], _LEAST_CHANCE)).mean())
        squares = ((scores - hits)[known] ** 2).sum(axis=1).mean()
        figures["brier"] = float(squares / 2 if scores.shape[1] == 2 else squares)
    if positive is None:
        return figures
    figures |= {} if predictor.threshold is None else {"threshold": predictor.threshold}
    table = [_at(each, predictor.flagged(scores, each), hits[:, positive]) for each in _thresholds(predictor, scores)]
    return figures | {"positive": predictor.labels[positive], "thresholds": table}


def _thresholds(predictor: Predictor, scores: np.ndarray) -> list[float]:
    found: Any = _CHANCES
    if predictor.task == ONE_CLASS:
        found = np.quantile(scores[:, 1], _CHANCES)
    elif not predictor.probabilities:
        found = -np.quantile(-scores[:, predictor.positive], _CHANCES)
    given = [] if predictor.threshold is None else [predictor.threshold]
    return sorted({*(float(f"{each:.4g}") for each in found), *given})


def _at(threshold: float, flagged: np.ndarray, hits: np.ndarray) -> dict[str, Any]:
    right, called, actual = np.sum(flagged & hits), flagged.sum(), hits.sum()
    return {"threshold": threshold} | _rates(right, called, actual) | {"flagged": int(called)}


def _rates(right: int, called: int, actual: int) -> dict[str, Any]:
    return {
        "precision": _share(right, called),
        "recall": _share(right, actual),
        "f1": _share(2 * right, actual + called),
    }


def _interval_scores(truth: np.ndarray, answers: Answers, level: float) -> dict[str, Any]:
    assert answers.lower is not None and answers.upper is not None
    covered = (answers.lower <= truth) & (truth <= answers.upper)
    fifths = np.array_split(covered[np.argsort(answers.predicted, kind="stable")], 5)
    return {
        "level": level,
        "coverage": float(covered.mean()),
        "width": float(np.mean(answers.upper - answers.lower)),
        "coverage_by_fifth": [_share(fifth.sum(), len(fifth)) for fifth in fifths],
    }


def classification_scores(truth: np.ndarray, columns: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """`columns` are the predictions' places among the classes. A label that is none of those counts as an error."""
    rows = positions(truth, classes)
    unknown = dict(Counter(truth[rows < 0]).most_common())
    labels = [*classes, *list(unknown)[:_MOST_UNKNOWN], *["(others)"] * (len(unknown) > _MOST_UNKNOWN)]
    places = {label: min(len(classes) + i, len(labels) - 1) for i, label in enumerate(unknown)}
    rows[rows < 0] = [places[label] for label in truth[rows < 0]]
    matrix = np.bincount(rows * len(labels) + columns, minlength=len(labels) ** 2).reshape(len(labels), -1)
    right, actual, called = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    per_class = {
        label: _rates(right[i], called[i], actual[i]) | {"rows": int(actual[i])} for i, label in enumerate(labels)
    }
    return {
        "rows": len(truth),
        "accuracy": _share(right.sum(), len(truth)),
        "balanced_accuracy": float(np.mean(right[actual > 0] / actual[actual > 0])),
        "baseline_accuracy": _share(actual.max(), len(truth)),
        "per_class": per_class,
        "labels": labels,
        "confusion_matrix": matrix.tolist(),
        "unknown_labels": unknown,
    }


def regression_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    size = max(np.abs(truth).max(), np.abs(predicted).max()) or 1.0  # so that the squares stay finite
    truth, predicted = truth / size, predicted / size
    return {
        "rows": len(truth),
        "r2": float(metrics.r2_score(truth, predicted)) if np.ptp(truth) else None,
        "rmse": float(metrics.root_mean_squared_error(truth, predicted) * size),
        "mae": float(metrics.mean_absolute_error(truth, predicted) * size),
    }


def one_class_scores(answers: Answers) -> dict[str, Any]:
    return {"rows": len(answers.predicted), "inside": float(answers.predicted.mean())}


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
