"""Which way a learned-kernel estimator reads X: as a raw table, as numbers, or as its given kernel does."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import validate_data

from mercer.machines.named_kernels import takes_numbers
from mercer.samples import Samples, as_numbers, as_samples
from mercer.tables.cells import default_names
from mercer.tables.encoding.coder import TableCoder
from mercer.tables.encoding.columns import Column
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.frames import as_pandas

_MOST_DENSE_COLUMNS, _MOST_DENSE_VALUES = 1000, 1 << 27


def is_tabular(n: int, width: int) -> bool:
    """Whether a sparse matrix is treated as a table, with widths for each column."""
    return width <= _MOST_DENSE_COLUMNS and n * width <= _MOST_DENSE_VALUES


def encoder_for(X: Any, kernel: Any, given: TableEncoder | None) -> TableEncoder | None:
    """Unfitted. None if X is to be taken as it is."""
    if sparse.issparse(X):
        return None
    if kernel is None:
        return TableCoder(**(given or TableEncoder()).get_params()) if given or _is_table(X) else None
    if given is None and takes_numbers(kernel) and _is_table(X) and not _is_complete(as_pandas(X)):
        return TableEncoder()
    return given and clone(given)


def _is_table(X: Any) -> bool:
    """Whether it is a data frame, or holds text."""
    if hasattr(X, "columns") or hasattr(X, "collect_schema"):
        return True
    values = as_samples(X)
    return values.dtype.kind in "UT" or (values.dtype == object and any(type(cell) is str for cell in values.flat))


def _is_complete(table: pd.DataFrame) -> bool:
    return all(dtype.kind in "biuf" for dtype in table.dtypes) and not table.isna().to_numpy().any()


def validate_numbers(machine: BaseEstimator, X: Any, reset: bool) -> Samples:
    """As `validate_samples`, but NaN is a missing value."""
    ready = type(X) is np.ndarray and X.dtype == np.float64 and X.shape == (1, getattr(machine, "n_features_in_", 0))
    if ready and not reset and not np.isinf(X).any():  # scikit-learn's checks outlast the prediction of one row
        return X
    X = validate_data(machine, X, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan", reset=reset)
    if sparse.issparse(X) and reset:
        return X.toarray() if is_tabular(*X.shape) else as_numbers(X)
    return X


def columns_of(encoder: TableEncoder | None, width: int) -> list[Column]:
    """Those that reach the kernel, in their order there."""
    if encoder is None:
        return [{"name": name, "kind": "number"} for name in default_names(width)]
    return encoder._numeric() + encoder._strings()


def by_original_column(encoder: TableEncoder | None, values: np.ndarray) -> np.ndarray:
    """Add up a figure of each encoded column. One that was left out gets 0."""
    if encoder is None:
        return values
    places = {name: place for place, name in enumerate(encoder.kinds_)}
    owners = [places[column["name"]] for column in columns_of(encoder, 0) for _ in encoder._output_names(column)]
    return np.bincount(owners, values, len(places))
