"""Notices and errors about a table, each with its file and line; and users' values as messages quote them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from mercer.files import DataError, PathLike


class TableWarning(UserWarning):
    """Something in a table was skipped or assumed."""


class Notes:
    """Collects notices about one file, or about a data frame if there is no path, and words its errors."""

    def __init__(self, path: PathLike | None = None) -> None:
        self.path = path
        self.notices: list[str] = []
        self.unit = "line" if path else "row"
        self._subjects: set[Hashable] = set()

    def add(self, text: str, line: Any = None) -> None:
        self.notices.append(self._placed(text, line))

    def add_once(self, subject: Hashable, text: str) -> None:
        """Add a notice unless an earlier batch of rows had one on that subject."""
        if subject not in self._subjects:
            self._subjects.add(subject)
            self.add(text)

    @contextmanager
    def set_aside(self) -> Iterator[list[str]]:
        """Give the notices of the work inside in a list of their own, and not among the others."""
        others, self.notices = self.notices, []
        try:
            yield self.notices
        finally:
            self.notices = others

    def error(self, cause: str, line: Any = None) -> DataError:
        return DataError(self._placed(cause, line))

    def _placed(self, text: str, line: Any) -> str:
        place = ", ".join(filter(None, [self.name, "" if line is None else f"{self.unit} {line}"]))
        return f"{place}: {text}" if place else text

    def warn(self) -> None:
        """Issue the notices so far as warnings, and forget them."""
        notices, self.notices = self.notices, []
        for notice in dict.fromkeys(notices):
            warnings.warn(notice, TableWarning, stacklevel=3)

    @property
    def name(self) -> str:
        return "" if self.path is None else "standard input" if self.path == "-" else os.fspath(self.path)


def shown(value: Any) -> str:
    """A user's value as a message quotes it."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:39] + "…")


def listed(values: Any, most: int = 5) -> str:
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + rest


def counted(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"
