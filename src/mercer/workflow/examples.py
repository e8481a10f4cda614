"""The training rows that a model keeps as they were read, to explain a prediction by."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mercer.samples import take
from mercer.workflow.dataset import Dataset
from mercer.workflow.targets import CLASSIFICATION

_MOST_CELLS, _LEAST_ROWS = 500_000, 200


def examples_of(dataset: Dataset) -> dict[str, Any]:
    """All rows or a sample, without the columns that were left out; their targets; and their places in the file."""
    X, n = dataset.X, dataset.X.shape[0]
    X = X if sparse.issparse(X) else X[list(dataset.encoder._used_kinds())]
    most = max(round(_MOST_CELLS * n / max(X.size, 1)), _LEAST_ROWS)
    rows = np.sort(np.random.default_rng(0).permutation(n)[:most])
    X, y = take(X, rows), None if dataset.y is None else pd.Series(dataset.y[rows])
    if isinstance(X, pd.DataFrame):  # codes are far quicker to save and load than text
        texts = [name for name, kind in dataset.encoder._used_kinds().items() if kind not in ("number", "date")]
        X = X.astype(dict.fromkeys(texts, "category")).reset_index(drop=True)
    y = y.astype("category") if y is not None and dataset.task == CLASSIFICATION else y
    return {"X": X, "y": y, "rows": dataset.positions[rows]}
