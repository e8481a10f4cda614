"""Spreadsheets: xlsx, and also xls, xlsb and ods."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from mercer.tables.cells import name_key
from mercer.tables.delimited import Row
from mercer.tables.options import Expected, Notes, listed, shown

MAX_UNPACKED = 2 << 30  # bytes
MAX_SHEET_CELLS = 200_000_000


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist())


def check_workbook(archive: zipfile.ZipFile, notes: Notes) -> None:
    """Refuse what would not fit in memory. A sheet is held as a full rectangle, however empty it is."""
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
        raise notes.error(f"the workbook unpacks to more than the limit of {MAX_UNPACKED >> 30} GiB. Save it as CSV")
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            with archive.open(name) as sheet:
                extent = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
            width = sum((letter - 64) * 26**i for i, letter in enumerate(extent[1][::-1])) if extent else 0
            if extent and width * int(extent[2]) > MAX_SHEET_CELLS:
                cause = f"a sheet reaches to cell {(extent[1] + extent[2]).decode()}, beyond the limit"
                raise notes.error(f"{cause} of {MAX_SHEET_CELLS:,} cells. Delete the far cells, or save it as CSV")


def sheet_rows(content: bytes, sheet: str | int | None, expected: Expected, notes: Notes) -> tuple[str, Iterator[Row]]:
    """The sheet's name and its rows, numbered as the spreadsheet numbers them."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        names = [entry.name for entry in sheets]
        visible = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible]
        wanted = (visible or names) if sheet is None else _named(sheet, names)
        grids = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in wanted}
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # a panic in the reader is no Exception
        raise notes.error(f"the workbook is damaged or protected by a password ({error})") from None
    if not grids:
        raise notes.error(f"there is no sheet {shown(sheet)}. The sheets are {listed(names, 20)}")
    name = _choose(grids, expected)
    if others := [other for other, grid in grids.items() if grid and other != name]:
        notes.add(f"sheet {shown(name)} is read, and not {listed(others)}; --sheet chooses another")
    return name, ((number, [_cell(value) for value in row]) for number, row in enumerate(grids[name], 1))


def _named(sheet: str | int, names: list[str]) -> list[str]:
    by_name = [name for name in names if isinstance(sheet, str) and name_key(name) == name_key(sheet)]
    return by_name[:1] or [name for position, name in enumerate(names, 1) if str(position) == str(sheet)]


def _choose(grids: dict[str, list[list[Any]]], expected: Expected) -> str:
    """The first sheet with the columns that a model needs, or else the first that is more than a few notes."""
    keys = set(map(name_key, expected.kinds))
    for name, grid in grids.items():
        if keys and any(keys <= set(map(name_key, row)) for row in grid[:20]):
            return name
    filled = {name: [sum(cell != "" for cell in row) for row in grid] for name, grid in grids.items()}
    sizes = {name: sum(n for n in counts if n > 1) + sum(counts) / 100 for name, counts in filled.items()}
    return next(name for name, size in sizes.items() if size >= max(sizes.values()) / 10)


def _cell(value: Any) -> Any:
    """Numbers stay numbers, so that no doubt about their decimal mark arises. All else becomes text."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta):
        return value.total_seconds() / 3600
    return value if isinstance(value, str | int | float) else str(value)
