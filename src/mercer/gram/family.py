"""The Gram matrices of many kernels on one data set, as a search wants them."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from mercer.backends.cpu.points import prepare
from mercer.backends.cpu.program import Program
from mercer.backends.cpu.sweep import in_place
from mercer.backends.cpu.tiles import TILE_VALUES
from mercer.formula.expression import Node, rewrite
from mercer.formula.leaves import SquaredDistance, leaves
from mercer.formula.sharing import share_leaves
from mercer.gram import cost
from mercer.gram.base import Gram
from mercer.gram.stored import StoredGram, Table
from mercer.gram.tiled import TiledGram, bind
from mercer.kernels.base import Kernel
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples


class GramFamily:
    """Stores each matrix with its rows in `order`, so that rows used together, such as a class's, lie together.

    Kernels that are a function of the plain Euclidean distance are made from one matrix of distances.
    """

    def __init__(self, X: Samples, order: np.ndarray) -> None:
        self.X, self.order, self.places = X, order, np.argsort(order)
        self._distances: dict[np.dtype, np.ndarray] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return GramFamily, (self.X, self.order)

    def gram(self, kernel: Kernel, budget: int, allowed_error: float, fits: int) -> Gram:
        """The matrix for that many fits."""
        gram, use = bind(kernel, self.X, budget).single_precision(allowed_error), cost.Use(fits=fits)
        shares = type(gram) is TiledGram and cost.worth_copying(gram.cost) and 2 * gram.size <= budget
        program = (
            _of_distance(kernel._formula()) if shares and cost.worth_storing(gram.n, gram.cost, False, use) else None
        )
        if program is None or program.numbers[gram.dtype.itemsize] is None:
            return gram.stored_for(use, lambda: self.order)
        distances, matrix = self._squared_distances(gram.dtype), np.empty((gram.n, gram.n), gram.dtype)

        def fill(band: slice) -> None:
            np.maximum(distances[band], 0, out=matrix[band])  # rounding may take equal rows below 0
            in_place(program, matrix[band])

        parallel_map(fill, spans(gram.n, max(TILE_VALUES // gram.n, 1)), gram.n**2)
        return StoredGram(Table(matrix, gram.subset(self.order)), self.places, budget - 2 * gram.size)

    def _squared_distances(self, dtype: np.dtype) -> np.ndarray:
        with self._lock:
            if dtype not in self._distances:
                points = prepare(SquaredDistance(width=1.0), self.X)
                gram = TiledGram((points.single() if dtype == np.float32 else None) or points, self.order, 0)
                self._distances = {dtype: gram.dense()}
            return self._distances[dtype]


def _of_distance(formula: Node) -> Program | None:
    """The program that makes the formula's values from plain squared distances alone, if there is one."""
    formula, plain = share_leaves(formula), SquaredDistance(width=1.0)
    match list(leaves(formula)):
        case [SquaredDistance(view=(), operands=(width,)) as leaf] if not np.ndim(width.value):
            program = Program(rewrite(formula, lambda node: plain * width**-2 if node is leaf else node))
            return program if program.inputs == [plain] and not program.is_partial else None
    return None
