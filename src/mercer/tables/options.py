"""What a reader is told beforehand, and what it tells afterwards."""

from __future__ import annotations

import codecs
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mercer.checks import check_choice, check_number, refuse
from mercer.files import DataError, PathLike

NAMED_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "none": ""}


@dataclass(frozen=True)
class ReadOptions:
    """The user's word on how a file is written. None leaves it to be found out."""

    format: str | None = None
    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    date_order: str | None = None
    missing: Sequence[str] | None = None
    labels: PathLike | None = None

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (".", ",", None))
        check_choice("date_order", self.date_order, ("dmy", "mdy", None))
        check_choice("header", self.header, (True, False, None))
        check_number("skip_rows", self.skip_rows, least=0, whole=True)
        if self.separator is not None:
            separator = NAMED_SEPARATORS.get(self.separator, self.separator)
            if len(separator) > 1 or separator in ('"', "\n", "\r"):
                raise refuse("separator", separator, "one character, or tab, space or none")
            object.__setattr__(self, "separator", separator)
        if isinstance(self.missing, str):
            object.__setattr__(self, "missing", [self.missing])
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise refuse("encoding", self.encoding, "the name of an encoding, such as utf-8 or cp1252") from None


@dataclass(frozen=True)
class Expected:
    """What a model knows of its training table. It settles what a short file leaves open."""

    names: Sequence[str] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    """Of the columns that the model needs."""
    decimal: str | None = None
    date_order: str | None = None
    categories: frozenset[str] = frozenset()
    """Case-folded. A last row that begins with one, such as "average", is no row of totals."""


class TableWarning(UserWarning):
    """Something in a table was skipped or assumed."""


class Notes:
    """Collects notices about one file, or about a data frame if there is no path, and words its errors."""

    def __init__(self, path: PathLike | None = None) -> None:
        self.path = path
        self.notices: list[str] = []
        self.unit = "line" if path else "row"

    def add(self, text: str, line: Any = None) -> None:
        self.notices.append(self._placed(text, line))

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
