"""The leading eigenpairs of a Gram matrix after centring in feature space: H K H, with H = I − 11'/n."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg

from mercer.arrays import Array, host, placed
from mercer.gram.base import Gram
from mercer.gram.cost import Use
from mercer.runtime.threads import checkpoint, threaded_blas
from mercer.solvers.linalg.factors import eigh
from mercer.solvers.linalg.low_rank import pivoted_cholesky

_FLOAT32_ROWS = 5000  # below this, single precision saves less than checking it costs
_FLOAT32_TOL, _FLOAT64_TOL = 1e-5, 1e-10  # of each eigenvalue, in its residual
_MOST_BLOCKS, _KEPT_BLOCKS = 12, 3  # in the basis, and after a restart: its upkeep must cost less than a product
_LEAST_EXTRA = 8  # vectors in a block beyond those wanted, which speed up the last of them
_RANK_PER_VECTOR, _LEAST_RANK = 8, 128  # of the approximation that gives the start
_START_NOISE = 1e-4  # so that no eigenvector is orthogonal to the start
_SUBSET_SHARE = 0.2  # of the eigenpairs: for more, LAPACK is faster at finding them all
_PRODUCTS = 1.5  # what storing the matrix would save: there are few passes, and each is mostly BLAS's work
_ROUNDING = 1e-15  # of the largest value, in each term of a product
_DEPENDENT = 1e-13  # squared length below which a unit vector adds nothing new
_TINY = 1e-150  # stands for a length of 0, and can still be squared


class Spectrum(NamedTuple):
    values: np.ndarray
    """In descending order."""
    vectors: np.ndarray
    column_means: np.ndarray
    """Of K before centring."""
    least: float
    """The least eigenvalue met on the way."""
    converged: bool = True


def dense_spectrum(gram: Gram, count: int, find_least: bool) -> Spectrum:
    matrix = gram.whole()
    means = matrix.mean(axis=0)
    matrix -= means
    matrix -= (means - means.mean())[:, None]
    values, vectors = eigh(matrix, None if find_least or count > _SUBSET_SHARE * gram.n else count, lean=True)
    if len(values) < count:  # LAPACK's search by index can miss a tight cluster
        return dense_spectrum(gram, count, find_least=True)
    return Spectrum(host(values[-count:])[::-1], host(vectors[:, -count:])[:, ::-1], host(means), values[0])


def iterative_spectrum(gram: Gram, count: int, tol: float, max_passes: int) -> Spectrum:
    """A block Krylov method, started from a low-rank approximation. `tol` = 0 asks for what the precision allows."""
    rng, width = np.random.default_rng(0), min(count + max(count // 2, _LEAST_EXTRA), gram.n - 1)
    factor = pivoted_cholesky(gram, max(_RANK_PER_VECTOR * width, _LEAST_RANK), rng).factor
    factor -= factor.mean(axis=0)
    with threaded_blas(factor.shape):
        leading = host(factor @ linalg.eigh(host(factor.T @ factor))[1][:, ::-1][:, :width] if factor.size else factor)
    del factor
    start = rng.standard_normal((gram.n, width)) / np.sqrt(gram.n)
    start[:, : leading.shape[1]] = _START_NOISE * start[:, : leading.shape[1]] + leading / _lengths(leading)
    if gram.n > _FLOAT32_ROWS and not 0 < tol < _FLOAT32_TOL and (single := gram.single_precision(np.inf)) is not gram:
        noise = single.rounding * np.sqrt(gram.n)
        if leading.shape[1] >= count and noise < _FLOAT32_TOL * _lengths(leading)[count - 1] ** 2:
            return _krylov(single, start, count, tol or _FLOAT32_TOL, noise, max_passes)
    noise = _ROUNDING * gram.n * np.abs(gram.diag()).max()
    return _krylov(gram, start, count, tol or _FLOAT64_TOL, noise, max_passes)


def _lengths(vectors: Array) -> np.ndarray:
    return np.maximum(np.sqrt(host(np.einsum("ij,ij->j", vectors, vectors))), _TINY)


def _krylov(gram: Gram, start: np.ndarray, count: int, tol: float, noise: float, max_passes: int) -> Spectrum:
    gram = gram.stored_for(Use(products=_PRODUCTS))
    everything, width = np.arange(gram.n), start.shape[1]
    constant = np.full((gram.n, 1), gram.n**-0.5)  # keeping the basis orthogonal to it does the centring
    constant, start = placed(constant, gram.device), placed(start, gram.device)
    basis = images = start[:, :0]
    fresh, least = np.hstack([constant, _orthonormal(start, constant)]), np.inf
    for number in range(max_passes):
        checkpoint()
        products = gram.dot(everything, fresh)
        if not number:
            means, fresh, products = products[:, 0] * gram.n**-0.5, fresh[:, 1:], products[:, 1:]
        with threaded_blas((gram.n, basis.shape[1] + width)):
            basis, images = np.hstack([basis, fresh]), np.hstack([images, products - products.mean(axis=0)])
            projected = host(basis.T @ images)
            values, rotation = linalg.eigh((projected + projected.T) / 2)
            least, values, rotation = min(least, values[0]), values[::-1], rotation[:, ::-1]
            vectors = basis @ rotation[:, :width]
            residuals = images @ rotation[:, :width] - vectors * values[:width]
            open_ = _lengths(residuals) > np.maximum(tol * np.abs(values[:width]), noise + _TINY)
            if not open_[:count].any():
                break
            if basis.shape[1] >= _MOST_BLOCKS * width:
                kept = rotation[:, : _KEPT_BLOCKS * width]
                basis, images = basis @ kept, images @ kept
            fresh = _orthonormal(residuals[:, open_], np.hstack([constant, basis]))
        if not fresh.size:
            break
    return Spectrum(values[:count], host(vectors[:, :count]), host(means), least, not open_[:count].any())


def _orthonormal(vectors: Array, against: Array) -> Array:
    """An orthonormal basis of what `vectors` add to `against`. One sweep loses digits that a second restores."""
    vectors = vectors / _lengths(vectors)
    for _ in range(2):
        vectors = vectors - against @ (against.T @ vectors)
        sizes, rotation = np.linalg.eigh(host(vectors.T @ vectors))
        vectors = vectors @ (rotation[:, sizes > _DEPENDENT] / np.sqrt(sizes[sizes > _DEPENDENT]))
    return vectors
