"""Numbers as people write them: 1,234.5 and 1.234,5, (12) and 12-, $12, 12 kg and 12%."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mercer.tables.values.durations import hours_of_object, hours_of_text

DURATION = "h:mm"
"""The unit of durations and times of day, which are read as hours."""

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|Rs\.?|kr\.?) )"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY})? ?(?P<inner>-?)(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)"
    r"(?P<exponent>[eE][-+]?[0-9]+)?(?P<trailing>-?) ?"
    r"(?P<after>[%‰$€£¥₹₩₽₺₪]|°?[^\W\d_]{0,7}[23]?(?:/[^\W\d_]{1,4}[23]?)?)"
)
_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'"})


def _form(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other}' ])(?:\d{{3}}(?P=gap))*\d{{3}}|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}"
    return re.compile(rf"(?P<whole>\d*|{grouped})(?:{mark}(?P<fraction>\d*))?")


_FORMS = (_form(r"\.", ","), _form(",", r"\."))


class Reading(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma. Most cells leave no doubt."""

    point: float
    comma: float
    mark: str = ""
    """The decimal mark that the cell proves."""
    unit: str = ""

    @property
    def ambiguous(self) -> bool:
        return self.point != self.comma


def plain_numbers(strings: Any, decimal: str | None) -> tuple[np.ndarray | None, str]:
    """PyArrow's reading of numbers as programs write them, and their decimal mark. None if any cell is in doubt."""
    marks = [mark for mark in ".," if pc.any(pc.match_substring(strings, mark)).as_py()]
    mark = "".join(marks)
    if len(marks) > 1 or (mark and decimal not in (None, mark)):
        return None, ""
    if mark and not decimal:  # 1.234 and 1,234 alone could have thousands marks
        marked = pc.filter(strings, pc.match_substring(strings, mark))
        grouped = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}([eE].*)?$"
        if all(pc.all(pc.match_substring_regex(part, grouped)).as_py() for part in (marked[:20], marked)):
            return None, ""
    try:
        numbers = pc.cast(pc.replace_substring(strings, ",", ".") if mark == "," else strings, pa.float64())
    except pa.ArrowInvalid:
        return None, ""
    if pc.any(pc.is_inf(numbers)).as_py():
        return None, ""
    return np.require(numbers.to_numpy(zero_copy_only=False), requirements="W"), mark


def read_number(cell: Any) -> Reading | None:
    """The forms that PyArrow does not know, and what each proves. None if the cell is no finite number."""
    if not isinstance(cell, str):
        if isinstance(cell, timedelta | np.timedelta64 | time):
            return _duration(hours_of_object(cell))
        real = isinstance(cell, int | float | Decimal | np.integer | np.floating) and not isinstance(cell, bool)
        return Reading(float(cell), float(cell)) if real and cell == cell and abs(cell) < 1e308 else None
    if len(cell) > 400:
        return None
    text = cell.strip() if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_SIGNS).strip()
    if bracketed := text[:1] == "(" and text[-1:] == ")":
        text = text[1:-1].strip()
    match = _NUMBER.fullmatch(text)
    if not match:
        return _duration(hours_of_text(text)) if text[:1] in "0123456789-P" else None
    if match["after"].lower() in ("am", "pm") and (clock := _duration(hours_of_text(text))):
        return clock
    minuses = bracketed + (match["sign"] + match["inner"] + match["trailing"]).count("-")
    point, comma = (_value(form, match["digits"], match["exponent"] or "") for form in _FORMS)
    value = comma if point is None else point
    if value is None or minuses > 1 or not math.isfinite(value):
        return None
    unit = (match["before"] or "").strip() + match["after"]
    divisor = {"%": 100, "‰": 1000}.get(unit, 1) * (-1 if minuses else 1)
    mark = "," if point is None else "." if comma is None else ""
    return Reading(value / divisor, (value if comma is None else comma) / divisor, mark, unit)


def _value(form: re.Pattern[str], digits: str, exponent: str) -> float | None:
    match = form.fullmatch(digits)
    return match and float(f"0{re.sub('[^0-9]', '', match['whole'])}.{match['fraction'] or ''}{exponent}")


def _duration(hours: float | None) -> Reading | None:
    return None if hours is None else Reading(hours, hours, unit=DURATION)


def proven_mark(cells: Iterable[Any]) -> str:
    """The decimal mark of the first cell that can be read in only one way, or the empty string."""
    readings = (read_number(cell) for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell))
    return next((reading.mark for reading in readings if reading and reading.mark), "")
