"""Kernels made from a user's function. Threads may call the function at the same time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mercer.backends.cpu.coordinates import Coordinates
from mercer.backends.cpu.points import Raw
from mercer.backends.cpu.vectors import Vectors
from mercer.checks import refuse
from mercer.kernels.base import Kernel
from mercer.kernels.vector.distance import DistanceKernel, as_widths
from mercer.kernels.vector.dot import DotKernel, Linear, applied, finite
from mercer.samples import Samples, as_dense, as_numbers

_DIFFERENCES = 1 << 17  # entries handed to a function at one time


class FromFunction(Kernel):
    function: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def _check(self) -> None:
        super()._check()
        if not callable(self.function):
            raise refuse("function", self.function, "a function")


class DotProduct(FromFunction, DotKernel):
    """k(x, z) = function(⟨x, z⟩), for a function that works elementwise on an array."""

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return finite(applied(self.function, dot))


class Radial(FromFunction, DistanceKernel):
    """k(x, z) = function(‖(x − z) / sigma‖), for a function that works elementwise on an array."""

    def __init__(self, function: Callable[[np.ndarray], Any], sigma: ArrayLike = 1.0) -> None:
        self.function, self.sigma = function, sigma

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        return finite(applied(self.function, np.sqrt(squared_distance, out=squared_distance)))


class Stationary(FromFunction):
    """k(x, z) = function((x − z) / sigma). The function takes one difference a row, and gives one value a row."""

    _continuous = ("sigma",)

    def __init__(self, function: Callable[[np.ndarray], Any], sigma: ArrayLike = 1.0) -> None:
        self.function, self.sigma = function, sigma

    def _check(self) -> None:
        super()._check()
        as_widths("sigma", self.sigma)

    def _prepare(self, X: Samples, like: Coordinates | None = None) -> Coordinates:
        points = Coordinates.of(X, like, np.ones(()), dense=True)  # sigma comes later, for its central differences
        points.cost = 20.0 + 3.0 * points.values.shape[1]
        return points

    def _values(self, differences: np.ndarray) -> np.ndarray:
        differences /= as_widths("sigma", self.sigma, differences.shape[1])
        values = np.asarray(self.function(differences), differences.dtype)
        if values.shape not in ((len(differences),), (len(differences), 1)):
            raise ValueError(
                f"The function of Stationary must give one value for each row of differences: given shape "
                f"{differences.shape}, it returned {values.shape}. Reduce with axis=-1."
            )
        return finite(values.ravel())

    def _block(self, A: Coordinates, B: Coordinates) -> np.ndarray:
        a, b = A.values, B.values
        out = np.empty((len(a), len(b)), a.dtype)
        step = max(_DIFFERENCES // max(b.size, 1), 1)
        for start in range(0, len(a) if len(b) else 0, step):
            differences = (a[start : start + step, None] - b).reshape(-1, b.shape[1])
            out[start : start + step] = self._values(differences).reshape(-1, len(b))
        return out

    def _diag(self, A: Coordinates) -> np.ndarray:
        return A.filled(self._values(np.zeros((1, A.values.shape[1])))[0])


class FeatureMap(FromFunction):
    """k(x, z) = ⟨function(x), function(z)⟩

    The function takes many samples, and gives a row of features for each, dense or sparse, or one number for each.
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

    def _prepare(self, X: Samples, like: Vectors | None = None) -> Vectors:
        return Linear()._prepare(self._features(X), like)

    def _block(self, A: Vectors, B: Vectors) -> np.ndarray:
        return A.products(B)

    def _diag(self, A: Vectors) -> np.ndarray:
        return 2 * A.half_norms


class Pairwise(FromFunction):
    """k(x, z) = function(x, z), called for one pair at a time: slow, but samples may be any objects.

    The rows of a table come as NumPy arrays.
    """

    _numeric = False

    def _prepare(self, X: Samples, like: Raw | None = None) -> Raw:
        return Raw(X if sparse.issparse(X) else np.asarray(X), cost=2000.0)

    def _block(self, A: Raw, B: Raw) -> np.ndarray:
        others = list(as_dense(B.samples))
        values = [self.function(x, z) for x in as_dense(A.samples) for z in others]
        return _numbers(values).reshape(len(A), len(B))

    def _diag(self, A: Raw) -> np.ndarray:
        samples = (as_dense(A.samples[row : row + 1])[0] for row in range(len(A)))
        return _numbers([self.function(x, x) for x in samples])


def _numbers(values: list[Any]) -> np.ndarray:
    try:
        return finite(np.array(values, np.float64).reshape(len(values)))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The function of Pairwise must give one finite number for two samples. {error}") from None
