"""The columns that say how a row counts, and not what it is like: its weight, its group and its time."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from mercer.arguments import argument
from mercer.tables.cells import spelled
from mercer.tables.encoding.columns import as_days_or_numbers
from mercer.tables.encoding.levels import unify
from mercer.tables.notices import counted, shown
from mercer.tables.source import Source

_LEAST_EFFECTIVE_SHARE = 0.05  # of the rows


def names_a_column(weight: Any) -> bool:
    """Whether an argument names a column. From Python it may instead hold a value for each row."""
    return isinstance(weight, str | int | np.integer)


def given_column(values: Any, name: str, n_rows: int) -> pd.Series:
    """The values of an argument that stands for a column of a table with that many rows."""
    if np.shape(values) not in ((n_rows,), (n_rows, 1)):
        cause = f"must hold one value for each of the {n_rows:,} rows, not the shape {np.shape(values)}"
        raise ValueError(f"{name} {cause}.")
    return pd.Series(np.ravel(np.asarray(values)), name=name)


def read_weights(source: Source, cells: pd.Series) -> pd.Series:
    """A column's numbers, with NaN where there is none. `check_weights` refuses those in the rows that count."""
    return source.parser.series(cells.to_frame(), cells.name)


def check_weights(source: Source, weights: pd.Series) -> None:
    """Refuse a weight that is missing or negative, and weights that are all 0."""
    subject = f"the weight in column {shown(weights.name)}"
    bad = weights[~(weights >= 0)]
    if len(bad):
        fault = "is missing or no number" if np.isnan(bad.iloc[0]) else f"is negative ({bad.iloc[0]:g})"
        raise source.notes.error(f"{subject} {fault}. A weight of 0 leaves a row out", bad.index[0])
    if not weights.any():
        raise source.notes.error(f"{subject} is 0 in every row")


def note_uneven_weights(source: Source, weights: pd.Series) -> None:
    """Tell if the weights leave few effective rows (Kish's count), since a model would then learn from those alone."""
    shares = weights / weights.max()
    shares /= shares.sum()
    effective = 1 / float(shares @ shares)
    if effective < _LEAST_EFFECTIVE_SHARE * len(weights):
        subject = f"the weights are so uneven that {len(weights):,} rows count as {effective:,.0f}"
        source.notes.add(f"{subject}; this row alone has {shares.max():.0%} of their total", shares.idxmax())


def read_groups(source: Source, cells: pd.Series) -> np.ndarray:
    """A number for each row's subject. A row that names none is a subject of its own."""
    name = shown(cells.name)
    texts = unify(spelled(cells, source.parser.missing), cells.name, source.notes)
    groups, absent = pd.factorize(texts)[0], texts == ""
    if len(np.unique(groups[~absent])) < 2:
        fault = "is empty" if absent.all() else f"has only the group {shown(texts[~absent][0])}"
        raise source.notes.error(f"{argument('group')} needs at least two groups, but column {name} {fault}")
    if absent.any():
        rows = counted(int(absent.sum()), "row")
        source.notes.add(f"{name} names no group in {rows}; each is a group alone", cells.index[absent.argmax()])
    return np.where(absent, groups.max() + absent.cumsum(), groups)


def time_kind(source: Source, cells: pd.Series, given: str | None) -> str:
    """Whether a column of times holds dates or numbers."""
    for kind in (given, source.declared.get(cells.name), source.parser.kind_of(cells)):
        if kind in ("date", "number"):
            return str(kind)
    texts = spelled(cells, source.parser.missing)
    fault = f"holds text such as {shown(texts[texts != ''][0])}" if (texts != "").any() else "is empty"
    cause = f"{argument('time')} needs dates or numbers to put the rows in order"
    raise source.notes.error(f"{cause}, but {shown(cells.name)} {fault}")


def read_times(source: Source, parsed: pd.Series) -> np.ndarray:
    """Each row's time as a number. A row without one counts as one of the earliest, and so is never predicted."""
    name, times = shown(parsed.name), as_days_or_numbers(parsed)
    absent = np.isnan(times)
    if len(np.unique(times[~absent])) < 2:
        raise source.notes.error(f"{argument('time')} needs at least two different times, and column {name} has fewer")
    if absent.any():
        rows = counted(int(absent.sum()), "row")
        source.notes.add(f"{name} has no time in {rows}, taken as the earliest", parsed.index[absent.argmax()])
    return np.where(absent, np.nanmin(times), times)
