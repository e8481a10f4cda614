"""A table's codes and scaled features, as `tables/encoding` makes them. All columns of a kind share their nodes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mercer.export.columns import Inputs, Table, level_codes
from mercer.export.graph import UnexportableError
from mercer.export.symbols import Value
from mercer.tables.encoding.columns import Column
from mercer.tables.encoding.encoder import Encoder, TableEncoder, schema_of
from mercer.tables.encoding.levels import positions
from mercer.tables.encoding.schema import Schema
from mercer.tables.notices import shown

_SPELLINGS = (str, str.lower, str.upper, str.title, str.capitalize)


def encoded(encoder: Encoder, inputs: Inputs) -> Table:
    """The encoder's output, from an input for each column that it uses. A schema alone gives the codes."""
    if isinstance(encoder, TableEncoder) and (state := encoder.sparse_):
        X = inputs.matrix(encoder.n_features_in_)[state["used"]].numbers()
        return Table.of((X if state["centre"] is None else X - state["centre"]) / state["scale"])
    schema = schema_of(encoder)
    assert schema
    codes = _codes(schema, inputs)
    return _features(schema.numeric, codes) if isinstance(encoder, TableEncoder) else codes


def _places(columns: Sequence[Column], *kinds: str) -> list[int]:
    return [place for place, column in enumerate(columns) if column["kind"] in kinds]


def _codes(schema: Schema, inputs: Inputs) -> Table:
    for column in schema.columns_:
        if column["kind"] not in ("number", "category"):
            raise UnexportableError(f"The {column['kind']} in column {shown(column['name'])}")
    columns, cells = schema.numeric, inputs.by_name(list(schema.used_kinds))
    numbers, categories = _places(columns, "number"), _places(columns, "category")
    parts = []
    if numbers:
        parts.append(_number_codes([columns[place] for place in numbers], cells[numbers].numbers()))
    if categories:
        parts.append(level_codes(cells[categories].texts(), [_spellings(columns[place]) for place in categories]))
    return Table.of(*parts).placed(numbers + categories)


def _number_codes(columns: Sequence[Column], values: Value) -> Value:
    """NaN in place of an infinite value, and of one that stands for a missing one in its column, such as −999."""
    codes = np.array([column["code"] for column in columns], np.float64)
    values = values + (values - values)
    return values if np.isnan(codes).all() else np.where(np.equal(values, codes), np.nan, values)


def _spellings(column: Column) -> dict[str, int]:
    """A graph cannot fold case, so it lists the usual spellings that Mercer would match."""
    texts = list(dict.fromkeys(spell(level) for level in column["levels"] for spell in _SPELLINGS))
    places = positions(np.array(texts, object), column["levels"], column["fold_case"])
    return dict(zip(texts, places.tolist(), strict=True))


def _features(columns: Sequence[Column], codes: Table) -> Table:
    """Each part has the features of one sort, and `owners` the column of each, by which they are then ordered."""
    parts, owners = [], []
    if numbers := _places(columns, "number"):
        fill, centre, scale = ([columns[place][key] for place in numbers] for key in ("fill", "centre", "scale"))
        values = codes[numbers].numbers()
        parts.append((np.where(np.isnan(values), fill, values) - centre) / scale)
        owners += numbers
    if with_gaps := [place for place in numbers if columns[place]["missing"]]:
        parts.append(np.isnan(codes[with_gaps].numbers()))
        owners += with_gaps
    if marks := [(place, code) for place, own in enumerate(columns) for code in range(len(own.get("levels", ())))]:
        places, levels = map(list, zip(*marks, strict=True))
        parts.append(np.equal(codes[places].numbers(), levels))
        owners += places
    return Table.of(*parts).placed(owners)
