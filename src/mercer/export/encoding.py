"""A table's codes and scaled features, as `tables/encoding` makes them. All columns of a kind share their nodes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mercer.export.columns import Table, level_codes
from mercer.export.graph import UnexportableError
from mercer.export.symbols import Value
from mercer.tables.encoding import seasons
from mercer.tables.encoding.columns import Column
from mercer.tables.encoding.encoder import Encoder, TableEncoder, schema_of
from mercer.tables.encoding.levels import positions
from mercer.tables.encoding.schema import Schema
from mercer.tables.notices import shown

_SPELLINGS = (str, str.lower, str.upper, str.title, str.capitalize)
_FLAGS = ("0", "1", "false", "true", "no", "yes")
_SECONDS_A_DAY = 86_400


def encoded(encoder: Encoder, cells: Table) -> Table:
    """The encoder's output for a table with the columns that it was fitted on. A schema alone gives the codes."""
    if isinstance(encoder, TableEncoder) and (state := encoder.sparse_):
        X = cells[state["used"]].numbers()
        return Table.of((X if state["centre"] is None else X - state["centre"]) / state["scale"])
    schema = schema_of(encoder)
    assert schema
    codes = _codes(schema, cells)
    if not isinstance(encoder, TableEncoder):
        return codes
    return Table.of(_features(schema.numeric, codes), codes[len(schema.numeric) :])


def _places(columns: Sequence[Column], *kinds: str) -> list[int]:
    return [place for place, column in enumerate(columns) if column["kind"] in kinds]


def _codes(schema: Schema, cells: Table) -> Table:
    """The `numeric` columns, and then the texts. `cells` has a column for each of the schema's `kinds_`."""
    for column in schema.strings:
        if column["kind"] != "text":
            raise UnexportableError(f"The {column['kind']} in column {shown(column['name'])}")
    columns, sources = schema.numeric, schema._owners()
    numbers, categories = _places(columns, "number", "date"), _places(columns, "category")
    parts, places = [], numbers + categories
    if numbers:
        parts.append(_number_codes([columns[place] for place in numbers], cells[sources[numbers]].numbers()))
    if categories:
        spellings = [_spellings(columns[place]) for place in categories]
        parts.append(level_codes(cells[sources[categories]].texts(), spellings))
    for season in seasons.SEASONS:
        if own := _places(columns, season):
            days = parts[0].take([sources[numbers].tolist().index(source) for source in sources[own]])
            parts.append(seasons.places(season, days))
            places += own
    return Table.of(Table.of(*parts).placed(places), cells[sources[len(columns) :]])


def _number_codes(columns: Sequence[Column], values: Value) -> Value:
    """Numbers, and dates in days. NaN replaces infinity, and what stands for a gap in its column, such as −999."""
    codes = np.array([column["code"] for column in columns], np.float64)
    units = [_SECONDS_A_DAY if column["kind"] == "date" else 1 for column in columns]
    values = without_infinity(values) / units
    return values if np.isnan(codes).all() else np.where(np.equal(values, codes), np.nan, values)


def without_infinity(values: Value) -> Value:
    """NaN in its place, in two nodes."""
    return values + (values - values)


def _spellings(column: Column) -> dict[str, int]:
    """A graph cannot fold case, so it lists the usual spellings that Mercer would match."""
    texts = list(dict.fromkeys(spell(level) for level in [*column["levels"], *_FLAGS] for spell in _SPELLINGS))
    places = positions(np.array(texts, object), column["levels"], column["fold_case"])
    return dict(zip(texts, places.tolist(), strict=True))


def _features(columns: Sequence[Column], codes: Table) -> Table:
    """Each part has the features of one sort, and `owners` the column of each, by which they are then ordered."""
    parts, owners = [], []
    if numbers := _places(columns, "number", "date"):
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
    for place in _places(columns, *seasons.SEASONS):
        parts.append(seasons.features(columns[place]["kind"], codes[[place]].numbers()[:, 0]))
        owners += [place] * parts[-1].shape[1]
    return Table.of(*parts).placed(owners)
