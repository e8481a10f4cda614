"""The Gram matrices of many kernels on one data set, as a search wants them."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from mercer.gram.base import Gram
from mercer.gram.stored import StoredGram, Table
from mercer.gram.tiled import TiledGram, bind
from mercer.gram.tiles import TILE_ROWS
from mercer.kernels.base import Kernel
from mercer.kernels.given import Precomputed
from mercer.kernels.vector.distance import DistanceKernel
from mercer.kernels.vector.dot import applied
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples

_WORTH_SHARING = 2.5  # nanoseconds a value: cheaper distances are computed again faster than they are read


class _SquaredDistance(DistanceKernel):
    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        return squared_distance


class GramFamily:
    """Stores each matrix with its rows in `order`, so that rows used together, such as a class's, lie together.

    Kernels of one width each are made from one matrix of distances.
    """

    def __init__(self, X: Samples, order: np.ndarray) -> None:
        self.X, self.order, self.places = X, order, np.argsort(order)
        self._distances: dict[np.dtype, np.ndarray] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return GramFamily, (self.X, self.order)

    def gram(self, kernel: Kernel, budget: int, allowed_error: float, store: bool) -> Gram:
        gram = bind(kernel, self.X, budget)
        if isinstance(kernel, Precomputed):
            return gram
        gram = gram.single_precision(allowed_error)
        size = gram.n**2 * gram.dtype.itemsize
        if not store or size > budget:
            return gram
        ordered = gram.subset(self.order)
        if not (_has_one_width(kernel) and gram.cost > _WORTH_SHARING and 2 * size <= budget):
            return StoredGram.of(ordered).subset(self.places)
        assert isinstance(kernel, DistanceKernel)
        distances, matrix = self._squared_distances(gram.dtype), np.empty((gram.n, gram.n), gram.dtype)
        factor = float(kernel._widths(self.X.shape[1]) ** -2)

        def fill(band: slice) -> None:
            matrix[band] = applied(kernel.profile, factor * distances[band])

        parallel_map(fill, spans(gram.n, max(TILE_ROWS**2 // gram.n, 1)), gram.n**2)
        return StoredGram(Table(matrix, ordered), self.places, budget - 2 * size)

    def _squared_distances(self, dtype: np.dtype) -> np.ndarray:
        with self._lock:
            if dtype not in self._distances:
                kernel = _SquaredDistance()
                points = kernel._prepare(self.X)
                gram = TiledGram(kernel, (points.single() if dtype == np.float32 else None) or points, self.order, 0)
                gram.dtype = dtype
                self._distances = {dtype: gram.dense()}
            return self._distances[dtype]


def _has_one_width(kernel: Kernel) -> bool:
    """Whether the kernel is its profile of the Euclidean distance, scaled by one number."""
    if not isinstance(kernel, DistanceKernel) or np.ndim(kernel.sigma):
        return False
    return type(kernel)._prepare is DistanceKernel._prepare
