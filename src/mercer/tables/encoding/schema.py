"""The first step from a raw table to a kernel: parse each column, and give each cell one number, its code.

A learned kernel makes its own features of the codes. For any other kernel, `TableEncoder` scales them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mercer.samples import Samples
from mercer.saved import fields
from mercer.tables.cells import distinct_names
from mercer.tables.encoding import columns, seasons
from mercer.tables.encoding.columns import STRINGS, Column
from mercer.tables.encoding.kinds import Verdict, judge, settle
from mercer.tables.encoding.levels import positions
from mercer.tables.frames import as_pandas, is_path
from mercer.tables.matching import match_columns
from mercer.tables.notices import Notes, shown
from mercer.tables.options import Expected, ReadOptions
from mercer.tables.values.parser import Parser


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns of a training table. Its fields are named as `TableEncoder`'s, so either can be a model's encoder."""

    kinds_: dict[str, str]
    """Of all the columns, also those that are left out."""
    columns_: list[Column]
    """Those that are used."""
    decimal_: str | None = None
    date_order_: str | None = None
    missing: Sequence[str] | None = None
    """The texts that the user has declared to mean no value."""

    _saved = fields()

    @cached_property
    def used_kinds(self) -> dict[str, str]:
        return {column["name"]: column["kind"] for column in self.columns_}

    @cached_property
    def numeric(self) -> list[Column]:
        """The columns that are coded as numbers. Each season of a date is one more, and comes after all the others."""
        own = [column for column in self.columns_ if column["kind"] not in STRINGS]
        return own + [{"name": column["name"], "kind": kind} for column in own for kind in column.get("seasons", ())]

    @cached_property
    def strings(self) -> list[Column]:
        return [column for column in self.columns_ if column["kind"] in STRINGS]

    def transform(self, X: Any, layout: Sequence[str] | None = None, target: str | None = None) -> CodedTable:
        """Find the columns in a table, parse them and code them. A table that is coded already is not read again.

        `layout` has the training table's columns in their order, if the `target` was among them.
        """
        if isinstance(X, CodedTable):
            return self._recoded(X)
        cells = as_cells(X)
        if cells.columns.has_duplicates:
            cells = cells.set_axis(distinct_names(list(map(str, cells.columns)), Notes()), axis=1)
        notes = Notes()
        found = match_columns(cells.columns, layout or list(self.kinds_), list(self.used_kinds), target, notes)
        usual = Expected(decimal=self.decimal_, date_order=self.date_order_)
        parser = Parser(notes, ReadOptions(missing=self.missing), usual)
        table = self.code(self.parse(cells, found, parser), cells.index, notes)
        notes.warn()
        return table

    def parse(self, cells: pd.DataFrame, found: Mapping[str, Any], parser: Parser) -> dict[str, np.ndarray]:
        """Parse a new table's columns as training did. `found` has the name that each has there."""
        return {
            column["name"]: parser.column(cells, found[column["name"]], column["kind"], column)
            for column in self.columns_
        }

    def as_frame(self, parsed: Mapping[str, Any], lines: pd.Index) -> pd.DataFrame:
        """The parsed columns that are used, with the categories as such."""
        frame = pd.DataFrame({name: parsed[name] for name in self.used_kinds}, lines, copy=False)
        return frame.astype({name: "category" for name, kind in self.used_kinds.items() if kind == "category"})

    def code(self, parsed: Any, lines: pd.Index, notes: Notes) -> CodedTable:
        """Code columns that have been parsed. `parsed` gives each by its name, and `lines` are for the notices."""
        numbers = np.empty((len(lines), len(self.numeric)))
        for place, column in enumerate(self.numeric):
            code = columns.code_levels if column["kind"] == "category" else columns.code_numbers
            numbers[:, place] = code(column, parsed[column["name"]], lines, notes)
        strings = {column["name"]: columns.code_strings(column, parsed[column["name"]]) for column in self.strings}
        return CodedTable(self, numbers, strings)

    def _recoded(self, table: CodedTable) -> CodedTable:
        """The rows of a table whose schema has the same columns, but may know more of their levels."""
        numbers = table.numbers
        for place, (own, other) in enumerate(zip(self.numeric, table.schema.numeric, strict=True)):
            if own.get("levels") != other.get("levels"):
                places = positions(np.array(other["levels"], object), own["levels"], own["fold_case"])
                numbers = numbers.copy()
                numbers[:, place] = np.append(places, -1)[numbers[:, place].astype(int)]
        return CodedTable(self, numbers, table.strings)

    def _samples(self, X: Any, named: bool = False) -> Samples:
        """The codes of a table, as a learned kernel takes them. That needs no names."""
        table = self.transform(X)
        if not self.strings:
            return table.numbers
        return table.with_strings(table.numbers, self._names(list(map(code_name, self.numeric))))

    def _owners(self) -> np.ndarray:
        """For each column of `_samples`, the place among `kinds_` of the column that it comes from."""
        places = {name: place for place, name in enumerate(self.kinds_)}
        return np.array([places[column["name"]] for column in self.numeric + self.strings])

    def _names(self, numeric_names: list[str]) -> list[str]:
        """These names and then those of the strings, all distinct. The strings keep theirs, since kernels use them."""
        strings = [column["name"] for column in self.strings]
        return distinct_names(strings + numeric_names, Notes())[len(strings) :] + strings


@dataclass(frozen=True, eq=False)
class CodedTable:
    """Rows that have been parsed and coded. A model takes them in place of the raw table."""

    schema: Schema
    numbers: np.ndarray
    """Rows × the schema's numeric columns. A missing number is NaN, and a missing or unseen level is −1."""
    strings: dict[str, np.ndarray]

    @property
    def shape(self) -> tuple[int, int]:
        """That of the raw table."""
        return len(self.numbers), len(self.schema.kinds_)

    def __getitem__(self, rows: np.ndarray | slice) -> CodedTable:
        strings = {name: values[rows] for name, values in self.strings.items()}
        return CodedTable(self.schema, self.numbers[rows], strings)

    def with_strings(self, numbers: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
        """A frame of some numbers for these rows, followed by their strings. `names` are of both."""
        frame = pd.DataFrame(numbers, columns=names[: numbers.shape[1]])
        return pd.concat([frame, pd.DataFrame(self.strings, frame.index, dtype=object)], axis=1)


def learn_schema(
    cells: pd.DataFrame, parser: Parser, given: Mapping[str, str], declared: Mapping[str, str], roles: Mapping[Any, str]
) -> tuple[Schema, pd.DataFrame]:
    """Parse a training table and judge its columns. Returns the schema, and the parsed columns that it uses.

    The user has `given` some kinds. Those that the file has `declared` say how to parse a column, which is then judged.
    `roles` tells which column is the "time", and which the "exposure".
    """
    notes = parser.notes
    parsed, verdicts, notices = {}, {}, {}
    for name in cells:
        with notes.set_aside() as notices[name]:
            if given.get(name) != "ignore":
                parsed[name] = _parsed(cells, name, given.get(name) or declared.get(name), parser)
        if name in given:
            verdicts[name] = Verdict(given[name])
        else:
            verdicts[name] = judge(name, parsed[name], declared.get(name) == "category")
    kinds = settle(verdicts, notes)
    learned = []
    for name, kind in kinds.items():
        if kind != "ignore":  # a notice quotes cells, and those of an identifier are to stay out of any output
            notes.notices += notices[name]
            learned.append(columns.learn_column(name, kind, roles.get(name), parsed[name], parser))
    parser.note_unused_date_format()
    decimal = parser.decimal or parser.expected.decimal
    date_order = parser.date_order or parser.expected.date_order
    schema = Schema(kinds, learned, decimal, date_order, parser.options.missing)
    return schema, schema.as_frame(parsed, cells.index)


def _parsed(cells: pd.DataFrame, name: str, kind: str | None, parser: Parser) -> pd.Series:
    """A training column. Each level of a pandas categorical is a category, even NA."""
    if kind is None and parser.holds_dates_as_numbers(cells[name]):
        kind = "date"
    is_categorical = isinstance(cells[name].dtype, pd.CategoricalDtype)
    values = parser.column(cells, name, kind, {"levels": cells[name].cat.categories} if is_categorical else None)
    return pd.Series(values, cells.index, values.dtype, copy=False)


def code_name(column: Column) -> str:
    """What a numeric column's codes are called."""
    if column["kind"] in seasons.SEASONS:
        return f"{column['name']} {column['kind']}"
    return column["name"]


def as_cells(X: Any) -> pd.DataFrame:
    """Any table in memory as a pandas data frame, which is not empty."""
    if not isinstance(X, pd.DataFrame):
        if X is None or np.isscalar(X) or is_path(X):
            raise ValueError(f"Expected a table, got {shown(X)}. To read a file, use mercer.io.read_table.")
        X = as_pandas(X.toarray() if sparse.issparse(X) else X)
    if not X.shape[0] or not X.shape[1]:
        raise ValueError(f"The table has {X.shape[0]} rows and {X.shape[1]} columns; at least one of each is needed.")
    return X
