"""The columns that say how a row counts, and not what it is like: its weight, its group and its time."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from mercer.arguments import argument
from mercer.tables.cells import spelled
from mercer.tables.encoding.columns import as_days_or_numbers
from mercer.tables.encoding.levels import unify
from mercer.tables.notices import Notes, counted, shown
from mercer.tables.source import Source

_LEAST_EFFECTIVE_SHARE = 0.05  # of the rows


def names_a_column(weight: Any) -> bool:
    """Whether an argument names a column. From Python it may instead hold a value for each row."""
    return isinstance(weight, str | int | np.integer)


def column_or_values(cells: pd.DataFrame, name: str | None, values: Any, given_as: str) -> pd.Series | None:
    """The column of that name, or else the values that an argument holds for the rows, if it holds any."""
    if name is not None:
        return cells[name]
    if values is None:
        return None
    if np.shape(values) not in ((len(cells),), (len(cells), 1)):
        cause = f"must hold one value for each of the {len(cells):,} rows, not the shape {np.shape(values)}"
        raise ValueError(f"{given_as} {cause}.")
    return pd.Series(np.ravel(np.asarray(values)), cells.index, name=given_as)


class RowWeights:
    """A table's weights, if it has any. Only those of the rows that turn out to have a target must be valid."""

    def __init__(self, source: Source, cells: pd.DataFrame, name: str | None, values: Any) -> None:
        column = column_or_values(cells, name, None if names_a_column(values) else values, "weight")
        self.source = source
        self.numbers = None if column is None else source.parser.series(column.to_frame(), column.name)

    def counting(self, rows: Any) -> Any:
        """The rows of a frame or a column, but for those of weight 0, which have no say in anything."""
        if self.numbers is None or not (self.numbers != 0).any():
            return rows
        return rows[self.numbers != 0]

    def of(self, lines: pd.Index) -> pd.Series | None:
        """The weights of these rows, once they are checked."""
        if self.numbers is None:
            return None
        weights = self.numbers.loc[lines]
        _check_weights(self.source, weights)
        return weights


def _check_weights(source: Source, weights: pd.Series) -> None:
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
    """A number for each row's subject. A row that names none is a subject of its own. No notice quotes a subject."""
    name, written = shown(cells.name), spelled(cells, source.parser.missing)
    texts = unify(written, cells.name, Notes())
    if (respelled := texts != written).any():
        rows = counted(int(respelled.sum()), "row")
        text = f"{name} has another spelling of a group in {rows}, taken to be the same group"
        source.notes.add(text, cells.index[respelled.argmax()])
    groups, absent = pd.factorize(texts)[0], texts == ""
    if len(np.unique(groups[~absent])) < 2:
        fault = "is empty" if absent.all() else f"has only the group {shown(texts[~absent][0])}"
        raise source.notes.error(f"{argument('group')} needs at least two groups, but column {name} {fault}")
    if absent.any():
        rows = counted(int(absent.sum()), "row")
        source.notes.add(f"{name} names no group in {rows}; each is a group alone", cells.index[absent.argmax()])
    return np.where(absent, groups.max() + absent.cumsum(), groups)


def time_kind(source: Source, cells: pd.Series, given: str | None) -> str:
    """Whether a column of times holds dates or numbers. Those like 201503 are dates, since 201513 never comes."""
    if given in ("date", "number"):
        return given
    parser, declared = source.parser, source.declared.get(cells.name)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    if declared == "date" or parser.holds_dates_as_numbers(cells, is_time=True):
        return "date"
    if (kind := parser.kind_of(cells)) != "text":
        return kind
    if declared == "number":
        return declared
    cause = f"{argument('time')} needs dates or numbers to put the rows in order, but {shown(cells.name)}"
    texts = spelled(cells, parser.missing)
    if (texts == "").all():
        raise source.notes.error(f"{cause} is empty")
    cure = f"If these are dates, give their spelling with {argument('date_format')}"
    raise source.notes.error(f"{cause} holds text such as {shown(texts[texts != ''][0])}. {cure}")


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
