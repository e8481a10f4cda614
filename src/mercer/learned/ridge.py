"""Ridge with the learned kernel on all rows: by a factorisation, by iteration, or on landmarks and cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mercer.arrays import Array, host, placed
from mercer.gram.expansion import Expansion
from mercer.gram.piecewise import Cells, by_cell
from mercer.gram.tiled import bind, tiled
from mercer.gram.triangle import Triangle
from mercer.kernels import Kernel
from mercer.learned.effort import Effort
from mercer.runtime.threads import thread_count
from mercer.samples import Samples, take
from mercer.solvers.linalg import lapack
from mercer.solvers.linalg.factors import triangular_inverse
from mercer.solvers.linalg.low_rank import pivoted_cholesky
from mercer.solvers.process.iterated_ridge import solve_iterated
from mercer.solvers.process.local_ridge import Block, Solved, centres, solve_blocks
from mercer.solvers.process.marginal_likelihood import Posterior, posterior


@dataclass(frozen=True)
class _Sizes:
    exact_rows: int = 4500
    """Beyond this many, iterating is faster than factorising."""
    least_iterated_noise: float = 2e-3
    """Under less, the matrix's rounding would count."""
    rows_a_landmark: int = 40
    """In the preconditioner."""
    tol: float = 0.02
    rough_tol: float = 0.05
    """Both end the conjugate gradients: of the last fit, and of the Newton steps before it."""
    fewest_landmarks: int = 128
    thread_matrices: int = 40
    """Of landmarks² numbers, that a thread holds at once."""
    routing_landmarks: int = 256
    """The first landmarks explain the most, and are enough to tell which rows are near each other."""
    nearest_cells: int = 4
    """A row lies in the first of them, and may be in the halo of the others."""


_SIZES = _Sizes()


class Solution(NamedTuple):
    functions: Expansion | Cells
    """For the columns of the targets that were wanted."""
    left_out: np.ndarray
    """The probed rows × all the columns. Where a row is judged, this is the prediction of a fit without it."""


class Probes(NamedTuple):
    """The rows that are to be predicted by fits without them."""

    rows: np.ndarray
    """Sorted."""
    is_judged: np.ndarray
    """All rows × the columns of the targets: where a row's prediction counts, if it is probed."""


Report = Callable[[int, float], None]


def ridge_on(
    kernel: Kernel,
    noise: float,
    X: Samples,
    work: int,
    effort: Effort,
    budget: float,
    rng: np.random.Generator,
    report: Report,
) -> ExactRidge | IteratedRidge | LocalRidge:
    """What fits these rows within a `budget` in bytes. The kernel has a variance of 1, and a constant besides.

    Iterating costs rows² × `work`, which is 1 for two classes.
    """
    n = X.shape[0]
    if n <= max(min(_SIZES.exact_rows, np.sqrt(budget / 8)), 4 * _SIZES.fewest_landmarks):
        return ExactRidge(kernel, X)
    most_rows = effort.iterated_rows / np.sqrt(work)
    if n <= most_rows and Triangle.size(n, np.float32) <= budget and noise >= _SIZES.least_iterated_noise:
        return IteratedRidge(kernel, X, rng, report)
    return LocalRidge(kernel, X, effort.cell_rows, budget, rng, report)


class ExactRidge:
    """Targets are rows × columns, and `noises` has a penalty for each row."""

    def __init__(self, kernel: Kernel, X: Samples) -> None:
        self.kernel, self.X = kernel, X

    def fitted(self, targets: np.ndarray, noises: np.ndarray, is_judged: np.ndarray) -> np.ndarray:
        """The rows' own predictions. A row that `is_judged` in a column may be left out there."""
        return targets - noises[:, None] * self._posterior(targets, noises).coef

    def solve(self, targets: np.ndarray, noises: np.ndarray, wanted: np.ndarray, probes: Probes) -> Solution:
        """`wanted` has the columns to keep functions for."""
        solved = self._posterior(targets, noises)
        inverse = triangular_inverse(solved.factor)
        precisions = host(np.einsum("ij,ij->j", inverse, inverse))
        basis = take(self.X, np.arange(len(targets)))
        functions = Expansion(self.kernel, basis, solved.coef.T[wanted], np.zeros(len(wanted)))
        return Solution(functions, (targets - solved.coef / precisions[:, None])[probes.rows])

    def _posterior(self, targets: np.ndarray, noises: np.ndarray) -> Posterior:
        # A row of tiny weight has a huge noise, beside which the pivots of the others would look like rounding.
        return posterior(bind(self.kernel, self.X, 0), targets, noises, size=1.0)


class IteratedRidge:
    """The same by conjugate gradients. A column is fitted without the whole fold that is judged in it.

    Rare targets are probed more often than others, so a fit without only the probed rows would predict too few.
    """

    def __init__(self, kernel: Kernel, X: Samples, rng: np.random.Generator, report: Report) -> None:
        self.kernel, self.X, points = kernel, X, kernel._points(X)
        self.landmarks = pivoted_cholesky(tiled(points, 0), len(points) // _SIZES.rows_a_landmark, rng)
        self.matrix = Triangle(points.single() or points, np.float32)
        self.matrix.hold(report)

    def fitted(self, targets: np.ndarray, noises: np.ndarray, is_judged: np.ndarray) -> np.ndarray:
        return self.matrix @ solve_iterated(self.matrix, self.landmarks, targets, noises, ~is_judged, _SIZES.rough_tol)

    def solve(self, targets: np.ndarray, noises: np.ndarray, wanted: np.ndarray, probes: Probes) -> Solution:
        coef = solve_iterated(self.matrix, self.landmarks, targets, noises, ~probes.is_judged, _SIZES.tol)
        functions = Expansion(self.kernel, take(self.X, np.arange(len(targets))), coef.T[wanted], np.zeros(len(wanted)))
        return Solution(functions, (self.matrix @ coef)[probes.rows])


class LocalRidge:
    """The same on landmarks and cells. A cell and its halo each have as many rows as there are landmarks."""

    def __init__(
        self, kernel: Kernel, X: Samples, cell_rows: int, budget: float, rng: np.random.Generator, report: Report
    ) -> None:
        self.kernel, self.X, self.report = kernel, X, report
        affordable = np.sqrt(budget / (8 * _SIZES.thread_matrices * thread_count()))
        size = int(np.clip(affordable, _SIZES.fewest_landmarks, cell_rows))
        order = rng.permutation(X.shape[0])
        pivots, factor, _ = pivoted_cholesky(bind(kernel, take(X, order[: 3 * size]), 0), size, rng)
        self.landmarks, self.factor = take(X, order[pivots]), host(factor[pivots])
        n_cells = -(-len(order) // size)
        sample = take(X, order[: max(40 * n_cells, 4 * size)])
        self.router = _router(kernel, self.landmarks, self.factor, sample, n_cells, rng)
        self.cells = _blocks_by_cell(self.router, X, size)
        self.blocks = [block for own in self.cells.values() for block in own]

    def fitted(self, targets: np.ndarray, noises: np.ndarray, is_judged: np.ndarray) -> np.ndarray:
        """The rows' own predictions, roughly: without halos, which cost most of the time."""
        blocks, fitted = [block._replace(halo=block.halo[:0]) for block in self.blocks], targets.copy()
        for block, solved in zip(blocks, self._solved(blocks, targets, noises), strict=True):
            fitted[block.rows] -= noises[block.rows, None] * solved.own
        return fitted

    def solve(self, targets: np.ndarray, noises: np.ndarray, wanted: np.ndarray, probes: Probes) -> Solution:
        probed = probes.rows
        is_probed = np.isin(np.arange(len(targets)), probed)
        blocks = [block._replace(probed=np.flatnonzero(is_probed[block.rows])) for block in self.blocks]
        solved, left_out = self._solved(blocks, targets, noises), np.empty((len(probed), targets.shape[1]))
        for block, own in zip(blocks, solved, strict=True):
            left_out[np.searchsorted(probed, block.rows[block.probed])] = own.left_out
        solved = [own._replace(shared=own.shared[:, wanted], own=own.own[:, wanted]) for own in solved]
        return Solution(_joined(self.router, self.landmarks, self.X, self.cells, solved), left_out)

    def _solved(self, blocks: list[Block], targets: np.ndarray, noises: np.ndarray) -> list[Solved]:
        points = self.kernel._points(self.landmarks)

        def kernel_values(rows: np.ndarray) -> tuple[Array, Array]:
            """Between the landmarks and these rows, and among these rows."""
            samples = take(self.X, rows)
            own = self.kernel._points(samples)
            return points.tile(points.like(samples)), own.tile(own)

        return solve_blocks(kernel_values, placed(self.factor, points.device), blocks, targets, noises, self.report)


def _router(
    kernel: Kernel, landmarks: Samples, factor: np.ndarray, sample: Samples, n_cells: int, rng: np.random.Generator
) -> Expansion:
    """A function for each cell, which is the largest of them nearest to its centre. k-means finds the centres."""
    count = _SIZES.routing_landmarks
    basis, corner = take(landmarks, slice(count)), np.ascontiguousarray(factor[:count, :count])
    features = Expansion(kernel, basis, lapack.solve(corner, np.eye(len(corner))), np.zeros(len(corner)))
    means = centres(features(sample), n_cells, rng)
    return Expansion(kernel, basis, means @ features.coef, -np.sum(means**2, axis=1) / 2)


def _blocks_by_cell(router: Expansion, X: Samples, size: int) -> dict[int, list[Block]]:
    """The blocks of each cell that has rows. A crowded cell has several, and predicts by their mean."""
    n_nearest = min(_SIZES.nearest_cells, len(router.offsets))

    def nearest(scores: np.ndarray) -> np.ndarray:
        """For each row its nearest cells, and how much farther each is than the first."""
        cells = np.argpartition(-scores, np.arange(n_nearest), axis=0)[:n_nearest]
        margins = scores.max(axis=0) - np.take_along_axis(scores, cells, 0)
        return np.stack([cells.T, margins.T], axis=1)

    found = router(X, nearest)
    cells, margins = found[:, 0].astype(np.int64), found[:, 1, 1:].ravel()
    neighbours, blocks = by_cell(cells[:, 1:].ravel()), {}
    for cell, rows in by_cell(cells[:, 0]).items():
        near = neighbours.get(cell, rows[:0])
        halo = near[np.argsort(margins[near], kind="stable")] // max(n_nearest - 1, 1)
        count = -(-len(rows) // (2 * size))
        blocks[cell] = [Block(rows[piece::count], halo[piece::count][:size], rows[:0]) for piece in range(count)]
    return blocks


def _joined(
    router: Expansion, landmarks: Samples, X: Samples, cells: dict[int, list[Block]], solved: list[Solved]
) -> Cells:
    """The model that predicts in each cell by the mean of its blocks' solutions."""
    counts = np.array([len(blocks) for blocks in cells.values()])
    firsts = np.append(0, counts.cumsum())
    shared = np.add.reduceat([block.shared.T for block in solved], firsts[:-1]) / counts[:, None, None]
    own = np.vstack([block.own / count for block, count in zip(solved, counts.repeat(counts), strict=True)]).T.copy()
    members = np.concatenate([np.append(block.rows, block.halo) for blocks in cells.values() for block in blocks])
    starts = np.cumsum([0, *(len(block.own) for block in solved)])[firsts]
    router = Expansion(router.kernel, router.basis, router.coef[list(cells)], router.offsets[list(cells)])
    return Cells(router, landmarks, shared, X, members, starts, own, np.zeros(len(own)))
