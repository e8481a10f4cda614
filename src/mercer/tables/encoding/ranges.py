"""The range of a column of numbers in training, and a notice for new rows that have left it, as in another unit.

A model records rounded figures, which are no row's own. Zeros do not count, since they are the same in any unit.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer.formatting import number
from mercer.tables.cells import name_words
from mercer.tables.notices import Notes, shown


@dataclass(frozen=True)
class _Limits:
    margin: float = 0.5
    """Of the range, by which a value must lie outside it to be far."""
    horizon: float = 10.0
    """The margin above the range for a column that counts time, and so is bound to leave it."""
    factor: float = 10.0
    """By which the median size must change. That shows what a range with a long tail, or one around 0, hides."""
    fewest_sizes: int = 8
    """Different ones, for their median to be trusted."""
    most_outliers: int = 2
    """Far values that are no shift, unless they are the only rows."""


_LIMITS = _Limits()
_COUNTS_TIME = re.compile(r"t|(.* )?(time|timestamp|epoch|date|datetime|year|yr|quarter|month|week|day|period|step)")


def learn_range(name: str, numbers: np.ndarray, role: str | None) -> dict[str, Any]:
    """A column's `range`, and the `bounds` and median `sizes` beyond which new rows have shifted."""
    numbers = numbers[~np.isnan(numbers)]
    if not numbers.any() or role == "exposure":  # predictions are proportional to any exposure
        return {}
    low, high = _rounded_outwards(float(numbers.min()), float(numbers.max()))
    span = high - low or abs(high)
    bounds = [low - _LIMITS.margin * span, high + _LIMITS.margin * span]
    rises = len(np.unique(numbers)) > 2 and (numbers[1:] >= numbers[:-1]).all()
    if role == "time" or rises or _COUNTS_TIME.fullmatch(name_words(name)):
        return {"range": [low, high], "bounds": [bounds[0], high + _LIMITS.horizon * span]}
    small, median, large = np.quantile(np.abs(numbers[numbers != 0]), [0.05, 0.5, 0.95]).tolist()
    sizes = min(small, median / _LIMITS.factor), max(large, median * _LIMITS.factor)
    return {"range": [low, high], "bounds": bounds, "sizes": [float(f"{size:.2g}") for size in sizes]}


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """To the second digit of the distance between them."""
    span = high - low or abs(high)
    if not 1e-300 < span < 1e300:
        return low, high
    digits = 1 - int(np.floor(np.log10(span)))
    step = 10.0**-digits
    return round(low / step // 1 * step, digits), round(-(-high / step // 1) * step, digits)


def note_shift(column: dict[str, Any], numbers: np.ndarray, notes: Notes) -> None:
    """Give a notice, once for a file, if most of these numbers are far from those of training."""
    if "bounds" not in column:
        return
    present = numbers[~np.isnan(numbers)]
    if _has_shifted(column, present[present != 0], len(present)):
        here, there = _spelled(present.min(), present.max()), _spelled(*column["range"])
        text = f"column {shown(column['name'])} has values of {here} here, but had {there} in training"
        notes.add_once(("shift", column["name"]), f"{text}. Is it in another unit?")


def _has_shifted(column: dict[str, Any], values: np.ndarray, n_rows: int) -> bool:
    low, high = column["bounds"]
    n_far = np.count_nonzero((values < low) | (values > high))
    if n_far > len(values) / 2 and (n_far > _LIMITS.most_outliers or n_far == n_rows):
        return True
    if "sizes" not in column or len(values) < _LIMITS.fewest_sizes:
        return False
    smallest, largest = column["sizes"]
    return not smallest <= np.median(np.abs(values)) <= largest and len(np.unique(values)) >= _LIMITS.fewest_sizes


def _spelled(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(number(float(value)) for value in (low, high)))
