"""What a leaf compares: the samples, after a chain of transforms such as taking columns or counting words."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from mercer.samples import Samples, as_dense, as_numbers

_SHOWN = 20  # column names in an error


class Transform(ABC):
    """Equal transforms give equal rows, which lets leaves be shared."""

    widens: ClassVar[bool] = False
    """Whether new samples may give further columns, in which the training rows are 0."""
    dense: ClassVar[bool] = False
    """Whether its rows are best held whole, however many zeros they have."""

    @abstractmethod
    def __call__(self, X: Samples, known: Any = None) -> tuple[Samples, Any]:
        """The rows, and what later samples must share with these, such as a vocabulary. That comes back as `known`."""


View = tuple[Transform, ...]


def seen(view: View, X: Samples, known: Sequence[Any] | None = None) -> tuple[Samples, list[Any]]:
    """The rows that a view makes of X, and what each of its transforms knows."""
    learned = []
    for position, transform in enumerate(view):
        X, state = transform(X, None if known is None else known[position])
        learned.append(state)
    return X, learned


@dataclass(frozen=True)
class Columns(Transform):
    """Integers are positions, and strings are the names of a data frame's columns."""

    columns: int | str | list[Any]
    as_sequence: bool = False
    """Whether a lone column comes as a sequence of its values, not as a table."""

    def __call__(self, X: Samples, known: Any = None) -> tuple[Samples, None]:
        positions = self.positions(X)
        chosen = X.iloc[:, positions] if hasattr(X, "iloc") else X[:, positions]
        return np.asarray(as_dense(chosen))[:, 0] if self.as_sequence else chosen, None

    def positions(self, X: Samples) -> list[int]:
        if X.ndim != 2:
            raise ValueError(f".on({self.columns!r}) needs a table with columns, but the input is {X.ndim}D.")
        return [_position(X, column) for column in (self.columns if isinstance(self.columns, list) else [self.columns])]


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


@dataclass(frozen=True, eq=False)
class Shift(Transform):
    """x − centre. Columns whose centre is 0 stay sparse."""

    centre: np.ndarray

    def __call__(self, X: Samples, known: Any = None) -> tuple[Samples, None]:
        X = as_numbers(X)
        if not sparse.issparse(X):
            return X - self.centre, None
        return as_numbers(X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(self.centre[None])), None


@dataclass(frozen=True)
class Mapped(Transform):
    """function(X), which must treat each row on its own."""

    function: Callable[[Samples], Samples]
    pull_back: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = field(default=None, compare=False)
    """If it is known: from dense rows and derivatives by what they are mapped to, to the derivatives by the rows."""

    def __call__(self, X: Samples, known: Any = None) -> tuple[Samples, None]:
        return self.function(X), None
