"""A kernel whose feature vectors are scaled to length 1."""

from __future__ import annotations

import numpy as np

from mercer.formula.expression import Function, Node, Outer
from mercer.kernels.algebra.wrappers import Wrapper
from mercer.kernels.base import ATOM


def inverse_lengths(diagonal: np.ndarray) -> np.ndarray:
    if np.any(diagonal < 0):
        raise ValueError(f"The kernel cannot be normalized: k(x, x) is {np.min(diagonal):.3g} for a sample.")
    return np.where(np.isinf(diagonal), np.nan, 1 / np.sqrt(np.where(diagonal == 0, np.inf, diagonal)))


INVERSE_LENGTH = Function(inverse_lengths, lambda diagonal: -0.5 * inverse_lengths(diagonal) ** 3)


class Normalized(Wrapper):
    """k(x, z) / √(k(x, x) k(z, z)), and 0 where either is 0."""

    def _formula(self) -> Node:
        inner = self.kernel._formula()
        return inner * Outer(np.multiply, INVERSE_LENGTH(inner))

    def _written(self, python: bool) -> str:
        return f"{self.kernel._operand(python, ATOM)}.normalized()"
