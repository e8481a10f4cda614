"""Rows as a picture sees them: along one or two columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from scipy import sparse

from mercer.samples import as_dense

_SLAB_VALUES = 4_000_000
_MOST_COLUMNS, _MOST_VALUES = 1_000_000, 250_000_000
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def dense_rows(X: Any) -> Any:
    """A small sparse matrix can stand for more zeros than memory holds."""
    if sparse.issparse(X) and (X.shape[-1] > _MOST_COLUMNS or X.shape[0] * X.shape[-1] > _MOST_VALUES):
        raise ValueError(
            f"{X.shape[0]:,} sparse rows of {X.shape[-1]:,} columns are too many to draw: the limits are "
            f"{_MOST_COLUMNS:,} columns and {_MOST_VALUES:,} values. Draw fewer rows, or an embedding."
        )
    return as_dense(X)


class Table:
    """Rows, which a picture follows along some columns while it holds the others at typical values."""

    def __init__(self, X: Any) -> None:
        self.named = isinstance(X, pd.DataFrame)
        self.X = X if self.named else np.asarray(dense_rows(X))
        if self.X.ndim == 0 or self.X.ndim > 2 or not len(self.X):
            raise ValueError(f"X must have one or more rows of columns, but has the shape {self.X.shape}.")
        self.frame = pd.DataFrame(self.X).infer_objects()
        self.numeric = [
            place
            for place, (_, column) in enumerate(self.frame.items())
            if column.dtype.kind in "iufbM" and column.notna().any()
        ]

    def place(self, column: Any) -> int:
        """Integers are positions, and anything else is a data frame's name."""
        names = list(self.frame.columns)
        if not (-len(names) <= int(column) < len(names) if isinstance(column, Integral) else column in names):
            raise ValueError(f"There is no column {column!r} among the {len(names):,} of X.")
        place = int(column) % len(names) if isinstance(column, Integral) else names.index(column)
        if place not in self.numeric:
            raise ValueError(f"The column {column!r} holds no numbers, so it cannot be an axis.")
        return place

    def name(self, place: int) -> str:
        if self.named:
            return str(self.frame.columns[place])
        return "x" if self.frame.shape[1] == 1 else f"x{place + 1}".translate(_SUBSCRIPTS)

    def points(self, places: Sequence[int]) -> np.ndarray:
        """Dates become Matplotlib's count of days."""
        return np.column_stack([_as_numbers(self.frame.iloc[:, place]) for place in places])

    def format_axes(self, ax: Any, places: Sequence[int]) -> None:
        for axis, place in zip((ax.xaxis, ax.yaxis), places, strict=False):
            if self.frame.dtypes.iloc[place].kind == "M":
                axis.set_major_locator(locator := dates.AutoDateLocator())
                axis.set_major_formatter(dates.ConciseDateFormatter(locator))

    def caveat(self, places: Sequence[int]) -> str:
        others = self.frame.shape[1] - len(places)
        return f"A slice, with {others:,} more column{'s' * (others > 1)} held at typical values" if others else ""

    def along(self, places: Sequence[int], points: np.ndarray, function: Callable[[Any], Any]) -> np.ndarray:
        """A function of rows, where those columns take the points' values."""
        typical = [self._typical(place) for place in range(self.frame.shape[1])]
        results = []
        for slab in np.array_split(points, min(len(points) * len(typical) // _SLAB_VALUES + 1, len(points))):
            moving = {place: _like(self.frame.iloc[:, place], slab[:, j]) for j, place in enumerate(places)}
            columns = dict(enumerate(typical)) | moving
            rows = pd.DataFrame(columns).set_axis(self.frame.columns, axis=1)
            results.append(function(rows if self.named else rows.to_numpy()))
        return np.concatenate(results)

    def _typical(self, place: int) -> Any:
        column = self.frame.iloc[:, place].dropna()
        if column.empty:
            return np.nan
        return column.median() if column.dtype.kind in "iufM" else column.value_counts().index[0]


def _as_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        return dates.date2num(column.to_numpy("datetime64[us]"))
    return column.to_numpy(np.float64, na_value=np.nan)


def _like(column: pd.Series, numbers: np.ndarray) -> Any:
    """The inverse of `_as_numbers`."""
    if column.dtype.kind != "M":
        return numbers
    return pd.to_datetime(numbers, unit="D", origin=dates.get_epoch(), utc=True).tz_convert(column.dt.tz)
