"""Labels and class weights, as every classifier takes them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from mercer.checks import check_choice, refuse
from mercer.machines.inputs import validate_targets


class Classes(NamedTuple):
    labels: np.ndarray
    """Sorted, and without those that have no weight."""
    factors: np.ndarray
    numbers: np.ndarray
    """Each row's class."""
    weights: np.ndarray
    """Each row's, with its class's factor."""


def check_class_weight(class_weight: Any) -> None:
    if not isinstance(class_weight, dict):
        check_choice("class_weight", class_weight, ("balanced", None))


def validate_labels(machine: BaseEstimator, y: Any, n: int) -> np.ndarray:
    y = validate_targets(machine, y, n, numeric=False)
    if y.dtype.kind not in "iubU" and not (y.dtype.kind == "f" and (y == np.rint(y)).all()):
        check_classification_targets(y)
    return y


def weigh_classes(y: np.ndarray, sample_weight: np.ndarray, class_weight: Any) -> Classes:
    classes = np.unique(y)
    numbers = np.searchsorted(classes, y)  # faster than the sort that return_inverse takes
    totals = np.bincount(numbers, sample_weight)
    if class_weight == "balanced":
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    elif class_weight:
        factors = compute_class_weight(class_weight, classes=classes, y=y)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise refuse("class_weight", class_weight, "a dictionary of finite weights of at least 0")
    else:
        factors = np.ones(len(classes))
    present = totals * factors > 0
    if present.sum() < 2:
        among = "" if present.all() else " among the rows with a positive sample_weight and class_weight"
        raise ValueError(f"The number of classes has to be greater than one; got {present.sum()} class{among}.")
    places = np.maximum(present.cumsum() - 1, 0)
    return Classes(classes[present], factors[present], places[numbers], sample_weight * factors[numbers])
