"""What training asks of a kind of model: tune it on some rows, fit it, and predict rows that it has not seen."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer.inference.predictor import Predictions, Predictor
from mercer.inference.table_model import TableModel
from mercer.intervals import Intervals
from mercer.tables.targets import CLASSIFICATION
from mercer.training.dataset import Dataset
from mercer.training.options import Options

StageListener = Callable[[str], None]
"""Is told each stage as it begins. With one, the machines also print their own progress."""


@dataclass(frozen=True)
class Unseen:
    """Predictions for some rows, each by a fit that had not seen its row."""

    rows: Dataset
    predictions: Predictions
    folds: int | None = None
    """None if these are the rows held out."""


class Candidate(ABC):
    """A way to make a model for a table. It is tuned once, and can then be fitted on those rows or on more."""

    search: Any = None
    """The `KernelSearchCV` that tuned it, if one did."""

    def __init__(self, options: Options, progress: StageListener | None) -> None:
        self.options, self.progress = options, progress

    @abstractmethod
    def tune(self, dataset: Dataset) -> None:
        """Make every choice that the options leave open, by these rows alone."""

    @abstractmethod
    def fit(self, dataset: Dataset) -> TableModel:
        """A model of these rows. Its summary tells what was chosen."""

    @abstractmethod
    def refit(self, model: TableModel, dataset: Dataset) -> TableModel:
        """A model like that one, of some of its rows, to predict its other rows by."""

    @abstractmethod
    def intervals(self, model: TableModel, unseen: Callable[[], Unseen | None]) -> Intervals | None:
        """A regression's conformal intervals. `unseen` gives predictions to calibrate on, which take time to make."""

    def predict_unseen(self, model: TableModel, dataset: Dataset) -> Predictions:
        """Predictions with a score for each of the table's classes. One that the model never saw scores lowest."""
        predictor = Predictor(model)
        with without_warnings():
            predictions = predictor.predict(dataset.X)
        if dataset.task != CLASSIFICATION or len(model.machine_.classes_) == len(model.classes_):
            return predictions
        assert predictions.scores is not None
        places = np.searchsorted(model.classes_, model.machine_.classes_)
        lowest = 0.0 if predictor.has_probabilities else predictions.scores.min()
        scores = np.full((len(dataset), len(model.classes_)), lowest)
        scores[:, places] = predictions.scores
        return Predictions(scores.argmax(axis=1) if predictor.has_probabilities else predictions.predicted, scores)

    def cross_validate(self, model: TableModel, dataset: Dataset) -> Unseen:
        """Predict each fold by a model like that one, of the other folds. A fold that fails is a ValueError."""
        folds = dataset.dependence.folds(dataset.y, self.options.n_folds, self.options.random_state)
        if not folds:
            raise ValueError("there are too few groups or moments.")
        parts = []
        for train, test in folds:
            with without_warnings():
                fitted = self.refit(model, dataset.subset(train))
            parts.append(self.predict_unseen(fitted, dataset.subset(test)))
        rows = np.concatenate([test for _, test in folds])
        return Unseen(dataset.subset(rows), Predictions.joined(parts), len(folds))

    def _begin(self, stage: str) -> None:
        if self.progress:
            self.progress(stage)


def without_warnings() -> AbstractContextManager[Any]:
    """For a fit that is only a trial. The model that is saved gives any warning that concerns it."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)
