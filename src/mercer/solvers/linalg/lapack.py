"""A few LAPACK routines that let other threads run, as SciPy's wrappers do not.

Matrices are float64 and in C order, and triangular ones are lower. LAPACK sees their transposes.
"""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from mercer.arrays import library_routine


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


_SCALARS: dict[type, Any] = {int: ctypes.c_int, float: ctypes.c_double}


def _in_place(name: str, matrix: np.ndarray, *flags: bytes) -> bool:
    assert matrix.dtype == np.float64 and matrix.shape == (len(matrix),) * 2
    status = np.zeros(1, np.intc)
    _call("lapack", name, b"U", *flags, len(matrix), matrix, len(matrix), status)
    return not status[0]


@library_routine
def factorise(matrix: np.ndarray) -> bool:
    """Overwrite the lower triangle with its Cholesky factor. False if the matrix is not positive definite."""
    return _in_place("dpotrf", matrix)


@library_routine
def invert(factor: np.ndarray) -> np.ndarray:
    """The whole symmetric matrix (L L')⁻¹. The factor is overwritten."""
    _in_place("dpotri", factor)
    return np.where(np.tri(len(factor), dtype=bool), factor, factor.T)


@library_routine
def solve(factor: np.ndarray, rhs: np.ndarray, transposed: bool = False) -> np.ndarray:
    """L⁻¹ rhs or L'⁻¹ rhs, for a matrix of right-hand sides."""
    out = np.array(rhs, np.float64, order="C")
    n, width = out.shape
    assert factor.dtype == np.float64 and factor.shape == (n, n)
    if out.size:
        _call("blas", "dtrsm", b"R", b"U", b"T" if transposed else b"N", b"N", width, n, 1.0, factor, n, out, width)
    return out
