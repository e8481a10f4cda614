"""What a search was given, and its splits. The data keeps its type, for a pipeline's steps and a user's scorer."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.multiclass import check_classification_targets

from mercer.samples import take

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Data:
    X: Any
    y: Any
    params: dict[str, Any]
    """For the estimator's `fit`."""
    score_params: dict[str, dict[str, Any]]
    """For each metric's scorer."""

    @property
    def n(self) -> int:
        return count_rows(self.X)

    def rows(self, rows: np.ndarray, columns: np.ndarray | None = None) -> Data:
        """`columns` are the training rows, where X is a precomputed matrix."""

        def cut(params: dict[str, Any]) -> dict[str, Any]:
            return {name: _take(value, rows) if self._per_row(value) else value for name, value in params.items()}

        X = _take(self.X, rows)
        return Data(
            X if columns is None else take(X.T, columns).T,
            None if self.y is None else _take(self.y, rows),
            cut(self.params),
            {metric: cut(params) for metric, params in self.score_params.items()},
        )

    def _per_row(self, value: Any) -> bool:
        return hasattr(value, "__len__") and not isinstance(value, str | dict) and count_rows(value) == self.n


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") and X.shape else len(X)


def _take(X: Any, rows: np.ndarray) -> Any:
    if isinstance(X, np.ndarray):  # scikit-learn's way is slow for the usual case
        return X[rows]
    return _safe_indexing(indexable(X)[0], rows)


def make_splits(cv: Any, data: Data, params: dict[str, Any], classifier: bool) -> list[Split]:
    everything, y = np.arange(data.n), data.y
    found = check_cv(cv, y, classifier=classifier).split(data.X, y, **params)
    splits = [(everything[train], everything[test]) for train, test in found]
    if not splits:
        raise ValueError("cv gave no splits.")
    if classifier:
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class.")
        seen = np.all([np.bincount(labels.ravel()[train], minlength=len(classes)) for train, _ in splits], axis=0)
        if not seen.all():
            warnings.warn(
                f"Some folds have no training row of class {', '.join(map(repr, classes[~seen].tolist()))}, so "
                "they cannot predict it. The search goes on; for a fair score, collect more rows or merge classes.",
                stacklevel=3,
            )
    return splits
