"""Ridge with the learned kernel on all rows: exact if they are few, and otherwise on landmarks and cells."""

from __future__ import annotations

from collections.abc import Callable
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
from mercer.solvers.process.local_ridge import Block, centres, solve_blocks
from mercer.solvers.process.marginal_likelihood import posterior

_EXACT_ROWS = 4500  # beyond this, cells are faster
_LANDMARKS = 128, 640  # the least and the most: more gain under 1% of the error, at a cost that grows as the square
_BLOCK_MATRICES = 40  # of landmarks² numbers, that a thread has at once
_ROUTING_LANDMARKS = 256
_CHOICES = 4  # of cells that a row is nearest to, and so may be in the halo of
_PROBED_ROWS = 4000


class Fitted(NamedTuple):
    functions: Expansion | Cells
    probed: np.ndarray
    """All rows, or a random sample."""
    left_out: np.ndarray
    """For each of these, the prediction of a fit without it."""


def fit_rows(
    kernel: Kernel,
    X: Samples,
    targets: np.ndarray,
    noise: np.ndarray,
    budget: float,
    rng: np.random.Generator,
    report: Callable[[int, float], None],
) -> Fitted:
    """`budget` is in bytes. The targets are centred, and the kernel has a constant in it."""
    n = len(targets)
    if n <= max(min(_EXACT_ROWS, np.sqrt(budget / 8)), 4 * _LANDMARKS[0]):
        return _exact(kernel, X, targets, noise)
    size = np.sqrt(budget / (8 * _BLOCK_MATRICES * thread_count()))
    return _in_cells(kernel, X, targets, noise, int(np.clip(size, *_LANDMARKS)), rng, report)


def _exact(kernel: Kernel, X: Samples, targets: np.ndarray, noise: np.ndarray) -> Fitted:
    fitted, rows = posterior(bind(kernel, X, 0), targets, noise), np.arange(len(targets))
    inverse = triangular_inverse(fitted.factor)
    left_out = targets - fitted.coef / host(np.einsum("ij,ij->j", inverse, inverse))[:, None]
    return Fitted(Expansion(kernel, take(X, rows), fitted.coef.T.copy(), np.zeros(targets.shape[1])), rows, left_out)


def _in_cells(
    kernel: Kernel,
    X: Samples,
    targets: np.ndarray,
    noise: np.ndarray,
    size: int,
    rng: np.random.Generator,
    report: Callable[[int, float], None],
) -> Fitted:
    """There are `size` landmarks. A cell has as many rows on average, and as many again in its halo."""
    landmarks, factor, router = _landmarks(kernel, X, size, rng)
    cells = _blocks(router, X, size, rng)
    blocks = [block for own in cells.values() for block in own]
    points = kernel._points(landmarks)

    def values(rows: np.ndarray) -> tuple[Array, Array]:
        samples = take(X, rows)
        own = kernel._points(samples)
        return points.tile(points.like(samples)), own.tile(own)

    solved = solve_blocks(values, placed(factor, points.device), blocks, targets, noise, report)
    counts = np.array([len(own) for own in cells.values()])
    shared = np.add.reduceat([each.shared.T for each in solved], counts.cumsum() - counts) / counts[:, None, None]
    own = np.vstack([each.own / count for each, count in zip(solved, counts.repeat(counts), strict=True)]).T.copy()
    members = np.concatenate([rows for block in blocks for rows in (block.rows, block.halo)])
    starts = np.cumsum([0, *(len(each.own) for each in solved)])[np.append(0, counts.cumsum())]
    router = Expansion(kernel, router.basis, router.coef[list(cells)], router.offsets[list(cells)])
    return Fitted(
        Cells(router, landmarks, shared, X, members, starts, own, np.zeros(targets.shape[1])),
        np.concatenate([block.rows[block.probed] for block in blocks]),
        np.vstack([each.left_out for each in solved]),
    )


def _blocks(router: Expansion, X: Samples, size: int, rng: np.random.Generator) -> dict[int, list[Block]]:
    """Those of each cell that has rows. A crowded cell has several, and predicts by their mean."""
    n, choices = X.shape[0], min(_CHOICES, len(router.offsets))

    def nearest(scores: np.ndarray) -> np.ndarray:
        best = np.argpartition(-scores, np.arange(choices), axis=0)[:choices]
        return np.stack([best.T, (scores.max(axis=0) - np.take_along_axis(scores, best, 0)).T], axis=1)

    found, is_probed = router(X, nearest), rng.permutation(n) < _PROBED_ROWS
    cells, margins = found[:, 0].astype(np.int64), found[:, 1, 1:].ravel()
    neighbours, blocks = by_cell(cells[:, 1:].ravel()), {}
    for cell, rows in by_cell(cells[:, 0]).items():
        near = neighbours.get(cell, rows[:0])
        halo = near[np.argsort(margins[near], kind="stable")] // max(choices - 1, 1)
        count = -(-len(rows) // (2 * size))
        pieces = [rows[piece::count] for piece in range(count)]
        blocks[cell] = [
            Block(own, halo[piece::count][:size], np.flatnonzero(is_probed[own])) for piece, own in enumerate(pieces)
        ]
    return blocks


def _landmarks(
    kernel: Kernel, X: Samples, size: int, rng: np.random.Generator
) -> tuple[Samples, np.ndarray, Expansion]:
    """The landmarks, their matrix's factor, and a function for each cell that is largest nearest to its centre."""
    n = X.shape[0]
    n_cells, order = -(-n // size), rng.permutation(n)
    pivots, factor, _ = pivoted_cholesky(bind(kernel, take(X, order[: 3 * size]), 0), size, rng)
    landmarks, factor = take(X, order[pivots]), host(factor[pivots])
    # The first landmarks explain the most, and are enough to tell which rows are near each other.
    basis = take(landmarks, slice(_ROUTING_LANDMARKS))
    corner = np.ascontiguousarray(factor[:_ROUTING_LANDMARKS, :_ROUTING_LANDMARKS])
    identity = np.eye(len(corner))
    features = Expansion(kernel, basis, lapack.solve(corner, identity), np.zeros(len(corner)))
    means = centres(features(take(X, order[: max(40 * n_cells, 4 * size)])), n_cells, rng)
    return landmarks, factor, Expansion(kernel, basis, means @ features.coef, -np.sum(means**2, axis=1) / 2)
