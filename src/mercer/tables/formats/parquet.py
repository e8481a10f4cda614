"""Parquet: a file, or a folder of part files as Spark and Dask write them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mercer.tables.batching import batch_rows
from mercer.tables.cells import distinct_names, spell
from mercer.tables.formats.base import Input, Source
from mercer.tables.notices import listed, shown

_INT96_UNIT = "us"  # nanoseconds would wrap around outside the years 1677 to 2262
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def recognises(file: Input) -> bool:
    return file.head.startswith(b"PAR1\x15") or _is_folder(file)


def read(file: Input) -> Source:
    file.notes.unit = "row"
    return Source("Parquet", file.parser(has_nulls=True), _frames(file))


def _is_folder(file: Input) -> bool:
    return file.on_disk is not None and os.path.isdir(file.on_disk)


def _frames(file: Input) -> Iterator[pd.DataFrame]:
    first, notes = 1, file.notes
    names: dict[int, str] = {}
    try:
        for table in _folder_tables(file) if _is_folder(file) else _file_tables(file):
            if not table.num_rows:
                continue
            columns = _with_periods(list(map(_column, table.columns)), table.schema)
            names = names or _usable(table.schema.names, columns, file)
            if spoilt := [name for j, name in names.items() if columns[j] is None]:
                raise notes.error(f"column {shown(spoilt[0])} began as text, but holds other bytes from here on", first)
            frame = pd.DataFrame({name: columns[j] for j, name in names.items()}, copy=False)
            yield frame.set_axis(pd.RangeIndex(first, first + len(frame)))
            first += len(frame)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise notes.error(f"the Parquet data is damaged or cut short ({error})") from None
    if first == 1:
        raise notes.error("the file has no data rows")


def _file_tables(file: Input) -> Iterable[Any]:
    import pyarrow.parquet as pq

    content = file.rest if file.on_disk else pa.BufferReader(file.content())
    reader = pq.ParquetFile(content, coerce_int96_timestamp_unit=_INT96_UNIT)
    return [reader.read()] if file.whole else reader.iter_batches(batch_rows(len(reader.schema_arrow)))


def _folder_tables(file: Input) -> Iterable[Any]:
    """Parts go in the order of their numbers, and may differ in their columns. Folders like year=2024 add one."""
    import pyarrow.dataset as ds

    folder = Path(file.on_disk or "").absolute()
    parts = []
    for path in folder.rglob("*"):
        if path.is_file() and not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts):
            with path.open("rb") as stream:
                if stream.read(4) != b"PAR1":
                    cause = f"a folder must hold only the parts of a Parquet table, and this has {shown(path.name)}"
                    raise file.notes.error(f"{cause}. Name one file")
            parts.append(path.as_posix())
    if not parts:
        raise file.notes.error("this is a folder, and holds no Parquet files")
    parts.sort(key=lambda part: re.sub(r"\d+", lambda number: number[0].zfill(20), part))
    form = ds.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
    where = {"format": form, "partitioning": "hive", "partition_base_dir": folder.as_posix()}
    dataset = ds.dataset(parts, **where)
    schemas = [*(part.physical_schema for part in dataset.get_fragments()), dataset.schema]
    try:
        dataset = ds.dataset(parts, pa.unify_schemas(schemas, promote_options="permissive"), **where)
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise file.notes.error(f"the parts do not make one table ({error})") from None
    return [dataset.to_table()] if file.whole else dataset.to_batches(batch_size=batch_rows(len(dataset.schema)))


def _usable(stored: list[str], columns: list[pd.Series | None], file: Input) -> dict[int, str]:
    """The names of the columns that are read, by position."""
    named = {j: spell(name) or f"unnamed{j + 1}" for j, name in enumerate(stored) if not _INDEX.fullmatch(name)}
    kept = [j for j in named if columns[j] is not None]
    if not kept:
        raise file.notes.error("no column holds numbers, dates or text")
    if others := [name for j, name in named.items() if columns[j] is None]:
        file.notes.add(f"left out: {listed(others)} as bytes, lists or records")
    return dict(zip(kept, distinct_names([named[j] for j in kept], file.notes), strict=True))


def _with_periods(columns: list[pd.Series | None], schema: Any) -> list[pd.Series | None]:
    """pandas stores its periods as counts, and names their length in the file's metadata."""
    types = {entry["field_name"]: entry["numpy_type"] for entry in (schema.pandas_metadata or {}).get("columns", ())}
    for place, name in enumerate(schema.names):
        counts = columns[place]
        if counts is not None and (period := re.fullmatch(r"period\[(.+)\]", str(types.get(name)))):
            ordinals = counts.astype("Int64").to_numpy("int64", na_value=pd.NaT.value)
            columns[place] = pd.Series(pd.PeriodIndex.from_ordinals(ordinals, freq=period[1]))
    return columns


def _column(column: Any) -> pd.Series | None:
    """None if its values are not single numbers, dates or texts."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return pd.Series(list(map(spell, column.to_pylist())), dtype=object)
        return _column(column.cast(kind.storage_type))
    if pa.types.is_nested(kind):
        return None
    if "binary" in str(kind):
        return _text(column)
    if pa.types.is_decimal(kind):  # by way of text, which is rounded correctly, or else kept whole
        column = column.cast(pa.string())
        column = column.cast(pa.float64()) if kind.scale else column
    elif pa.types.is_time(kind):
        column = column.cast(pa.string())
    series = column.to_pandas(date_as_object=False, integer_object_nulls=True)
    return series.dt.total_seconds() / 3600 if pa.types.is_duration(kind) else series


def _text(column: Any) -> pd.Series | None:
    """Older writers store text as bytes, without saying so."""
    try:
        column = column.cast(pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:
        return None
    return None if pc.any(pc.match_substring_regex(column, r"[\x00-\x08]")).as_py() else column.to_pandas()
