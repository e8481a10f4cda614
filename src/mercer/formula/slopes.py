"""The exact derivatives of a kernel's values by the columns of a sample."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mercer.formula.expression import Node, Outer, diagonal
from mercer.formula.leaves import Leaf, leaves
from mercer.formula.tape import Tape
from mercer.formula.views import Columns, Mapped, Shift, Transform
from mercer.samples import Samples, as_dense, as_numbers

PullBack = Callable[[np.ndarray], np.ndarray]


def has_slopes(root: Node) -> bool:
    """Whether `slopes` can differentiate this formula."""
    return _tape(diagonal(root)).is_exact and all(
        type(leaf).slopes is not Leaf.slopes and all(map(_is_differentiable, leaf.view)) for leaf in leaves(root)
    )


def slopes(root: Node, X: Samples, Z: Samples, partners: np.ndarray) -> np.ndarray:
    """∂k(x, z)/∂z for each row z of Z, and each x among its `partners` in X: rows × partners × columns."""
    sides = {}
    for leaf in leaves(root):
        (x, _), (z, z_back) = _seen(leaf, X), _seen(leaf, Z)
        sides[leaf] = x[partners], z[:, None], z_back
    return _paired(root, sides, (*partners.shape, Z.shape[1]))[1]


def diagonal_slopes(root: Node, Z: Samples) -> np.ndarray:
    """∂k(z, z)/∂z, as rows × columns. A kernel is symmetric, so both its sides add the same."""
    return 2 * slopes(root, Z, Z, np.arange(Z.shape[0])[:, None])[:, 0]


def _tape(root: Node) -> Tape:
    return Tape(root, lambda node: isinstance(node, Leaf | Outer))


def _is_differentiable(transform: Transform) -> bool:
    return isinstance(transform, Columns | Shift) or bool(isinstance(transform, Mapped) and transform.pull_back)


def _seen(leaf: Leaf, X: Samples) -> tuple[np.ndarray, list[PullBack]]:
    """The rows that a leaf compares, and the steps that take derivatives by those back to X."""
    steps: list[PullBack] = []
    for transform in leaf.view:
        if isinstance(transform, Columns):
            steps.insert(0, partial(_scattered, np.equal.outer(transform.positions(X), np.arange(X.shape[1]))))
        elif isinstance(transform, Mapped) and transform.pull_back:
            steps.insert(0, partial(transform.pull_back, as_dense(as_numbers(X))[:, None]))
        X = transform(X)[0]
    return as_dense(as_numbers(X)), steps


def _scattered(is_column: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
    return derivatives @ is_column


def _paired(root: Node, sides: dict[Leaf, Any], shape: tuple[int, ...]) -> tuple[Any, np.ndarray]:
    """The values and their slopes. `sides` has each leaf's x and z, which broadcast, and its steps back."""
    tape = _tape(root)
    values: dict[Node, Any] = {node: node.value for node in tape.constants}
    of_sources: dict[Node, np.ndarray] = {}
    for node in tape.sources:
        if isinstance(node, Outer):
            own_x = _paired(node.own, {leaf: (x, x, own) for leaf, (x, _, own) in sides.items()}, shape)[0]
            own_z, by_z = _paired(node.own, {leaf: (z, z, own) for leaf, (_, z, own) in sides.items()}, shape)
            values[node] = node.function(own_x, own_z)
            of_sources[node] = 2 * by_z * np.expand_dims(own_x if node.function is np.multiply else 1.0, -1)
        elif isinstance(node, Leaf):
            x, z, steps = sides[node]
            parameters = node.parameters(z.shape[-1])
            values[node] = node.between(x, z, *parameters)
            of_sources[node] = node.slopes(x, z, *parameters)
            for step in steps:
                of_sources[node] = step(of_sources[node])
    value, total = tape.value(values), np.zeros(shape)
    derivatives = tape.derivatives(values)
    for node, own in of_sources.items():
        total += np.expand_dims(derivatives[node], -1) * own
    return value, total
