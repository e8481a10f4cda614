"""A Gram matrix that is never held: its values are computed a tile at a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from mercer.backends.cpu.points import Points
from mercer.gram.base import Gram
from mercer.gram.cache import RowCache
from mercer.gram.stored import StoredGram, Table
from mercer.gram.tiles import FLOAT32_ROWS, PROBE_ROWS, SUMMED_ROWS, TILE_ROWS, tile_width, weighted_sums
from mercer.kernels.base import Kernel
from mercer.kernels.given import Precomputed
from mercer.runtime.spans import even_spans, spans
from mercer.runtime.threads import checkpoint, parallel_map, thread_count
from mercer.samples import Samples, as_dense

_WORTH_CACHING = 2.0  # nanoseconds a value; storing one in fresh memory and reading it back takes about half that
_WORTH_STORING = 5e6  # nanoseconds for the whole matrix
_WORTH_SPLITTING = 6e5  # nanoseconds, for threads to share a block or a product
_MANY_ROWS = 16_000
_FLOAT32_ERROR = 1e-4  # of the largest value: beyond this, the points themselves have lost too many digits


def bind(kernel: Kernel, X: Samples, budget: int) -> Gram:
    """The float64 Gram matrix of a resolved kernel on X."""
    if isinstance(kernel, Precomputed):
        matrix = np.ascontiguousarray(as_dense(X), dtype=np.float64)
        return StoredGram(Table(matrix), np.arange(len(matrix)), budget)
    return TiledGram(kernel, kernel._prepare(X), None, budget)


def probe_rows(diagonal: np.ndarray) -> np.ndarray:
    """Rows on which to measure rounding: an even sample, and the one with the largest values."""
    return np.append(np.arange(0, len(diagonal), max(1, len(diagonal) // PROBE_ROWS)), np.abs(diagonal).argmax())


class TiledGram(Gram):
    """The matrix of the `rows` of `source`, or of all its rows."""

    def __init__(self, kernel: Kernel, source: Points, rows: np.ndarray | None, budget: int) -> None:
        self.kernel, self.source, self.rows, self.budget = kernel, source, rows, budget
        self.n = len(source if rows is None else rows)
        self.dtype, self.cost = np.dtype(np.float64), source.cost
        self._exact_source = source

    @cached_property
    def points(self) -> Points:
        """The rows side by side, as tiles want them. A subset that is asked for little never needs this copy."""
        return self.source[slice(None) if self.rows is None else self.rows]

    @property
    def _by_weights(self) -> bool:
        """Whether products through one weight vector beat stored rows. With few wide rows, blocks cost the most."""
        return self.kernel._linear and (self.cost < 2 * _WORTH_CACHING or self.n > _MANY_ROWS)

    def _take(self, rows: np.ndarray) -> Points:
        return self.source[rows if self.rows is None else self.rows[rows]]

    def _like(self, rows: np.ndarray | None, budget: int) -> TiledGram:
        gram = TiledGram(self.kernel, self.source, rows, budget)
        gram.dtype, gram.rounding, gram._exact_source = self.dtype, self.rounding, self._exact_source
        return gram

    def subset(self, rows: np.ndarray, share: float = 1.0) -> Gram:
        return self._like(rows if self.rows is None else self.rows[rows], int(self.budget * share))

    def exact(self) -> Gram:
        return self if self.dtype == np.float64 else TiledGram(self.kernel, self._exact_source, self.rows, self.budget)

    def single_precision(self, allowed_error: float) -> Gram:
        if self.dtype == np.float32 or self.n <= FLOAT32_ROWS or self._by_weights:
            return self
        single = self.source.single()
        if single is None:
            return self
        gram = self._like(self.rows, self.budget)
        gram.source, gram.dtype = single, np.dtype(np.float32)
        rows = probe_rows(self.diag())
        values = self.block(rows)
        with np.errstate(all="ignore"):
            largest = np.abs(values).max()
            gram.rounding = max(float(np.abs(gram.block(rows) - values).max()), 6e-8 * largest)
        in_range = 1e-15 < largest < 1e15
        return gram if in_range and gram.rounding <= min(allowed_error, _FLOAT32_ERROR * largest) else self

    def cached(self) -> Gram:
        if self.n**2 * self.cost <= _WORTH_STORING * thread_count():
            return StoredGram.of(self)
        capacity = min(self.n, self.budget // (self.n * self.dtype.itemsize))
        if self.cost < _WORTH_CACHING or capacity < min(self.n, 64) or self._by_weights:
            return self
        return StoredGram(RowCache(self, capacity), np.arange(self.n), self.budget)

    def diag(self) -> np.ndarray:
        if self.rows is None or 2 * len(self.rows) > len(self.source):
            diagonal = self.kernel._diag(self._exact_source)
            return diagonal if self.rows is None else diagonal[self.rows]
        return self.kernel._diag(self._exact_source[self.rows])

    def block(self, rows: np.ndarray, cols: np.ndarray | None = None) -> np.ndarray:
        A = self._take(rows)
        width = len(rows if cols is None else cols)
        if len(rows) * width <= 4 * TILE_ROWS**2 and self.cost * len(rows) * width < _WORTH_SPLITTING:
            return self.kernel._block(A, A if cols is None else self._take(cols))
        columns = rows if cols is None else cols
        out = np.empty((len(rows), width), self.dtype)
        if min(len(rows), width) >= TILE_ROWS and (fused := self.kernel._fused(A, A)):
            B = A if cols is None else self._take(cols)
            shares = even_spans(len(rows), 2 * TILE_ROWS)
            parallel_map(lambda band: fused.fill(A[band], B, out[band]), shares, self.cost * out.size)
            return out
        bands = [(band, A[band]) for band in spans(len(rows), 2 * TILE_ROWS)]

        def fill(span: slice) -> None:
            B = self._take(columns[span])
            for band, points in bands:
                checkpoint()
                out[band, span] = self.kernel._block(points, B)

        parallel_map(fill, self._spans(width, len(rows)), self.cost * out.size)
        return out

    def against(self, rows: np.ndarray) -> Callable[[np.ndarray | slice], np.ndarray]:
        A = self._take(rows)
        return lambda cols: self.kernel._block(A, self.points[cols] if isinstance(cols, slice) else self._take(cols))

    def dense(self) -> np.ndarray:
        if self.cost < _WORTH_CACHING and self.kernel._fused(self.source, self.source):
            return self.block(np.arange(self.n))
        return super().dense()

    def dot(self, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self._product(self.points, cols, coef)

    def dot_rows(self, rows: np.ndarray, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self._product(self._take(rows), cols, coef)

    def gradient(self, upper: np.ndarray) -> np.ndarray:
        """Σ W ∘ ∂K/∂log θ for all the kernel's learnable numbers θ, given the upper triangle of a symmetric W."""
        bands = spans(self.n, TILE_ROWS)

        def contract(pair: tuple[slice, slice]) -> np.ndarray:
            rows, cols = pair
            weights = 2 * upper[rows, cols]
            if rows == cols:
                weights = np.triu(weights, 1) + np.diag(upper[rows, cols].diagonal())
            return np.hstack([[], *self.kernel._gradient(self.points[rows], self.points[cols], weights)])

        return np.sum(parallel_map(contract, combinations_with_replacement(bands, 2), 10 * self.n**2), axis=0)

    def _spans(self, n: int, n_rows: int, width: int = 0) -> list[slice]:
        """Columns for each task: a tile's worth, or fewer where that would leave a thread idle."""
        return (even_spans if self.cost * n * n_rows > _WORTH_SPLITTING else spans)(n, width or tile_width(n_rows))

    def _product(self, targets: Points, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        summed = coef.ndim == 1 and self.kernel._fused(self.source, targets) is not None
        if self.kernel._linear and self.dtype == np.float64 and coef.ndim == 1 and len(cols):
            bands = [(self._take(cols).combination(coef), np.ones(1))]  # type: ignore[attr-defined]
        else:
            most = SUMMED_ROWS if summed else TILE_ROWS
            bands = [(self._take(cols[band]), coef[band]) for band in spans(len(cols), most)]
        height = sum(len(points) for points, _ in bands)
        out = np.zeros((len(targets), *coef.shape[1:]))

        def fill(span: slice) -> None:
            B = targets[span]
            for A, weights in bands:
                checkpoint()
                if weights.ndim == 1:
                    out[span] += weighted_sums(self.kernel, A, weights, B)
                else:
                    tile = self.kernel._block(A, B)
                    out[span] += np.dot(tile.T, weights.astype(tile.dtype, copy=False))

        width = SUMMED_ROWS * max(1, 512 // max(height, 32)) if summed else 0
        parallel_map(fill, self._spans(len(targets), height, width), self.cost * len(targets) * max(height, 8))
        return out
