"""The chain rule: from weights on a block's values to exact derivatives by the formula's parameters.

Weights are carried backwards from the root, so the cost and the memory do not grow with the number of widths.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from mercer.formula.derivatives import contracted
from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Apply, Node, Outer, Parameter, in_order
from mercer.formula.leaves import Leaf


class Block(Protocol):
    """What the chain rule needs from a back end about two sets of rows."""

    def tile(self, node: Leaf | Outer) -> np.ndarray: ...

    def diagonal(self, side: int, leaf: Leaf) -> np.ndarray:
        """Each row of one side compared with itself."""

    def gradient(self, leaf: Leaf, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        """Σ weights ∘ ∂tile/∂θ for each of the leaf's operands."""


def gradient(root: Node, block: Block, weights: np.ndarray, values: dict[Node, Any] | None = None) -> dict[Node, Any]:
    """Σ weights ∘ ∂root/∂θ for each `Parameter` θ that the formula depends on. Some nodes' `values` may be known."""
    values = {} if values is None else values
    evaluate(root, block.tile, values)

    def past(node: Any, node_weights: np.ndarray) -> list[tuple[Node, Any]]:
        if isinstance(node, Leaf):
            return list(zip(node.operands, block.gradient(node, values[node], node_weights), strict=True))
        sides: list[dict[Node, Any]] = [{}, {}]
        own = [evaluate(node.own, lambda leaf, side=side: block.diagonal(side, leaf), sides[side]) for side in (0, 1)]  # type: ignore[misc]
        other = np.reshape(own[1], (1, -1)), np.reshape(own[0], (-1, 1))
        return [
            pair
            for side in (0, 1)
            for pair in _backwards(
                node.own,
                sides[side],
                np.sum(node_weights * (other[side] if node.function is np.multiply else 1), axis=1 - side),
                lambda leaf, leaf_weights: [],  # no leaf's diagonal depends on its parameters
            ).items()
        ]

    return _backwards(root, values, weights, past)


def as_vector(found: dict[Node, Any], parameters: Sequence[Node]) -> np.ndarray:
    """A gradient's entries in the order of the parameters. One that the formula does not depend on gets 0."""
    return np.hstack([[], *(np.ravel(found.get(each, np.zeros_like(each.value))) for each in parameters)])


def diagonal_gradient(root: Node, leaf_diagonal: Callable[[Any], np.ndarray], weights: np.ndarray) -> dict[Node, Any]:
    """The same for weights on the diagonal alone, of a formula with no `Outer`."""
    values: dict[Node, Any] = {}
    evaluate(root, lambda leaf: leaf_diagonal(leaf) + np.zeros_like(weights), values)
    return _backwards(root, values, weights, lambda leaf, leaf_weights: [])


def _backwards(
    root: Node, values: dict[Node, Any], weights: Any, past: Callable[[Any, Any], list[tuple[Node, Any]]]
) -> dict[Node, Any]:
    """`past` carries the weights of a leaf or an `Outer` on to the nodes that it depends on."""
    if np.shape(values[root]) != weights.shape:  # it is the same for all rows
        weights = np.full(np.shape(values[root]), weights.sum())
    carried = {root: weights}
    with np.errstate(all="ignore"):
        for node in reversed(in_order(root)):
            if not node.learns or isinstance(node, Parameter) or node not in carried:
                continue
            if isinstance(node, Apply):
                operands, own = [values[operand] for operand in node.operands], carried.pop(node)
                shares = [
                    (operand, contracted(node.function, position, values[node], operands, own))
                    for position, operand in enumerate(node.operands)
                    if operand.learns
                ]
            else:
                shares = past(node, carried.pop(node))
            for operand, share in shares:
                carried[operand] = carried[operand] + share if operand in carried else share
    return {node: total for node, total in carried.items() if isinstance(node, Parameter)}
