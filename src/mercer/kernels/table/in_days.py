"""A periodic kernel on standardised dates, whose period is in days."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer.formula.expression import Node
from mercer.formula.leaves import through
from mercer.formula.views import Transform
from mercer.kernels.algebra.wrappers import Wrapper
from mercer.kernels.base import Kernel, Learnable
from mercer.samples import Samples, as_dense, as_numbers


@dataclass(frozen=True, eq=False)
class Stretch(Transform):
    factors: np.ndarray

    def __call__(self, X: Samples, known: Any = None) -> tuple[Samples, None]:
        return as_dense(as_numbers(X)) * self.factors, None


class InDays(Wrapper):
    """k(x · days, z · days), where `days` holds each date's unit, and 1 for any other column."""

    def __init__(self, kernel: Kernel, days: np.ndarray) -> None:
        super().__init__(kernel)
        self.days = days

    def _formula(self) -> Node:
        return through(self.kernel._formula(), Stretch(self.days))

    def _learnable(self) -> list[Learnable]:
        """The calendar sets the period. Over many turns, the least step away from it would lose the season."""
        return [entry for entry in super()._learnable() if entry.name != "period"]

    def _written(self, python: bool) -> str:
        return self.kernel._written(python)
