"""Rows for the leaf `SameBox`: products of factors max(floor, 1 − |x − z|), and their gradients."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer.backends.cpu.coordinates import FEW_POINTS
from mercer.formula.opaque import Index, Rows
from mercer.runtime.compiled import loop, reduction

_BASE_COST, _FACTOR_COST = 0.5, 0.15  # nanoseconds a value


@dataclass(eq=False)
class Positions(Rows):
    values: np.ndarray
    """Rows × factors."""
    floors: np.ndarray
    features: np.ndarray
    """That the positions are sums of. Only gradients need them, so otherwise there are none."""

    @property
    def cost(self) -> float:  # type: ignore[override]
        return _BASE_COST + _FACTOR_COST * len(self.floors)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Index) -> Positions:
        return Positions(self.values[rows], self.floors, self.features[rows])

    def single(self) -> Positions:
        return Positions(self.values.astype(np.float32), self.floors.astype(np.float32), self.features)

    def products(self, other: Positions) -> np.ndarray:
        if len(other) < min(FEW_POINTS, len(self)):
            return np.ascontiguousarray(other.products(self).T)
        out = np.ones((len(self), len(other)), self.values.dtype)
        _multiply(*self._arrays(other), out)
        return out

    def logarithmic_gradients(self, other: Positions, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of Σ weights ∘ log(products): by these positions, and by the logarithms of the floors."""
        by_positions, by_floors = np.empty(self.values.shape), np.zeros(len(self.floors))
        _differentiate(*self._arrays(other), np.ascontiguousarray(weights, self.values.dtype), by_positions, by_floors)
        return by_positions, by_floors

    def _arrays(self, other: Positions) -> tuple[Any, ...]:
        """For compiled code, which needs its 1 in the rows' precision."""
        rows, columns = np.ascontiguousarray(self.values), np.ascontiguousarray(other.values.T)
        return rows, columns, self.floors, rows.dtype.type(1)


@loop
def _multiply(rows: np.ndarray, columns: np.ndarray, floors: np.ndarray, one: float, out: np.ndarray) -> None:
    for i in range(out.shape[0]):
        for c in range(rows.shape[1]):
            own, floor = rows[i, c], floors[c]
            for j in range(out.shape[1]):
                factor = one - abs(own - columns[c, j])
                out[i, j] *= factor if factor > floor else floor


@reduction
def _differentiate(
    rows: np.ndarray,
    columns: np.ndarray,
    floors: np.ndarray,
    one: float,
    weights: np.ndarray,
    by_positions: np.ndarray,
    by_floors: np.ndarray,
) -> None:
    zero = one - one
    for i in range(weights.shape[0]):
        for c in range(rows.shape[1]):
            own, floor, moved, floored = rows[i, c], floors[c], zero, zero
            for j in range(weights.shape[1]):
                gap, weight = columns[c, j] - own, weights[i, j]
                factor = one - abs(gap)
                share = weight / factor
                share = share if factor > floor else zero
                moved += (share if gap > zero else zero) - (share if gap < zero else zero)
                floored += zero if factor > floor else weight
            by_positions[i, c] = moved
            by_floors[c] += floored
