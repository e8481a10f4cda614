"""The standard deviation of a new observation: a second regression, on the sizes of the leave-one-out errors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

from mercer.formula.views import Columns
from mercer.gram.expansion import Expansion
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.learned.training_rows import TrainingRows
from mercer.machines.compressed import Compressor
from mercer.machines.exported import Tracer
from mercer.runtime.threads import threaded_blas
from mercer.samples import Samples, as_dense, take
from mercer.saved import fields
from mercer.solvers.process.leave_one_out import LeaveOneOut

_SIZE_ROWS = 1200  # that the errors' sizes are regressed on
_KNOWN_ROWS = 256  # that stand for the data, in telling how far a new row lies from it
_CENTRES = 100  # that stand for either, in a compressed model
_LEAST_ERROR = 1e-12  # in the target's unit: that of rounding
_EVEN_ROWS = 20  # as if so many more had shown errors of one size: few rows show a pattern by chance
_PENALTIES = np.logspace(-4, 2, 13)


@dataclass(frozen=True, eq=False)
class TrainingRange:
    """The range of the numbers and dates that matter. Outside it features are flat, so no kernel can tell how far."""

    columns: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    importances: np.ndarray
    variance: float
    """Of the predictions, which is the most that is added."""

    _saved = fields()

    @classmethod
    def of(cls, X: Samples, columns: np.ndarray, importances: np.ndarray, variance: float) -> TrainingRange:
        numbers = _numbers(X, columns)
        return cls(columns, np.fmin.reduce(numbers), np.fmax.reduce(numbers), importances, variance)

    def variance_beyond(self, numbers: Any) -> Any:
        """The variance to add for how far each row's `numbers` in those columns lie outside the range."""
        distances = np.nan_to_num(np.abs(numbers - np.clip(numbers, self.lows, self.highs)))
        in_ranges = np.minimum(distances / np.where(self.highs > self.lows, self.highs - self.lows, np.inf), 1e6)
        return -self.variance * np.expm1(-12 * in_ranges**2 @ self.importances)  # a range is √12 deviations


@dataclass(frozen=True, eq=False)
class DeviationModel:
    """The variance is a weighted sum of four terms, plus what lying outside the training range adds.

    The terms are a constant, the square of an error's estimated size, the kernel's variance that the data leaves
    unexplained, and the square of the prediction. The first three are times the prediction to the likelihood's `power`.
    """

    unit: float
    """Of the target. All else is measured in it, so that squares stay finite."""
    size: Expansion
    explained: Expansion
    """The squares of its functions add up to the variance that the data explains."""
    coefficients: np.ndarray
    training_range: TrainingRange | None = None
    power: float = 0.0

    _saved = fields()

    def __call__(self, X: Samples, mean: np.ndarray) -> np.ndarray:
        return self._deviations(mean, self.size(X)[:, 0], _unexplained(self.explained, X), partial(_numbers, X))

    def exported(self, tracer: Tracer, mean: Any) -> Any:
        """The same as symbols, with the mean and the result as columns."""
        sizes, unexplained = tracer.functions(self.size), tracer.variance(self.explained, None)
        return self._deviations(mean[:, 0], sizes[:, 0], unexplained[:, 0], tracer.columns)[:, None]

    def compressed(self, compressor: Compressor) -> DeviationModel:
        """Without training rows. Fewer centres explain less, so each term is scaled back to the mean that it had."""
        size, explained = compressor.functions(self.size, _CENTRES), compressor.explained(self.explained, _CENTRES)
        X = take(compressor.rows, slice(_SIZE_ROWS))
        before, after = (
            _terms(sizes(X)[:, 0], _unexplained(known, X), np.ones(X.shape[0])).mean(axis=0)
            for sizes, known in ((self.size, self.explained), (size, explained))
        )
        factors = np.divide(before, after, out=np.ones(len(after)), where=after > 0)
        return replace(self, size=size, explained=explained, coefficients=self.coefficients * factors)

    def _deviations(self, mean: Any, sizes: Any, unexplained: Any, numbers: Callable[[np.ndarray], Any]) -> Any:
        """`numbers` gives the rows' values in some columns."""
        scales = _scales(mean / self.unit, self.power)
        variances = scales**2 * (_terms(sizes, unexplained, mean / self.unit / scales) @ self.coefficients)
        if self.training_range:
            variances += self.training_range.variance_beyond(numbers(self.training_range.columns))
        return self.unit * np.sqrt(variances)


class FittedDeviation(NamedTuple):
    model: DeviationModel
    left_out: np.ndarray
    """The deviation that each of the rows would have had without its own error."""


def fit_deviation(
    kernel: Kernel, noise: float, rows: TrainingRows, mean: np.ndarray, errors: np.ndarray, unit: float, power: float
) -> FittedDeviation:
    """Fit to the leave-one-out predictions and errors of some rows, which come shuffled."""
    power *= len(errors) / (len(errors) + _EVEN_ROWS)
    scales = _scales(mean / unit, power)
    sizes = np.abs(errors / unit) / scales
    typical = max(float(np.sqrt(np.mean(sizes**2))), _LEAST_ERROR)
    sizes /= typical
    # A group's rows err together. So one of them stands for it, and all of them are judged without that one.
    groups = np.arange(len(rows)) if rows.dependence.groups is None else rows.dependence.groups
    firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)[1:]
    chosen, places = np.sort(firsts)[:_SIZE_ROWS], firsts.argsort().argsort()[numbers]
    related = np.flatnonzero(places < len(chosen))
    across, places = bind(kernel, rows.X, 0).block(related, chosen), places[related]
    covariance = across[np.searchsorted(related, chosen)]
    coef, inverse = _best_ridge(covariance, sizes[chosen] - sizes.mean())
    size = Expansion(kernel, take(rows.X, chosen), coef[None], np.array([sizes.mean()]))
    estimates = size(rows.X)[:, 0]
    estimates[related] -= np.sum(inverse[places] * across, axis=1) * (coef / inverse.diagonal())[places]

    corner = covariance[:_KNOWN_ROWS, :_KNOWN_ROWS]
    inverse = LeaveOneOut(corner, np.full(len(corner), noise + 1e-6)).inverse
    values, axes = linalg.eigh(inverse)
    functions = (axes * np.sqrt(np.maximum(values, 0))).T.copy()
    explained = Expansion(kernel, take(rows.X, chosen[:_KNOWN_ROWS]), functions, np.zeros(len(corner)))
    unexplained, known = _unexplained(explained, rows.X), places < len(corner)
    influences = np.sum(inverse[places[known]] * across[known, :_KNOWN_ROWS], axis=1)
    unexplained[related[known]] += influences**2 / inverse.diagonal()[places[known]]

    terms = _terms(estimates, unexplained, mean / unit / scales)
    coefficients = _likeliest_coefficients(terms, sizes**2, rows.weights) * typical**2
    model = DeviationModel(unit, size, explained, coefficients, power=power)
    return FittedDeviation(model, unit * scales * np.sqrt(terms @ coefficients))


def _scales(mean: np.ndarray, power: float) -> np.ndarray:
    """What the likelihood expects an error's size to be proportional to."""
    return np.maximum(mean, _LEAST_ERROR) ** (power / 2)


def _unexplained(explained: Expansion, X: Samples) -> np.ndarray:
    """The kernel's variance at each row, less what the data explains."""
    return explained(X, lambda values: np.maximum(values[-1] - np.sum(values[:-1] ** 2, axis=0), 0), diagonal=True)


def _terms(sizes: Any, unexplained: Any, mean: Any) -> Any:
    return np.column_stack([mean**0, np.maximum(sizes, 0) ** 2, unexplained, mean**2])


def _best_ridge(covariance: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ridge's coefficients and its matrix's inverse, at the penalty with the best leave-one-out predictions."""
    with threaded_blas(covariance.shape):
        values, axes = linalg.eigh(covariance, driver="evd")
    inverses = 1 / (np.maximum(values, 0)[:, None] + _PENALTIES)
    coef = axes @ (inverses * (targets @ axes)[:, None])
    residuals = coef / (axes**2 @ inverses)
    best = np.sum(residuals**2, axis=0).argmin()
    return coef[:, best], (axes * inverses[:, best]) @ axes.T


def _likeliest_coefficients(terms: np.ndarray, squares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The coefficients, none negative, under which normal errors with these squares are likeliest."""
    means = terms.mean(axis=0)
    means[means < 1e-12] = np.inf
    terms, shares = terms / means, weights / weights.sum()

    def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        variances = terms @ coefficients
        by_variances = shares * (1 - squares / variances) / variances
        return shares @ (np.log(variances) + squares / variances), by_variances @ terms

    bounds = [(max(_EVEN_ROWS / (len(terms) + _EVEN_ROWS), 0.01), None), (0, None), (0.01, None), (0, None)]
    return minimize(objective, np.full(4, 0.25), jac=True, method="L-BFGS-B", bounds=bounds).x / means


def _numbers(X: Samples, columns: np.ndarray) -> np.ndarray:
    selected, _ = Columns(columns.tolist())(X)
    return np.asarray(as_dense(selected), np.float64)
