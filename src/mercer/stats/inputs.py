"""Users' samples for a test: checked, and for two samples joined into one."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mercer.graphs import is_networkx
from mercer.kernels import Kernel
from mercer.samples import Samples, as_samples, joined
from mercer.tables.cells import distinct_names, spelled
from mercer.tables.encoding.kinds import IDENTIFIER, judge
from mercer.tables.matching import common_columns
from mercer.tables.notices import Notes, counted, listed


def checked_samples(given: Any, name: str) -> Samples:
    """The samples of the argument with that name, of which there must be at least two."""
    if is_networkx(given):
        raise ValueError(f"{name} must be a list of graphs, but is one graph.")
    X = given.to_numpy() if isinstance(given, pd.Series) and given.dtype.kind == "M" else as_samples(given)
    if not X.ndim:
        raise ValueError(f"{name} must be an array, a table or a list of samples, but is {given!r:.60}.")
    if X.shape[0] < 2:
        raise ValueError(f"{name} has {counted(X.shape[0], 'row')}, but a test needs at least two.")
    if X.shape[1:] == (0,):
        raise ValueError(f"{name} has no columns.")
    if isinstance(X, pd.DataFrame) and X.columns.has_duplicates:
        return X.set_axis(distinct_names(list(map(str, X.columns)), Notes()), axis=1)
    return X


def pooled(X: Samples, Y: Samples, kernel: Any) -> Samples:
    """The rows of X and then those of Y. Of tables, the columns that both have."""
    if isinstance(X, pd.DataFrame) or isinstance(Y, pd.DataFrame):
        notes = Notes()
        X, Y = (side if isinstance(side, pd.DataFrame) else pd.DataFrame(_columns(side)) for side in (X, Y))
        names = common_columns(X.columns, Y.columns, notes)
        X, Y = X[list(names)], Y[list(names.values())].set_axis(list(names), axis=1)
        if kernel is None:
            kept = without_identifiers(X, Y, notes)
            X, Y = X[kept], Y[kept]
        notes.warn()
        singles = {name: np.float32 for name in X if _mix_precisions(X[name], Y[name])}
        return joined(X.astype(singles), Y.astype(singles))
    if _mix_precisions(X, Y):
        X, Y = X.astype(np.float32), Y.astype(np.float32)
    takes_series = isinstance(kernel, Kernel) and any(part._takes_series for part in kernel._walk())
    if _is_table(X) and _is_table(Y) and X.shape[1:] != Y.shape[1:] and not takes_series:
        X, Y = _columns(X), _columns(Y)
        if X.shape[1] != Y.shape[1]:
            raise ValueError(f"X has {counted(X.shape[1], 'column')} and Y has {Y.shape[1]}, but they must be alike.")
    if sparse.issparse(Y):
        X = sparse.csr_array(X)
    elif not sparse.issparse(X) and (X.dtype.kind in "US") != (Y.dtype.kind in "US"):
        X = X.astype(object)  # NumPy would turn numbers into strings
    return joined(X, Y)


def without_identifiers(first: pd.DataFrame, second: pd.DataFrame, notes: Notes, keep: Any = ()) -> list[Any]:
    """The names of two tables' columns, but for those that identify the rows of each: those tell of no drift.

    The columns in `keep` stay whatever they hold, and so do all if none would be left.
    """

    def identifies(column: pd.Series) -> bool:
        if column.dtype.kind == "M":
            return False
        values = column.astype(np.float64) if column.dtype.kind in "iuf" else pd.Series(spelled(column), dtype=object)
        return judge(str(column.name), values, False).reason == IDENTIFIER

    identifiers = [name for name in first if name not in keep and identifies(first[name]) and identifies(second[name])]
    if len(identifiers) in (0, first.shape[1]):
        return list(first)
    notes.add(f"left out: {listed(identifiers)} as {IDENTIFIER}")
    return [name for name in first if name not in identifiers]


def _mix_precisions(first: Any, second: Any) -> bool:
    """Whether one is in float32 and the other in float64, so that tied values would differ by their rounding."""
    return {first.dtype, second.dtype} == {np.dtype(np.float32), np.dtype(np.float64)}


def _is_table(X: Samples) -> bool:
    """Whether it is a column or a table of plain values, and not a list of objects such as series."""
    return X.ndim <= 2 and X.dtype != np.dtype(object)


def _columns(X: Samples) -> Samples:
    return X[:, None] if X.ndim == 1 else X
