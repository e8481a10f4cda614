"""Any library's data frame as one of pandas, with its columns' names."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa

from mercer.gram.partitions import is_lazy, warn_if_unordered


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
