"""Numeric points, dense or sparse, with their dot products and distances."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mercer.backends.cpu.layout import Layout
from mercer.backends.cpu.sparse_rows import SparseRows
from mercer.formula.opaque import Index, Rows
from mercer.runtime.compiled import loop
from mercer.samples import Samples

# A squared distance this small beside the squared norms has lost too many digits, and is taken again directly.
CANCELLED = {np.dtype(np.float32): 1e-3, np.dtype(np.float64): 1e-5}
_NO_ENTRIES = {dtype: (np.empty(0, dtype), np.empty(0, np.int64), np.empty(0, np.int64)) for dtype in CANCELLED}
_CENTRE_ROWS, _CENTRE_VALUES = 2048, 1 << 18  # any centre amid the data serves


@dataclass(eq=False)
class Vectors(Rows):
    dense: np.ndarray
    rest: SparseRows | None
    half_norms: np.ndarray
    """‖x‖² / 2"""
    reach: float
    """The largest half norm in the data set that these rows come from."""
    layout: Layout
    centre: np.ndarray | None
    cost: float

    @classmethod
    def of(cls, X: Samples, layout: Layout, like: Vectors | None, widths: np.ndarray | None) -> Vectors:
        dense, rest = layout.split(X)
        centre: Any = None
        if widths is not None:
            centre = centre_of(dense) if like is None else like.centre
            dense = np.subtract(dense, centre, order="C")
            dense *= 1 / (widths if widths.ndim == 0 or layout.dense is None else widths[layout.dense])
            if rest is not None:
                rest.values /= widths if widths.ndim == 0 else widths[layout.original_columns(rest)]
        dense = np.ascontiguousarray(dense)
        norms = np.einsum("ij,ij->i", dense, dense)
        if rest is not None:
            norms += rest.squared_norms()
        return cls(dense, rest, norms / 2, reach_of(norms / 2), layout, centre, layout.cost)

    def _with(self, dense: np.ndarray, rest: SparseRows | None, half_norms: np.ndarray) -> Vectors:
        return Vectors(dense, rest, half_norms, self.reach, self.layout, self.centre, self.cost)

    @property
    def width(self) -> int:
        return self.layout.width

    def __len__(self) -> int:
        return len(self.half_norms)

    def __getitem__(self, rows: Index) -> Vectors:
        dense = self.dense[rows] if isinstance(rows, slice) else self.dense.take(rows, axis=0)
        return self._with(dense, self.rest and self.rest[rows], self.half_norms[rows])

    def single(self) -> Vectors | None:
        return None if self.reach > 1e30 else self._single()

    def _single(self) -> Vectors:
        dense, half_norms = self.dense.astype(np.float32), self.half_norms.astype(np.float32)
        return self._with(dense, self.rest and self.rest.single(), half_norms)

    def magnitudes(self) -> np.ndarray:
        return 2 * self.half_norms

    def combination(self, coef: np.ndarray) -> Vectors:
        """The one point Σ coef · x, for dot products alone: it has no norm."""
        return self._with((coef @ self.dense)[None], self.rest and self.rest.combination(coef), np.full(1, np.nan))

    def matrix(self) -> Samples:
        """The prepared values with their columns in the original order, as an array or a sparse matrix."""
        if self.rest is None or self.layout.dense is None:
            return self.dense
        rest, full = self.rest[np.arange(len(self))], sparse.csr_array(self.dense)
        shape = len(self), self.layout.width
        scattered = sparse.csr_array((rest.values, self.layout.original_columns(rest), rest.starts), shape)
        return scattered + sparse.csr_array((full.data, self.layout.dense[full.indices], full.indptr), shape)

    def products(self, other: Vectors, out: np.ndarray | None = None) -> np.ndarray:
        """⟨x, z⟩ for each row x of these points and z of the other."""
        # NumPy's route for a matrix times its own transpose halves the products, but mirrors the result slowly.
        left = self.dense.copy() if other is self and self.dense.shape[1] < 200 else self.dense
        tile = np.dot(left, other.dense.T, out=out)
        if self.rest and other.rest:
            self.rest.add_products(other.rest, tile)
        return tile

    def squared_distances(self, other: Vectors) -> np.ndarray:
        """‖x − z‖², accurate also for points that are close together and far from the centre."""
        tile = self.products(other)
        share = tile.dtype.type(2 * CANCELLED[tile.dtype])
        _distances(tile, self.half_norms, other.half_norms, share, *self.arrays, *other.arrays)
        return tile

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """For compiled code: the dense part, and the values, columns and starts of the sparse part, or none."""
        if self.rest:
            return self.dense, *self.rest.arrays
        return self.dense, *_NO_ENTRIES[self.dense.dtype]


def centre_of(dense: np.ndarray) -> np.ndarray:
    step = max(len(dense) // _CENTRE_ROWS, dense.size // _CENTRE_VALUES) + 1
    sample = np.ascontiguousarray(dense[::step])  # its sum rounds by its layout
    return sample.sum(axis=0) / max(len(sample), 1)


def reach_of(half_norms: np.ndarray) -> float:
    reach = float(half_norms.max(initial=0))
    if not np.isfinite(reach):
        raise ValueError("The input holds values so large that their squares overflow. Scale the features.")
    return reach


@loop
def _distances(
    tile: np.ndarray,
    half_norms: np.ndarray,
    other_half_norms: np.ndarray,
    share: float,
    dense: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    other_dense: np.ndarray,
    other_values: np.ndarray,
    other_columns: np.ndarray,
    other_starts: np.ndarray,
) -> None:
    """Turn dot products into squared distances, in place."""
    for i in range(tile.shape[0]):
        own = half_norms[i]
        cancelled = False
        for j in range(tile.shape[1]):
            half = own + other_half_norms[j] - tile[i, j]
            tile[i, j] = half + half
            cancelled |= half + half < share * (own + other_half_norms[j])
        if not cancelled:
            continue
        for j in range(tile.shape[1]):
            if tile[i, j] >= share * (own + other_half_norms[j]):
                continue
            total = 0.0
            for k in range(dense.shape[1]):
                total += (dense[i, k] - other_dense[j, k]) ** 2
            a, a_end = (starts[i], starts[i + 1]) if len(starts) else (0, 0)
            b, b_end = (other_starts[j], other_starts[j + 1]) if len(other_starts) else (0, 0)
            while a < a_end or b < b_end:
                ours = b == b_end or (a < a_end and columns[a] <= other_columns[b])
                theirs = a == a_end or (b < b_end and other_columns[b] <= columns[a])
                total += ((values[a] if ours else 0.0) - (other_values[b] if theirs else 0.0)) ** 2
                a, b = a + ours, b + theirs
            tile[i, j] = total
