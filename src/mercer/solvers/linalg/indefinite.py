"""Features for a kernel that is not positive semi-definite, and so has no Cholesky factor to choose landmarks by.

As in scikit-learn's Nystroem, the landmarks are drawn at random, and their matrix W gives way to |W|, which has the
sizes of its eigenvalues. The features then span the same functions as the kernel does at the landmarks.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg

from mercer.gram.base import Gram, check_finite
from mercer.runtime.threads import threaded_blas

_LEAST_EIGENVALUE = 1e-8  # of the largest: dividing by a smaller one would magnify what the landmarks cannot tell
_CHECKED_ROWS = 200  # whose matrix is compared with its approximation


class Flipped(NamedTuple):
    pivots: np.ndarray
    factor: np.ndarray
    """The lower Cholesky factor of |W|."""
    features: np.ndarray
    """Rows × pivots."""
    coverage: float
    """The share of the matrix's sum of squares that the landmarks explain. Its trace says nothing."""


def flipped_factor(gram: Gram, rank: int, rng: np.random.Generator, weights: np.ndarray) -> Flipped | None:
    """None if the kernel is 0 on the rows drawn."""
    pivots = rng.choice(gram.n, min(rank, gram.n), replace=False, p=weights / weights.sum())
    columns = check_finite(gram.block(np.arange(gram.n), pivots))
    if not columns[pivots].any():
        return None
    checked = rng.choice(gram.n, min(_CHECKED_ROWS, gram.n), replace=False)
    truth = gram.block(checked)
    with threaded_blas(columns.shape):
        values, vectors = linalg.eigh(columns[pivots])
        sizes = np.maximum(np.abs(values), _LEAST_EIGENVALUE * np.abs(values).max())
        factor = linalg.cholesky((vectors * sizes) @ vectors.T, lower=True)
        features = linalg.solve_triangular(factor, columns.T, lower=True).T
        rotated = columns[checked] @ vectors
        missed = np.sum((truth - (rotated / np.copysign(sizes, values)) @ rotated.T) ** 2)
    return Flipped(pivots, factor, features, float(max(1 - missed / (np.sum(truth**2) or 1), 0)))
