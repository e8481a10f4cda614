"""Judging one row against the rows below it: is it data, names or units?"""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise
from typing import Any

from mercer.tables.cells import MISSING, NO_NUMBER, spell
from mercer.tables.values.dates import looks_like_date
from mercer.tables.values.numbers import DURATION, read_number

_MOST_COLUMNS = 200  # that are looked at
_UNIT = re.compile(r"[(\[].*[)\]]|[^\w\s]{1,2}|[µmckM]?[mgslLNVAWK][23²³]?(/\w{1,3})?|°\w|years?|days?|USD|EUR")


def is_value(cell: Any) -> bool:
    """Whether a cell is a number or a date. Letters that touch a number make a name of it, as in 1st and 3D."""
    reading = read_number(cell)
    if reading is None:
        return looks_like_date(cell)
    return reading.unit == DURATION or not reading.unit[-1:].isalpha() or " " in cell


class Body:
    """What the columns hold further down."""

    def __init__(self, rows: list[list[Any]], width: int) -> None:
        self.rows, self.width = rows, width
        self.filled = max(sum(map(bool, map(spell, row))) for row in rows)
        self.typed: set[int] = set()
        self.dated: set[int] = set()
        """Those of the `typed` columns that hold dates. Above any other, a date such as 2015 Q1 is a name."""
        self.categories: set[int] = set()
        self.counts: dict[int, Counter[str]] = {}
        for j in sorted({*range(width)[:_MOST_COLUMNS], width - 1}):
            self.counts[j] = Counter(spell(row[j]) for row in rows)
            texts = [text for row in rows[len(rows) // 3 :] if (text := spell(row[j]))]
            below = list(filter(_is_filled, texts))[-60:]
            if below and sum(map(is_value, below)) >= len(below) / 2 and not self._has_many_words(j):
                self.typed.add(j)
                if any(map(looks_like_date, below)):
                    self.dated.add(j)
            elif len(rows) > 2 and len(self.counts[j]) <= len(rows) / 2 + 1 and texts:
                self.categories.add(j)

    def _has_many_words(self, j: int) -> bool:
        """Among names such as S10, AMPC and 867, a word in the first row is nothing special."""
        return sum(_is_filled(text) and not is_value(text) for text in self.counts[j]) > 5 + len(self.rows) / 5

    def tally(self, row: list[Any]) -> tuple[int, int, int]:
        """How many cells are values where values belong, words there, and categories that other rows have."""
        texts = {j: text for j, text in enumerate(map(spell, row)) if text and j in self.counts}
        fits = [self._fits(j, text) for j, text in texts.items() if j in self.typed and _is_filled(text)]
        values, words = sum(fits), fits.count(False)
        # Files that were joined repeat their header, though far less often than a category recurs.
        least = 2 if words < 2 else len(self.rows)
        known = sum(self.counts[j][text] >= least for j, text in texts.items() if j in self.categories)
        return values, words, known

    def _fits(self, j: int, text: str) -> bool:
        return is_value(text) and (j in self.dated or not looks_like_date(text))

    def is_names(self, row: list[Any]) -> bool:
        values, words, known = self.tally(row)
        if known > words or (known and values):
            return False
        if not self.typed:
            return not self.is_prose(row)
        if not values:
            return bool(words) or self._corner_is_empty(row)
        return words >= values or (row == self.rows[0] and self._is_numbering(row))

    def is_surely_names(self, row: list[Any]) -> bool:
        """Whether all columns of values have a word here, and these are neither units nor one word repeated."""
        if len(row) != self.width:
            return False
        values, words, known = self.tally(row)
        texts = set(map(spell, row)) - {""}
        named = words >= max(len(self.typed) - (not spell(row[0])), 1)
        return named and not values and not known and len(texts) > 1 and not all(map(_UNIT.fullmatch, texts))

    def is_positions(self, row: list[Any]) -> bool:
        """Whether a row only counts the columns."""
        texts = list(filter(None, map(spell, row)))
        return any(texts == [str(n) for n in range(start, start + len(texts))] for start in (0, 1))

    def is_prose(self, row: list[Any]) -> bool:
        """Whether a cell is a sentence above other sentences. A questionnaire's names end as questions do."""
        for j, text in enumerate(map(spell, row)):
            if j in self.counts and len(text.split()) > 5 and not text.endswith(("?", ":")):
                lengths = sorted(len(other.split()) for other in self.counts[j].elements())
                if lengths[len(lengths) // 2] > 3:
                    return True
        return False

    def _corner_is_empty(self, row: list[Any]) -> bool:
        """pandas leaves the name of its index blank."""
        return self.typed == {0} and not spell(row[0]) and self.counts[0][""] == 1

    def _is_numbering(self, row: list[Any]) -> bool:
        """Whether columns are named 0, 1, 2 or 2019, 2020, or by wavelength, unlike any row below."""
        steps = [self._steps(other) for other in self.rows[:30]]
        even = [len(set(step)) == 1 and step[0] > 0 for step in steps]
        if len(even) < 2 or not even[0] or steps[0] in steps[1:] or (len(steps[0]) > 3 and any(even[1:])):
            return False
        first = next(reading.point for cell in row if (reading := read_number(cell)))
        return len(steps[0]) > 3 or (steps[0][0] == 1 and (first > 1900 or (first == 0 and len(steps[0]) > 1)))

    def _steps(self, row: list[Any]) -> list[float]:
        numbers = [reading.point for j in sorted(self.typed)[:50] if (reading := read_number(row[j]))]
        return [round(b - a, 9) for a, b in pairwise(numbers)]

    def is_units(self, row: list[Any], strictly: bool = False) -> bool:
        texts = list(filter(None, map(spell, row)))
        values, words, known = self.tally(row)
        if values or known or len(row) != self.width:
            return False
        if not words:
            return bool(self.typed) and set(texts) <= {"-", "–"}
        return all(map(_UNIT.fullmatch, texts)) or (words > 1 and (not strictly or len(set(texts)) < len(texts)))


def _is_filled(text: str) -> bool:
    return bool(text) and text not in MISSING and text.casefold() not in NO_NUMBER
