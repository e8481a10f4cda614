"""Parquet files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mercer.tables.cells import spell
from mercer.tables.layout import BATCH_CELLS, distinct_names
from mercer.tables.options import Notes


def parquet_batches(source: Any, notes: Notes, whole: bool) -> Iterator[pd.DataFrame]:
    """Frames indexed by row number. `source` is a file that can seek, or the content."""
    first = 1
    try:
        file = pq.ParquetFile(pa.BufferReader(source) if isinstance(source, bytes) else source)
        stored = file.schema_arrow.names
        kept = [j for j, name in enumerate(stored) if not name.startswith("__index_level_")]
        names = distinct_names([spell(stored[j]) or f"unnamed{j + 1}" for j in kept], notes)
        for batch in [file.read()] if whole else file.iter_batches(max(BATCH_CELLS // max(len(stored), 1), 10)):
            if batch.num_rows and names:
                frame = pd.DataFrame({name: _column(batch.column(j)) for name, j in zip(names, kept, strict=True)})
                yield frame.set_axis(pd.RangeIndex(first, first + len(frame)))
                first += len(frame)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise notes.error(f"the Parquet data is damaged or cut short ({error})") from None
    if first == 1:
        raise notes.error("the file has no data rows")


def _column(column: Any) -> pd.Series:
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    elif pa.types.is_binary(column.type) or pa.types.is_time(column.type):
        column = column.cast(pa.string())
    series = column.to_pandas(date_as_object=False, integer_object_nulls=True)
    return series.dt.total_seconds() / 3600 if pa.types.is_duration(column.type) else series
