"""The general route to a tile: each leaf fills one, and the interpreter then makes a single pass over them all."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.backends.cpu.interpreter import LINES, aligned, stored_step
from mercer.backends.cpu.lanes import LINE_BYTES
from mercer.backends.cpu.prepared import DOUBLE, Prepared
from mercer.backends.cpu.program import Program
from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Node, Outer
from mercer.formula.leaves import Leaf
from mercer.runtime.compiled import loop

TILE_ROWS = 256
TILE_VALUES = 1 << 17
"""A tile stays in the second-level cache."""
_NARROW = 16  # columns: with fewer, the interpreter's vectors run along the rows instead

# How an input comes from a tile t and its rows' own values r and c: t; 2 (r + c − t), at least 0; r + c; or r · c.
_AS_IT_IS, _DISTANCE, _SUM, _PRODUCT = range(4)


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

    def diagonal(self, side: int, leaf: Leaf) -> np.ndarray:
        return (self.B if side else self.A).leaf_diagonal(leaf)

    def gradient(self, leaf: Leaf, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        place = self.plan.places[leaf]
        return self.plan.comparisons[place].gradient(self.A.parts[place], self.B.parts[place], tile, weights)


def tile(A: Prepared, B: Prepared) -> np.ndarray:
    plan, program = A.plan, A.plan.program
    pairs, computed = Pairs(A, B), {}  # type: ignore[var-annotated]
    tiles, rules = [], []
    by_row, by_column = np.zeros((len(program.inputs), A.n), A.dtype), np.zeros((len(program.inputs), B.n), A.dtype)
    for number, node in enumerate(program.inputs):
        place = plan.places.get(node, -1)
        if isinstance(node, Outer) and len(program.codes):
            by_row[number], by_column[number] = A.own[place], B.own[place]
            rules.append(_SUM if node.function is np.add else _PRODUCT)
        elif isinstance(node, Leaf) and _from_products(A, B, place):
            by_row[number], by_column[number] = A.parts[place].half_norms, B.parts[place].half_norms
            tiles.append(A.parts[place].products(B.parts[place]))
            rules.append(_DISTANCE)
        else:
            tiles.append(_computed(node, pairs, computed) if program.has_foreign else pairs.tile(node))  # type: ignore[arg-type]
            rules.append(_AS_IT_IS)
    tiles = tiles or [np.empty((A.n, B.n), A.dtype)]  # the result takes the first tile's place
    values = run(program, tiles[0][None] if len(tiles) == 1 else np.stack(tiles), rules, by_row, by_column)
    # In float32 NaN and infinity pass, since the engine sees them and goes back to float64.
    return plan.finite(values) if program.is_partial and A.dtype == DOUBLE else values


def _from_products(A: Prepared, B: Prepared, place: int) -> bool:
    plan = A.plan
    return plan.is_distance(place) and len(plan.program.codes) > 0 and plan.forgives(A.parts[place], B.parts[place])


def _computed(node: Node, pairs: Pairs, known: dict[Node, Any]) -> np.ndarray:
    return np.require(evaluate(node, pairs.tile, known), pairs.A.dtype, ["C", "W", "E"])


def profile(program: Program, values: np.ndarray) -> None:
    """Run a program whose one input is given, in place. `values` is C-ordered."""
    flat = values.reshape(1, 1, -1)
    run(program, flat, [_AS_IT_IS], np.zeros((1, 1), values.dtype), flat[0])


def run(program: Program, tiles: np.ndarray, rules: list[int], by_row: np.ndarray, by_column: np.ndarray) -> np.ndarray:
    """The program's result, in place of the first tile."""
    if not len(program.codes):
        return tiles[0]
    if tiles.shape[2] < min(_NARROW, tiles.shape[1]):
        turned = run(program, np.ascontiguousarray(tiles.transpose(0, 2, 1)), rules, by_column, by_row)
        return np.ascontiguousarray(turned.T)
    registers, numbers = aligned(program.n_registers * LINES, tiles.dtype), program.numbers[tiles.itemsize]
    _interpret(program.codes, numbers, registers, tiles, np.array(rules, np.int64), by_row, by_column)
    return tiles[0]


@loop
def _interpret(
    codes: np.ndarray,
    numbers: np.ndarray,
    registers: np.ndarray,
    tiles: np.ndarray,
    rules: np.ndarray,
    by_row: np.ndarray,
    by_column: np.ndarray,
) -> None:
    lanes = LINE_BYTES // registers.itemsize
    size = LINES * lanes
    for i in range(tiles.shape[1]):
        for start in range(0, tiles.shape[2], size):
            left, source = tiles.shape[2] - start, np.int64(0)
            first, count = np.uint64(start), np.uint64(left if left < size else size)
            for k in range(len(rules)):
                at, own, rule = np.uint64(k * size), by_row[k, i], rules[k]
                if rule < _SUM:
                    for j in range(count):
                        value = tiles[source, i, first + j]
                        half = own + by_column[k, first + j] - value
                        registers[at + j] = value if rule == _AS_IT_IS else half + abs(half)
                    source += 1
                else:
                    for j in range(count):
                        other = by_column[k, first + j]
                        registers[at + j] = own + other if rule == _SUM else own * other
            lines = (np.int64(count) + lanes - 1) // lanes
            for step in range(len(codes)):
                stored_step(codes[step], numbers[step], registers, lines, registers, codes[step, 3] * size, lanes)
            at = np.uint64(codes[-1, 3] * size)
            for j in range(count):
                tiles[0, i, first + j] = registers[at + j]
