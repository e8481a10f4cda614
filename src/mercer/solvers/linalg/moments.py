"""The second moments of landmark features, in one pass over the data."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mercer.arrays import placed
from mercer.gram.landmarks import LandmarkSpan, Tile
from mercer.gram.source import Source, Totals, row_hash
from mercer.solvers.linalg.factors import triangular_inverse

_BAND = 256  # features in one product: wide enough for BLAS, narrow enough to skip most of a triangle's zeros
_LEAST_ROWS = 2048  # in a tile: each adds a whole matrix to the total, which must be a small part of its work

Weigh = Callable[[Tile, np.ndarray], np.ndarray]
"""Each row's weight, given its tile and its features."""


def moments(
    span: LandmarkSpan, source: Source, shift: np.ndarray | None = None, share: float = 1.0, weigh: Weigh | None = None
) -> tuple[np.ndarray, float, float]:
    """Σ w z z' for z = (features, 1, targets − shift); Σ w k(x, x); and Σ log w. With `share`, over some rows only."""
    # Features are formed before they are squared: the other order would square the landmarks' condition number.
    inverse = triangular_inverse(placed(span.factor.copy("F"), span.points.device))
    size = span.size

    def visit(tile: Tile) -> Totals:
        targets = np.empty((0, len(tile.y))) if shift is None else (tile.y.reshape(len(tile.y), -1) - shift).T
        stacked = np.empty((size + 1 + len(targets), len(tile.y)), like=tile.values)
        for first in range(0, size, _BAND):
            last = min(first + _BAND, size)
            np.matmul(inverse[first:last, :last], tile.values[:last], out=stacked[first:last])
        stacked[size], stacked[size + 1 :] = 1, targets
        weights = tile.weights if weigh is None else weigh(tile, stacked[:size])
        stacked *= np.sqrt(weights)
        return stacked @ stacked.T, weights @ tile.diagonal(), np.log(weights[weights > 0]).sum()

    select = None if share >= 1 else lambda part: row_hash(part.numbers) < share
    return span.total(source, visit, select, least_rows=_LEAST_ROWS)
