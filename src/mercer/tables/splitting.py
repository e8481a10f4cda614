"""From lines to cells. PyArrow splits regular CSV; ragged rows and stray or escaped quotes are split here."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mercer.tables.options import Notes
from mercer.tables.text import MAX_LINE, Block, Line, lines_of

MAX_COLUMNS = 1_000_000
MAX_CELL_LINES = 10_000
_SAMPLE = 300  # lines that show how wide a row usually is
_MOST_ARROW_COLUMNS = 10_000  # beyond which a block has too few rows to repay the cost of each column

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
    """An empty separator leaves one column, and a space stands for any run of blanks."""
    splitter = _Splitter(separator, blocks, notes)
    for block in blocks:
        if (table := _regular(block[1], separator)) is not None:
            splitter.widths[table.num_columns] += table.num_rows
            yield Run(block[0], table)
        else:
            yield from splitter.rows(lines_of([block]))


def split_lines(lines: Iterable[Line], separator: str, notes: Notes) -> Iterator[Row]:
    return _Splitter(separator, iter(()), notes).rows(lines)


def _regular(text: str, separator: str) -> pa.Table | None:
    """The cells, if each line is a full row in which quotes only enclose whole cells."""
    if separator in ("", " ", "'", "\0") or not separator.isascii():
        return None
    first = text.partition("\n")[0]
    if not 0 < first.count(separator) < _MOST_ARROW_COLUMNS:
        return None
    if '"' in text or "'" in text:
        gap, pad = rf"\x{ord(separator):02x}\n", " " if separator == "\t" else r" \t"
        cell = rf"""(?:"(?:[^"\n]|"")*"|[{pad}]*(?:[^"'{pad}{gap}][^{gap}]*)?)"""
        if not pc.match_substring_regex(text, rf"\A{cell}(?:[{gap}]{cell})*\z").as_py():
            return None
    names, content = list(map(str, range(len(_split(first, separator)[0])))), text.encode()
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return table if table.num_rows == text.count("\n") + 1 else None


class _Splitter:
    """Splits line by line, and reads on into `blocks` while a quoted cell is open."""

    def __init__(self, separator: str, blocks: Iterator[Block], notes: Notes) -> None:
        self.separator, self.blocks, self.notes = separator, blocks, notes
        self.ahead: deque[Line] = deque()
        self.widths: Counter[int] = Counter()
        self.stray_until = 0  # a quote that opens before this line is known not to close

    def rows(self, lines: Iterable[Line]) -> Iterator[Row]:
        self.ahead.extend(lines)
        separator, gap = self.separator, None if self.separator == " " else self.separator
        while self.ahead:
            number, text = self.ahead.popleft()
            if '"' not in text and "'" not in text:
                cells = text.split(gap, MAX_COLUMNS) if separator else [text]
            else:
                cells, unclosed = _split(text, separator)
                if unclosed and number >= self.stray_until:
                    cells = self._continued(number, text, len(cells)) or cells
            if number < _SAMPLE and len(cells) > 1:
                self.widths[len(cells)] += 1
            yield number, cells

    def _continued(self, number: int, text: str, width: int) -> list[str] | None:
        """The row that a quoted cell continues on the next lines, or None if the quote is only a stray one."""
        parts, size, unclosed = [text], len(text), True
        while unclosed and len(parts) < MAX_CELL_LINES and size < MAX_LINE:
            if len(self.ahead) < len(parts):
                self.ahead.extend(lines_of(islice(self.blocks, 1)))
                if len(self.ahead) < len(parts):
                    break
            parts.append(part := self.ahead[len(parts) - 1][1])
            size += len(part)
            unclosed = '"' not in part or _split(f'"{part}', self.separator)[1]
        # After a stray quote the rows go on as before.
        too_long = unclosed and len(parts) == MAX_CELL_LINES and width > 1 and self.separator != " "
        if too_long and sum(self.separator in part for part in parts) < sum(map(bool, parts)) / 2:
            raise self.notes.error(f"a quoted cell is longer than the limit of {MAX_CELL_LINES:,} lines", number)
        width = self.widths.most_common(1)[0][0] if self.widths else width
        # Tab-separated files are often written with no quoting at all, and their cells never hold a tab.
        unquoted = self.separator == "\t" and all(part.count("\t") == width - 1 > 0 for part in parts if part)
        joined, cell = "\n".join(parts), _patterns(self.separator)[0]
        if unclosed or unquoted or any("\n" in (match["bare"] or "") for match in cell.finditer(joined)):
            self.stray_until = number + len(parts) - 1
            return None
        for _ in parts[1:]:
            self.ahead.popleft()
        return _split(joined, self.separator)[0]


@cache
def _patterns(separator: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """One cell with the separator after it, and a cell whose quote is still open at the end."""
    gap = r" \t" if separator == " " else re.escape(separator) if separator else r"\r"
    pad = "" if separator == " " else " *+" if separator == "\t" else r"[ \t]*+"
    end = rf"(?:([{gap}]{'+' if separator == ' ' else ''})|\Z)"
    doubled, escaped = r'"((?:[^"]++|"")*+)"', r'"((?:[^"\\]++|\\.)*+)"'
    cell = rf"(?:{pad}(?:{doubled}|{escaped}|'([^'{gap}]*+)'){pad}|(?P<bare>[^{gap}]*+)){end}"
    return re.compile(cell, re.S), re.compile(rf'{pad}"(?:[^"]++|"")*+\Z')


def _split(text: str, separator: str) -> tuple[list[str], bool]:
    """A line's cells, and whether a quote stays open. Quotes that do not enclose a whole cell are part of it."""
    cell, opening = _patterns(separator)
    cells, unclosed = [], False
    for match in islice(cell.finditer(text.strip() if separator == " " else text), MAX_COLUMNS + 1):
        doubled, escaped, single, bare, more = match.groups()
        if bare is not None:
            unclosed = unclosed or ('"' in bare and bool(opening.match(match.string, match.start())))
            cells.append(bare)
        elif doubled is not None:
            cells.append(doubled.replace('""', '"'))
        else:
            cells.append(single if escaped is None else re.sub(r'\\(["\\])', r"\1", escaped))
        if not more:
            break
    return cells, unclosed
