"""Rows for leaves that compare one coordinate at a time, which no matrix product can do."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mercer.formula.opaque import Index, Rows
from mercer.runtime.compiled import loop
from mercer.samples import Samples, as_dense, as_numbers, check_same_width

# Nanoseconds that one kernel value takes: by itself, and for each dense column and stored sparse entry.
_BASE_COST, _DENSE_COST, _SPARSE_COST = 0.8, 0.1, 6.0
_FEATURE_STEP = 32  # this many rows of the transposed points stay in the cache
FEW_POINTS = 16  # too few to fill a vector loop


@dataclass(eq=False)
class Coordinates(Rows):
    values: Samples
    """A C-ordered array or, for data that is mostly zeros, a CSR matrix."""
    centre: np.ndarray | None
    cost: float

    @classmethod
    def of(
        cls, X: Samples, like: Coordinates | None, widths: np.ndarray | None = None, dense: bool = False
    ) -> Coordinates:
        """With `widths`, the points are divided by them, and dense ones are centred for the sake of float32."""
        X = as_numbers(X)
        n, width = X.shape
        if like is None:
            sparse_cost = _SPARSE_COST * X.nnz / max(n, 1) if sparse.issparse(X) and not dense else np.inf
            dense, cost = _DENSE_COST * width <= sparse_cost, _BASE_COST + min(_DENSE_COST * width, sparse_cost)
        else:
            check_same_width(like.values.shape[1], X)
            dense, cost = not sparse.issparse(like.values), like.cost
        if not dense:
            X = sparse.csr_array(X, copy=True)
            if widths is not None:
                X.data /= widths[X.indices] if widths.ndim else widths
            return cls(X, None, cost)
        X, centre = as_dense(X), None
        if widths is not None:
            centre = X.sum(axis=0) / max(n, 1) if like is None else like.centre
            X = (X - centre) / widths
        return cls(np.require(X, requirements=["C", "W", "E"]), centre, cost)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def __getitem__(self, rows: Index) -> Coordinates:
        return replace(self, values=self.values[rows])

    def single(self) -> Coordinates | None:
        if sparse.issparse(self.values) or np.abs(self.values).max(initial=0) > 1e15:
            return None
        return replace(self, values=self.values.astype(np.float32))

    def matrix(self) -> np.ndarray:
        return as_dense(self.values)

    def magnitudes(self) -> np.ndarray | float:
        """Gaps are taken directly, so their error grows with the coordinates themselves, not with their squares."""
        return 0.0 if sparse.issparse(self.values) else np.abs(self.values).sum(axis=1)

    def distances(self, other: Coordinates, chi_squared: bool = False) -> np.ndarray:
        """Σ |x − z|, or Σ (x − z)² / (x + z), for each row x of these points and z of the other."""
        if len(other) < min(FEW_POINTS, len(self)):
            return np.ascontiguousarray(other.distances(self, chi_squared).T)
        a, b = self.values, other.values
        out = np.zeros((len(self), len(other)), a.dtype)
        if sparse.issparse(a):
            _sparse_distances(*_arrays(a), *_arrays(b), chi_squared, out)
        else:
            _dense_distances(a, np.ascontiguousarray(b.T), chi_squared, np.finfo(a.dtype).tiny, out)
        return out


def _arrays(X: Samples) -> tuple[np.ndarray, ...]:
    return X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)


@loop
def _dense_distances(rows: np.ndarray, columns: np.ndarray, chi_squared: bool, tiny: float, out: np.ndarray) -> None:
    for first in range(0, rows.shape[1], _FEATURE_STEP):
        for i in range(out.shape[0]):
            for f in range(first, min(first + _FEATURE_STEP, rows.shape[1])):
                own, feature = rows[i, f], np.uint64(f)
                if chi_squared:
                    padded = own + tiny  # so that two zeros give 0
                    for j in range(out.shape[1]):
                        gap = own - columns[feature, j]
                        out[i, j] += gap * (gap / (padded + columns[feature, j]))
                else:
                    for j in range(out.shape[1]):
                        out[i, j] += abs(own - columns[feature, j])


@loop
def _sparse_distances(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    other_values: np.ndarray,
    other_columns: np.ndarray,
    other_starts: np.ndarray,
    chi_squared: bool,
    out: np.ndarray,
) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            a, b, total = starts[i], other_starts[j], 0.0
            while a < starts[i + 1] and b < other_starts[j + 1]:
                ours, theirs = columns[a] <= other_columns[b], other_columns[b] <= columns[a]
                x, z = values[a] * ours, other_values[b] * theirs
                total += (x - z) * ((x - z) / (x + z)) if chi_squared and x * z > 0 else abs(x - z)
                a, b = a + ours, b + theirs
            for k in range(a, starts[i + 1]):
                total += abs(values[k])
            for k in range(b, other_starts[j + 1]):
                total += abs(other_values[k])
            out[i, j] = total
