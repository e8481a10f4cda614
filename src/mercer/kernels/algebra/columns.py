"""A kernel on some of a table's columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mercer.checks import refuse
from mercer.formula.expression import Node
from mercer.formula.leaves import through
from mercer.formula.views import Columns
from mercer.kernels.algebra.wrappers import Wrapper
from mercer.kernels.base import ATOM, Kernel, literal
from mercer.samples import Samples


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

    @property
    def _selection(self) -> Columns:
        """A lone column that is not for numbers comes as a sequence of its values."""
        return Columns(self.columns, as_sequence=not (isinstance(self.columns, list) or self.kernel._numeric))

    def _each(self, X: Samples, change: Callable[[Kernel, Samples], Kernel]) -> Kernel:
        return super()._each(self._selection(X)[0], change)

    def _formula(self) -> Node:
        return through(self.kernel._formula(), self._selection)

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
