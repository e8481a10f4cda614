"""The leading eigenpairs of a Gram matrix after centring in feature space: H K H, with H = I − 11'/n."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg

from mercer.arrays import Array, host, placed
from mercer.gram.base import Gram
from mercer.runtime.threads import checkpoint, threaded_blas
from mercer.solvers.linalg.factors import eigh
from mercer.solvers.linalg.low_rank import affordable_rank, pivoted_cholesky

_FLOAT32_ROWS = 5000  # below this, single precision saves less than checking it costs
_FLOAT32_TOL, _FLOAT64_TOL = 1e-5, 1e-10  # of each eigenvalue, in its residual
_MOST_BLOCKS, _KEPT_BLOCKS = 12, 3  # in the basis, and after a restart: its upkeep must cost less than a product
_LEAST_EXTRA = 8  # vectors in a block beyond those wanted, which speed up the last of them
_RANK_PER_VECTOR = 8  # at least, in the approximation that gives the start
_SQUARED_RANK_PER_ROW = 12  # with this, making it takes about as long as half a pass over the matrix
_DISTINCT = 10  # times a row's unexplained variance: a smaller eigenvalue of it may be no more than one pivot's own
_LEAST_GAP = 0.1  # of an eigenvalue: no direction is magnified by more than the inverse of this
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


class _Approximation:
    """F F' for the centred matrix, from a few of its columns. It gives the start, and guides each step from there."""

    def __init__(self, gram: Gram, width: int, rng: np.random.Generator) -> None:
        rank = min(int(np.sqrt(_SQUARED_RANK_PER_ROW * gram.n)), affordable_rank(gram))
        _, factor, unexplained = pivoted_cholesky(gram, max(rank, _RANK_PER_VECTOR * width), rng)
        factor -= factor.mean(axis=0)
        with threaded_blas(factor.shape):
            values, axes = np.linalg.eigh(host(factor.T @ factor))
            values, axes = values[::-1], axes[:, ::-1]
            self.leading = host(factor @ axes[:, :width].copy())
            """The first `width` eigenvectors, each as long as the root of its eigenvalue."""
        others = slice(width, np.count_nonzero(values > _DISTINCT * unexplained.mean()))
        self.factor, self.other_values, self.other_axes = factor, values[others], axes[:, others].copy()

    def corrections(self, residuals: Array, values: np.ndarray) -> Array:
        """What each vector lacks is a multiple of (value − K)⁻¹ residual. Here the other eigenpairs stand for K."""
        gaps = np.maximum(values - self.other_values[:, None], _LEAST_GAP * np.abs(values) + _TINY)
        weights = self.other_axes @ (self.other_axes.T @ host(self.factor.T @ residuals) / gaps)
        return residuals + self.factor @ weights


def iterative_spectrum(gram: Gram, count: int, tol: float, max_passes: int) -> Spectrum:
    """Block Davidson iteration on a low-rank approximation. `tol` = 0 asks for what the precision allows."""
    rng, width = np.random.default_rng(0), min(count + max(count // 2, _LEAST_EXTRA), gram.n - 1)
    rough = _Approximation(gram, width, rng)
    leading = rough.leading
    start = rng.standard_normal((gram.n, width)) / np.sqrt(gram.n)
    start[:, : leading.shape[1]] = _START_NOISE * start[:, : leading.shape[1]] + leading / _lengths(leading)
    if gram.n > _FLOAT32_ROWS and not 0 < tol < _FLOAT32_TOL and (single := gram.single_precision(np.inf)) is not gram:
        noise = single.rounding * np.sqrt(gram.n)
        if leading.shape[1] >= count and noise < _FLOAT32_TOL * _lengths(leading)[count - 1] ** 2:
            return _davidson(single, rough, start, count, tol or _FLOAT32_TOL, noise, max_passes)
    noise = _ROUNDING * gram.n * np.abs(gram.diag()).max()
    return _davidson(gram, rough, start, count, tol or _FLOAT64_TOL, noise, max_passes)


def _lengths(vectors: Array) -> np.ndarray:
    return np.maximum(np.sqrt(host(np.einsum("ij,ij->j", vectors, vectors))), _TINY)


def _davidson(
    gram: Gram, rough: _Approximation, start: np.ndarray, count: int, tol: float, noise: float, max_passes: int
) -> Spectrum:
    multiply, width = gram.multiplier(_PRODUCTS), start.shape[1]
    constant = np.full((gram.n, 1), gram.n**-0.5)  # keeping the basis orthogonal to it does the centring
    constant, start = placed(constant, gram.device), placed(start, gram.device)
    basis = images = start[:, :0]
    fresh, least = np.hstack([constant, _orthonormal(start, constant)]), np.inf
    for number in range(max_passes):
        checkpoint()
        products = multiply(fresh)
        if not number:
            means, fresh, products = products[:, 0] * gram.n**-0.5, fresh[:, 1:], products[:, 1:]
        with threaded_blas((gram.n, basis.shape[1] + width)):
            basis, images = np.hstack([basis, fresh]), np.hstack([images, products - products.mean(axis=0)])
            projected = host(basis.T @ images)
            values, rotation = linalg.eigh((projected + projected.T) / 2)
            least, values, rotation = min(least, values[0]), values[::-1], rotation[:, ::-1]
            vectors = basis @ rotation[:, :width]
            residuals = images @ rotation[:, :width] - vectors * values[:width]
            errors = _lengths(residuals)
            open_ = errors > np.maximum(tol * np.abs(values[:width]), noise + _TINY)
            open_ &= values[:width] + errors >= values[count - 1]  # an extra vector matters while it may overtake
            if not open_[:count].any():
                break
            if basis.shape[1] >= _MOST_BLOCKS * width:
                kept = rotation[:, : _KEPT_BLOCKS * width]
                basis, images = basis @ kept, images @ kept
            fresh = _orthonormal(
                rough.corrections(residuals[:, open_], values[:width][open_]), np.hstack([constant, basis])
            )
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
