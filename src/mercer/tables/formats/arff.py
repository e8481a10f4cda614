"""Weka's ARFF files, dense or sparse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from mercer.tables.batching import batch_rows
from mercer.tables.cells import distinct_names
from mercer.tables.decoding import Line, lines_of
from mercer.tables.formats.arff_header import QUOTED, Attribute, read_attributes, split_values, split_words, unquoted
from mercer.tables.formats.base import MAX_DENSE_CELLS, Input, Source
from mercer.tables.notices import Notes, counted, shown
from mercer.tables.values.dates import parsed_in_format

_QUOTED_WORD = rf"(?<![^\s,{{])(?:{QUOTED})"
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED_WORD}|[^%])*+")
_BEFORE_SPACED_COMMENT = re.compile(rf"(?:{_QUOTED_WORD}|[^%]|(?<=\S)%)*+")
_WEIGHT = re.compile(r"(?<=[\s,}])\{\s*+[-+]?[\d.]++(?:[eE][-+]?\d++)?\s*+\}$")
_SPARSE_ENTRY = re.compile(rf"(\d{{1,9}})[ \t]++((?:{QUOTED})|[^\s,][^,\t]*+)[\s,]*+", re.ASCII)


def recognises(file: Input) -> bool:
    first = re.match(r"(?:\s++|%[^\r\n]*+)*+@(relation|attribute)\s", file.start, re.I)
    return file.options.separator is None and first is not None


def read(file: Input) -> Source:
    lines = ((number, text) for number, line in lines_of(file.blocks()) if (text := line.strip()) and text[0] != "%")
    attributes = read_attributes(lines, file.notes)
    names = distinct_names([attribute.name for attribute in attributes], file.notes)
    declared = {name: attribute.kind for name, attribute in zip(names, attributes, strict=True)}
    return Source("ARFF", file.parser(has_nulls=True), _frames(lines, names, attributes, file), declared=declared)


def _frames(
    lines: Iterator[Line], names: list[str], attributes: list[Attribute], file: Input
) -> Iterator[pd.DataFrame]:
    notes, zeros = file.notes, [attribute.zero for attribute in attributes]
    content = _BEFORE_SPACED_COMMENT if any(attribute.bare_percent for attribute in attributes) else _BEFORE_COMMENT
    most_rows, empty = MAX_DENSE_CELLS // len(names), True
    while batch := list(islice(lines, most_rows + 1 if file.whole else batch_rows(len(names)))):
        if len(batch) > most_rows:
            raise notes.error(f"the rows have more values than the limit of {MAX_DENSE_CELLS:,}", batch[-1][0])
        rows, empty = [_row(text, number, zeros, content, notes) for number, text in batch], False
        cells = pd.DataFrame(rows, [number for number, _ in batch], names, dtype=object)
        for name, attribute in zip(names, attributes, strict=True):
            if attribute.date_format:
                cells[name] = _dates(cells[name], attribute.date_format)
            elif attribute.levels:
                _note_undeclared(cells[name].dropna(), attribute.levels, notes)
        yield cells
    if empty:
        raise notes.error("there are no rows after @data")


def _row(text: str, number: int, zeros: list[str], content: re.Pattern[str], notes: Notes) -> list[str | None]:
    if "%" in text and (match := content.match(text)):
        text = match[0].rstrip()
    if text.endswith("}") and (weight := _WEIGHT.search(text)):
        text = text[: weight.start()].rstrip().removesuffix(",").rstrip()
        if not notes.notices or not notes.notices[-1].endswith("weights are not used"):
            notes.add("the rows' weights are not used")
    return (_sparse_row if text.startswith("{") else _dense_row)(text, number, zeros, notes)


def _dense_row(text: str, number: int, zeros: list[str], notes: Notes) -> list[str | None]:
    plain = not re.search(r"""['"\s?]""", text)
    words = text.split(",") if plain else split_values(text)
    if len(words) == len(zeros) + 1 and not words[-1]:
        words.pop()
    if len(words) != len(zeros):
        count, words = len(words), split_words(text)
        if len(words) != len(zeros) or 1 < count < len(words):  # there a short row could pass for a full one
            raise notes.error(f"the row has {counted(count, 'value')} for {len(zeros)} attributes", number)
    return [*words] if plain else list(map(_value, words))


def _sparse_row(text: str, number: int, zeros: list[str], notes: Notes) -> list[str | None]:
    if not text.rstrip(", ").endswith("}"):
        raise notes.error("the sparse row has no closing brace at its end", number)
    cells: list[str | None] = [*zeros]
    entries, place, seen = text.rstrip(", ")[1:-1].strip(" \t,"), 0, set()
    while place < len(entries):
        match = _SPARSE_ENTRY.match(entries, place)
        if not match or (index := int(match[1])) >= len(zeros):
            entry = entries[place:].partition(",")[0]
            raise notes.error(f"{shown(entry)} is not an attribute's index, from 0, and a value", number)
        if index in seen:
            raise notes.error(f"index {index} is given twice", number)
        seen.add(index)
        cells[index], place = _value(match[2].strip()), match.end()
    return cells


def _value(word: str) -> str | None:
    """Only a bare question mark is missing."""
    return None if word == "?" else unquoted(word)


def _dates(texts: pd.Series, form: str) -> pd.Series:
    """In ISO 8601, which leaves no doubt. What does not fit the declared format stays, to be judged as in CSV."""
    moments = {text: parsed_in_format(text, form) for text in texts.dropna().unique()}
    return texts.map(lambda text: moment.isoformat(" ") if (moment := moments.get(text)) else text)


def _note_undeclared(values: pd.Series, levels: frozenset[str], notes: Notes) -> None:
    if len(others := values[~values.isin([*levels, ""])]):
        # The values are not quoted, since the column may be one that is to stay out of any output.
        subject = f"column {shown(values.name)} has {counted(others.nunique(), 'value')}"
        notes.add(f"{subject} that its @attribute line does not list", others.index[0])
