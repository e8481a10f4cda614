"""Functions of the Euclidean distance with heavier tails than the Gaussian's."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from mercer.checks import check_number
from mercer.formula.expression import Node
from mercer.formula.leaves import SquaredDistance
from mercer.kernels.vector.distance import DistanceKernel

_LARGE_ALPHA = 100  # from here on, the power would magnify the rounding of 1 + x


class Exponential(DistanceKernel):
    """k(x, z) = exp(−‖x − z‖ / 2σ²)

    Parameters
    ----------
    sigma : float or array-like, default=1.0
        One number, or one for each feature. The width is 2σ².

    Examples
    --------
    >>> from mercer.kernels import Exponential
    >>> Exponential()([[0, 0]], [[0, 2]]).round(3)
    array([[0.368]])
    """

    is_psd = True

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        return np.exp(-np.sqrt(squared_distance))

    def _formula(self) -> Node:
        return self._profiled(SquaredDistance(sigma=2 * self._width**2))


class RationalQuadratic(DistanceKernel):
    """k(x, z) = (1 + ‖x − z‖² / 2ασ²) ** −α

    Parameters
    ----------
    sigma : float or array-like, default=1.0
        One width, or one for each feature.
    alpha : float, default=1.0
        The kernel is a mixture of Gaussians of many widths, which narrows to one as α grows.

    Examples
    --------
    >>> from mercer.kernels import RationalQuadratic
    >>> RationalQuadratic()([[0, 0]], [[1, 1]])
    array([[0.5]])
    """

    is_psd = True
    _continuous = ("sigma", "alpha")

    def __init__(self, sigma: ArrayLike = 1.0, alpha: float = 1.0) -> None:
        self.sigma, self.alpha = sigma, alpha

    def _check(self) -> None:
        super()._check()
        check_number("alpha", self.alpha, above=0)

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        ratio = squared_distance / (2.0 * self.alpha)
        return (1 + ratio) ** -self.alpha if self.alpha < _LARGE_ALPHA else np.exp(np.log1p(ratio) * -self.alpha)
