"""One problem part of the way to its optimum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mercer.gram.base import Gram
from mercer.solvers.svm.dual import Dual
from mercer.solvers.svm.selection import kkt_violation


class Optimality(NamedTuple):
    violation: float
    target: float
    """The violation to stop at."""
    thresholds: Sequence[float]
    """An estimate for each of two groups."""


class Iterate(NamedTuple):
    """Solvers improve `beta` and `gradient` in place."""

    gram: Gram
    dual: Dual
    beta: np.ndarray
    gradient: np.ndarray

    @property
    def single_precision(self) -> bool:
        return self.gram.dtype == np.float32

    def optimality(self, tol: float, floor: float = 0.0) -> Optimality:
        """The target is what `tol` allows, or `floor` if that is more."""
        dual = self.dual
        violation, target, *thresholds = kkt_violation(
            self.gradient, self.beta, dual.lo, dual.hi, dual.split, tol, dual.least_margin
        )
        return Optimality(violation, max(target, floor), thresholds)

    def near_threshold(self, thresholds: Sequence[float], reach: float) -> np.ndarray:
        """A mask of the variables that would move if their threshold shifted by `reach`."""
        return self.dual.movable(self.beta, self.reduced_gradient(thresholds), reach)

    def reduced_gradient(self, thresholds: Sequence[float]) -> np.ndarray:
        reduced, split = self.gradient + thresholds[0], self.dual.split
        reduced[split:] = self.gradient[split:] + thresholds[1]
        return reduced

    def count_free(self) -> int:
        return int(np.count_nonzero(self.dual.free(self.beta)))
