"""Kernels that are a function of the Euclidean distance."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mercer.backends.cpu import patches
from mercer.backends.cpu.maps import LOG2E, decay
from mercer.backends.cpu.vectors import Vectors, check_width
from mercer.checks import refuse
from mercer.kernels.base import Fused, Kernel, Learnable
from mercer.kernels.vector.dot import applied, finite
from mercer.samples import Samples, as_numbers


def as_widths(name: str, value: Any, n_features: int | None = None) -> np.ndarray:
    """A checked width: one positive number, or one for each feature."""
    try:
        widths = np.asarray(value)
    except ValueError:  # ragged
        widths = np.empty(0)
    if widths.dtype.kind not in "fiu" or widths.ndim > 1 or not widths.size or not (widths > 0).all():
        raise refuse(name, value, "a positive number, or one for each feature")
    if widths.ndim and n_features not in (None, len(widths)):
        raise ValueError(f"{name} has {len(widths)} entries, but the data has {n_features} features.")
    return widths.astype(np.float64)


class DistanceKernel(Kernel):
    """k(x, z) = profile(‖(x − z) / sigma‖²), where `sigma` is one width or one for each feature.

    A subclass writes `profile`, and stores any further parameters under their own names.
    """

    sigma: ArrayLike = 1.0
    _width_name: ClassVar[str] = "sigma"

    def __init__(self, sigma: ArrayLike = 1.0) -> None:
        self.sigma = sigma

    @abstractmethod
    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        """The kernel's value for each entry of an array of scaled squared distances, which it may overwrite."""

    @property
    def _profile_cost(self) -> float:
        """Roughly the nanoseconds that `profile` takes for one value."""
        return 3.0

    def _check(self) -> None:
        self._widths()

    def _widths(self, n_features: int | None = None) -> np.ndarray:
        """What the features are divided by."""
        return as_widths(self._width_name, getattr(self, self._width_name), n_features)

    def _prepare(self, X: Samples, like: Vectors | None = None) -> Vectors:
        X = check_width(as_numbers(X), like)
        points = Vectors.of(X, like, self._widths(X.shape[1]))
        points.cost += self._profile_cost
        return points

    def _block(self, A: Vectors, B: Vectors) -> np.ndarray:
        return applied(self.profile, A.squared_distances(B))

    def _diag(self, A: Vectors) -> np.ndarray:
        return finite(applied(self.profile, np.zeros_like(A.half_norms)))

    def _learnable(self) -> list[Learnable]:
        name = self._width_name
        others = [entry for entry in super()._learnable() if entry.name != name]
        return [Learnable(name, self, name), *others] if name in self.get_params() else others

    def _slope(self, squared_distance: np.ndarray) -> np.ndarray:
        """The derivative of `profile`, leaving its argument intact. Any finite value will do at 0."""
        step = 1e-5 * squared_distance
        rise = applied(self.profile, squared_distance + step) - applied(self.profile, squared_distance - step)
        return np.divide(rise, 2 * step, out=np.zeros_like(rise), where=step > 0)

    def _derivative(self, name: str, A: Vectors, B: Vectors, W: np.ndarray) -> Any:
        if name != self._width_name:
            return super()._derivative(name, A, B, W)
        squared = A.squared_distances(B)
        weights = W * self._slope(squared)
        if self._widths().ndim == 0:
            return -2 * np.vdot(weights, squared)
        weights[squared == 0] = 0  # they add nothing, but would cancel inexactly below
        a, b = A.matrix(), B.matrix()
        spread = weights.sum(axis=1) @ (a * a) + weights.sum(axis=0) @ (b * b) - 2 * (a * (weights @ b)).sum(axis=0)
        return -2 * spread


class Gaussian(DistanceKernel):
    """k(x, z) = exp(−‖x − z‖² / 2σ²). scikit-learn's ``gamma`` is 1 / 2σ²."""

    is_psd = True
    _profile_cost = 0.0

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        squared_distance *= -0.5
        return decay(squared_distance)

    def _block(self, A: Vectors, B: Vectors) -> np.ndarray:
        if not self._from_products(A, B):
            return super()._block(A, B)
        if fused := self._fused(A, B):
            return fused.fill(A, B, np.empty((len(A), len(B)), np.float32))
        return decay(A.products(B), A.half_norms, B.half_norms)

    def _fused(self, A: Vectors, B: Vectors) -> Fused | None:
        return patches.fused(patches.Formula(LOG2E, -LOG2E, 0, 0), A, B) if self._from_products(A, B) else None

    def _from_products(self, A: Vectors, B: Vectors) -> bool:
        """Near the centre, the rounding of ⟨x, z⟩ − ‖x‖²/2 − ‖z‖²/2 is harmless and one pass does it all."""
        return min(A.reach, B.reach) < 1e4 and type(self).profile is Gaussian.profile

    def _slope(self, squared_distance: np.ndarray) -> np.ndarray:
        if type(self).profile is not Gaussian.profile:
            return super()._slope(squared_distance)
        return -0.5 * decay(-0.5 * squared_distance)

    def _squared_metric(self, A: Vectors, B: Vectors) -> np.ndarray:
        if type(self).profile is not Gaussian.profile:
            return super()._squared_metric(A, B)
        return -2 * np.expm1(-0.5 * A.squared_distances(B))
