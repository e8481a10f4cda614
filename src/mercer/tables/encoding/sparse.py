"""The encoding of a sparse matrix, which has only numbers and may be very wide."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from mercer.samples import as_numbers
from mercer.tables.encoding.scaling import standardisation

_MOST_DENSE_COLUMNS, _LEAST_DENSITY = 2000, 0.25


def learn_sparse(X: Any, robust: bool) -> dict[str, Any]:
    """Columns that are never used are left out. A full matrix is standardised; an emptier one keeps its zeros."""
    X = as_numbers(X)
    used = np.unique(X.indices[X.data != 0])
    if not len(used):
        raise ValueError("There is nothing to learn from: every feature is 0 in every row.")
    X = _columns(X, used).tocsc()
    if len(used) <= _MOST_DENSE_COLUMNS and X.nnz >= _LEAST_DENSITY * X.shape[0] * len(used):
        centre, scale = np.array([standardisation(X[:, [j]].toarray()[:, 0], robust) for j in range(len(used))]).T
        return {"used": used, "centre": centre.copy(), "scale": scale.copy()}
    largest = np.maximum.reduceat(np.abs(X.data), X.indptr[:-1])
    # Values within ±1 have been scaled already, perhaps row by row.
    return {"used": used, "centre": None, "scale": largest if largest.max() > 1 else np.ones(len(used))}


def encode_sparse(state: dict[str, Any], X: Any) -> Any:
    X = _columns(sparse.csr_array(as_numbers(X)), state["used"])
    if state["centre"] is not None:
        return (X.toarray() - state["centre"]) / state["scale"]
    X.data /= state["scale"][X.indices]
    return X


def _columns(X: Any, used: np.ndarray) -> sparse.csr_array:
    """X[:, used], whatever the width of X, and with no array of that width."""
    places = np.minimum(np.searchsorted(used, X.indices), len(used) - 1)
    kept = used[places] == X.indices
    starts = np.append(0, np.cumsum(kept))[X.indptr]
    return sparse.csr_array((X.data[kept], places[kept], starts), shape=(X.shape[0], len(used)))
