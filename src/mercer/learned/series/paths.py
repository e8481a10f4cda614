"""Each series' course in time: as it was within the training rows, and as it is forecast beyond them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mercer.learned.inputs import coded_column
from mercer.learned.series import kalman
from mercer.learned.series.state_space import Dynamics
from mercer.learned.series.timeline import Timeline
from mercer.samples import Samples
from mercer.saved import fields


@dataclass(frozen=True, eq=False)
class Paths:
    """The arrays have an entry for each of the timeline's series, and a last one for all new series."""

    timeline: Timeline
    dynamics: Dynamics
    damping: float
    """The time, in steps, in which a drift fades."""
    firsts: np.ndarray
    lasts: np.ndarray
    """The times of a series' first and last rows."""
    moments: np.ndarray
    """The times of all series' rows, each series after the one before: see `laid_end_to_end`."""
    values: np.ndarray
    """At those moments."""
    states: np.ndarray
    """At a series' last time."""
    covariances: np.ndarray
    """Of those, as a filter's `ends`."""
    scales: np.ndarray
    """The factor on a series' variances."""

    _saved = fields()

    def __call__(self, X: Samples) -> np.ndarray:
        """Rows × 1."""
        return self._values(partial(_column, X), _entries)

    def exported(self, tracer: Any) -> Any:
        """The same as symbols."""
        return self._values(tracer.column, tracer.entries)

    def _values(self, column: Callable[[int], Any], entries: Callable[[np.ndarray, Any], Any]) -> Any:
        series, steps = self.timeline.series(column), self.timeline.steps(column)
        last = entries(self.lasts, series)
        within = laid_end_to_end(self.timeline, series, np.clip(steps, entries(self.firsts, series), last))
        ahead = np.maximum(steps - last, 0)
        level, drift, slope, wobble = (entries(own, series) for own in self.states.T[: kalman.SEASONS])
        climb, _, wobble_kept = self.dynamics.fading(ahead)
        forecast = level + drift * damped(ahead, self.damping) + slope * climb + wobble * wobble_kept
        if n_waves := self.states.shape[1] - kalman.SEASONS:
            seasons = entries(self.states[:, kalman.SEASONS :], series) * self.dynamics.waves(steps).reshape(
                -1, 1, n_waves
            )
            forecast = forecast + seasons.sum(axis=2, keepdims=False)
        return np.where(ahead > 0, forecast, np.interp(within, self.moments, self.values))

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        """What was found, given the names of the coded columns."""
        timeline = self.timeline
        return {
            "count": len(timeline.keys),
            "columns": [names[place] for place, _, _ in timeline.key_columns],
            "periods": [round(period, 1) for period in timeline.periods],
            "damped": bool(self.damping < timeline.n_steps),
        }

    def widening(self, X: Samples) -> np.ndarray:
        """The standard deviation of each row's latent value and noise, which grows with the time ahead."""
        return self._widening(partial(_column, X), _entries)[:, 0]

    def exported_widening(self, tracer: Any) -> Any:
        """The same as a column of symbols."""
        return self._widening(tracer.column, tracer.entries)

    def _widening(self, column: Callable[[int], Any], entries: Callable[[np.ndarray, Any], Any]) -> Any:
        series, steps = self.timeline.series(column)[:, 0], self.timeline.steps(column)[:, 0]
        moves = self.dynamics.moves(np.clip(steps - entries(self.lasts, series), 0, 1e12))
        ahead, covariances = moves[:, kalman.GAP], entries(self.covariances, series)
        factors = np.column_stack([ahead**0, ahead, moves[:, kalman.CLIMB], moves[:, kalman.WOBBLE_KEPT]])
        products = (factors[:, :, None] * factors[:, None]).reshape(-1, kalman.SEASONS**2)
        known = np.sum(products * covariances[:, :-1], axis=1) + covariances[:, -1]
        new = (
            moves[:, kalman.LEVEL_NOISE]
            + moves[:, kalman.WOBBLE_NOISE]
            + ahead * self.dynamics.season_variances()[1].sum() / 2
        )
        return np.sqrt(entries(self.scales, series) * (np.maximum(known, 0) + new + self.dynamics.noise))[:, None]


def _column(X: Samples, place: int) -> np.ndarray:
    return coded_column(X, place)[:, None]


def _entries(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    return table[places.astype(int)]


def damped(ahead: Any, damping: float) -> Any:
    """How far a drift of 1 climbs in that time."""
    return -damping * np.expm1(-ahead / damping)


def laid_end_to_end(timeline: Timeline, series: Any, steps: Any) -> Any:
    """Times on one axis for all series, so that one search finds a row's place."""
    return series * (timeline.n_steps + 1) + steps
