"""A table of labels, joined to the records of a file of sequences."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from mercer.arguments import argument
from mercer.tables.cells import distinct_names, spelled
from mercer.tables.formats.base import Source
from mercer.tables.formats.sequences import ID
from mercer.tables.notices import Notes, shown

ReadLabels = Callable[[bool | None], tuple[pd.DataFrame, Notes]]
"""The cells of the table, given whether it has a row of names."""


def with_labels(source: Source, read: ReadLabels) -> Source:
    if ID not in source.roles:
        raise source.notes.error(f"{argument('labels')} is for FASTA and FASTQ. A table holds its labels in a column")
    return replace(source, frames=_joined(source, read))


def _joined(source: Source, read: ReadLabels) -> Iterator[pd.DataFrame]:
    labels = None
    for cells in source.frames:
        labels = _by_identifier(read, set(cells[ID]), source.notes) if labels is None else labels
        names = distinct_names([*cells.columns, *labels.columns], Notes())
        found = labels.reindex(cells[ID]).astype(object).fillna("").set_axis(cells.index)
        yield pd.concat([cells, found], axis=1).set_axis(names, axis=1)


def _by_identifier(read: ReadLabels, known: set[str], outer: Notes) -> pd.DataFrame:
    """The identifiers are in whichever column has the most of the `known` ones."""
    table, notes = read(None)
    if known & set(table.columns):  # what passed for names is a record's row
        table, notes = read(False)
    keys = {name: pd.Series(spelled(table[name]), table.index).str.removeprefix(">") for name in table}
    key = max(keys, key=lambda name: len(known.intersection(keys[name])))
    if known.isdisjoint(keys[key]):
        raise notes.error(f"no column holds the identifiers of {outer.name}, such as {shown(min(known))}")
    if table.shape[1] < 2:
        raise notes.error("there are only identifiers, and no column of labels")
    table = table.assign(**{key: keys[key]})[keys[key] != ""].drop_duplicates()
    if (twice := table[key].duplicated()).any():
        raise notes.error(f"{shown(table[key][twice].iloc[0])} is here twice, with different labels", twice.idxmax())
    outer.notices += notes.notices
    return table.set_index(key)
