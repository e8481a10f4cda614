"""A Gaussian process on many rows, by the partially independent conditional (Snelson and Ghahramani, 2007).

Rows of one block have their exact covariance, and rows of different blocks meet through the landmarks. With the
landmark features V, the covariance is V'V + Λ, where Λ is block-diagonal. Time is linear in the rows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, parallel_map, thread_count
from mercer.solvers.linalg import lapack
from mercer.solvers.process.leave_one_out import noisy_factor

_LLOYD_STEPS = 8


class Block(NamedTuple):
    rows: np.ndarray
    probed: np.ndarray
    """The places among them of the rows whose leave-one-out predictions are wanted."""


class Solved(NamedTuple):
    """A block's part in the prediction for a sample near it."""

    shared: np.ndarray
    """Landmarks × outputs"""
    own: np.ndarray
    """Rows × outputs"""
    left_out: np.ndarray
    """The predictions for the probed rows."""


def centres(features: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rough k-means of the rows. Random seeds follow the density, and so give cells of like sizes."""
    n = len(features)
    means = np.unique(features[rng.choice(n, min(count, n), replace=False)], axis=0)
    for _ in range(_LLOYD_STEPS):
        checkpoint()
        halves = np.sum(means**2, axis=1) / 2
        nearest = np.concatenate([(features[slab] @ means.T - halves).argmax(axis=1) for slab in spans(n, 2048)])
        nearest, sizes = np.unique(nearest, return_inverse=True, return_counts=True)[1:]
        means = sparse.csr_array((1 / sizes[nearest], (nearest, np.arange(n)))) @ features
    return means


def solve_blocks(
    values: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    landmark_factor: np.ndarray,
    blocks: Sequence[Block],
    targets: np.ndarray,
    noise: np.ndarray,
    report: Callable[[int, float], None],
) -> list[Solved]:
    """`values` gives, for some rows, the kernel of the landmarks with them and their own matrix.

    It is asked twice for each block, so that nothing is held that grows as rows × landmarks.
    """
    size, done = len(landmark_factor), []

    def conditioned(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """V and the factor of Λ."""
        done.append(None)
        report(len(done), len(done) / (2 * len(blocks)))
        across, within = values(rows)
        features, variance = lapack.solve(landmark_factor, across), float(within.diagonal().mean())
        checkpoint()
        within -= features.T @ features
        return features, noisy_factor(within, noise[rows], variance)

    def moments(block: Block) -> np.ndarray:
        features, factor = conditioned(block.rows)
        whitened = lapack.solve(factor, np.hstack([features.T, targets[block.rows]]))
        return whitened.T @ whitened

    total = np.zeros((size + targets.shape[1],) * 2)
    for start in range(0, len(blocks), turn := 4 * thread_count()):  # few are alive at once, and the order is fixed
        for part in parallel_map(moments, blocks[start : start + turn]):
            total += part
    core = noisy_factor(total[:size, :size], np.ones(size))
    weights = lapack.solve(core, lapack.solve(core, total[:size, size:]), transposed=True)

    def solve(block: Block) -> Solved:
        rows, probed = block
        features, factor = conditioned(rows)
        units = np.arange(len(rows))[:, None] == probed
        solved = lapack.solve(factor, np.hstack([targets[rows] - features.T @ weights, units]))
        coef, columns = np.split(lapack.solve(factor, solved, transposed=True), [targets.shape[1]], axis=1)
        # The inverse covariance's diagonal, by Woodbury's identity.
        precisions = columns[units.nonzero()] - np.sum(lapack.solve(core, features @ columns) ** 2, axis=0)
        shared = lapack.solve(landmark_factor, weights - features @ coef, transposed=True)
        return Solved(shared, coef, targets[rows[probed]] - coef[probed] / precisions[:, None])

    return parallel_map(solve, blocks)
