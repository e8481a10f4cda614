"""From a column's codes to the features that a fixed kernel compares: standardised numbers, and a mark for a level."""

from __future__ import annotations

import numpy as np

from mercer.tables.encoding import seasons
from mercer.tables.encoding.columns import STRINGS, Column
from mercer.tables.encoding.schema import CodedTable
from mercer.tables.notices import Notes, shown

MOST_LEVELS = 200  # that get a feature each
_NORMAL_RANGE = 3.29  # standard deviations that hold the middle 90% of a normal distribution
_FARTHEST = 1e100  # standard deviations, so that squared distances stay finite


def learn_scales(table: CodedTable, robust: bool) -> list[Column]:
    """The schema's columns, with a centre and a scale for each number, and only the commonest of many levels."""
    codes, notes = iter(table.numbers.T), Notes()
    columns = []
    for column in table.schema.columns_:
        if column["kind"] in STRINGS:
            columns.append(column)
        elif column["kind"] == "category":
            next(codes)
            columns.append(_with_commonest_levels(column, notes))
        else:
            columns.append(column | _scales(next(codes), robust, column.get("is_time", False)))
    notes.warn()
    return columns


def _with_commonest_levels(column: Column, notes: Notes) -> Column:
    levels = column["levels"]
    if len(levels) <= MOST_LEVELS:
        return column
    subject = f"column {shown(column['name'])} has {len(levels):,} categories"
    notes.add(f"{subject}; all but the {MOST_LEVELS} commonest count as one")
    kept = np.sort(np.argsort(np.negative(column["counts"]), kind="stable")[:MOST_LEVELS])
    counts = [column["counts"][place] for place in kept]
    return column | {"levels": [levels[place] for place in kept], "counts": counts, "complete": False}


def _scales(numbers: np.ndarray, robust: bool, is_time: bool) -> dict[str, float]:
    missing = np.isnan(numbers)
    stand_in = np.min if is_time else np.median
    fill = 0.0 if missing.all() else float(stand_in(numbers[~missing]))
    centre, scale = standardisation(np.where(missing, fill, numbers), robust)
    return {"fill": fill, "centre": centre, "scale": scale}


def standardisation(numbers: np.ndarray, robust: bool) -> tuple[float, float]:
    """A centre and a scale. Two values become 0 and 1, as a rare flag would otherwise outweigh all else."""
    low, high = numbers.min(), numbers.max()
    if ((numbers == low) | (numbers == high)).all():
        return float(low), float(high - low) or 1.0
    size = max(-low, high)  # so that the squares neither overflow nor vanish
    centre, scale = (numbers / size).mean(), (numbers / size).std()
    if robust:
        bottom, centre, top = np.quantile(numbers / size, [0.05, 0.5, 0.95])
        scale = (top - bottom) / _NORMAL_RANGE or scale
    return float(centre * size), float(scale * size) or 1.0


def feature_names(column: Column) -> list[str]:
    """The names of the features of a number, date, season or category."""
    name = column["name"]
    if column["kind"] in seasons.SEASONS:
        return [f"{name} {ending}" for ending in seasons.endings(column["kind"])]
    if column["kind"] == "category":
        return [f"{name}={level}" for level in column["levels"]]
    if column["missing"]:
        return [name, f"{name} is missing"]
    return [name]


def features(table: CodedTable) -> np.ndarray:
    """Rows × features, for a table whose schema has the columns that `learn_scales` gave."""
    columns = table.schema.numeric
    edges = np.cumsum([0, *(len(feature_names(column)) for column in columns)])
    out = np.zeros((table.shape[0], edges[-1]))
    for place, column in enumerate(columns):
        _fill(out[:, edges[place] : edges[place + 1]], column, table.numbers[:, place])
    return out


def _fill(out: np.ndarray, column: Column, codes: np.ndarray) -> None:
    """Write one column's features into `out`, which holds zeros."""
    if column["kind"] in seasons.SEASONS:
        out[:] = seasons.features(column["kind"], codes)
    elif column["kind"] == "category":
        rows = np.flatnonzero(codes >= 0)
        out[rows, codes[rows].astype(int)] = 1
    else:
        missing = np.isnan(codes)
        with np.errstate(over="ignore"):
            scaled = (np.where(missing, column["fill"], codes) - column["centre"]) / column["scale"]
        out[:, 0] = np.clip(scaled, -_FARTHEST, _FARTHEST)
        if column["missing"]:
            out[:, 1] = missing
