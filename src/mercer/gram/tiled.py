"""A Gram matrix that is never held: a back end computes its values as they are needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from mercer.arrays import Array
from mercer.backends.base import Points
from mercer.formula.expression import Node
from mercer.formula.gradients import as_vector
from mercer.gram import cost, precision
from mercer.gram.base import BAND_ROWS, DEVICE_BAND_ROWS, Gram, Supplied, check_finite
from mercer.gram.cache import RowCache
from mercer.gram.resident import OnDevice, ResidentGram
from mercer.gram.stored import StoredGram, Table
from mercer.gram.triangle import Triangle
from mercer.kernels.base import Kernel
from mercer.kernels.user.given import Precomputed
from mercer.runtime.requests import Supplier
from mercer.runtime.spans import spans
from mercer.runtime.threads import current_device, parallel_map
from mercer.samples import Samples, as_dense

FLOAT32_ROWS = 1000  # problems up to this size stay in float64 throughout
_FLOAT32_ERROR = 1e-4  # of the largest value: beyond this, the points themselves have lost too many digits
_FLOAT32_RANGE = 1e-15, 1e15  # of the largest value, so that products of two stay normal
_LEAST_ROUNDING = 6e-8  # of the largest value: a sample may happen to be exact
_GRADIENT_COST = 10.0  # nanoseconds a value


def bind(kernel: Kernel, X: Samples, budget: int) -> Gram:
    """The float64 Gram matrix of a resolved kernel on X."""
    if isinstance(kernel, Precomputed):
        matrix = np.ascontiguousarray(as_dense(X), dtype=np.float64)
        if device := current_device():
            return ResidentGram(device.place(matrix), np.arange(len(matrix)), budget)
        return StoredGram(Table(matrix), np.arange(len(matrix)), budget)
    return tiled(kernel._points(X), budget)


def tiled(points: Points, budget: int) -> TiledGram:
    return (DeviceGram if points.device else TiledGram)(points, None, budget)


class TiledGram(Gram):
    """The matrix of the `rows` of `source`, or of all its rows."""

    def __init__(self, source: Points, rows: np.ndarray | None, budget: int) -> None:
        self.source, self.rows, self.budget = source, rows, budget
        self.n, self.dtype, self.cost = len(source if rows is None else rows), source.dtype, source.cost
        self._exact_source, self.device = source, source.device
        self._far_rounding: np.ndarray | None = None
        """For each row of the source."""

    @cached_property
    def points(self) -> Points:
        """The rows side by side, as tiles want them. A subset that is asked for little never needs this copy."""
        return self.source[slice(None) if self.rows is None else self.rows]

    @property
    def is_linear(self) -> bool:
        return self.source.is_linear

    @property
    def rank(self) -> float:
        return self._exact_source.rank

    def _take(self, rows: np.ndarray) -> Points:
        return self.source[rows if self.rows is None else self.rows[rows]]

    def _like(self, source: Points, rows: np.ndarray | None, budget: int) -> TiledGram:
        gram = type(self)(source, rows, budget)
        gram.rounding, gram._far_rounding, gram._exact_source = self.rounding, self._far_rounding, self._exact_source
        return gram

    def subset(self, rows: np.ndarray, share: float = 1.0) -> Gram:
        part = self._like(self.source, rows if self.rows is None else self.rows[rows], int(self.budget * share))
        if vars(self).get("_supplier"):
            part._supplier = self._supplier
        return part

    def exact(self) -> Gram:
        return self if self.dtype == np.float64 else type(self)(self._exact_source, self.rows, self.budget)

    def single_precision(self, allowed_error: float, use: cost.Use = cost.ANY_USE) -> Gram:
        by_weights = cost.by_weights(self.n, self.cost, self.is_linear, use)
        if self.dtype == np.float32 or self.n <= FLOAT32_ROWS or by_weights:
            return self
        single = self.source.single()
        if single is None:
            return self
        gram = self._like(single, self.rows, self.budget)
        rows = precision.probe_rows(self.diag())
        values = self.block(rows)
        with np.errstate(all="ignore"):
            largest = np.abs(values).max()
            gram.rounding = max(float(np.abs(gram.block(rows) - values).max()), _LEAST_ROUNDING * largest)
        in_range = _FLOAT32_RANGE[0] < largest < _FLOAT32_RANGE[1]
        if not (in_range and gram.rounding <= min(allowed_error, _FLOAT32_ERROR * largest)):
            return self
        exposure = self.source.exposure()
        if (far := exposure > (usual := precision.usual_exposure(exposure))).any():
            gram._far_rounding = far * exposure * precision.error_per_exposure(usual, gram.rounding)
        return gram

    def far_rounding(self, rows: np.ndarray) -> np.ndarray | None:
        if self._far_rounding is None:
            return None
        return self._far_rounding[rows if self.rows is None else self.rows[rows]]

    def stored_for(self, use: cost.Use, order: Callable[[], np.ndarray] | None = None) -> Gram:
        if use.problems and self._supplier:
            return self
        if not cost.worth_storing(self.n, self.cost, self.is_linear, use) or self.size > self.budget:
            return self
        if order is None:
            return StoredGram.of(self)
        rows = order()
        return StoredGram.of(self.subset(rows)).subset(np.argsort(rows))

    def multiplier(self, products: float) -> Callable[[Array], Array]:
        if self.device or self.is_linear:
            return super().multiplier(products)
        check_finite(self.diag())  # as in `dense`
        triangle = Triangle(self.points, self.dtype)
        fits = Triangle.size(self.n, self.dtype) <= self.budget
        if fits and cost.worth_storing(self.n, self.cost, self.is_linear, cost.Use(products=products)):
            triangle.hold()
        return triangle.__matmul__

    @cached_property
    def _supplier(self) -> Supplier | None:
        return None if cost.by_weights(self.n, self.cost, self.is_linear, cost.ONE_PROBLEM) else self.source.supplier()

    def supplied(self, rows: np.ndarray, problem_rows: int) -> Supplied | None:
        if not (supplier := self._supplier):
            return None
        room = cost.supplied_room(problem_rows, supplier.cost, self.budget)
        return Supplied(supplier, rows if self.rows is None else self.rows[rows], room)

    def cached(self) -> Gram:
        if self._supplier:
            return self
        capacity = cost.solver_rows(self.n, self.cost, self.is_linear, self.budget // (self.n * self.dtype.itemsize))
        if capacity is None:
            return StoredGram.of(self)
        return StoredGram(RowCache(self, capacity), np.arange(self.n), self.budget) if capacity else self

    def diag(self) -> np.ndarray:
        if self.rows is None or 2 * len(self.rows) > len(self.source):
            diagonal = self._exact_source.diagonal()
            return diagonal if self.rows is None else diagonal[self.rows]
        return self._exact_source[self.rows].diagonal()

    def block(self, rows: np.ndarray, cols: np.ndarray | None = None) -> np.ndarray:
        A = self._take(rows)
        return A.block(A if cols is None else self._take(cols))

    def tile(self, rows: np.ndarray, cols: np.ndarray | None = None) -> Array:
        A = self._take(rows)
        return A.tile(A if cols is None else self._take(cols))

    def against(self, rows: np.ndarray) -> Callable[[np.ndarray | slice], np.ndarray]:
        A = self._take(rows)
        return lambda cols: A.block(self.points[cols] if isinstance(cols, slice) else self._take(cols))

    def dense(self) -> np.ndarray:
        if cost.worth_copying(self.cost) or self.n <= 2 * BAND_ROWS:
            return super().dense()
        check_finite(self.diag())  # where an overflow shows; a formula that may fail elsewhere checks its own tiles
        return self.points.block(self.points)

    def dot(self, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self._product(self.points, cols, coef)

    def dot_rows(self, rows: np.ndarray, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self._product(self._take(rows), cols, coef)

    def sums(self, rows: np.ndarray, cols: np.ndarray, coef: Any) -> np.ndarray:
        return self._take(cols).weighted_sums(coef)(self._take(rows))

    def _product(self, targets: Points, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        sums = self._take(cols).weighted_sums(coef[None] if coef.ndim == 1 else coef.T)(targets)
        return sums[0] if coef.ndim == 1 else np.ascontiguousarray(sums.T, like=sums)

    def gradient(self, parameters: Sequence[Node], upper: Array) -> np.ndarray:
        """Σ W ∘ ∂K/∂θ for all the numbers θ in `parameters`, given the upper triangle of a symmetric W."""

        def contract(pair: tuple[slice, slice]) -> np.ndarray:
            rows, cols = pair
            weights = 2 * upper[rows, cols]
            if rows == cols:
                weights = np.triu(weights)
                weights.flat[:: len(weights) + 1] /= 2
            return as_vector(self.points[rows].gradient(self.points[cols], weights), parameters)

        pairs = combinations_with_replacement(spans(self.n, DEVICE_BAND_ROWS if self.device else BAND_ROWS), 2)
        return np.sum(parallel_map(contract, pairs, _GRADIENT_COST * self.n**2), axis=0)


class DeviceGram(OnDevice, TiledGram):
    """The same on a device."""
