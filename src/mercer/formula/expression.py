"""The nodes of a formula. NumPy's operators and ufuncs join them, so ``np.exp(-leaf / 2)`` is a formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from mercer.arrays import through_host


class Node(NDArrayOperatorsMixin):
    """A value for each pair of rows. Nodes never change, and are equal only to themselves."""

    operands: tuple[Node, ...] = ()
    value: Any = None
    """The number or array, if the node does not depend on the rows."""
    learns: bool = False
    """Whether it depends on a `Parameter`."""

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.nout != 1 or not all(map(is_operand, inputs)):
            return NotImplemented
        return Apply(ufunc, inputs)

    def __bool__(self) -> bool:
        if self.value is None:
            raise TypeError("A formula has a value for each pair of rows, so it is neither true nor false.")
        return bool(self.value)


class Number(Node):
    """A constant: one number or, as a leaf's operand, one for each column."""

    def __init__(self, value: Any) -> None:
        self.value = value if type(value) is float else np.asarray(value, np.float64)[()]


class Parameter(Number):
    """A number that gradients are taken by."""

    learns = True


class Apply(Node):
    """An elementwise function of other nodes: a ufunc, ``np.where`` or a `Function`."""

    def __init__(self, function: Callable[..., Any], operands: Sequence[Any]) -> None:
        self.function, self.operands = function, tuple(map(as_node, operands))
        self.learns = any(operand.learns for operand in self.operands)
        if all(operand.value is not None for operand in self.operands):
            with np.errstate(all="ignore"):
                self.value = function(*(operand.value for operand in self.operands))


class Outer(Node):
    """f(x) + f(z) or f(x) · f(z), where f(x) is the value of `own` for x and itself."""

    def __init__(self, function: np.ufunc, own: Node) -> None:
        self.function, self.own, self.learns = function, diagonal(own), own.learns


@dataclass(frozen=True)
class Function:
    """An elementwise function that is no ufunc. Called on a node, it gives a node; on an array, its values."""

    values: Callable[..., np.ndarray]
    """It leaves its arguments intact."""
    derivative: Callable[[np.ndarray], np.ndarray] | None = None
    """The derivative by the first argument. Without one, central differences stand in."""
    cost: float = 3.0
    """Roughly the nanoseconds for one value."""

    def __call__(self, *arguments: Any) -> Any:
        if hasattr(arguments[0], "record"):
            return arguments[0].record(self, arguments)
        return Apply(self, arguments) if isinstance(arguments[0], Node) else through_host(self.values, *arguments)


def is_operand(value: Any) -> bool:
    return isinstance(value, Node | float | int | Real) or (type(value) is np.ndarray and not value.ndim)


def as_node(value: Any) -> Node:
    return value if isinstance(value, Node) else Number(value)


def in_order(root: Node, is_end: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """Each node once, after its operands. The operands of an end, and the inside of an `Outer`, are left out."""
    order: dict[Node, None] = {}
    stack = [(root, False)]
    while stack:
        node, ready = stack.pop()
        if ready:
            order[node] = None
        elif node not in order:
            stack.append((node, True))
            if not is_end(node):
                stack += [(operand, False) for operand in reversed(node.operands)]
    return list(order)


def rewrite(root: Node, replace: Callable[[Node], Node]) -> Node:
    """The formula with `replace` applied to each node that is no `Apply`: leaves, numbers and `Outer`s."""
    new: dict[Node, Node] = {}
    for node in in_order(root, lambda node: not isinstance(node, Apply)):
        if isinstance(node, Apply):
            operands = tuple(new[operand] for operand in node.operands)
            new[node] = node if operands == node.operands else Apply(node.function, operands)
        else:
            new[node] = replace(node)
    return new[root]


def diagonal(root: Node) -> Node:
    """A formula without `Outer`s that has the same value wherever x is z."""
    return rewrite(root, lambda node: Apply(node.function, (node.own, node.own)) if isinstance(node, Outer) else node)
