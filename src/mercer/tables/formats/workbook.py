"""Spreadsheets: xlsx, and also xls, xlsb and ods."""

from __future__ import annotations

import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from xml.etree.ElementTree import ParseError

from mercer.arguments import argument
from mercer.files import DataError
from mercer.runtime import memory
from mercer.tables.batching import batches
from mercer.tables.cells import name_key
from mercer.tables.formats.base import Input, Source
from mercer.tables.formats.sheet_xml import Scan, scan, sheet_parts
from mercer.tables.notices import Notes, counted, listed, shown
from mercer.tables.options import Expected

MAX_UNPACKED = 2 << 30  # bytes
MAX_SHEET_CELLS = 100_000_000  # calamine's own limit
_CELL_BYTES = 64  # in calamine's grid and in Python's lists, empty or not
_ZIP = b"PK\x03\x04"
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, ParseError, EOFError, LookupError, RuntimeError, OSError)


def recognises(file: Input) -> bool:
    return file.head.startswith((_ZIP, b"\xd0\xcf\x11\xe0"))


def read(file: Input) -> Source:
    notes, options = file.notes, file.options
    notes.unit = "row"
    grids, scans = _sheets(file.content(), options.sheet, notes)
    name = _choose(grids, file.expected)
    if others := [other for other, grid in grids.items() if grid and other != name]:
        notes.add(f"sheet {shown(name)} is read, and not {listed(others)}; {argument('sheet')} chooses another")
    if errors := scans.get(name, Scan()).errors:
        more = f", as do the errors in {counted(len(errors) - 1, 'other cell')}" if len(errors) > 1 else ""
        notes.add(f"{shown(errors[0][1])} in cell {errors[0][0]} counts as missing{more}")
    rows = ((n, [_cell(value) for value in row]) for n, row in enumerate(grids[name], 1) if n > options.skip_rows)
    frames = batches(rows, options, file.expected, notes, file.whole, text=False)
    return Source(f"sheet {shown(name)}", file.parser("\t"), frames)


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist())


@contextmanager
def zip_errors(notes: Notes) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except (*_DAMAGE, ValueError) as error:
        raise notes.error(f"the workbook or zip archive is damaged or cut short ({error})") from None


def _sheets(content: bytes, sheet: str | int | None, notes: Notes) -> tuple[dict[str, list[Any]], dict[str, Scan]]:
    """The rows of the sheet that is asked for, or else of all visible ones."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with zip_errors(notes):
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(_ZIP) else None
    if archive and sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
        raise notes.error(f"the workbook unpacks to more than the limit of {MAX_UNPACKED >> 30} GiB. Save it as CSV")
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        names = [entry.name for entry in sheets]
        visible = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible]
        wanted = (visible or names) if sheet is None else _named(sheet, names)
        scans = _scans(archive, wanted, notes) if archive else {}
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in wanted
        }
    except (KeyboardInterrupt, MemoryError, DataError):
        raise
    except BaseException as error:  # a panic in the reader is no Exception
        raise notes.error(f"the workbook is damaged or protected by a password ({error})") from None
    if not grids:
        raise notes.error(f"there is no sheet {shown(sheet)}. The sheets are {listed(names, 20)}")
    return grids, scans


def _scans(archive: zipfile.ZipFile, wanted: list[str], notes: Notes) -> dict[str, Scan]:
    """Refuses what would not fit in memory. A sheet is held as a full rectangle, however empty it is."""
    scans = {name: scan(archive, part) for name, part in sheet_parts(archive).items() if name in wanted}
    most = min(MAX_SHEET_CELLS, int(memory.limit()) // _CELL_BYTES)
    for name, found in scans.items():
        if found.rows * found.columns > most:
            cause = f"sheet {shown(name)} reaches to cell {found.last_column}{found.rows}, beyond the limit"
            raise notes.error(f"{cause} of {most:,} cells. Delete the far cells, or save it as CSV")
    return scans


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
