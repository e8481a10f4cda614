"""From columns of cells to columns of numbers, dates or text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from mercer.arguments import argument
from mercer.tables.cells import (
    MISSING,
    NO_NUMBER,
    as_strings,
    distinct,
    first_distinct,
    name_words,
    sampled_counts,
    spell,
    spelled,
)
from mercer.tables.notices import Notes, counted, shown
from mercer.tables.options import Expected, ReadOptions
from mercer.tables.values import dates
from mercer.tables.values.flags import read_flag
from mercer.tables.values.numbers import DURATION, Reading, plain_numbers, proven_mark, read_number
from mercer.tables.values.units import column_unit, in_unit

_SAMPLE = 2000  # cells that decide a column's type
_SAMPLE_ROWS, _FEW = 100_000, 100
_PADDED_CODE = re.compile(r"0[0-9]{3,}|[0-9]{17,}")  # as a number it would lose its zeros or its last digits
_DATE_NAME = re.compile(r"(.* )?(date|datum|datetime|timestamp)( .*)?|day|month|year ?month|period")

Trained = Mapping[str, Any]
"""What training recorded of a column, such as its `levels` and its `unit`. It is empty if there was no training."""


class Parser:
    """Types the columns of one file. What one batch of rows proves about marks and dates holds for the later ones."""

    def __init__(
        self, notes: Notes, options: ReadOptions, expected: Expected, separator: str = ",", has_nulls: bool = False
    ) -> None:
        """In a format that has nulls of its own, a text such as NA is a value."""
        self.notes, self.options, self.expected, self.separator = notes, options, expected, separator
        self.blanks = MISSING if options.missing is None else frozenset(map(spell, options.missing))
        self.missing = frozenset() if has_nulls and options.missing is None else self.blanks
        self.decimal, self.date_order = options.decimal, options.date_order
        self.spellings: dict[Any, dict[str, Any]] = {}
        """How each column was written: the `unit` of numbers, and the `format` and the `offsets` from UTC of dates."""

    def column(self, cells: pd.DataFrame, name: Any, kind: str | None, trained: Trained | None = None) -> np.ndarray:
        """A column as float64, datetime64 or text. A kind other than "number" or "date" asks for text.

        What is among its trained `levels` is a category, even if it is spelled like a missing value.
        """
        column, trained = cells[name], trained or {}
        if kind is None and (numbers := self._fractions(column)) is not None:
            return self._without_given_codes(numbers)
        kind = kind or self.kind_of(column)
        if kind == "number":
            return self._without_given_codes(self._numbers(column, cells, trained))
        if kind == "date":
            return self._dates(column, cells, trained)
        levels = trained.get("levels", ()) if self.options.missing is None else ()
        texts = spelled(column, self.missing.difference(levels))
        texts[texts == ""] = None
        return texts

    def series(
        self, cells: pd.DataFrame, name: Any, kind: str | None = "number", trained: Trained | None = None
    ) -> pd.Series:
        """A parsed column under its name, by its lines."""
        return pd.Series(self.column(cells, name, kind, trained), cells.index, name=name)

    def kind_of(self, column: pd.Series) -> str:
        """Whether a column is of "number", "date" or "text". A few stray words do not make it text."""
        if types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
            return "text"
        if _is_typed_as_dates(column) or self._fits_date_format(column):
            return "date"
        if types.is_numeric_dtype(column):
            return "text" if _floats_would_merge(column) else "number"
        cells = self._sample(column.iloc[:: len(column) // _SAMPLE_ROWS + 1])
        if len(cells) <= _FEW and len(column) >= _SAMPLE_ROWS:  # a few values are quickly counted, and each matters
            cells = self._sample(column)
        if _mostly(cells, set(compress(cells, dates.read_dates(list(map(_tidied, cells))).read))):
            return "date"
        readings = [read_number(_tidied(cell)) for cell in cells]
        unit = column_unit(readings, cells.values())
        numbers = {cell for cell, reading in zip(cells, readings, strict=True) if in_unit(reading, unit)}
        padded = all(str(cell).strip().isdigit() for cell in numbers) and any(
            _PADDED_CODE.fullmatch(spell(cell)) for cell in numbers
        )
        return "number" if _mostly(cells, numbers) and not padded else "text"

    def _fits_date_format(self, column: pd.Series) -> bool:
        """Whether a column holds dates in the user's format. Any number that does not fit shows that it does not."""
        if self.options.date_format is None:
            return False
        cells = self._sample(column)
        fitting = {cell for cell in cells if dates.parsed_in_format(cell, self.options.date_format)}
        return _mostly(cells, fitting) and not any(read_number(cell) for cell in cells if cell not in fitting)

    def holds_dates_as_numbers(self, column: pd.Series, is_time: bool = False) -> bool:
        """Whether a column of times, or one named like a date, has only numbers such as 201503 or a spreadsheet's."""
        is_named = bool(_DATE_NAME.fullmatch(name_words(column.name)))
        if not (is_time or is_named):
            return False
        numbers = _as_numbers(list(self._sample(column)))
        return dates.are_packed_dates(numbers) or (is_named and dates.are_recent_serials(numbers))

    def note_unused_date_format(self) -> None:
        """Tell, once all columns are parsed, if the user's format was of none of them."""
        form = self.options.date_format
        if form and not any(spelling.get("format") for spelling in self.spellings.values()):
            self.notes.add(f"no column holds dates that fit {argument('date_format', form)}")

    def _sample(self, column: pd.Series) -> dict[Any, int]:
        return {cell: n for cell, n in sampled_counts(column, _SAMPLE).items() if not self.is_blank(cell)}

    def is_blank(self, cell: Any) -> bool:
        """Whether a cell in a column of numbers or dates says that there is no value."""
        text = spell(cell)
        return not text or text in self.blanks or text.casefold() in NO_NUMBER

    def _numbers(self, column: pd.Series, cells: pd.DataFrame, trained: Trained) -> np.ndarray:
        if (numbers := self._plain_numbers(column)) is not None:
            return numbers
        codes, values = distinct(column)
        readings = [None if self.is_blank(value) else read_number(_tidied(value)) for value in values]
        readings = self._in_one_unit(column, codes, _with_flags(readings, values, trained), trained)
        doubtful = next((place for place, r in enumerate(readings) if r and r.ambiguous), None)
        marks = Counter(reading.mark for reading in readings if reading and reading.mark)
        proven = max(marks, key=marks.__getitem__, default="")
        self.decimal = self.decimal or proven or None
        mark = "." if doubtful is None else self._mark(proven, column.iloc[[np.argmax(codes == doubtful)]], cells)
        self._report_strays(column, codes, values, [r is not None for r in readings], "number")
        return np.array([np.nan if r is None else r.comma if mark == "," else r.point for r in readings])[codes]

    def _in_one_unit(
        self, column: pd.Series, codes: np.ndarray, readings: list[Reading | None], trained: Trained
    ) -> list[Reading | None]:
        """The readings that are in the column's unit. Where training had a unit, any other is an error."""
        name, unit = shown(column.name), trained.get("unit")
        if unit:
            for place, reading in enumerate(readings):
                if reading and not in_unit(reading, unit):
                    cause = f"column {name} is in {shown(reading.unit)} here, but was in {shown(unit)} in training"
                    raise self.notes.error(f"{cause}. Convert it first", column.index[np.argmax(codes == place)])
        else:
            # A model that has no record of its unit may have been trained on minutes.
            joins_times = not trained or "unit" in trained
            unit = column_unit(readings, np.bincount(codes, minlength=len(readings)), joins_times)
            if unit and unit != DURATION:
                meaning = "read as fractions" if unit in "%‰" else "read without it"
                self.notes.add(f"numbers in column {name} carry {shown(unit)}, and are {meaning}")
        self.spellings[column.name] = {"unit": unit}
        return [in_unit(reading, unit) for reading in readings]

    def _without_given_codes(self, numbers: np.ndarray) -> np.ndarray:
        codes_given = [reading.point for text in self.options.missing or () if (reading := read_number(text))]
        return np.where(np.isin(numbers, codes_given), np.nan, numbers) if codes_given else numbers

    def _fractions(self, column: pd.Series) -> np.ndarray | None:
        """Plain numbers that are not all whole cannot be codes, and need no judging cell by cell."""
        if not isinstance(column.dtype, pd.StringDtype) or self.options.date_format or not read_number(column.iloc[0]):
            return None
        numbers = self._plain_numbers(column)
        return numbers if numbers is not None and (numbers % 1 > 0).any() else None

    def _plain_numbers(self, column: pd.Series) -> np.ndarray | None:
        """The quick way, for a column in which every cell is blank or a number as a program writes it."""
        if types.is_numeric_dtype(column):
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            return None if np.isinf(numbers).any() else numbers
        strings = as_strings(column, self.blanks)
        numbers, mark = (None, "") if strings is None else plain_numbers(strings, self.options.decimal)
        if mark == ",":
            self.decimal = self.decimal or mark
        return numbers

    def _mark(self, proven: str, doubtful: pd.Series, cells: pd.DataFrame) -> str:
        """The decimal mark by which to read a cell like 1.234 or 1,234."""
        if mark := self.options.decimal or proven:
            return mark
        text, line = spell(doubtful.iloc[0]), doubtful.index[0]
        others = (
            proven_mark(first_distinct(cells[name], _SAMPLE)) for name in cells if self._spells_numbers(cells[name])
        )
        self.decimal = self.decimal or next(filter(None, others), None)
        mark = self.decimal or self.expected.decimal or ""
        if not mark and (self.separator == "," or ("." in text and self.separator != ";")):
            mark = "."
        subject = f"{shown(text)} in column {shown(doubtful.name)}"
        cure = f"{argument('decimal', '.')} or {argument('decimal', ',')}"
        if not mark:
            raise self.notes.error(f"{subject} could have a decimal mark or a thousands mark. Give {cure}", line)
        if mark not in text or (mark == "," and not self.decimal):
            role = "decimals" if mark in text else "thousands"
            self.notes.add(f"the mark in {subject} is read as setting off {role}; {cure} settles it", line)
        return mark

    def _spells_numbers(self, column: pd.Series) -> bool:
        return not types.is_numeric_dtype(column) and self.kind_of(column.iloc[:_SAMPLE]) == "number"

    def _dates(self, column: pd.Series, cells: pd.DataFrame, trained: Trained) -> np.ndarray:
        """The clocks as they are written, or in UTC for a model that was trained so."""
        self.spellings[column.name] = {}
        form, datings = self.options.date_format or trained.get("format"), None
        if _is_typed_as_dates(column):
            datings = dates.typed_dates(column)
        elif form is None and (strings := as_strings(column, self.blanks)) is not None:
            datings = dates.iso_dates(strings)
        moments, offsets = (datings.dmy, datings.offsets) if datings else self._written_dates(column, cells, form)
        has_zone = ~np.isnat(offsets)
        if trained.get("in_utc"):
            return np.where(has_zone, moments - offsets, moments)
        hours = np.unique(offsets[has_zone] / np.timedelta64(1, "h")).tolist()
        self.spellings[column.name]["offsets"] = hours
        earlier = trained.get("offsets")
        if earlier and hours and [0] in (earlier, hours) and set(earlier).isdisjoint(hours):
            zones = f"is at UTC{hours[0]:+g} here, and was at UTC{earlier[0]:+g} in training"
            self.notes.add(f"column {shown(column.name)} {zones}; hours and weekdays come from the clock as written")
        return moments

    def _written_dates(self, column: pd.Series, cells: pd.DataFrame, form: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's clock and its offset from UTC. A format holds unless more cells can be read without it."""
        codes, values = distinct(column)
        filled = [None if self.is_blank(value) else _tidied(value) for value in values]
        datings = dates.read_dates(filled)
        unread = np.flatnonzero(~datings.read)
        numbers = _as_numbers([filled[place] for place in unread])
        serial = dates.serial_dates(numbers)
        datings.dmy[unread] = datings.mdy[unread] = np.where(np.isnat(serial), dates.packed_dates(numbers), serial)
        in_format = dates.dates_in_format(filled, form) if form else None
        if in_format and in_format.read.sum() >= max(datings.read.sum(), 1):
            self.spellings[column.name]["format"] = form
            datings = in_format
        elif not np.isnat(serial).all():
            self.notes.add(f"column {shown(column.name)} has numbers for dates, read as a spreadsheet reads them")
        order = self.options.date_order or datings.order or self.date_order
        if not order and datings.ambiguous.any():
            order = self._order(column.iloc[[np.argmax(datings.ambiguous[codes])]], cells)
        self.date_order = self.date_order or order
        moments = datings.mdy if order == "mdy" else datings.dmy
        self._report_strays(column, codes, values, (~np.isnat(moments)).tolist(), "date")
        return moments[codes], datings.offsets[codes]

    def _order(self, doubtful: pd.Series, cells: pd.DataFrame) -> str:
        """The order by which to read a cell like 01/02/2024, in a column that does not settle it."""
        orders = (dates.read_dates(list(map(spell, first_distinct(cells[name], _SAMPLE)))).order for name in cells)
        if order := next(filter(None, orders), None):
            return order
        subject = f"{shown(doubtful.iloc[0])} in column {shown(doubtful.name)} could have the day or the month first"
        if not self.expected.date_order:
            cure = f"{argument('date_order', 'dmy')} or {argument('date_order', 'mdy')}"
            raise self.notes.error(f"{subject}. Give {cure}", doubtful.index[0])
        self.notes.add(f"{subject}; read as {self.expected.date_order}, as in training", doubtful.index[0])
        return self.expected.date_order

    def _report_strays(self, column: pd.Series, codes: np.ndarray, values: list, read: list[bool], noun: str) -> None:
        unread = [not good and not self.is_blank(value) for value, good in zip(values, read, strict=True)]
        strays = np.flatnonzero(np.array(unread, bool)[codes])
        if not len(strays):
            return
        line = column.index[strays[0]]
        subject = f"{shown(values[codes[strays[0]]])} in column {shown(column.name)} is not a {noun}"
        if len(strays) > 2 and not any(read):
            cure = f". {argument('date_format')} names another spelling" if noun == "date" else ""
            raise self.notes.error(f"{subject}, and nor is any other value there{cure}", line)
        lines = ", ".join(map(str, column.index[strays[1:6]])) + (", …" if len(strays) > 6 else "")
        others = f", as do {counted(len(strays) - 1, 'other')} ({self.notes.unit} {lines})" if lines else ""
        self.notes.add(f"{subject} and counts as missing{others}", line)


def _floats_would_merge(column: pd.Series) -> bool:
    """Integers beyond 2⁵³ that differ only in their last digits are codes."""
    if not types.is_integer_dtype(column) or not (column.astype(np.float64).abs() >= 2**53).any():
        return False
    return column.astype(np.float64).nunique() < 0.9 * column.nunique()


def _tidied(cell: Any) -> Any:
    return spell(cell) if isinstance(cell, str) else cell


def _is_typed_as_dates(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def _as_numbers(cells: list[Any]) -> np.ndarray:
    """The cells' bare numbers, with NaN for any other cell."""
    readings = map(read_number, cells)
    return np.array([reading.point if reading and not reading.unit else np.nan for reading in readings])


def _with_flags(readings: list[Reading | None], cells: list[Any], trained: Trained) -> list[Reading | None]:
    """Words such as yes and False as 1 and 0, in a column that has and had no other numbers."""
    numbers = {reading.point for reading in readings if reading}.union(trained.get("range", ()))
    if not numbers <= {0, 1}:
        return readings
    flags = map(read_flag, cells)
    return [
        reading if flag is None else Reading(float(flag), float(flag))
        for reading, flag in zip(readings, flags, strict=True)
    ]


def _mostly(counts: Mapping[Any, int], good: set[Any]) -> bool:
    """Whether the cells other than the good ones look like accidents, and not like categories beside them."""
    n_good = sum(counts[cell] for cell in good)
    words = [n for cell, n in counts.items() if cell not in good]
    if not words or not good:
        return bool(good)
    if sum(words) == 1:
        return n_good > 1
    share = sum(words) / (sum(words) + n_good)
    if len(good) <= 10:  # as in 0, 1, 2, 3+
        return share <= 0.01 or (max(words) == 1 and share <= 0.2)
    return share <= 0.2 or (len(words) <= 3 and len(good) > 20)
