"""What any fitted model says about rows: decisions at a threshold, scores that rank, and intervals at a level."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from mercer.checks import check_number
from mercer.tables.cells import spell
from mercer.tables.encoding.levels import positions
from mercer.tables.options import listed, shown
from mercer.workflow.error_bars import LEVEL, predict_with_std
from mercer.workflow.opened import EMBEDDING, Opened, labels_of
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import CLASSIFICATION, ONE_CLASS, REGRESSION

OUTSIDE, INSIDE = "-1", "1"


class Answers(NamedTuple):
    predicted: np.ndarray
    """Values, or places among the labels."""
    scores: np.ndarray | None = None
    """Rows × labels: probabilities, or else decision values."""
    std: np.ndarray | None = None
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Answers:
        return Answers._make(None if field is None else field[rows] for field in self)

    @classmethod
    def joined(cls, parts: Sequence[Answers]) -> Answers:
        return cls._make(None if fields[0] is None else np.concatenate(fields) for fields in zip(*parts, strict=True))


def find_label(wanted: Any, labels: Sequence[str]) -> int:
    (place,) = positions(np.array([spell(wanted)], object), labels)
    if place < 0:
        raise ValueError(f"--positive asks for the label {shown(wanted)}, but the labels are {listed(labels, 20)}.")
    return int(place)


class Predictor:
    """A one-class model counts as a classifier whose class of interest is what lies outside."""

    def __init__(
        self, model: Any, positive: Any = None, threshold: float | None = None, level: float | None = None
    ) -> None:
        self.model, self.opened = model, Opened(model)
        self.task, self.threshold, self.level = self.opened.task, threshold, LEVEL if level is None else level
        self.probabilities = self.task == CLASSIFICATION and self.opened.tags.probabilities
        self.labels = labels_of(model) if self.task == CLASSIFICATION else [OUTSIDE, INSIDE] * (self.task == ONE_CLASS)
        given = {"positive": positive, "threshold": threshold, "level": level}
        suited = {CLASSIFICATION: ("positive", "threshold"), ONE_CLASS: ("threshold",), REGRESSION: ("level",)}
        for name in (name for name in given if given[name] is not None and name not in suited.get(self.task, ())):
            raise ValueError(f"--{name} does not apply to this model, which is for {self.task}.")
        check_number("level", self.level, above=0)
        if self.level >= 1:
            raise ValueError(f"--level is a share between 0 and 1, such as 0.95, and not {self.level:g}.")
        if level is not None and not self.has_intervals:
            raise ValueError(_NO_INTERVALS)
        self.positive = self._place_of(positive)
        """The place of the class of interest, if there is one."""
        if threshold is not None:
            self._check_threshold(threshold)

    def _place_of(self, label: Any) -> int | None:
        label = getattr(self.model, "summary_", {}).get("positive") if label is None else label
        if label is not None:
            return find_label(label, self.labels)
        return 0 if self.task == ONE_CLASS else 1 if len(self.labels) == 2 else None

    def _check_threshold(self, threshold: float) -> None:
        if self.positive is None:
            raise ValueError(f"Among {len(self.labels):,} classes, --threshold needs --positive to name its class.")
        if not (0 <= threshold <= 1 if self.probabilities else np.isfinite(threshold)):
            meaning = "a probability, from 0 to 1" if self.probabilities else "a finite number"
            raise ValueError(f"--threshold is {meaning}, and not {threshold:g}.")
        if self.task == CLASSIFICATION and not self.probabilities:
            warnings.warn("this model has no probabilities, so --threshold applies to decision values", stacklevel=2)

    @property
    def has_intervals(self) -> bool:
        return self.model._has_std if isinstance(self.model, TableModel) else bool(self.opened.tags.std)

    def answers(self, X: Any, intervals: bool = False) -> Answers:
        if not self.labels:
            return self._with_intervals(X) if intervals else Answers(np.asarray(self.model.predict(X)))
        scores = self.scores(X)
        if self.threshold is None:
            return Answers(scores.argmax(axis=1) if self.probabilities else self._own_decisions(X), scores)
        others = np.where(np.arange(len(self.labels)) == self.positive, -np.inf, scores).argmax(axis=1)
        return Answers(np.where(self.flagged(scores, self.threshold), self.positive or 0, others), scores)

    def scores(self, X: Any) -> np.ndarray:
        if self.probabilities:
            return self.model.predict_proba(X)
        machine = copy.copy(self.opened.machine)
        machine.decision_function_shape = "ovr"
        values = machine.decision_function(self.opened.encoded(X))
        return np.column_stack([-values, values]) if values.ndim == 1 else values

    def flagged(self, scores: np.ndarray, threshold: float) -> np.ndarray:
        """A mask of the rows that go to the class of interest."""
        return scores[:, 1] < threshold if self.task == ONE_CLASS else scores[:, self.positive] >= threshold

    def _own_decisions(self, X: Any) -> np.ndarray:
        return np.searchsorted(self.classes, self.model.predict(X))

    @property
    def classes(self) -> np.ndarray:
        """The labels as the model returns them to Python."""
        return np.array([-1, 1]) if self.task == ONE_CLASS else self.model.classes_

    def _with_intervals(self, X: Any) -> Answers:
        if not self.has_intervals:
            raise ValueError(_NO_INTERVALS)
        if isinstance(self.model, TableModel):
            mean, std, bounds = self.model._with_error_bars(X, self.level)
        else:
            (mean, std), bounds = predict_with_std(self.opened.machine, self.opened.encoded(X)), None
        half = ndtri((1 + self.level) / 2) * std
        return Answers(mean, None, std, *(bounds or (mean - half, mean + half)))

    def columns(self, X: Any, proba: bool = False, spelled: bool = True) -> dict[str, np.ndarray]:
        """As `mercer predict` writes them. Labels are `spelled` as in the training file, or else the model's own."""
        if self.task == EMBEDDING:
            return {f"component{j + 1}": column for j, column in enumerate(np.asarray(self.model.transform(X)).T)}
        if proba and self.task not in (REGRESSION, ONE_CLASS) and not self.probabilities:
            cause = "This model was trained without" if self.labels else "Clusters have no"
            raise ValueError(f"{cause} probabilities, so --proba has nothing to add.")
        if not self.labels:
            answers = self.answers(X, proba)
            if answers.predicted.ndim == 2 and not proba:
                return {f"prediction{j + 1}": column for j, column in enumerate(answers.predicted.T)}
            fields = {"prediction": answers.predicted, "std": answers.std, "lower": answers.lower}
            return {name: each for name, each in (fields | {"upper": answers.upper}).items() if each is not None}
        labels = np.array(self.labels, object) if spelled and self.task == CLASSIFICATION else self.classes
        if not proba and self.threshold is None:
            return {"prediction": labels[self._own_decisions(X)]}
        predicted, scores = self.answers(X)[:2]
        assert scores is not None
        added = {f"probability_{label}": column for label, column in zip(self.labels, scores.T, strict=True)}
        added = {"score": scores[:, 1]} if self.task == ONE_CLASS else added
        return {"prediction": labels[predicted]} | (added if proba else {})


_NO_INTERVALS = "Error bars need a Gaussian process, a learned kernel, or a model that mercer train could validate."
