"""Kernels that are a function of the dot product."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import sparse

from mercer.checks import check_number
from mercer.kernels.base import Kernel
from mercer.kernels.maps import affine_power
from mercer.kernels.samples import Samples, as_numbers
from mercer.kernels.vectors import Vectors, check_width


class DotKernel(Kernel):
    """k(x, z) = profile(⟨x, z⟩). A subclass writes `profile`, and stores any parameters under their own names."""

    @abstractmethod
    def profile(self, dot: np.ndarray) -> np.ndarray:
        """The kernel's value for each entry of an array of dot products, which it may overwrite."""

    def _prepare(self, X: Samples, like: Vectors | None = None) -> Vectors:
        return Vectors.of(check_width(as_numbers(X), like), like)

    def _block(self, A: Vectors, B: Vectors) -> np.ndarray:
        return applied(self.profile, A.products(B))

    def _diag(self, A: Vectors) -> np.ndarray:
        return applied(self.profile, 2 * A.half_norms)


def applied(profile: Any, values: np.ndarray) -> np.ndarray:
    """Call a function that a user may have written, and hold it to the shape and precision of its argument."""
    result = np.require(profile(values), values.dtype, "CWE")
    if result.shape != values.shape:
        raise ValueError(
            f"A kernel's function must work elementwise: given shape {values.shape}, it returned {result.shape}."
        )
    return result


class Linear(DotKernel):
    """k(x, z) = ⟨x, z⟩"""

    @property
    def is_psd(self) -> bool:
        return True

    @property
    def _linear(self) -> bool:
        return type(self).profile is Linear.profile

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return dot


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

    def __init__(self, degree: float = 3, coef0: float = 0.0, gamma: float = 1.0) -> None:
        self.degree, self.coef0, self.gamma = degree, coef0, gamma

    @property
    def is_psd(self) -> bool:
        return bool(self.coef0 >= 0 and self.degree == int(self.degree))

    def _check(self) -> None:
        check_number("degree", self.degree, least=0)
        check_number("coef0", self.coef0)
        check_number("gamma", self.gamma, least=0)

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return affine_power(dot, self.gamma, self.coef0, self.degree)

    def _derivative(self, name: str, A: Vectors, B: Vectors, W: np.ndarray) -> Any:
        dot = A.products(B)
        inner = self.gamma * dot if name == "gamma" else self.coef0
        return self.degree * np.vdot(W * inner, affine_power(dot, self.gamma, self.coef0, max(self.degree - 1, 0)))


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
