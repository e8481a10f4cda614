"""A table of labels, joined to the records of a file of sequences."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from mercer.arguments import argument
from mercer.tables.cells import distinct_names, name_words, spelled
from mercer.tables.formats.base import Source
from mercer.tables.formats.sequences import ID
from mercer.tables.notices import Notes, listed, shown
from mercer.tables.values.parser import Parser

ReadLabels = Callable[[bool | None], tuple[pd.DataFrame, Parser]]
"""The cells of the table and their parser, given whether it has a row of names."""

_NO_IDENTIFIER = re.compile(r"(row|line|index|idx|n|no|nr|num|number|x|y|label|class|target)( id| no)?|unnamed.*|")
_IDENTIFIER = re.compile(r"(.* )?(id|identifier|seqid|accession|acc|name|header|record|read|gene|protein|sample)")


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
    """The table's labels, indexed by identifiers. Some of the records' identifiers are `known`."""
    table, parser = read(None)
    if known & set(table.columns):  # what passed for names is a record's row
        table, parser = read(False)
    notes = parser.notes
    texts = pd.DataFrame({name: spelled(table[name]) for name in table}, table.index, dtype=object)
    texts = texts.apply(lambda column: column.str.removeprefix(">"))
    if not any(known.intersection(texts[name]) for name in texts):
        raise notes.error(f"no column holds the identifiers of {outer.name}, such as {shown(min(known))}")
    if table.shape[1] < 2:
        raise notes.error("there are only identifiers, and no column of labels")
    key = _key_column(texts, known, notes)
    others = [name for name in table if name != key]
    # Row numbers would be scattered by the join, and then pass for a feature. In a sorted table they tell the label.
    others = [name for name in others if not _counts_rows(texts[name])] or others
    labels = table[others].astype(object).mask(table[others].isin(parser.missing), "")
    labels = labels.assign(**{key: texts[key]})[texts[key] != ""].drop_duplicates()
    if (twice := labels[key].duplicated()).any():
        raise notes.error(f"{shown(labels[key][twice].iloc[0])} is here twice, with different labels", twice.idxmax())
    outer.notices += notes.notices
    return labels.set_index(key)


def _key_column(texts: pd.DataFrame, known: set[str], notes: Notes) -> str:
    """The column that holds the identifiers. Among several that hold many, the name decides, and then the count."""
    counts = {name: len(known.intersection(texts[name])) for name in texts}
    fitting = [name for name, count in counts.items() if count > max(counts.values()) / 2]
    clearest = max(map(_says_identifier, fitting))
    fitting = [name for name in fitting if _says_identifier(name) == clearest]
    best = max(fitting, key=counts.__getitem__)
    # Row numbers hold every record that is named by a number, however few of those the true column has.
    rivals = [name for name in fitting if counts[name] == counts[best] or _counts_rows(texts[best])]
    rivals = [name for name in rivals if not texts[name].equals(texts[best])]
    if rivals:
        cause = f"the columns {listed([best, *rivals])} could each hold the records' identifiers"
        raise notes.error(f"{cause}. Name the one that does 'id'")
    return best


def _says_identifier(name: str) -> int:
    """How clearly a column's name says that it holds identifiers. Below 0, it says otherwise."""
    words = name_words(name)
    if words == ID:
        return 2
    if _NO_IDENTIFIER.fullmatch(words):
        return -1
    return int(bool(_IDENTIFIER.fullmatch(words)))


def _counts_rows(texts: pd.Series) -> bool:
    """Whether the cells are 0, 1, 2… or 1, 2, 3…"""
    cells = texts.tolist()
    return len(cells) > 2 and any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))
