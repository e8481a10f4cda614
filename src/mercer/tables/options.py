"""What a reader is told of a table beforehand: by the user, and by the model that is to predict it."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mercer.checks import check_choice, check_number, refuse
from mercer.files import PathLike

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
    date_format: str | None = None

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (".", ",", None))
        check_choice("date_order", self.date_order, ("dmy", "mdy", None))
        check_choice("header", self.header, (True, False, None))
        check_number("skip_rows", self.skip_rows, least=0, whole=True)
        for name in ("separator", "encoding", "date_format"):
            if not isinstance(getattr(self, name), str | None):
                raise refuse(name, getattr(self, name), "a string")
        if not isinstance(self.missing, Iterable | None):
            raise refuse("missing", self.missing, 'a list of texts, such as ["-1"]')
        if self.separator is not None:
            separator = NAMED_SEPARATORS.get(self.separator, self.separator)
            if len(separator) > 1 or separator in ('"', "\n", "\r"):
                raise refuse("separator", separator, "one character, or tab, space or none")
            object.__setattr__(self, "separator", separator)
        if self.date_format is not None and not _is_date_format(self.date_format):
            raise refuse("date_format", self.date_format, "a format of strptime, such as %d.%m.%Y or %Y%m")
        if isinstance(self.missing, str):
            object.__setattr__(self, "missing", [self.missing])
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise refuse("encoding", self.encoding, "the name of an encoding, such as utf-8 or cp1252") from None

    def of_values(self) -> ReadOptions:
        """Those that say how cells are written, and so apply to a table in memory too."""
        return ReadOptions(
            decimal=self.decimal, date_order=self.date_order, missing=self.missing, date_format=self.date_format
        )


def _is_date_format(form: str) -> bool:
    """Whether it has directives, all of which `strptime` knows, and none twice."""
    letters = re.findall("%(.?)", form.replace("%%", ""))
    return 0 < len(letters) == len(set(letters)) and set(letters) <= set("aAbBdfGHIjmMpSuUVwWyYzZ")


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
