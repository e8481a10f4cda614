"""Samples made ready for a plan: the rows of each leaf, and each row's own value for each `Outer`."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from mercer.backends.cpu.plan import Plan
from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Node
from mercer.formula.leaves import Leaf
from mercer.formula.opaque import Index
from mercer.formula.views import seen
from mercer.samples import Samples

DOUBLE, SINGLE = np.dtype(np.float64), np.dtype(np.float32)
_LEAST_COST = 0.2  # nanoseconds a value, with no leaf at all
_FLOAT32_FACTORS = 1e-15, 1e15


class Prepared:
    def __init__(
        self, plan: Plan, n: int, parts: list[Any], own: list[np.ndarray], known: Any, dtype: np.dtype
    ) -> None:
        self.plan, self.n, self.parts, self.own, self.dtype = plan, n, parts, own, dtype
        self.known = known
        """For each leaf, what its view has learned from the training samples."""

    @classmethod
    def of(cls, plan: Plan, X: Samples, like: Prepared | None = None) -> Self:
        parts, known = [], []
        for place, (leaf, comparison) in enumerate(zip(plan.leaves, plan.comparisons, strict=True)):
            rows, learned = seen(leaf.view, X, None if like is None else like.known[place])
            parts.append(comparison.prepare(rows, None if like is None else like.parts[place]))
            known.append(learned)
        points = cls(plan, X.shape[0], parts, [], known, DOUBLE)
        points.own = [points.on_diagonal(outer.own) for outer in plan.outers]
        return points

    @property
    def cost(self) -> float:
        cost = self.plan.program.cost
        for part in self.parts:
            cost += part.cost
        return cost or _LEAST_COST

    def __len__(self) -> int:
        return self.n

    def __getitem__(self, rows: Index) -> Self:
        n = len(range(self.n)[rows] if isinstance(rows, slice) else rows)
        parts, own = [part[rows] for part in self.parts], self.own and [values[rows] for values in self.own]
        return type(self)(self.plan, n, parts, own, self.known, self.dtype)

    def single(self) -> Self | None:
        plan, (least, most) = self.plan.single, _FLOAT32_FACTORS
        parts = [self.parts[self.plan.places[leaf]].single() for leaf in plan.leaves]
        own = [self.on_diagonal(outer.own) for outer in plan.outers]
        # A normalised kernel's diagonal of ones hides from the engine that the values inside would overflow.
        in_range = all(((values == 0) | ((least < abs(values)) & (abs(values) < most))).all() for values in own)
        if any(part is None for part in parts) or not in_range or plan.program.numbers[SINGLE.itemsize] is None:
            return None
        return type(self)(plan, self.n, parts, [values.astype(SINGLE) for values in own], self.known, SINGLE)

    def leaf_diagonal(self, leaf: Leaf) -> np.ndarray:
        place = self.plan.places[leaf]
        return self.plan.comparisons[place].diagonal(self.parts[place])

    def on_diagonal(self, formula: Node) -> np.ndarray:
        """A new array of a formula's value for each row and itself."""
        return np.full(self.n, self.plan.finite(evaluate(formula, self.leaf_diagonal)), DOUBLE)

    def diagonal(self) -> np.ndarray:
        plan = self.plan
        if plan.constant_diagonal is not None:
            return np.full(self.n, plan.constant_diagonal)
        values = self.on_diagonal(plan.diagonal)
        if plan.is_stationary and self.n:
            plan.constant_diagonal = values[0]
        return values
