"""A look inside any fitted model: its steps, its machine, and what that is for."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from mercer.machines.tags import machine_tags
from mercer.samples import as_dense, take
from mercer.tables.cells import spell
from mercer.tables.encoding.encoder import TableEncoder
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import CLASSIFICATION, ONE_CLASS, REGRESSION

CLUSTERING, EMBEDDING = "clustering", "embedding"
_TASKS = {"classifier": CLASSIFICATION, "regressor": REGRESSION, "outlier_detector": ONE_CLASS}


def is_search(model: Any) -> bool:
    """scikit-learn has no tag for a fitted search, only this convention."""
    return hasattr(model, "cv_results_")


def steps_of(model: Any) -> list[Any]:
    """The fitted estimators that a row passes through, the machine last."""
    if isinstance(model, TableModel):
        return [model.encoder_, model.machine_]
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps if step not in (None, "passthrough") for inner in steps_of(step)]
    if (best := getattr(model, "best_estimator_", None)) is not None:
        return steps_of(best)
    if is_search(model):
        raise ValueError("This search was saved with refit=False, so it holds no model to use.")
    return [model]


def task_of(model: Any) -> str:
    machine = steps_of(model)[-1]
    return _TASKS.get(get_tags(machine).estimator_type) or (CLUSTERING if machine_tags(machine).predicts else EMBEDDING)


def labels_of(model: Any) -> list[str]:
    """The classes, as the training file spelled them."""
    return model.spellings_ if isinstance(model, TableModel) else [spell(label) for label in model.classes_]


class Opened:
    """A machine, alone or inside a pipeline, a search or a model from `mercer train`."""

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        self.model = model
        *self.steps, self.machine = steps_of(model)
        self.task, self.tags = task_of(model), machine_tags(self.machine)

    @property
    def encoder(self) -> TableEncoder | None:
        """What reads a raw table for it."""
        first = (*self.steps, self.machine)[0]
        return first if isinstance(first, TableEncoder) else getattr(first, "encoder_", None)

    def encoded(self, X: Any) -> Any:
        """The rows as the machine gets them."""
        if isinstance(self.model, TableModel):
            return self.model._encoded(X)
        for step in self.steps:
            X = step.transform(X)
        return X

    def without_codes(self, X: Any) -> Any:
        """The rows with a gap wherever the model takes a number, such as −999, for one."""
        if not (isinstance(self.model, TableModel) and isinstance(X, pd.DataFrame)):
            return X
        codes = {each["name"]: each["code"] for each in self.model.encoder_.columns_ if each.get("code") is not None}
        return X.replace(codes, np.nan) if codes else X

    @property
    def target_scale(self) -> float:
        """What one unit of the machine's output is worth in the model's, or in their logarithms."""
        return float(self.model.scale_) if isinstance(self.model, TableModel) else 1.0

    @property
    def log(self) -> tuple[float, float] | None:
        return self.model.log if isinstance(self.model, TableModel) else None

    def moved(self, predicted: np.ndarray, by: np.ndarray | float) -> np.ndarray:
        """Predictions, moved on the scale on which the target is modelled."""
        return (predicted + self.log[0]) * np.exp(by) - self.log[0] if self.log else predicted + by

    def residuals(self, targets: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """On that scale."""
        if not self.log:
            return targets - predicted
        return np.log(self.log[1] * (targets + self.log[0]) / (predicted + self.log[0]))

    def was_fitted_on(self, X: Any) -> bool:
        """Whether what an SVM recorded of its training rows applies to these."""
        if not self.tags.point_kinds or X.shape[0] != self.machine.shape_fit_[0]:
            return False
        rows = take(self.encoded(X), self.machine.support_)
        given, kept = (np.asarray(as_dense(each)) for each in (rows, self.machine.support_vectors_))
        if given.shape != kept.shape:
            return False
        return bool(np.allclose(given, kept, atol=1e-12) if given.dtype.kind == "f" else (given == kept).all())
