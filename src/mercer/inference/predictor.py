"""What any fitted model says about rows: decisions at a threshold, scores that rank, and intervals at a level."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mercer.arguments import argument
from mercer.checks import check_number, refuse
from mercer.inference.model_parts import EMBEDDING, ModelParts
from mercer.inference.table_model import NO_INTERVALS
from mercer.intervals import LEVEL, predict_distribution
from mercer.samples import take
from mercer.tables.targets import CLASSIFICATION, ONE_CLASS, REGRESSION, find_positive

_OUTSIDE, _INSIDE = 0, 1  # the places of a one-class model's labels
_ARGUMENTS = {CLASSIFICATION: ("positive", "threshold"), ONE_CLASS: ("threshold",), REGRESSION: ("level", "quantiles")}


class Predictions(NamedTuple):
    predicted: np.ndarray
    """Values, or places among the labels."""
    scores: np.ndarray | None = None
    """Rows × labels: probabilities, or else decision values."""
    std: np.ndarray | None = None
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    quantiles: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Predictions:
        return Predictions._make(None if field is None else field[rows] for field in self)

    @classmethod
    def joined(cls, parts: Sequence[Predictions]) -> Predictions:
        return cls._make(None if fields[0] is None else np.concatenate(fields) for fields in zip(*parts, strict=True))


class Predictor:
    """A model with a user's choice of class, threshold, level and quantiles.

    A one-class model counts as a classifier whose class of interest is what lies outside.
    """

    def __init__(
        self,
        model: Any,
        positive: Any = None,
        threshold: float | None = None,
        level: float | None = None,
        quantiles: Any = None,
    ) -> None:
        self.model, self.parts = model, ModelParts(model)
        self.task = self.parts.task
        for name, value in (
            ("positive", positive),
            ("threshold", threshold),
            ("level", level),
            ("quantiles", quantiles),
        ):
            if value is not None and name not in _ARGUMENTS.get(self.task, ()):
                raise ValueError(f"{argument(name)} does not apply to this model, which is for {self.task}.")

        self.labels: list[str] = []
        if self.task == CLASSIFICATION:
            self.labels = self.parts.labels
        elif self.task == ONE_CLASS:
            self.labels = ["-1", "1"]
        self.has_probabilities = self.task == CLASSIFICATION and self.parts.tags.probabilities
        self.has_intervals = hasattr(model, "calibration_") or bool(self.parts.tags.std)
        self.positive = self._positive_place(positive)
        """The place among the labels of the class of interest, if there is one."""
        self.threshold = threshold
        if threshold is not None:
            self._check_threshold(threshold)
        self.level = LEVEL if level is None else self._checked_share("level", level)
        shares = np.array(() if quantiles is None else quantiles, object).ravel()
        self.quantiles = list(dict.fromkeys(self._checked_share("quantiles", share) for share in shares))

    def _positive_place(self, label: Any) -> int | None:
        if self.task == ONE_CLASS:
            return _OUTSIDE
        if label is None:
            label = self.parts.summary.get("positive")
        if label is not None:
            return find_positive(label, self.labels)
        return 1 if len(self.labels) == 2 else None

    def _check_threshold(self, threshold: float) -> None:
        name = argument("threshold")
        if not isinstance(threshold, Real):
            raise refuse("threshold", threshold, "a number")
        if self.positive is None:
            raise ValueError(
                f"Among {len(self.labels):,} classes, {name} needs {argument('positive')} to name its class."
            )
        if self.has_probabilities and not 0 <= threshold <= 1:
            raise ValueError(f"{name} is a probability, from 0 to 1, and not {threshold:g}.")
        if not np.isfinite(threshold):
            raise ValueError(f"{name} is a finite number, and not {threshold:g}.")
        if self.task == CLASSIFICATION and not self.has_probabilities:
            warnings.warn(f"this model has no probabilities, so {name} applies to decision values", stacklevel=2)

    def _checked_share(self, name: str, share: float) -> float:
        check_number(name, share, above=0)
        if share >= 1:
            raise ValueError(f"{argument(name)} is a share between 0 and 1, such as 0.95, and not {share:g}.")
        if not self.has_intervals:
            raise ValueError(NO_INTERVALS)
        return float(share)

    @property
    def classes(self) -> np.ndarray:
        """The labels as the model returns them to Python."""
        return np.array([-1, 1]) if self.task == ONE_CLASS else self.model.classes_

    def predict(self, X: Any, intervals: bool = False) -> Predictions:
        """A regression's values, on request with their intervals; or each row's label, with the labels' scores."""
        if not self.labels:
            return self._with_intervals(X) if intervals else Predictions(np.asarray(self.model.predict(X)))
        scores = self.outputs(X)
        if self.threshold is not None:
            is_positive = np.arange(len(self.labels)) == self.positive
            best_other = np.where(is_positive, -np.inf, scores).argmax(axis=1)
            return Predictions(np.where(self.flagged(scores, self.threshold), is_positive.argmax(), best_other), scores)
        if self.has_probabilities:
            return Predictions(scores.argmax(axis=1), scores)
        return Predictions(self._winners(X, scores), scores)

    def _winners(self, X: Any, scores: np.ndarray) -> np.ndarray:
        """The places of the labels that the model predicts. Its kernel is computed again only where there is a tie."""
        # Among several classes, a score is a count of votes plus a fraction, which the model need not go by.
        ranks = scores if len(self.labels) == 2 else scores.round()
        places = ranks.argmax(axis=1)
        tied = np.flatnonzero(np.count_nonzero(ranks == ranks.max(axis=1, keepdims=True), axis=1) > 1)
        if len(tied):
            places[tied] = np.searchsorted(self.classes, self.model.predict(take(X, tied)))
        return places

    def outputs(self, X: Any) -> np.ndarray:
        """Rows × outputs: the prediction, or each label's probability, or else its decision value."""
        if not self.labels:
            return np.reshape(self.model.predict(X), (X.shape[0], -1))
        if self.has_probabilities:
            return self.model.predict_proba(X)
        machine = copy.copy(self.parts.machine)
        machine.decision_function_shape = "ovr"
        values = machine.decision_function(self.parts.encoded(X))
        return np.column_stack([-values, values]) if values.ndim == 1 else values

    def output_name(self, place: int, count: int = 1) -> str:
        """What a column of `outputs` is called, of which a regression has `count`."""
        if self.task == ONE_CLASS:
            return "score" if place == _INSIDE else "score of an anomaly"
        if not self.labels:
            return "prediction" if count == 1 else f"prediction {place + 1}"
        kind = "probability" if self.has_probabilities else "decision value"
        return f"{kind} of {self.labels[place]}"

    def flagged(self, scores: np.ndarray, threshold: float) -> np.ndarray:
        """A mask of the rows that go to the class of interest."""
        if self.task == ONE_CLASS:
            return scores[:, _INSIDE] < threshold
        return scores[:, self.positive] >= threshold

    def _with_intervals(self, X: Any) -> Predictions:
        if not self.has_intervals:
            raise ValueError(NO_INTERVALS)
        parts, intervals = self.parts, getattr(self.model, "calibration_", None)
        found = predict_distribution(
            parts.machine, parts.encoded(X), parts.likelihood, intervals, self.level, self.quantiles
        )
        return Predictions(found.mean, None, found.std, found.lower, found.upper, found.quantiles)

    def columns(self, X: Any, proba: bool) -> dict[str, np.ndarray]:
        """The columns of results, by name. `proba` adds the probabilities, the score or the intervals."""
        if self.task == EMBEDDING:
            return _flat({"component": self.model.transform(X)})
        if proba and self.task not in (REGRESSION, ONE_CLASS) and not self.has_probabilities:
            cause = "This model was trained without" if self.labels else "Clusters have no"
            raise ValueError(f"{cause} probabilities, so {argument('proba', True)} has nothing to add.")
        if not (proba or self.quantiles) and self.threshold is None:
            return _flat({"prediction": self.model.predict(X)})
        found: Any = self.predict(X, intervals=True)
        if not self.labels:
            bars = {"std": found.std, "lower": found.lower, "upper": found.upper} if proba else {}
            names = [f"quantile_{np.format_float_positional(share)}" for share in self.quantiles]
            quantiles = dict(zip(names, np.moveaxis(found.quantiles, -1, 0), strict=True))
            return _flat({"prediction": found.predicted} | bars | quantiles)
        columns = {"prediction": self.classes[found.predicted]}
        if proba and self.task == ONE_CLASS:
            columns["score"] = found.scores[:, _INSIDE]
        elif proba:
            columns |= {f"probability_{label}": found.scores[:, place] for place, label in enumerate(self.labels)}
        return columns

    def spelled(self, columns: dict[str, Any]) -> dict[str, Any]:
        """The columns with each predicted class as the training table spelled it."""
        if self.task != CLASSIFICATION:
            return columns
        places = np.searchsorted(self.classes, columns["prediction"])
        return columns | {"prediction": np.array(self.labels, object)[places]}


def _flat(results: dict[str, Any]) -> dict[str, np.ndarray]:
    """A result that has several columns gives each its name and a number."""
    columns = {}
    for name, result in results.items():
        values = np.asarray(result)
        if values.ndim == 1:
            columns[name] = values
        else:
            stem = f"{name}_" if name[-1].isdigit() else name
            columns |= {f"{stem}{number}": column for number, column in enumerate(values.T, 1)}
    return columns
