"""Functions of the dot product, of the distance, or of one sample."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mercer.checks import refuse
from mercer.formula.expression import Node
from mercer.formula.leaves import Dot
from mercer.formula.views import Mapped
from mercer.kernels.base import Kernel
from mercer.kernels.vector.distance import DistanceKernel
from mercer.kernels.vector.dot import DotKernel
from mercer.samples import Samples, as_numbers


class FromFunction(Kernel):
    function: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def _check(self) -> None:
        super()._check()
        if not callable(self.function):
            raise refuse("function", self.function, "a function")


class DotProduct(FromFunction, DotKernel):
    """k(x, z) = function(⟨x, z⟩)

    Parameters
    ----------
    function : callable
        It works elementwise on an array, as a `DotKernel`'s profile does.

    Examples
    --------
    >>> from mercer.kernels import DotProduct
    >>> DotProduct(lambda dot: (1 + dot) ** 2)([[1, 2]], [[3, 4]])
    array([[144.]])
    """

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return self.function(dot)


class Radial(FromFunction, DistanceKernel):
    """k(x, z) = function(‖(x − z) / sigma‖)

    Parameters
    ----------
    function : callable
        It works elementwise on an array of distances, which are not squared.
    sigma : float or array-like, default=1.0
        One width, or one for each feature.

    Examples
    --------
    >>> from mercer.kernels import Radial
    >>> Radial(lambda r: 1 / (1 + r), sigma=5)([[0, 0]], [[3, 4]])
    array([[0.5]])
    """

    def __init__(self, function: Callable[[np.ndarray], Any], sigma: ArrayLike = 1.0) -> None:
        self.function, self.sigma = function, sigma

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        return self.function(np.sqrt(squared_distance))


class FeatureMap(FromFunction):
    """k(x, z) = ⟨function(x), function(z)⟩

    Parameters
    ----------
    function : callable
        It takes many samples, and gives a row of features for each, dense or sparse, or one number for each.

    Examples
    --------
    >>> from mercer.kernels import FeatureMap
    >>> FeatureMap(lambda texts: [len(text) for text in texts])(["ab"], ["c", "def"])
    array([[2., 6.]])
    """

    is_psd = True
    _numeric = False

    def _features(self, X: Samples) -> Samples:
        features = self.function(X)
        features = features if sparse.issparse(features) else np.asarray(features)
        if features.ndim not in (1, 2) or features.shape[0] != X.shape[0]:
            raise ValueError(
                f"The function of FeatureMap takes all the samples at once, and must give a row or a number for "
                f"each: given {X.shape[0]} samples, it returned shape {features.shape}."
            )
        return as_numbers(features.reshape(-1, 1) if features.ndim == 1 else features)

    def _formula(self) -> Node:
        return Dot().through((Mapped(self._features),))
