"""Figures of merit, as plain dictionaries that can be printed as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import metrics

from mercer.tables.encoding.levels import positions

_MOST_UNKNOWN = 50  # labels that get a row of their own in the confusion matrix


def classification_scores(truth: np.ndarray, predicted: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """All three are labels as text. A true label that is not among the classes counts as an error."""
    rows, columns = positions(truth, classes), positions(predicted, classes)
    unknown = dict(Counter(truth[rows < 0]).most_common())
    labels = [*classes, *list(unknown)[:_MOST_UNKNOWN], *["(others)"] * (len(unknown) > _MOST_UNKNOWN)]
    places = {label: min(len(classes) + i, len(labels) - 1) for i, label in enumerate(unknown)}
    rows[rows < 0] = [places[label] for label in truth[rows < 0]]
    matrix = np.bincount(rows * len(labels) + columns, minlength=len(labels) ** 2).reshape(len(labels), -1)
    right, actual, called = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    per_class = {
        label: {
            "precision": _share(right[i], called[i]),
            "recall": _share(right[i], actual[i]),
            "f1": _share(2 * right[i], actual[i] + called[i]),
            "rows": int(actual[i]),
        }
        for i, label in enumerate(labels)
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


def one_class_scores(predicted: np.ndarray) -> dict[str, Any]:
    return {"rows": len(predicted), "inside": float(np.mean(predicted.astype(int) == 1))}


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
