"""A graph's inputs, and the tables of numbers and strings that pass from one step of a model to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mercer.export.graph import Graph, Slabs, UnexportableError
from mercer.export.symbols import NUMBER, TEXT, Value, looked_up


class Inputs:
    """The rows before any step has read them. The first step decides on their form."""

    def __init__(self, graph: Graph, slabs: Slabs) -> None:
        self.graph, self.slabs = graph, slabs
        self.names: list[str] = []
        """Those of the table's columns, in their order."""

    def matrix(self, width: int, dtype: np.dtype = NUMBER) -> Table:
        """One input, X, for all columns."""
        return Table.of(self.slabs.part(self.graph.input("X", dtype, (1, width))))

    def by_name(self, names: Sequence[str]) -> Table:
        """An input for each of these columns that is read. It has the type that it is read as."""
        self.names = list(map(str, names))
        return Table([_Column(self, place) for place in range(len(names))])

    def read(self, places: Sequence[int], dtype: np.dtype) -> Value:
        return self.slabs.part(np.hstack([self.graph.input(self.names[place], dtype, (1, 1)) for place in places]))

    def any_read(self) -> Value:
        """One of the inputs."""
        declared = list(self.graph.inputs.values())
        return self.slabs.part(declared[0]) if declared else self.read([0], NUMBER)

    def sort(self) -> None:
        """List the graph's inputs in the table's order, rather than in that of their use."""
        declared = self.graph.inputs
        self.graph.inputs = {name: declared[name] for name in [*self.names, *declared] if name in declared}


class _Column(NamedTuple):
    source: Any
    """A matrix as a symbol, or the `Inputs`."""
    place: int


@dataclass(frozen=True)
class Table:
    """Columns from any sources. Choosing and joining them records nothing; reading takes one node for each source."""

    columns: list[_Column]

    @classmethod
    def of(cls, *parts: Table | Value) -> Table:
        """The columns of some tables and matrices, side by side."""
        columns = []
        for part in parts:
            columns += part.columns if isinstance(part, Table) else [_Column(part, j) for j in range(part.shape[1])]
        return cls(columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, places: Any) -> Table:
        return Table([self.columns[place] for place in np.arange(len(self))[places]])

    def placed(self, places: Any) -> Table:
        """The same columns in the order of their `places`."""
        return self[np.argsort(places, kind="stable")]

    def numbers(self) -> Value:
        return self._read(NUMBER)

    def texts(self) -> Value:
        return self._read(TEXT)

    def zeros(self) -> Value:
        """A column of them, whatever the rows hold."""
        source = self.columns[0].source
        return (source.any_read() if isinstance(source, Inputs) else source).repeated([0.0])

    def _read(self, dtype: np.dtype) -> Value:
        by_source: dict[int, list[int]] = {}
        for number, column in enumerate(self.columns):
            by_source.setdefault(id(column.source), []).append(number)
        parts = []
        for numbers in by_source.values():
            source, places = self.columns[numbers[0]].source, [self.columns[number].place for number in numbers]
            if isinstance(source, Inputs):
                parts.append(source.read(places, dtype))
            elif (source.dtype == TEXT) == (dtype == TEXT):
                parts.append(source.take(places))
            else:
                raise UnexportableError("A model that was fitted on strings and numbers without column names")
        joined: Value = np.hstack(parts)
        return joined.take(np.argsort(np.concatenate(list(by_source.values()))))


def level_codes(texts: Value, tables: Sequence[Mapping[str, int]]) -> Value:
    """Each string's entry in its column's table, or −1. All columns share the two look-ups."""
    if len(tables) == 1:
        return looked_up(texts, dict(tables[0])).astype(NUMBER)
    words = {text: number for number, text in enumerate(dict.fromkeys(text for table in tables for text in table))}
    firsts = (len(words) + 1) * np.arange(len(tables))  # the gap between columns is for an unknown string
    codes = {
        int(first) + words[text]: code
        for first, table in zip(firsts, tables, strict=True)
        for text, code in table.items()
    }
    return looked_up(texts.integers(looked_up(texts, words) + firsts), codes).astype(NUMBER)
