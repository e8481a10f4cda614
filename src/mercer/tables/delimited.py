"""CSV and its relatives: finding the separator, and splitting lines into cells."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import Any

from mercer.tables.cells import name_key
from mercer.tables.numbers import read_number
from mercer.tables.options import Expected, Notes
from mercer.tables.text import MAX_LINE, Lines

Row = tuple[int, list[Any]]
"""A line's number and its cells."""

_SEPARATORS = ("\t", ";", "|", ",", " ")  # the less often a character is part of a value, the earlier
_SAMPLE = 300
_MAX_CELL_LINES = 10_000


def split_lines(lines: Lines, separator: str | None, expected: Expected, notes: Notes) -> tuple[str, Iterator[Row]]:
    """The separator, which is empty for a single column, and the rows."""
    head = list(islice(lines, _SAMPLE))
    while head and not any(text.strip() for _, text in head):
        head = list(islice(lines, _SAMPLE))
    if head and (told := re.fullmatch(r'"?sep=(.)"?\s*', head[0][1])):  # Excel's own hint
        separator = told[1] if separator is None else separator
        del head[0]
    if head and re.match(r'\s*(\[\s*[{\[]|\{\s*"|<\?xml|<!doctype|<html)', head[0][1], re.I) and separator is None:
        raise notes.error("this looks like JSON, XML or HTML. Save the table as CSV, xlsx or Parquet")
    if separator is None:
        separator = _find_separator([(n, text) for n, text in head if len(text) < 1 << 20] or head[:1], expected)
    return separator, _rows(chain(head, lines), separator)


def _find_separator(head: list[tuple[int, str]], expected: Expected) -> str:
    first = next((text for _, text in head if text.strip()), "")
    if len(expected.kinds) == 1 and name_key(first.strip('" ')) in map(name_key, expected.kinds):
        return ""
    present = [separator for separator in _SEPARATORS if any(separator in text for _, text in head)]
    scores = {separator: _score(head, separator) for separator in present}
    best = max(scores, key=scores.__getitem__, default="")
    one_text = len(expected.kinds) == 1 and "text" in expected.kinds.values()
    return best if best and scores[best] > (0.75 if one_text else 0.4) else ""


def _score(head: list[tuple[int, str]], separator: str) -> float:
    """High if nearly all rows split into as many cells, which do not look as if they should be split further."""
    rows = [cells for _, cells in _rows(iter(head), separator) if "".join(cells).strip()]
    rows = [cells for cells in rows if not cells[0].startswith(("#", "```"))] or rows
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0.0
    width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
    cells = [cell.strip() for row in [row for row in rows if len(row) == width][-20:] for cell in row[:100]]
    words = [cell for cell in cells if not read_number(cell)]
    unsplit = sum(bool(re.search(r'[\t;|,]|^"|^\d+ +\d+$', word)) for word in words) / len(cells)
    share = count / len(rows)
    if separator == " ":  # sentences split on spaces too, and so does "a, b"
        return 0.0 if share < 0.6 or (len(words) == len(cells) and len(rows) < 10) else share - 0.1 - unsplit
    # Under a title of one cell, "1,5" is a number and not two.
    if separator == "," and width == 2 and len(rows[0]) == 1 and all(read_number(",".join(row)) for row in rows[1:]):
        return 0.0
    return share - unsplit / 4


def _rows(lines: Lines, separator: str) -> Iterator[Row]:
    ahead: deque[tuple[int, str]] = deque()
    widths: Counter[int] = Counter()
    while entry := (ahead.popleft() if ahead else next(lines, None)):
        number, text = entry
        if '"' not in text and "'" not in text:
            cells = text.split() if separator == " " else text.split(separator) if separator else [text]
        else:
            cells, unclosed = _split(text, separator)
            if unclosed:
                usual = widths.most_common(1)[0][0] if widths else len(cells)
                cells = _joined(text, separator, usual, ahead, lines) or cells
        if number < _SAMPLE and len(cells) > 1:
            widths[len(cells)] += 1
        yield number, cells


def _joined(text: str, separator: str, width: int, ahead: deque[tuple[int, str]], lines: Lines) -> list[str] | None:
    """The row that a quoted cell continues on the next lines, or None if the quote is only a stray one."""
    parts, size = [text], len(text)
    while len(parts) < _MAX_CELL_LINES and size < MAX_LINE:
        if len(ahead) < len(parts):
            if (entry := next(lines, None)) is None:
                return None
            ahead.append(entry)
        parts.append(ahead[len(parts) - 1][1])
        size += len(parts[-1])
        if '"' not in parts[-1]:
            continue
        cells, unclosed = _split(joined := "\n".join(parts), separator)
        if not unclosed:
            # Tab-separated files are often written with no quoting at all, and their cells never hold a tab.
            unquoted = separator == "\t" and all(part.count("\t") == width - 1 > 0 for part in parts if part)
            if unquoted or any("\n" in (match["bare"] or "") for match in _patterns(separator)[0].finditer(joined)):
                return None
            for _ in parts[1:]:
                ahead.popleft()
            return cells
    return None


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
    for match in cell.finditer(text.strip() if separator == " " else text):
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
