"""Two tables of any length, read into one frame of the columns that both have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mercer.files import PathLike
from mercer.libsvm.data import arrange
from mercer.tables.cells import are_positions, spell, spelled
from mercer.tables.matching import common_columns, find_choices, find_column, match_columns
from mercer.tables.notices import Notes, counted, listed, shown
from mercer.tables.options import Expected, ReadOptions
from mercer.tables.reading import libsvm_frame, typed_frame
from mercer.tables.source import Source, open_table
from mercer.tables.values.flags import read_flag

_MOST_CELLS, _LEAST_ROWS = 10_000_000, 1000  # of each table, which keeps the memory under a gigabyte
_SLACK = 1.2  # times the rows that are wanted, before some are dropped
_KIND_NAMES = {"f": "numbers", "M": "dates"}


@dataclass(frozen=True)
class Wanted:
    """What the user has said of the columns, and what a model needs of them."""

    kinds: Mapping[str, str]
    ignore: Sequence[str]
    of_model: Expected = field(default_factory=Expected)
    target: str | None = None
    """The model's, which the tables need not have."""


@dataclass(frozen=True)
class Side:
    """One of the two tables."""

    source: Source
    n_rows: int
    """All that it has."""
    lines: np.ndarray
    """Those of the rows that are compared."""

    def describe(self) -> dict[str, Any]:
        return {"file": self.source.notes.name, "rows": self.n_rows, "rows_compared": len(self.lines)}


@dataclass
class Tables:
    old: Side
    new: Side
    frame: pd.DataFrame
    """The parsed rows of the old table and then those of the new, under the old one's names."""
    kinds: dict[str, str]
    """Those that the user, a model or a file's format has settled."""
    model_names: dict[str, str]
    """For each column that a model uses, its name here."""


def read_both(
    old_path: PathLike, new_path: PathLike, reading: ReadOptions, wanted: Wanted, rng: np.random.Generator
) -> Tables:
    if old_path == new_path == "-":
        raise ValueError("The two tables cannot both come from standard input.")
    old, cells = _read(old_path, reading, wanted.of_model, rng)
    old_names, parser, both = list(cells), old.source.parser, Notes()
    in_old = _model_columns(old_names, wanted, old.source.notes)
    model_names = {name: in_old[name] for name in wanted.of_model.kinds}
    settled = old.source.roles | {model_names[name]: kind for name, kind in wanted.of_model.kinds.items()}
    given = find_choices(old_names, wanted.kinds, "kind", old.source.notes)
    settled |= {name: kind for name, kind in given.items() if kind != "ignore"}
    singles = set(cells.select_dtypes(np.float32))
    old_rows = _parsed(old.source, cells, settled)
    del cells

    # What the old table has shown settles what the new one leaves open.
    expected = wanted.of_model
    expected = replace(
        expected, decimal=parser.decimal or expected.decimal, date_order=parser.date_order or expected.date_order
    )
    new, cells = _read(new_path, reading, expected, rng)
    in_new = _model_columns(list(cells), wanted, new.source.notes)
    if in_old and (are_positions(old_names) or are_positions(list(cells))):
        names = {in_old[name]: in_new[name] for name in in_old if name in in_new}
    else:
        names = common_columns(old_names, list(cells), both)
    ignored = {find_column([*old_names, *cells], name, "ignore", both) for name in wanted.ignore}
    ignored = {name for name in names if ignored & {name, names[name]} or given.get(name) == "ignore"}
    if needed := ignored & set(model_names.values()):
        both.add(f"the model's predictions still depend on {listed(sorted(needed))}")
    names = {name: new_name for name, new_name in names.items() if name not in ignored - needed}
    texts = {name: "text" for name in names if old_rows[name].dtype.kind == "O" and old_rows[name].notna().any()}
    new_kinds = {names[name]: kind for name, kind in (texts | settled).items() if name in names}
    singles |= {name for name in names if cells[names[name]].dtype == np.float32}
    new_rows = _parsed(new.source, cells[list(names.values())], new_kinds)
    del cells

    columns = {}
    for name, new_name in names.items():
        _check_units(name, old.source, new_name, new.source)
        columns[name] = _joined(old_rows.pop(name), new_rows.pop(new_name), settled, both)
        if name in singles and columns[name].dtype.kind == "f":  # or tied values would differ by their rounding
            columns[name] = columns[name].astype(np.float32).astype(np.float64)
    for each in old.source.notes, new.source.notes, both:
        each.warn()
    kinds = {name: kind for name, kind in settled.items() if name in names} | dict.fromkeys(needed, "ignore")
    return Tables(old, new, pd.DataFrame(columns, copy=False), kinds, model_names)


def _model_columns(names: list[str], wanted: Wanted, notes: Notes) -> dict[str, str]:
    """A table's name for each column of the model's training table that it has."""
    model = wanted.of_model
    return match_columns(names, model.names, list(model.kinds), wanted.target, notes) if model.kinds else {}


def _read(
    path: PathLike, reading: ReadOptions, expected: Expected, rng: np.random.Generator
) -> tuple[Side, pd.DataFrame]:
    """A table's cells: all of them, or those of a random sample of its rows."""
    with open_table(path, reading, expected) as source:
        frames = source.frames
        if source.blocks is not None:
            rows = arrange(list(source.blocks), path)
            frames = iter([libsvm_frame(rows, source.notes).set_axis(rows.lines)])
        # Each row draws a key, and those with the least keys are kept.
        kept: list[tuple[pd.DataFrame, np.ndarray]] = []
        n_rows, most, limit = 0, 0, 1.0
        for cells in frames:
            n_rows, most = n_rows + len(cells), max(_MOST_CELLS // max(cells.shape[1], 1), _LEAST_ROWS)
            kept.append(_below(cells, rng.random(len(cells)), limit))
            if sum(len(keys) for _, keys in kept) > _SLACK * most:
                limit = _thin(kept, most)
    if n_rows < 2:
        raise source.notes.error(f"the table has {counted(n_rows, 'row')}, but a comparison needs at least two")
    if sum(len(keys) for _, keys in kept) > most:
        _thin(kept, most)
    cells = pd.concat([cells for cells, _ in kept])
    return Side(source, n_rows, cells.index.to_numpy()), cells


def _thin(kept: list[tuple[pd.DataFrame, np.ndarray]], most: int) -> float:
    """Drop all but so many rows, in place, and return the least key that is dropped."""
    limit = float(np.partition(np.concatenate([keys for _, keys in kept]), most)[most])
    for place, (cells, keys) in enumerate(kept):
        kept[place] = _below(cells, keys, limit)
    return limit


def _below(cells: pd.DataFrame, keys: np.ndarray, limit: float) -> tuple[pd.DataFrame, np.ndarray]:
    return cells[keys < limit], keys[keys < limit]


def _parsed(source: Source, cells: pd.DataFrame, kinds: dict[str, str]) -> pd.DataFrame:
    dates = {name: "date" for name in cells if source.parser.holds_dates_as_numbers(cells[name])}
    return typed_frame(source, cells, dates | kinds)


def _check_units(name: str, old: Source, new_name: str, new: Source) -> None:
    before, after = old.parser.spellings.get(name, {}).get("unit"), new.parser.spellings.get(new_name, {}).get("unit")
    if before and after and before != after:
        cause = f"column {shown(new_name)} is in {shown(after)} here, but in {shown(before)} in {old.notes.name}"
        raise new.notes.error(f"{cause}. Convert it first")


def _joined(old: pd.Series, new: pd.Series, settled: dict[str, str], notes: Notes) -> pd.Series:
    """A column of both tables. If they disagree on its kind, it is `settled` as a category."""
    if "O" in (old.dtype.kind, new.dtype.kind) and (spellings := _flag_spellings(old, new)):
        old, new = (side.astype(object).map(spellings) for side in (old, new))
    elif old.dtype.kind != new.dtype.kind:
        if old.isna().all():
            old = new.iloc[:0].reindex(old.index)
        elif new.isna().all():
            new = old.iloc[:0].reindex(new.index)
        else:
            before, after = (_KIND_NAMES.get(side.dtype.kind, "text") for side in (old, new))
            subject = f"column {shown(old.name)} has {before} in the first table and {after} in the second"
            notes.add(f"{subject}, and is compared as categories")
            settled[old.name] = "category"
            old, new = (pd.Series(spelled(side), dtype=object) for side in (old, new))
    column = pd.concat([old, new], ignore_index=True)
    return column.astype("category") if isinstance(old.dtype, pd.CategoricalDtype) else column


def _flag_spellings(old: pd.Series, new: pd.Series) -> dict[Any, str]:
    """If each table says yes and no in one way of its own, the old one's word for each value; otherwise nothing."""
    before, after = (list(side.dropna().unique()[:3]) for side in (old, new))
    words = {read_flag(value): spell(value) for value in before}
    if len(words) != 2 or len(before) != 2 or len(after) > 2 or None in words:
        return {}
    if any(read_flag(value) is None for value in after):
        return {}
    return {value: words[read_flag(value)] for value in before + after}
