"""The columns that tell how rows depend on each other: a subject's, and a time's."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mercer.tables.cells import spelled
from mercer.tables.encoding.columns import as_days_or_numbers
from mercer.tables.encoding.levels import unify
from mercer.tables.options import counted, shown
from mercer.tables.source import Source


def read_groups(source: Source, cells: pd.DataFrame, name: str) -> np.ndarray:
    """A number for each row. One that names no subject is a subject of its own."""
    texts = unify(spelled(cells[name], source.parser.missing), name, source.notes)
    groups, absent = pd.factorize(texts)[0], texts == ""
    if len(np.unique(groups[~absent])) < 2:
        what = "is empty" if absent.all() else f"has only the group {shown(texts[~absent][0])}"
        raise source.notes.error(f"--group needs at least two groups, but column {shown(name)} {what}")
    if absent.any():
        rows = counted(int(absent.sum()), "row")
        source.notes.add(f"{shown(name)} names no group in {rows}; each is a group alone", cells.index[absent.argmax()])
    return np.where(absent, groups.max() + absent.cumsum(), groups)


def time_kind(source: Source, cells: pd.DataFrame, name: str, given: str | None) -> str:
    """Whether it is of dates or of numbers."""
    kinds = given, source.declared.get(name), source.parser.kind_of(cells[name])
    if kind := next((kind for kind in kinds if kind in ("date", "number")), None):
        return kind
    texts = spelled(cells[name], source.parser.missing)
    example = f"holds text such as {shown(texts[texts != ''][0])}" if (texts != "").any() else "is empty"
    raise source.notes.error(f"--time needs dates or numbers to put the rows in order, but {shown(name)} {example}")


def read_times(source: Source, cells: pd.DataFrame, name: str, kind: str) -> np.ndarray:
    """A row without a time counts as one of the earliest, and so is never predicted."""
    times = as_days_or_numbers(pd.Series(source.parser.column(cells, name, kind)))
    absent = np.isnan(times)
    if len(np.unique(times[~absent])) < 2:
        raise source.notes.error(f"--time needs at least two different times, and column {shown(name)} has fewer")
    if absent.any():
        rows = counted(int(absent.sum()), "row")
        source.notes.add(f"{shown(name)} has no time in {rows}, taken as the earliest", cells.index[absent.argmax()])
    return np.where(absent, np.nanmin(times), times)
