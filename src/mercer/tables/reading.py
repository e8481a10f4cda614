"""Whole tables, as data frames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mercer.files import PathLike
from mercer.libsvm.data import LibsvmData, arrange
from mercer.tables.cells import spell
from mercer.tables.formats.base import MAX_DENSE_CELLS
from mercer.tables.notices import Notes
from mercer.tables.options import ReadOptions
from mercer.tables.source import Source, open_table
from mercer.tables.values.codes import find_code

LIBSVM_LABEL = "label"


def read_table(
    path: PathLike,
    *,
    format: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    date_order: str | None = None,
    date_format: str | None = None,
    missing: Sequence[str] | None = None,
    labels: PathLike | None = None,
) -> pd.DataFrame:
    """Read CSV or one of its relatives, a workbook, Parquet, ARFF, LIBSVM data, FASTA or FASTQ; "-" is standard input.

    Each column comes back as numbers, dates or text. What is not given is found out from the content. Whatever is
    skipped or assumed is reported in a warning, and what cannot be settled is a ValueError with the line and the cause.

    Parameters
    ----------
    path : str or path-like
        A file, which may be compressed with gzip, bzip2, xz or zip, or a folder of Parquet part files, or of files
        of sequences, whose names are then their `label`.
    format : {"csv", "xlsx", "parquet", "arff", "libsvm", "fasta", "fastq"}, optional
        The format, if the content misleads. "xlsx" stands for xls, xlsb and ods too.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1.
    separator : str, optional
        One character, or "tab", "space" (any run of blanks) or "none".
    decimal : {".", ","}, optional
        The decimal mark, by which a cell like 1.234 or 1,234 is read.
    encoding : str, optional
        The text's encoding, such as "cp1251". UTF-8, UTF-16 and UTF-32 need not be named. Any other is guessed, with
        a warning that names the guess.
    header : bool, optional
        Whether there is a row of names. Without one the columns are column1, column2, and so on.
    skip_rows : int, default=0
        Lines to pass over at the start.
    date_order : {"dmy", "mdy"}, optional
        The order by which a cell like 01/02/2024 is read.
    date_format : str, optional
        Another spelling of dates, as `datetime.strptime` takes it, such as "%Y%m". It is for each column that it fits.
    missing : list of str, optional
        The texts that mean "no value", in place of ?, NA, NULL and codes like -999. An empty cell always does.
    labels : str or path-like, optional
        For FASTA or FASTQ, a table whose columns are joined to the records by their identifiers.

    Returns
    -------
    DataFrame
        Whole numbers without gaps are integers. Columns without names are column1, column2, and so on.

    Raises
    ------
    DataError
        A ValueError that names the file, the line and the cause.

    Examples
    --------
    >>> from pathlib import Path
    >>> from mercer.io import read_table
    >>> _ = Path("orders.csv").write_text("Day;Town;Weight\\n14.03.2024;Graz;1,5\\n15.03.2024;Linz;?\\n")
    >>> read_table("orders.csv")
             Day  Town  Weight
    0 2024-03-14  Graz     1.5
    1 2024-03-15  Linz     NaN
    """
    options = ReadOptions(
        format, sheet, separator, decimal, encoding, header, skip_rows, date_order, missing, labels, date_format
    )
    with open_table(path, options, whole=True) as source:
        if source.blocks is not None:
            frame = libsvm_frame(arrange(list(source.blocks), path), source.notes)
        else:
            (cells,) = source.frames
            frame = _finished(typed_frame(source, cells, {}), cells, source)
            source.parser.note_unused_date_format()
    source.notes.warn()
    return frame.reset_index(drop=True)


def typed_frame(source: Source, cells: pd.DataFrame, kinds: Mapping[str, str]) -> pd.DataFrame:
    """The cells as numbers, dates and text. The kinds given come before those that the file declares."""
    kinds = source.declared | dict(kinds)
    columns = {name: source.parser.column(cells, name, kinds.get(name)) for name in cells}
    frame = pd.DataFrame(columns, index=cells.index, copy=False)
    return frame.astype({name: "category" for name in cells if kinds.get(name) == "category"})


def without_code(column: pd.Series, source: Source) -> np.ndarray:
    """A column's numbers, with NaN for a code like −999."""
    values = column.to_numpy(np.float64)
    code = find_code(values, column.name, source.parser.options.missing, source.notes)
    return values if code is None else np.where(values == code, np.nan, values)


def _finished(frame: pd.DataFrame, cells: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Codes become gaps, and whole numbers integers."""
    columns: dict[str, Any] = {}
    for name, column in frame.items():
        if column.dtype == np.float64:
            column = _with_every_digit(without_code(column, source), cells[name])
        columns[name] = cells[name] if cells[name].dtype.kind in "iu" and column.dtype.kind == "O" else column
    return pd.DataFrame(columns, frame.index, copy=False)


def _with_every_digit(values: np.ndarray, cells: pd.Series) -> Any:
    if not (np.abs(values) >= 2**53).any():
        return values.astype(np.int64) if (values == np.round(values)).all() else values
    try:
        exact = [None if gap else int(spell(cell)) for cell, gap in zip(cells, np.isnan(values), strict=True)]
    except ValueError:
        return values
    known = [number for number in exact if number is not None]
    is_unsigned = min(known) >= 0 and 2**63 <= max(known) < 2**64  # which pandas 2 does not infer
    integers = pd.array(exact, dtype="UInt64" if is_unsigned else None)
    return integers if integers.isna().any() or integers.dtype.kind == "O" else np.asarray(integers)


def libsvm_frame(data: LibsvmData, notes: Notes) -> pd.DataFrame:
    """A column for each index, named by it, and then the labels."""
    n, width = data.X.shape
    if n * width > MAX_DENSE_CELLS:
        raise notes.error(f"{n:,} × {width:,} values are too many for a data frame. Use mercer.io.read_libsvm")
    frame = pd.DataFrame(data.X.toarray(), columns=[str(data.base + j) for j in range(width)])
    whole = (np.abs(data.y) < 2**53).all() and (data.y == np.round(data.y)).all()
    frame[LIBSVM_LABEL] = data.y.astype(np.int64) if whole else data.y
    return frame
