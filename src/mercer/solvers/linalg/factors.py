"""Factorisations of large symmetric matrices, on all cores or on their device. Triangular factors are lower.

On the host each overwrites its first argument, so that no second matrix is needed; the solves do not.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs, dtrtri

from mercer.arrays import library_routine
from mercer.runtime.threads import threaded_blas


def _by_columns(symmetric: np.ndarray) -> np.ndarray:
    return symmetric if symmetric.flags.f_contiguous else symmetric.T


@library_routine
def cholesky(matrix: np.ndarray) -> np.ndarray | None:
    """None if the matrix is not positive definite."""
    with threaded_blas(matrix.shape):
        factor, failed = dpotrf(_by_columns(matrix), lower=True, overwrite_a=True)
    return None if failed else factor


@library_routine
def cho_solve(factor: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """(L L')⁻¹ rhs"""
    return dpotrs(factor, rhs, lower=True)[0]


@library_routine
def triangular_inverse(factor: np.ndarray) -> np.ndarray:
    with threaded_blas(factor.shape):
        return dtrtri(factor, lower=True, overwrite_c=True)[0]


@library_routine
def outer_less_inverse(factor: np.ndarray, vectors: np.ndarray, weight: float) -> np.ndarray:
    """The upper triangle of V V' − weight · (L L')⁻¹."""
    with threaded_blas(factor.shape):
        inverse = dpotri(factor, lower=True, overwrite_c=True)[0]
        return dsyrk(1.0, vectors, -weight, inverse, lower=True, overwrite_c=True).T


@library_routine
def eigh(matrix: np.ndarray, count: int | None = None, lean: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Rising eigenvalues and their vectors: all, or the `count` largest. `lean` is slower, in less memory."""
    options = {"subset_by_index": count and (len(matrix) - count, len(matrix) - 1), "driver": "evr" if lean else "evd"}
    with threaded_blas(matrix.shape):
        return linalg.eigh(_by_columns(matrix), overwrite_a=True, check_finite=False, **options)
