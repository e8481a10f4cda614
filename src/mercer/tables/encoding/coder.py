"""From a raw table to one number for each cell, for a kernel that makes its own features."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from mercer.tables.encoding import columns
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.options import Notes


class TableCoder(TableEncoder):
    """Numbers stay as they are, dates become days, and each of any number of levels gets a code.

    A missing number is NaN, and a missing or unseen level is −1.
    """

    _most_levels = None

    def transform(self, X: Any) -> Any:
        """Complete numbers under the training table's names need no parsing, which would outlast a prediction."""
        if isinstance(X, pd.DataFrame) and self.missing is None and list(X.columns) == list(self.kinds_):
            plain = all(column["kind"] == "number" and column["code"] is None for column in self.columns_)
            if plain and len(self.columns_) == X.shape[1] and len(X):
                numbers = X.to_numpy()
                if numbers.dtype.kind in "fi" and np.isfinite(numbers).all():
                    return numbers.astype(np.float64, copy=False)
        return super().transform(X)

    @staticmethod
    def _output_names(column: columns.Column) -> list[str]:
        return [column["name"]]

    @staticmethod
    def _encode(column: columns.Column, values: pd.Series, out: np.ndarray, notes: Notes) -> None:
        read = columns.level_codes if column["kind"] == "category" else columns.plain_numbers
        out[:, 0] = read(column, values, notes)

    def _fit_kernel(self, numbers: Any) -> None:
        """The kernel is left to be learned."""
