"""Quarters, months, weeks and half years as statistical offices and pandas write them. Each is its first day."""

from __future__ import annotations

import re
from datetime import date

_YEAR = r"(?P<year>1[5-9]\d\d|2[0-2]\d\d)"
_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        rf"{_YEAR}[-/: _]?(?P<kind>[qhsmw])(?P<number>\d\d?)(?:-(?P<weekday>\d))?",  # 2015 Q1, 2015M03, 2015-W05-3
        rf"(?P<kind>[qhw])(?P<number>\d\d?)[-/ _]{_YEAR}",  # Q1 2015
        rf"(?P<number>\d)(?P<kind>[qh])[-/ _]?{_YEAR}",  # 1Q2015
        rf"(?P<number>\d\d?)[-/]{_YEAR}",  # 03/2015
        rf"{_YEAR}/(?P<number>0\d|1[0-2])",  # 2015/03
    )
]
_MONTHS = {"h": 6, "s": 6, "q": 3, "m": 1}
_SPAN = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d", re.ASCII)  # pandas' week


def first_day(text: str) -> date | None:
    """The day on which a period begins, or None if the text, in lower case, names none."""
    try:
        if span := _SPAN.fullmatch(text):
            return date.fromisoformat(span[1])
        match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
        if match is None:
            return None
        parts = match.groupdict()
        year, number, kind = int(parts["year"]), int(parts["number"]), parts.get("kind", "m")
        if kind == "w":
            return date.fromisocalendar(year, number, int(parts.get("weekday") or 1))
        return None if parts.get("weekday") else date(year, (number - 1) * _MONTHS[kind] + 1, 1)
    except ValueError:  # such as a fifth quarter
        return None
