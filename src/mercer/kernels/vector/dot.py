"""Kernels that are a function of the dot product."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import sparse

from mercer.backends.cpu import patches
from mercer.backends.cpu.maps import affine_power
from mercer.backends.cpu.vectors import Vectors, check_width
from mercer.checks import check_number
from mercer.kernels.base import Fused, Kernel
from mercer.samples import Samples, as_dense, as_numbers


class DotKernel(Kernel):
    """k(x, z) = profile(⟨x, z⟩). A subclass writes `profile`, and stores any parameters under their own names."""

    _profile_cost = 3.0
    """Roughly the nanoseconds that `profile` takes for one value."""

    @abstractmethod
    def profile(self, dot: np.ndarray) -> np.ndarray:
        """The kernel's value for each entry of an array of dot products, which it may overwrite."""

    def _prepare(self, X: Samples, like: Vectors | None = None) -> Vectors:
        points = Vectors.of(check_width(as_numbers(X), like), like)
        points.cost += self._profile_cost
        return points

    def _block(self, A: Vectors, B: Vectors) -> np.ndarray:
        if fused := self._fused(A, B):
            return fused.fill(A, B, np.empty((len(A), len(B)), np.float32))
        return applied(self.profile, A.products(B))

    def _diag(self, A: Vectors) -> np.ndarray:
        return finite(applied(self.profile, 2 * A.half_norms))


def applied(profile: Any, values: np.ndarray) -> np.ndarray:
    """Call a function that a user may have written, and hold it to the shape and precision of its argument."""
    result = np.require(profile(values), values.dtype, ["C", "W", "E"])
    if result.shape != values.shape:
        raise ValueError(
            f"A kernel's function must work elementwise: given shape {values.shape}, it returned {result.shape}."
        )
    return result


def finite(values: np.ndarray) -> np.ndarray:
    """Refuse NaN and infinity. In float32 they pass, since the engine sees them and goes back to float64."""
    if values.dtype == np.float64 and not np.isfinite(values).all():
        raise ValueError(
            "The kernel gives NaN or infinity on this input. Scale the features if its values overflow; "
            "a function of your own must be defined everywhere, also at 0."
        )
    return values


def power(values: np.ndarray, exponent: float, slope: float = 1.0, offset: float = 0.0) -> np.ndarray:
    """(slope · values + offset) ** exponent in place."""
    if exponent % 1 and values.size and slope * values.min() + offset < 0:
        raise ValueError(f"The kernel raises a negative value to the power {exponent}. Use a whole number.")
    return affine_power(values, slope, offset, exponent)


def power_slope(base: np.ndarray, exponent: float) -> np.ndarray:
    """The derivative of base ** exponent, overwriting `base`. Where it is infinite, 0 stands in."""
    if exponent < 1:
        np.power(base, exponent - 1.0, out=base, where=base != 0)
        return exponent * base
    return exponent * power(base, exponent - 1)


class Linear(DotKernel):
    """k(x, z) = ⟨x, z⟩"""

    _profile_cost = 0.0

    @property
    def is_psd(self) -> bool:
        return True

    @property
    def _linear(self) -> bool:
        return type(self).profile is Linear.profile

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return dot

    def _squared_metric(self, A: Vectors, B: Vectors) -> np.ndarray:
        return A.squared_distances(B) if self._linear else super()._squared_metric(A, B)


class Cosine(DotKernel):
    """k(x, z) = ⟨x, z⟩ / ‖x‖‖z‖, and 0 for a zero vector."""

    is_psd = True
    _profile_cost = 0.0

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return dot

    def _prepare(self, X: Samples, like: Vectors | None = None) -> Vectors:
        return super()._prepare(unit_rows(as_numbers(X)), like)

    def _squared_metric(self, A: Vectors, B: Vectors) -> np.ndarray:
        return A.squared_distances(B)


def unit_rows(X: Samples) -> Samples:
    """Rows scaled to length 1, by way of their largest entry so that no square overflows or vanishes."""
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    X = _divide_rows(X, as_dense(abs(X).max(axis=1)).ravel())
    return _divide_rows(X, np.sqrt((X * X).sum(axis=1)))


def _divide_rows(X: Samples, divisors: np.ndarray) -> Samples:
    divisors = np.where(divisors > 0, divisors, 1)
    if sparse.issparse(X):
        return sparse.csr_array((X.data / np.repeat(divisors, np.diff(X.indptr)), X.indices, X.indptr), X.shape)
    return X / divisors[:, None]


class CentredLinear(Linear):
    """⟨x − centre, z − centre⟩

    Machines that ignore a shift of the origin use it in place of `Linear`, whose values an offset would drown.
    """

    def __init__(self, centre: np.ndarray) -> None:
        self.centre = centre

    @classmethod
    def around(cls, X: Samples) -> CentredLinear:
        """Centred on the mean in the columns that hold no zero. The others have no offset, and may stay sparse."""
        filled = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0] if sparse.issparse(X) else X.all(axis=0)
        return cls(np.where(filled, np.ravel(X.sum(axis=0, dtype=np.float64)) / X.shape[0], 0.0))

    def _prepare(self, X: Samples, like: Vectors | None = None) -> Vectors:
        return Vectors.of(self.shifted(X), like)

    def shifted(self, X: Samples) -> Samples:
        X = as_numbers(X)
        if not sparse.issparse(X):
            return X - self.centre
        return as_numbers(X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(self.centre[None]))


class Polynomial(DotKernel):
    """k(x, z) = (gamma · ⟨x, z⟩ + coef0) ** degree

    It is homogeneous when `coef0` is 0, and indefinite when `coef0` is negative.
    """

    _continuous = ("coef0", "gamma")
    _profile_cost = 0.0

    def __init__(self, degree: float = 3, coef0: float = 0.0, gamma: float = 1.0) -> None:
        self.degree, self.coef0, self.gamma = degree, coef0, gamma

    @property
    def is_psd(self) -> bool:
        return bool(self.coef0 >= 0 and self.degree % 1 == 0)

    def _check(self) -> None:
        check_number("degree", self.degree, least=0)
        check_number("coef0", self.coef0)
        check_number("gamma", self.gamma, least=0)

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return power(dot, self.degree, self.gamma, self.coef0)

    def _fused(self, A: Vectors, B: Vectors) -> Fused | None:
        if self.degree not in patches.DEGREES or type(self).profile is not Polynomial.profile:
            return None
        return patches.fused(patches.Formula(self.gamma, 0, self.coef0, int(self.degree)), A, B)

    def _derivative(self, name: str, A: Vectors, B: Vectors, W: np.ndarray) -> Any:
        dot = A.products(B)
        inner = self.gamma * dot if name == "gamma" else self.coef0
        return np.vdot(W * inner, power_slope(self.gamma * dot + self.coef0, self.degree))


class Sigmoid(DotKernel):
    """k(x, z) = tanh(gamma · ⟨x, z⟩ + coef0), which is indefinite."""

    _continuous = ("gamma", "coef0")

    def __init__(self, gamma: float = 1.0, coef0: float = 0.0) -> None:
        self.gamma, self.coef0 = gamma, coef0

    def _check(self) -> None:
        check_number("gamma", self.gamma, least=0)
        check_number("coef0", self.coef0)

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return np.tanh(affine_power(dot, self.gamma, self.coef0, 1), out=dot)

    def _derivative(self, name: str, A: Vectors, B: Vectors, W: np.ndarray) -> Any:
        dot = A.products(B)
        inner = self.gamma * dot if name == "gamma" else self.coef0
        return np.vdot(W * inner, 1 - self.profile(dot) ** 2)
