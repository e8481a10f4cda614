"""Vecchia's approximation (1988): the density of all rows as the product of each one's, given a few earlier rows.

A *group* is a row's neighbours and then the row itself. Its covariance is packed, as in `linalg.packed`.
"""

from __future__ import annotations

import numpy as np

from mercer.backends.cpu.groups import packed_pairs
from mercer.solvers.linalg import packed
from mercer.solvers.process.marginal_likelihood import IndefiniteError

JITTER = 1e-10
"""Of a group's mean variance. With it, repeated rows and smooth kernels need no noise."""
_BATCH_VALUES = 1 << 18
_LEAST_JITTER = 1e-100  # for a kernel that is 0


def batch_size(count: int) -> int:
    """How many groups of so many neighbours to solve at once: enough to hide Python, and few enough for the cache."""
    return 2 * _BATCH_VALUES // ((count + 1) * (count + 2)) + 1


def add_jitter(covariances: np.ndarray, size: int, share: float = JITTER) -> np.ndarray:
    """Add that share of each group's mean variance to its diagonal, and return what was added."""
    diagonal = packed.diagonal_places(size)
    jitters = share * np.abs(covariances[:, diagonal]).mean(axis=1) + _LEAST_JITTER
    covariances[:, diagonal] += jitters[:, None]
    return jitters


class Conditionals:
    """The law of each group's last row, given the others.

    `noises` and `is_absent` are groups × rows. An absent row only fills a place, and has no effect.
    """

    def __init__(self, covariances: np.ndarray, noises: np.ndarray, is_absent: np.ndarray) -> None:
        size = is_absent.shape[1]
        self.is_absent, self.factors = is_absent, covariances.copy()
        self.factors[:, packed.diagonal_places(size)] += noises
        if len(short := np.flatnonzero(is_absent.any(axis=1))):
            rows, columns = packed_pairs(size)
            is_unused = is_absent[short][:, rows] | is_absent[short][:, columns]
            self.factors[short] = np.where(is_unused, rows == columns, self.factors[short])
        if not packed.factorise(self.factors, size):
            raise IndefiniteError
        last = np.broadcast_to(np.arange(size) == size - 1, (len(covariances), 1, size))
        self.filters = packed.solve(self.factors, last, transposed=True)[:, 0]
        """Times a group's values, these give the last row's error of prediction over its deviation."""

    @property
    def variances(self) -> np.ndarray:
        """Of the last row, given the others."""
        return self.filters[:, -1] ** -2

    def log_densities(self, targets: np.ndarray) -> np.ndarray:
        """Each group's, summed over its outputs. `targets` is groups × outputs × rows."""
        errors = np.einsum("gts,gs->gt", targets, self.filters)
        return -np.sum(errors**2 + np.log(2 * np.pi * self.variances)[:, None], axis=1) / 2

    def gradient_and_information(
        self, targets: np.ndarray, moves: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the weighted sum of the log densities (Guinness, 2019). The information is Fisher's.

        `moves` is groups × parameters × rows: the covariance's derivative by each parameter, times the filter.
        """
        n_outputs = targets.shape[1]
        whitened = packed.solve(self.factors, targets)
        moves = packed.solve(self.factors, moves * ~self.is_absent[:, None])
        errors = whitened[..., -1]
        by_moves = np.einsum("gt,gts->gs", errors, whitened)
        by_moves[:, -1] -= (np.sum(errors**2, axis=1) + n_outputs) / 2
        gradient = np.einsum("gps,gs->p", moves, weights[:, None] * by_moves)
        moves[..., -1] *= np.sqrt(0.5)
        moves *= np.sqrt(n_outputs * weights)[:, None, None]
        return gradient, np.tensordot(moves, moves, ([0, 2], [0, 2]))

    def solve_neighbours(self, vectors: np.ndarray) -> np.ndarray:
        """The inverse of the neighbours' own covariance times vectors, which are groups × vectors × neighbours."""
        halfway = packed.solve(self.factors, vectors * ~self.is_absent[:, None, :-1])
        return packed.solve(self.factors, halfway, transposed=True)
