"""Fitting the additive part together with the series' paths, to all rows and again to those before each period.

The paths are integrated out, so the other columns' effects are estimated by generalised least squares. A column that
merely rises as the target does is then not taken for its cause.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mercer.learned.additive.fitting import AdditiveFit
from mercer.learned.additive.newton import AdditiveRidge
from mercer.learned.additive.terms import Terms
from mercer.learned.series import kalman
from mercer.learned.series.evidence import (
    first_dynamics,
    learn_dynamics,
    recent_scales,
    representative_rows,
    series_scales,
)
from mercer.learned.series.paths import Paths, damped, laid_end_to_end
from mercer.learned.series.state_space import Dynamics, Filter, SeriesRows
from mercer.learned.series.timeline import Timeline
from mercer.learned.training_rows import TrainingRows
from mercer.likelihoods.values import ValueLikelihood
from mercer.machines.dependence import Fold
from mercer.samples import take


@dataclass(frozen=True)
class _Tuning:
    rounds: int = 5
    further_rounds: int = 3
    """Come first, if one Newton step does not reach the least loss."""
    learning_rounds: tuple[int, ...] = (-4, -2)
    """Those in which the dynamics are learned, counted from the end."""
    learning_rows: int = 8000
    learning_work: int = 4_000_000
    """The most rows that they are learned on, and the most for those times the squared size of a state."""
    longest_step: float = 3.0
    hessian_rows: int = 15_000
    renewal: float = 5.0
    renewed_share: float = 1 / 3
    """That a path with such a `Dynamics.renewal`, whose season is mostly the last one, has in the forecasts."""
    dampings: tuple[float, ...] = (1e4, 1 / 2, 1 / 8)
    """The times in which a drift may fade, as multiples of the training rows' span."""


_TUNING = _Tuning()


class SeriesFit(NamedTuple):
    paths: Paths
    widening: np.ndarray
    """Fits × rows: the factor on a row's error for how far ahead it lies of the rows that a fit has seen."""


class _Solution(NamedTuple):
    """The additive part for some rows, and their paths. It holds no filter, since that is many times as large."""

    coef: np.ndarray
    additive: np.ndarray
    residuals: np.ndarray
    """The working targets less the additive part."""
    drift: float
    drift_variance: float
    """For one step, and shared by all series: it is the additive part's first coefficient."""
    rows: SeriesRows

    def course(self, dynamics: Dynamics) -> tuple[np.ndarray, np.ndarray]:
        """The paths at the rows, and each series' last state.

        The likelihood looks one step ahead, and so cannot judge how fast the seasons change. Nor can a few past
        forecasts. A mean of the learned path and one whose season changes fast errs less than a choice between them.
        """
        signal, states = np.zeros(1), np.zeros(1)
        for share, renewal in (1 - _TUNING.renewed_share, 0.0), (_TUNING.renewed_share, _TUNING.renewal):
            process = Filter(replace(dynamics, renewal=renewal), self.rows)
            signal = signal + share * process.signal(self.residuals)
            states = states + share * process.innovations(self.residuals)[1][:, :, 0]
        return signal, states

    def latent(self, dynamics: Dynamics, dampings: Sequence[float]) -> list[np.ndarray]:
        """The additive part plus the paths, for each time in which the drifts may fade."""
        (signal, states), ahead = self.course(dynamics), _ahead(self.rows)
        drifts = self.drift + states[self.rows.begins.cumsum() - 1, kalman.DRIFT]
        return [self.additive + signal + (drifts * (damped(ahead, time) - ahead))[:, None] for time in dampings]


def fit_series(
    terms: Terms, rows: TrainingRows, likelihood: ValueLikelihood, folds: Sequence[Fold], timeline: Timeline
) -> tuple[AdditiveFit, SeriesFit]:
    """The first of the `terms` is the straight line in time that all series share.

    The latent values of the additive fit include the paths, and its curves do not.
    """
    series, steps = timeline.locate(rows.X)
    order = np.lexsort((steps, series))
    ridge, targets = AdditiveRidge(terms, take(rows.X, order)), likelihood.targets(rows.y[order])
    latent = predicted = likelihood.start(targets)
    sorted_rows = SeriesRows(series[order], steps[order], np.empty((len(rows), 0)), rows.weights[order])
    first = dynamics = first_dynamics(timeline.periods, sorted_rows, latent)
    sorted_rows = sorted_rows._replace(waves=first.waves(sorted_rows.steps[:, None]))
    sample = representative_rows(
        sorted_rows, min(_TUNING.learning_work // len(first.prior()) ** 2, _TUNING.learning_rows)
    )
    coef, scales = np.zeros((terms.basis.shape[1], 1)), np.ones(len(timeline.keys) + 1)

    for number in range(-_TUNING.rounds - _TUNING.further_rounds * (not likelihood.is_quadratic), 0):
        if predicted is not latent:
            likelihood = likelihood.adapted(targets, predicted)
        curvature = likelihood.curvature(targets, latent)
        working = latent - likelihood.gradient(targets, latent) / curvature
        weighted = sorted_rows._replace(weights=sorted_rows.weights * curvature[:, 0])
        if number in _TUNING.learning_rounds:
            residuals = working - ridge.latent(coef)
            dynamics = learn_dynamics(first, dynamics, weighted.take(sample), residuals[sample])[0]
            scales[np.unique(series)] = series_scales(Filter(dynamics, weighted), residuals)
        solution = _solve(ridge, dynamics, weighted, scales, working, coef, timeline, learns=True)
        coef, process = solution.coef, Filter(dynamics, weighted)
        predicted = working - process.innovations(solution.residuals)[0]
        step = solution.additive + process.signal(solution.residuals) - latent
        latent = latent + np.clip(step, -_TUNING.longest_step, _TUNING.longest_step)

    earlier = [weighted._replace(weights=weighted.weights * np.isin(order, seen)) for seen, _ in folds]
    solutions = [_solve(ridge, dynamics, own, scales, working, coef, timeline, learns=False) for own in earlier]
    unseen = [sorted_rows.weights * np.isin(order, later) for _, later in folds]
    damping = _best_damping(dynamics, solutions, unseen, partial(likelihood.loss, targets), timeline)

    back = np.argsort(order)
    fits = np.array([own.latent(dynamics, [damping])[0][back] for own in (solution, *solutions)])
    widening = np.array([_widening(own, dynamics, scales)[back] for own in (solution, *solutions)])
    others = coef * (np.arange(len(coef)) > 0)[:, None]
    paths = _paths(solution, ridge.latent(coef - others), dynamics, scales, timeline, damping)
    dispersion = dynamics.noise * float(scales[series].mean())
    return AdditiveFit(terms.curves(others), fits, likelihood, dispersion, terms, ridge.variances), SeriesFit(
        paths, widening
    )


def _solve(
    ridge: AdditiveRidge,
    dynamics: Dynamics,
    rows: SeriesRows,
    scales: np.ndarray,
    working: np.ndarray,
    coef: np.ndarray,
    timeline: Timeline,
    learns: bool,
) -> _Solution:
    """Ridge on the working targets, whose noise is the series' process. If it `learns`, the variances move first."""
    process, terms = Filter(dynamics, rows), ridge.terms

    def precision_times(values: np.ndarray) -> np.ndarray:
        return process.solve(values) / scales[rows.series, None]

    observed = np.flatnonzero(rows.weights)
    chosen = observed[representative_rows(rows.take(observed), _TUNING.hessian_rows)]
    sample = Filter(dynamics, rows.take(chosen))
    whitened = sample.innovations(terms.entry_shares(ridge.positions[chosen]))[0]
    whitened *= np.sqrt(len(observed) / len(chosen) / (sample.variances * scales[rows.series[chosen]]))[:, None]
    hessian = terms.dense_basis.T @ (whitened.T @ whitened) @ terms.dense_basis
    ridge.set_curvature([hessian], 1 / (process.variances * scales[rows.series])[:, None])

    gradient = ridge.by_coefficients(precision_times(ridge.latent(coef) - working))
    if learns:
        ridge.learn_variances(coef, gradient)
    coef = coef + ridge.step(coef, gradient, precision_times)
    additive = ridge.latent(coef)
    rise = float(terms.dense_basis[1, 0] - terms.dense_basis[0, 0]) / max(timeline.n_steps, 1e-9)
    return _Solution(coef, additive, working - additive, rise * coef[0, 0], rise**2 * ridge.inverses[0, 0, 0], rows)


def _best_damping(
    dynamics: Dynamics,
    solutions: Sequence[_Solution],
    unseen: Sequence[np.ndarray],
    loss: Callable[[np.ndarray], np.ndarray],
    timeline: Timeline,
) -> float:
    """The time in which the drifts fade, which the likelihood cannot judge from one step ahead.

    `unseen` has, for each solution, the weights of the rows that it is to forecast.
    """
    dampings = [share * max(timeline.n_steps, 1) for share in _TUNING.dampings]
    losses = np.zeros(len(dampings))
    for solution, weights in zip(solutions, unseen, strict=True):
        losses += [weights @ loss(latent) for latent in solution.latent(dynamics, dampings)]
    return dampings[losses.argmin()]


def _recent(process: Filter, residuals: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The scales that forecasts are to have."""
    present, recent = np.unique(process.rows.series), scales.copy()
    recent[present] = recent_scales(process, residuals, scales[present])
    return recent


def _ahead(rows: SeriesRows) -> np.ndarray:
    """The time since the last row of its series that was observed, or since the series began."""
    latest = np.maximum.accumulate(np.where((rows.weights > 0) | rows.begins, np.arange(len(rows.steps)), 0))
    return rows.steps - rows.steps[latest]


def _widening(solution: _Solution, dynamics: Dynamics, scales: np.ndarray) -> np.ndarray:
    """What `Paths.widening` would have given for each row."""
    process, rows = Filter(dynamics, solution.rows), solution.rows
    variances = _recent(process, solution.residuals, scales)[rows.series] * (process.signal_variances + dynamics.noise)
    return np.sqrt(variances + solution.drift_variance * _ahead(rows) ** 2)


def _paths(
    solution: _Solution, line: np.ndarray, dynamics: Dynamics, scales: np.ndarray, timeline: Timeline, damping: float
) -> Paths:
    """The shared `line`, which is given for each row, becomes a part of every path. A new series has it alone."""
    process, rows = Filter(dynamics, solution.rows), solution.rows
    scales = _recent(process, solution.residuals, scales)
    n_series, ends = len(timeline.keys), np.append(rows.begins[1:], True)
    present, start = rows.series[ends], float(line[0, 0] - solution.drift * rows.steps[0])

    firsts, lasts = np.zeros(n_series + 1), np.full(n_series + 1, timeline.n_steps)
    firsts[present], lasts[present] = rows.steps[rows.begins], rows.steps[ends]
    states = np.zeros((n_series + 1, process.gains.shape[1]))
    signal, states[present] = solution.course(dynamics)
    spreads = np.hstack([np.var(states[present, kalman.LEVEL]), dynamics.prior()[1 : kalman.SEASONS]])
    states[:, kalman.LEVEL] += start + solution.drift * lasts
    states[:, kalman.DRIFT] += solution.drift
    covariances = np.tile(np.append(np.diag(spreads), dynamics.season_variances()[0].sum() / 2), (n_series + 1, 1))
    covariances[present] = process.ends
    covariances[:, kalman.DRIFT * (kalman.SEASONS + 1)] += solution.drift_variance / scales

    absent = np.setdiff1d(np.arange(n_series + 1), present).repeat(2)
    bounds = np.tile([0, timeline.n_steps], len(absent) // 2)
    moments = laid_end_to_end(timeline, np.append(rows.series, absent), np.append(rows.steps, bounds))
    values = np.append(line + signal, start + solution.drift * bounds)
    moments, places = np.unique(moments, return_index=True)
    return Paths(timeline, dynamics, damping, firsts, lasts, moments, values[places], states, covariances, scales)
