"""Functions of the Euclidean distance with heavier tails than the Gaussian's."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mercer.backends.cpu.maps import decay
from mercer.backends.cpu.vectors import Vectors
from mercer.checks import check_number, refuse
from mercer.kernels.vector.distance import DistanceKernel

_LARGEST_NU = 1000


def root_decay(squared: np.ndarray) -> np.ndarray:
    """exp(−√squared) in place."""
    return decay(np.negative(np.sqrt(squared, out=squared), out=squared))


def root_decay_slope(squared: np.ndarray) -> np.ndarray:
    root = np.sqrt(squared)
    return np.divide(decay(-root), -2 * root, out=root, where=root > 0)


class Exponential(DistanceKernel):
    """k(x, z) = exp(−‖x − z‖ / 2σ²)"""

    is_psd = True
    _profile_cost = 0.8

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        return root_decay(squared_distance)

    def _widths(self, n_features: int | None = None) -> np.ndarray:
        return np.asarray(2 * super()._widths(n_features) ** 2)

    def _slope(self, squared_distance: np.ndarray) -> np.ndarray:
        return root_decay_slope(squared_distance)

    def _derivative(self, name: str, A: Vectors, B: Vectors, W: np.ndarray) -> Any:
        return super()._derivative(name, A, B, W) * (2 if name == "sigma" else 1)  # the width is σ squared


class RationalQuadratic(DistanceKernel):
    """k(x, z) = (1 + ‖x − z‖² / 2ασ²) ** −α: a mixture of Gaussians, which narrows to one as α grows."""

    is_psd = True
    _continuous = ("sigma", "alpha")

    def __init__(self, sigma: ArrayLike = 1.0, alpha: float = 1.0) -> None:
        self.sigma, self.alpha = sigma, alpha

    @property
    def _profile_cost(self) -> float:
        return 0.8 if self.alpha == 1 else 10.0

    def _check(self) -> None:
        super()._check()
        check_number("alpha", self.alpha, above=0)

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        values, alpha = squared_distance, float(self.alpha)
        if alpha == 1:
            return np.divide(2, np.add(values, 2, out=values), out=values)
        values /= 2 * alpha
        return decay(np.multiply(np.log1p(values, out=values), -alpha, out=values))

    def _slope(self, squared_distance: np.ndarray) -> np.ndarray:
        return self.profile(squared_distance.copy()) / (-2 - squared_distance / self.alpha)

    def _derivative(self, name: str, A: Vectors, B: Vectors, W: np.ndarray) -> Any:
        if name != "alpha":
            return super()._derivative(name, A, B, W)
        squared = A.squared_distances(B)
        ratio = squared / (2 * self.alpha)
        return self.alpha * np.vdot(W * self.profile(squared), ratio / (1 + ratio) - np.log1p(ratio))


class Matern(DistanceKernel):
    """k(x, z) = 2^(1−ν) / Γ(ν) · t^ν · K_ν(t), where t = √(2ν) · ‖x − z‖ / σ.

    ν sets the smoothness, and is never learned. 0.5, 1.5, 2.5, … are fast; infinity gives the Gaussian.
    """

    is_psd = True
    _continuous = ("sigma",)

    def __init__(self, sigma: ArrayLike = 1.0, nu: float = 1.5) -> None:
        self.sigma, self.nu = sigma, nu

    @property
    def _profile_cost(self) -> float:
        return 0.5 if self.nu == math.inf else (0.5 if self.nu % 1 == 0.5 else 400.0) + float(self.nu)

    def _check(self) -> None:
        super()._check()
        check_number("nu", self.nu, above=0, infinite=True)
        if _LARGEST_NU < self.nu < math.inf:
            raise refuse("nu", self.nu, f"at most {_LARGEST_NU}, or infinite for the Gaussian limit")

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        nu = float(self.nu)
        if nu == math.inf:
            return decay(-0.5 * squared_distance)
        squared_distance *= 2 * nu
        return _matern(nu, np.sqrt(squared_distance, out=squared_distance))

    def _slope(self, squared_distance: np.ndarray) -> np.ndarray:
        nu = float(self.nu)
        if nu == math.inf:
            return -0.5 * decay(-0.5 * squared_distance)
        if nu == 0.5:
            return root_decay_slope(squared_distance)
        t = np.sqrt(2 * nu * squared_distance)
        if nu > 1:
            return -nu / (2 * nu - 2) * _matern(nu - 1, t)
        return -nu * _bessel_term(nu, nu - 1, t, at_zero=0.0)


def _matern(nu: float, t: np.ndarray) -> np.ndarray:
    """The Matérn function of t. Higher orders come by a recurrence of positive terms, since K_ν itself overflows."""
    steps = math.ceil(nu) - 1
    order = nu - steps
    if nu > 3:
        t = t.astype(np.float64, copy=False)  # the lowest orders vanish in float32 long before the highest
    lower = decay(-t) if order == 0.5 else _bessel_term(order, order, t)
    if not steps:
        return lower
    upper = (1 + t) * lower if order == 0.5 else _bessel_term(order + 1, order + 1, t)
    for step in range(1, steps):
        lower *= t
        lower *= t
        lower *= 0.25 / ((order + step) * (order + step - 1))
        lower += upper
        lower, upper = upper, lower
    return upper


def _bessel_term(nu: float, order: float, t: np.ndarray, at_zero: float = 1.0) -> np.ndarray:
    """2^(1−ν) / Γ(ν) · t^order · K_order(t)"""
    held = np.clip(t, 1e-140, 1e4, dtype=np.float64)
    values = 2 ** (1 - nu) / math.gamma(nu) * held**order * special.kv(order, held)
    return np.where(t > 0, values, at_zero)
