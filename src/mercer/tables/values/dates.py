"""Dates as people write them. A time is the clock as written, whatever its zone or the machine's.

PyArrow, pandas and dateutil parse. This module says what counts as a date, since they would also take "1.2.3" or "May",
and keeps both readings of a cell such as 01/02/2024, of which they would silently pick one.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import dateutil.parser
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mercer.tables.cells import spell
from mercer.tables.values.periods import first_day

_IN_NUMBERS = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?|\d{4}-\d\d"  # the year first
    r"|(?![\d.]{,7}$)\d\d?([-/.]) ?\d\d?\2 ?(\d\d|\d{4})",  # the year last, but 1.2.24 is a version
    re.ASCII,
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_TIME = re.compile(
    r"(?:,? +|t)(?P<clock>\d\d?:\d\d[\d:.,]* ?(?:[ap]m)?)"
    r" ?(?:(?P<utc>z|utc|gmt)|[a-z]{2,3}t)? ?(?P<offset>[-+]\d\d?(?::?\d\d)?)?(?:\[[\w/+-]+\])?$",
    re.ASCII,
)
_EAST_ASIAN = re.compile(  # 2021年3月5日(金) 8時30分, and likewise in Korean
    r"(\d{4}) ?[年년] ?(\d\d?) ?[月월](?: ?(\d\d?) ?[日일号])?(?: ?\(.\))?"
    r"(?: ?(\d\d?) ?[時时点시:](?: ?(\d\d?) ?[分분:]?(?: ?(\d\d?) ?[秒초]?)?)?)?"
)
_MOMENT, _OFFSET = "datetime64[us]", "timedelta64[us]"
_YEARS = range(1500, 2300)  # of a bare number that is taken for a date
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")


class Datings(NamedTuple):
    """Cells' dates if the day comes first, and if the month does. Either may be impossible, which is NaT."""

    dmy: np.ndarray
    mdy: np.ndarray
    offsets: np.ndarray
    """How far each clock is ahead of UTC, or NaT where a cell does not say."""

    @property
    def read(self) -> np.ndarray:
        """Which cells are dates in at least one order."""
        return ~(np.isnat(self.dmy) & np.isnat(self.mdy))

    @property
    def ambiguous(self) -> np.ndarray:
        """Which cells are two different dates in the two orders."""
        return (self.dmy < self.mdy) | (self.dmy > self.mdy)

    @property
    def order(self) -> str:
        """The order that more cells prove, or in a tie the first such cell. It is empty if no cell proves one."""
        votes = np.isnat(self.mdy).astype(int) - np.isnat(self.dmy)
        votes = votes[votes != 0]
        if not len(votes):
            return ""
        if (votes.sum() or votes[0]) > 0:
            return "dmy"
        return "mdy"


def looks_like_date(cell: Any) -> bool:
    """Tell whether a cell is a date, or is written like one."""
    return isinstance(cell, date) or _parts(cell) is not None


def typed_dates(column: pd.Series) -> Datings:
    """Read a column that pandas holds as dates or periods."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pa.array(column).to_pandas(date_as_object=False)
    if column.dt.tz is None:
        return _settled(column.to_numpy(_MOMENT))
    return _settled(column.dt.tz_localize(None).to_numpy(_MOMENT), column.dt.tz_convert(None).to_numpy(_MOMENT))


def iso_dates(strings: Any) -> Datings | None:
    """Convert a column quickly if it is in ISO 8601 throughout, with or without zones. Any other gives None."""
    with suppress(pa.ArrowInvalid):
        return _settled(_cast(strings, None))
    with suppress(pa.ArrowInvalid):
        in_utc = _cast(strings, "UTC")
        return _settled(_cast(pc.replace_substring_regex(strings, r"(Z|[-+]\d\d:?(\d\d)?)$", ""), None), in_utc)
    return None


def _cast(strings: Any, zone: str | None) -> np.ndarray:
    return pc.cast(strings, pa.timestamp("us", zone)).to_numpy(zero_copy_only=False).copy()


def _settled(clocks: np.ndarray, in_utc: np.ndarray | None = None) -> Datings:
    """Dates that leave no doubt of their order."""
    return Datings(clocks, clocks, np.full(len(clocks), "NaT", _OFFSET) if in_utc is None else clocks - in_utc)


def read_dates(cells: Sequence[Any]) -> Datings:
    """Read each cell in both orders. A cell that is no date is NaT in both."""
    dmy, offsets = np.full(len(cells), "NaT", _MOMENT), np.full(len(cells), "NaT", _OFFSET)
    for place, cell in enumerate(cells):
        if isinstance(cell, datetime) and cell is not pd.NaT:
            dmy[place], offsets[place] = cell.replace(tzinfo=None), cell.utcoffset()
        elif isinstance(cell, pd.Period):
            dmy[place] = cell.start_time
        elif isinstance(cell, date | np.datetime64) and cell is not pd.NaT:
            dmy[place] = cell
    mdy = dmy.copy()
    written = {place: parts for place, parts in enumerate(map(_parts, cells)) if parts}
    if written:
        # Days and times recur far more often than whole cells do, so they are parsed apart.
        days, times, zones = map(list, zip(*written.values(), strict=True))
        day_first, month_first = _days(days)
        places, clocks = list(written), _times(times)
        dmy[places], mdy[places], offsets[places] = day_first + clocks, month_first + clocks, _offsets(zones)
    return Datings(dmy, mdy, offsets)


def dates_in_format(cells: Sequence[Any], form: str) -> Datings:
    """Read cells in a format of `strptime`. Those that it does not fit are NaT."""
    return read_dates([parsed_in_format(cell, form) for cell in cells])


def parsed_in_format(cell: Any, form: str) -> datetime | None:
    """One cell's date in a format of `strptime`, if that fits it."""
    text = spell(cell)
    is_number = bool(re.fullmatch(r"[\d.]+", text, re.ASCII)) and text.count(".") < 2 and text != "."
    if is_number and re.fullmatch(r"(%[YymdjHMS])+(\.%[md])?", form):
        # As a number it may have lost zeros, and without all its places 12345 would pass for May of 1234.
        full = datetime(2000, 10, 10).strftime(form)
        if "." not in form and "." in text:
            return None
        if not (isinstance(cell, str) and "." in text):
            text = f"{float(text):0{len(full)}.{len(full.partition('.')[2])}f}"
    try:
        # Of the zones' names, Python knows only the machine's own.
        moment = pd.to_datetime(text, format=form) if "%Z" in form else datetime.strptime(text, form)
    except ValueError:
        return None
    return None if moment is pd.NaT or (is_number and moment.year not in _YEARS) else moment


def packed_dates(numbers: np.ndarray) -> np.ndarray:
    """Give the dates that numbers like 201503 and 20240131 stand for. Any other is NaT."""
    moments = np.full(len(numbers), "NaT", _MOMENT)
    for form, year in (("%Y%m", 100), ("%Y%m%d", 10_000)):
        fits = (numbers >= _YEARS.start * year) & (numbers < _YEARS.stop * year)
        moments[fits] = _converted([f"{number:.15g}" for number in numbers[fits]], form)
    return moments


def are_packed_dates(numbers: np.ndarray) -> bool:
    """Whether there are numbers, and every one is like 201503 or 20150331."""
    return len(numbers) > 0 and not np.isnat(packed_dates(np.unique(numbers))).any()


def serial_dates(numbers: np.ndarray) -> np.ndarray:
    """Give the dates that a spreadsheet's serial numbers stand for. Any other number is NaT."""
    moments = np.full(len(numbers), "NaT", _MOMENT)
    serial = (numbers >= 10_000) & (numbers < 80_000)
    moments[serial] = _SPREADSHEET_EPOCH + np.round(numbers[serial] * 86_400).astype("timedelta64[s]")
    return moments


def are_recent_serials(numbers: np.ndarray) -> bool:
    """Whether there are numbers, and to a spreadsheet every one is a day from 1980 to 2060."""
    return len(numbers) > 0 and bool(((numbers >= 29_221) & (numbers < 58_807)).all())


def _parts(cell: Any) -> tuple[str, str, str] | None:
    """Cut a cell into its day, its time and its zone's offset, or give None if it is not written like a date."""
    if not isinstance(cell, str) or not 6 <= len(cell) <= 70:
        return None
    if not cell.isascii() and (match := _EAST_ASIAN.fullmatch(unicodedata.normalize("NFKC", cell).strip())):
        year, month, day, *clock = match.groups()
        return f"{year}-{month}-{day or 1}", ":".join(f"{int(part or 0):02}" for part in clock), ""
    day, time, offset = _WEEKDAY.sub("", cell.strip().lower()), "0:00", ""
    if match := _TIME.search(day):
        day, time = day[: match.start()], match["clock"]
        offset = match["offset"] or ("+00" if match["utc"] else "")
    if _IN_NUMBERS.fullmatch(day):
        return day, time, offset
    if named := first_day(day) or _day_with_named_month(day):
        return named.isoformat(), time, offset
    return None


class _English(dateutil.parser.parserinfo):
    """dateutil's words for dates, with years of two digits from 1969 to 2068 whatever today's date is."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if year >= 100 or century_specified:
            return year
        return datetime.strptime(f"{year:02}", "%y").year


_ENGLISH = _English(dayfirst=True)


@lru_cache(maxsize=1 << 16)  # dateutil is slow, and each batch of rows has much the same days
def _day_with_named_month(text: str) -> date | None:
    """Parse a day such as "31st Jan 24" or "Sept 2024". It must have a year, unlike "May 10-12" or "MAR1001"."""
    words = re.findall(r"[a-z]{3,}", text)
    if len(words) != 1 or not _ENGLISH.month(words[0]):
        return None
    numbers = re.findall(r"[0-9]+", text)
    has_year = re.search(r"\b[0-9]{4}\b|^[0-9].*[a-z].*[0-9]{2}$", text)
    if len(numbers) > 2 or not has_year:
        return None
    try:
        moment = dateutil.parser.parse(text, _ENGLISH, default=datetime.min, ignoretz=True)
    except (ValueError, OverflowError):
        return None
    # dateutil takes an impossible day for the year, and "5 pm" for a time.
    stated_day = min(numbers, key=lambda number: len(number) > 2)
    if moment.year == datetime.min.year or (len(numbers) == 2 and moment.day != int(stated_day)):
        return None
    return moment.date()


def _days(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Read days that are written in numbers: with the day first, and with the month first."""
    codes, days = pd.factorize(np.array(texts, object))
    spaced = np.array([re.sub(r"\D+", " ", day) for day in days], object)
    dmy = _first_fitting(spaced, ["%Y %m %d", "%Y %m", "%d %m %Y", "%d %m %y"])
    mdy = _first_fitting(spaced, ["%Y %m %d", "%Y %m", "%m %d %Y", "%m %d %y"])
    with_points = np.array(["." in day for day in days])  # these are only written with the day first
    mdy[with_points] = dmy[with_points]
    return dmy[codes], mdy[codes]


def _first_fitting(texts: np.ndarray, formats: list[str]) -> np.ndarray:
    """Read each text in the first of the formats that fits it."""
    moments = np.full(len(texts), "NaT", _MOMENT)
    for form in formats:
        unread = np.isnat(moments)
        if unread.any():
            moments[unread] = _converted(texts[unread], form)
    return moments


def _times(texts: list[str]) -> np.ndarray:
    """Give how long after midnight each time is."""
    codes, times = pd.factorize(np.array(texts, object))
    moments = _converted([_on_a_day(time) for time in times], "mixed")
    return (moments - np.datetime64("2000-01-01"))[codes]


def _offsets(zones: list[str]) -> np.ndarray:
    """Read zones such as +01:00, -0530 and +1. The empty string is NaT."""
    codes, distinct_zones = pd.factorize(np.array(zones, object))
    offsets = np.full(len(distinct_zones), "NaT", _OFFSET)
    for place, zone in enumerate(distinct_zones):
        if match := re.fullmatch(r"([-+])(\d\d?):?(\d\d)?", zone):
            offsets[place] = np.timedelta64(int(f"{match[1]}{60 * int(match[2]) + int(match[3] or 0)}"), "m")
    return offsets[codes]


def _on_a_day(time: str) -> str:
    """Write a time as one on 1 January 2000, in a form that pandas takes: no 24:00, 13:00 PM or leap second."""
    time = re.sub(r"^(1[3-9]|2\d)(.*?) ?pm", r"\1\2", time)
    time = time.replace(":59:60", ":59:59.999999").replace(",", ".").upper()
    if time.startswith("24:"):
        return f"2000-01-02 00{time[2:]}"
    return f"2000-01-01 {time}"


def _converted(cells: Any, form: str) -> np.ndarray:
    """Let pandas convert cells to moments. Those that it cannot read become NaT."""
    return pd.to_datetime(cells, format=form, errors="coerce").to_numpy(_MOMENT)
