"""Dates as people write them. Times with a zone become UTC; the machine's own zone never matters."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: n + 1 for n, name in enumerate(_MONTHS.split()) for size in (3, 4, 9)}
_TIME = re.compile(
    r"(?:,? +|T)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)? ?(?:Z|UTC|GMT)?(?:([-+]\d\d):?(\d\d)?)?$", re.I
)
_YEAR_FIRST = re.compile(r"(\d{4})(?:([-/.])(\d\d?)\2(\d\d?)|-(\d\d))")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_WEEKDAY, _DAY, _YEAR = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?",
    r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?",
    r"\d{4}|\d\d",
)
_NAMED = [
    re.compile(rf"{_WEEKDAY}{_DAY}[- /]?(?P<m>[a-z]{{3,9}})\.?,?[- /]?(?P<y>{_YEAR})"),
    re.compile(rf"{_WEEKDAY}(?P<m>[a-z]{{3,9}})\.?[- /](?:{_DAY},?[- /])?(?P<y>\d{{4}})"),
]
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


class Dating(NamedTuple):
    """A cell's date if the day comes first, and if the month does. Either may be impossible."""

    dmy: datetime | None
    mdy: datetime | None

    @property
    def order(self) -> str:
        """The order that the cell proves."""
        return "mdy" if self.dmy is None else "dmy" if self.mdy is None else ""

    @property
    def ambiguous(self) -> bool:
        return not self.order and self.dmy != self.mdy


def read_date(cell: Any) -> Dating | None:
    if isinstance(cell, date):
        moment = cell if isinstance(cell, datetime) else datetime(cell.year, cell.month, cell.day)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return Dating(moment, moment)
    if not isinstance(cell, str) or not 6 <= len(cell) <= 60:
        return None
    text, time = _split_time(cell.strip())
    readings = [_moment(*parts, time) for parts in _year_month_day(text)]
    return Dating(readings[0], readings[-1]) if any(readings) else None


def date_of_number(number: float) -> Dating | None:
    """The date that a spreadsheet's serial number or a number like 20240131 stands for."""
    if 10_000 <= number < 80_000:
        moment: datetime | None = _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    elif 1e7 < number < 3e7 and number.is_integer():
        moment = _moment(f"{number // 10_000:.0f}", int(number) // 100 % 100, int(number) % 100, timedelta())
    else:
        return None
    return Dating(moment, moment) if moment else None


def _split_time(text: str) -> tuple[str, timedelta]:
    match = _TIME.search(text)
    if not match or int(match[1]) > 24 or int(match[2]) > 59:
        return text, timedelta()
    hour, minute, second, half, zone, zone_minutes = match.groups()
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    offset = int(zone) * 60 + int(zone[0] + (zone_minutes or "0")) if zone else 0
    seconds = float((second or "0").replace(",", "."))
    return text[: match.start()], timedelta(hours=hours, minutes=int(minute) - offset, seconds=seconds)


def _year_month_day(text: str) -> list[tuple[str, Any, Any]]:
    """The possible readings, with the day first before the month first."""
    if match := _YEAR_FIRST.fullmatch(text):
        return [(match[1], match[3] or match[5], match[4] or 1)]
    if match := _YEAR_LAST.fullmatch(text):
        first, gap, second, year = match.groups()
        if gap != ".":
            return [(year, second, first), (year, first, second)]
        # Points are only written with the day first, and 1.2.24 is more likely a version.
        return [(year, second, first)] if len(text) >= 8 else []
    for pattern in _NAMED:
        if (match := pattern.fullmatch(text.lower())) and match["m"] in _MONTH_NUMBERS:
            return [(match["y"], _MONTH_NUMBERS[match["m"]], match["d"] or 1)]
    return []


def _moment(year: str, month: Any, day: Any, time: timedelta) -> datetime | None:
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return datetime(century + int(year), int(month), int(day)) + time
    except (ValueError, OverflowError):
        return None
