"""The leaves of a formula, which compare two sets of rows.

`between` defines a leaf, on dense rows that broadcast against each other. Back ends get the same values faster.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from mercer.formula.expression import Node, Outer, as_node, diagonal, in_order, rewrite
from mercer.formula.views import Transform, View


class Leaf(Node):
    """Its operands are its parameters, by name: each is one number, or one for each column."""

    view: View = ()
    stationary: ClassVar[bool] = False
    """Whether it depends on x − z alone."""
    least: ClassVar[float] = -np.inf
    """No value lies below this."""
    with_itself: ClassVar[float] = 0.0
    """Its value for a row and itself, unless that depends on the row."""

    def __init__(self, **parameters: Any) -> None:
        self.names, self.operands = tuple(parameters), tuple(map(as_node, parameters.values()))
        self.learns = any(operand.learns for operand in self.operands)

    def parameters(self, n_columns: int) -> list[np.ndarray]:
        """The operands' values, checked against the width of the data."""
        values = [np.asarray(operand.value) for operand in self.operands]
        for name, value in zip(self.names, values, strict=True):
            if value.ndim and len(value) != n_columns:
                raise ValueError(f"{name} has {len(value)} entries, but the data has {n_columns} features.")
        return values

    def through(self, view: View) -> Self:
        """The same comparison, of the rows that `view` makes of the samples."""
        leaf = copy.copy(self)
        leaf.view = (*view, *self.view)
        return leaf

    def between(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def slopes(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        """The derivatives of `between` by the columns of z, if a leaf knows them."""
        raise NotImplementedError


class Dot(Leaf):
    def between(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        return np.sum(x * z, axis=-1)

    def slopes(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        return x


class SquaredDistance(Leaf):
    """Takes the widths."""

    stationary, least = True, 0.0

    def between(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        return np.sum(((x - z) / parameters[0]) ** 2, axis=-1)

    def slopes(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        return (z - x) * (2 / parameters[0] ** 2)


class MixedDistance(Leaf):
    """Takes the widths and a square matrix A. Once divided by their widths, the first columns are times I + A."""

    stationary, least = True, 0.0

    def parameters(self, n_columns: int) -> list[np.ndarray]:
        widths, mixing = (np.asarray(operand.value) for operand in self.operands)
        if widths.shape != (n_columns,) or mixing.shape != (len(mixing),) * 2 or len(mixing) > n_columns:
            raise ValueError(f"The widths and the mixing do not suit {n_columns} features.")
        return [widths, mixing]

    @staticmethod
    def mixed(rows: np.ndarray, widths: np.ndarray, mixing: np.ndarray) -> np.ndarray:
        rows = rows / widths
        rows[..., : len(mixing)] += rows[..., : len(mixing)] @ mixing
        return rows

    def between(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        return np.sum(self.mixed(x - z, *parameters) ** 2, axis=-1)

    def slopes(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        return 2 * self.mixed(z - x, *parameters) @ self.mixed(np.eye(x.shape[-1]), *parameters).T


class SquaredChord(Leaf):
    """The squared distance once each column is wound around a circle. Takes the widths and the periods."""

    stationary, least = True, 0.0

    def between(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        widths, periods = parameters
        return np.sum((2 * np.sin(np.pi * (x - z) / periods) / widths) ** 2, axis=-1)

    def slopes(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        widths, periods = parameters
        return np.sin(2 * np.pi * (z - x) / periods) * (4 * np.pi / (periods * widths**2))


class L1Distance(Leaf):
    """Takes the widths."""

    stationary, least = True, 0.0

    def between(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        return np.sum(np.abs(x - z) / parameters[0], axis=-1)

    def slopes(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        return np.sign(z - x) / parameters[0]


class ChiSquaredDistance(Leaf):
    """For rows without negative entries."""

    least = 0.0

    def between(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        return np.sum((x - z) ** 2 / np.where(x + z > 0, x + z, 1), axis=-1)

    def slopes(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        return 1 - (2 * x / np.where(x + z > 0, x + z, 1)) ** 2


class SameBox(Leaf):
    """A product of factors max(floor, 1 − |p(x) − p(z)|), each of which is a constant plus a triangular kernel.

    A factor's position p adds up the columns from its place in `firsts` to the next factor's, each over its squared
    width. After the columns' widths comes a width w for each factor, whose floor is w² / (1 + w²).
    """

    stationary, with_itself = True, 1.0

    def __init__(self, firsts: np.ndarray, sigma: Any) -> None:
        super().__init__(sigma=sigma)
        self.firsts = firsts

    def parameters(self, n_columns: int) -> list[np.ndarray]:
        """Each column's slope, and each factor's floor."""
        widths = np.asarray(self.operands[0].value)
        if widths.shape != (n_columns + len(self.firsts),):
            raise ValueError(f"The widths do not suit {n_columns} features in {len(self.firsts)} factors.")
        return [widths[:n_columns] ** -2, 1 / (1 + widths[n_columns:] ** -2)]

    def positions(self, rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        return np.add.reduceat(rows * slopes, self.firsts, axis=-1)

    def between(self, x: np.ndarray, z: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        slopes, floors = parameters
        return np.prod(np.maximum(1 - np.abs(self.positions(x - z, slopes)), floors), axis=-1)


def leaves(root: Node) -> Iterator[Leaf]:
    """Each leaf once, those inside an `Outer` included."""
    return (node for node in in_order(diagonal(root)) if isinstance(node, Leaf))


def through(root: Node, transform: Transform) -> Node:
    """The same formula on transformed samples."""
    return with_leaves(root, {leaf: leaf.through((transform,)) for leaf in leaves(root)})


def with_leaves(root: Node, new: Mapping[Leaf, Leaf]) -> Node:
    """The same formula with some leaves replaced, also inside an `Outer`."""

    def replace(node: Any) -> Node:
        return Outer(node.function, rewrite(node.own, replace)) if isinstance(node, Outer) else new.get(node, node)

    return rewrite(root, replace)
