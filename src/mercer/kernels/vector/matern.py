"""Matérn's kernels, whose functions are as smooth as one chooses."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mercer.checks import check_number, refuse
from mercer.formula.expression import Function
from mercer.kernels.vector.distance import DistanceKernel

_LARGEST_NU = 1000
_LARGEST_CLOSED_FORM = 10.5  # beyond it, the exponential vanishes in float32 while the polynomial still counts
_BESSEL_COST = 400.0  # nanoseconds a value


class Matern(DistanceKernel):
    """k(x, z) = 2^(1−ν) / Γ(ν) · t^ν · K_ν(t), where t = √(2ν) · ‖x − z‖ / σ.

    Parameters
    ----------
    sigma : float or array-like, default=1.0
        One width, or one for each feature.
    nu : float, default=1.5
        The smoothness, which is never learned: up to 1,000, or infinite for the Gaussian. 0.5, 1.5, 2.5, … are fast.

    Examples
    --------
    >>> from mercer.kernels import Matern
    >>> Matern(nu=2.5)([[0.0]], [[0.0], [1.0]]).round(3)
    array([[1.   , 0.524]])
    """

    is_psd = True
    _continuous = ("sigma",)

    def __init__(self, sigma: ArrayLike = 1.0, nu: float = 1.5) -> None:
        self.sigma, self.nu = sigma, nu

    def _check(self) -> None:
        super()._check()
        check_number("nu", self.nu, above=0, infinite=True)
        if _LARGEST_NU < self.nu < math.inf:
            raise refuse("nu", self.nu, f"at most {_LARGEST_NU}, or infinite for the Gaussian limit")

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        nu = float(self.nu)
        if nu == math.inf:
            return np.exp(-0.5 * squared_distance)
        t = np.sqrt(2 * nu * squared_distance)
        if nu % 1 != 0.5 or nu > _LARGEST_CLOSED_FORM:
            cost = nu + _BESSEL_COST * (nu % 1 != 0.5)
            return Function(partial(_matern, nu), partial(_derivative, nu), cost)(t)
        order = int(nu)
        terms = [math.comb(order, k) * 2**k / math.perm(2 * order, k) for k in range(order + 1)]
        polynomial = terms.pop()
        while terms:
            polynomial = polynomial * t + terms.pop()
        return polynomial * np.exp(-t)


def _matern(nu: float, t: np.ndarray) -> np.ndarray:
    """The Matérn function of t. Higher orders come by a recurrence of positive terms, since K_ν itself overflows."""
    steps = math.ceil(nu) - 1
    order, t = nu - steps, np.asarray(t, np.float64)  # the lowest orders vanish in float32 long before the highest
    lower = np.exp(-t) if order == 0.5 else _bessel_term(order, order, t)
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


def _derivative(nu: float, t: np.ndarray) -> np.ndarray:
    return -t * (_matern(nu - 1, t) / (2 * nu - 2) if nu > 1 else _bessel_term(nu, nu - 1, t))


def _bessel_term(nu: float, order: float, t: np.ndarray) -> np.ndarray:
    """2^(1−ν) / Γ(ν) · t^order · K_order(t), and 1 at 0."""
    held = np.clip(t, 1e-140, 1e4)
    return np.where(t > 0, 2 ** (1 - nu) / math.gamma(nu) * held**order * special.kv(order, held), 1.0)
