"""Rewriting a formula so that parts which compare the same columns share one leaf, and so one matrix product."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.formula.expression import Node, Outer, in_order, rewrite
from mercer.formula.leaves import Dot, Leaf, SquaredDistance
from mercer.formula.opaque import Opaque

_FARTHEST = 1e3  # ratio of two widths: beyond it, one distance in the other's units may leave float32's range


def share_leaves(root: Node) -> Node:
    """Equal leaves become one, and a squared distance of one width becomes a multiple of another's."""
    kept: list[Leaf] = []
    shared: dict[Node, Node] = {}

    def replace(node: Any) -> Node:
        if isinstance(node, Outer):
            return Outer(node.function, rewrite(node.own, replace))
        if isinstance(node, Leaf) and node not in shared:
            found = (each for other in kept if (each := _in_terms_of(node, other)) is not None)
            shared[node] = next(found, node)
            if shared[node] is node:
                kept.append(node)
        return shared.get(node, node)

    return rewrite(root, replace)


def _in_terms_of(leaf: Leaf, other: Leaf) -> Node | None:
    if type(leaf) is not type(other) or isinstance(leaf, Opaque) or leaf.view != other.view:
        return None
    pairs = zip(leaf.operands, other.operands, strict=True)
    if not (leaf.learns or other.learns) and all(np.array_equal(ours.value, theirs.value) for ours, theirs in pairs):
        return other
    if _has_one_width(leaf) and _has_one_width(other):
        ratio = other.operands[0] / leaf.operands[0]
        return other * (ratio * ratio) if 1 / _FARTHEST < ratio.value < _FARTHEST else None
    return None


def dots_from_distances(root: Node) -> Node:
    """⟨x, z⟩ = (‖x‖² + ‖z‖² − ‖x − z‖²) / 2, wherever the formula needs that distance anyway.

    The error is then relative to the longer of the two rows. That would spoil a normalised product, which is left.
    """
    nodes = in_order(root)
    distances = [node for node in nodes if _has_one_width(node) and 0 < node.operands[0].value < np.inf]
    if not distances or any(isinstance(node, Outer) for node in nodes):
        return root

    def replace(node: Node) -> Node:
        for distance in distances if isinstance(node, Dot) else ():
            if distance.view == node.view:  # type: ignore[attr-defined]
                return (Outer(np.add, node) - distance * distance.operands[0] ** 2) / 2
        return node

    return rewrite(root, replace)


def _has_one_width(node: Node) -> bool:
    return isinstance(node, SquaredDistance) and np.ndim(node.operands[0].value) == 0
