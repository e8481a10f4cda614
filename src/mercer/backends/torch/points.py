"""A device's `Points`. The plan and the leaves' comparisons are the processor's, on rows that lie on the device."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse

from mercer.arrays import Array, device_of, host
from mercer.backends.cpu.plan import Plan
from mercer.backends.cpu.points import CpuPoints
from mercer.backends.cpu.prepared import DOUBLE
from mercer.backends.cpu.tiles import TILE_ROWS, Pairs
from mercer.backends.torch.rows import DeviceRows, RowMaker
from mercer.formula import gradients
from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Node, Outer, in_order
from mercer.formula.leaves import Leaf
from mercer.formula.sharing import share_leaves
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, parallel_map, using_device
from mercer.samples import Samples, as_dense

_SPARE_TILES = 3  # beside one for each node
_HOST_COLUMNS = 2048  # of a tile that one thread fills


def prepare(formula: Node, X: Samples, device: Any) -> DevicePoints:
    return DevicePoints.of(Plan(share_leaves(formula), maker=RowMaker(device)), X)


class DevicePoints(CpuPoints):
    @property
    def device(self) -> Any:  # type: ignore[override]
        return self.plan.maker.device

    @property
    def cost(self) -> float:
        return sum(part.cost for part in self.parts) or super().cost

    def single(self) -> Self | None:
        return super().single() if self.device.has_true_float32 else None

    def supplier(self) -> None:
        return None

    def block(self, other: Self) -> np.ndarray:
        return self._filled(other, np.empty((self.n, other.n), self.dtype), host)

    def tile(self, other: Self) -> Array:
        return self._filled(other, self.device.empty((self.n, other.n), self.dtype), self.device.place)

    def _filled(self, other: Self, out: Array, moved: Callable[[Array], Array]) -> Array:
        def fill(room: int) -> Array:
            for rows, columns, A, B in self._tiles(other, room):
                out[rows, columns] = moved(_values(A, B))
            return out

        return self.device.in_tiles(fill)

    def weighted_sums(self, coef: Any) -> Callable[[Self], Array]:
        """Sums are in float64, since the error of adding in float32 would depend on the device."""
        A, answered = self, self.device.place if device_of(coef) else host
        if self.plan.is_linear and self.dtype == DOUBLE and coef.shape[0] == 1 and self.n:
            parts = [part.combination(as_dense(host(coef))[0]) for part in self.parts]
            A, coef = type(self)(self.plan, 1, parts, [], self.known, DOUBLE), np.ones((1, 1))
        is_large = sparse.issparse(coef) and 8 * coef.shape[0] * coef.shape[1] > self.device.tile_bytes
        coef = sparse.csc_array(coef) if is_large else self.device.place(coef)

        def sums(other: Self, room: int) -> Array:
            out = self.device.empty((coef.shape[0], other.n), DOUBLE)
            out[...] = 0
            for rows, columns, a, b in A._tiles(other, room, coef.shape[0] if is_large else 1):
                part = out[:, columns]
                part += self.device.place(coef[:, rows]) @ _values(a, b)
            return out

        return lambda other: answered(self.device.in_tiles(lambda room: sums(other, room)))

    def gradient(self, other: Self, weights: Array) -> dict[Node, Any]:
        def total(room: int) -> dict[Node, Any]:
            found: dict[Node, Any] = {}
            for rows, columns, A, B in self._tiles(other, room // 2):  # each node has its weights too
                own = self.device.place(weights[rows, columns])
                for node, share in gradients.gradient(self.plan.formula, _Pairs(A, B), own).items():
                    found[node] = found.get(node, 0) + host(share)
            return found

        return self.device.in_tiles(total)

    def _tiles(self, other: Self, room: int, least_width: int = 1) -> Iterator[tuple[slice, slice, Self, Self]]:
        """As square as the two sides allow."""
        nodes = sum(node.value is None for node in in_order(self.plan.formula))
        values = room // (8 * (nodes + _SPARE_TILES))
        width = max(min(other.n, max(int(values**0.5), values // max(self.n, 1))), 1)
        for rows in spans(self.n, max(values // max(width, least_width), 1)):
            for columns in spans(other.n, width):
                checkpoint()
                yield rows, columns, self[rows], other[columns]


class _Pairs(Pairs):
    A: DevicePoints

    def tile(self, node: Leaf | Outer) -> Array:
        place, device = self.plan.places[node], self.A.device
        if isinstance(node, Outer):
            return node.function(device.place(self.A.own[place][:, None]), self.B.own[place])
        if isinstance(self.A.parts[place], DeviceRows):
            return super().tile(node)
        return device.place(
            _on_host(self.plan.comparisons[place], self.A.parts[place], self.B.parts[place], self.A.dtype)
        )

    def quick_tile(self, node: Leaf | Outer) -> Array:
        """With no second look at rows that are close together, where the formula would not feel it."""
        if isinstance(node, Leaf) and self.plan.is_distance(place := self.plan.places[node]):
            a, b = self.A.parts[place], self.B.parts[place]
            if isinstance(a, DeviceRows) and self.plan.comes_from_products(place, a, b):
                return a.squared_distances(b, careful=False)
        return self.tile(node)

    def gradient(self, leaf: Leaf, tile: Array, weights: Array) -> list[Any]:
        if not isinstance(self.A.parts[self.plan.places[leaf]], DeviceRows):
            tile, weights = host(tile), host(weights)
        return super().gradient(leaf, tile, weights)


def _values(A: DevicePoints, B: DevicePoints) -> Array:
    values = evaluate(A.plan.formula, _Pairs(A, B).quick_tile)
    values = A.device.place(np.full((A.n, B.n), values) if np.ndim(values) == 0 else values).astype(A.dtype)
    if A.plan.program.is_partial and A.dtype == DOUBLE and not np.isfinite(values).all():
        A.plan.finite(host(values))
    return values


def _on_host(comparison: Any, A: Any, B: Any, dtype: np.dtype) -> np.ndarray:
    """An opaque leaf's tile, by all threads."""
    out = np.empty((len(A), len(B)), dtype)

    def fill(piece: tuple[slice, slice]) -> None:
        out[piece] = comparison.tile(A[piece[0]], B[piece[1]])

    with using_device(None):
        pieces = [(rows, columns) for rows in spans(len(A), TILE_ROWS) for columns in spans(len(B), _HOST_COLUMNS)]
        parallel_map(fill, pieces, A.cost * out.size)
    return out
