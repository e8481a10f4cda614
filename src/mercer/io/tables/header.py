"""Where a table begins: titles, the row of names if there is one, and a row of units."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mercer.io.tables.cells import MISSING, NO_NUMBER, are_positions, name_key, spell
from mercer.io.tables.dates import read_date
from mercer.io.tables.delimited import Row
from mercer.io.tables.numbers import read_number
from mercer.io.tables.options import Expected

_MOST_TITLE_ROWS = 100
_MOST_COLUMNS = 200  # that are looked at
_UNIT = re.compile(r"[(\[].*[)\]]|[^\w\s]{1,2}|[µmckM]?[mgslLNVAWK][23²³]?(/\w{1,3})?|°\w|years?|days?|USD|EUR")


@dataclass(frozen=True)
class Start:
    width: int
    header: int | None
    """The place of the names among the first rows."""
    data: int
    """The place of the first data row."""


def find_start(rows: list[Row], has_header: bool | None, expected: Expected) -> Start:
    """Judge from the first rows, none of them blank."""
    cells = [row for _, row in rows]
    widths = Counter(len(row) for row in cells if not is_remark(row, 2)) or Counter(map(len, cells))
    if len(widths) > 1 and widths[1] < 0.6 * len(cells):
        del widths[1]
    width = max(widths, key=lambda width: (widths[width], width))
    body = _Body([row for row in cells if len(row) == width], width)
    filled = max(sum(map(bool, map(spell, row))) for row in body.rows)
    first = next((i for i, row in enumerate(cells) if len(row) == width and not is_remark(row, filled)), 0)
    if has_header is False:
        return Start(width, None, first)
    header = _named_row(cells, expected)
    if header is None:
        header = _likely_header(cells, body, first, expected)
    if header is None and not has_header:
        return Start(width, None, first)
    header = first if header is None else header
    data = header + 1
    if data < len(cells) - 1 and body.is_units(cells[data]):
        data += 1
    # The names say how wide the rows should be, unless nearly all rows differ from them in the same way.
    return Start(width if widths[width] > 2 or len(cells[header]) < width else len(cells[header]), header, data)


def is_remark(cells: list[Any], width: int) -> bool:
    """Whether a row is a comment, or one lone text in a wider table."""
    texts = list(filter(None, map(spell, cells)))
    if len(texts) == 1 and (width > 2 or len(cells) < width):
        return not _is_value(texts[0]) and texts[0] not in MISSING
    return bool(texts) and bool(re.match(r"#+( |$)|```", texts[0])) and len(cells) != width


def _is_value(cell: Any) -> bool:
    reading = read_number(cell)
    return not reading.unit[-1:].isalpha() or " " in cell if reading else bool(read_date(cell))


def _named_row(cells: list[list[Any]], expected: Expected) -> int | None:
    keys = set(map(name_key, expected.kinds))
    hits = (len(keys.intersection(map(name_key, row))) for row in cells[:_MOST_TITLE_ROWS])
    numeric = all(map(_is_value, keys))  # such names may be data too, unless all of them are there
    return next((i for i, n in enumerate(hits) if keys and n >= len(keys) * (1 if numeric else 0.6)), None)


def _likely_header(cells: list[list[Any]], body: _Body, first: int, expected: Expected) -> int | None:
    if not body.typed and not body.categories:  # nothing tells names from values
        return None if expected.names and are_positions(expected.names) else first
    candidates = []
    for i, row in enumerate(cells[:_MOST_TITLE_ROWS]):
        aligned = _aligned(row, body.width)
        if aligned is None or (i < first and is_remark(row, body.width)):
            continue
        if body.is_names(aligned):
            candidates.append(i)
        elif sum(map(bool, map(spell, row))) > body.filled / 2 and len(row) == body.width:
            break
    candidates = [i for i in candidates if i - 1 not in candidates or not body.is_units(cells[i], strictly=True)]
    best = max(candidates, key=lambda i: (len(set(map(spell, cells[i])) - {""}), i), default=None)
    if best is None and first and not is_remark(cells[first - 1], body.width) and body.is_names(cells[first - 1]):
        return first - 1  # names for another number of columns, which the rows will be held against
    return best


def without_comment_mark(names: list[Any], width: int) -> list[Any]:
    """NumPy writes its header as a comment."""
    if len(names) == width + 1 and spell(names[0]) == "#":
        return names[1:]
    return [re.sub(r"^# +(?!of )", "", spell(names[0])), *names[1:]]


def _aligned(row: list[Any], width: int) -> list[Any] | None:
    row = without_comment_mark(row, width)
    return row if len(row) >= width and not any(map(spell, row[width:])) else row if len(row) == width - 1 else None


class _Body:
    """What the columns hold further down."""

    def __init__(self, rows: list[list[Any]], width: int) -> None:
        self.rows, self.width = rows, width
        self.filled = max(sum(map(bool, map(spell, row))) for row in rows)
        self.typed: set[int] = set()
        self.categories: set[int] = set()
        self.counts: dict[int, Counter[str]] = {}
        for j in sorted({*range(width)[:_MOST_COLUMNS], width - 1}):
            self.counts[j] = Counter(spell(row[j]) for row in rows)
            below = [text for row in rows[len(rows) // 3 :] if _is_filled(text := spell(row[j]))][-60:]
            if below and sum(map(_is_value, below)) >= len(below) / 2:
                self.typed.add(j)
            elif len(rows) > 2 and len(self.counts[j]) <= len(rows) / 2 + 1 and below:
                self.categories.add(j)

    def _tally(self, row: list[Any]) -> tuple[int, int, int]:
        """How many cells are values where values belong, words there, and categories that other rows have."""
        texts = {j: text for j, text in enumerate(map(spell, row)) if text and j in self.counts}
        values = sum(_is_value(text) for j, text in texts.items() if j in self.typed)
        words = sum(not _is_value(text) and _is_filled(text) for j, text in texts.items() if j in self.typed)
        # Files that were joined repeat their header, though far less often than a category recurs.
        least = 2 if words < 2 else len(self.rows)
        known = sum(self.counts[j][text] >= least for j, text in texts.items() if j in self.categories)
        return values, words, known

    def is_names(self, row: list[Any]) -> bool:
        values, words, known = self._tally(row)
        if known > words or (known and known >= len(self.categories) / 2):
            return False
        if not values:
            return bool(words) or not self.typed or self._corner_is_empty(row)
        return words >= values or (row == self.rows[0] and self._is_numbering(row))

    def _corner_is_empty(self, row: list[Any]) -> bool:
        """pandas leaves the name of its index blank."""
        return self.typed == {0} and not spell(row[0]) and self.counts[0][""] == 1

    def _is_numbering(self, row: list[Any]) -> bool:
        """Whether columns are named 0, 1, 2 or 2019, 2020, or by wavelength, unlike any row below."""
        steps = [self._steps(other) for other in self.rows[:30]]
        even = [len(set(step)) == 1 and step[0] > 0 for step in steps]
        if len(even) < 2 or not even[0] or any(even[1:]):
            return False
        first = next(reading.point for cell in row if (reading := read_number(cell)))
        return len(steps[0]) > 3 or (steps[0][0] == 1 and (first > 1900 or (first == 0 and len(steps[0]) > 1)))

    def _steps(self, row: list[Any]) -> list[float]:
        numbers = [reading.point for j in sorted(self.typed)[:50] if (reading := read_number(row[j]))]
        return [round(b - a, 9) for a, b in pairwise(numbers)]

    def is_units(self, row: list[Any], strictly: bool = False) -> bool:
        texts = list(filter(None, map(spell, row)))
        values, words, known = self._tally(row)
        if values or known or not words or len(row) != self.width:
            return False
        return all(map(_UNIT.fullmatch, texts)) or (words > 1 and (not strictly or len(set(texts)) < len(texts)))


def _is_filled(text: str) -> bool:
    return bool(text) and text not in MISSING and text.casefold() not in NO_NUMBER
