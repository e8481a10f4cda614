"""What can be told from a formula's shape: whether it is linear, stationary or of low rank."""

from __future__ import annotations

from collections.abc import Callable
from math import comb, inf

import numpy as np

from mercer.formula.expression import Apply, Node, Outer, in_order
from mercer.formula.leaves import Dot, Leaf, leaves
from mercer.formula.views import Columns, Shift


def as_sum(root: Node) -> tuple[dict[Node, float], float]:
    """The formula as Σ weight · term + constant, where no term is itself a sum or a multiple."""
    weights, terms, constant = {root: 1.0}, {}, 0.0
    for node in reversed(in_order(root)):
        weight = weights.pop(node, 0.0)
        if not weight:
            continue
        if node.value is not None:
            constant += weight * float(node.value)
        elif factors := _factors(node):
            for operand, factor in factors:
                weights[operand] = weights.get(operand, 0.0) + weight * factor
        else:
            terms[node] = weight
    return terms, constant


def _factors(node: Node) -> list[tuple[Node, float]]:
    """The operands and what each is multiplied by, if the node is a weighted sum of them."""
    if not isinstance(node, Apply):
        return []
    function, first, last = node.function, node.operands[0], node.operands[-1]
    if function in (np.add, np.subtract):
        return [(first, 1.0), (last, 1.0 if function is np.add else -1.0)]
    if function in (np.positive, np.negative) or (function is np.power and last.value == 1):
        return [(first, -1.0 if function is np.negative else 1.0)]
    if function is np.multiply and first.value is not None:
        return [(last, float(first.value))]
    if function is np.multiply and last.value is not None:
        return [(first, float(last.value))]
    return [(first, 1 / float(last.value))] if function is np.divide and last.value else []


def linear_terms(root: Node) -> dict[Dot, float] | None:
    """If the formula is a weighted sum of dot products of the samples' own columns, each with its weight."""
    terms, constant = as_sum(root)
    dots = {
        term: weight
        for term, weight in terms.items()
        if isinstance(term, Dot) and all(isinstance(transform, Columns | Shift) for transform in term.view)
    }
    return dots if dots and len(dots) == len(terms) and not constant else None


def is_stationary(root: Node) -> bool:
    """Whether it depends on the difference of the samples alone."""
    return all(leaf.stationary and all(isinstance(each, Columns) for each in leaf.view) for leaf in leaves(root))


def rank(root: Node, width: Callable[[Dot], int]) -> float:
    """An upper bound on the rank of any of its matrices, given how many columns each dot product has; or infinity."""
    ranks: dict[Node, float] = {}
    for node in in_order(root, lambda node: isinstance(node, Leaf)):
        function, operands = getattr(node, "function", None), [ranks.get(each, inf) for each in node.operands]
        exponent = 2 if function is np.square else node.operands[1].value if function is np.power else None
        if node.value is not None:
            ranks[node] = int(np.any(node.value))
        elif isinstance(node, Outer):
            ranks[node] = 2 if function is np.add else 1
        elif isinstance(node, Dot):
            ranks[node] = width(node)
        elif factors := _factors(node):
            ranks[node] = sum(ranks[operand] for operand, factor in factors if factor)
        elif function is np.multiply and inf not in operands:
            ranks[node] = operands[0] * operands[1]
        elif exponent is not None and exponent >= 0 and exponent % 1 == 0 and 0 < operands[0] < inf:
            ranks[node] = comb(int(operands[0]) + int(exponent) - 1, int(exponent))  # the monomials of that degree
        else:
            ranks[node] = inf
        ranks[node] = ranks[node] if ranks[node] < _NO_LIMIT else inf
    return ranks[root]


_NO_LIMIT = 2**40  # more rows than any matrix has
