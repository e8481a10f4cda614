"""A formula as a list of NumPy calls, which gives its value and its derivatives for each pair of rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mercer.formula.derivatives import exact_partial
from mercer.formula.expression import Apply, Node, in_order

_SMOOTH = {np.add, np.subtract, np.multiply, np.negative, np.square, np.exp, np.sin, np.cos}


class Tape:
    """The `sources` are the nodes that derivatives are taken by. What depends on none of them is a constant."""

    def __init__(self, root: Node, is_source: Callable[[Node], bool]) -> None:
        self.root = root
        self.sources: list[Node] = []
        self.steps: list[tuple[Apply, list[tuple[Node, Any]]]] = []
        """Each function in turn, with those of its operands that vary, and its derivative by them."""
        varies: set[Node] = set()
        for node in in_order(root, lambda node: not isinstance(node, Apply)):
            if not isinstance(node, Apply):
                if is_source(node):
                    self.sources.append(node)
                    varies.add(node)
            elif varies.intersection(node.operands):
                edges = [(each, place) for place, each in enumerate(node.operands) if each in varies]
                self.steps.append((node, [(each, exact_partial(node.function, place)) for each, place in edges]))
                varies.add(node)
        used = [root, *(operand for node, _ in self.steps for operand in node.operands)]
        has_branches = any(node.function is np.where for node, _ in self.steps)
        self._delicate = {node for node, _ in self.steps if has_branches or node.function not in _SMOOTH}
        """The steps whose derivatives may not be finite. In a branch that is not taken, any value may be NaN."""
        self.constants = [node for node in dict.fromkeys(used) if node not in varies]

    @property
    def is_exact(self) -> bool:
        """Whether every derivative is known."""
        return all(partial for _, edges in self.steps for _, partial in edges)

    def value(self, values: dict[Node, Any]) -> Any:
        """From the values of the sources and the constants. Those on the way are added to them."""
        with np.errstate(all="ignore"):
            for node, _ in self.steps:
                values[node] = node.function(*map(values.__getitem__, node.operands))
        return values[self.root]

    def derivatives(self, values: dict[Node, Any]) -> dict[Node, Any]:
        """∂root/∂source for each source, from the values that `value` has left.

        Where a derivative is not finite, 0 stands in, as in `derivatives.contracted`.
        """
        carried: dict[Node, Any] = {self.root: 1.0}
        with np.errstate(all="ignore"):
            for node, edges in reversed(self.steps):
                own, arguments = carried.pop(node), [values[node], *map(values.__getitem__, node.operands)]
                for operand, partial in edges:
                    share = own if node.function is np.add else own * partial(*arguments)
                    if node in self._delicate:
                        share = np.where(np.isfinite(share), share, 0)
                    carried[operand] = carried[operand] + share if operand in carried else share
        return carried
