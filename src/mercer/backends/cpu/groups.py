"""Kernel values within many small groups of rows.

A group is some training rows, its *members*, and then one row of its own. Its matrix is *packed*: the lower triangle,
row by row. Results are groups × packed values, in float64.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from mercer.backends.cpu import sweep
from mercer.backends.cpu.plan import Plan
from mercer.backends.cpu.prepared import Prepared
from mercer.formula import leaves
from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Node, Outer
from mercer.formula.opaque import Comparison
from mercer.formula.views import seen
from mercer.runtime.compiled import reduction
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint
from mercer.samples import Samples, as_dense

# What a leaf adds up over the columns of its prepared rows.
PRODUCTS, SQUARED_GAPS, ABSOLUTE_GAPS = range(3)
TERMS: dict[type, int] = {
    leaves.Dot: PRODUCTS,
    leaves.SquaredDistance: SQUARED_GAPS,
    leaves.MixedDistance: SQUARED_GAPS,
    leaves.SquaredChord: SQUARED_GAPS,
    leaves.L1Distance: ABSOLUTE_GAPS,
}
_MOST_COLUMNS = 256  # wider rows may be sparse, and their tiles are fast
_TILE_COST = 100_000  # nanoseconds that a tile takes before its first value


@cache
def packed_pairs(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each packed value."""
    return np.tril_indices(size)


def with_own(members: np.ndarray, n_training: int) -> np.ndarray:
    """Each group's places among the training rows followed by the groups' own."""
    return np.column_stack([members, n_training + np.arange(len(members))])


def has_columns(leaf: leaves.Leaf, rows: Any, most: int) -> bool:
    """Whether the leaf is a sum over at `most` so many columns of its prepared rows, and new rows have the same."""
    return type(leaf) in TERMS and not any(transform.widens for transform in leaf.view) and rows.width <= most


def within_groups(A: Prepared, members: np.ndarray, B: Prepared) -> np.ndarray:
    """Group g is the rows members[g] of A, and row g of B."""
    plan = A.plan
    return _of_formula(plan, members, lambda place: _of_leaf(plan, place, A.parts[place], members, B.parts[place]))


def within_fixed_groups(
    plan: Plan, X: Samples, members: np.ndarray, stored: dict[int, np.ndarray] | None
) -> np.ndarray:
    """The same while a kernel is learned. X ends with the groups' own rows.

    `stored` keeps the values of the leaves that have no parameter, for the next call on these groups.
    """

    def of_leaf(place: int) -> np.ndarray:
        if stored and place in stored:
            return stored[place]
        leaf, n_training = plan.leaves[place], X.shape[0] - len(members)
        rows = plan.comparisons[place].prepare(seen(leaf.view, X)[0])
        values = _of_leaf(plan, place, rows[:n_training], members, rows[n_training:])
        if stored is not None and not leaf.learns:
            stored[place] = values
        return values

    return _of_formula(plan, members, of_leaf)


def _of_formula(plan: Plan, members: np.ndarray, of_leaf: Callable[[int], np.ndarray]) -> np.ndarray:
    program, size = plan.program, members.shape[1] + 1
    rows, columns = packed_pairs(size)
    of_leaf = cache(of_leaf)

    def given(node: Node) -> np.ndarray:
        if not isinstance(node, Outer):
            return of_leaf(plan.places[node])
        own = evaluate(node.own, lambda leaf: of_leaf(plan.places[leaf])[:, rows == columns])
        own = np.broadcast_to(own, (len(members), size))
        return node.function(own[:, rows], own[:, columns])

    inputs = np.empty((len(program.inputs), len(members), len(rows)))
    for values, node in zip(inputs, program.inputs, strict=True):
        values[...] = evaluate(node, given)
    sweep.in_place(program, inputs)
    return plan.finite(inputs[0]) if program.is_partial else inputs[0]


def _of_leaf(plan: Plan, place: int, A: Any, members: np.ndarray, B: Any) -> np.ndarray:
    leaf = plan.leaves[place]
    if not has_columns(leaf, A, _MOST_COLUMNS):
        return _from_tiles(plan.comparisons[place], A, members, B)
    rows = np.vstack([as_dense(A.matrix()), as_dense(B.matrix())])
    return column_sums(rows, with_own(members, len(A)), TERMS[type(leaf)])


def _from_tiles(comparison: Comparison, A: Any, members: np.ndarray, B: Any) -> np.ndarray:
    """Several groups share a tile. More of them save calls, but have more values between them that nobody wants."""
    n_groups, count = members.shape

    def cost(together: int) -> float:
        return (_TILE_COST + A.cost * min(together * count, len(A)) ** 2) / together

    together = min((min(1 << power, n_groups) for power in range(n_groups.bit_length() + 1)), key=cost)
    rows, columns = packed_pairs(count)
    out = np.empty((n_groups, len(rows) + count + 1))
    for span in spans(n_groups, together):
        checkpoint()
        distinct, places = np.unique(members[span], return_inverse=True)
        near, places = A[distinct], places.reshape(-1, count)
        out[span, : len(rows)] = comparison.tile(near, near)[places[:, rows], places[:, columns]]
        out[span, len(rows) : -1] = comparison.tile(near, B[span])[places, np.arange(len(places))[:, None]]
    out[:, -1] = comparison.diagonal(B)
    return out


def column_sums(rows: np.ndarray, groups: np.ndarray, term: int) -> np.ndarray:
    """The sum of a term over the columns, for each pair within each group. `groups` holds places among the rows."""
    out = np.empty((len(groups), groups.shape[1] * (groups.shape[1] + 1) // 2))
    rows, groups = np.ascontiguousarray(rows), np.ascontiguousarray(groups)
    if term == PRODUCTS:
        _products(rows, groups, out)
    else:
        _gaps(rows, groups, term == SQUARED_GAPS, np.empty(groups.shape[1]), out)
    return out


@reduction
def _products(rows: np.ndarray, groups: np.ndarray, out: np.ndarray) -> None:
    """Pair by pair, since the rows may be hundreds of landmarks' features."""
    for g in range(len(groups)):
        members, pair = groups[g], 0
        for i in range(len(members)):
            x = rows[members[i]]
            for j in range(i + 1):
                z, total = rows[members[j]], 0.0
                for c in range(len(x)):
                    total += x[c] * z[c]
                out[g, pair + j] = total
            pair += i + 1


@reduction
def _gaps(rows: np.ndarray, groups: np.ndarray, squared: bool, column: np.ndarray, out: np.ndarray) -> None:
    """Column by column, since those are few where neighbours are worth having."""
    for g in range(len(groups)):
        values = out[g]
        for pair in range(len(values)):
            values[pair] = 0
        for c in range(rows.shape[1]):
            for i in range(len(column)):
                column[i] = rows[groups[g, i], c]
            for i in range(len(column)):
                line, own = values[i * (i + 1) // 2 :], column[i]
                for j in range(i):
                    gap = own - column[j]
                    line[j] += gap * gap if squared else abs(gap)
