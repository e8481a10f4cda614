"""How far a new observation may lie from its prediction: a second regression, on the sizes of leave-one-out errors."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

from mercer.formula.views import Columns
from mercer.gram.expansion import Expansion
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.runtime.threads import threaded_blas
from mercer.samples import Samples, as_dense, take
from mercer.solvers.process.leave_one_out import LeaveOneOut
from mercer.tables.encoding.columns import Column

_SIZE_ROWS, _KNOWN_ROWS = 1200, 256
_PENALTIES = np.logspace(-4, 2, 13)


def fit_spread(
    kernel: Kernel, noise: float, X: Samples, predicted: np.ndarray, errors: np.ndarray
) -> tuple[Expansion, Expansion, np.ndarray, np.ndarray]:
    """Two expansions for `variance_terms`, the terms' weights, and the variances of the rows, which come shuffled.

    The first estimates an error's size. The squares of the second add up to the kernel's variance that some of the
    rows explain, and what they leave grows away from the data.
    """
    unit = float(np.sqrt(np.mean(errors**2))) or 1.0
    sizes = np.abs(errors) / unit
    rows, known = take(X, slice(_SIZE_ROWS)), take(X, slice(_KNOWN_ROWS))
    covariance = bind(kernel, rows, 0).dense()
    coef, left_out = _ridge(covariance, sizes[: len(covariance)] - sizes.mean())
    size = Expansion(kernel, rows, coef[None], np.array([sizes.mean()]))
    corner = covariance[:_KNOWN_ROWS, :_KNOWN_ROWS]
    noises = np.full(len(corner), noise + 1e-6)
    process = LeaveOneOut(corner, noises)
    values, axes = linalg.eigh(process.inverse)
    explained = Expansion(kernel, known, (axes * np.sqrt(np.maximum(values, 0))).T.copy(), np.zeros(len(corner)))
    terms = variance_terms(size, explained, X, predicted)
    # The rows that those were fitted to get the values that they would have had otherwise.
    terms[: len(left_out), 1] = np.maximum(left_out + sizes.mean(), 0) ** 2
    terms[: len(corner), 2] = np.maximum(1 / process.precisions[:, 0] - noises, 0)
    weights = _likeliest(terms, sizes**2) * unit**2
    return size, explained, weights, terms @ weights


def variance_terms(size: Expansion, explained: Expansion, X: Samples, predicted: np.ndarray) -> np.ndarray:
    """Rows × terms: a constant, the squared size, the variance left, and the squared prediction."""
    left = explained(X, lambda values: np.maximum(values[-1] - np.sum(values[:-1] ** 2, axis=0), 0), diagonal=True)
    return np.column_stack([np.ones(len(left)), np.maximum(size(X)[:, 0], 0) ** 2, left, predicted**2])


def _ridge(covariance: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and leave-one-out predictions, at the penalty for which these are best."""
    with threaded_blas():
        values, axes = linalg.eigh(covariance, driver="evd")
    inverses = 1 / (np.maximum(values, 0)[:, None] + _PENALTIES)
    coef = axes @ (inverses * (targets @ axes)[:, None])
    residuals = coef / (axes**2 @ inverses)
    best = np.sum(residuals**2, axis=0).argmin()
    return coef[:, best], targets - residuals[:, best]


def _likeliest(terms: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The weights, none negative, under which normal errors with the variances terms @ weights are likeliest."""
    means = terms.mean(axis=0)
    means[means < 1e-12] = np.inf
    terms = terms / means

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        variances = terms @ weights
        return np.mean(np.log(variances) + squares / variances), (1 - squares / variances) / variances @ terms / len(
            terms
        )

    bounds = [(0.01, None), (0, None), (0.01, None), (0, None)]
    weights = minimize(objective, np.full(4, 0.25), jac=True, method="L-BFGS-B", bounds=bounds).x
    return weights / means


def ranges(X: Samples, columns: list[Column], importances: np.ndarray, variance: float) -> tuple[Any, ...] | None:
    """The arguments of `beyond`, for the numbers and dates that matter."""
    places = np.flatnonzero([column["kind"] in ("number", "date") for column in columns] & (importances > 0))
    if not len(places):
        return None
    numbers = _numbers(X, places)
    return places, np.nanmin(numbers, axis=0), np.nanmax(numbers, axis=0), importances[places], variance


def beyond(
    X: Samples, places: np.ndarray, lows: np.ndarray, highs: np.ndarray, importances: np.ndarray, variance: float
) -> np.ndarray:
    """The variance to add outside the training range, where features are flat and the kernel cannot tell how far."""
    numbers = _numbers(X, places)
    excess = np.nan_to_num(np.abs(numbers - np.clip(numbers, lows, highs))) / np.where(
        highs > lows, highs - lows, np.inf
    )
    return -variance * np.expm1(-12 * np.minimum(excess, 1e6) ** 2 @ importances)  # a range is √12 deviations


def _numbers(X: Samples, places: np.ndarray) -> np.ndarray:
    return np.asarray(as_dense(Columns(places.tolist())(X)[0]), np.float64)
