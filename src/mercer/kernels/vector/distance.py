"""Kernels that are a function of the Euclidean distance."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mercer.checks import refuse
from mercer.formula.expression import Node, as_node
from mercer.formula.leaves import SquaredDistance
from mercer.kernels.base import Learnable
from mercer.kernels.vector.profile import ProfileKernel


def check_widths(name: str, value: Any) -> None:
    """A width is one positive number, or one for each feature."""
    try:
        widths = np.asarray(value)
    except ValueError:  # ragged
        widths = np.empty(0)
    if widths.dtype.kind not in "fiu" or widths.ndim > 1 or not widths.size or not (widths > 0).all():
        raise refuse(name, value, "a positive number, or one for each feature")


class DistanceKernel(ProfileKernel):
    """The base of kernels k(x, z) = profile(‖(x − z) / sigma‖²).

    A subclass writes `profile` in plain NumPy, and stores any further parameters under their own names. If the
    profile is made of ufuncs and operators, it runs as fast as a built-in kernel and has exact gradients.

    Parameters
    ----------
    sigma : float or array-like, default=1.0
        One width, or one for each feature.

    Examples
    --------
    >>> from mercer.kernels import DistanceKernel
    >>> class Cauchy(DistanceKernel):
    ...     is_psd = True
    ...
    ...     def profile(self, squared_distance):
    ...         return 1 / (1 + squared_distance)
    >>> Cauchy(sigma=2)([[0.0]], [[0.0], [2.0], [4.0]])
    array([[1. , 0.5, 0.2]])
    """

    sigma: Any = 1.0
    _width_name: ClassVar[str] = "sigma"
    _linear = False  # known without tracing, which would add a tenth to a small fit

    def __init__(self, sigma: ArrayLike = 1.0) -> None:
        self.sigma = sigma

    @abstractmethod
    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        """The kernel's value for each entry of an array.

        Parameters
        ----------
        squared_distance : ndarray
            In units of the width, and in either precision. It may be overwritten.
        """

    def _check(self) -> None:
        check_widths(self._width_name, getattr(self, self._width_name))

    @property
    def _width(self) -> Node:
        return as_node(self._learned.get(self._width_name, getattr(self, self._width_name)))

    def _formula(self) -> Node:
        return self._profiled(SquaredDistance(**{self._width_name: self._width}))

    def _learnable(self) -> list[Learnable]:
        name = self._width_name
        others = [entry for entry in super()._learnable() if entry.name != name]
        return [Learnable(name, self, name), *others] if name in self.get_params() else others


class Gaussian(DistanceKernel):
    """k(x, z) = exp(−‖x − z‖² / 2σ²)

    Parameters
    ----------
    sigma : float or array-like, default=1.0
        One width, or one for each feature. scikit-learn's ``gamma`` is 1 / 2σ².

    Examples
    --------
    >>> from mercer.kernels import Gaussian
    >>> Gaussian(sigma=2)([[0.0]], [[0.0], [2.0]]).round(3)
    array([[1.   , 0.607]])
    """

    is_psd = True

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * squared_distance)
