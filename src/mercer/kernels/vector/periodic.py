"""The periodic kernel: a Gaussian on each feature wound around a circle."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from mercer.formula.expression import Node
from mercer.formula.leaves import SquaredChord
from mercer.kernels.base import Kernel
from mercer.kernels.vector.distance import check_widths


class Periodic(Kernel):
    """k(x, z) = exp(−2 Σ sin²(π (x_i − z_i) / period) / σ²)

    Parameters
    ----------
    sigma : float or array-like, default=1.0
        The width within a period: one number, or one for each feature.
    period : float or array-like, default=1.0
        One number, or one for each feature.

    Examples
    --------
    >>> from mercer.kernels import Periodic
    >>> Periodic(period=7)([[0.0]], [[3.5], [7.0]]).round(3)
    array([[0.135, 1.   ]])
    """

    is_psd = True
    _continuous = ("sigma", "period")

    def __init__(self, sigma: ArrayLike = 1.0, period: ArrayLike = 1.0) -> None:
        self.sigma, self.period = sigma, period

    def _check(self) -> None:
        check_widths("sigma", self.sigma)
        check_widths("period", self.period)

    def _formula(self) -> Node:
        return np.exp(-0.5 * SquaredChord(sigma=self.sigma, period=self.period))
