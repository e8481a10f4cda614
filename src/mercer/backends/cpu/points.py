"""Points: samples as a kernel has prepared them. The engine slices them and never looks inside."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mercer.samples import Samples, take

Index = np.ndarray | slice


class Fused(NamedTuple):
    """Loops that go from the points to the result in one pass."""

    fill: Callable[[Any, Any, np.ndarray], np.ndarray]
    """Writes the block of points A and B into a C-ordered array."""
    weighted_sums: Callable[[Any, np.ndarray, Any], np.ndarray]
    """From A, coef and B to coef @ block(A, B), in float64."""


class Points(ABC):
    cost: float
    """Roughly the nanoseconds that one kernel value takes: it decides what is cached and what is threaded."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: Index) -> Self: ...

    def single(self) -> Self | None:
        """A float32 copy, whose blocks come out in float32; None where that would gain nothing."""
        return None


class Bundle(Points):
    """Points and float arrays with the same rows, and a `frame` of whatever new points must share with them."""

    def __init__(self, parts: Sequence[Any], cost: float = 0.0, frame: Any = None) -> None:
        self.parts, self.own_cost, self.frame = parts, cost, frame
        self.cost = cost + sum(part.cost for part in parts if isinstance(part, Points))

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: Index) -> Bundle:
        return Bundle([part[rows] for part in self.parts], self.own_cost, self.frame)

    def single(self) -> Bundle | None:
        parts = [part.single() if isinstance(part, Points) else part.astype(np.float32) for part in self.parts]
        return None if any(part is None for part in parts) else Bundle(parts, self.own_cost, self.frame)


class Raw(Points):
    """Samples left as they are, for a user's function."""

    def __init__(self, samples: Samples, cost: float) -> None:
        self.samples, self.cost = samples, cost

    def __len__(self) -> int:
        return int(self.samples.shape[0])

    def __getitem__(self, rows: Index) -> Raw:
        return Raw(take(self.samples, rows), self.cost)
