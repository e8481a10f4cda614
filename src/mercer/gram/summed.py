"""Functions over one basis, in which each term of a kernel's sum has coefficients of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mercer.gram.expansion import Expansion
from mercer.kernels.algebra.composites import Sum
from mercer.kernels.base import Kernel
from mercer.samples import Samples


class Summed:
    """f(x) = Σ coef[t] @ kernels[t](basis, x) + offsets. It costs what the kernels' sum does, and can follow more."""

    FIELDS = ("kernels", "basis", "coef", "offsets")

    def __init__(self, kernels: Sequence[Kernel], basis: Samples, coef: np.ndarray, offsets: np.ndarray) -> None:
        if not kernels or coef.shape != (len(kernels), len(offsets), basis.shape[0]):
            raise ValueError("the coefficients do not match the kernel's terms")
        self.kernels, self.basis, self.coef, self.offsets = list(kernels), basis, coef, offsets
        self.terms = [Expansion(kernel, basis, own, 0 * offsets) for kernel, own in zip(kernels, coef, strict=True)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Summed, tuple(getattr(self, name) for name in self.FIELDS)

    @property
    def kernel(self) -> Kernel:
        return Sum.of(*self.kernels)

    def __call__(self, X: Samples) -> np.ndarray:
        """Samples × functions."""
        return sum((term(X) for term in self.terms), self.offsets)
