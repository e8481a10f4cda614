"""The general route to a tile: each leaf fills one, and the interpreter then makes a single pass over them all."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.backends.cpu.prepared import DOUBLE, Prepared
from mercer.backends.cpu.sweep import AS_IT_IS, DISTANCE, PRODUCT, SUM, run
from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Node, Outer
from mercer.formula.leaves import Leaf
from mercer.runtime.native import LINE_BYTES

TILE_ROWS = 256
TILE_VALUES = 1 << 17
"""A tile stays in the second-level cache."""


def tile_width(n_rows: int) -> int:
    """The columns of a tile with this many rows."""
    return TILE_VALUES // min(max(n_rows, 16), TILE_ROWS)


class Pairs:
    """Two sets of rows, as NumPy's reader and the chain rule see them."""

    def __init__(self, A: Prepared, B: Prepared) -> None:
        self.A, self.B, self.plan = A, B, A.plan

    def tile(self, node: Leaf | Outer) -> np.ndarray:
        place = self.plan.places[node]
        if isinstance(node, Outer):
            return node.function(self.A.own[place][:, None], self.B.own[place])
        return self.plan.comparisons[place].tile(self.A.parts[place], self.B.parts[place])

    def in_numpy(self, node: Node, known: dict[Node, Any]) -> np.ndarray:
        """Any node's tile, in the rows' precision."""
        values, shape = evaluate(node, self.tile, known), (self.A.n, self.B.n)
        return np.require(values if np.ndim(values) else np.full(shape, values), self.A.dtype, ["C", "W", "E"])

    def diagonal(self, side: int, leaf: Leaf) -> np.ndarray:
        return (self.B if side else self.A).leaf_diagonal(leaf)

    def gradient(self, leaf: Leaf, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        place = self.plan.places[leaf]
        return self.plan.comparisons[place].gradient(self.A.parts[place], self.B.parts[place], tile, weights)


def tile(A: Prepared, B: Prepared) -> np.ndarray:
    plan, program, pairs = A.plan, A.plan.program, Pairs(A, B)
    computed: dict[Node, Any] = {}
    if not len(program.codes):
        values = pairs.in_numpy(program.inputs[0], computed)
    else:
        # One allocation: the system takes several large ones back, and has to provide their pages anew each time.
        tiles = np.empty((program.n_tiles or 1, A.n, B.n), A.dtype)
        own = np.zeros((len(program.inputs), A.n + B.n + LINE_BYTES), A.dtype)
        rules, free = [], iter(tiles)
        for values, node in zip(own, program.inputs, strict=True):
            place = plan.places.get(node, -1)
            if isinstance(node, Outer):
                values[: A.n], values[A.n : A.n + B.n] = A.own[place], B.own[place]
                rules.append(SUM if node.function is np.add else PRODUCT)
            elif isinstance(node, Leaf) and plan.comes_from_products(place, a := A.parts[place], b := B.parts[place]):
                a.products(b, next(free))
                values[: A.n], values[A.n : A.n + B.n] = a.half_norms, b.half_norms
                rules.append(DISTANCE if plan.is_distance(place) else AS_IT_IS)
            elif len(tiles) == 1:
                tiles = pairs.in_numpy(node, computed)[None]
                rules.append(AS_IT_IS)
            else:
                next(free)[...] = evaluate(node, pairs.tile, computed if program.has_foreign else None)
                rules.append(AS_IT_IS)
        values = run(program, tiles, rules, own)
    # In float32 NaN and infinity pass, since the engine sees them and goes back to float64.
    return plan.finite(values) if program.is_partial and A.dtype == DOUBLE else values
