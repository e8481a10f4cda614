"""Tables that are in memory: any library's data frame as one of pandas, and that as an open table."""

from __future__ import annotations

import os
from typing import Any

import pandas as pd
import pyarrow as pa

from mercer.arguments import UsageError, argument
from mercer.gram.partitions import is_lazy, warn_if_unordered
from mercer.tables.cells import are_positions, default_names, distinct_names
from mercer.tables.formats.base import Source
from mercer.tables.notices import Notes
from mercer.tables.options import Expected, ReadOptions
from mercer.tables.values.parser import Parser


def is_path(data: Any) -> bool:
    """Whether a table is given as a file, and not in memory."""
    return isinstance(data, str | os.PathLike)


def as_pandas(X: Any) -> pd.DataFrame:
    """Arrays and lists of rows get numbered columns."""
    if isinstance(X, pd.DataFrame):
        return X
    if is_lazy(X):  # Narwhals leaves Dask to a plug-in
        warn_if_unordered("X", X)
        return pd.DataFrame(X.compute())
    if isinstance(X, pa.Table | pa.RecordBatch):  # Narwhals takes no batch, and no repeated name
        return X.to_pandas()
    import narwhals

    frame = narwhals.from_native(X, pass_through=True, allow_series=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    return pd.DataFrame(frame.to_pandas() if isinstance(frame, narwhals.DataFrame | narwhals.Series) else X)


def frame_source(frame: pd.DataFrame, options: ReadOptions, expected: Expected | None = None) -> Source:
    """A data frame as an open table. As in Parquet, only a null is missing."""
    of_values = options.of_values()
    for name, value in vars(options).items():
        if value != getattr(of_values, name):
            raise UsageError(f"{argument(name)} says how a file is written, but this table is in memory.")
    notes = Notes()
    names = default_names(frame.shape[1]) if are_positions(frame.columns) else list(map(str, frame.columns))
    cells = frame.set_axis(distinct_names(names, notes), axis=1).reset_index(drop=True)
    declared = dict.fromkeys(cells.select_dtypes("category"), "category")
    parser = Parser(notes, options, expected or Expected(), has_nulls=True)
    return Source("data frame", parser, iter([cells]), declared=declared)
