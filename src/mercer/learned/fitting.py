"""Ridge with the learned kernel on all rows: exact if they are few, and otherwise on landmarks and cells."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from mercer.gram.cells import Cells, by_cell, cell_of
from mercer.gram.expansion import Expansion
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.runtime.threads import thread_count, threaded_blas
from mercer.samples import Samples, take
from mercer.solvers.linalg import lapack
from mercer.solvers.linalg.low_rank import pivoted_cholesky
from mercer.solvers.process.cells import Block, centres, solve_blocks
from mercer.solvers.process.marginal_likelihood import posterior

_EXACT_ROWS = 6000  # a factorisation then takes a second or two, and so lets Ctrl-C through soon
_LANDMARKS = 128, 2048  # the least and the most
_WORK = 1.5e12  # rows × landmarks², for the most rows
_BLOCK_MATRICES = 20  # of landmarks² numbers, that a thread has at once
_ROUTING_LANDMARKS = 256
_PROBED_ROWS = 6000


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
    size = min(np.sqrt(_WORK / n), np.sqrt(budget / (8 * _BLOCK_MATRICES * thread_count())))
    return _in_cells(kernel, X, targets, noise, int(np.clip(size, *_LANDMARKS)), rng, report)


def _exact(kernel: Kernel, X: Samples, targets: np.ndarray, noise: np.ndarray) -> Fitted:
    fitted, rows = posterior(bind(kernel, X, 0), targets, noise), np.arange(len(targets))
    with threaded_blas():
        inverse = dtrtri(fitted.factor, lower=True, overwrite_c=True)[0]
    left_out = targets - fitted.coef / np.einsum("ij,ij->j", inverse, inverse)[:, None]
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
    """There are `size` landmarks, and cells have as many rows on average."""
    n, n_outputs = targets.shape
    landmarks, factor, router = _landmarks(kernel, X, size, rng)
    is_probed = np.zeros(n, bool)
    is_probed[rng.permutation(n)[:_PROBED_ROWS]] = True
    members = by_cell(cell_of(router, X))
    # A crowded cell becomes several blocks, and predicts by their mean.
    pieces = {cell: np.array_split(rng.permutation(rows), -(-len(rows) // (2 * size))) for cell, rows in members.items()}
    blocks = [Block(rows, np.flatnonzero(is_probed[rows])) for parts in pieces.values() for rows in parts]
    points = kernel._points(landmarks)

    def values(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        samples = take(X, rows)
        own = kernel._points(samples)
        return points.block(points.like(samples)), own.block(own)

    solved = solve_blocks(values, factor, blocks, targets, noise, report)
    counts = np.array([len(parts) for parts in pieces.values()])
    shared = np.add.reduceat([each.shared.T for each in solved], counts.cumsum() - counts) / counts[:, None, None]
    own = np.vstack([each.own / count for each, count in zip(solved, counts.repeat(counts), strict=True)]).T.copy()
    occupied, starts = list(members), np.cumsum([0, *map(len, members.values())])
    router = Expansion(kernel, router.basis, router.coef[occupied], router.offsets[occupied])
    basis = take(X, np.concatenate([block.rows for block in blocks]))
    return Fitted(
        Cells(router, landmarks, shared, basis, starts, own, np.zeros(n_outputs)),
        np.concatenate([block.rows[block.probed] for block in blocks]),
        np.vstack([each.left_out for each in solved]),
    )


def _landmarks(kernel: Kernel, X: Samples, size: int, rng: np.random.Generator) -> tuple[Samples, np.ndarray, Expansion]:
    """The landmarks, their matrix's factor, and a function for each cell that is largest nearest to its centre."""
    n = X.shape[0]
    n_cells, order = -(-n // size), rng.permutation(n)
    pivots, factor, _ = pivoted_cholesky(bind(kernel, take(X, order[: 3 * size]), 0), size, rng)
    landmarks, factor = take(X, order[pivots]), factor[pivots]
    # The first landmarks explain the most, and are enough to tell which rows are near each other.
    basis = take(landmarks, slice(_ROUTING_LANDMARKS))
    corner = np.ascontiguousarray(factor[:_ROUTING_LANDMARKS, :_ROUTING_LANDMARKS])
    identity = np.eye(len(corner))
    features = Expansion(kernel, basis, lapack.solve(corner, identity), np.zeros(len(corner)))
    means = centres(features(take(X, order[: max(40 * n_cells, 4 * size)])), n_cells, rng)
    return landmarks, factor, Expansion(kernel, basis, means @ features.coef, -np.sum(means**2, axis=1) / 2)
