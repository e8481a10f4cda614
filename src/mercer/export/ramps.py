"""A learned model's features, as a product of hat functions and a constant matrix.

A *hat* is 1 at one knot of a column, and falls to 0 at the knots beside it. Ramps and ranks are straight between the
knots, so each is a weighted sum of its column's hats; and in any row, only two of those are not 0. A mark is a hat that
is too steep to reach another value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from mercer.export.symbols import Value
from mercer.kernels.table.ramped import Ramps

_STEEP = 1e300  # the slope of a mark
_MISSING = float(np.finfo(np.float64).max)  # what stands in for NaN before a mark

_Group = tuple[int, float]
"""A column, and what stands in for its NaN."""


class Hats:
    """Those that some ramps are all made of. `self(X) @ self.weights(ramps)` is what any of them makes of X."""

    def __init__(self, all_ramps: Iterable[Ramps]) -> None:
        found: dict[_Group, set[float]] = defaultdict(set)
        for ramps in all_ramps:
            for group, knots in _features(ramps):
                found[group].update(knots.tolist())
        self._peaks = {group: np.array(sorted(found[group])) for group in sorted(found)}
        edges = np.cumsum([0, *map(len, self._peaks.values())]).tolist()
        self._firsts, self.count = dict(zip(self._peaks, edges, strict=False)), edges[-1]
        self.width = max(column for column, _ in found) + 1
        """The number of leading columns that hold all those in use."""

    def __call__(self, X: Value) -> Value:
        """Rows × hats."""
        parts = [np.broadcast_arrays(*group, peaks, *_slopes(group, peaks)) for group, peaks in self._peaks.items()]
        columns, fills, peaks, rises, falls = np.hstack(parts)
        values = X.take(columns.astype(np.int64))
        offsets = np.where(np.isnan(values), fills, values) - peaks
        return np.maximum(1 - np.maximum(offsets * falls, offsets * -rises), 0)

    def weights(self, ramps: Ramps) -> sparse.csc_array:
        """Hats × features."""
        places, values = [], []
        for group, knots in _features(ramps):
            peaks = self._peaks[group]
            if group[1] == _MISSING:
                own, heights = np.searchsorted(peaks, knots), np.ones(1)
            else:
                own = np.flatnonzero(peaks > knots[0])
                heights = np.interp(peaks[own], knots, np.linspace(0, 1, len(knots)))
            places.append(self._firsts[group] + own)
            values.append(heights)
        starts = np.cumsum([0, *map(len, places)])
        return sparse.csc_array((np.hstack(values), np.hstack(places), starts), shape=(self.count, len(places)))


def _features(ramps: Ramps) -> Iterator[tuple[_Group, np.ndarray]]:
    """Each feature's group and knots. One that marks NaN has the stand-in as its knot."""
    for column, fill, knots in zip(ramps.columns, ramps.fills, np.split(ramps.knots, ramps.starts[1:-1]), strict=True):
        yield (int(column), float(fill) if len(knots) > 1 else _MISSING), knots if len(knots) else np.array([_MISSING])


def _slopes(group: _Group, peaks: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | float]:
    """By which each hat rises and falls. The first and the last of a number stay at 1 beyond their peaks."""
    if group[1] == _MISSING:
        return _STEEP, _STEEP
    slopes = 1 / np.diff(peaks)
    return np.append(0, slopes), np.append(slopes, 0)
