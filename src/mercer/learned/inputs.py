"""Which way a learned-kernel estimator reads X: as a raw table, as numbers, or as its given kernel does."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import validate_data

from mercer.arguments import argument
from mercer.learned.roles import given_kinds
from mercer.machines.named_kernels import takes_numbers
from mercer.samples import Samples, as_numbers, as_samples
from mercer.tables.cells import default_names
from mercer.tables.encoding.columns import Column
from mercer.tables.encoding.encoder import Encoder, TableEncoder, schema_of
from mercer.tables.encoding.schema import CodedTable, as_cells
from mercer.tables.frames import as_pandas

_MOST_DENSE_COLUMNS, _MOST_DENSE_VALUES = 1000, 1 << 27


def is_tabular(n: int, width: int) -> bool:
    """Whether a sparse matrix is treated as a table, with widths for each column."""
    return width <= _MOST_DENSE_COLUMNS and n * width <= _MOST_DENSE_VALUES


def needs_encoder(X: Any, kernel: Any, given: TableEncoder | None) -> bool:
    """Whether X is a raw table to this kernel. Any other X is taken as it is."""
    if sparse.issparse(X):
        return False
    if given is not None or isinstance(X, CodedTable):
        return True
    if kernel is None:
        return _is_table(X)
    return takes_numbers(kernel) and _is_table(X) and not _is_complete(as_pandas(X))


def _is_table(X: Any) -> bool:
    """Whether X is a data frame, or holds text."""
    if hasattr(X, "columns") or hasattr(X, "collect_schema"):
        return True
    values = as_samples(X)
    return values.dtype.kind in "UT" or (values.dtype == object and any(type(cell) is str for cell in values.flat))


def _is_complete(table: pd.DataFrame) -> bool:
    """Whether every cell is a number."""
    return all(dtype.kind in "biuf" for dtype in table.dtypes) and not table.isna().to_numpy().any()


def as_table(X: Any) -> pd.DataFrame | CodedTable:
    return X if isinstance(X, CodedTable) else as_cells(X)


def fit_encoder(
    X: pd.DataFrame | CodedTable, kernel: Any, given: TableEncoder | None, roles: Mapping[Any, str]
) -> tuple[Encoder, CodedTable]:
    """The encoder for a kernel, and the coded table. A given kernel needs scales; Mercer's own takes the codes.

    The columns' `roles` settle the kinds of those of which the `given` encoder says nothing.
    """
    encoder = TableEncoder() if given is None else clone(given)
    if roles:
        encoder.set_params(kinds={**given_kinds(X, roles), **(encoder.kinds or {})})
    table = encoder._coded(X, roles)
    if kernel is None:
        return table.schema, table
    return encoder.fit(table), table


def validate_numbers(machine: BaseEstimator, X: Any, reset: bool) -> Samples:
    """X as `validate_samples` gives it, but NaN is a missing value."""
    is_one_row = type(X) is np.ndarray and X.shape == (1, getattr(machine, "n_features_in_", 0))
    if is_one_row and X.dtype == np.float64 and not reset and not np.isinf(X).any():
        return X  # scikit-learn's checks outlast the prediction
    X = validate_data(machine, X, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan", reset=reset)
    if not (sparse.issparse(X) and reset):
        return X
    return X.toarray() if is_tabular(*X.shape) else as_numbers(X)


def coded_columns(encoder: Encoder | None, width: int) -> list[Column]:
    """The columns whose codes reach the kernel that Mercer makes, in their order there."""
    schema = schema_of(encoder)
    if schema is None:
        return [{"name": name, "kind": "number"} for name in default_names(width)]
    return schema.numeric + schema.strings


def coded_column(X: Samples, place: int) -> np.ndarray:
    """One numeric column of rows as the kernel takes them."""
    return np.asarray(X.iloc[:, place] if hasattr(X, "iloc") else X[:, place], np.float64)


def times(X: Samples, place: int) -> np.ndarray:
    """Each row's time. One without counts as one of the earliest."""
    values = coded_column(X, place)
    if len(np.unique(values[~np.isnan(values)])) < 2:
        raise ValueError(f"{argument('time')} needs at least two different times, and its column has fewer.")
    return np.where(np.isnan(values), np.nanmin(values), values)
