"""NumPy's reading of a formula."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mercer.formula.expression import Apply, Node, Outer, in_order
from mercer.formula.leaves import Leaf
from mercer.formula.opaque import Opaque
from mercer.formula.views import seen
from mercer.samples import Samples, as_dense, as_numbers


def evaluate(root: Node, given: Callable[[Any], Any], values: dict[Node, Any] | None = None) -> Any:
    """The value of a formula, where `given` supplies those of its leaves and `Outer`s. It may be one of these.

    Every node's value is left in `values`, and those already there are not computed again.
    """
    known = {} if values is None else values
    with np.errstate(all="ignore"):  # a branch that is not taken may be undefined; callers check the result
        for node in in_order(root, known.__contains__):
            if node in known:
                continue
            if node.value is not None:
                known[node] = node.value if np.ndim(node.value) else float(node.value)  # which keeps float32 as it is
            elif isinstance(node, Apply):
                known[node] = node.function(*(known[operand] for operand in node.operands))
            else:
                known[node] = given(node)
    return known[root]


def reference(root: Node, X: Samples, Z: Samples) -> np.ndarray:
    """The block of X and Z by the leaves' definitions, in float64: slow, and what every back end must agree with."""

    def compared(leaf: Leaf, side: int | None) -> np.ndarray:
        """X with Z, or the rows of one side each with itself."""
        left, known = seen(leaf.view, X)
        right = seen(leaf.view, Z, known)[0]
        if isinstance(leaf, Opaque):
            rows = [training := leaf.prepare(left), leaf.prepare(right, training)]
            return leaf.tile(*rows) if side is None else leaf.diagonal(rows[side])
        x, z = as_dense(as_numbers(left)), as_dense(as_numbers(right))
        x = np.pad(x, [(0, 0), (0, z.shape[1] - x.shape[1])])  # new text may have new words
        pair = (x[:, None], z) if side is None else [(x, z)[side]] * 2
        return leaf.between(*pair, *leaf.parameters(x.shape[1]))

    def given(node: Leaf | Outer) -> np.ndarray:
        if isinstance(node, Leaf):
            return compared(node, None)
        by_row, by_column = (evaluate(node.own, lambda leaf, side=side: compared(leaf, side)) for side in (0, 1))  # type: ignore[misc]
        return node.function(np.reshape(by_row, (-1, 1)), by_column)

    return evaluate(root, given) + np.zeros((X.shape[0], Z.shape[0]))
