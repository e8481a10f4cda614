"""From a sheet's or text file's rows to batches of named columns."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, groupby, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mercer.arguments import argument
from mercer.tables.cells import default_names, distinct, distinct_names, spell
from mercer.tables.data_rows import data_rows, is_blank, note_skipped, note_titles, noting_gaps
from mercer.tables.header import find_start, without_comment_mark
from mercer.tables.line_splitting import MAX_COLUMNS, Row, Run
from mercer.tables.notices import Notes
from mercer.tables.options import Expected, ReadOptions

BATCH_CELLS = 500_000
_SAMPLE = 300
_TEXT = {pa.large_string(): pd.StringDtype("pyarrow")}  # a fifth of the memory of Python's strings


def batch_rows(width: int) -> int:
    return max(BATCH_CELLS // max(width, 1), 10)


def batches(
    rows: Iterator[Row | Run], options: ReadOptions, expected: Expected, notes: Notes, whole: bool, *, text: bool
) -> Iterator[pd.DataFrame]:
    """Frames of cells, indexed by line number. `text` says that every cell is a string."""
    head, rows = _head(rows, notes)
    if not head and options.skip_rows:
        raise notes.error(f"no rows are left after {argument('skip_rows', options.skip_rows)}")
    if not head:
        raise notes.error("the file is empty")
    start = find_start(head, options.header, expected)
    note_titles(head[: start.data if start.header is None else start.header], start.header is not None, notes)
    names: list[Any] | None = None
    width = start.width
    if start.header is not None:
        note_skipped(head[start.header + 1 : start.data], "as a row of units", notes)
        names, width = _aligned_names(head[start.header][1], width, head[start.data :])
    else:
        cure = f"if it holds the names, give {argument('header', True)}"
        notes.add(f"the first row is read as data, not as names; {cure}")
    if start.doubtful:
        cure = f"if it is data, give {argument('header', False)}"
        notes.add(f"the first row is read as names, though it resembles the rows below; {cure}")
    header = None if start.header is None else head[start.header][1]
    body = data_rows(chain(head[start.data :], rows), width, header, head, expected, notes)
    body = noting_gaps(body, notes) if width == 1 else body
    columns: dict[int, str] = {}
    for cells in (_text_frames if text else _object_frames)(body, None if whole else batch_rows(width)):
        columns = columns or _columns(names, cells, expected, notes)
        yield cells.iloc[:, list(columns)].set_axis(list(columns.values()), axis=1)
    if not columns:
        cure = f"if that row is data, give {argument('header', False)}"
        raise notes.error(f"there are no data rows below the names; {cure}", head[-1][0])


def _head(items: Iterator[Row | Run], notes: Notes) -> tuple[list[Row], Iterator[Row | Run]]:
    """The first rows that are not blank, and all after them."""
    head: list[Row] = []
    for item in items:
        for place, (line, cells) in enumerate(_few_at_a_time(item) if isinstance(item, Run) else [item], 1):
            if len(cells) > MAX_COLUMNS:
                raise notes.error(f"there are more columns than the limit of {MAX_COLUMNS:,}", line)
            if not is_blank(cells):
                head.append((line, cells))
            if len(head) == _SAMPLE:
                return head, chain([item.part(place)], items) if isinstance(item, Run) else items
    return head, items


def _few_at_a_time(run: Run) -> Iterator[Row]:
    for start in range(0, len(run.table), _SAMPLE):
        yield from run.part(start, _SAMPLE).rows()


def _object_frames(rows: Iterator[Any], size: int | None) -> Iterator[pd.DataFrame]:
    while batch := list(islice(rows, size)):
        yield pd.DataFrame(np.array([cells for _, cells in batch], object), [line for line, _ in batch], dtype=object)


def _text_frames(items: Iterator[Row | Run], size: int | None) -> Iterator[pd.DataFrame]:
    """Frames of at least `size` rows, but for the last."""
    pieces, count = [], 0
    for piece in _pieces(items, size):
        pieces.append(piece)
        count += len(piece[0])
        if size and count >= size:
            yield _joined(pieces)
            pieces, count = [], 0
    if pieces:
        yield _joined(pieces)


def _pieces(items: Iterator[Any], size: int | None) -> Iterator[tuple[np.ndarray, pa.Table]]:
    """Line numbers, and the rows on those lines."""
    for are_runs, group in groupby(items, lambda item: isinstance(item, Run)):
        if are_runs:
            yield from ((np.arange(run.line, run.line + len(run.table)), run.table) for run in group)
            continue
        for first in group:
            rows = [first, *islice(group, (size or max(batch_rows(len(first[1])), _SAMPLE)) - 1)]  # noqa: B031
            columns = [pa.array(column, pa.large_string()) for column in zip(*(row for _, row in rows), strict=True)]
            yield np.array([line for line, _ in rows]), pa.table(columns, list(map(str, range(len(columns)))))


def _joined(pieces: list[tuple[np.ndarray, pa.Table]]) -> pd.DataFrame:
    lines, tables = zip(*pieces, strict=True)
    return pa.concat_tables(tables).to_pandas(types_mapper=_TEXT.get).set_axis(np.concatenate(lines))


def _aligned_names(names: list[Any], width: int, rows: list[Row]) -> tuple[list[Any], int]:
    names = without_comment_mark(names, width)
    if len(names) == width - 1 and rows:
        if not any(spell(cells[-1]) for _, cells in rows if len(cells) == width):
            return [*names, ""], width
        firsts = [spell(cells[0]) for _, cells in rows]
        if len(set(firsts)) == len(firsts) > 2 and all(len(cells) == width for _, cells in rows):
            return ["", *names], width  # R writes row names without a name above them
    return (names[:width], width) if len(names) > width and not any(map(spell, names[width:])) else (names, len(names))


def _columns(names: list[Any] | None, cells: pd.DataFrame, expected: Expected, notes: Notes) -> dict[int, str]:
    """The columns by position, with distinct names. Empty ones without a name are only margins."""
    width = cells.shape[1]
    used = [j for j in range(width) if (names and spell(names[j])) or _is_filled(cells.iloc[:, j])]
    if names is None:
        # Without names a column is known by its position, so an empty one that a model counts on must stay.
        exact = expected.names and width in (len(expected.names), len(expected.kinds))
        kept = range(width) if exact else range(used[0], used[-1] + 1) if used else range(width)
        return dict(zip(kept, default_names(len(kept)), strict=True))
    titles = [" ".join(spell(names[j]).split()) or f"unnamed{k + 1}" for k, j in enumerate(used)]
    return dict(zip(used, distinct_names(titles, notes), strict=True))


def _is_filled(column: pd.Series) -> bool:
    return bool(spell(column.iloc[0])) or any(map(spell, distinct(column)[1]))
