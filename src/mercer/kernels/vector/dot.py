"""Kernels that are a function of the dot product."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
from scipy import sparse

from mercer.checks import check_number
from mercer.formula.expression import Node
from mercer.formula.leaves import Dot
from mercer.formula.views import Mapped
from mercer.kernels.vector.profile import ProfileKernel
from mercer.samples import Samples, as_dense, as_numbers


class DotKernel(ProfileKernel):
    """The base of kernels k(x, z) = profile(⟨x, z⟩).

    A subclass writes `profile` in plain NumPy, and stores any parameters under their own names. If the profile is
    made of ufuncs and operators, it runs as fast as a built-in kernel and has exact gradients.

    Examples
    --------
    >>> from mercer.kernels import DotKernel
    >>> class Vovk(DotKernel):
    ...     def profile(self, dot):
    ...         return 1 / (1 - dot)
    >>> Vovk()([[0.5]], [[0.0], [1.0]])
    array([[1., 2.]])
    """

    @abstractmethod
    def profile(self, dot: np.ndarray) -> np.ndarray:
        """The kernel's value for each entry of an array.

        Parameters
        ----------
        dot : ndarray
            Dot products, in either precision. It may be overwritten.
        """

    def _formula(self) -> Node:
        return self._profiled(Dot())


class Linear(DotKernel):
    """k(x, z) = ⟨x, z⟩

    Examples
    --------
    >>> from mercer.kernels import Linear
    >>> Linear()([[1, 2]], [[3, 4]])
    array([[11.]])
    """

    @property
    def is_psd(self) -> bool:
        return True

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return dot


class Cosine(DotKernel):
    """k(x, z) = ⟨x, z⟩ / ‖x‖‖z‖, and 0 for a zero vector.

    Examples
    --------
    >>> from mercer.kernels import Cosine
    >>> Cosine()([[1, 0]], [[3, 4], [0, 0]])
    array([[0.6, 0. ]])
    """

    is_psd = True

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return dot

    def _formula(self) -> Node:
        return self._profiled(Dot().through((Mapped(unit_rows, _pull_back_unit_rows),)))


def unit_rows(X: Samples) -> Samples:
    """Rows scaled to length 1, by way of their largest entry so that no square overflows or vanishes."""
    X = sparse.csr_array(as_numbers(X)) if sparse.issparse(X) else as_numbers(X)
    X = _divide_rows(X, as_dense(abs(X).max(axis=1)).ravel())
    return _divide_rows(X, np.sqrt((X * X).sum(axis=1)))


def _pull_back_unit_rows(rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Only a move across a row changes its direction, and the less the longer it is."""
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    lengths = np.where(lengths > 0, lengths, np.inf)
    return (slopes - np.sum(slopes * rows, axis=-1, keepdims=True) * rows / lengths**2) / lengths


def _divide_rows(X: Samples, divisors: np.ndarray) -> Samples:
    divisors = np.where(divisors > 0, divisors, 1)
    if sparse.issparse(X):
        return sparse.csr_array((X.data / np.repeat(divisors, np.diff(X.indptr)), X.indices, X.indptr), X.shape)
    return X / divisors[:, None]


class Polynomial(DotKernel):
    """k(x, z) = (gamma · ⟨x, z⟩ + coef0) ** degree

    Parameters
    ----------
    degree : float, default=3
        Only a whole number is sure to give a positive semi-definite kernel.
    coef0 : float, default=0.0
        At 0 the kernel is homogeneous, and below 0 it is indefinite.
    gamma : float, default=1.0
        The scale of the dot product.

    Examples
    --------
    >>> from mercer.kernels import Polynomial
    >>> Polynomial(degree=2, coef0=1)([[1, 2]], [[3, 4]])
    array([[144.]])
    """

    _continuous = ("coef0", "gamma")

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
        return (dot * self.gamma + self.coef0) ** self.degree


class Sigmoid(DotKernel):
    """k(x, z) = tanh(gamma · ⟨x, z⟩ + coef0), which is indefinite.

    Parameters
    ----------
    gamma : float, default=1.0
        The scale of the dot product.
    coef0 : float, default=0.0
        Its offset.

    Examples
    --------
    >>> from mercer.kernels import Sigmoid
    >>> Sigmoid(gamma=0.1)([[1, 2]], [[3, 4]]).round(3)
    array([[0.8]])
    """

    _continuous = ("gamma", "coef0")

    def __init__(self, gamma: float = 1.0, coef0: float = 0.0) -> None:
        self.gamma, self.coef0 = gamma, coef0

    def _check(self) -> None:
        check_number("gamma", self.gamma, least=0)
        check_number("coef0", self.coef0)

    def profile(self, dot: np.ndarray) -> np.ndarray:
        return np.tanh(dot * self.gamma + self.coef0)
