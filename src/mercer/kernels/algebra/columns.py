"""A kernel on some of a table's columns."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from mercer.backends.cpu.points import Points
from mercer.checks import refuse
from mercer.kernels.algebra.wrappers import Wrapper
from mercer.kernels.base import ATOM, Kernel, literal
from mercer.samples import Samples, as_dense

_SHOWN = 20


class OnColumns(Wrapper):
    """k(x[columns], z[columns]). Integers are positions, and strings are the names of a data frame's columns."""

    _own = ("columns",)

    def __init__(self, kernel: Kernel, columns: Any) -> None:
        super().__init__(kernel)
        self.columns = _as_columns(columns)

    @property
    def _numeric(self) -> bool:
        return False  # the other columns may hold anything

    def _set(self, name: str, value: Any) -> None:
        super()._set(name, _as_columns(value) if name == "columns" else value)

    def _resolved(self, X: Samples) -> Kernel:
        resolved = copy.copy(self)
        resolved.kernel = self.kernel._resolved(self._select(X))
        return resolved

    def _prepare(self, X: Samples, like: Any = None) -> Points:
        return self.kernel._prepare(self._select(X), like)

    def _select(self, X: Samples) -> Samples:
        """The columns as a table. A lone column that is not for numbers comes as a sequence of its values."""
        positions = self._positions(X)
        chosen = X.iloc[:, positions] if hasattr(X, "iloc") else X[:, positions]
        if isinstance(self.columns, list) or self.kernel._numeric:
            return chosen
        return np.asarray(as_dense(chosen))[:, 0]

    def _positions(self, X: Samples) -> list[int]:
        if X.ndim != 2:
            raise ValueError(f".on({self.columns!r}) needs a table with columns, but the input is {X.ndim}D.")
        wanted = self.columns if isinstance(self.columns, list) else [self.columns]
        return [_position(X, column) for column in wanted]

    def _written(self, python: bool) -> str:
        return f"{self.kernel._operand(python, ATOM)}.on({literal(self.columns)})"


def _as_columns(given: Any) -> Any:
    """A plain position or name, or a list of them."""
    columns = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(columns, slice):
        bounds = columns.start or 0, columns.stop
        if all(isinstance(bound, int | np.integer) and bound >= 0 for bound in bounds):
            columns = range(*bounds, columns.step or 1)
    if type(columns) in (int, str):
        return columns
    if isinstance(columns, Iterable) and not isinstance(columns, set | frozenset):
        columns = [column.item() if isinstance(column, np.generic) else column for column in columns]
        if all(type(column) is bool for column in columns):
            columns = np.flatnonzero(columns).tolist()
        if columns and all(type(column) in (int, str) for column in columns):
            return columns
    raise refuse("columns", given, "a position or a name, a list of them, a mask, or a slice such as slice(2, 5)")


def _position(X: Samples, column: int | str) -> int:
    if isinstance(column, int):
        if not -X.shape[1] <= column < X.shape[1]:
            raise ValueError(f"The kernel asks for column {column}, but the data has {X.shape[1]}, counted from 0.")
        return column % X.shape[1]
    if not hasattr(X, "columns"):
        raise ValueError(
            f"The kernel asks for the column {column!r}, but the data has no column names. "
            "Pass a data frame, or give positions."
        )
    if column not in X.columns:
        names = ", ".join(map(repr, X.columns[:_SHOWN])) + ", …" * (X.shape[1] > _SHOWN)
        raise ValueError(f"The kernel asks for the column {column!r}, but the data has only {names}.")
    position = X.columns.get_loc(column)
    if not isinstance(position, int):
        raise ValueError(f"The data has several columns named {column!r}. Rename them, or give positions.")
    return position
