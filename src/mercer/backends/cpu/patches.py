"""The fused route, for a formula of one product or distance: which points can take it, and their requests."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from mercer.backends.cpu import pieces
from mercer.backends.cpu.deferred import Quantised
from mercer.backends.cpu.interpreter import TARGET, X
from mercer.backends.cpu.panels import PANEL_LINES
from mercer.backends.cpu.plan import Plan
from mercer.backends.cpu.prepared import SINGLE, Prepared
from mercer.backends.cpu.vectors import CANCELLED, Vectors
from mercer.formula.expression import Outer
from mercer.runtime import requests
from mercer.runtime.compiled import COMPILED
from mercer.runtime.native import LINE_BYTES, address_of
from mercer.runtime.requests import PANEL, Supplier
from mercer.samples import as_dense

_WIDEST = 2048  # numbers or words in a dense row: a panel must stay in the second cache
_MOST_LINES, _MOST_SPARSE = 1 << 15, 1 << 21  # sparse columns in a panel, and in all: each thread has room for them
_LEAST_COLUMNS = 16  # with fewer, a panel is mostly padding
_WORTH_COMPILING = 1 << 16  # values in float64. A small fit does not wait for a second copy of these loops
_BLOCK_ROWS, _BLOCK_COLUMNS = 240, 1024  # in a piece of a block: memory is written faster in long stretches
# Nanoseconds that a value takes in float32: by itself, for each dense number or word, and for each sparse entry.
_BASE_COST, _DENSE_COST, _SPARSE_COST = 0.25, 0.015, 0.04
_RULES: dict[Any, int] = {np.add: pieces.SUM, np.multiply: pieces.PRODUCT}


def can_fuse(A: Prepared, B: Prepared) -> bool:
    place = A.plan.sole_product
    if place is None or not COMPILED or B.n < _LEAST_COLUMNS or not A.n:
        return False
    # One row may be a linear kernel's weight vector, which has no norm.
    if A.dtype != SINGLE and (A.n == 1 or A.n * B.n < _WORTH_COMPILING or A.plan.program.is_partial):
        return False
    a, b = A.parts[place], B.parts[place]
    if (a.rest or b.rest) and _is_guarded(A, B, place):
        return False
    if a.rest and (a.rest.width > _MOST_SPARSE or _sparse_lines(a, b) > _MOST_LINES):
        return False
    return _width(a, b) <= _WIDEST


def _is_guarded(A: Prepared, B: Prepared, place: int) -> bool:
    return not A.plan.comes_from_products(place, A.parts[place], B.parts[place])


def _in_words(a: Vectors, b: Vectors) -> bool:
    return isinstance(a, Quantised) and isinstance(b, Quantised)


def _width(a: Any, b: Vectors) -> int:
    return a.words.shape[1] if _in_words(a, b) else a.layout.n_dense


def _sparse_lines(a: Vectors, b: Vectors) -> int:
    """The most that a panel needs, with one for absent columns and one for unknown ones."""
    return min(a.rest.width, PANEL * b.rest.longest) + 2 if a.rest and b.rest else 0


def fill(A: Prepared, B: Prepared, out: np.ndarray) -> np.ndarray:
    """Write the block into a C-ordered array."""
    shape = {requests.N_ROWS: A.n, requests.N_COLUMNS: B.n, requests.STRIDE: B.n, requests.OUT: address_of(out)}
    long = _BLOCK_COLUMNS if A.n * B.n > 16 * _BLOCK_ROWS * _BLOCK_COLUMNS else 0
    requests.run(supplier(A, B), shape | {requests.PIECE_ROWS: _BLOCK_ROWS, requests.PIECE_COLUMNS: long})
    return out


def weighted_sums(A: Prepared, coef: Any) -> Callable[[Prepared], np.ndarray]:
    """A function from points that can be fused with A to coef @ block in float64."""
    weights, tables = (as_dense(coef)[0], []) if coef.shape[0] == 1 else _runs(sparse.csr_array(coef))
    weights, runs = np.ascontiguousarray(weights, A.dtype), np.array([address_of(table) for table in tables], np.int64)

    def sums(B: Prepared) -> np.ndarray:
        out = np.zeros((coef.shape[0], -(-B.n // PANEL) * PANEL))
        fields = {requests.N_ROWS: A.n, requests.PIECE_ROWS: A.n, requests.N_COLUMNS: B.n}
        fields |= {requests.SUMS: address_of(out), requests.STRIDE: out.shape[1], requests.COEF: address_of(weights)}
        requests.run(supplier(A, B), fields | {requests.RUNS: address_of(runs) if tables else 0})
        return out[:, : B.n]

    return sums


def _runs(coef: sparse.csr_array) -> tuple[np.ndarray, list[np.ndarray]]:
    """The coefficients by band of rows and then by function, with the tables that find them."""
    bands, places = np.divmod(coef.indices.astype(np.int64), pieces.BAND)
    order = np.argsort(bands.astype(np.min_scalar_type(coef.shape[1] // pieces.BAND)), kind="stable")  # a radix sort
    bands, functions = bands[order], np.repeat(np.arange(coef.shape[0]), np.diff(coef.indptr))[order]
    firsts = np.flatnonzero(np.diff(bands * coef.shape[0] + functions, prepend=-1))
    first_runs = np.searchsorted(bands[firsts], np.arange(coef.shape[1] // pieces.BAND + 2))
    return coef.data[order], [first_runs, np.append(firsts, len(order)), functions[firsts], places[order]]


def supplier(A: Prepared, B: Prepared) -> Supplier:
    """For rows of A and columns of B."""
    place, dtype, program = A.plan.sole_product, A.dtype, A.plan.program
    assert place is not None
    a, b = A.parts[place], B.parts[place]
    in_words, width, lanes = _in_words(a, b), _width(a, b), LINE_BYTES // dtype.itemsize
    codes, numbers, rules, leaf = _steps(A.plan, dtype, _is_guarded(A, B, place), bool(a.rest))
    if in_words:
        leaf = np.array([a.unit**2, 0, 0, leaf[3]], dtype)
    across, n_sparse = PANEL_LINES * lanes, a.rest.width if a.rest and b.rest else 0
    sizes = [program.n_registers * pieces.HEIGHT, 3, len(rules), pieces.BAND, -(-width // lanes) * lanes]
    *places, space = accumulate(across * size for size in (*sizes, n_sparse // across + 1, _sparse_lines(a, b)))
    source = [address_of(codes), len(codes), address_of(numbers), address_of(rules), len(rules)]
    source += [rules.argmin(), address_of(leaf), program.codes[-1, TARGET] if len(program.codes) else 0]
    source += [across, width, n_sparse, a.factor if in_words else 0, *places]
    sides = _side(A, a, in_words, 0), _side(B, b, in_words, 1)
    for side, n in zip(sides, (A.n, B.n), strict=True):
        source += [*map(address_of, side), n]
    entries = (a.rest.starts[-1] - a.rest.starts[0]) / A.n if a.rest else 0
    cost = (_BASE_COST + program.cost + _DENSE_COST * width + _SPARSE_COST * entries) * dtype.itemsize / SINGLE.itemsize
    arrays = sides, codes, numbers, rules, leaf
    return Supplier(pieces.compute_piece(dtype), np.array(source, np.int64), dtype, space, cost, arrays)


def _side(points: Prepared, vectors: Any, in_words: bool, number: int) -> list[np.ndarray | None]:
    """The arrays that a source has for its rows (0) or its columns (1)."""
    own = None
    if points.own:
        inputs, places = points.plan.program.inputs, points.plan.places
        own = np.array([points.own[places[each]] if isinstance(each, Outer) else vectors.half_norms for each in inputs])
    arrays = (vectors.words, vectors.terms[number]) if in_words else (vectors.dense, vectors.half_norms)
    rest = vectors.rest.arrays if vectors.rest else (None,) * 3
    return [each if each is None else np.ascontiguousarray(each) for each in (*arrays, *rest, own)]


def _steps(plan: Plan, dtype: np.dtype, guarded: bool, has_sparse: bool) -> tuple[Any, ...]:
    """The codes and numbers of the steps, each input's rule, and the leaf's four numbers.

    The leaf is slope · ⟨x, z⟩ + by_norm · (‖x‖² + ‖z‖²) / 2, and is taken again where it is below a share of the
    column's term. If the program begins with the root of its multiple, that is taken at once.
    """
    if (key := (dtype, guarded, has_sparse)) not in plan.fused_steps:
        program = plan.program
        codes, numbers = program.codes, program.numbers[dtype.itemsize]
        rules = [_RULES[node.function] if isinstance(node, Outer) else pieces.LEAF for node in program.inputs]
        slope, by_norm = (-2, 2) if plan.is_distance(plan.sole_product or 0) else (1, 0)
        root = numbers[0, 0] if program.begins_with_root and rules[codes[0, X]] == pieces.LEAF and not has_sparse else 0
        leaf, first = np.array((slope, by_norm, 2 * CANCELLED[dtype] * guarded, root), dtype), int(root != 0)
        plan.fused_steps[key] = codes[first:], numbers[first:], np.array(rules, np.int64), leaf
    return plan.fused_steps[key]
