"""A Gaussian process on tens of thousands of rows, by conjugate gradients on half its matrix in float32.

The preconditioner is the part of the matrix that some landmarks explain, plus the diagonal of the rest.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from itertools import accumulate

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mercer.arrays import Array, host
from mercer.backends.base import Points
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, parallel_map
from mercer.solvers.linalg.conjugate_gradients import Operator, conjugate_gradients
from mercer.solvers.linalg.factors import cho_solve
from mercer.solvers.linalg.low_rank import LowRank
from mercer.solvers.process.leave_one_out import noisy_factor

_TILE_ROWS = 512  # a tile stays in the cache for its second product
_SLAB_ROWS = 2048
_MOST_STEPS = 500


class Triangle:
    """A kernel's matrix, of which only the tiles on and below the diagonal are held.

    `report` is told the number of each band of tiles as it begins, and the share that is done.
    """

    def __init__(self, points: Points, report: Callable[[int, float], None]) -> None:
        self.spans, points = spans(len(points), _TILE_ROWS), points.single() or points
        pieces = [points[span] for span in self.spans]
        lengths = range(len(pieces), 0, -1)  # the longest first, so that the threads end together
        before = [0, *accumulate(lengths)]

        def band(number: int) -> list[Array]:
            report(number + 1, before[number] / before[-1])
            own, tiles = pieces[: lengths[number]], []
            for piece in own:
                checkpoint()
                tiles.append(own[-1].tile(piece).astype(np.float32, copy=False))
            return tiles

        self.bands = parallel_map(band, range(len(pieces)))

    @staticmethod
    def size(n: int) -> int:
        """The bytes that it takes for so many rows."""
        return 2 * n * (n + _TILE_ROWS)

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        narrow = vectors.astype(np.float32)

        def product(band: list[Array]) -> np.ndarray:
            """What a band and its mirror image add to the leading rows."""
            own = self.spans[len(band) - 1]
            part, total = np.empty((own.stop, vectors.shape[1]), np.float32), band[-1] @ narrow[own]
            for span, tile in zip(self.spans, band[:-1], strict=False):
                total += tile @ narrow[span]
                part[span] = host(tile.T @ narrow[own])
            part[own] = host(total)
            return part

        out = np.zeros(vectors.shape)
        for part in parallel_map(product, self.bands):
            out[: len(part)] += part
        return out


def solve_iterated(
    matrix: Triangle, landmarks: LowRank, targets: np.ndarray, noises: np.ndarray, is_seen: np.ndarray, tol: float
) -> np.ndarray:
    """(matrix + diag(noises))⁻¹ targets. A column keeps to the rows that `is_seen` marks, and is 0 in the others."""

    def multiply(vectors: np.ndarray) -> np.ndarray:
        return (matrix @ vectors + noises[:, None] * vectors) * is_seen

    precondition = _preconditioner(host(landmarks.factor), landmarks.residual + noises, is_seen)
    coef, steps = conjugate_gradients(multiply, precondition, targets * is_seen, tol, _MOST_STEPS)
    if steps == _MOST_STEPS:
        warnings.warn("the fit on all rows stopped before it had converged.", ConvergenceWarning, stacklevel=2)
    return coef


def _preconditioner(factor: np.ndarray, diagonal: np.ndarray, is_seen: np.ndarray) -> Operator:
    """(factor factor' + diag(diagonal))⁻¹ among each column's own rows, by Woodbury's identity."""
    slabs = spans(len(factor), _SLAB_ROWS)
    columns_by_rows: dict[bytes, list[int]] = {}
    for column, rows in enumerate(is_seen.T):
        columns_by_rows.setdefault(rows.tobytes(), []).append(column)
    groups = list(columns_by_rows.values())

    def moments(rows: slice | np.ndarray) -> np.ndarray:
        whitened = factor[rows] / np.sqrt(diagonal[rows, None])
        return whitened.T @ whitened

    total, ones = np.sum(parallel_map(moments, slabs), axis=0), np.ones(factor.shape[1])
    cores = parallel_map(lambda columns: noisy_factor(total - moments(~is_seen[:, columns[0]]), ones), groups)

    def precondition(vectors: np.ndarray) -> np.ndarray:
        scaled = vectors / diagonal[:, None]
        weights = np.sum(parallel_map(lambda slab: factor[slab].T @ scaled[slab], slabs), axis=0)
        for columns, core in zip(groups, cores, strict=True):
            weights[:, columns] = cho_solve(core, weights[:, columns])
        explained = np.vstack(parallel_map(lambda slab: factor[slab] @ weights, slabs))
        return (scaled - explained / diagonal[:, None]) * is_seen

    return precondition
