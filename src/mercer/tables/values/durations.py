"""Durations and times of day as people and programs write them: 7:25, 7h 25m, 0 days 07:25:00, PT7H25M and 9:15 PM.

All become hours. pandas would also take a bare number or "1.2.3h", and takes no time of day, so it is not asked.
"""

from __future__ import annotations

import re
from datetime import time, timedelta
from itertools import pairwise
from typing import Any

import numpy as np

_NAMES = {
    8766.0: "yr yrs year years",
    730.5: "mo mos mon mons month months",
    168.0: "w wk wks week weeks",
    24.0: "d day days",
    1.0: "h hr hrs hour hours",
    1 / 60: "m min mins minute minutes",
    1 / 3600: "s sec secs second seconds",
    1e-3 / 3600: "ms",
    1e-6 / 3600: "us μs",
    1e-9 / 3600: "ns",
}
_HOURS = {name: hours for hours, names in _NAMES.items() for name in names.split()}

_CLOCK = r"(\d{1,5}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?"
_PART = r"(\d+(?:[.,]\d+)?) ?([a-zμ]+)"
_TIME_OF_DAY = re.compile(r"(0?\d|1[0-2])(?:[:.]([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)? ?([ap])\.?m\.?", re.ASCII)
_DAYS_AND_CLOCK = re.compile(rf"(-?)(?:(\d+)(?: ?d(?:ays?)?,? |\.(?=\d\d:\d\d:)))?(\+?){_CLOCK}", re.ASCII)
_PARTS = re.compile(rf"(?:{_PART}\.?,? ?(?:and )?)+", re.ASCII)
_ISO = re.compile(r"P(\d+W)?(\d+D)?(?:T([\d.]+H)?([\d.]+M)?([\d.]+S)?)?", re.ASCII)


def hours_in(unit: str) -> float | None:
    """How many hours a unit of time has. A capital alone is none, since 3D and 5M mean other things."""
    return _HOURS.get(unit.lower() if len(unit) > 1 else unit)


def hours_of_object(cell: Any) -> float | None:
    """The hours of a duration or a time of day that Python, NumPy or pandas holds as such."""
    if isinstance(cell, timedelta):
        return cell / timedelta(hours=1)
    if isinstance(cell, np.timedelta64) and not np.isnat(cell):
        return float(cell / np.timedelta64(1, "h"))
    if isinstance(cell, time):
        return cell.hour + cell.minute / 60 + (cell.second + cell.microsecond / 1e6) / 3600
    return None


def hours_of_text(text: str) -> float | None:
    """The hours that a text spells. One number with one unit is left to its column, since 45m may be metres."""
    lower = text.lower()
    if match := _TIME_OF_DAY.fullmatch(lower):
        return _clock(*match.groups()[:3]) % 12 + (12 if match[4] == "p" else 0)
    if match := _DAYS_AND_CLOCK.fullmatch(lower):
        minus, days, plus, *clock = match.groups()
        in_days, rest = 24 * int(days or 0), _clock(*clock)
        if minus and days and (plus or ", " in text):  # pandas and Python count forwards from a negative day
            return rest - in_days
        return -(in_days + rest) if minus else in_days + rest
    sign, unsigned = (-1, text[1:]) if text.startswith("-") else (1, text)
    if match := _ISO.fullmatch(unsigned):
        hours = _sum_of_parts(" ".join(filter(None, match.groups())).lower(), fewest=1)
    else:
        hours = _sum_of_parts(re.sub(r"^(\d+ ?h ?[0-5]\d)$", r"\1m", unsigned), fewest=2)  # as in 7h25
    return None if hours is None else sign * hours


def _clock(hours: str, minutes: str | None, seconds: str | None) -> float:
    return int(hours) + int(minutes or 0) / 60 + float((seconds or "0").replace(",", ".")) / 3600


def _sum_of_parts(text: str, fewest: int) -> float | None:
    """Add up a text such as "1d 7h 25m", whose units must be ever smaller."""
    if not _PARTS.fullmatch(text.lower()):
        return None
    parts = re.findall(_PART, text, re.IGNORECASE)
    sizes = [hours_in(unit) or 0.0 for _, unit in parts]
    if len(parts) < fewest or not all(sizes) or any(one <= other for one, other in pairwise(sizes)):
        return None
    return sum(float(count.replace(",", ".")) * size for (count, _), size in zip(parts, sizes, strict=True))
