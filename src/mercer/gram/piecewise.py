"""Functions on many rows that are quick to evaluate: landmarks everywhere, and besides the rows of one cell."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from mercer.arrays import host
from mercer.backends.base import Points
from mercer.backends.choice import prepared_property
from mercer.gram.expansion import Expansion
from mercer.kernels.base import Kernel
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples, take

_PREPARED_CELLS = 32
_SLAB_ROWS = 2048


def by_cell(cells: np.ndarray) -> dict[int, np.ndarray]:
    """The rows of each cell that has any."""
    order = np.argsort(cells, kind="stable")
    found, firsts = np.unique(cells[order], return_index=True)
    return dict(zip(found.tolist(), np.split(order, firsts[1:]), strict=False))


class Cells:
    """In cell c, f(x) = shared[c] @ k(landmarks, x) + own[:, span] @ k(basis[members[span]], x) + offsets.

    The span is starts[c]:starts[c + 1], and a sample's cell is the one whose function in `router` is largest there.
    """

    FIELDS = ("router", "landmarks", "shared", "basis", "members", "starts", "own", "offsets")

    def __init__(
        self,
        router: Expansion,
        landmarks: Samples,
        shared: np.ndarray,
        basis: Samples,
        members: np.ndarray,
        starts: np.ndarray,
        own: np.ndarray,
        offsets: np.ndarray,
    ) -> None:
        sizes = (len(router.offsets), len(offsets), landmarks.shape[0]), (len(offsets), len(members))
        if (shared.shape, own.shape) != sizes or starts.shape != (len(shared) + 1,):
            raise ValueError("the coefficients do not match the cells")
        self.router, self.landmarks, self.shared = router, landmarks, shared
        self.basis, self.members, self.starts, self.own, self.offsets = basis, members, starts, own, offsets

    def __reduce__(self) -> tuple[Any, ...]:
        return Cells, tuple(getattr(self, name) for name in self.FIELDS)

    def mixed(self, matrix: np.ndarray) -> Cells:
        """The functions matrix @ these."""
        own = self.members, self.starts, matrix @ self.own, matrix @ self.offsets
        return Cells(self.router, self.landmarks, matrix @ self.shared, self.basis, *own)

    @property
    def kernel(self) -> Kernel:
        return self.router.kernel

    def __call__(self, X: Samples) -> np.ndarray:
        """Samples × functions."""
        values, points = np.empty((len(self.offsets), X.shape[0])), self._points

        def evaluate(task: tuple[int, np.ndarray]) -> None:
            cell, rows = task
            samples = take(X, rows)
            values[:, rows] = host(self.shared[cell] @ points.tile(points.like(samples))) + self._local(cell)(samples).T

        cells = by_cell(self.router(X, lambda scores: scores.argmax(axis=0)))
        tasks = [(cell, rows[slab]) for cell, rows in cells.items() for slab in spans(len(rows), _SLAB_ROWS)]
        parallel_map(evaluate, tasks)
        return values.T

    @prepared_property
    def _points(self) -> Points:
        return self.kernel._points(self.landmarks)

    @prepared_property
    def _local(self) -> Callable[[int], Expansion]:
        """Prepared rows are many times as large as the rows themselves, so only some cells keep theirs."""
        kernel, basis, offsets = self.kernel, self.basis, self.offsets  # not self, which would make a circle
        members, starts, own = self.members, self.starts, self.own

        @lru_cache(_PREPARED_CELLS)
        def local(cell: int) -> Expansion:
            span = slice(starts[cell], starts[cell + 1])
            return Expansion(kernel, take(basis, members[span]), own[:, span], offsets)

        return local
