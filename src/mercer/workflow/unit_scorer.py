"""Scoring a machine that learns a standardised target, in the target's own units."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer


@dataclass(frozen=True)
class UnitScorer:
    """A percentage or a logarithm of standardised values would mean nothing."""

    name: str
    centre: float
    scale: float
    least: float
    """Of the targets. Rounding must not take a count of 0 below it."""

    def __call__(self, machine: Any, X: Any, y: np.ndarray) -> float:
        truth = np.maximum(y * self.scale + self.centre, self.least)
        return float(get_scorer(self.name)(_Echo(), machine.predict(X) * self.scale + self.centre, truth))


class _Echo(RegressorMixin, BaseEstimator):
    """Hands a scorer the predictions that it is given as samples."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X
