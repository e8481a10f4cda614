"""Ridge with the learned kernel on all rows: exact if they are few, and otherwise on landmarks and cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mercer.arrays import Array, host, placed
from mercer.gram.expansion import Expansion
from mercer.gram.piecewise import Cells, by_cell
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.runtime.threads import thread_count
from mercer.samples import Samples, take
from mercer.solvers.linalg import lapack
from mercer.solvers.linalg.factors import triangular_inverse
from mercer.solvers.linalg.low_rank import pivoted_cholesky
from mercer.solvers.process.local_ridge import Block, Solved, centres, solve_blocks
from mercer.solvers.process.marginal_likelihood import posterior


@dataclass(frozen=True)
class _Sizes:
    exact_rows: int = 4500
    """Beyond this many, cells are faster."""
    fewest_landmarks: int = 128
    most_landmarks: int = 640
    """More gain under 1% of the error, at a cost that grows as their square."""
    thread_matrices: int = 40
    """Of landmarks² numbers, that a thread holds at once."""
    routing_landmarks: int = 256
    """The first landmarks explain the most, and are enough to tell which rows are near each other."""
    nearest_cells: int = 4
    """A row lies in the first of them, and may be in the halo of the others."""
    probed_rows: int = 4000


_SIZES = _Sizes()


class Ridge(NamedTuple):
    functions: Expansion | Cells
    probed: np.ndarray
    """The positions of all rows, or of a random sample."""
    left_out: np.ndarray
    """For each of these, the prediction of a fit without it."""


def fit_ridge(
    kernel: Kernel,
    X: Samples,
    targets: np.ndarray,
    noises: np.ndarray,
    budget: float,
    rng: np.random.Generator,
    progress: Callable[[int, float], None],
) -> Ridge:
    """Fit centred targets with a kernel that has a constant in it, a penalty for each row, and a `budget` in bytes."""
    most_exact = max(min(_SIZES.exact_rows, np.sqrt(budget / 8)), 4 * _SIZES.fewest_landmarks)
    if len(targets) <= most_exact:
        return _fit_exactly(kernel, X, targets, noises)

    # There are `size` landmarks. A cell has as many rows on average, and as many again in its halo.
    affordable = np.sqrt(budget / (8 * _SIZES.thread_matrices * thread_count()))
    size = int(np.clip(affordable, _SIZES.fewest_landmarks, _SIZES.most_landmarks))
    order = rng.permutation(len(targets))
    pivots, factor, _ = pivoted_cholesky(bind(kernel, take(X, order[: 3 * size]), 0), size, rng)
    landmarks, factor = take(X, order[pivots]), host(factor[pivots])
    n_cells = -(-len(targets) // size)
    router = _router(kernel, landmarks, factor, take(X, order[: max(40 * n_cells, 4 * size)]), n_cells, rng)
    cells = _blocks_by_cell(router, X, size, rng)
    blocks = [block for own in cells.values() for block in own]
    points = kernel._points(landmarks)

    def kernel_values(rows: np.ndarray) -> tuple[Array, Array]:
        """Between the landmarks and these rows, and among these rows."""
        samples = take(X, rows)
        own = kernel._points(samples)
        return points.tile(points.like(samples)), own.tile(own)

    solved = solve_blocks(kernel_values, placed(factor, points.device), blocks, targets, noises, progress)
    probed = np.concatenate([block.rows[block.probed] for block in blocks])
    return Ridge(_joined(router, landmarks, X, cells, solved), probed, np.vstack([own.left_out for own in solved]))


def _fit_exactly(kernel: Kernel, X: Samples, targets: np.ndarray, noises: np.ndarray) -> Ridge:
    fitted, rows = posterior(bind(kernel, X, 0), targets, noises), np.arange(len(targets))
    inverse = triangular_inverse(fitted.factor)
    precisions = host(np.einsum("ij,ij->j", inverse, inverse))
    functions = Expansion(kernel, take(X, rows), fitted.coef.T.copy(), np.zeros(targets.shape[1]))
    return Ridge(functions, rows, targets - fitted.coef / precisions[:, None])


def _router(
    kernel: Kernel, landmarks: Samples, factor: np.ndarray, sample: Samples, n_cells: int, rng: np.random.Generator
) -> Expansion:
    """A function for each cell, which is the largest of them nearest to its centre. k-means finds the centres."""
    count = _SIZES.routing_landmarks
    basis, corner = take(landmarks, slice(count)), np.ascontiguousarray(factor[:count, :count])
    features = Expansion(kernel, basis, lapack.solve(corner, np.eye(len(corner))), np.zeros(len(corner)))
    means = centres(features(sample), n_cells, rng)
    return Expansion(kernel, basis, means @ features.coef, -np.sum(means**2, axis=1) / 2)


def _blocks_by_cell(router: Expansion, X: Samples, size: int, rng: np.random.Generator) -> dict[int, list[Block]]:
    """The blocks of each cell that has rows. A crowded cell has several, and predicts by their mean."""
    n_nearest = min(_SIZES.nearest_cells, len(router.offsets))

    def nearest(scores: np.ndarray) -> np.ndarray:
        """For each row its nearest cells, and how much farther each is than the first."""
        cells = np.argpartition(-scores, np.arange(n_nearest), axis=0)[:n_nearest]
        margins = scores.max(axis=0) - np.take_along_axis(scores, cells, 0)
        return np.stack([cells.T, margins.T], axis=1)

    found = router(X, nearest)
    cells, margins = found[:, 0].astype(np.int64), found[:, 1, 1:].ravel()
    is_probed = rng.permutation(X.shape[0]) < _SIZES.probed_rows
    neighbours, blocks = by_cell(cells[:, 1:].ravel()), {}
    for cell, rows in by_cell(cells[:, 0]).items():
        near = neighbours.get(cell, rows[:0])
        halo = near[np.argsort(margins[near], kind="stable")] // max(n_nearest - 1, 1)
        count = -(-len(rows) // (2 * size))
        blocks[cell] = [
            Block(rows[piece::count], halo[piece::count][:size], np.flatnonzero(is_probed[rows[piece::count]]))
            for piece in range(count)
        ]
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
