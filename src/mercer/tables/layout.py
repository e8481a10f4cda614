"""From a sheet's or text file's rows to batches of named columns, without titles, totals and footnotes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from mercer.tables.cells import default_names, spell
from mercer.tables.delimited import Row
from mercer.tables.header import find_start, is_remark, without_comment_mark
from mercer.tables.options import Expected, Notes, Options, counted, shown

MAX_COLUMNS = 1_000_000
BATCH_CELLS = 500_000
_SAMPLE = 300
_MOST_FOOTER_ROWS = 20
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|(sum|summe|gesamt|totale|totaal|average|mean|итого|合計|合计):?", re.I)
_RULE = re.compile(r"[\s\0\x1a]*|[\s:]*[-=]{3}[-=:\s+]*|```\w*")  # blank, or a line drawn across the table


def batches(
    rows: Iterator[Row], options: Options, expected: Expected, notes: Notes, whole: bool
) -> Iterator[pd.DataFrame]:
    """Frames of cells, indexed by line number."""
    rows = (row for row in rows if row[0] > options.skip_rows and not _is_blank(row[1]))
    head = list(islice(rows, _SAMPLE))
    if not head:
        raise notes.error("the file is empty" if not options.skip_rows else "no rows are left after --skip-rows")
    if len(head[0][1]) > MAX_COLUMNS:
        raise notes.error(f"there are more columns than the limit of {MAX_COLUMNS:,}", head[0][0])
    start = find_start(head, options.header, expected)
    _note_skipped(head[: start.data if start.header is None else start.header], "above the table", notes)
    names: list[Any] | None = None
    width = start.width
    if start.header is not None:
        _note_skipped(head[start.header + 1 : start.data], "as a row of units", notes)
        names, width = _aligned_names(head[start.header][1], width, head[start.data :])
    else:
        notes.add("the first row is read as data, not as names; if it holds the names, give --header")
    if start.doubtful:
        notes.add("the first row is read as names, though it resembles the rows below; if it is data, give --no-header")
    header = None if start.header is None else head[start.header][1]
    body = _body(chain(head[start.data :], rows), width, header, head, expected, notes)
    body = _noting_gaps(body, notes) if width == 1 else body
    size = None if whole else max(BATCH_CELLS // width, 10)
    columns: dict[int, str] = {}
    while batch := list(islice(body, size)):
        cells = np.array([row for _, row in batch], object)
        columns = columns or _columns(names, cells, expected, notes)
        lines = pd.Index([line for line, _ in batch])
        yield pd.DataFrame(cells[:, list(columns)], lines, list(columns.values()), dtype=object)
    if not columns:
        raise notes.error("there are no data rows below the names; if that row is data, give --no-header", head[-1][0])


def _is_blank(cells: list[Any]) -> bool:
    if cells and (type(cells[0]) is not str or cells[0][-1:].isdigit()):
        return False
    return all(isinstance(cell, str) and _RULE.fullmatch(cell) for cell in cells)


def _note_skipped(rows: list[Row], why: str, notes: Notes) -> None:
    if rows:
        text = shown(" ".join(filter(None, map(spell, rows[0][1]))))
        more = f" and {counted(len(rows) - 1, 'more row')}" if len(rows) > 1 else ""
        notes.add(f"{text}{more} skipped {why}", rows[0][0])


def _aligned_names(names: list[Any], width: int, rows: list[Row]) -> tuple[list[Any], int]:
    names = without_comment_mark(names, width)
    if len(names) == width - 1 and rows:
        if not any(spell(cells[-1]) for _, cells in rows if len(cells) == width):
            return [*names, ""], width
        firsts = [spell(cells[0]) for _, cells in rows]
        if len(set(firsts)) == len(firsts) > 2 and all(len(cells) == width for _, cells in rows):
            return ["", *names], width  # R writes row names without a name above them
    return (names[:width], width) if len(names) > width and not any(map(spell, names[width:])) else (names, len(names))


def _body(
    rows: Iterator[Row], width: int, header: list[Any] | None, head: list[Row], expected: Expected, notes: Notes
) -> Iterator[Row]:
    """The data rows. One that looks like a total or a footnote is held back until it is known to be at the end."""
    held: list[Row] = []
    firsts = Counter(_first_text(cells) for _, cells in head)
    filled = max(sum(cell != "" for cell in cells) for _, cells in head)
    margin = min(next((j for j, cell in enumerate(cells) if cell != ""), 0) for _, cells in head)
    for line, cells in rows:
        first = cells[0]
        if len(cells) != width or (type(first) is str and not first[-1:].isdigit()):
            text = _first_text(cells)
            if cells == header or (len(cells) != width and text.startswith("#")):
                notes.add(f"skipped {'a repeat of the names' if cells == header else 'a comment'}", line)
                continue
            novel = firsts[text] < 2 and text.casefold() not in expected.categories
            sentence = cells.count("") == width - 1 and " " in text and novel and any(cells[: margin + 1])
            lone = (len(cells) != width or sentence) and is_remark(cells, filled)
            if (lone or (width > 1 and novel and _TOTAL.fullmatch(text))) and len(held) < _MOST_FOOTER_ROWS:
                held.append((line, cells))
                continue
        if held:
            yield from (_fitted(row, width, notes) for row in held)
            held.clear()
        yield (line, cells) if len(cells) == width else _fitted((line, cells), width, notes)
    _note_skipped(held, "below the table, as a total or a note", notes)


def _noting_gaps(rows: Iterator[Row], notes: Notes) -> Iterator[Row]:
    """In a table of one column, an empty row may have been meant as a missing value."""
    following: int | None = None
    for line, cells in rows:
        if following is not None and line > following:
            notes.add("empty rows like this are skipped; if they stand for missing values, write NA there", following)
            yield line, cells
            yield from rows
            return
        following = line + 1 + (cells[0].count("\n") if notes.unit == "line" and isinstance(cells[0], str) else 0)
        yield line, cells


def _first_text(cells: list[Any]) -> str:
    return next(filter(None, map(spell, cells)), "")


def _fitted(row: Row, width: int, notes: Notes) -> Row:
    line, cells = row
    if len(cells) >= width and not any(map(spell, cells[width:])):
        return line, cells[:width]
    cure = (
        "Put a value that holds the separator in quotes"
        if len(cells) > width
        else "Is the row cut short? A missing value still needs its separator"
    )
    cause = f"the row has {counted(len(cells), 'cell')}, but the table has {counted(width, 'column')}"
    raise notes.error(
        f"{cause}. {cure}; if the separator or the first row was misjudged, give --separator or --skip-rows", line
    )


def _columns(names: list[Any] | None, cells: np.ndarray, expected: Expected, notes: Notes) -> dict[int, str]:
    """The columns by position, with distinct names. Empty ones without a name are only margins."""
    width = cells.shape[1]
    used = [j for j in range(width) if (names and spell(names[j])) or any(map(spell, cells[:, j]))]
    if names is None:
        # Without names a column is known by its position, so an empty one that a model counts on must stay.
        exact = expected.names and width in (len(expected.names), len(expected.kinds))
        kept = range(width) if exact else range(used[0], used[-1] + 1) if used else range(width)
        return dict(zip(kept, default_names(len(kept)), strict=True))
    titles = [" ".join(spell(names[j]).split()) or f"unnamed{k + 1}" for k, j in enumerate(used)]
    return dict(zip(used, distinct_names(titles, notes), strict=True))


def distinct_names(names: list[str], notes: Notes) -> list[str]:
    taken = set(names)
    result: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for name in names:
        new = name
        while new in result or (new != name and new in taken):
            repeats[name] += 1
            new = f"{name}.{repeats[name]}"
        if repeats[name] == 1:
            notes.add(f"several columns are named {shown(name)}; the second is called {shown(new)}")
        result[new] = None
    return list(result)
