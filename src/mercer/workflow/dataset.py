"""A file read for learning: its features, its target, and a fitted encoder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mercer.files import PathLike
from mercer.libsvm.data import arrange
from mercer.machines.dependence import Dependence
from mercer.samples import take
from mercer.tables.encoding.coder import TableCoder
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.frames import frame_source
from mercer.tables.matching import find_column
from mercer.tables.options import ReadOptions, shown
from mercer.tables.reading import LIBSVM_LABEL, typed_frame
from mercer.tables.source import Source, open_table
from mercer.workflow.structure import read_groups, read_times, time_kind
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import ONE_CLASS, Target, read_target


@dataclass(frozen=True)
class Dataset:
    source: Source
    layout: list[str]
    """The file's columns."""
    cells: pd.DataFrame
    """The columns to copy to an output, as the file has them: those to keep, then a target that is not learned."""
    X: Any
    target_name: str | None
    target: Target | None
    encoder: TableEncoder
    base: int | None
    positions: np.ndarray
    """Of the rows among the file's, some of which may have had no target."""
    dependence: Dependence
    group_name: str | None
    time_name: str | None
    ranks: bool = False
    """Whether its models are fitted to rank the rows."""

    @property
    def task(self) -> str:
        return self.target.task if self.target else ONE_CLASS

    @cached_property
    def y(self) -> Any:
        return self.target.values.to_numpy() if self.target else None

    def model(self, machine: Any) -> TableModel:
        """An unfitted model that treats the columns as `encoder` does, on whichever rows it is fitted."""
        layout, kind = self.layout if self.base is None else None, type(self.encoder)
        encoder = kind(**self.settled)
        return TableModel(encoder, machine, layout=layout, target=self.target_name, base=self.base, ranks=self.ranks)

    @property
    def settled(self) -> dict[str, Any]:
        """An encoder's parameters, with each column's kind as it was judged."""
        return self.encoder.get_params() | {"kinds": self.encoder.kinds_ or None}

    def for_svm(self, rows: np.ndarray | slice = slice(None)) -> Dataset:
        """Some of the rows, with the encoding that a fixed kernel needs."""
        assert self.target
        X, target = take(self.X, rows), replace(self.target, values=self.target.values.iloc[rows])
        encoder, dependence = TableEncoder(**self.settled).fit(X), self.dependence[rows]
        return replace(self, X=X, target=target, encoder=encoder, positions=self.positions[rows], dependence=dependence)

    def describe(self) -> dict[str, Any]:
        facts = {"file": self.source.notes.name, "format": self.source.description, "rows": self.X.shape[0]}
        facts |= {"features": self.X.shape[1], "columns": self.encoder.kinds_, "target": self.target_name}
        return facts | {key: name for key, name in (("group", self.group_name), ("time", self.time_name)) if name}


def read_dataset(
    path: PathLike | pd.DataFrame,
    options: ReadOptions,
    *,
    target: str | None,
    task: str | None,
    kinds: Mapping[str, str],
    ignore: Sequence[str],
    keep: Sequence[str] = (),
    coded: bool = False,
    group: str | None = None,
    time: str | None = None,
) -> Dataset:
    """For the task ONE_CLASS, which stands for all learning without a target, one that is named is only left out.

    A table is `coded` for a machine that makes its own features.
    """
    supervised = task != ONE_CLASS
    in_memory = isinstance(path, pd.DataFrame)
    opened = (
        nullcontext(frame_source(path)) if in_memory else open_table(path, options, whole=True, labelled=supervised)
    )
    with opened as source:
        notes, base, X = source.notes, None, None
        if source.blocks is None:
            (cells,) = source.frames
        else:
            data = arrange(list(source.blocks), path)
            cells, base, X = pd.DataFrame({LIBSVM_LABEL: data.labels}, data.lines, dtype=object), data.base, data.X
            if kinds or ignore or group or time or target not in (None, LIBSVM_LABEL, "1"):
                raise notes.error(
                    "LIBSVM rows have one label and numbers, "
                    "so --target, --kind, --ignore, --group and --time do not apply"
                )
    names = list(cells.columns)
    given = {name: kind for name, kind in source.roles.items() if name in names}
    if supervised and target is None and len(given) == len(names):
        raise notes.error(
            "sequences have no labels. Give a table of them with --labels, or a folder with a file for each class"
        )
    given |= {find_column(names, name, "--kind", notes): kind for name, kind in kinds.items()}
    given |= {find_column(names, name, "--ignore", notes): "ignore" for name in ignore}
    group = None if group is None else find_column(names, group, "--group", notes)
    time = None if time is None else find_column(names, time, "--time", notes)
    if target is not None:
        target = find_column(names, target, "--target", notes)
    elif supervised or base is not None:
        target = next(
            (name for name in reversed(names) if given.get(name) != "ignore" and name not in (group, time)), names[-1]
        )
    if len(roles := [name for name in (target, group, time) if name]) > len(set(roles)):
        raise notes.error("the target, --group and --time must be different columns")
    if names == [target] and base is None:
        raise notes.error(f"there is only the column {shown(target)}. If it should be several, give --separator")
    given.pop(target or "", None)
    values = read_target(source, cells, target, task) if supervised and target else None
    copied = [find_column(names, name, "--keep", notes) for name in keep] + ([target] if target and not values else [])
    positions = np.flatnonzero(cells.index.isin(values.values.index)) if values else np.arange(len(cells))
    if len(positions) < len(cells):
        cells, X = cells.iloc[positions], None if X is None else X[positions]
    groups = times = None
    if group:
        groups, given[group] = read_groups(source, cells, group), "ignore"
    if time:  # a column that counts the rows would otherwise be left out
        given.setdefault(time, measure := time_kind(source, cells, time, given.get(time)))
        times = read_times(source, cells, time, measure)
    if X is None:
        X = typed_frame(source, cells.drop(columns=[target] if target else []), given)
    cells = cells[list(dict.fromkeys(copied))].copy()  # the others' text outweighs all that is learned from it
    notes.warn()
    parser = source.parser
    missing = None if options.missing is None else list(options.missing)
    kind = TableCoder if coded and base is None else TableEncoder
    encoder = kind(given or None, decimal=parser.decimal, date_order=parser.date_order, missing=missing)
    try:
        encoder.fit(X)
    except ValueError as error:  # the encoder knows no file
        raise notes.error(str(error)) from None
    return Dataset(
        source, names, cells, X, target, values, encoder, base, positions, Dependence(groups, times), group, time
    )
