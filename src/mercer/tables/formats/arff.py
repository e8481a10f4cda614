"""Weka's ARFF files, dense or sparse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from mercer.tables.cells import distinct_names
from mercer.tables.formats.base import Input, Source
from mercer.tables.layout import batch_rows
from mercer.tables.options import Notes, counted, shown
from mercer.tables.text import Line, lines_of

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
_CELL = re.compile(rf" *+((?:\d++ ++)?(?:{_QUOTED})|[^,\t]*+) *+([,\t]\s*+|%.*|$)")
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "date": "date", "string": "string"}


def recognises(file: Input) -> bool:
    lines = (line.strip() for line in file.start.splitlines())
    first = next((line for line in lines if line and not line.startswith("%")), "")
    return file.options.separator is None and bool(re.match(r"@(relation|attribute)\s", first, re.I))


def read(file: Input) -> Source:
    notes, whole = file.notes, file.whole
    lines = ((number, text) for number, line in lines_of(file.blocks()) if (text := line.strip()) and text[0] != "%")
    names, kinds, zeros = _read_header(lines, notes)
    names = distinct_names(names, notes)

    def frames() -> Iterator[pd.DataFrame]:
        size, empty = None if whole else batch_rows(len(names)), True
        while batch := list(islice(lines, size)):
            rows, empty = [_row(text, number, zeros, notes) for number, text in batch], False
            yield pd.DataFrame(rows, [number for number, _ in batch], names, dtype=object)
        if empty:
            raise notes.error("there are no rows after @data")

    return Source("ARFF", file.parser(), frames(), declared=dict(zip(names, kinds, strict=True)))


def _read_header(lines: Iterator[Line], notes: Notes) -> tuple[list[str], list[str], list[str]]:
    """The attributes' names and kinds, and the values that a sparse row leaves out."""
    names: list[str] = []
    kinds: list[str] = []
    zeros: list[str] = []
    for number, text in lines:
        if text.lower().startswith("@relation"):
            continue
        if text.lower().startswith("@data") and names:
            return names, kinds, zeros
        match = _ATTRIBUTE.fullmatch(text)
        if not match:
            raise notes.error(f"expected @attribute NAME TYPE, found {shown(text)}", number)
        declared = match[2]
        while declared.startswith("{") and "}" not in declared and (more := next(lines, None)):
            declared += more[1]
        kind = "category" if declared.startswith("{") else _KINDS.get(re.split(r"[\s\[(%]", declared)[0].lower())
        if kind is None:
            raise notes.error(f"attributes of type {shown(declared)} cannot be read", number)
        names.append(_unquoted(match[1]))
        kinds.append(kind)
        levels = declared[1:].rpartition("}")[0]
        zeros.append(_unquoted(_split(levels)[0]) if kind == "category" else "0" if kind == "number" else "")
    raise notes.error("the ARFF header has no @data line")


def _row(text: str, number: int, zeros: list[str], notes: Notes) -> list[str]:
    if not text.startswith("{"):
        plain = not re.search(r"""['"\t]""", text)
        cells = text.split(",") if plain else [_unquoted(cell) for cell in _split(text)]
        if len(cells) == len(zeros) + 1 and re.fullmatch(r"\s*(\{[\d.]+\})?", cells[-1]):
            if cells.pop():
                notes.add("the rows' weights are not used")
        elif len(cells) != len(zeros):
            raise notes.error(f"the row has {counted(len(cells), 'value')} for {len(zeros)} attributes", number)
        return cells
    if "}" not in text:
        raise notes.error("the sparse row has no closing brace", number)
    cells = list(zeros)
    for entry in filter(None, _split(re.sub(r",\s*\{[\d.]+\}$", "", text)[1:].rpartition("}")[0])):
        index, _, value = entry.partition(" ")
        if not (re.fullmatch(r"[0-9]{1,9}", index) and int(index) < len(zeros) and value):
            raise notes.error(f"{shown(entry)} is not an attribute's index, from 0, and a value", number)
        cells[int(index)] = _unquoted(value.strip())
    return cells


def _split(text: str) -> list[str]:
    cells = []
    for match in _CELL.finditer(text):
        cells.append(match[1].strip())
        if match[2][:1] not in (",", "\t"):
            break
    return cells


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t", "r": "\r"}.get(match[1], match[1]), cell[1:-1])
