"""Where a table begins: titles, the row of names if there is one, and a row of units."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from mercer.tables.cells import MISSING, are_positions, name_key, spell
from mercer.tables.line_splitting import Row
from mercer.tables.options import Expected
from mercer.tables.row_kinds import Body, is_value

_MOST_TITLE_ROWS = 100
_MOST_NUMBER_ROWS = 2  # above the names


@dataclass(frozen=True)
class Start:
    width: int
    header: int | None
    """The place of the names among the first rows."""
    data: int
    """The place of the first data row."""
    doubtful: bool = False
    """Whether one of the names is also a value in its column."""


def find_start(rows: list[Row], has_header: bool | None, expected: Expected) -> Start:
    """Judge from the first rows, none of them blank."""
    cells = [row for _, row in rows]
    widths = Counter(len(row) for row in cells if not is_remark(row, 2)) or Counter(map(len, cells))
    if len(widths) > 1 and widths[1] < 0.6 * len(cells):
        del widths[1]
    width = max(widths, key=lambda width: (widths[width], width))
    body = Body([row for row in cells if len(row) == width], width)
    full = ((i, row) for i, row in enumerate(cells) if len(row) == width)
    first = next((i for i, row in full if not _is_title(row, body.filled) or body.tally(row)[2]), 0)
    if has_header is False:
        return Start(width, None, first)
    header, doubtful = _named_row(cells, expected), False
    if header is None:
        header = _likely_header(rows, body, first, expected)
        doubtful = header is not None and not has_header and body.tally(cells[header])[2] > 0
    if header is None and not has_header:
        return Start(width, None, first)
    header = first if header is None else header
    data = header + 1
    if data < len(cells) - 1 and body.is_units(cells[data]):
        data += 1
    # The names say how wide the rows should be, unless nearly all rows differ from them in the same way.
    named = len(without_comment_mark(cells[header], width))
    return Start(width if widths[width] > 2 else max(width, named), header, data, doubtful)


def is_remark(cells: list[Any], width: int) -> bool:
    """Whether a row is a comment, or one lone text in a wider table."""
    texts = list(filter(None, map(spell, cells)))
    if len(texts) == 1 and (width > 2 or len(cells) < width):
        return not is_value(texts[0]) and texts[0] not in MISSING
    return bool(texts) and bool(re.match(r"#+( |$)|```", texts[0])) and len(cells) != width


def _named_row(cells: list[list[Any]], expected: Expected) -> int | None:
    keys = set(map(name_key, expected.kinds))
    hits = (len(keys.intersection(map(name_key, row))) for row in cells[:_MOST_TITLE_ROWS])
    numeric = all(map(is_value, keys))  # such names may be data too, unless all of them are there
    return next((i for i, n in enumerate(hits) if keys and n >= len(keys) * (1 if numeric else 0.6)), None)


def _likely_header(rows: list[Row], body: Body, first: int, expected: Expected) -> int | None:
    cells = [row for _, row in rows]
    if not body.typed and not body.categories:  # little tells names from values
        unnamed = body.is_prose(cells[first]) or (expected.names and are_positions(expected.names))
        return None if unnamed else first
    best = None
    for i, row in enumerate(cells[: first + _MOST_TITLE_ROWS]):
        aligned = _aligned(row, body.width)
        if aligned is None or (i < first and _is_title(row, body.width)):
            continue
        if not body.is_names(aligned):
            full = sum(map(bool, map(spell, row))) > body.filled / 2 and len(row) == body.width
            if full and (best is not None or not _names_follow(cells, i, first, body)):
                break
        elif best is None or _supersedes(rows[i], rows[best], body):
            best = i
    if best is None and first and not _is_title(cells[first - 1], body.width) and body.is_names(cells[first - 1]):
        return first - 1  # names for another number of columns, which the rows will be held against
    return best


def _names_follow(cells: list[list[Any]], place: int, first: int, body: Body) -> bool:
    """Whether a row of numbers, such as the columns' positions, only stands above the names."""
    below = cells[place + 1 : min(first + _MOST_NUMBER_ROWS + 1, len(cells) - 1)]
    return not body.tally(cells[place])[2] and any(map(body.is_surely_names, below))


def _supersedes(later: Row, earlier: Row, body: Body) -> bool:
    """Of two rows that could be the names, whether the first is only a title or a row of group names."""
    values, words, known = body.tally(later[1])
    if body.is_positions(earlier[1]) and body.is_surely_names(later[1]):
        return True
    if known or (values and later[0] == earlier[0] + 1 and words < 2) or body.is_units(later[1], strictly=True):
        return False
    new, old = (len(set(map(spell, row)) - {""}) for _, row in (later, earlier))
    set_apart = later[0] > earlier[0] + 1 or bool(re.match(r"#|.*:$", spell(earlier[1][0])))
    return new > old or (new == old and (words > 1 or (set_apart and words > 0)))


def _is_title(cells: list[Any], width: int) -> bool:
    """A remark, or a text with nothing beside it even in a table of two columns."""
    return is_remark(cells, width + (width == 2 and bool(spell(cells[0]))))


def without_comment_mark(names: list[Any], width: int) -> list[Any]:
    """NumPy writes its header as a comment."""
    if len(names) == width + 1 and spell(names[0]) == "#":
        return names[1:]
    return [re.sub(r"^# +(?!of )", "", spell(names[0])), *names[1:]]


def _aligned(row: list[Any], width: int) -> list[Any] | None:
    row = without_comment_mark(row, width)
    return row if len(row) >= width and not any(map(spell, row[width:])) else row if len(row) == width - 1 else None
