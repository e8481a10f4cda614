"""What a machine's `kernel` may be besides a kernel object: a function giving blocks, or the matrix itself."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from mercer.formula.expression import Node
from mercer.formula.opaque import Index, Opaque, Raw, Rows
from mercer.kernels.base import Kernel
from mercer.samples import Samples, as_dense

_DIAGONAL_STEP = 64


class BlockFunction(Kernel):
    """A user's function(X, Z), which returns the len(X) × len(Z) matrix of kernel values."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function

    @property
    def _numeric(self) -> bool:
        return False

    def _settled(self, X: Samples) -> Kernel:
        return copy.copy(self)

    def _formula(self) -> Node:
        return Blocks(self.function)


class Blocks(Opaque):
    """The leaf of a function of two sets of samples."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        super().__init__()
        self.call = function

    def prepare(self, X: Samples, like: Raw | None = None) -> Raw:
        return Raw(X, cost=50.0)

    def tile(self, A: Raw, B: Raw) -> np.ndarray:
        advice = "A callable kernel takes two sets of samples and returns a matrix. For one pair, use Pairwise(f)."
        try:
            block = np.array(as_dense(self.call(A.samples, B.samples)), np.float64, order="C")
        except Exception as error:
            if not self._takes_pairs(A):
                raise
            raise ValueError(f"The kernel function works on two samples, and gives a scalar. {advice}") from error
        if block.shape != (len(A), len(B)):
            raise ValueError(
                f"The kernel function gave shape {block.shape} for {len(A)} and {len(B)} samples. {advice}"
            )
        if not np.isfinite(block).all():
            raise ValueError("The kernel function returned NaN or infinity.")
        return block

    def _takes_pairs(self, A: Raw) -> bool:
        try:
            first = np.asarray(A.samples)[0]
            return np.ndim(self.call(first, first)) == 0
        except Exception:
            return False

    def diagonal(self, A: Raw) -> np.ndarray:
        pieces = (A[start : start + _DIAGONAL_STEP] for start in range(0, len(A), _DIAGONAL_STEP))
        return np.concatenate([self.tile(piece, piece).diagonal() for piece in pieces])


class Lookup(Rows):
    """Row numbers, with the matrix that holds those rows' kernel values against the training set."""

    cost = 1.0

    def __init__(self, rows: np.ndarray, matrix: np.ndarray | None, training: bool) -> None:
        self.rows, self.matrix, self.training = rows, matrix, training

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Index) -> Lookup:
        return Lookup(self.rows[rows], self.matrix, self.training)


class Precomputed(Kernel):
    """Samples are rows of kernel values against the training set. A model keeps training rows by number alone."""

    def _formula(self) -> Node:
        return _Lookups()


class _Lookups(Opaque):
    def prepare(self, X: Samples, like: Lookup | None = None) -> Lookup:
        if X.ndim == 1:
            return Lookup(X, None, training=True)
        return Lookup(np.arange(X.shape[0]), as_dense(X), training=like is None)

    def tile(self, A: Lookup, B: Lookup) -> np.ndarray:
        if B.matrix is None or not A.training:
            raise ValueError("This needs kernel values that a precomputed model does not hold. Use a kernel object.")
        return np.ascontiguousarray(B.matrix[np.ix_(B.rows, A.rows)].T, dtype=np.float64)

    def diagonal(self, A: Lookup) -> np.ndarray:
        if A.matrix is None or not A.training:
            raise ValueError("This needs k(x, x) for new points, which precomputed input lacks. Use a kernel object.")
        return A.matrix[A.rows, A.rows].astype(np.float64)


class Stored(_Lookups):
    """A leaf whose matrix on the samples is at hand. It serves those very samples, in their order, and no others."""

    def __init__(self, matrix: np.ndarray) -> None:
        super().__init__()
        self.matrix = matrix

    def prepare(self, X: Samples, like: Lookup | None = None) -> Lookup:
        return super().prepare(self.matrix)
