"""Functions f(x) = Σ coef · k(basis point, x) + offset: what every fitted machine predicts with."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mercer.backends.cpu.points import Points
from mercer.gram.base import Gram
from mercer.gram.tiled import probe_rows
from mercer.gram.tiles import SUMMED_ROWS, TILE_ROWS, add_rows, tile_width, weighted_sums
from mercer.kernels.base import Kernel
from mercer.kernels.vector.dot import CentredLinear
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, parallel_map, thread_count
from mercer.samples import Samples, as_dense, as_numbers, take

_FLOAT32_VALUES = 500_000  # a batch that needs fewer kernel values stays in float64
_OUTPUT_VALUES = 1 << 20  # held at once for each thread, however many functions there are
_FEW_FUNCTIONS = 4  # beyond this many, dense coefficients go to BLAS


Finish = Callable[[np.ndarray], np.ndarray]
"""Turns the values for some samples, functions × samples, into a result with one row a sample."""


class Expansion:
    """Several functions over one basis. `coef` is functions × basis points, dense or sparse.

    Large batches use float32 tiles if the error, measured on a sample of the basis, is well under `tol`.
    """

    def __init__(self, kernel: Kernel, basis: Samples, coef: Any, offsets: np.ndarray, tol: float = 0.0) -> None:
        self.kernel, self.basis, self.coef, self.offsets, self.tol = kernel, basis, coef, offsets, tol

    def __reduce__(self) -> tuple[Any, ...]:
        return Expansion, (self.kernel, self.basis, self.coef, self.offsets, self.tol)

    def __call__(self, X: Samples, finish: Finish = np.transpose, diagonal: bool = False) -> np.ndarray:
        """The float64 values, samples × functions; with `diagonal`, k(x, x) follows as one more function.

        X is prepared a slab at a time, and never copied whole.
        """
        (n_functions, n_basis), n = self.coef.shape, X.shape[0]
        width = min(tile_width(n_basis), max(_OUTPUT_VALUES // max(n_functions, 1), 64))
        if not n_basis:
            return finish(np.repeat(self.offsets[:, None], n, axis=1))
        if self.kernel._linear and not diagonal:
            slabs = spans(n, max(_OUTPUT_VALUES // max(n_functions, X.shape[1]), 64))
            return np.concatenate([finish(self._linear(X if len(slabs) == 1 else take(X, slab))) for slab in slabs])
        points = self.points
        single = self._single if self.tol and n * n_basis > _FLOAT32_VALUES and n > 64 else None
        double = None if single else self._bands if n > 16 else self._whole

        def evaluate(slab: slice) -> list[np.ndarray]:
            B = self.kernel._prepare(X if slab.stop - slab.start == n else take(X, slab), like=points)
            # Rounding was measured on the basis, and says nothing of points with much larger kernel values.
            narrow = B.single() if single and np.abs(self.kernel._diag(B)).max() <= single[1] else None
            bands, B = (single[0], narrow) if single and narrow else (double or self._bands, B)
            pieces = [B] if len(B) <= width else [B[span] for span in spans(len(B), width)]
            if diagonal:
                return [finish(np.vstack([self._evaluate(bands, piece), self.kernel._diag(piece)])) for piece in pieces]
            return [finish(self._evaluate(bands, piece)) for piece in pieces]

        slab_rows = min(4 * width, max(-(-n // (2 * thread_count())), 256))
        results = parallel_map(evaluate, spans(n, slab_rows), points.cost * n * n_basis)
        return np.concatenate([piece for pieces in results for piece in pieces])

    def from_gram(self, gram: Gram, basis_rows: np.ndarray, rows: np.ndarray, finish: Finish) -> np.ndarray:
        """The same as a call, for a basis and samples that are rows of a Gram matrix."""
        coef = sparse.csr_array(self.coef)
        if gram.rounding * np.sqrt((coef * coef).sum(axis=1).max()) > self.tol:
            gram = gram.exact()
        results = []
        for span in spans(len(rows), max(_OUTPUT_VALUES // max(coef.shape), 64)):
            out = np.repeat(self.offsets[:, None], span.stop - span.start, axis=1)
            if len(basis_rows):
                tile = gram.block(basis_rows, rows[span])
                add_rows(
                    tile,
                    0,
                    coef.indices.astype(np.int64),
                    coef.data.astype(tile.dtype),
                    coef.indptr.astype(np.int64),
                    out,
                )
            results.append(finish(out))
        return np.concatenate(results)

    @cached_property
    def points(self) -> Points:
        return self.kernel._prepare(self.basis)

    @cached_property
    def hyperplanes(self) -> tuple[Any, np.ndarray]:
        """For a linear kernel, each function's weight vector and its value at the origin."""
        if not isinstance(self.kernel, CentredLinear):
            return self.coef @ as_numbers(self.basis), self.offsets
        weights = self.coef @ self.kernel.shifted(self.basis)
        return weights, self.offsets - weights @ self.kernel.centre

    @cached_property
    def _columns_of_weights(self) -> Any:
        weights = self.hyperplanes[0].T
        return weights if weights.shape[0] * weights.shape[1] > 16 * _OUTPUT_VALUES else as_dense(weights)

    def _linear(self, X: Samples) -> np.ndarray:
        return np.ascontiguousarray((as_dense(X @ self._columns_of_weights) + self.hyperplanes[1]).T)

    def _cut(self, points: Points, dtype: type, height: int) -> list[tuple[Points, Any]]:
        """Bands of basis points, each with its coefficients: a vector, a matrix, or the arguments of `add_rows`."""
        if self.coef.shape[0] == 1 and self.kernel._fused(points, points):
            return [(points[band], as_dense(self.coef)[0, band]) for band in spans(len(points), SUMMED_ROWS)]
        if not sparse.issparse(self.coef) and len(self.coef) > _FEW_FUNCTIONS:
            return [(points[band], self.coef[:, band].astype(dtype, copy=False)) for band in spans(len(points), height)]
        functions, columns, values = self._entries
        bands = []
        for band in spans(len(points), height):
            first, last = np.searchsorted(columns, (band.start, band.stop))
            order = first + np.argsort(functions[first:last], kind="stable")
            starts = np.searchsorted(functions[order], np.arange(self.coef.shape[0] + 1))
            bands.append((points[band], (columns[order] - band.start, values[order].astype(dtype), starts)))
        return bands

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The function, basis point and value of each coefficient that is not 0, in order of basis point."""
        matrix = sparse.csc_array(self.coef)
        return matrix.indices, np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr)), matrix.data

    @cached_property
    def _bands(self) -> list[tuple[Points, Any]]:
        return self._cut(self.points, np.float64, TILE_ROWS)

    @cached_property
    def _whole(self) -> list[tuple[Points, Any]]:
        """One band, for batches so small that the cost of a call is what counts."""
        return self._cut(self.points, np.float64, len(self.points))

    @cached_property
    def _single(self) -> tuple[list[tuple[Points, Any]], float] | None:
        """The float32 bands, and the largest k(x, x) that they serve; None if float32 is not good enough."""
        points = self.points.single()
        if points is None:
            return None
        diagonal = self.kernel._diag(self.points)
        rows = probe_rows(diagonal)
        with np.errstate(all="ignore"):
            bands = self._cut(points, np.float32, TILE_ROWS)
            error = np.abs(self._evaluate(bands, points[rows]) - self._evaluate(self._bands, self.points[rows])).max()
        return (bands, 1.5 * np.abs(diagonal).max()) if error <= self.tol / 4 else None

    def _evaluate(self, bands: list[tuple[Points, Any]], B: Points) -> np.ndarray:
        out = np.repeat(self.offsets[:, None], len(B), axis=1)
        for A, coef in bands:
            checkpoint()
            if isinstance(coef, tuple):
                add_rows(self.kernel._block(A, B), 0, *coef, out)
            elif coef.ndim == 1:
                out += weighted_sums(self.kernel, A, coef, B)
            else:
                out += coef @ self.kernel._block(A, B)
        return out
