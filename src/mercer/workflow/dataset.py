"""A file read for learning: its features, its target, and a fitted encoder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mercer.files import PathLike
from mercer.libsvm.data import arrange
from mercer.samples import take
from mercer.tables.encoding.coder import TableCoder
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.matching import find_column
from mercer.tables.options import Options, shown
from mercer.tables.reading import LIBSVM_LABEL, typed_frame
from mercer.tables.source import Source, open_table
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

    def model(self, machine: Any) -> TableModel:
        """An unfitted model that treats the columns as `encoder` does, on whichever rows it is fitted."""
        layout, kind = self.layout if self.base is None else None, type(self.encoder)
        return TableModel(kind(**self.settled), machine, layout=layout, target=self.target_name, base=self.base)

    @property
    def settled(self) -> dict[str, Any]:
        """An encoder's parameters, with each column's kind as it was judged."""
        return self.encoder.get_params() | {"kinds": self.encoder.kinds_ or None}

    def for_svm(self, rows: np.ndarray | slice = slice(None)) -> Dataset:
        """Some of the rows, with the encoding that a fixed kernel needs."""
        assert self.target
        X, target = take(self.X, rows), replace(self.target, values=self.target.values.iloc[rows])
        return replace(self, X=X, target=target, encoder=TableEncoder(**self.settled).fit(X))

    def describe(self) -> dict[str, Any]:
        facts = {"file": self.source.notes.name, "format": self.source.description, "rows": self.X.shape[0]}
        return facts | {"features": self.X.shape[1], "columns": self.encoder.kinds_, "target": self.target_name}


def read_dataset(
    path: PathLike,
    options: Options,
    *,
    target: str | None,
    task: str | None,
    kinds: Mapping[str, str],
    ignore: Sequence[str],
    keep: Sequence[str] = (),
    coded: bool = False,
) -> Dataset:
    """For the task ONE_CLASS, which stands for all learning without a target, one that is named is only left out.

    A table is `coded` for a machine that makes its own features.
    """
    supervised = task != ONE_CLASS
    with open_table(path, options, whole=True, labelled=supervised) as source:
        notes, base, X = source.notes, None, None
        if source.blocks is None:
            (cells,) = source.frames
        else:
            data = arrange(list(source.blocks), path)
            cells, base, X = pd.DataFrame({LIBSVM_LABEL: data.labels}, data.lines, dtype=object), data.base, data.X
            if kinds or ignore or target not in (None, LIBSVM_LABEL, "1"):
                raise notes.error(
                    "LIBSVM rows have one label and numbers, so --target, --kind and --ignore do not apply"
                )
    names = list(cells.columns)
    given = {find_column(names, name, "--kind", notes): kind for name, kind in kinds.items()}
    given |= {find_column(names, name, "--ignore", notes): "ignore" for name in ignore}
    if target is not None:
        target = find_column(names, target, "--target", notes)
    elif supervised or base is not None:
        target = next((name for name in reversed(names) if given.get(name) != "ignore"), names[-1])
    if names == [target] and base is None:
        raise notes.error(f"there is only the column {shown(target)}. If it should be several, give --separator")
    given.pop(target or "", None)
    values = read_target(source, cells, target, task) if supervised and target else None
    copied = [find_column(names, name, "--keep", notes) for name in keep] + ([target] if target and not values else [])
    if values and len(values.values) < len(cells):
        kept = cells.index.isin(values.values.index)
        cells, X = cells[kept], None if X is None else X[kept]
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
    return Dataset(source, names, cells, X, target, values, encoder, base)
