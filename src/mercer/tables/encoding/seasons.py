"""What recurs in a column of dates: the hour, the weekday and the time of year. Dates are in days since 1970."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mercer.kernels import Kernel, Periodic
from mercer.kernels.table.in_days import InDays
from mercer.samples import Samples

SEASONS = HOUR, WEEKDAY, YEAR = "hour", "weekday", "day of year"
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_LENGTHS = {HOUR: 24.0, YEAR: 365.25}
_LEAST_SPANS = {HOUR: 1.9, WEEKDAY: 13, YEAR: 330}  # two turns; but one year, of monthly rows too, is common
_START_OF_2001, _FOUR_CENTURIES, _CENTURY, _FOUR_YEARS = 11_323, 146_097, 36_524, 1461
_MONTH = 27  # days: dates that are never closer fall on arbitrary weekdays


def shown_by(days: np.ndarray) -> list[str]:
    """The seasons that these dates span and vary in."""
    if len(moments := np.unique(days)) < 2:
        return []
    varies = {
        HOUR: len(np.unique(places(HOUR, moments).round(3))) > 1 and np.diff(moments).min() < 0.9,
        WEEKDAY: np.ptp(places(WEEKDAY, moments)) > 0 and np.diff(moments).min() < _MONTH,
        YEAR: np.ptp(places(YEAR, moments)) > 3,
    }
    return [season for season in SEASONS if varies[season] and np.ptp(moments) >= _LEAST_SPANS[season]]


def places(season: str, days: np.ndarray) -> np.ndarray:
    """The hour from 0 to 24, the weekday from 0 for Monday, or the day of the year from 1. NaN stays."""
    if season == HOUR:
        return (days % 1 * 24).round(6)
    whole = np.floor(days)
    if season == WEEKDAY:
        return (whole + 3) % 7
    return _day_of_year(whole)


def _day_of_year(days: np.ndarray) -> np.ndarray:
    """In plain arithmetic, which an ONNX graph can follow too. From 2001 on, each cycle ends on its leap day."""
    days = (days - _START_OF_2001) % _FOUR_CENTURIES
    days = days - _CENTURY * np.minimum(days // _CENTURY, 3)
    days = days % _FOUR_YEARS
    return days - 365 * np.minimum(days // 365, 3) + 1


def endings(season: str) -> list[str]:
    """Of the names of a season's `features`."""
    return [f"on {day}" for day in WEEKDAYS] if season == WEEKDAY else [f"{season} sine", f"{season} cosine"]


def features(season: str, values: np.ndarray) -> np.ndarray:
    """A mark for each weekday, or a point on a circle. A missing date has zeros."""
    if season == WEEKDAY:
        return values[:, None] == np.arange(7)
    angles = 2 * np.pi * values / _LENGTHS[season]
    return np.nan_to_num(np.column_stack([np.sin(angles), np.cos(angles)]))


def suited(kernel: Kernel, outputs: Sequence[dict[str, Any]], names: np.ndarray) -> Kernel:
    """`outputs` holds the column that each of an encoder's outputs comes from.

    A periodic part gets its dates in days. It does not see the seasons, nor does a part with a width for each of the
    other outputs.
    """
    firsts = [place == 0 or outputs[place - 1] is not column for place, column in enumerate(outputs)]
    dates = np.array([first and each["kind"] == "date" for first, each in zip(firsts, outputs, strict=True)])
    if not dates.any():
        return kernel
    days = np.where(dates, [column.get("scale", 1.0) for column in outputs], 1.0)
    seasonal = np.array([column["kind"] in SEASONS for column in outputs])

    def change(part: Kernel, rows: Samples) -> Kernel:
        if not part._numeric:
            return part
        seen = np.asarray(rows, np.int64).ravel()
        plain = np.flatnonzero(~seasonal[seen])
        sizes = {np.size(value) for value in part.get_params().values() if np.ndim(value)}
        hides = 0 < len(plain) < len(seen) and (len(plain) in sizes or (isinstance(part, Periodic) and not sizes))
        seen = seen[plain] if hides else seen
        part = InDays(part, days[seen]) if isinstance(part, Periodic) and dates[seen].any() else part
        return part.on(plain) if hides else part

    return kernel._each(pd.DataFrame([range(len(names))], columns=names), change)
