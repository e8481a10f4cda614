"""B-spline kernels, which are exactly 0 beyond a finite distance."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mercer.backends.cpu.coordinates import Coordinates
from mercer.backends.cpu.splines import spline, spline_cost, spline_products
from mercer.checks import check_flag, check_number, refuse
from mercer.formula.expression import Function, Node
from mercer.formula.opaque import Opaque
from mercer.kernels.vector.distance import DistanceKernel
from mercer.samples import Samples, as_numbers

_LARGEST_DEGREE = 101


class BSpline(DistanceKernel):
    """k(x, z) = Π B((x_i − z_i) / width), where B is the convolution of degree + 1 unit boxes.

    Parameters
    ----------
    degree : int, default=3
        Odd, and at most 101.
    width : float or array-like, default=1.0
        One width, or one for each feature. The kernel is 0 beyond (degree + 1) / 2 widths.
    radial : bool, default=False
        Take B(‖x − z‖ / width), which is positive semi-definite in one dimension only.

    Examples
    --------
    >>> from mercer.kernels import BSpline
    >>> BSpline(degree=1)([[0.0]], [[0.0], [0.5], [2.0]])
    array([[1. , 0.5, 0. ]])
    """

    _width_name = "width"
    _continuous = ("width",)

    def __init__(self, degree: int = 3, width: ArrayLike = 1.0, radial: bool = False) -> None:
        self.degree, self.width, self.radial = degree, width, radial

    @property
    def is_psd(self) -> bool:
        return not self.radial

    def _check(self) -> None:
        super()._check()
        check_number("degree", self.degree, least=1, most=_LARGEST_DEGREE, whole=True)
        if self.degree % 2 == 0:
            raise refuse("degree", self.degree, "odd: a B-spline of even degree is not positive semi-definite")
        check_flag("radial", self.radial)

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        values = partial(spline, int(self.degree))
        return Function(values, partial(values, derivative=True), spline_cost(self.degree))(np.sqrt(squared_distance))

    def _formula(self) -> Node:
        return super()._formula() if self.radial else _SplineProduct(int(self.degree), self._width)


class _SplineProduct(Opaque):
    stationary, least = True, 0.0

    def __init__(self, degree: int, width: Any) -> None:
        super().__init__(width=width)
        self.degree = degree

    def prepare(self, X: Samples, like: Coordinates | None = None) -> Coordinates:
        X = as_numbers(X)
        rows = Coordinates.of(X, like, self.parameters(X.shape[1])[0], dense=True)
        rows.cost = spline_cost(self.degree) * X.shape[1]
        return rows

    def tile(self, A: Coordinates, B: Coordinates) -> np.ndarray:
        return spline_products(self.degree, A.values, np.ascontiguousarray(B.values.T))

    def diagonal(self, A: Coordinates) -> np.ndarray:
        return spline(self.degree, np.zeros(1)) ** A.values.shape[1]

    def gradient(self, A: Coordinates, B: Coordinates, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        weights, widths, by_feature = weights * tile, self.operands[0].value, []
        for a, b in zip(A.values.T, B.values.T, strict=True):
            t = np.abs(a[:, None] - b)
            factor = spline(self.degree, t)
            np.divide(t * spline(self.degree, t, derivative=True), factor, out=factor, where=factor > 0)
            by_feature.append(-np.vdot(weights, factor))
        return [np.divide(by_feature if np.ndim(widths) else sum(by_feature), widths)]
