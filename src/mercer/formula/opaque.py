"""Leaves that fill a tile themselves, on the host: a user's function, or a comparison that no back end knows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from mercer.formula.leaves import Leaf
from mercer.samples import Samples, take

Index = np.ndarray | slice


class Rows(ABC):
    """Samples as one leaf has prepared them. The engine slices them and never looks inside."""

    cost: float
    """Roughly the nanoseconds that comparing two rows takes: it decides what is stored and what is threaded."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: Index) -> Self: ...

    def single(self) -> Self | None:
        """A float32 copy, whose tiles come out in float32; None where that would gain nothing."""
        return None

    def magnitudes(self) -> np.ndarray | float:
        """For each row, the size of the numbers that may cancel in its values: float32's error grows with it."""
        return 0.0


class Raw(Rows):
    """Samples left as they are."""

    def __init__(self, samples: Samples, cost: float) -> None:
        self.samples, self.cost = samples, cost

    def __len__(self) -> int:
        return int(self.samples.shape[0])

    def __getitem__(self, rows: Index) -> Raw:
        return Raw(take(self.samples, rows), self.cost)


class Comparison(ABC):
    """How the values of one leaf are computed on the host."""

    @abstractmethod
    def prepare(self, X: Samples, like: Any = None) -> Rows:
        """Do the work needed once per data set. New rows take their centre or layout from `like`."""

    @abstractmethod
    def tile(self, A: Any, B: Any) -> np.ndarray:
        """A new C-ordered len(A) × len(B) array, in the rows' precision. A is the training side."""

    @abstractmethod
    def diagonal(self, A: Any) -> np.ndarray:
        """Each row compared with itself, or one value for all. It depends on no parameter."""

    def gradient(self, A: Any, B: Any, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        """Σ weights ∘ ∂tile/∂θ for each of the leaf's parameters θ, shaped like θ."""
        return []


class Opaque(Leaf, Comparison):
    """A leaf that is its own comparison."""
