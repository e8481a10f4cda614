"""B-splines of the gaps between coordinates. B is the convolution of degree + 1 unit boxes."""

from functools import cache
from math import comb, factorial

import numpy as np

from mercer.runtime.compiled import loop


def spline_products(degree: int, rows: np.ndarray, columns: np.ndarray, derivative: bool = False) -> np.ndarray:
    """Π B(|rows[i, f] − columns[f, j]|) over the features f; with `derivative`, B′ takes the place of B."""
    out = np.ones((len(rows), columns.shape[1]), rows.dtype)
    if degree == 3 and not derivative:
        _cubic_product(rows, columns, np.array([0, 1, 2, 4, 1 / 6], rows.dtype), out)
    else:
        _piecewise_product(rows, columns, _pieces(degree, derivative), out)
    return out


def spline(degree: int, t: np.ndarray, derivative: bool = False) -> np.ndarray:
    """B(|t|), or its derivative."""
    return spline_products(degree, np.zeros((1, 1), t.dtype), t.reshape(1, -1), derivative).reshape(t.shape)


def spline_cost(degree: int) -> float:
    """Roughly the nanoseconds for one factor."""
    return 0.4 if degree == 3 else 2.0 + degree


@cache
def _pieces(degree: int, derivative: bool) -> np.ndarray:
    """Row p holds B on [p, p + 1] as a polynomial in p + 1 − t, highest power first. The last row is 0.

    The sums alternate and cancel, so they are taken in integers.
    """
    reach = (degree + 1) // 2
    table = np.zeros((reach + 1, degree + 1))
    for piece, power in np.ndindex(reach, degree + 1):
        knots = reach - piece
        total = sum((-1) ** k * comb(degree + 1, k) * (knots - 1 - k) ** (degree - power) for k in range(knots))
        table[piece, degree - power] = total * comb(degree, power) / factorial(degree)
    return table[:, :-1] * np.arange(-degree, 0) if derivative else table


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
