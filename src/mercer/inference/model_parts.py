"""The parts of any fitted model: the steps before its machine, the machine, and what that is for."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from mercer.inference.table_model import TableModel
from mercer.likelihoods.values import NormalLikelihood
from mercer.machines.tags import machine_tags
from mercer.samples import as_dense, take
from mercer.tables.cells import spell
from mercer.tables.encoding.encoder import Encoder, schema_of
from mercer.tables.targets import CLASSIFICATION, ONE_CLASS, REGRESSION

CLUSTERING, EMBEDDING = "clustering", "embedding"
_TASKS = {"classifier": CLASSIFICATION, "regressor": REGRESSION, "outlier_detector": ONE_CLASS}


class ModelParts:
    """A machine, alone or inside a pipeline, a search or a trained model, with what comes before and after it."""

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        self.model = model
        steps = _steps(model)
        self.first, self.steps, self.machine = steps[0], steps[:-1], steps[-1]
        self.tags = machine_tags(self.machine)
        self.task = _TASKS.get(get_tags(self.machine).estimator_type, CLUSTERING if self.tags.predicts else EMBEDDING)
        self.encoder: Encoder | None = self.first
        """What reads a raw table for the model."""
        if not isinstance(self.first, Encoder):
            self.encoder = getattr(self.first, "encoder_", None)
        self.schema = schema_of(self.encoder)
        self.likelihood: NormalLikelihood = getattr(model, "likelihood_", NormalLikelihood())
        """The way from a regression machine's values to the model's."""
        self.summary: dict[str, Any] = getattr(model, "summary_", {})
        """What training recorded, if it made the model."""

    @property
    def deviance_power(self) -> float:
        """That of the Tweedie deviance which suits a regression's loss."""
        return (self.machine._likelihood if self.tags.takes_tables else self.likelihood).deviance_power

    @property
    def labels(self) -> list[str]:
        """A classifier's classes, as the training table spelled them."""
        if isinstance(self.model, TableModel):
            return self.model.spellings_
        return [spell(label) for label in self.model.classes_]

    def encoded(self, X: Any) -> Any:
        """The rows as the machine gets them."""
        if isinstance(self.model, TableModel):
            return self.model._encoded(X)
        for step in self.steps:
            X = step.transform(X)
        return X

    def without_codes(self, X: Any) -> Any:
        """The rows with a gap wherever a trained model takes a number, such as −999, for one."""
        if not (isinstance(self.model, TableModel) and self.schema and isinstance(X, pd.DataFrame)):
            return X
        codes = {column["name"]: column["code"] for column in self.schema.columns_ if column.get("code") is not None}
        return X.replace(codes, np.nan) if codes else X

    def was_fitted_on(self, X: Any) -> bool:
        """Whether what an SVM recorded of its training rows applies to these."""
        if not self.tags.point_kinds or X.shape[0] != self.machine.shape_fit_[0]:
            return False
        given = np.asarray(as_dense(take(self.encoded(X), self.machine.support_)))
        kept = np.asarray(as_dense(self.machine.support_vectors_))
        if given.shape != kept.shape:
            return False
        if given.dtype.kind == "f":
            return bool(np.allclose(given, kept, atol=1e-12))
        return bool((given == kept).all())


def is_search(model: Any) -> bool:
    """scikit-learn has no tag for a fitted search, only this convention."""
    return hasattr(model, "cv_results_")


def _steps(model: Any) -> list[Any]:
    """The fitted estimators that a row passes through, the machine last."""
    if isinstance(model, TableModel):
        return [model.encoder_, model.machine_]
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps if step not in (None, "passthrough") for inner in _steps(step)]
    if getattr(model, "best_estimator_", None) is not None:
        return _steps(model.best_estimator_)
    if is_search(model):
        raise ValueError("This search was saved with refit=False, so it holds no model to use.")
    return [model]
