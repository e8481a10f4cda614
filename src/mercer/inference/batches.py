"""New rows for any fitted model, in batches: from a file of any length, or from a table in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags

from mercer.gram.partitions import is_lazy
from mercer.inference.model_parts import ModelParts
from mercer.libsvm.data import arrange
from mercer.libsvm.machines import features_for, is_from_libsvm
from mercer.libsvm.rows import LibsvmRows, stack
from mercer.machines.tags import machine_tags
from mercer.persistence.file import load
from mercer.samples import Samples, as_samples
from mercer.tables.cells import default_names, spelled
from mercer.tables.encoding.schema import CodedTable, as_cells
from mercer.tables.frames import frame_source, is_path
from mercer.tables.matching import find_column, match_columns
from mercer.tables.notices import counted, shown
from mercer.tables.options import Expected, ReadOptions
from mercer.tables.reading import LIBSVM_LABEL, typed_frame
from mercer.tables.source import Source, open_table

_MOST_DENSE_VALUES = 50_000_000
_MOST_NAMED_COLUMNS = 1_000_000


@dataclass(frozen=True)
class Batch:
    X: Samples
    """The rows in a form that the model takes. Of a table, the parsed columns that it uses."""
    cells: pd.DataFrame
    """The same rows as the table has them, by their lines. Of LIBSVM rows, the labels."""
    target: str | None = None
    """The column of `cells` that holds the truth, if one does."""
    coded: CodedTable | None = None

    @property
    def inputs(self) -> Any:
        """The rows in the form that the model predicts from most quickly."""
        return self.X if self.coded is None else self.coded


@dataclass(frozen=True)
class NewRows:
    """A fitted model, and a table that is open for it. The batches can be gone through once."""

    model: Any
    source: Source
    batches: Iterable[Batch]

    def whole(self) -> Batch:
        """All the rows in one batch."""
        batches = list(self.batches)
        if not sum(len(batch.cells) for batch in batches):
            raise self.source.notes.error("there are no rows")
        if len(batches) == 1:
            return batches[0]
        parts = [batch.X for batch in batches]
        if any(map(sparse.issparse, parts)):
            X = stack([sparse.csr_array(part) for part in parts])
        else:
            X = pd.concat(parts) if isinstance(parts[0], pd.DataFrame) else np.concatenate(parts)
        return Batch(X, pd.concat(batch.cells for batch in batches), batches[0].target)


@contextmanager
def open_rows(
    model: Any, data: Any, reading: ReadOptions, target: Any = None, names_columns: bool = False
) -> Iterator[NewRows]:
    """Open a file or a table in memory for a model, or for the path of one.

    `target` names the column of the truth, where that is not the model's own. Rows in memory are read as a table if the
    model takes raw tables, or the caller names columns; otherwise the model gets them as they are.
    """
    if is_path(model):
        if is_path(data) and model == data == "-":
            raise ValueError("The model and the data cannot both come from standard input.")
        model = load(model)
    reader = _BatchReader(ModelParts(model), target)
    if reading.missing is None and reader.encoder:
        reading = replace(reading, missing=reader.encoder.missing)
    if is_path(data):
        with open_table(data, reading, reader.expected, labelled=False) as source, _giving_notices(source):
            yield NewRows(model, source, reader.batches(source))
    elif not sparse.issparse(data) and (reader.schema or names_columns or target is not None):
        with _giving_notices(source := frame_source(as_cells(data), reading, reader.expected)):
            yield NewRows(model, source, reader.batches(source))
    else:
        X = as_samples(data.compute() if is_lazy(data) else data)
        with _giving_notices(source := frame_source(pd.DataFrame(), reading)):
            yield NewRows(model, source, [Batch(X, pd.DataFrame(index=range(X.shape[0])))])


@contextmanager
def _giving_notices(source: Source) -> Iterator[None]:
    try:
        yield
    finally:
        source.notes.warn()


class _BatchReader:
    """Knows which columns a model takes, and in what form."""

    def __init__(self, parts: ModelParts, target: Any) -> None:
        self.model, self.first, self.encoder, self.schema = parts.model, parts.first, parts.encoder, parts.schema
        self.named_target = target
        self.width = getattr(self.first, "n_features_in_", None)  # None for a list of strings
        if self.schema:
            names, self.kinds = list(self.schema.kinds_), self.schema.used_kinds
        else:
            self.fills_gaps = machine_tags(self.first).takes_tables and get_tags(self.first).input_tags.allow_nan
            numbered = default_names(min(self.width or 1, _MOST_NAMED_COLUMNS))
            names = list(getattr(self.first, "feature_names_in_", numbered))
            self.kinds = dict.fromkeys(names, self._kind_without_schema())
        self.layout: list[str] = getattr(self.model, "layout", None) or []
        self.target = getattr(self.model, "target", None)
        if not self.layout:  # where the target's place is not known, it is the last
            self.target = f"column{len(names) + 1}"
            self.layout = [*names, self.target]

    def _kind_without_schema(self) -> str:
        """How all columns are parsed. The empty string leaves each to be judged."""
        if self.encoder or self.fills_gaps or getattr(getattr(self.first, "kernel_", None), "_numeric", True):
            return "number"
        return "" if self.width else "text"

    @property
    def expected(self) -> Expected:
        if self.encoder is None:
            return Expected(self.layout, self.kinds)
        levels = [level for column in self.encoder.columns_ for level in column.get("levels", ())]
        categories = frozenset(map(str.casefold, [*levels, *getattr(self.model, "spellings_", ())]))
        return Expected(self.layout, self.kinds, self.encoder.decimal_, self.encoder.date_order_, categories)

    def batches(self, source: Source) -> Iterator[Batch]:
        """Each batch comes after its notices."""
        base = getattr(self.model, "base", None)
        for rows in source.blocks or ():
            if base is None:
                base = 0 if (rows.features.indices == 0).any() else 1
            batch = self._libsvm_batch(rows, base, source)
            source.notes.warn()
            yield batch
        for cells in source.frames:
            batch = self._table_batch(cells, source)
            source.notes.warn()
            yield batch

    def _table_batch(self, cells: pd.DataFrame, source: Source) -> Batch:
        found, target = self._find_columns(list(cells.columns), source)
        if self.schema:
            columns = self.schema.parse(cells, found, source.parser)
            coded = self.schema.code(columns, cells.index, source.notes)
            return Batch(self.schema.as_frame(columns, cells.index), cells, target, coded)
        kinds = {found[name]: kind for name, kind in self.kinds.items() if kind}
        parsed = typed_frame(source, cells[[found[name] for name in self.kinds]], kinds)
        parsed = parsed.set_axis(list(self.kinds), axis=1)
        return Batch(self._as_plain_rows(parsed, source), cells, target)

    def _find_columns(self, names: list[str], source: Source) -> tuple[dict[str, str], str | None]:
        """The table's name for each of the model's columns, and for the column of the truth."""
        notes, needed, target = source.notes, list(self.kinds), None
        if self.named_target is not None:
            target = find_column(names, self.named_target, "target", notes)
        others = [name for name in names if name != target]
        # Columns without names are known by their positions, among which the truth does not count.
        given = default_names(len(others)) if names == default_names(len(names)) else others
        in_table = dict(zip(given, others, strict=True))
        matches = match_columns(given, self.layout, needed, self.target, notes)
        found = {name: in_table[match] for name, match in matches.items()}
        target = target or found.get(self.target or "")
        spare = set(others) - set(found.values())
        if target is None and len(spare) == 1 and notes.path and not getattr(self.model, "target", None):
            target = spare.pop()
        return found, target

    def _as_plain_rows(self, parsed: pd.DataFrame, source: Source) -> Samples:
        """The rows for a model that takes no raw table."""
        gaps = parsed.select_dtypes(np.float64).isna()
        if gaps.to_numpy().any() and not self.fills_gaps:
            row, column = np.argwhere(gaps.to_numpy())[0]
            cause = f"column {shown(gaps.columns[column])} has no number, and this model cannot fill one in"
            raise source.notes.error(cause, parsed.index[row])
        X = parsed.assign(**{name: spelled(parsed[name]) for name in parsed if parsed[name].dtype.kind == "O"})
        if hasattr(self.first, "feature_names_in_"):
            return X
        return X.to_numpy() if self.width else X.to_numpy()[:, 0]

    def _libsvm_batch(self, rows: LibsvmRows, base: int, source: Source) -> Batch:
        path, notes = source.notes.path or "", source.notes
        if any(kind not in ("number", "") for kind in self.kinds.values()):
            raise notes.error("these are LIBSVM rows, but the model takes a table with text, categories or dates")
        was_trained_on_such = getattr(self.model, "base", None) is not None or is_from_libsvm(self.model)
        width = len(self.schema.kinds_) if self.schema else self.width
        data = arrange([rows], path, base, width, "ignore" if was_trained_on_such else "error")
        cells = pd.DataFrame({LIBSVM_LABEL: data.labels}, data.lines, dtype=object)
        target = None if np.isnan(data.y).all() else LIBSVM_LABEL
        if is_from_libsvm(self.model):
            return Batch(features_for(self.model, rows, path), cells, target)
        if data.n_ignored:
            indices = f"{base} to {base + data.X.shape[1] - 1}"
            notes.add(f"{counted(data.n_ignored, 'value')} left out, as the training file had only indices {indices}")
        X = data.X
        if np.prod(X.shape) <= _MOST_DENSE_VALUES:  # scalers that centre refuse sparse rows
            X = X.toarray()
        if hasattr(self.first, "feature_names_in_"):
            X = pd.DataFrame(X, columns=self.first.feature_names_in_)
        return Batch(X, cells, target)
