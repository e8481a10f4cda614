"""The processor's `Points`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from mercer.backends.base import Points
from mercer.backends.cpu import patches
from mercer.backends.cpu.blocks import block
from mercer.backends.cpu.plan import Plan
from mercer.backends.cpu.prepared import SINGLE, Prepared
from mercer.backends.cpu.sums import WeightedSums
from mercer.backends.cpu.tiles import Pairs
from mercer.formula import gradients, shape
from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Node, diagonal
from mercer.formula.sharing import share_leaves
from mercer.runtime.requests import Supplier
from mercer.samples import Samples


def prepare(formula: Node, X: Samples) -> CpuPoints:
    """The training samples, in float64."""
    return CpuPoints.of(Plan(share_leaves(formula)), X)


def diagonal_of(formula: Node, X: Samples) -> np.ndarray:
    """k(x, x) for each sample. A stationary formula needs no look at them."""
    if shape.is_stationary(formula):
        return np.full(X.shape[0], evaluate(diagonal(formula), lambda leaf: np.float64(leaf.with_itself)))
    return prepare(formula, X).diagonal()


class CpuPoints(Prepared, Points):
    def like(self, X: Samples) -> Self:
        return self.of(self.plan, X, self)

    def block(self, other: Self) -> np.ndarray:
        return block(self, other)

    def weighted_sums(self, coef: Any) -> Callable[[Self], np.ndarray]:
        return WeightedSums(self, coef)

    def diagonal_at(self, X: Samples) -> np.ndarray:
        return np.full(X.shape[0], self.diagonal()[0]) if self.plan.is_stationary else super().diagonal_at(X)

    def supplier(self) -> Supplier | None:
        return patches.supplier(self, self) if patches.can_fuse(self, self) else None

    def exposure(self) -> np.ndarray:
        """A leaf is rounded in proportion to its rows' magnitudes. A polynomial's diagonal shows that already."""
        plan, exposure = self.plan, np.abs(self.diagonal())
        if plan.is_polynomial:
            return exposure
        magnitudes = sum(part.magnitudes() for part in self.parts)
        return (exposure + (not exposure.any())) * (1 + plan.program.gain * magnitudes)

    def gradient(self, other: Self, weights: np.ndarray) -> dict[Node, Any]:
        return gradients.gradient(self.plan.formula, Pairs(self, other), weights)

    def traced(self, single: bool) -> tuple[np.ndarray, Callable[[np.ndarray], dict[Node, Any]]]:
        """These points' whole matrix, and a function like `gradient` that starts from the values on the way there.

        It holds a matrix for each node. With `single` those are float32, which every leaf must allow.
        """
        points = (
            type(self)(self.plan, self.n, [part.single() for part in self.parts], [], [], SINGLE) if single else self
        )
        pairs, formula = Pairs(points, points), self.plan.formula
        values: dict[Node, Any] = {}
        return pairs.in_numpy(formula, values), partial(gradients.gradient, formula, pairs, values=values)

    def diagonal_gradient(self, weights: np.ndarray) -> dict[Node, Any]:
        return gradients.diagonal_gradient(self.plan.diagonal, self.leaf_diagonal, weights)

    @property
    def is_linear(self) -> bool:
        return self.plan.is_linear

    @property
    def rank(self) -> float:
        return shape.rank(self.plan.formula, lambda leaf: self.parts[self.plan.places[leaf]].width)
