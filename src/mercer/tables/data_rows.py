"""Which of the rows below the header are data, and not blanks, comments, totals or footnotes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from mercer.arguments import argument
from mercer.tables.cells import spell
from mercer.tables.header import is_remark
from mercer.tables.line_splitting import Row, Run
from mercer.tables.notices import Notes, counted, shown
from mercer.tables.options import Expected

_MOST_FOOTER_ROWS = 20
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|(sum|summe|gesamt|totale|totaal|average|mean|итого|合計|合计):?", re.I)
_RULE = re.compile(r"[\s\0\x1a]*|[\s:]*[-=]{3}[-=:\s+]*|```\w*")  # blank, or a line drawn across the table


def is_blank(cells: list[Any]) -> bool:
    if cells and (type(cells[0]) is not str or cells[0][-1:].isdigit()):
        return False
    return all(isinstance(cell, str) and _RULE.fullmatch(cell) for cell in cells)


def note_skipped(rows: list[Row], why: str, notes: Notes, quoted: str | None = None) -> None:
    """A row may hold cells of columns that are to stay out of any output, so only what is `quoted` of it is shown."""
    if rows:
        more = f" and {counted(len(rows) - 1, 'more row')}" if len(rows) > 1 else ""
        notes.add(f"{shown(quoted) if quoted else 'this row'}{more} skipped {why}", rows[0][0])


def note_titles(rows: list[Row], has_header: bool, notes: Notes) -> None:
    """A lone text above the names belongs to no column."""
    texts = list(filter(None, map(spell, rows[0][1]))) if rows and has_header else []
    note_skipped(rows, "above the table", notes, texts[0] if len(texts) == 1 else None)


def data_rows(
    rows: Iterable[Row | Run], width: int, header: list[Any] | None, head: list[Row], expected: Expected, notes: Notes
) -> Iterator[Row | Run]:
    """The data rows. One that looks like a total or a footnote is held back until it is known to be at the end."""
    held: list[Row] = []
    firsts = Counter(_first_text(cells) for _, cells in head)
    filled = max(sum(cell != "" for cell in cells) for _, cells in head)
    margin = min(next((j for j, cell in enumerate(cells) if cell != ""), 0) for _, cells in head)
    for item in _screened(rows, width, header):
        if isinstance(item, Run):
            yield from (_fitted(row, width, notes) for row in held)
            held.clear()
            yield item
            continue
        line, cells = item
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
    word = _TOTAL.fullmatch(_first_text(held[0][1])) if held else None
    note_skipped(held, "below the table, as a total or a note", notes, word[0] if word else None)


def _screened(items: Iterable[Row | Run], width: int, header: list[Any] | None) -> Iterator[Row | Run]:
    """Runs that are surely data, and row by row whatever else is not blank. Any run's end may be the table's."""
    for item in items:
        if isinstance(item, Run):
            sure = max(len(item.table) - _MOST_FOOTER_ROWS, 0) if _is_data(item, width, header) else 0
            if sure:
                yield item.part(0, sure)
            yield from (row for row in item.part(sure).rows() if not is_blank(row[1]))
        elif not is_blank(item[1]):
            yield item


def _is_data(run: Run, width: int, header: list[Any] | None) -> bool:
    """Whether no row can be blank, a rule or a repeat of the names."""
    columns = run.table.columns
    if not 1 < len(columns) == width:
        return False
    repeats, blank = np.full(len(run.table), header is not None), np.ones(len(run.table), bool)
    for column, name in zip(columns, header or (), strict=False):
        if repeats.any():
            repeats &= pc.equal(column, name).to_numpy()
    for column in columns:
        if blank.any():
            blank &= ~pc.match_substring_regex(column, r"^[^`]*[\pL\pN]").to_numpy()
    return not (repeats | blank).any()


def noting_gaps(rows: Iterator[Any], notes: Notes) -> Iterator[Row]:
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
    arguments = f"{argument('separator')} or {argument('skip_rows')}"
    raise notes.error(f"{cause}. {cure}; if the separator or the first row was misjudged, give {arguments}", line)
