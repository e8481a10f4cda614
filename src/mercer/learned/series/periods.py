"""The lengths of a table's seasons, in steps: from the calendar for dates, and from the targets for other times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import signal

from mercer.learned.series.evidence import first_dynamics, learn_dynamics, representative_rows
from mercer.learned.series.state_space import SeriesRows


@dataclass(frozen=True)
class _Tuning:
    calendar: tuple[float, ...] = (1.0, 7.0, 365.25)
    """In days."""
    least_turns: float = 1.5
    customary: tuple[float, ...] = (4, 7, 12, 24, 48, 52, 365.25 / 7, 168, 365.25)
    """In steps. A few turns cannot tell a period from its neighbours, so these get a `bonus` in the log-likelihood."""
    bonus: float = 6.0
    longest: int = 400
    """All whole periods up to here are tried too."""
    harmonics: int = 12
    rows: int = 1500
    """That decide."""
    least_evidence: float = 6.0
    """For a season, in the log-likelihood."""


_TUNING = _Tuning()


def calendar_periods(step: float, span: float) -> list[float]:
    """The day, the week and the year, if dates with that step and span in days can show them."""
    return [days / step for days in _TUNING.calendar if 1.9 * step <= days <= span / _TUNING.least_turns]


def likeliest_periods(series: np.ndarray, steps: np.ndarray, y: np.ndarray) -> list[float]:
    """Up to two periods. The periodogram proposes them, and the series' marginal likelihood decides."""
    values = np.log(y) if y.min() > 0 else y / (np.abs(y).max() or 1.0)
    order = np.lexsort((steps, series))
    values = ((values - values.mean()) / (values.std() or 1.0))[order, None]
    rows = SeriesRows(series[order], steps[order], np.empty((len(y), 0)), np.ones(len(y)))
    courses = _courses(rows, values[:, 0])
    chosen = representative_rows(rows, _TUNING.rows)
    rows, values = rows.take(chosen), values[chosen]

    def evidence(periods: Sequence[float]) -> float:
        first = first_dynamics(sorted(periods), rows, values)
        own = rows._replace(waves=first.waves(rows.steps[:, None]))
        return learn_dynamics(first, first, own, values, is_rough=True)[1] - _TUNING.least_evidence * len(periods)

    found: list[float] = []
    best = evidence(found) if courses else 0.0
    while courses and len(found) < 2:
        # A sharp season shows best in the changes, and a slow one in the levels.
        proposed = {_strongest_period(list(map(view, courses)), found) for view in (np.diff, signal.detrend)}
        tried = {period: evidence([*found, period]) for period in sorted(proposed - set(found)) if period}
        if not tried or max(tried.values()) <= best:
            break
        best = max(tried.values())
        found.append(max(tried, key=tried.__getitem__))
    return sorted(found)


def _courses(rows: SeriesRows, values: np.ndarray) -> list[np.ndarray]:
    """The values of the longest series at each of their latest steps, with any gaps bridged."""
    courses, length = [], 20 * _TUNING.longest
    for number in np.argsort(-np.bincount(rows.series), kind="stable")[:30]:
        own = rows.series == number
        places = np.round(rows.steps[own] - rows.steps[own].max(initial=0)).astype(np.int64) + length
        counts, totals = (np.bincount(places[places >= 0], each) for each in (None, values[own][places >= 0]))
        if len(filled := np.flatnonzero(counts)) >= 8:
            courses.append(np.interp(np.arange(filled[0], len(counts)), filled, totals[filled] / counts[filled]))
    return courses


def _strongest_period(courses: list[np.ndarray], known: Sequence[float]) -> float:
    """The period whose leading harmonics explain most, by Schwarz's criterion, or 0 if none is short enough.

    The harmonics of `known` periods do not count.
    """
    length = max(map(len, courses))
    frequencies = np.fft.rfftfreq(32 * length)
    shares = np.zeros(len(frequencies))
    for own in courses:
        power = np.abs(np.fft.rfft(own - own.mean(), 32 * length)) ** 2
        shares += 2 * power / max(len(own) ** 2 * own.var(), 1e-300) / len(courses)
    for period in known:
        turns = frequencies * period
        shares = np.where((np.abs(turns - turns.round()) < 2 * period / length) & (turns > 0.5), 0, shares)

    def score(period: float) -> float:
        harmonics = np.arange(1, min(int(period // 2), _TUNING.harmonics) + 1)
        explained = np.cumsum(np.interp(harmonics / period, frequencies, shares) / (1 + (2 * harmonics == period)))
        gains = -length / 2 * np.log(np.maximum(1 - explained, 0.02)) - harmonics * np.log(length)
        return float(gains.max()) + _TUNING.bonus * (period in _TUNING.customary)

    periods = [float(each) for each in (*range(2, _TUNING.longest), *_TUNING.customary) if each <= (length + 1) / 2]
    return max(periods, key=score, default=0.0)
