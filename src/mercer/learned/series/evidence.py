"""Learning the series' dynamics and scales by their marginal likelihood, which adds up the errors one step ahead."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from mercer.learned.series.state_space import Dynamics, Filter, SeriesRows
from mercer.runtime.threads import checkpoint


@dataclass(frozen=True)
class _Tuning:
    iterations: int = 25
    rough_iterations: int = 8
    variance_spread: float = 4.0
    shape_spread: float = 1.0
    """The deviations of normal priors on the logarithms: of the variances, and of the times and the power."""
    scale_rows: float = 10.0
    """A series' scale starts as if from so many rows at the scale of all."""
    recent_share: float = 0.12
    """Of a series' rows, over which the weight of its past errors fades."""


_TUNING = _Tuning()


def first_dynamics(periods: Sequence[float], rows: SeriesRows, values: np.ndarray) -> Dynamics:
    """A guess in which each part has a share of the changes from row to row."""
    within = ~rows.begins[1:]
    changes = np.diff(values[:, 0])[within] if within.any() else values[:, 0]
    change = max(float(np.mean(changes**2)) / 2, 1e-8)
    n_steps = max(float(np.ptp(rows.steps)), 4.0)
    trend = [0.05 * change, 0.1 / n_steps**2, 0.002 * change, 0.2 * change, min(n_steps / 4, 25.0), 3.0]
    seasons = [[change, 0.01 * change / period] for period in periods]
    return Dynamics(periods, np.hstack([0.3 * change, *trend, 1.5, *seasons]))


def learn_dynamics(
    first: Dynamics, start: Dynamics, rows: SeriesRows, values: np.ndarray, is_rough: bool = False
) -> tuple[Dynamics, float]:
    """The likeliest dynamics from that `start`, and their log-likelihood up to a constant.

    The `first` guess is the centre of a weak prior.
    """
    centre, spreads = np.log(first.parameters), np.full(len(first.parameters), _TUNING.variance_spread)
    spreads[5:8] = _TUNING.shape_spread

    def objective(point: np.ndarray) -> float:
        checkpoint()
        process = Filter(Dynamics(first.periods, np.exp(point)), rows)
        counts, scales = _counts_and_scales(process, values)
        misfit = np.log(process.variances).sum() + (counts + _TUNING.scale_rows) @ np.log(scales)
        return float(misfit + np.sum(((point - centre) / spreads) ** 2)) / len(values)

    bounds = np.column_stack([centre - 3.5 * spreads, centre + 3.5 * spreads])
    options = {"maxiter": _TUNING.rough_iterations if is_rough else _TUNING.iterations, "eps": 1e-5, "ftol": 1e-6}
    found = minimize(objective, np.log(start.parameters), bounds=bounds, options=options)
    return Dynamics(first.periods, np.exp(found.x)), -found.fun * len(values) / 2


def series_scales(process: Filter, values: np.ndarray) -> np.ndarray:
    """For each series of the rows, the factor on its covariance."""
    return _counts_and_scales(process, values)[1]


def recent_scales(process: Filter, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The same from each series' latest rows that were observed, drawn towards its `usual` one. Noise changes too."""
    rows = process.rows
    series, counts = rows.begins.cumsum() - 1, (rows.weights > 0) & ~rows.begins
    totals = np.bincount(series, counts)
    later = totals.cumsum()[series] - counts.cumsum()
    weights = counts * np.exp(-later / np.maximum(_TUNING.recent_share * totals, _TUNING.scale_rows)[series])
    squares = process.innovations(values)[0][:, 0] ** 2 / process.variances
    pull = _TUNING.scale_rows / 2
    return (np.bincount(series, weights * squares) + pull * usual) / (np.bincount(series, weights) + pull)


def _counts_and_scales(process: Filter, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A series' first row only sets its level, and is not counted."""
    begins = process.rows.begins
    series, squares = begins.cumsum() - 1, process.innovations(values)[0][:, 0] ** 2 / process.variances
    counts = np.bincount(series) - 1
    return counts, (np.bincount(series, squares * ~begins) + _TUNING.scale_rows) / (counts + _TUNING.scale_rows)


def representative_rows(rows: SeriesRows, size: int) -> np.ndarray:
    """About so many positions: of whole series, or of a long one's latest rows and a sample of its earlier ones."""
    rng, chosen = np.random.default_rng(0), []
    members = np.split(np.arange(len(rows.series)), np.flatnonzero(rows.begins)[1:])
    for number in rng.permutation(len(members)):
        own = members[number]
        if len(own) > size:
            own = np.append(rng.choice(own[: -(size // 2)], size // 2, replace=False), own[-(size // 2) :])
        chosen.append(own)
        if sum(map(len, chosen)) >= size:
            break
    return np.sort(np.concatenate(chosen))
