"""Results as CSV, in which users' text stays text when a spreadsheet opens it."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from mercer.cli.running import notice
from mercer.workflow.wording import harmless

Columns = Sequence[tuple[str, Any]]

# A lone sign and a signed number are no formulas.
_FORMULA = re.compile(r"\s*(?:[=@＝＠]|[-+＋－](?![\d.,]+(?:[eE][-+]?\d+)?%?\s*\Z))\s*\S")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


@contextmanager
def csv_output(path: str | None, verbatim: bool) -> Iterator[Callable[[Columns], None]]:
    """A function that writes named columns, with the header first. A file is replaced only if all goes well."""
    from mercer.files import atomic_output

    with nullcontext(sys.stdout.buffer) if path is None or path == "-" else atomic_output(path) as stream:
        on_terminal, started = stream.isatty(), False

        def cell(text: str) -> str:
            if not verbatim and _FORMULA.match(text):
                notice("text that a spreadsheet would run as a formula is written with ' before it; see --verbatim")
                text = f"'{text}"
            text = harmless(text) if on_terminal else text
            return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

        def write(columns: Columns) -> None:
            nonlocal started
            rows = zip(*(_texts(values, cell) for _, values in columns), strict=True)
            header = [] if started else [[cell(name) for name, _ in columns]]
            stream.write("".join((",".join(row) or '""') + "\n" for row in [*header, *rows]).encode(errors="replace"))
            stream.flush()
            started = True

        yield write


def _texts(values: Any, cell: Callable[[str], str]) -> list[str]:
    import pandas as pd

    from mercer.tables.cells import spell, spelled

    if values.dtype.kind in "iu":
        return list(map(str, values.tolist()))
    if values.dtype.kind == "f":
        return list(map(spell, values.tolist()))
    texts = spelled(pd.Series(values))
    written = {text: cell(text) for text in dict.fromkeys(texts)}
    return [written[text] for text in texts]


def beside(cells: Any, results: dict[str, Any]) -> Columns:
    """The columns carried through, then the results. A column that is named like a result gives way."""
    return [*((f"{name}_input" if name in results else name, cells[name]) for name in cells), *results.items()]
