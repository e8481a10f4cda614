"""A Gaussian process in time for each series, in the form that a Kalman filter solves in linear time (Harvey, 1989).

A series is the sum of:

- a *level* that walks at random, and climbs by a constant *drift* and by a *slope* that fades and is renewed;
- a *wobble* that fades within a few steps;
- seasons, as sines and cosines whose coefficients walk at random.

All series share the parameters, but each has a scale of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mercer.learned.series import kalman
from mercer.saved import fields

_LEVEL_VARIANCE = 100.0  # before a series' first row. Latent values have a size near 1
_HARMONICS = {1: (26,), 2: (12, 10), 3: (12, 8, 4)}  # the most for each period, by the number of periods


@dataclass(frozen=True, eq=False)
class Dynamics:
    """Variances are for one step, and times are in steps."""

    periods: Sequence[float]
    parameters: np.ndarray
    """The variances of the noise, the level's walk, the drift, the slope and the wobble; the slope's and the wobble's
    times to fade; the power by which a harmonic's variances fall; and each season's variance and that of its walk."""
    renewal: float = 0.0
    """A further walk of the shortest season, alike in all its harmonics: the share of the noise and the wobble that
    stays in it from one turn to the next."""

    _saved = fields()

    @property
    def noise(self) -> float:
        return float(self.parameters[0])

    @cached_property
    def _harmonics(self) -> tuple[np.ndarray, np.ndarray]:
        """For each wave its season, and its turns in the period. Each comes twice, as a sine and a cosine."""
        caps = _HARMONICS.get(len(self.periods), ())
        counts = [min(int(period / 2 + 0.1), cap) for period, cap in zip(self.periods, caps, strict=True)]
        turns = np.hstack([np.empty(0), *(np.arange(1.0, count + 1) for count in counts)])
        return np.repeat(np.arange(len(counts)), counts).repeat(2).astype(np.int64), turns.repeat(2)

    def waves(self, steps: Any) -> Any:
        """Rows × waves, for times as a column."""
        seasons, turns = self._harmonics
        frequencies = 2 * np.pi * turns / np.asarray(self.periods, np.float64)[seasons]
        return np.sin(steps * frequencies + np.arange(len(turns)) % 2 * np.pi / 2)

    def season_variances(self) -> tuple[np.ndarray, np.ndarray]:
        """For each wave, that of its coefficient at first, and that of the coefficient's walk."""
        seasons, turns = self._harmonics
        own = self.parameters[8:].reshape(-1, 2)[seasons] * turns[:, None] ** -self.parameters[7]
        is_renewed = seasons == 0
        if self.renewal and is_renewed.any():
            own[is_renewed, 1] += (
                self.renewal * (self.noise + self.parameters[4]) / self.periods[0] / (is_renewed.sum() / 2)
            )
        return own[:, 0].copy(), own[:, 1].copy()

    def prior(self) -> np.ndarray:
        """The variances of a series' first state."""
        return np.hstack([_LEVEL_VARIANCE, self.parameters[2:5], self.season_variances()[0]])

    def fading(self, gaps: Any) -> tuple[Any, Any, Any]:
        """Over these gaps: how far a slope of 1 climbs, and the shares of the slope and of the wobble that are kept."""
        slope_time, wobble_time = self.parameters[5:7]
        return -slope_time * np.expm1(-gaps / slope_time), np.exp(-gaps / slope_time), np.exp(-gaps / wobble_time)

    def moves(self, gaps: np.ndarray) -> np.ndarray:
        """For each gap: itself, its `fading`, and the variances that it adds, in the order of `kalman`."""
        walk, _, slope, wobble, slope_time = self.parameters[1:6]
        ahead = np.maximum(gaps, 0)
        climb, slope_kept, wobble_kept = self.fading(ahead)
        # The slope is an Ornstein-Uhlenbeck process, and the level its integral.
        shared = slope * climb**2 / slope_time
        level = np.maximum(slope * (2 * slope_time * (ahead - climb) - climb**2), 0) + walk * ahead
        noises = level, shared, slope * (1 - slope_kept**2), wobble * (1 - wobble_kept**2)
        return np.column_stack([gaps, climb, slope_kept, wobble_kept, *noises])


class SeriesRows(NamedTuple):
    """Rows that are sorted by series and then by time."""

    series: np.ndarray
    steps: np.ndarray
    waves: np.ndarray
    weights: np.ndarray
    """A row of weight 0 is predicted, and not observed."""

    def take(self, rows: np.ndarray) -> SeriesRows:
        return SeriesRows._make(field[rows] for field in self)

    @property
    def begins(self) -> np.ndarray:
        """A mask of each series' first row."""
        return np.append(True, np.diff(self.series) != 0)


class Filter:
    """The covariance of some rows under the dynamics, at a scale of 1, factorised."""

    def __init__(self, dynamics: Dynamics, rows: SeriesRows) -> None:
        self.rows, begins, prior = rows, rows.begins, dynamics.prior()
        gaps, places = np.unique(np.where(begins, -1.0, np.diff(rows.steps, prepend=0.0)), return_inverse=True)
        self.moves = dynamics.moves(gaps)[places]
        with np.errstate(divide="ignore"):
            self.noises = dynamics.noise / rows.weights
        self.gains, self.signal_variances = np.empty((len(begins), len(prior))), np.empty(len(begins))
        self.ends = np.zeros((np.count_nonzero(begins), kalman.SEASONS**2 + 1))
        """For each series, the covariance of its last level, drift, slope and wobble; and its seasons' variance."""
        outputs = self.gains, self.signal_variances, self.ends
        walks, covariance = dynamics.season_variances()[1], np.empty((len(prior),) * 2)
        kalman.fill_gains(self.moves, rows.waves, self.noises, prior, walks, covariance, *outputs)
        self.variances = self.signal_variances + self.noises
        """Of each row's innovation."""

    def innovations(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows × columns, less what the earlier rows predict of them; and the last states, series × state × columns."""
        innovations, states = np.empty(values.shape), np.zeros((len(self.ends), self.gains.shape[1], values.shape[1]))
        kalman.fill_innovations(
            self.moves, self.rows.waves, self.gains, np.ascontiguousarray(values), innovations, states
        )
        return innovations, states

    def solve(self, values: np.ndarray) -> np.ndarray:
        """The inverse covariance times a column. It is 0 in the rows that are not observed."""
        coef = self.innovations(values)[0][:, 0] / self.variances
        kalman.solve_backwards(self.moves, self.rows.waves, self.gains, np.zeros(self.gains.shape[1]), coef)
        return coef[:, None]

    def signal(self, values: np.ndarray) -> np.ndarray:
        """A column without its noise. A row that is not observed is predicted from the earlier ones alone."""
        is_observed = self.rows.weights[:, None] > 0
        smoothed = values - np.where(is_observed, self.noises[:, None], 0) * self.solve(values)
        return np.where(is_observed, smoothed, values - self.innovations(values)[0])
