"""Writing to a person. Users' text stays text: no markup, and no control characters."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from mercer.formatting import harmless


def say(*lines: str, error: bool = False) -> None:
    print(*map(harmless, lines), sep="\n", file=sys.stderr if error else sys.stdout, flush=True)


def say_json(figures: dict[str, Any]) -> None:
    # JSON has no infinity, which is a valid C.
    finite = json.loads(json.dumps(figures), parse_constant={"Infinity": "inf", "-Infinity": "-inf"}.get)
    print(json.dumps(finite, indent=2), flush=True)


def labelled(facts: Sequence[tuple[str, str]]) -> list[str]:
    return [f"{label:<10} {text}" for label, text in facts]


def aligned(rows: Sequence[Sequence[Any]]) -> list[str]:
    """A table with its first column to the left and the others to the right."""
    from rich.cells import cell_len

    cells = [[harmless(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    gaps = [[" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells]
    return [
        "  ".join([row[0] + gap[0], *map(str.__add__, gap[1:], row[1:])]) for row, gap in zip(cells, gaps, strict=True)
    ]


@contextmanager
def progress(stage: str) -> Iterator[Callable[[str], None]]:
    """A spinner, if standard error is a terminal. It shows the stage, and the last line that the library printed."""
    line = _StatusLine(stage)
    if not sys.stderr.isatty():
        with redirect_stdout(line):
            yield line.begin
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.table import Column

    text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
    console = Console(stderr=True)
    spinner = Progress(
        SpinnerColumn(), TimeElapsedColumn(), text, console=console, transient=True, expand=True, redirect_stdout=False
    )
    with spinner, redirect_stdout(line):
        task = spinner.add_task(harmless(stage), total=None)
        line.show = lambda description: spinner.update(task, description=harmless(description))
        yield line.begin


class _StatusLine(io.StringIO):
    def __init__(self, stage: str) -> None:
        super().__init__()
        self.stage = stage
        self.stdout = sys.stdout
        self.show: Callable[[str], None] = lambda description: None

    @property
    def buffer(self) -> Any:
        """Results are written as bytes, and those go on to standard output."""
        return self.stdout.buffer

    def begin(self, stage: str) -> None:
        self.stage = stage
        self.show(stage)

    def write(self, text: str) -> int:
        if text.strip():
            self.show(f"{self.stage}: {text.strip().splitlines()[-1]}")
        return len(text)
