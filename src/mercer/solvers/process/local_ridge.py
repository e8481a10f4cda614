"""A Gaussian process on many rows, by the partially independent conditional (Snelson and Ghahramani, 2007).

Rows of one block have their exact covariance, and rows of different blocks meet through the landmarks. With the
landmark features V, the covariance is V'V + Λ, where Λ is block-diagonal. Time is linear in the rows.

A prediction takes the landmarks' weights from all rows, and what they miss from one block and a halo around it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mercer.arrays import Array, device_of, host, placed
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, parallel_map, thread_count
from mercer.solvers.linalg import lapack
from mercer.solvers.linalg.factors import cho_solve
from mercer.solvers.process.leave_one_out import noisy_factor

_LLOYD_STEPS = 8


class Block(NamedTuple):
    rows: np.ndarray
    halo: np.ndarray
    """Rows of other blocks that lie near."""
    probed: np.ndarray
    """The places among its own of the rows whose leave-one-out predictions are wanted."""


class Solved(NamedTuple):
    """A block's part in the prediction for a sample near it."""

    shared: np.ndarray
    """Landmarks × outputs"""
    own: np.ndarray
    """Its rows and then its halo × outputs"""
    left_out: np.ndarray
    """The predictions for the probed rows."""


def centres(features: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Rough k-means of the rows. Random seeds follow the density, and so give cells of like sizes."""
    n = len(features)
    means = np.unique(features[rng.choice(n, min(most, n), replace=False)], axis=0)
    for _ in range(_LLOYD_STEPS):
        checkpoint()
        halves = np.sum(means**2, axis=1) / 2
        nearest = np.concatenate([(features[slab] @ means.T - halves).argmax(axis=1) for slab in spans(n, 2048)])
        nearest, sizes = np.unique(nearest, return_inverse=True, return_counts=True)[1:]
        means = sparse.csr_array((1 / sizes[nearest], (nearest, np.arange(n)))) @ features
    return means


def solve_blocks(
    values: Callable[[np.ndarray], tuple[Array, Array]],
    landmark_factor: Array,
    blocks: Sequence[Block],
    targets: np.ndarray,
    noise: np.ndarray,
    report: Callable[[int, float], None],
) -> list[Solved]:
    """`values` gives, for some rows, the kernel of the landmarks with them and their own matrix.

    It is asked twice for each block, so that nothing is held that grows as rows × landmarks.
    """
    size, visits = len(landmark_factor), count(1)

    def conditioned(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """V and the factor of Λ."""
        report(done := next(visits), done / (2 * len(blocks)))
        across, within = values(rows)
        features, variance = lapack.solve(landmark_factor, across), float(within.diagonal().mean())
        checkpoint()
        within -= features.T @ features
        return features, noisy_factor(within, noise[rows], variance)

    def moments(block: Block) -> np.ndarray:
        features, factor = conditioned(block.rows)
        whitened = lapack.solve(factor, np.hstack([features.T, targets[block.rows]]))
        return host(whitened.T @ whitened)

    total = np.zeros((size + targets.shape[1],) * 2)
    for start in range(0, len(blocks), turn := 4 * thread_count()):  # few are alive at once, and the order is fixed
        for part in parallel_map(moments, blocks[start : start + turn]):
            total += part
    core = noisy_factor(placed(total[:size, :size], device_of(landmark_factor)), np.ones(size))
    weights = cho_solve(core, total[:size, size:])

    def solve(block: Block) -> Solved:
        rows, probed, n_own = np.append(block.rows, block.halo), block.probed, len(block.rows)
        features, factor = conditioned(rows)
        units = np.arange(len(rows))[:, None] == probed
        halves = lapack.solve(factor, np.hstack([targets[rows] - features.T @ weights, units]))

        def completed(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Solve with the Λ of the first n rows.

            It returns the coefficients and, for the probed rows, Λ⁻¹'s diagonal and their influence on the landmarks'
            weights.
            """
            solved = lapack.solve(np.ascontiguousarray(factor[:n, :n], like=factor), halves[:n], transposed=True)
            coef, columns = solved[:, : targets.shape[1]], solved[:, targets.shape[1] :]
            influence = lapack.solve(core, features[:, :n] @ columns)
            return host(coef), host(columns[probed, np.arange(len(probed))]), host(influence)

        # Leaving a row out moves the landmarks' weights, by Woodbury's identity, and then the local part.
        plain, plain_diagonal, plain_influence = completed(n_own)
        coef, diagonal, influence = completed(len(rows))
        residuals = plain[probed] / (plain_diagonal - np.sum(plain_influence**2, axis=0))[:, None]
        overlaps = np.sum(influence * plain_influence, axis=0)
        residuals = (coef[probed] + overlaps[:, None] * residuals) / diagonal[:, None]
        shared = lapack.solve(landmark_factor, weights - features @ coef, transposed=True)
        return Solved(host(shared), coef, targets[rows[probed]] - residuals)

    return parallel_map(solve, blocks)
