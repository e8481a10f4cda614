"""How a table's rows lie in time: the series that they form, the usual step between them, and the seasons' lengths."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from mercer.learned.inputs import coded_column
from mercer.learned.series.periods import calendar_periods, likeliest_periods
from mercer.samples import Samples
from mercer.saved import fields
from mercer.tables.encoding.columns import STRINGS, Column


@dataclass(frozen=True)
class _Tuning:
    most_key_columns: int = 3
    least_unique: float = 0.99
    """The share of the rows that must be alone in their series at their time."""
    least_full: float = 0.5
    """Of the moments that the series span, the share that they must have. Rows fall apart by chance too, but thinly."""
    fewest_moments: int = 4
    """Of a series, on average."""
    significance: float = 1e-6
    """Of the differences between the trends of a category's levels."""
    clock_share: float = 0.99
    """Of the time's variance, that columns must explain to tell it."""
    clock_rows: int = 5000
    """That this is judged on."""


_TUNING = _Tuning()


@dataclass(frozen=True, eq=False)
class Timeline:
    """Its methods take a function from a place to that column's codes, as arrays or as an ONNX graph's symbols."""

    column: int
    first: float
    last: float
    step: float
    key_columns: Sequence[tuple[int, float, float]] = ()
    """Those that tell the series apart, each with its least and its greatest code."""
    keys: Sequence[float] | np.ndarray = (0.0,)
    """Of the series that training had, sorted."""
    periods: Sequence[float] = ()
    """Of the seasons, in steps and from the shortest."""
    clocks: Sequence[int] = ()
    """The other columns that merely tell the time. They would take a share of the trend, and then not carry it on."""

    _saved = fields()

    @property
    def extent(self) -> tuple[int, float, float]:
        return self.column, self.first, self.last

    @property
    def n_steps(self) -> float:
        return (self.last - self.first) / self.step

    def steps(self, column: Callable[[int], Any]) -> Any:
        """Each row's time in steps from the first. A row without one counts as one of the earliest."""
        times = column(self.column)
        return (np.where(np.isnan(times), self.first, times) - self.first) / self.step

    def series(self, column: Callable[[int], Any]) -> Any:
        """Each row's place among the `keys`, as a float. All new series share the place after the last."""
        keys, known = self._keys(column), np.asarray(self.keys)
        places = np.floor(np.interp(keys, known, np.arange(len(known), dtype=np.float64)))
        return np.where(np.equal(np.interp(places, np.arange(len(known)), known), keys), places, len(known))

    def _keys(self, column: Callable[[int], Any]) -> Any:
        """One number for each combination of codes. Codes that training did not have give one that it did not."""
        keys = 0 * np.isnan(column(self.column))
        for place, low, high in self.key_columns:
            codes = np.where(np.isnan(column(place)), low - 1, column(place))
            keys = keys * (high - low + 4) + np.clip(codes, low - 2, high + 1) - (low - 2)
        return keys

    def locate(self, X: Samples) -> tuple[np.ndarray, np.ndarray]:
        """Each row's series, as an integer, and its time in steps."""

        def column(place: int) -> np.ndarray:
            return coded_column(X, place)

        return self.series(column).astype(np.int64), self.steps(column)


def find_timeline(
    X: Samples, y: np.ndarray, columns: Sequence[Column], time: int, excluded: Collection[int | None] = ()
) -> Timeline:
    """The timeline along the column at that place. The `excluded` ones do not name series."""
    times = coded_column(X, time)
    times = np.where(np.isnan(times), np.nanmin(times), times)
    kinds = {place: column["kind"] for place, column in enumerate(columns) if place != time and place not in excluded}
    labels = {place: coded_column(X, place) for place, kind in kinds.items() if kind in ("category", "number")}
    labels = {place: codes for place, codes in labels.items() if _may_name_series(codes)}
    categories = {place: codes for place, codes in labels.items() if kinds[place] == "category"}
    chosen = _unique_key(labels, times) or _category_with_own_trends(categories, times, y)

    key_columns = [(place, float(np.nanmin(labels[place])), float(np.nanmax(labels[place]))) for place in chosen]
    timeline = Timeline(time, float(times.min()), float(times.max()), 1.0, key_columns)
    keys, series = np.unique(timeline._keys(lambda place: coded_column(X, place)), return_inverse=True)
    order = np.lexsort((times, series))
    gaps = np.diff(times[order])[np.diff(series[order]) == 0]
    step = float(np.median(gaps[gaps > 0])) if gaps.any() else float(np.ptp(times)) or 1.0
    step = float(gaps[np.abs(gaps - step) < step / 4].mean()) if np.any(np.abs(gaps - step) < step / 4) else step
    if columns[time]["kind"] == "date":
        periods = calendar_periods(step, float(np.ptp(times)))
    else:
        periods = likeliest_periods(series, (times - times.min()) / step, y)
    numbers = {place: coded_column(X, place) for place, kind in kinds.items() if kind not in ("category", *STRINGS)}
    clocks = _clocks({place: codes for place, codes in numbers.items() if place not in chosen}, times)
    return replace(timeline, step=step, keys=keys.astype(np.float64), periods=periods, clocks=clocks)


def _clocks(numbers: dict[int, np.ndarray], times: np.ndarray) -> list[int]:
    """The columns that give the time, alone or with one finer column: as the year does with the month."""
    varying = {place: own for place, own in numbers.items() if not np.isnan(own).any() and np.ptp(own)}
    if not varying:
        return []
    stride = len(times) // _TUNING.clock_rows + 1
    table = np.column_stack([times[::stride], *(own[::stride] for own in varying.values())])
    table = (table - table.mean(axis=0)) / np.maximum(np.ptp(table, axis=0), 1e-300)
    table /= np.maximum(np.linalg.norm(table, axis=0), 1e-300)
    with_time, clocks = table[:, 1:].T @ table[:, 0], []
    for number in np.flatnonzero(with_time**2 > 0.5):
        with_own = table[:, 1:].T @ table[:, 1 + number]
        gains = (with_time - with_own * with_time[number]) ** 2 / np.maximum(1 - with_own**2, 1e-9)
        is_finer = with_time**2 <= with_time[number] ** 2
        if with_time[number] ** 2 + gains[is_finer].max() > _TUNING.clock_share:
            clocks.append(list(varying)[number])
    return clocks


def _may_name_series(codes: np.ndarray) -> bool:
    present = codes[~np.isnan(codes)]
    are_whole = len(present) and not (present % 1).any() and np.ptp(present) < 1e12
    return bool(are_whole and 1 < len(pd.unique(codes)) <= len(codes) / _TUNING.fewest_moments)


def _combined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A number from 0 for each pair of values."""
    numbers = pd.factorize(other, use_na_sentinel=False)[0]
    return pd.factorize(one * (numbers.max() + 1) + numbers)[0]


def _unique_key(labels: dict[int, np.ndarray], times: np.ndarray) -> list[int]:
    """The few columns within whose combinations each moment has one row, if there are such."""
    moments = np.unique(times, return_inverse=True)[1]
    series = np.zeros(len(times), np.int64)
    chosen: list[int] = []
    while _combined(series, moments).max() + 1 < _TUNING.least_unique * len(times):
        others = {place: _combined(series, codes) for place, codes in labels.items() if place not in chosen}
        full = {place: own for place, own in others.items() if own.max() > series.max() and _is_full(own, moments)}
        if not full or len(chosen) == _TUNING.most_key_columns:
            return []
        chosen.append(max(full, key=lambda place: (_combined(full[place], moments).max(), -full[place].max())))
        series = full[chosen[-1]]
    return (
        chosen if np.prod([np.nanmax(labels[place]) - np.nanmin(labels[place]) + 4 for place in chosen]) < 2**52 else []
    )


def _is_full(series: np.ndarray, moments: np.ndarray) -> bool:
    spans = pd.Series(moments).groupby(series).agg(["min", "max"])
    n_filled = _combined(series, moments).max() + 1
    return n_filled >= max(
        _TUNING.least_full * (spans["max"] - spans["min"] + 1).sum(), _TUNING.fewest_moments * len(spans)
    )


def _category_with_own_trends(categories: dict[int, np.ndarray], times: np.ndarray, y: np.ndarray) -> list[int]:
    """For rows that form no regular series: the category whose levels' trends differ most, if an F-test shows any."""
    best, chosen = (np.log(_TUNING.significance), 0.0), []
    for place, codes in categories.items():
        levels = pd.factorize(codes)[0]
        counts = np.bincount(levels)
        t, values = (
            each - (np.bincount(levels, each) / counts)[levels] for each in (times, y / (np.abs(y).max() or 1.0))
        )
        products, squares = np.bincount(levels, t * values), np.bincount(levels, t * t) + 1e-300
        explained, freedoms = np.sum(products**2 / squares), (len(counts) - 1, max(len(y) - 2 * len(counts), 1))
        gain = explained - products.sum() ** 2 / squares.sum()
        statistic = gain / freedoms[0] / (max(values @ values - explained, 1e-300) / freedoms[1])
        rank = (np.log(max(fdtrc(*freedoms, statistic), 1e-300)), -gain)
        if rank < best:
            best, chosen = rank, [place]
    return chosen
