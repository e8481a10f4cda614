"""From a raw table to one number for each cell, for a kernel that makes its own features."""

from __future__ import annotations

from bisect import bisect_left
from contextlib import suppress
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from mercer.tables.cells import spell
from mercer.tables.encoding import columns, seasons
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.options import Notes

_FEW_ROWS = 16


class TableCoder(TableEncoder):
    """Numbers stay as they are, dates become days and places in their seasons, and each level gets a code.

    There may be any number of levels. A missing number is NaN, and a missing or unseen level is −1.
    """

    _most_levels = None

    def transform(self, X: Any) -> Any:
        """A few rows of plain cells under the training table's names skip the parser, which outlasts a prediction."""
        if isinstance(X, pd.DataFrame) and 0 < len(X) <= _FEW_ROWS and self.missing is None:
            with suppress(LookupError, ValueError, TypeError):
                rows = [dict(zip(X.columns, cells, strict=True)) for cells in X.to_numpy(object).tolist()]
                if len(rows[0]) == X.shape[1]:
                    return np.array(
                        [
                            [_plain(each, row[each["name"]]) for each in self._numeric() + self._strings()]
                            for row in rows
                        ]
                    )
        return super().transform(X)

    @staticmethod
    def _output_names(column: columns.Column) -> list[str]:
        return [f"{column['name']} {column['kind']}" if column["kind"] in seasons.SEASONS else column["name"]]

    @staticmethod
    def _encode(column: columns.Column, values: pd.Series, out: np.ndarray, notes: Notes) -> None:
        read = columns.level_codes if column["kind"] == "category" else columns.plain_numbers
        out[:, 0] = read(column, values, notes)

    def _fit_kernel(self, numbers: Any) -> None:
        """The kernel is left to be learned."""


def _plain(column: columns.Column, cell: Any) -> float:
    """Raises unless the cell can mean only one thing, and calls for no notice."""
    kind = column["kind"]
    if kind in ("number", "date") and column["missing"] and pd.isna(cell):
        return np.nan
    if kind == "number" and type(cell) in (int, float) and isfinite(cell) and cell != column["code"]:
        return float(cell)
    if kind == "date" and isinstance(cell, pd.Timestamp):
        return float(columns.days(cell.to_datetime64()))
    if kind in seasons.SEASONS and isinstance(cell, pd.Timestamp):
        return float(seasons.places(kind, np.array([columns.days(cell.to_datetime64())]))[0])
    if kind == "category":
        if (text := spell(cell)) == "":
            return -1.0
        if column["levels"][place := bisect_left(column["levels"], text)] == text:
            return float(place)
    raise LookupError
