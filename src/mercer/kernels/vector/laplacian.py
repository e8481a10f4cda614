"""The Laplacian kernel, in the city-block and the Euclidean norm."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from mercer.checks import check_choice
from mercer.formula.expression import Node
from mercer.formula.leaves import L1Distance
from mercer.kernels.vector.distance import DistanceKernel


class Laplacian(DistanceKernel):
    """k(x, z) = exp(−‖x − z‖ / σ)

    Parameters
    ----------
    sigma : float or array-like, default=1.0
        One width, or one for each feature.
    norm : {1, 2}, default=1
        The city-block or the Euclidean norm. With 1 it is scikit-learn's kernel, whose ``gamma`` is 1 / σ.

    Examples
    --------
    >>> from mercer.kernels import Laplacian
    >>> Laplacian(sigma=7)([[0, 0]], [[3, 4]]).round(3)
    array([[0.368]])
    """

    is_psd = True
    _continuous = ("sigma",)

    def __init__(self, sigma: ArrayLike = 1.0, norm: int = 1) -> None:
        self.sigma, self.norm = sigma, norm

    def _check(self) -> None:
        super()._check()
        check_choice("norm", self.norm, (1, 2))

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        return np.exp(-np.sqrt(squared_distance))

    def _formula(self) -> Node:
        return super()._formula() if self.norm == 2 else np.exp(-L1Distance(sigma=self._width))
