"""A kernel whose feature vectors are scaled to length 1."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.backends.cpu.points import Bundle
from mercer.kernels.algebra.wrappers import Wrapper
from mercer.kernels.base import ATOM
from mercer.runtime.compiled import loop
from mercer.samples import Samples

_FLOAT32_SCALES = 1e-15, 1e15


class _Rescaled(Bundle):
    """The inner kernel's points, and 1 / √k(x, x) for each."""

    def single(self) -> Any:
        # The engine sees only a diagonal of ones, and so cannot tell that the inner values would overflow.
        scales, (least, most) = self.parts[1], _FLOAT32_SCALES
        return super().single() if ((scales == 0) | ((least < scales) & (scales < most))).all() else None


class Normalized(Wrapper):
    """k(x, z) / √(k(x, x) k(z, z)), and 0 where either is 0."""

    def _prepare(self, X: Samples, like: Bundle | None = None) -> Bundle:
        points = self.kernel._prepare(X, None if like is None else like.parts[0])
        diagonal = self.kernel._diag(points)
        if (diagonal < 0).any():
            raise ValueError(f"{self.kernel!r} cannot be normalized: k(x, x) is {diagonal.min():.3g} for a sample.")
        scales = np.divide(1, np.sqrt(diagonal), out=np.zeros(len(diagonal)), where=diagonal > 0)
        return _Rescaled([points, scales], cost=0.2)

    def _block(self, A: Bundle, B: Bundle) -> np.ndarray:
        block = self.kernel._block(A.parts[0], B.parts[0])
        _rescale(block, A.parts[1], B.parts[1])
        return block

    def _diag(self, A: Bundle) -> np.ndarray:
        return np.sign(A.parts[1])

    def _gradient(self, A: Bundle, B: Bundle, W: np.ndarray) -> list[np.ndarray]:
        if not self._learnable():
            return []
        (a, a_scales), (b, b_scales) = A.parts, B.parts
        weighted = W * self._block(A, B)
        direct = self.kernel._gradient(a, b, W * a_scales[:, None] * b_scales)
        by_row = self.kernel._diag_gradient(a, weighted.sum(axis=1) * a_scales**2)
        by_column = self.kernel._diag_gradient(b, weighted.sum(axis=0) * b_scales**2)
        return [np.asarray(own - (row + col) / 2) for own, row, col in zip(direct, by_row, by_column, strict=True)]

    def _written(self, python: bool) -> str:
        return f"{self.kernel._operand(python, ATOM)}.normalized()"


@loop
def _rescale(tile: np.ndarray, by_row: np.ndarray, by_column: np.ndarray) -> None:
    for i in range(tile.shape[0]):
        own = by_row[i]
        for j in range(tile.shape[1]):
            tile[i, j] *= own * by_column[j]
