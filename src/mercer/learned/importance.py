"""How much a model's predictions depend on each column."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from mercer.samples import Samples, take

_PREDICTIONS = 6000  # for all columns together
_PAIRS = 8, 600  # the fewest and the most


def importances(predict: Callable[[Samples], np.ndarray], X: Samples, rng: np.random.Generator) -> np.ndarray:
    """The mean squared change when a column takes another row's value (Sobol's total effect), as shares."""
    if X.ndim == 1:
        return np.ones(1)
    n, width = X.shape
    changes = 2 * X.nnz / n if sparse.issparse(X) else width
    pairs = rng.integers(n, size=(2, int(np.clip(_PREDICTIONS / max(changes, 1), *_PAIRS))))
    own, other = take(X, pairs[0]), take(X, pairs[1])
    if sparse.issparse(X):
        rows, columns = (own != other).nonzero()
    else:
        ours, theirs = (pd.DataFrame(np.asarray(each)) for each in (own, other))
        rows, columns = np.nonzero((ours != theirs) & (ours.notna() | theirs.notna()))
    if not len(rows):
        return np.zeros(width)
    squares = np.sum((predict(_swapped(own, other, rows, columns)) - predict(own)[rows]) ** 2, axis=1)
    totals = np.bincount(columns, squares, width)
    return totals / (totals.sum() or 1.0)


def _swapped(own: Samples, other: Samples, rows: np.ndarray, columns: np.ndarray) -> Samples:
    """Each of the `rows` of `own`, with one of its `columns` taken from `other`."""
    places = np.arange(len(rows)), columns
    if sparse.issparse(own):
        gaps = np.ravel((other - own)[rows, columns])
        return own[rows] + sparse.csr_array((gaps, places), (len(rows), own.shape[1]))
    swapped = np.asarray(own)[rows]
    swapped[places] = np.asarray(other)[rows, columns]
    return pd.DataFrame(swapped, columns=own.columns).astype(own.dtypes) if hasattr(own, "iloc") else swapped
