"""Weighted sums of kernel values, coef @ k(A, B), without the block."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from mercer.backends.cpu import patches
from mercer.backends.cpu.blocks import block, tasks
from mercer.backends.cpu.matrices import FEW_VECTORS, add_rows
from mercer.backends.cpu.prepared import DOUBLE, Prepared
from mercer.backends.cpu.tiles import TILE_ROWS, TILE_VALUES, tile_width
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, parallel_map
from mercer.samples import as_dense

_LEAST_ROWS = 8  # reading a column of B takes as long as that many of its values

Band = Callable[[Prepared, np.ndarray], None]
"""Adds the share of some rows of A to the sums for B."""


class WeightedSums:
    def __init__(self, A: Prepared, coef: Any) -> None:
        if A.plan.is_linear and A.dtype == DOUBLE and coef.shape[0] == 1 and A.n:
            parts = [part.combination(as_dense(coef)[0]) for part in A.parts]
            A, coef = Prepared(A.plan, 1, parts, [], A.known, DOUBLE), np.ones((1, 1))
        self.A, self.coef = A, coef
        self._bands: dict[int, list[Band]] = {}

    def __call__(self, B: Prepared) -> np.ndarray:
        A = self.A
        if (sparse.issparse(self.coef) or len(self.coef) <= FEW_VECTORS) and patches.can_fuse(A, B):
            return self._fused(B)
        out, width = np.zeros((self.coef.shape[0], B.n)), tile_width(A.n)
        # Fewer columns leave room for taller bands. Heights are powers of two, so that few sets of bands are kept.
        height = TILE_VALUES >> (min(B.n, width) - 1).bit_length()
        bands = self._cut(min(max(height, TILE_ROWS), A.n))
        if A.n * B.n <= TILE_VALUES:
            return _add_all(bands, B, out)

        def fill(span: slice) -> None:
            out[:, span] = _add_all(bands, B[span], np.zeros((len(out), span.stop - span.start)))

        cost = A.cost * B.n * max(A.n, _LEAST_ROWS)
        if len(pieces := tasks(B.n, width, cost)) == 1:
            return _add_all(bands, B, out)
        parallel_map(fill, pieces, cost)
        return out

    @cached_property
    def _fused(self) -> Callable[[Prepared], np.ndarray]:
        return patches.weighted_sums(self.A, self.coef)

    def _cut(self, height: int) -> list[Band]:
        if height not in self._bands:
            self._bands[height] = [self._band(span) for span in spans(self.A.n, height)]
        return self._bands[height]

    def _band(self, span: slice) -> Band:
        A = self.A if span.stop - span.start == self.A.n else self.A[span]
        if not sparse.issparse(self.coef):
            coef = self.coef[:, span].astype(A.dtype, copy=False)
            if len(coef) > FEW_VECTORS or A.dtype == DOUBLE:
                return partial(_add_product, A, coef)
            rows = np.arange(coef.size) % A.n
            return partial(_add_entries, A, rows, coef.flatten(), np.arange(0, coef.size + 1, A.n))
        functions, rows, values = self._entries
        first, last = np.searchsorted(rows, (span.start, span.stop))
        order = first + np.argsort(functions[first:last], kind="stable")
        starts = np.searchsorted(functions[order], np.arange(self.coef.shape[0] + 1))
        return partial(_add_entries, A, rows[order] - span.start, values[order].astype(A.dtype), starts)

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The function, row of A and value of each coefficient that is not 0, in order of row."""
        matrix = sparse.csc_array(self.coef)
        return matrix.indices, np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr)), matrix.data


def _add_all(bands: list[Band], B: Prepared, sums: np.ndarray) -> np.ndarray:
    for band in bands:
        checkpoint()
        band(B, sums)
    return sums


def _add_product(A: Prepared, coef: np.ndarray, B: Prepared, sums: np.ndarray) -> None:
    sums += coef @ block(A, B)


def _add_entries(
    A: Prepared, rows: np.ndarray, coef: np.ndarray, starts: np.ndarray, B: Prepared, sums: np.ndarray
) -> None:
    add_rows(block(A, B), 0, rows, coef, starts, sums)
