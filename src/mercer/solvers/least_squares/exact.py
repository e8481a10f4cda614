"""Kernel ridge regression: minimise Σ w (y − Kc − b)² + α c'Kc.

With S = diag(√w), the coefficients are c = S B⁻¹ S (y − b), where B = S K S + αI. An intercept makes them sum to 0.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg.lapack import dgetrf, dgetri

from mercer.arrays import Array, host, placed
from mercer.gram.base import Gram
from mercer.runtime.memory import fits, require_matrices, require_passes
from mercer.runtime.threads import threaded_blas
from mercer.solvers.linalg.conjugate_gradients import Operator, conjugate_gradients
from mercer.solvers.linalg.factors import cho_solve, cholesky, eigh, triangular_inverse
from mercer.solvers.linalg.low_rank import affordable_rank, pivoted_cholesky
from mercer.solvers.linalg.preconditioner import preconditioner

Inverse = Callable[[np.ndarray, float], np.ndarray]
"""Gives B⁻¹ rhs for a right-hand side and an α."""

_ITERATIVE_ROWS = 3000  # up to here a factorisation is too quick to beat
_ACCURACY = 1e-9  # of the right-hand side, in the residual
_SINGLE_ACCURACY = 2e-5  # the same for one round in single precision, which can do no better
_SAFETY = 4  # each round aims this much lower, since it measures the residual in another norm
_ROUNDS = 6  # of refinement: two or three suffice unless rounding defeats it
_ROWS_PER_STEP = 30  # a factorisation costs about n / 30 steps with one vector, and iterating is given that long
_LEAST_STEPS, _MOST_STEPS = 30, 3000  # fewer are not worth trying; the most are for a matrix that cannot be factorised
_ROWS_PER_RANK, _RANK_RANGE = 10, (16, 1500)  # of the preconditioner, which then costs a few steps to make
_ROUNDING_SHARE = 1e-2  # of α: single precision may disturb the matrix by this much
_SINGULAR = 1e-15  # of the largest eigenvalue
_TINY = 1e-300  # stands for 0 in a divisor


def fit_ridge(
    inverse: Inverse, targets: np.ndarray, weights: np.ndarray, alphas: np.ndarray, intercept: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and intercepts for rows × targets, with one α a target."""
    roots = np.sqrt(weights)[:, None]
    offsets = weights @ targets / weights.sum() if intercept else np.zeros(targets.shape[1])
    coef = np.empty_like(targets)
    for alpha in np.unique(alphas):
        columns = alphas == alpha
        rhs = roots * (targets[:, columns] - offsets[columns])
        solved = roots * inverse(np.hstack([rhs, roots]) if intercept else rhs, float(alpha))
        if intercept:
            solved, for_ones = solved[:, :-1], solved[:, -1:]
            shift = solved.sum(axis=0) / for_ones.sum()
            solved = solved - for_ones * shift
            offsets[columns] += shift
        coef[:, columns] = solved
    return coef, offsets


def fastest_inverse(gram: Gram, weights: np.ndarray, limit: float | None, definite: bool) -> Inverse:
    """Conjugate gradients where they beat a factorisation or the matrix does not fit `limit` megabytes."""
    require_passes(gram.n)
    roots, room = np.sqrt(weights), fits(gram.n, 1, limit)

    def inverse(rhs: np.ndarray, alpha: float) -> np.ndarray:
        steps = int(gram.n / _ROWS_PER_STEP / np.sqrt(rhs.shape[1])) if room else _MOST_STEPS
        if alpha > 0 and (not room or (definite and gram.n > _ITERATIVE_ROWS and steps > _LEAST_STEPS)):
            solution = _iterate(gram, roots, rhs, alpha, steps)
            if solution is not None:
                return solution
        require_matrices(gram.n, 1, limit)
        return _factorise(gram.exact(), roots, rhs, alpha)

    return inverse


def spectral_inverse(gram: Gram, weights: np.ndarray) -> Inverse:
    """One eigendecomposition, after which each α costs two products."""
    values, vectors = eigh(_shifted(gram.exact(), np.sqrt(weights), 0.0))
    values = host(values)

    def inverse(rhs: np.ndarray, alpha: float) -> np.ndarray:
        shifted = values + alpha
        regular = np.abs(shifted) > _SINGULAR * np.abs(shifted).max()
        return host(vectors @ (vectors.T @ rhs / np.where(regular, shifted, np.inf)[:, None]))

    return inverse


def leave_one_out_scales(gram: Gram, weights: np.ndarray, alpha: float, intercept: bool) -> np.ndarray:
    """What each coefficient is divided by to give the residual that its row would have had if left out."""
    roots = np.sqrt(weights)
    if (factor := cholesky(_shifted(gram, roots, alpha))) is not None:
        for_ones, factor = host(cho_solve(factor, roots)), triangular_inverse(factor)
        diagonal = host(np.einsum("ij,ij->j", factor, factor))
    else:
        with threaded_blas((gram.n, gram.n)):
            # Not scipy.linalg.inv, which in SciPy 1.17 crashes when it overwrites an indefinite matrix.
            factor, pivots, singular = dgetrf(host(_shifted(gram, roots, alpha)), overwrite_a=True)
            if singular:
                raise ValueError("Leave-one-out residuals need a kernel matrix that is not singular. Raise alpha.")
            full = dgetri(factor, pivots, overwrite_lu=True)[0]
            diagonal, for_ones = full.diagonal(), full @ roots
    return weights * (diagonal - for_ones**2 / (roots @ for_ones) if intercept else diagonal)


def _shifted(gram: Gram, roots: np.ndarray, alpha: float) -> Array:
    """B, in the order that lets LAPACK work in place."""
    matrix = gram.whole()
    if (roots != 1).any():
        matrix *= roots
        matrix *= roots[:, None]
    matrix.flat[:: gram.n + 1] += alpha
    return matrix.T


def _factorise(gram: Gram, roots: np.ndarray, rhs: np.ndarray, alpha: float) -> np.ndarray:
    if (factor := cholesky(_shifted(gram, roots, alpha))) is not None:
        with threaded_blas(factor.shape):
            return host(cho_solve(factor, rhs))
    warnings.warn(
        f"The kernel matrix plus alpha={alpha:g} is not positive definite, so a least-squares solution is used. "
        "Raise alpha, or use a positive semi-definite kernel.",
        linalg.LinAlgWarning,
        stacklevel=2,
    )
    matrix = host(_shifted(gram, roots, alpha))
    with threaded_blas(matrix.shape):
        cutoff = gram.n * np.finfo(np.float64).eps
        return linalg.lstsq(matrix, rhs, cutoff, overwrite_a=True, check_finite=False, lapack_driver="gelsy")[0]


def _iterate(gram: Gram, roots: np.ndarray, rhs: np.ndarray, alpha: float, steps: int) -> np.ndarray | None:
    """Conjugate gradients in float32, refined against float64 residuals. None if `steps` are too few."""
    exact, scale = gram.exact(), placed(roots[:, None], gram.device)
    # Rounding errors act on the system like a matrix of norm about √n times their size.
    working = gram.single_precision(_ROUNDING_SHARE * alpha / (roots.max() ** 2 * np.sqrt(gram.n)))
    rank = min(gram.n // _ROWS_PER_RANK, _RANK_RANGE[1], max(affordable_rank(gram), _RANK_RANGE[0]))
    _, factor, residual = pivoted_cholesky(exact, rank, np.random.default_rng(0), roots**2)
    factor *= scale
    if not gram.device:  # where it is the steps' number that counts, and not their reading
        factor = factor.astype(working.dtype, copy=False)
    precondition = factor.size and preconditioner(factor, alpha + roots**2 * residual, np.ones(rhs.shape, np.bool_))
    if not precondition:
        return None

    def multiply(by_gram: Operator, vectors: Array) -> Array:
        return scale * by_gram(scale * vectors) + alpha * vectors

    roughly, exactly = partial(multiply, working.multiplier(steps)), partial(multiply, exact.multiplier(1))
    tol = _SINGLE_ACCURACY if working.dtype == np.float32 else _ACCURACY / _SAFETY
    goal, rhs = _ACCURACY * np.linalg.norm(rhs, axis=0), placed(rhs, gram.device)
    solution, error = np.zeros_like(rhs), rhs
    for _ in range(_ROUNDS):
        left = np.maximum(host(np.linalg.norm(error, axis=0)), _TINY)
        needed = np.min(goal / left, where=goal > 0, initial=np.inf)
        if needed >= 1:
            return host(solution)
        correction, taken = conjugate_gradients(roughly, precondition, error, max(tol, needed / _SAFETY), steps)
        steps -= taken
        if not steps:
            break
        solution += correction
        error = rhs - exactly(solution)
    return None
