"""All that the processor works out from a formula alone, once."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from mercer.backends.cpu.comparisons import Products, RowMaker, SquaredDistances, comparison
from mercer.backends.cpu.program import Program
from mercer.formula.expression import Apply, Node, Outer, diagonal, in_order
from mercer.formula.leaves import Leaf
from mercer.formula.shape import is_stationary, linear_terms, rank
from mercer.formula.sharing import dots_from_distances

_FARTHEST = 1e4  # of ‖x‖² / 2 in the formula's own units: nearer the centre, a smooth formula forgives cancellation


class Plan:
    """In float32 only blocks are wanted, so a leaf that serves the diagonal alone is left out.

    A device's back end has the same plan, but another `maker` of rows.
    """

    def __init__(self, formula: Node, blocks_only: bool = False, maker: Any = RowMaker) -> None:
        self.maker, nodes = maker, in_order(formula)
        self.formula, self.program = formula, Program(formula)
        self.outers = [node for node in nodes if isinstance(node, Outer)]
        self.diagonal = diagonal(formula) if self.outers else formula
        nodes += in_order(self.diagonal) if self.outers and not blocks_only else []
        self.leaves = list(dict.fromkeys(node for node in nodes if isinstance(node, Leaf)))
        self.places: dict[Node, int] = {node: k for part in (self.leaves, self.outers) for k, node in enumerate(part)}
        self.comparisons = [comparison(leaf, maker) for leaf in self.leaves]
        self.fused_steps: dict[Any, tuple[Any, ...]] = {}
        """The fused route's arguments, kept by precision."""
        self.constant_diagonal: np.ndarray | None = None
        """Kept once it is known, if the formula is stationary."""

    @cached_property
    def single(self) -> Plan:
        formula = self.formula if self.program.is_partial else dots_from_distances(self.formula)
        return (
            self if formula is self.formula and not self.outers else Plan(formula, blocks_only=True, maker=self.maker)
        )

    @cached_property
    def is_linear(self) -> bool:
        return linear_terms(self.formula) is not None

    @cached_property
    def is_polynomial(self) -> bool:
        return rank(self.formula, lambda leaf: 1) < np.inf

    @cached_property
    def is_stationary(self) -> bool:
        return is_stationary(self.formula)

    @cached_property
    def sole_product(self) -> int | None:
        """The place of the one leaf, if a matrix product gives it and the interpreter does all the rest."""
        others = [node for node in self.program.inputs if not isinstance(node, Outer)]
        if len(others) == 1 and isinstance(others[0], Leaf) and not self.program.has_foreign:
            return place if isinstance(self.comparisons[place := self.places[others[0]]], Products) else None
        return None

    def is_distance(self, place: int) -> bool:
        """Whether a leaf is a squared Euclidean distance, which comes from products and norms."""
        return isinstance(self.comparisons[place], SquaredDistances)

    def comes_from_products(self, place: int, A: Any, B: Any) -> bool:
        """Whether a leaf's products and norms will do for these rows, with no second look at those close together."""
        if not self.is_distance(place):
            return isinstance(self.comparisons[place], Products)
        return not self.program.is_sharp and min(A.reach, B.reach) * max(self.program.gain, 1) < _FARTHEST

    def finite(self, values: np.ndarray) -> np.ndarray:
        if np.isfinite(values).all():
            return values
        for node in in_order(self.formula) if np.isnan(values).any() else ():
            exponent = node.operands[1].value if isinstance(node, Apply) and node.function is np.power else None
            if exponent is not None and exponent % 1 and exponent > 0:
                raise ValueError(f"The kernel raises a negative value to the power {exponent}. Use a whole number.")
        raise ValueError(
            "The kernel gives NaN or infinity on this input. Scale the features if its values overflow; "
            "a function of your own must be defined everywhere, also at 0."
        )
