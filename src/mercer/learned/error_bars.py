"""A learned regressor's standard deviations and intervals, from the errors of rows that were left out."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mercer.intervals import Intervals, calibrate_intervals
from mercer.kernels import Kernel
from mercer.learned.blend import LeftOut
from mercer.learned.deviation import DeviationModel, fit_deviation
from mercer.learned.optimiser import KernelOptimiser
from mercer.learned.starting_kernel import mean_variance
from mercer.learned.validation import BATCH_ROWS
from mercer.likelihoods.values import HuberLikelihood, ValueLikelihood
from mercer.machines.dependence import N_FOLDS

_OPTIMISM_ROWS = 2 * BATCH_ROWS
_RECENCY = 2.0  # how much more a period's forecast errors count than those of the period before
_FORECAST_OPTIMISM = 1.1  # past forecasts have few origins, and the dynamics were learned from their rows too


class ErrorBars(NamedTuple):
    deviation: DeviationModel
    """For an exposure of 1, and apart from a forecast's widening."""
    intervals: Intervals


def measure_optimism(first: KernelOptimiser, last: KernelOptimiser, is_unseen: np.ndarray) -> float:
    """How much larger a new row's error is than a leave-one-out error, whose row the kernel was learned from.

    It is measured on those of the `last` optimiser's rows that the `first` did not see, under the kernels of both.
    """
    if first.likelihood.name != last.likelihood.name:
        return 1.0
    sizes = []
    for optimiser in (first, last):
        left_out = optimiser.left_out(last.rows[:_OPTIMISM_ROWS])
        losses = last.likelihood.loss(left_out.rows.targets, optimiser.blend.latent(left_out))
        errors = left_out.rows.weights * np.sqrt(np.maximum(losses, 0))
        sizes.append(float(errors[is_unseen[left_out.positions]].sum()))
    return max(sizes[0] / sizes[1], 1.0) if sizes[1] else 1.0


def _forecast_optimism(left_out: LeftOut, widening: np.ndarray) -> float:
    """One series' few past forecasts may have been lucky, so their errors count as at least what the paths expect.

    Many series need less of this.
    """
    rows = left_out.rows
    if not rows.likelihood.is_quadratic:  # the paths' variances are then for a noise that is only typical
        return _FORECAST_OPTIMISM
    errors = (rows.targets - rows.constant - left_out.parts[0])[:, 0] / widening
    return max(
        _FORECAST_OPTIMISM, 1 / max(float(np.sqrt(np.average(errors**2, weights=_RECENCY**rows.unseen_by))), 1e-3)
    )


def fit_error_bars(
    kernel: Kernel,
    optimiser: KernelOptimiser,
    left_out: LeftOut,
    rates: np.ndarray,
    exposure: np.ndarray,
    optimism: float,
) -> ErrorBars:
    """`kernel` is the interacting part's. The rows left out have those predicted `rates` and that `exposure`."""
    all_rows, likelihood, series = optimiser.rows.rows, optimiser.likelihood, optimiser.start.series
    assert isinstance(likelihood, ValueLikelihood)
    rows = replace(left_out.rows.rows, weights=left_out.rows.weights / exposure)  # as the user gave them
    factors, runs = np.sqrt(exposure), None
    if series:
        widening = optimiser.rows.unseen(series.widening)[left_out.positions]
        factors *= widening
        rows = replace(rows, weights=rows.weights * _RECENCY**left_out.rows.unseen_by)
        runs = series.paths.timeline.locate(rows.X)[0] * len(series.widening) + left_out.rows.unseen_by
        optimism *= _forecast_optimism(left_out, widening) ** min(N_FOLDS / len(np.unique(runs)), 1)

    errors = optimism * exposure * (rows.y - rates) / factors
    if isinstance(likelihood, HuberLikelihood):  # the wild targets that it discounts must not widen every deviation
        errors = np.clip(errors, *np.quantile(errors, [0.02, 0.98]))
    unit = float(np.abs(all_rows.y - np.median(all_rows.y)).mean()) or float(np.abs(all_rows.y).max()) or 1.0
    noise = optimiser.noise / mean_variance(optimiser.kernel, all_rows.X)
    deviation = fit_deviation(kernel, noise, rows, rates, errors, unit, likelihood.variance_power)
    y, mean, guess = exposure * rows.y, exposure * rates, deviation.left_out * factors
    intervals = calibrate_intervals(rows.X, y, rows.weights, mean, guess, all_rows.y.min(), optimism, runs)
    return ErrorBars(deviation.model, intervals)
