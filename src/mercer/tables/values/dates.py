"""Dates as people write them. Times with a zone become UTC; the machine's own zone never matters.

PyArrow and pandas convert. The patterns here say what counts as a date, as pandas alone would take "1.2.3" or "May".
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_MONTHS = "january february march april may june july august september october november december"
_MONTH = "(?:" + "|".join(dict.fromkeys(name[:size] for name in _MONTHS.split() for size in (9, 4, 3))) + r")\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d\d)"
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>\d{4}(?:(?P<a>[-/.])\d\d?(?P=a)\d\d?|-\d\d)"
    rf"|\d\d?(?P<b>[-/]) ?\d\d?(?P=b) ?{_YEAR}|(?=[\d. ]{{8}})\d\d?\. ?\d\d?\. ?{_YEAR}"  # 1.2.24 is a version
    rf"|{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}|{_MONTH}[- /](?:{_DAY},?[- /])?\d{{4}})"
    r"(?:(?:,? +|t)(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)?)"
    r" ?(?:z|utc|gmt)?(?P<zone>[-+]\d\d:?(?:\d\d)?)?)?",
    re.ASCII,
)
_PART = re.compile(r"(\d+)(?:st|nd|rd|th)?|([a-z]{3})[a-z]*")
_UNDOUBTED = ("%Y %m %d", "%Y %m", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %Y")
_MOMENT = "datetime64[us]"
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")


class Datings(NamedTuple):
    """Cells' dates if the day comes first, and if the month does. Either may be impossible, which is NaT."""

    dmy: np.ndarray
    mdy: np.ndarray

    @property
    def read(self) -> np.ndarray:
        return ~(np.isnat(self.dmy) & np.isnat(self.mdy))

    @property
    def ambiguous(self) -> np.ndarray:
        return (self.dmy < self.mdy) | (self.dmy > self.mdy)

    @property
    def order(self) -> str:
        """The order that most of the cells prove which prove one."""
        proofs = np.isnat(self.mdy).astype(int) - np.isnat(self.dmy)
        return "" if not proofs.any() else "dmy" if (proofs.sum() or proofs[proofs != 0][0]) > 0 else "mdy"


def looks_like_date(cell: Any) -> bool:
    return isinstance(cell, date) or _match(cell) is not None


def iso_dates(strings: Any) -> np.ndarray | None:
    """The quick way, for a column in ISO 8601 throughout, with or without zones."""
    for zone in (None, "UTC"):
        try:
            return pc.cast(strings, pa.timestamp("us", zone)).to_numpy(zero_copy_only=False).copy()
        except pa.ArrowInvalid:
            continue
    return None


def read_dates(cells: Sequence[Any]) -> Datings:
    dmy, mdy = np.full((2, len(cells)), "NaT", _MOMENT)
    if typed := [place for place, cell in enumerate(cells) if isinstance(cell, date)]:
        dmy[typed] = mdy[typed] = _converted([cells[place] for place in typed], None)
    found = [(place, *m.group("day", "clock", "zone")) for place, m in enumerate(map(_match, cells)) if m]
    if found:
        places, days, clocks, zones = (np.array(each, object) for each in zip(*found, strict=True))
        times = _times([f"{clock or '0:00'}{zone or ''}" for clock, zone in zip(clocks, zones, strict=True)])
        dmy[places.astype(int)], mdy[places.astype(int)] = (each + times for each in _days(days))
    return Datings(dmy, mdy)


def dates_of_numbers(numbers: np.ndarray) -> np.ndarray:
    """The dates that a spreadsheet's serial numbers, or numbers like 20240131, stand for."""
    moments = np.full(len(numbers), "NaT", _MOMENT)
    serial, packed = (numbers >= 10_000) & (numbers < 80_000), (numbers > 1e7) & (numbers < 3e7)
    moments[serial] = _SPREADSHEET_EPOCH + np.round(numbers[serial] * 86_400).astype("timedelta64[s]")
    moments[packed] = _converted([f"{number:.15g}" for number in numbers[packed]], "%Y%m%d")
    return moments


def _match(cell: Any) -> re.Match[str] | None:
    return _DATE.fullmatch(cell.strip().lower()) if isinstance(cell, str) and 6 <= len(cell) <= 60 else None


def _days(texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, days = pd.factorize(texts)
    plain = np.array([" ".join(map("".join, _PART.findall(day))) for day in days], object)
    dmy = _first_fitting(plain, (*_UNDOUBTED, "%d %m %Y", "%d %m %y"))
    mdy = _first_fitting(plain, (*_UNDOUBTED, "%m %d %Y", "%m %d %y"))
    # Points are only written with the day first.
    return dmy[codes], np.where(["." in day for day in days], dmy, mdy)[codes]


def _first_fitting(texts: np.ndarray, formats: Sequence[str]) -> np.ndarray:
    moments = np.full(len(texts), "NaT", _MOMENT)
    for form in formats:
        if (unread := np.isnat(moments)).any():
            moments[unread] = _converted(texts[unread], form)
    return moments


def _times(texts: list[str]) -> np.ndarray:
    """How long after midnight in UTC."""
    codes, times = pd.factorize(np.array(texts, object))
    moments = _converted([_on_a_day(time) for time in times], "mixed")
    return (moments - np.datetime64("2000-01-01"))[codes]


def _on_a_day(time: str) -> str:
    """pandas takes no 24:00, 13:00 PM or leap second."""
    time = re.sub(r"^(1[3-9]|2\d)(.*?) ?pm", r"\1\2", time).replace(":59:60", ":59:59.999999").replace(",", ".")
    return "2000-01-02 00" + time[2:].upper() if time.startswith("24:") else "2000-01-01 " + time.upper()


def _converted(cells: Any, form: str | None) -> np.ndarray:
    return pd.to_datetime(cells, format=form, errors="coerce", utc=True).tz_localize(None).to_numpy(_MOMENT)
