"""B-spline kernels, which are exactly 0 beyond a finite distance."""

from __future__ import annotations

from functools import cache
from math import comb, factorial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mercer.backends.cpu.coordinates import Coordinates
from mercer.checks import check_flag, check_number, refuse
from mercer.kernels.vector.distance import DistanceKernel
from mercer.runtime.compiled import loop
from mercer.samples import Samples, as_numbers

_LARGEST_DEGREE = 101


class BSpline(DistanceKernel):
    """k(x, z) = Π B((x_i − z_i) / width), where B is the convolution of degree + 1 unit boxes.

    With ``radial=True`` it is B(‖x − z‖ / width), which is positive semi-definite in one dimension only.
    """

    _width_name = "width"
    _continuous = ("width",)

    def __init__(self, degree: int = 3, width: ArrayLike = 1.0, radial: bool = False) -> None:
        self.degree, self.width, self.radial = degree, width, radial

    @property
    def is_psd(self) -> bool:
        return not self.radial

    @property
    def _profile_cost(self) -> float:
        return 0.4 if self.degree == 3 else 2.0 + self.degree

    def _check(self) -> None:
        super()._check()
        check_number("degree", self.degree, least=1, most=_LARGEST_DEGREE, whole=True)
        if self.degree % 2 == 0:
            raise refuse("degree", self.degree, "odd: a B-spline of even degree is not positive semi-definite")
        check_flag("radial", self.radial)

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        return self._spline(np.sqrt(squared_distance, out=squared_distance))

    def _spline(self, t: np.ndarray, slope: bool = False) -> np.ndarray:
        """B(|t|), or its derivative."""
        column = t.reshape(1, -1)
        return self._product(np.zeros((1, 1), t.dtype), column, slope).reshape(t.shape)

    def _product(self, rows: np.ndarray, columns: np.ndarray, slope: bool = False) -> np.ndarray:
        out = np.ones((len(rows), columns.shape[1]), rows.dtype)
        if self.degree == 3 and not slope:
            _cubic_product(rows, columns, np.array([0, 1, 2, 4, 1 / 6], rows.dtype), out)
        else:
            _piecewise_product(rows, columns, _pieces(int(self.degree), slope), out)
        return out

    def _slope(self, squared_distance: np.ndarray) -> np.ndarray:
        root = np.sqrt(squared_distance)
        return np.divide(self._spline(root, slope=True), 2 * root, out=root, where=root > 0)

    def _prepare(self, X: Samples, like: Any = None) -> Any:
        if self.radial:
            return super()._prepare(X, like)
        X = as_numbers(X)
        points = Coordinates.of(X, like, self._widths(X.shape[1]), dense=True)
        points.cost = self._profile_cost * X.shape[1]
        return points

    def _block(self, A: Any, B: Any) -> np.ndarray:
        return super()._block(A, B) if self.radial else self._product(A.values, np.ascontiguousarray(B.values.T))

    def _diag(self, A: Any) -> np.ndarray:
        return super()._diag(A) if self.radial else A.filled(self._spline(np.zeros(1))[0] ** A.values.shape[1])

    def _derivative(self, name: str, A: Any, B: Any, W: np.ndarray) -> Any:
        if self.radial:
            return super()._derivative(name, A, B, W)
        weights, by_feature = W * self._block(A, B), []
        for a, b in zip(A.values.T, B.values.T, strict=True):
            t = np.abs(a[:, None] - b)
            factor = self._spline(t)
            np.divide(t * self._spline(t, slope=True), factor, out=factor, where=factor > 0)
            by_feature.append(-np.vdot(weights, factor))
        return by_feature if np.ndim(self.width) else sum(by_feature)


@cache
def _pieces(degree: int, slope: bool) -> np.ndarray:
    """Row p holds B on [p, p + 1] as a polynomial in p + 1 − t, highest power first. The last row is 0.

    The sums alternate and cancel, so they are taken in integers.
    """
    reach = (degree + 1) // 2
    table = np.zeros((reach + 1, degree + 1))
    for piece, power in np.ndindex(reach, degree + 1):
        knots = reach - piece
        total = sum((-1) ** k * comb(degree + 1, k) * (knots - 1 - k) ** (degree - power) for k in range(knots))
        table[piece, degree - power] = total * comb(degree, power) / factorial(degree)
    return table[:, :-1] * np.arange(-degree, 0) if slope else table


@loop
def _piecewise_product(rows: np.ndarray, columns: np.ndarray, pieces: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.shape[0]):
        for feature in range(rows.shape[1]):
            for j in range(out.shape[1]):
                t = min(abs(rows[i, feature] - columns[feature, j]), len(pieces) - 1.0)
                piece, value = int(t), 0.0
                for k in range(pieces.shape[1]):
                    value = value * (piece + 1 - t) + pieces[piece, k]
                out[i, j] *= value


@loop
def _cubic_product(rows: np.ndarray, columns: np.ndarray, constants: np.ndarray, out: np.ndarray) -> None:
    """The usual degree needs no table, and so vectorises. The constants come in the precision of the points."""
    zero, one, two, four, sixth = constants[0], constants[1], constants[2], constants[3], constants[4]
    for i in range(out.shape[0]):
        for feature in range(rows.shape[1]):
            own = rows[i, feature]
            for j in range(out.shape[1]):
                t = abs(own - columns[feature, j])
                outer = two - t if t < two else zero
                inner = one - t if t < one else zero
                out[i, j] *= sixth * (outer * outer * outer - four * inner * inner * inner)
