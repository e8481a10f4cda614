"""A learned kernel's features, as a product of hat functions and a constant matrix.

A *hat* is 1 at one knot of a column, and falls to 0 at the knots beside it. Ramps and ranks are straight between the
knots, so each is a weighted sum of its column's hats; and in any row, only two of those are not 0.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from mercer.export.symbols import Value
from mercer.kernels.table.ramped import Ramps

_STEEP = 1e300  # the slope of a hat that marks one value
_MISSING = np.finfo(np.float64).max  # what stands in for NaN before a mark


class Hats:
    """`self(X) @ self.weights` is what the ramps make of X."""

    def __init__(self, ramps: Ramps) -> None:
        knots = np.split(ramps.knots, ramps.starts[1:-1])
        groups: dict[tuple[int, float], list[int]] = {}
        for feature, own in enumerate(knots):
            fill = float(ramps.fills[feature]) if len(own) > 1 else _MISSING
            groups.setdefault((int(ramps.columns[feature]), fill), []).append(feature)

        hats: list[np.ndarray] = []
        blocks, order = [], []
        for (column, fill), features in sorted(groups.items()):
            own_knots = [knots[feature] for feature in features]
            peaks, rises, falls, weights = _marks(own_knots) if fill == _MISSING else _slopes(own_knots)
            hats.append(np.array(np.broadcast_arrays(column, fill, peaks, rises, falls)))
            blocks.append(sparse.csr_array(weights))
            order += features
        columns, self._fills, self._peaks, self._rises, self._falls = np.hstack(hats)
        self._columns = columns.astype(np.int64)
        self.weights = sparse.csc_array(sparse.block_diag(blocks))[:, np.argsort(order)]
        """Hats × features."""

    def __call__(self, X: Value) -> Value:
        """Rows × hats."""
        values = X.take(self._columns)
        offsets = np.where(np.isnan(values), self._fills, values) - self._peaks
        return np.maximum(1 - np.maximum(offsets * self._falls, offsets * -self._rises), 0)


def _marks(knots: list[np.ndarray]) -> tuple[Any, ...]:
    """The peaks, rises, falls and weights of the hats for features that mark one value, or NaN if they have none."""
    peaks = np.array([own[0] if len(own) else _MISSING for own in knots])
    return peaks, _STEEP, _STEEP, np.eye(len(peaks))


def _slopes(knots: list[np.ndarray]) -> tuple[Any, ...]:
    """The same for features that climb from 0 to 1. The first and the last hat stay at 1 beyond their peaks."""
    peaks = np.unique(np.concatenate(knots))
    slopes = 1 / np.diff(peaks)
    weights = np.column_stack([np.interp(peaks, own, np.linspace(0, 1, len(own))) for own in knots])
    return peaks, np.append(0, slopes), np.append(slopes, 0), weights
