"""Products with a whole Gram matrix, from the values on and below its diagonal. Each serves its mirror image too."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any

import numpy as np

from mercer.arrays import Array, host, placed
from mercer.backends.base import Points
from mercer.backends.cpu.matrices import both_products
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, parallel_map, thread_count

_TILE_ROWS = 512  # a tile stays in the cache for its second product
_WAITING_VALUES = 1 << 23  # in the bands' shares of a product, which are added in order so that threads change no digit


class Triangle:
    """The matrix is T + T', where T has the tiles below the diagonal and half of those on it.

    A *band* is one row of T's tiles. They are computed anew for each product, unless they are held.
    """

    def __init__(self, points: Points, dtype: Any) -> None:
        self.spans, self.dtype, self._device = spans(len(points), _TILE_ROWS), dtype, points.device
        self._pieces = [points[span] for span in self.spans]
        self._bands = range(len(self.spans))[::-1]  # the longest first, so that the threads end together
        self._held: dict[int, list[Array]] = {}

    @staticmethod
    def size(n: int, dtype: Any) -> int:
        """The bytes that holding the tiles takes, for so many rows."""
        return np.dtype(dtype).itemsize * n * (n + _TILE_ROWS) // 2

    def hold(self, report: Callable[[int, float], None] = lambda *_: None) -> None:
        """Compute the tiles and keep them. `report` is told the count of bands begun, and the share that is done."""
        before = [0, *accumulate(band + 1 for band in self._bands)]

        def compute(turn: int) -> list[Array]:
            report(turn + 1, before[turn] / before[-1])
            band, tiles = self._bands[turn], []
            height = len(self._pieces[band])
            # One allocation: the system provides a large one in huge pages, which takes a fraction of the time.
            store = np.empty(height * self.spans[band].stop, self.dtype, like=placed(np.empty(0), self._device))
            for column, span in enumerate(self.spans[: band + 1]):
                tiles.append(store[height * span.start : height * span.stop].reshape(height, -1))
                tiles[-1][:] = self._tile(band, column)
            return tiles

        self._held = dict(zip(self._bands, parallel_map(compute, range(len(self._bands))), strict=True))

    def _tile(self, band: int, column: int) -> Array:
        checkpoint()
        tile = self._pieces[band].tile(self._pieces[column]).astype(self.dtype, copy=False)
        return tile / 2 if band == column else tile

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        """The product in float64, for rows × vectors."""
        narrow, out = np.ascontiguousarray(vectors, self.dtype), np.zeros(vectors.shape)
        for some in spans(len(self._bands), max(_WAITING_VALUES // vectors.size, 4 * thread_count())):
            for share in parallel_map(lambda band: self._share(band, narrow), self._bands[some]):
                out[: len(share)] += share
        return out

    def _share(self, band: int, vectors: np.ndarray) -> np.ndarray:
        """What a band and its mirror image add to the leading rows of a product."""
        own = self.spans[band]
        tiles: Iterable[Array] = self._held.get(band) or (self._tile(band, column) for column in range(band + 1))
        share, total = np.empty((own.stop, vectors.shape[1]), self.dtype), 0
        for span, tile in zip(self.spans, tiles, strict=False):
            product, mirrored = both_products(tile, vectors[span], vectors[own])
            total += product
            share[span] = host(mirrored)
        share[own] += host(total)
        return share
