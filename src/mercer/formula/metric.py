"""Distances in a kernel's feature space."""

import numpy as np

from mercer.formula.expression import Apply, Node, Number, Outer
from mercer.formula.leaves import Dot, SquaredDistance
from mercer.formula.shape import as_sum


def squared_metric(root: Node) -> Node:
    """k(x, x) + k(z, z) − 2 k(x, z), term by term, and in a form that does not cancel where one is known."""
    return sum((weight * _of_term(term) for term, weight in as_sum(root)[0].items()), Number(0.0))


def _of_term(term: Node) -> Node:
    if isinstance(term, Dot):
        return SquaredDistance(width=1.0).through(term.view)
    if isinstance(term, Apply) and term.function is np.exp:
        inner, constant = as_sum(term.operands[0])
        if not constant and all(getattr(each, "least", None) == 0 for each in inner):  # distances, 0 on the diagonal
            return -2 * np.expm1(term.operands[0])
    return Outer(np.add, term) - 2 * term
