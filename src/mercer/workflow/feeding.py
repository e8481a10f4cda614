"""Feeding a file to any saved model: one from `mercer train`, from Python or from LIBSVM."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from mercer.libsvm.data import arrange
from mercer.libsvm.machines import features_for, is_from_libsvm
from mercer.libsvm.rows import LibsvmRows
from mercer.machines.tags import machine_tags
from mercer.tables.cells import default_names, spelled
from mercer.tables.matching import find_column, match_columns
from mercer.tables.options import Expected, counted, shown
from mercer.tables.reading import LIBSVM_LABEL, typed_frame
from mercer.tables.source import Source
from mercer.workflow.opened import Opened, steps_of

_MOST_DENSE_VALUES = 50_000_000
_MOST_NAMED_COLUMNS = 1_000_000


@dataclass(frozen=True)
class Batch:
    X: Any
    cells: pd.DataFrame
    """The same rows as the file has them. Of LIBSVM rows, the labels."""
    target: str | None
    """The column of `cells` that holds the truth, if one does."""


class Feeder:
    """Knows which columns a model takes, and in what form."""

    def __init__(self, model: Any) -> None:
        self.model, self.first = model, steps_of(model)[0]
        self.encoder = Opened(model).encoder
        self.fills_gaps = get_tags(self.first).input_tags.allow_nan and machine_tags(self.first).takes_tables
        self.width = getattr(self.first, "n_features_in_", None)  # None for a list of strings
        self.numeric = getattr(getattr(self.first, "kernel_", None), "_numeric", True) or self.fills_gaps
        self.named = hasattr(self.first, "feature_names_in_")
        self.target = getattr(model, "target", None)
        if self.encoder and not self.encoder.sparse_:
            names, self.kinds = list(self.encoder.kinds_), self.encoder._used_kinds()
        else:
            self.numeric = self.numeric or bool(self.encoder)
            width = min(self.width or 1, _MOST_NAMED_COLUMNS)
            names = list(self.first.feature_names_in_) if self.named else default_names(width)
            self.kinds = dict.fromkeys(names, "number" if self.numeric else "" if self.width else "text")
        # Where the target's place is not known, it is the last.
        self.layout = getattr(model, "layout", None) or [*names, f"column{len(names) + 1}"]
        self.place = self.target if getattr(model, "layout", None) else self.layout[-1]

    @property
    def expected(self) -> Expected:
        if self.encoder is None:
            return Expected(self.layout, self.kinds)
        levels = [level for column in self.encoder.columns_ for level in column.get("levels", ())]
        categories = frozenset(map(str.casefold, [*levels, *getattr(self.model, "spellings_", ())]))
        return Expected(self.layout, self.kinds, self.encoder.decimal_, self.encoder.date_order_, categories)

    def batches(self, source: Source, target: str | None = None) -> Iterator[Batch]:
        """`target` names the column of the truth, where that is not the one that the model expects."""
        base = getattr(self.model, "base", None)
        for rows in source.blocks or ():
            base = int(not (rows.features.indices == 0).any()) if base is None else base
            yield self._libsvm_batch(rows, base, source)
        for cells in source.frames:
            yield self._table_batch(cells, source, target)

    def _table_batch(self, cells: pd.DataFrame, source: Source, target: str | None) -> Batch:
        names, notes = list(cells.columns), source.notes
        target = target and find_column(names, target, "--target", notes)
        others = [name for name in names if name != target]
        numbered = target and names == default_names(len(names))
        given = default_names(len(others)) if numbered else others
        found = match_columns(given, self.layout, list(self.kinds), self.place, notes)
        found = {name: others[given.index(match)] if numbered else match for name, match in found.items()}
        kinds = {found[name]: kind for name, kind in self.kinds.items() if kind}
        typed = typed_frame(source, cells[[found[name] for name in self.kinds]], kinds)
        spare = [name for name in others if name not in set(found.values())] if not self.target else []
        target = target or found.get(self.place or "") or (spare[0] if len(spare) == 1 else None)
        return Batch(self._shaped(typed, source), cells, target)

    def _shaped(self, typed: pd.DataFrame, source: Source) -> Any:
        if self.encoder and not self.encoder.sparse_:
            X = typed.set_axis(list(self.kinds), axis=1)
            return X.reindex(columns=list(self.encoder.kinds_))
        gaps = typed.select_dtypes(np.float64).isna()
        if gaps.to_numpy().any() and not self.fills_gaps:
            row, column = np.argwhere(gaps.to_numpy())[0]
            cause = f"column {shown(gaps.columns[column])} has no number, and this model cannot fill one in"
            raise source.notes.error(cause, typed.index[row])
        X = typed.assign(**{name: spelled(typed[name]) for name in typed if typed[name].dtype.kind == "O"})
        if self.named:
            return X.set_axis(list(self.kinds), axis=1)
        return X.to_numpy() if self.width else X.to_numpy()[:, 0]

    def _libsvm_batch(self, rows: LibsvmRows, base: int, source: Source) -> Batch:
        path, notes = source.notes.path or "", source.notes
        if any(kind not in ("number", "") for kind in self.kinds.values()):
            raise notes.error("these are LIBSVM rows, but the model takes a table with text, categories or dates")
        trained_here = getattr(self.model, "base", None) is not None or is_from_libsvm(self.model)
        data = arrange([rows], path, base, self.width, "ignore" if trained_here else "error")
        cells = pd.DataFrame({LIBSVM_LABEL: data.labels}, data.lines, dtype=object)
        target = LIBSVM_LABEL if not np.isnan(data.y).all() else None
        if is_from_libsvm(self.model):
            return Batch(features_for(self.model, rows, path), cells, target)
        if data.n_ignored:
            indices = f"{base} to {base + data.X.shape[1] - 1}"
            notes.add(f"{counted(data.n_ignored, 'value')} left out, as the training file had only indices {indices}")
        # Scalers that centre refuse sparse rows.
        X = data.X.toarray() if np.prod(data.X.shape) <= _MOST_DENSE_VALUES else data.X
        return Batch(pd.DataFrame(X, columns=self.first.feature_names_in_) if self.named else X, cells, target)
