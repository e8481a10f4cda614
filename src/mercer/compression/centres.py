"""Choosing the centres that best stand in for a machine's training rows, and their coefficients."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from mercer.backends.base import Points
from mercer.compression.blends import Blends, stacked
from mercer.gram.expansion import Expansion
from mercer.gram.summed import Summed
from mercer.gram.tiled import bind
from mercer.kernels import Constant, Kernel
from mercer.kernels.algebra.composites import Sum
from mercer.machines.compressed import CompressionError
from mercer.runtime.spans import spans
from mercer.runtime.threads import threaded_blas
from mercer.samples import Samples, take
from mercer.solvers.linalg.factors import cho_solve
from mercer.solvers.linalg.low_rank import pivoted_cholesky
from mercer.solvers.process.leave_one_out import noisy_factor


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
    terms_weight: float = 0.02
    """Likewise, that of the norm of what the terms' own coefficients add."""
    ridge: float = 1e-12
    """Of the candidates' mean sum of squares. Without it, rounding would pass for a gain under a smooth kernel."""
    slab_rows: int = 2000


_TUNING = _Tuning()


class _Lesson(NamedTuple):
    """What so many centres are to follow."""

    n_centres: int
    rows: Samples
    values: np.ndarray
    roots: np.ndarray
    """Of the rows' weights."""


class Centres:
    """A `Compressor` that takes `count` centres from among blends of the training rows. That can rise to `most`."""

    def __init__(self, blends: Blends, most: int) -> None:
        self.blends, self.most, self.count = blends, most, most
        self.rows = blends.rows
        if (missing := _TUNING.rows * most - self.rows.shape[0]) > 0:
            self.rows = stacked(self.rows, blends.drawn(missing))

    def functions(self, expansion: Expansion, most: int | None = None, weights: np.ndarray | None = None) -> Expansion:
        """Least squares on the rows. The offsets stay, and with them the answers far from all rows."""
        return self._selected(expansion, self._lesson(expansion, most, weights))

    def by_terms(self, expansion: Expansion, weights: np.ndarray | None = None) -> Summed:
        """Ridge on what `functions` misses, with coefficients at the centres for each term of the kernel."""
        lesson = self._lesson(expansion, None, weights)
        shared, kernels = self._selected(expansion, lesson), _terms(expansion.kernel)
        all_points = [kernel._points(shared.basis) for kernel in kernels]
        moments = linalg.block_diag(*(points.block(points) for points in all_points))
        moments *= len(kernels) * _TUNING.terms_weight * np.abs(moments.diagonal()).mean()
        products = _add_moments(moments, all_points, lesson, lesson.values - shared(lesson.rows))
        moves = cho_solve(noisy_factor(moments, np.zeros(len(moments))), products)
        coef = shared.coef + np.array(np.hsplit(moves.T, len(kernels)))
        return Summed(kernels, shared.basis, coef, shared.offsets)

    def _lesson(self, expansion: Expansion, most: int | None, weights: np.ndarray | None) -> _Lesson:
        count = min(most or self.count, self.count)
        n = min(self.rows.shape[0], max(_TUNING.most_rows * count, _TUNING.slab_rows))
        rows = take(self.rows, slice(n))
        roots = np.ones(n) if weights is None else np.sqrt(weights[:n] / weights.mean())
        return _Lesson(count, rows, expansion(rows), roots)

    def _selected(self, expansion: Expansion, lesson: _Lesson) -> Expansion:
        kernel, offsets, candidates = expansion.kernel, expansion.offsets, self._candidates(expansion, lesson.n_centres)
        points = kernel._points(candidates)
        moments = points.block(points)
        norm_weight = _TUNING.norm_weight * np.abs(moments.diagonal()).mean() if kernel.is_psd else 0.0
        moments *= norm_weight
        products = _add_moments(moments, [points], lesson, lesson.values - offsets)
        products += norm_weight * (expansion(candidates) - offsets)
        chosen, coef = forward_selection(moments, products, lesson.n_centres)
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


def _terms(kernel: Kernel) -> list[Kernel]:
    """Those of its sum, joined into as many as there are candidates for a centre: the matrices are then as large."""
    parts = kernel.parts if isinstance(kernel, Sum) else [kernel]
    count = min(sum(not isinstance(part, Constant) for part in parts), _TUNING.candidates) or 1
    return [Sum.of(*parts[first::count]) for first in range(count)]


def _add_moments(moments: np.ndarray, all_points: list[Points], lesson: _Lesson, targets: np.ndarray) -> np.ndarray:
    """Add A'A to the moments and return A'targets, where A has the rows' kernel values with all those points."""
    products = np.zeros((len(moments), targets.shape[1]))
    for slab in spans(len(targets), _TUNING.slab_rows):
        block = np.vstack([points.block(points.like(take(lesson.rows, slab))) for points in all_points])
        block *= lesson.roots[slab]
        with threaded_blas(block.shape):
            moments += block @ block.T
            products += block @ (lesson.roots[slab, None] * targets[slab])
    return products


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
