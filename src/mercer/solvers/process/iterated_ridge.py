"""A Gaussian process on tens of thousands of rows, by conjugate gradients on half its matrix in float32."""

from __future__ import annotations

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mercer.arrays import host
from mercer.gram.triangle import Triangle
from mercer.solvers.linalg.conjugate_gradients import conjugate_gradients
from mercer.solvers.linalg.low_rank import LowRank
from mercer.solvers.linalg.preconditioner import preconditioner
from mercer.solvers.process.marginal_likelihood import IndefiniteError

_MOST_STEPS = 500


def solve_iterated(
    matrix: Triangle, landmarks: LowRank, targets: np.ndarray, noises: np.ndarray, is_seen: np.ndarray, tol: float
) -> np.ndarray:
    """(matrix + diag(noises))⁻¹ targets. A column keeps to the rows that `is_seen` marks, and is 0 in the others."""

    def multiply(vectors: np.ndarray) -> np.ndarray:
        return (matrix @ vectors + noises[:, None] * vectors) * is_seen

    precondition = preconditioner(host(landmarks.factor), landmarks.residual + noises, is_seen)
    if precondition is None:
        raise IndefiniteError
    coef, steps = conjugate_gradients(multiply, precondition, targets * is_seen, tol, _MOST_STEPS)
    if steps == _MOST_STEPS:
        warnings.warn("the fit on all rows stopped before it had converged.", ConvergenceWarning, stacklevel=2)
    return coef
