"""The matrices of a formula's dear leaves that depend on no parameter, so that learning computes them only once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mercer.backends.cpu.points import prepare
from mercer.formula.expression import Node
from mercer.formula.leaves import Leaf, leaves, with_leaves
from mercer.formula.opaque import Opaque
from mercer.formula.views import Mapped
from mercer.gram.base import BAND_ROWS
from mercer.kernels.user.given import Stored
from mercer.runtime.memory import fits
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples

_WORTH_A_CALL = 1000  # nanoseconds: values that are dearer go row by row, so that no pair is computed twice
_OTHER_MATRICES = 2  # that learning holds beside these


@dataclass(frozen=True)
class StoredLeaves:
    """The matrices on one set of samples, by each leaf's place among the formula's leaves."""

    matrices: dict[int, np.ndarray]

    @classmethod
    def of(cls, formula: Node, X: Samples, cache_size: float | None) -> StoredLeaves:
        """Store the leaves that are opaque or call a function on the samples, if there is room."""
        dear = {place: leaf for place, leaf in enumerate(leaves(formula)) if not leaf.learns and _is_dear(leaf)}
        if not fits(X.shape[0], len(dear) + _OTHER_MATRICES, cache_size):
            return NOTHING_STORED
        return cls({place: _symmetric_matrix(leaf, X) for place, leaf in dear.items()})

    def __getitem__(self, rows: np.ndarray | slice) -> StoredLeaves:
        """The same on some of the samples."""
        return StoredLeaves({place: matrix[rows][:, rows] for place, matrix in self.matrices.items()})

    def substituted(self, formula: Node) -> Node:
        """The formula, at any values of its parameters, with those leaves reading their matrices."""
        if not self.matrices:
            return formula
        found = list(leaves(formula))
        return with_leaves(formula, {found[place]: Stored(matrix) for place, matrix in self.matrices.items()})


NOTHING_STORED = StoredLeaves({})


def _is_dear(leaf: Leaf) -> bool:
    return isinstance(leaf, Opaque) or any(isinstance(transform, Mapped) for transform in leaf.view)


def _symmetric_matrix(leaf: Leaf, X: Samples) -> np.ndarray:
    """Compute the upper triangle, and mirror it."""
    points = prepare(leaf, X)
    n = len(points)
    matrix = np.empty((n, n))

    def fill(band: slice) -> None:
        values = points[band].block(points[band.start :])
        matrix[band, band.start :] = values
        matrix[band.start :, band] = values.T

    parallel_map(fill, spans(n, 1 if points.cost > _WORTH_A_CALL else BAND_ROWS), points.cost * n * n / 2)
    return matrix
