"""Scalar functions applied to a tile in place, written so that they vectorise. NumPy's are several times slower."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.polynomial.chebyshev import chebpts1

from mercer.runtime.compiled import loop

# 2^t = 2^round(t) · 2^rest. Adding ROUNDER leaves round(t) in the low bits, from where a shift makes it an exponent.
LOG2E = math.log2(math.e)
ROUNDER_32, _ROUNDER_64 = 1.5 * 2**23 + 127, 1.5 * 2**52 + 1023
# 2^rest ≈ 1 + rest · series, to 3e-7. No node of the fit is 0, as there are six.
_FIT_32 = Chebyshev.fit(_NODES := chebpts1(6) / 2, (np.exp2(_NODES) - 1) / _NODES, 4).convert(kind=Polynomial)
SERIES_32 = tuple(np.float32(term) for term in _FIT_32.coef)
_SERIES_64 = tuple(math.log(2) ** power / math.factorial(power) for power in range(12, -1, -1))
# The least exponents: a product of two values must not be subnormal, which processors handle slowly.
LEAST_32, _LEAST_64 = -60.0, -500.0


@loop
def _exp_32(tile: np.ndarray, by_row: np.ndarray, by_column: np.ndarray) -> None:
    scale, least, rounder = np.float32(LOG2E), np.float32(LEAST_32), np.float32(ROUNDER_32)
    c1, c2, c3, c4, c5 = SERIES_32
    for i in range(tile.shape[0]):
        offset = by_row[i] * scale
        for j in range(tile.shape[1]):
            t = (tile[i, j] - by_column[j]) * scale - offset
            t = t if t > least else least
            shifted = np.float32(t + rounder)
            rest = t - (shifted - rounder)
            power, square = np.int32(shifted.view(np.int32) << 23).view(np.float32), rest * rest
            tile[i, j] = (((c5 * rest + c4) * square + (c3 * rest + c2)) * square + c1 * rest) * power + power


@loop
def _exp_64(tile: np.ndarray, by_row: np.ndarray, by_column: np.ndarray) -> None:
    for i in range(tile.shape[0]):
        offset = by_row[i]
        for j in range(tile.shape[1]):
            t = (tile[i, j] - offset - by_column[j]) * LOG2E
            t = t if t < 0.0 else 0.0
            shifted = np.float64(t + _ROUNDER_64)
            rest = t - (shifted - _ROUNDER_64)
            square = rest * rest
            # Even and odd terms apart: two short chains of multiply-adds overlap where one long chain waits.
            even, odd = _SERIES_64[0], _SERIES_64[1]
            for k in range(2, len(_SERIES_64) - 1, 2):
                even = even * square + _SERIES_64[k]
                odd = odd * square + _SERIES_64[k + 1]
            value = (even * rest + odd) * rest + 1.0
            value *= np.int64(shifted.view(np.int64) << 52).view(np.float64)
            tile[i, j] = value if t > _LEAST_64 else 0.0


def decay(tile: np.ndarray, by_row: np.ndarray | None = None, by_column: np.ndarray | None = None) -> np.ndarray:
    """exp(tile − by_row − by_column) in place, for exponents that are at most 0. `tile` is C-ordered."""
    grid = tile if tile.ndim == 2 else tile.reshape(1, -1)
    if by_row is None or by_column is None:
        by_row, by_column = np.zeros(grid.shape[0], tile.dtype), np.zeros(grid.shape[1], tile.dtype)
    (_exp_32 if tile.dtype == np.float32 else _exp_64)(grid, by_row, by_column)
    return tile


@loop
def _small_power(values: np.ndarray, slope: float, offset: float, one: float, degree: int) -> None:
    for i in range(len(values)):
        base = slope * values[i] + offset
        square = base * base
        values[i] = (
            (base if degree & 1 else one) * (square if degree & 2 else one) * (square * square if degree & 4 else one)
        )


def affine_power(tile: np.ndarray, slope: float, offset: float, degree: float) -> np.ndarray:
    """(slope · tile + offset) ** degree in place. `tile` is C-ordered."""
    number = tile.dtype.type
    if degree in range(8):
        _small_power(tile.reshape(-1), number(slope), number(offset), number(1), int(degree))
        return tile
    return np.power(number(slope) * tile + number(offset), number(degree), out=tile)
