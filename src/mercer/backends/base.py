"""What a back end offers. The layers above reach a kernel's values through `Points` alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from mercer.arrays import Array, Device
from mercer.formula.expression import Node
from mercer.formula.opaque import Index
from mercer.runtime.requests import Supplier
from mercer.samples import Samples


class Points(ABC):
    """Samples as a back end holds them for one formula. Results are NumPy arrays.

    Of two sets of points, `self` is the training side, and the other comes from it by slicing or by `like`.
    """

    dtype: np.dtype
    device: Device | None = None

    @property
    @abstractmethod
    def cost(self) -> float:
        """Roughly the nanoseconds that one kernel value takes."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: Index) -> Self: ...

    @abstractmethod
    def like(self, X: Samples) -> Self:
        """New samples in float64, with the centre, layout and vocabulary of these."""

    @abstractmethod
    def single(self) -> Self | None:
        """A float32 copy, for blocks and sums alone; None if the values would not fit, or nothing would be gained."""

    @abstractmethod
    def block(self, other: Self) -> np.ndarray:
        """A new C-ordered len(self) × len(other) array in `dtype`, of any size."""

    def tile(self, other: Self) -> Array:
        """The same, left on the device."""
        return self.block(other)

    @abstractmethod
    def weighted_sums(self, coef: Any) -> Callable[[Self], Array]:
        """A function from other points to coef @ block in float64, without holding the block.

        `coef` is functions × these points, dense or sparse. What depends on it alone is done once. If it is on the
        device, the sums stay there.
        """

    def supplier(self) -> Supplier | None:
        """For compiled code that asks for values among these points; None if they need Python."""
        return None

    @abstractmethod
    def diagonal(self) -> np.ndarray:
        """A new array of k(x, x)."""

    def diagonal_at(self, X: Samples) -> np.ndarray:
        """k(x, x) for new samples."""
        return self.like(X).diagonal()

    @abstractmethod
    def exposure(self) -> np.ndarray:
        """For each row, what float32's error in its values is proportional to, at most."""

    @abstractmethod
    def gradient(self, other: Self, weights: Array) -> dict[Node, Any]:
        """Σ weights ∘ ∂block/∂θ for each `Parameter` θ of the formula."""

    @property
    @abstractmethod
    def is_linear(self) -> bool:
        """Whether weighted sums collapse into one product with a weight vector."""

    @property
    @abstractmethod
    def rank(self) -> float:
        """An upper bound on the rank of these points' matrix, or infinity."""
