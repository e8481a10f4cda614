"""Results as CSV, in which users' text stays text when a spreadsheet opens it."""

from __future__ import annotations

import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import pandas as pd

from mercer.arguments import argument
from mercer.files import PathLike, atomic_output
from mercer.formatting import harmless
from mercer.tables.cells import spell, spelled
from mercer.tables.notices import TableWarning

# A lone sign and a signed number are no formulas.
_FORMULA = re.compile(r"\s*(?:[=@＝＠]|[-+＋－](?![\d.,]+(?:[eE][-+]?\d+)?%?\s*\Z))\s*\S")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


class CsvWriter:
    """Writes batches of named columns, with their names before the first."""

    def __init__(self, stream: IO[bytes], verbatim: bool) -> None:
        self.stream, self.verbatim = stream, verbatim
        self.on_terminal = stream.isatty()
        self.has_header = self.has_warned = False

    def write(self, columns: Mapping[str, Any]) -> None:
        rows = list(zip(*map(self._texts, columns.values()), strict=True))
        if not self.has_header:
            rows.insert(0, tuple(map(self._cell, columns)))
            self.has_header = True
        self.stream.write("".join((",".join(row) or '""') + "\n" for row in rows).encode(errors="replace"))
        self.stream.flush()

    def _texts(self, values: Any) -> list[str]:
        if values.dtype.kind in "iuf":
            return list(map(spell, values.tolist()))
        texts = spelled(pd.Series(values))
        written = {text: self._cell(text) for text in dict.fromkeys(texts)}
        return [written[text] for text in texts]

    def _cell(self, text: str) -> str:
        if not self.verbatim and _FORMULA.match(text):
            text = f"'{text}"
            if not self.has_warned:
                self.has_warned = True
                subject = "text that a spreadsheet would run as a formula is written with ' before it"
                warnings.warn(f"{subject}; see {argument('verbatim', True)}", TableWarning, stacklevel=2)
        if self.on_terminal:
            text = harmless(text)
        if _NEEDS_QUOTES.search(text):
            return '"' + text.replace('"', '""') + '"'
        return text


@contextmanager
def csv_writer(path: PathLike, verbatim: bool) -> Iterator[CsvWriter]:
    """A writer for a file, which is replaced only if all goes well, or for standard output if the path is "-"."""
    if os.fspath(path) == "-":
        yield CsvWriter(sys.stdout.buffer, verbatim)
        return
    with atomic_output(path) as stream:
        yield CsvWriter(stream, verbatim)


def beside(cells: pd.DataFrame, results: Mapping[str, Any]) -> dict[str, Any]:
    """The columns that are carried through, and then the results. A column that is named like a result gives way."""
    columns = {}
    for name, column in cells.items():
        while name in results or name in columns:
            name = f"{name}_input"
        columns[name] = column.array
    return columns | dict(results)
