"""scikit-learn's periodic kernel, which its `ExpSineSquared` is converted to."""

from __future__ import annotations

import numpy as np

from mercer.checks import check_number
from mercer.formula.expression import Node
from mercer.formula.leaves import SquaredDistance
from mercer.kernels.base import Kernel


class RadialPeriodic(Kernel):
    """k(x, z) = exp(−2 sin²(π ‖x − z‖ / period) / σ²). It is `Periodic` on one column, and indefinite on more."""

    _continuous = ("sigma", "period")

    def __init__(self, sigma: float = 1.0, period: float = 1.0) -> None:
        self.sigma, self.period = sigma, period

    def _check(self) -> None:
        check_number("sigma", self.sigma, above=0)
        check_number("period", self.period, above=0)

    def _formula(self) -> Node:
        angle = np.pi * np.sqrt(SquaredDistance(period=self.period))
        return np.exp(np.square(np.sin(angle)) * (-2 / (self.sigma * self.sigma)))
