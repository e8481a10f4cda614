"""A few LAPACK routines that let other threads run, as SciPy's wrappers do not.

Matrices are float64 or float32 and in C order, and triangular ones are lower. LAPACK sees their transposes.
"""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from mercer.arrays import library_routine
from mercer.runtime.compiled import loop


@cache
def _routine(library: str, name: str, n_arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(library: str, name: str, *arguments: Any) -> None:
    def pointer(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            assert value.flags.c_contiguous and value.flags.writeable
            return value.ctypes
        return value if isinstance(value, bytes) else ctypes.byref(_SCALARS[type(value)](value))

    _routine(library, name, len(arguments))(*map(pointer, arguments))


_SCALARS: dict[type, Any] = {int: ctypes.c_int, np.float64: ctypes.c_double, np.float32: ctypes.c_float}
_PREFIXES = {np.dtype(np.float64): "d", np.dtype(np.float32): "s"}
_MIRRORED = 32  # rows at a time, whose columns then stay in the cache


def _in_place(name: str, matrix: np.ndarray, *flags: bytes) -> bool:
    assert matrix.shape == (len(matrix),) * 2
    status = np.zeros(1, np.intc)
    _call("lapack", _PREFIXES[matrix.dtype] + name, b"U", *flags, len(matrix), matrix, len(matrix), status)
    return not status[0]


@library_routine
def factorise(matrix: np.ndarray) -> bool:
    """Overwrite the lower triangle with its Cholesky factor. False if the matrix is not positive definite."""
    return _in_place("potrf", matrix)


@library_routine
def invert(factor: np.ndarray) -> np.ndarray:
    """The whole symmetric matrix (L L')⁻¹. The factor is overwritten."""
    _in_place("potri", factor)
    _mirror(factor)
    return factor


@library_routine
def add_outer_products(symmetric: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """symmetric + rows' diag(weights) rows, in the place of the first. By sign, that is two symmetric products."""
    n, number = len(symmetric), symmetric.dtype.type
    assert symmetric.shape == (n, n) and rows.shape == (len(weights), n) and rows.dtype == symmetric.dtype
    for sign in (1, -1):
        if len(chosen := np.flatnonzero(sign * weights > 0)):
            roots = rows[chosen]
            roots *= np.sqrt(sign * weights[chosen, None]).astype(rows.dtype)
            name = _PREFIXES[rows.dtype] + "syrk"
            _call("blas", name, b"U", b"N", n, len(chosen), number(sign), roots, n, number(1), symmetric, n)
    _mirror(symmetric)
    return symmetric


@loop
def _mirror(matrix: np.ndarray) -> None:
    """Copy the lower triangle to the upper."""
    for first in range(0, len(matrix), _MIRRORED):
        for j in range(min(first + _MIRRORED, len(matrix))):
            for i in range(max(first, j + 1), min(first + _MIRRORED, len(matrix))):
                matrix[j, i] = matrix[i, j]


@library_routine
def solve(factor: np.ndarray, rhs: np.ndarray, transposed: bool = False) -> np.ndarray:
    """L⁻¹ rhs or L'⁻¹ rhs, in float64, for a matrix of right-hand sides."""
    out = np.array(rhs, np.float64, order="C")
    n, width = out.shape
    assert factor.shape == (n, n) and factor.dtype == np.float64
    if out.size:
        operation, one = b"T" if transposed else b"N", np.float64(1)
        _call("blas", "dtrsm", b"R", b"U", operation, b"N", width, n, one, factor, n, out, width)
    return out
