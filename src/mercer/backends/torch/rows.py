"""The rows of a numeric leaf on a device. They stand in for the processor's `Vectors` and `Coordinates`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mercer.arrays import Array, host
from mercer.backends.cpu.vectors import reach_of
from mercer.backends.torch import column_sums
from mercer.backends.torch.array import DeviceArray
from mercer.formula.opaque import Index, Rows
from mercer.samples import Samples, as_numbers, check_same_width, refuse_non_finite

_DENSE_SHARE, _MOST_DENSE_COLUMNS = 1 / 16, 4096  # of the memory: sparse rows within both are made dense once
_BASE_COST, _COLUMN_COST = 0.02, 1e-4  # nanoseconds a value, on a large GPU
_SHARE = 4  # a leaf's own temporaries take at most the tile's bytes over this


@dataclass(eq=False)
class DeviceRows(Rows):
    values: Array
    """On the device; or a CSR matrix on the host, whose entries are sent for each tile."""
    half_norms: np.ndarray
    reach: float
    centre: Array
    device: Any
    cost: float
    is_coordinates: bool = False
    angles: Any = None
    origin: Any = None

    @classmethod
    def of(cls, X: Samples, like: DeviceRows | None, widths: Any, device: Any) -> DeviceRows:
        """With `widths`, they are divided by those, and dense ones are centred."""
        if like is None:
            is_large = X.shape[1] > _MOST_DENSE_COLUMNS or 8 * X.shape[0] * X.shape[1] > _DENSE_SHARE * device.memory
            stays_sparse = sparse.issparse(X) and is_large
        else:
            check_same_width(like.width, X)
            stays_sparse = sparse.issparse(like.values)
        if stays_sparse:
            values, centre = sparse.csr_array(refuse_non_finite(X), copy=True), None
            values.sum_duplicates()
            if widths is not None:
                values.data /= widths[values.indices] if widths.ndim else widths
            half_norms = (values * values).sum(axis=1) / 2
        else:
            values, centre = device.place(X), None
            if widths is not None:
                centre = values.sum(axis=0) / max(len(values), 1) if like is None else like.centre
                values -= centre
                values /= widths
            if not np.isfinite(half_norms := host(np.einsum("ij,ij->i", values, values)) / 2).all():
                refuse_non_finite(X)
        cost = _BASE_COST + _COLUMN_COST * min(X.shape[1], _MOST_DENSE_COLUMNS)
        return cls(values, half_norms, reach_of(half_norms), centre, device, cost)

    width = property(lambda self: self.values.shape[1])
    dense = property(lambda self: self.values)

    def __len__(self) -> int:
        return len(self.half_norms)

    def __getitem__(self, rows: Index) -> DeviceRows:
        angles = None if self.angles is None else self.angles[rows]
        return replace(self, values=self.values[rows], half_norms=self.half_norms[rows], angles=angles)

    def single(self) -> DeviceRows | None:
        return None if self.reach > 1e30 else replace(self, values=self.values.astype(np.float32))

    def magnitudes(self) -> np.ndarray:
        return host(abs(self.values).sum(axis=1)) if self.is_coordinates else 2 * self.half_norms

    def combination(self, coef: np.ndarray) -> DeviceRows:
        """The one point Σ coef · x, for dot products alone."""
        values = coef[None] @ self.values
        values = sparse.csr_array(values) if sparse.issparse(self.values) else values
        return replace(self, values=values, half_norms=np.zeros(1))

    def matrix(self) -> Array:
        return self.device.place(self.values)

    def products(self, other: DeviceRows) -> DeviceArray:
        return self._summed(column_sums.PRODUCTS, other, careful=False)

    def squared_distances(self, other: DeviceRows, careful: bool = True) -> DeviceArray:
        distances = self._summed(column_sums.SQUARED_DISTANCES, other, careful)
        if not careful:
            distances.tensor.clamp_(min=0)
        return distances

    def distances(self, other: DeviceRows, chi_squared: bool = False) -> DeviceArray:
        kind = column_sums.CHI_SQUARED_DISTANCES if chi_squared else column_sums.L1_DISTANCES
        return self._summed(kind, other, careful=True)

    def _summed(self, kind: column_sums.ColumnSum, other: DeviceRows, careful: bool) -> DeviceArray:
        room = self.device.tile_bytes // (8 * _SHARE)  # numbers that a temporary may hold
        if sparse.issparse(self.values):
            tile = column_sums.sparse_tile(kind, self.values, other.values, room, careful, self.device)
        else:
            tile = column_sums.dense_tile(kind, self.values.tensor, other.values.tensor, room, careful)
        return DeviceArray(tile, self.device)


class RowMaker:
    """What the comparisons of leaves make their rows with."""

    def __init__(self, device: Any) -> None:
        self.device = device

    def vectors(self, X: Samples, like: Any, widths: Any = None, all_dense: bool = False) -> DeviceRows:
        return DeviceRows.of(X, like, widths, self.device)

    def coordinates(self, X: Samples, like: Any, widths: Any = None) -> DeviceRows:
        return replace(DeviceRows.of(as_numbers(X), like, widths, self.device), is_coordinates=True)

    def circles(self, points: DeviceRows, angles: np.ndarray, origin: np.ndarray) -> DeviceRows:
        return replace(points, angles=angles, origin=origin)
