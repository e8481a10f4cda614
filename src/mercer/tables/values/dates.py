"""Dates as people write them. Times with a zone become UTC; the machine's own zone never matters.

PyArrow, pandas and dateutil parse. This module says what counts as a date, since they would also take "1.2.3" or "May",
and keeps both readings of a cell such as 01/02/2024, of which they would silently pick one.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import dateutil.parser
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_IN_NUMBERS = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?|\d{4}-\d\d"  # the year first
    r"|(?![\d.]{,7}$)\d\d?([-/.]) ?\d\d?\2 ?(\d\d|\d{4})",  # the year last, but 1.2.24 is a version
    re.ASCII,
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
# A zone's name is left out: dateutil would look it up on the machine, and would read UTC+2 as two hours behind UTC.
_TIME = re.compile(r"(?:,? +|t)(\d\d?:\d\d[\d:.,]* ?(?:[ap]m)?) ?(?:z|utc|gmt)?([-+]\d\d:?(?:\d\d)?)?$", re.ASCII)
_MOMENT = "datetime64[us]"
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")


class Datings(NamedTuple):
    """Cells' dates if the day comes first, and if the month does. Either may be impossible, which is NaT."""

    dmy: np.ndarray
    mdy: np.ndarray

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
    return isinstance(cell, date) or _day_and_time(cell) is not None


def iso_dates(strings: Any) -> np.ndarray | None:
    """Convert a column quickly if it is in ISO 8601 throughout, with or without zones. Any other gives None."""
    for zone in (None, "UTC"):
        try:
            return pc.cast(strings, pa.timestamp("us", zone)).to_numpy(zero_copy_only=False).copy()
        except pa.ArrowInvalid:
            continue
    return None


def read_dates(cells: Sequence[Any]) -> Datings:
    """Read each cell in both orders. A cell that is no date is NaT in both."""
    dmy = np.full(len(cells), "NaT", _MOMENT)
    mdy = dmy.copy()
    typed = [place for place, cell in enumerate(cells) if isinstance(cell, date)]
    if typed:
        dmy[typed] = mdy[typed] = _converted([cells[place] for place in typed], None)
    written = {place: parts for place, parts in enumerate(map(_day_and_time, cells)) if parts}
    if written:
        # Days and times recur far more often than whole cells do, so they are parsed apart.
        days = _days([day for day, _ in written.values()])
        times = _times([time for _, time in written.values()])
        dmy[list(written)] = days.dmy + times
        mdy[list(written)] = days.mdy + times
    return Datings(dmy, mdy)


def dates_of_numbers(numbers: np.ndarray) -> np.ndarray:
    """Give the dates that a spreadsheet's serial numbers, or numbers like 20240131, stand for."""
    moments = np.full(len(numbers), "NaT", _MOMENT)
    serial = (numbers >= 10_000) & (numbers < 80_000)
    packed = (numbers > 1e7) & (numbers < 3e7)
    moments[serial] = _SPREADSHEET_EPOCH + np.round(numbers[serial] * 86_400).astype("timedelta64[s]")
    moments[packed] = _converted([f"{number:.15g}" for number in numbers[packed]], "%Y%m%d")
    return moments


def _day_and_time(cell: Any) -> tuple[str, str] | None:
    """Cut a cell into its day and its time, or give None if it is not written like a date."""
    if not isinstance(cell, str) or not 6 <= len(cell) <= 60:
        return None
    day = _WEEKDAY.sub("", cell.strip().lower())
    time = "0:00"
    if match := _TIME.search(day):
        day = day[: match.start()]
        time = match[1] + (match[2] or "")
    if _IN_NUMBERS.fullmatch(day):
        return day, time
    if named := _day_with_named_month(day):
        return named.isoformat(), time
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


def _days(texts: list[str]) -> Datings:
    """Read days that are written in numbers, in both orders."""
    codes, days = pd.factorize(np.array(texts, object))
    spaced = np.array([re.sub(r"\D+", " ", day) for day in days], object)
    dmy = _first_fitting(spaced, ["%Y %m %d", "%Y %m", "%d %m %Y", "%d %m %y"])
    mdy = _first_fitting(spaced, ["%Y %m %d", "%Y %m", "%m %d %Y", "%m %d %y"])
    with_points = np.array(["." in day for day in days])  # these are only written with the day first
    mdy[with_points] = dmy[with_points]
    return Datings(dmy[codes], mdy[codes])


def _first_fitting(texts: np.ndarray, formats: list[str]) -> np.ndarray:
    """Read each text in the first of the formats that fits it."""
    moments = np.full(len(texts), "NaT", _MOMENT)
    for form in formats:
        unread = np.isnat(moments)
        if unread.any():
            moments[unread] = _converted(texts[unread], form)
    return moments


def _times(texts: list[str]) -> np.ndarray:
    """Give how long after midnight in UTC each time is."""
    codes, times = pd.factorize(np.array(texts, object))
    moments = _converted([_on_a_day(time) for time in times], "mixed")
    return (moments - np.datetime64("2000-01-01"))[codes]


def _on_a_day(time: str) -> str:
    """Write a time as one on 1 January 2000, in a form that pandas takes: no 24:00, 13:00 PM or leap second."""
    time = re.sub(r"^(1[3-9]|2\d)(.*?) ?pm", r"\1\2", time)
    time = time.replace(":59:60", ":59:59.999999").replace(",", ".").upper()
    if time.startswith("24:"):
        return f"2000-01-02 00{time[2:]}"
    return f"2000-01-01 {time}"


def _converted(cells: Any, form: str | None) -> np.ndarray:
    """Let pandas convert cells to moments in UTC. Those that it cannot read become NaT."""
    return pd.to_datetime(cells, format=form, errors="coerce", utc=True).tz_localize(None).to_numpy(_MOMENT)
