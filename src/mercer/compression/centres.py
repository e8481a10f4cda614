"""Choosing the centres that best stand in for a machine's training rows, and their coefficients."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from mercer.compression.blends import Blends, stacked
from mercer.gram.expansion import Expansion
from mercer.gram.tiled import bind
from mercer.machines.compressed import CompressionError
from mercer.runtime.spans import spans
from mercer.runtime.threads import threaded_blas
from mercer.samples import Samples, take
from mercer.solvers.linalg.low_rank import pivoted_cholesky


@dataclass(frozen=True)
class _Tuning:
    explaining_centres: int = 500
    """The most for a variance, whose coefficients are as many as the square of this."""
    candidates: int = 3
    """For each centre that may be chosen."""
    fewest_candidates: int = 300
    rows: int = 6
    """For each centre, at least, that the functions are compared on. Blends make up for missing training rows."""
    most_rows: int = 40
    """For each centre, too."""
    norm_weight: float = 0.1
    """That of the difference's norm under the kernel, in rows. It bounds the difference where no row lies."""
    ridge: float = 1e-12
    """Of the candidates' mean sum of squares. Without it, rounding would pass for a gain under a smooth kernel."""
    slab_rows: int = 2000


_TUNING = _Tuning()


class Centres:
    """A `Compressor` that takes `count` centres from among blends of the training rows. That can rise to `most`."""

    def __init__(self, blends: Blends, most: int) -> None:
        self.blends, self.most, self.count = blends, most, most
        self.rows = blends.rows
        if (missing := _TUNING.rows * most - self.rows.shape[0]) > 0:
            self.rows = stacked(self.rows, blends.drawn(missing))

    def functions(self, expansion: Expansion, most: int | None = None, weights: np.ndarray | None = None) -> Expansion:
        """Least squares on the rows. The offsets stay, and with them the answers far from all rows."""
        count = min(most or self.count, self.count)
        kernel, offsets, candidates = expansion.kernel, expansion.offsets, self._candidates(expansion, count)
        points, n = (
            kernel._points(candidates),
            min(self.rows.shape[0], max(_TUNING.most_rows * count, _TUNING.slab_rows)),
        )
        values = expansion(take(self.rows, slice(n))) - offsets
        roots = np.ones(n) if weights is None else np.sqrt(weights[:n] / weights.mean())
        moments = points.block(points)
        norm_weight = _TUNING.norm_weight * np.abs(moments.diagonal()).mean() if kernel.is_psd else 0.0
        moments *= norm_weight
        products = norm_weight * (expansion(candidates) - offsets)
        for slab in spans(n, _TUNING.slab_rows):
            block = points.block(points.like(take(self.rows, slab)))
            block *= roots[slab]
            with threaded_blas(block.shape):
                moments += block @ block.T
                products += block @ (roots[slab, None] * values[slab])
        chosen, coef = forward_selection(moments, products, count)
        return Expansion(kernel, take(candidates, chosen), coef.T.copy(), offsets)

    def explained(self, expansion: Expansion, most: int | None = None, merges: bool = True) -> Expansion:
        """Each function is projected under the kernel, so that their squares stay within the prior's variance."""
        most = min(most or _TUNING.explaining_centres, self.most)
        candidates = self._candidates(expansion, most)
        pivots, factor, _ = pivoted_cholesky(bind(expansion.kernel, candidates, 0), most, self.blends.rng)
        centres, factor = take(candidates, pivots), factor[pivots]
        coordinates = linalg.solve_triangular(factor, expansion(centres), lower=True)
        if merges:  # a rotation keeps the sum of their squares
            coordinates = linalg.qr(coordinates.T, mode="economic")[1].T
        coef = linalg.solve_triangular(factor, coordinates, lower=True, trans="T").T
        return Expansion(expansion.kernel, centres, coef.copy(), np.zeros(len(coef)))

    def _candidates(self, expansion: Expansion, count: int) -> Samples:
        candidates = self.blends.candidates(max(_TUNING.candidates * count, _TUNING.fewest_candidates), expansion)
        if not candidates.shape[0]:
            raise CompressionError("it has too few different rows to blend")
        return candidates


def forward_selection(moments: np.ndarray, products: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Least squares on a few columns of A, given A'A and A'Y. Returns their places, and their coefficients as rows.

    Each step takes the column that lowers the squares most, and extends a Cholesky factor by it.
    """
    ridge = _TUNING.ridge * (moments.diagonal().mean() or 1.0)
    left, residuals = moments.diagonal() + ridge, products.copy()
    factor = np.zeros((min(count, len(left)), len(left)))
    chosen, projections = np.zeros(len(factor), np.int64), np.zeros((len(factor), products.shape[1]))
    for step in range(len(factor)):
        gains = np.einsum("ij,ij->i", residuals, residuals) / np.maximum(left, ridge)
        gains[chosen[:step]] = -1
        chosen[step] = best = gains.argmax()
        root = np.sqrt(max(left[best], ridge))
        factor[step] = (moments[best] - factor[:step, best] @ factor[:step]) / root
        factor[step, best], projections[step] = root, residuals[best] / root
        residuals -= np.outer(factor[step], projections[step])
        left -= factor[step] ** 2
    return chosen, linalg.solve_triangular(factor[:, chosen], projections)
