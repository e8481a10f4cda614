"""Gram matrices on a device: computed there in tiles, or held there whole."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mercer.arrays import Array, device_of, host, placed
from mercer.gram import cost
from mercer.gram.base import Gram, check_finite
from mercer.gram.stored import StoredGram
from mercer.runtime.spans import spans

HOST_ROWS = 4096
"""An SVM up to this size is one working set, whose block goes to the host's compiled steps."""
_WORTH_HOLDING = 2  # passes over the whole matrix
_GATHERED_VALUES = 1 << 25


class OnDevice(Gram):
    """What the two forms share. Products come back to where their coefficients were."""

    def stored_for(self, use: cost.Use, order: Callable[[], np.ndarray] | None = None) -> Gram:
        if use.problems and self.n <= HOST_ROWS:
            return StoredGram.of(self)
        dear = use.problems and cost.worth_copying(self.cost)  # some leaf is computed on the host
        if isinstance(self, ResidentGram) or self.size > self.budget:
            return self
        if not (dear or use.products + use.fits >= _WORTH_HOLDING):
            return self
        assert self.device
        matrix = self.device.if_room(self.whole)
        return self if matrix is None else ResidentGram(matrix, np.arange(self.n), self.budget - self.size, self)

    def cached(self) -> Gram:
        return self.stored_for(cost.ONE_PROBLEM)

    def dense(self) -> np.ndarray:
        return check_finite(self.block(np.arange(self.n)))

    def whole(self) -> Array:
        matrix = self.tile(np.arange(self.n))
        check_finite(host(matrix.sum(axis=1)))
        return matrix


class ResidentGram(OnDevice):
    """The `rows` of a matrix on a device, and the Gram that it was computed from, if any."""

    cost = 0.01

    def __init__(self, matrix: Array, rows: np.ndarray, budget: int, origin: Gram | None = None) -> None:
        self.matrix, self.rows, self.budget, self.origin = matrix, rows, budget, origin
        self.n, self.dtype, self.device = len(rows), matrix.dtype, device_of(matrix)
        self.rounding = origin.rounding if origin else 0.0

    @property
    def rank(self) -> float:
        return self.origin.rank if self.origin else np.inf

    def far_rounding(self, rows: np.ndarray) -> np.ndarray | None:
        return self.origin.far_rounding(self.rows[rows]) if self.origin else None

    def tile(self, rows: np.ndarray, cols: np.ndarray | None = None) -> Array:
        return self.matrix[np.ix_(self.rows[rows], self.rows[rows if cols is None else cols])]

    def block(self, rows: np.ndarray, cols: np.ndarray | None = None) -> np.ndarray:
        return host(self.tile(rows, cols))

    def diag(self) -> np.ndarray:
        return host(self.matrix.diagonal())[self.rows].astype(np.float64)

    def dot(self, cols: np.ndarray, coef: Array) -> Array:
        weights, slots = placed(coef, self.device), placed(self.rows[cols], self.device)
        out = np.zeros((len(self.matrix), *coef.shape[1:]), like=self.matrix)
        for band in spans(len(cols), _GATHERED_VALUES // len(self.matrix) + 1):
            out += self.matrix[slots[band]].T @ weights[band]
        return placed(out[self.rows], device_of(coef))

    def sums(self, rows: np.ndarray, cols: np.ndarray, coef: Any) -> np.ndarray:
        return host(self.dot(cols, placed(coef.T, self.device))[rows].T)

    def subset(self, rows: np.ndarray, share: float = 1.0) -> Gram:
        return ResidentGram(self.matrix, self.rows[rows], int(self.budget * share), self.origin)

    def exact(self) -> Gram:
        return self if self.dtype == np.float64 or self.origin is None else self.origin.exact().subset(self.rows)
