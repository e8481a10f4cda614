"""From lines to cells. PyArrow splits blocks of regular rows, and Python's `csv` module the other lines.

Both would drop a stray quote, or let it swallow the following rows. This module decides when a quote is only text.
"""

from __future__ import annotations

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mercer.tables.decoding import MAX_LINE, Block, Line, lines_of
from mercer.tables.notices import Notes

MAX_COLUMNS = 1_000_000
MAX_CELL_LINES = 10_000
_MOST_ARROW_COLUMNS = 10_000  # beyond which a block has too few rows to repay the cost of each column
_NO_SEPARATOR = "\uffff"  # `csv` needs one, and Unicode keeps this code out of text
_IN_APOSTROPHES = re.compile(r"\s*'([^']*)'\s*")

# The default refuses a cell of 131,072 characters, such as a long sequence. The setting is the whole process's.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE))

Row = tuple[int, list[Any]]
"""A line's number and its cells."""


class Run(NamedTuple):
    """Equally wide rows of text, one on each line from `line` on."""

    line: int
    table: pa.Table

    def part(self, start: int, length: int | None = None) -> Run:
        return Run(self.line + start, self.table.slice(start, length))

    def rows(self) -> Iterator[Row]:
        columns = [column.to_pylist() for column in self.table.columns]
        return enumerate(map(list, zip(*columns, strict=True)), self.line)


def split_blocks(blocks: Iterator[Block], separator: str, notes: Notes) -> Iterator[Row | Run]:
    """Split text into rows. An empty separator leaves one column, and a space stands for any run of blanks."""
    splitter = _Splitter(separator, blocks, notes)
    for number, text in blocks:
        table = _regular_table(text, separator)
        if table is None:
            yield from splitter.rows(lines_of([(number, text)]))
        else:
            yield Run(number, table)


def split_lines(lines: Iterable[Line], separator: str, notes: Notes) -> Iterator[Row]:
    """Split a few lines into rows, as `split_blocks` would."""
    return _Splitter(separator, iter(()), notes).rows(lines)


def _regular_table(text: str, separator: str) -> pa.Table | None:
    """Let PyArrow split a block. The result is None unless each line is a full row with plain quoting."""
    if separator in ("", " ", "'", "\0") or not separator.isascii():
        return None
    first = text.partition("\n")[0]
    if not 0 < first.count(separator) < _MOST_ARROW_COLUMNS or not _is_plainly_quoted(text, separator):
        return None
    names = [str(position) for position in range(len(_split(first, separator)))]
    content = text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != text.count("\n") + 1:  # PyArrow has passed over empty lines, so line numbers would be off
        return None
    return table


def _is_plainly_quoted(text: str, separator: str) -> bool:
    """Tell whether each cell is either wholly in double quotes on one line, or does not begin with any quote."""
    if '"' not in text and "'" not in text:
        return True
    end = rf"\x{ord(separator):02x}\n"
    blank = " \t".replace(separator, "")
    quoted = r'"(?:[^"\n]|"")*"'
    bare = rf"""[{blank}]*(?:[^"'{blank}{end}][^{end}]*)?"""
    return pc.match_substring_regex(text, rf"\A(?:{quoted}|{bare})(?:[{end}](?:{quoted}|{bare}))*\z").as_py()


class _Splitter:
    """Splits line by line, and reads on into `blocks` while a quoted cell is open."""

    def __init__(self, separator: str, blocks: Iterator[Block], notes: Notes) -> None:
        self.separator = separator or _NO_SEPARATOR
        self.blocks = blocks
        self.notes = notes
        self.ahead: deque[Line] = deque()
        self.stray_until = 0  # a quote that opens before this line is known not to close

    def rows(self, lines: Iterable[Line]) -> Iterator[Row]:
        self.ahead.extend(lines)
        while self.ahead:
            number, text = self.ahead.popleft()
            cells = _split(text, self.separator)
            if '"' in text and number >= self.stray_until and any(map(_opens_quote, cells)):
                cells = self._row_across_lines(number, text) or cells
            yield number, cells

    def _row_across_lines(self, number: int, text: str) -> list[str]:
        """Split the row that a quoted cell continues on the next lines. There are no cells if the quote is stray."""
        # The reader takes lines until the row is complete. It reaches the added one only if the quote stays open.
        following = chain(self._peek(text), [""])
        reader = csv.reader(following, delimiter=self.separator, skipinitialspace=True)
        next(reader)
        lines = list(islice(self._peek(text), reader.line_num))
        cells = []
        if len(lines) == reader.line_num:
            cells = _split("\n".join(lines), self.separator)
        elif len(lines) == MAX_CELL_LINES and _is_one_cell(lines, self.separator):
            raise self.notes.error(f"a quoted cell is longer than the limit of {MAX_CELL_LINES:,} lines", number)
        if not cells or (self.separator == "\t" and _are_unquoted_rows(lines, cells)):
            self.stray_until = number + len(lines) - 1
            return []
        for _ in lines[1:]:
            self.ahead.popleft()
        return cells

    def _peek(self, text: str) -> Iterator[str]:
        """Yield the current line and as many after it as one cell may take, without using them up."""
        yield text
        size = len(text)
        for place in range(MAX_CELL_LINES - 1):
            if place == len(self.ahead):
                self.ahead.extend(lines_of(islice(self.blocks, 1)))
            if place == len(self.ahead) or size >= MAX_LINE:
                return
            line = self.ahead[place][1]
            size += len(line)
            yield line


def _is_one_cell(lines: list[str], separator: str) -> bool:
    """Tell a long quoted cell from the lines after a stray quote, which go on having separators."""
    if separator == " " or separator not in lines[0]:
        return False
    return sum(separator in line for line in lines) < sum(map(bool, lines)) / 2


def _are_unquoted_rows(lines: list[str], cells: list[str]) -> bool:
    """Tell whether two stray quotes have paired up across rows. Tab-separated files often have no quoting at all."""
    widths = {line.count("\t") for line in lines if line}
    return len(widths) == 1 and any("\t" in cell and "\n" in cell for cell in cells)


def _opens_quote(cell: str) -> bool:
    return cell.lstrip().startswith('"')


def _split(text: str, separator: str) -> list[str]:
    """Split one row into cells. There are none if the text has a line break outside quotes."""
    if '"' not in text and "'" not in text:
        return text.split(None if separator == " " else separator, MAX_COLUMNS)
    if separator == " ":
        text = text.strip()
    cells = []
    if separator == "\t" or "\t" not in text:  # `csv` does not take a tab for a blank
        cells = _read_strictly(text, separator)
    if not cells:
        cells = _cell_by_cell(text, separator)
    if "'" in text:  # Weka and SQL exports put text in apostrophes
        for place, cell in enumerate(cells):
            if (match := _IN_APOSTROPHES.fullmatch(cell)) and f'"{cell}"' not in text:
                cells[place] = match[1]
    return cells


def _read_strictly(text: str, separator: str, escape: str | None = None) -> list[str]:
    """Let `csv` split a row. There are no cells if its quoting is not as it should be."""
    try:
        return next(csv.reader([text], delimiter=separator, escapechar=escape, skipinitialspace=True, strict=True))
    except csv.Error:
        return []


def _cell_by_cell(text: str, separator: str) -> list[str]:
    """Split a row that `csv` refuses as a whole, so that a stray quote in one cell leaves the others as they are."""
    pieces = re.split(r"[ \t]+" if separator == " " else re.escape(separator), text, maxsplit=MAX_COLUMNS)
    cells = []
    start = 0
    while start < len(pieces):
        end = _end_of_quote(pieces, start)
        cell = _unquoted(separator.join(pieces[start:end]))
        if cell is None:
            if "\n" in pieces[start]:
                return []
            cell = pieces[start]
            end = start + 1
        cells.append(cell)
        start = end
    return cells


def _end_of_quote(pieces: list[str], start: int) -> int:
    """Find where the cell at `start` would end: after the first piece that makes the number of its quotes even."""
    if _opens_quote(pieces[start]) and _unquoted(pieces[start]) is None:
        quotes = 0
        for place in range(start, len(pieces)):
            quotes += pieces[place].count('"') - pieces[place].count('\\"')
            if quotes % 2 == 0:
                return place + 1
    return start + 1


def _unquoted(text: str) -> str | None:
    """Read a cell that is wholly in quotes, with inner ones doubled or after a backslash. Any other gives None."""
    text = text.strip(" \t")
    if text.startswith('"') and text.endswith('"'):
        for escape in (None, "\\"):
            if cells := _read_strictly(text, _NO_SEPARATOR, escape):
                return cells[0]
    return None
