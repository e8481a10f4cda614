"""How each kind of leaf is prepared, compared and differentiated, on the rows that a back end makes."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.arrays import host
from mercer.backends.cpu.boxes import Positions
from mercer.backends.cpu.coordinates import Coordinates
from mercer.backends.cpu.deferred import vectors
from mercer.backends.cpu.vectors import Vectors
from mercer.formula import leaves
from mercer.formula.opaque import Comparison, Index
from mercer.samples import Samples, as_dense, as_numbers, check_same_width

_ZERO = np.zeros(1)


class _Of(Comparison):
    def __init__(self, leaf: leaves.Leaf, maker: Any) -> None:
        self.leaf, self.maker = leaf, maker

    def diagonal(self, A: Any) -> np.ndarray:
        return _ZERO + self.leaf.with_itself


class Products(_Of):
    """Leaves that a matrix product gives. For a dot product, that is all."""

    def prepare(self, X: Samples, like: Vectors | None = None) -> Vectors:
        X = as_numbers(X, checked=False)
        if like is not None and not (self.leaf.view and self.leaf.view[-1].widens):
            check_same_width(like.width, X)
        all_dense = bool(self.leaf.view) and self.leaf.view[-1].dense
        return self.maker.vectors(X, like, *self.leaf.parameters(X.shape[1]), all_dense=all_dense)

    def tile(self, A: Vectors, B: Vectors) -> np.ndarray:
        return A.products(B)

    def diagonal(self, A: Vectors) -> np.ndarray:
        return 2 * A.half_norms


class SquaredDistances(Products):
    def tile(self, A: Vectors, B: Vectors) -> np.ndarray:
        return A.squared_distances(B)

    def diagonal(self, A: Vectors) -> np.ndarray:
        return _ZERO

    def gradient(self, A: Vectors, B: Vectors, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        widths = self.leaf.operands[0].value
        return [-2 / widths * (self._by_column(A, B, tile, weights) if np.ndim(widths) else np.vdot(weights, tile))]

    def _by_column(self, A: Vectors, B: Vectors, tile: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Σ weights ∘ (x − z)² in each column, for one matrix product."""
        weights, a, b = _apart(weights, tile), A.matrix(), B.matrix()
        return host(weights.sum(axis=1) @ (a * a) + weights.sum(axis=0) @ (b * b) - 2 * (a * (weights @ b)).sum(axis=0))


def _apart(weights: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The weights of the pairs that differ. The others add nothing to a gradient, but would cancel inexactly."""
    return np.where(distances == 0, 0, weights)


class _MixedDistances(SquaredDistances):
    def prepare(self, X: Samples, like: Vectors | None = None) -> Vectors:
        X = as_dense(as_numbers(X))
        return self.maker.vectors(
            leaves.MixedDistance.mixed(X, *self.leaf.parameters(X.shape[1])), like, np.ones(()), all_dense=True
        )

    def gradient(self, A: Vectors, B: Vectors, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        a, b = A.dense, B.dense
        widths, mixing = self.leaf.parameters(a.shape[1])
        weights, size = _apart(weights, tile), len(mixing)
        by_column = np.zeros(len(widths)) if size == len(widths) else self._by_column(A, B, tile, weights)
        # Σ weights · (a − b)(a − b)' in the mixed columns; solving takes its left side back to before the mixing.
        a, b, matrix = a[:, :size], b[:, :size], np.eye(size) + mixing
        scatter = a.T @ (weights.sum(axis=1)[:, None] * a - 2 * (weights @ b)) + b.T @ (
            weights.sum(axis=0)[:, None] * b
        )
        by_mixing = np.linalg.solve(matrix.T, host(scatter + scatter.T))
        by_column[:size] = np.sum(by_mixing * matrix, axis=1) / 2
        return [-2 / widths * by_column, by_mixing]


class _Circles(Vectors):
    """Points on circles, with the angles that only the period's gradient needs."""

    angles: np.ndarray
    origin: np.ndarray

    @classmethod
    def around(cls, points: Vectors, angles: np.ndarray, origin: np.ndarray) -> _Circles:
        circles = cls(**{name: getattr(points, name) for name in Vectors.__dataclass_fields__})
        circles.angles, circles.origin = angles, origin
        return circles

    def __getitem__(self, rows: Index) -> _Circles:
        return self.around(super().__getitem__(rows), self.angles[rows], self.origin)


class _SquaredChords(SquaredDistances):
    def prepare(self, X: Samples, like: Any = None) -> _Circles:
        X = as_dense(as_numbers(X))
        origin = X.sum(axis=0) / max(len(X), 1) if like is None else like.origin
        check_same_width(len(origin), X)
        widths, periods = self.leaf.parameters(X.shape[1])
        angles = (X - origin) * (2 * np.pi / periods)
        circles = np.hstack([np.cos(angles), np.sin(angles)])
        points = self.maker.vectors(circles, like, np.tile(widths, 2) if widths.ndim else widths)
        return self.maker.circles(points, angles, origin)

    def gradient(self, A: Any, B: Any, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        (widths, periods), a, b = self.leaf.parameters(len(A.origin)), A.angles, B.angles
        by_width = -2 / widths * self._by_column(A, B, tile, weights).reshape(2, -1).sum(axis=0)
        # Σ weights (a − b) sin(a − b) for each column, with the sine expanded so that BLAS does the sums.
        cosines, sines = np.cos(b), np.sin(b)
        terms = np.sin(a) * (a * (weights @ cosines) - weights @ (b * cosines))
        terms -= np.cos(a) * (a * (weights @ sines) - weights @ (b * sines))
        by_period = -2 / (periods * widths**2) * terms.sum(axis=0)
        return [by_width if widths.ndim else by_width.sum(), by_period if periods.ndim else by_period.sum()]


class _L1Distances(_Of):
    def prepare(self, X: Samples, like: Coordinates | None = None) -> Coordinates:
        X = as_numbers(X)
        return self.maker.coordinates(X, like, self.leaf.parameters(X.shape[1])[0])

    def tile(self, A: Coordinates, B: Coordinates) -> np.ndarray:
        return A.distances(B)

    def gradient(self, A: Coordinates, B: Coordinates, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        widths = self.leaf.operands[0].value
        if not np.ndim(widths):
            return [-np.vdot(weights, tile) / widths]
        columns = zip(A.matrix().T, B.matrix().T, strict=True)
        return [-np.array([np.vdot(weights, np.abs(a[:, None] - b)) for a, b in columns]) / widths]


class _ChiSquaredDistances(_Of):
    def prepare(self, X: Samples, like: Coordinates | None = None) -> Coordinates:
        rows = self.maker.coordinates(X, like)
        if rows.values.size and (least := rows.values.min()) < 0:
            raise ValueError(f"Negative values in data: the chi-squared kernels take none, but got {least:.6g}.")
        if like is None:
            rows.cost *= 2  # for the divisions
        return rows

    def tile(self, A: Coordinates, B: Coordinates) -> np.ndarray:
        return A.distances(B, chi_squared=True)


class _SameBoxes(_Of):
    """Its rows stay with the processor, also when a device is at work."""

    leaf: leaves.SameBox

    def prepare(self, X: Samples, like: Positions | None = None) -> Positions:
        X = as_dense(as_numbers(X))
        slopes, floors = self.leaf.parameters(X.shape[1])
        return Positions(self.leaf.positions(X, slopes), floors, X if self.leaf.learns else X[:, :0].copy())

    def tile(self, A: Positions, B: Positions) -> np.ndarray:
        return A.products(B)

    def gradient(self, A: Positions, B: Positions, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        slopes, floors = self.leaf.parameters(A.features.shape[1])
        sizes, weights = np.diff(self.leaf.firsts, append=len(slopes)), weights * tile
        by_slopes, by_floors = np.zeros(len(slopes)), np.zeros(len(floors))
        # Each side's positions move in turn. Among one set of rows, one pass serves both.
        for own, other, shares in [(A, A, weights + weights.T)] if A is B else [(A, B, weights), (B, A, weights.T)]:
            by_positions, floored = own.logarithmic_gradients(other, shares)
            by_slopes += np.einsum("if,if->f", own.features, by_positions.repeat(sizes, axis=1))
            by_floors += floored / 2
        return [2 * np.append(-by_slopes * slopes, by_floors * (1 - floors)) / self.leaf.operands[0].value]


_COMPARISONS: dict[type[leaves.Leaf], type[_Of]] = {
    leaves.Dot: Products,
    leaves.SquaredDistance: SquaredDistances,
    leaves.MixedDistance: _MixedDistances,
    leaves.SquaredChord: _SquaredChords,
    leaves.L1Distance: _L1Distances,
    leaves.ChiSquaredDistance: _ChiSquaredDistances,
    leaves.SameBox: _SameBoxes,
}


class RowMaker:
    vectors, coordinates, circles = vectors, Coordinates.of, _Circles.around


def comparison(leaf: leaves.Leaf, maker: Any) -> Comparison:
    """Counts of substrings have no fixed columns, and stay with the processor."""
    maker = RowMaker if leaf.view and leaf.view[-1].widens else maker
    return leaf if isinstance(leaf, Comparison) else _COMPARISONS[type(leaf)](leaf, maker)
