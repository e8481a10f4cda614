"""The squared maximum mean discrepancy (MMD) between two samples, for many ways of dividing their rows at once.

A *division* is a column of a mask that marks the smaller sample. The first is the one that was observed. The unbiased
estimate needs only three sums of kernel values between different rows: within the smaller sample, from it to all rows,
and among all rows (Gretton and others, 2012).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mercer.arrays import host, placed
from mercer.backends.base import Points
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, parallel_map
from mercer.stats.landmarks import SLAB_ROWS, LandmarkFeatures
from mercer.stats.pvalues import without_rounding

LANDMARKS = 256
_TILE_ROWS, _DEVICE_TILE_ROWS = 256, 4096
_MULTIPLY_COST = 0.05  # nanoseconds
_LEAST_GROUPS = 2000  # with so many, permuting groups is as good as permuting rows
_LARGEST_RATIO = 20  # of the samples' sizes: further rows of the larger would lower the variance by under 5%


def divisions(n_first: int, n_second: int, n_permutations: int, rng: np.random.Generator) -> np.ndarray:
    """Rows × divisions, for the rows of the first sample and then those of the second."""
    observed = (np.arange(n_first + n_second) < n_first) ^ (n_first > n_second)
    masks = np.tile(observed, (1 + n_permutations, 1))
    rng.permuted(masks[1:], axis=1, out=masks[1:])
    return np.ascontiguousarray(masks.T)


def exact_discrepancies(points: Points, masks: np.ndarray) -> np.ndarray:
    """The statistic of each division, from one pass over the tiles on and below the diagonal."""
    pieces = spans(len(points), _DEVICE_TILE_ROWS if points.device else _TILE_ROWS)

    def sum_band(band: int) -> np.ndarray:
        rows, own = points[pieces[band]], placed(masks[pieces[band]].astype(np.float64), points.device)
        sums = np.zeros((3, masks.shape[1]))
        for span in pieces[: band + 1]:
            checkpoint()
            tile, other = rows.tile(points[span]), placed(masks[span].astype(np.float64), points.device)
            if span == pieces[band]:
                tile = np.triu(tile, 1)
            sums[0] += 2 * host((own * (tile @ other)).sum(axis=0))
            sums[1] += host(tile.sum(axis=1) @ own + tile.sum(axis=0) @ other)
            sums[2] += 2 * host(tile.sum())
        return sums

    cost = len(points) ** 2 * (points.cost + _MULTIPLY_COST * masks.shape[1]) / 2
    within, to_all, total = np.sum(parallel_map(sum_band, range(len(pieces))[::-1], cost), axis=0)
    return _unbiased(within, to_all, total, masks, size=np.abs(points.diagonal()).mean())


@dataclass(frozen=True)
class Groups:
    """Each sample's rows in random groups of one size. Permuting whole groups is as exact a test, and much cheaper."""

    rows: np.ndarray
    """Groups × their rows: those of the first sample, and then those of the second."""
    n_first: int
    """The groups of the first sample."""
    masks: np.ndarray
    """Groups × divisions."""

    @classmethod
    def of(cls, n_first: int, n_second: int, n_permutations: int, rng: np.random.Generator) -> Groups:
        most = max(_LARGEST_RATIO * min(n_first, n_second), _LEAST_GROUPS)
        sides = rng.permutation(n_first)[:most], n_first + rng.permutation(n_second)[:most]
        size = max(sum(map(len, sides)) // _LEAST_GROUPS, 1)
        first, second = (rows[: len(rows) // size * size].reshape(-1, size) for rows in sides)
        return cls(np.vstack([first, second]), len(first), divisions(len(first), len(second), n_permutations, rng))

    def thinned(self, most: int) -> tuple[np.ndarray, Groups]:
        """At most so many rows, equally many from each group; and the same groups, numbered among those rows."""
        rows = self.rows[:, : max(most // len(self.rows), 1)]
        return rows.ravel(), replace(self, rows=np.arange(rows.size).reshape(rows.shape))

    def features(self, landmarks: LandmarkFeatures) -> list[np.ndarray]:
        """For each kernel, groups × their mean features."""
        slabs = spans(len(self.rows), max(SLAB_ROWS // self.rows.shape[1], 1))
        means = parallel_map(lambda slab: landmarks.of_groups(self.rows[slab]), slabs)
        return [np.vstack(pieces) for pieces in zip(*means, strict=True)]

    def discrepancies(self, features: np.ndarray) -> np.ndarray:
        """The statistic of each division, under the dot product of these features of the groups."""
        size = np.square(features).sum(axis=1).mean()
        features = features - features.mean(axis=0)  # so the sums over all rows are those of the diagonal, negated
        squares = np.square(features).sum(axis=1)
        own = squares @ self._indicators
        within = np.square(features.T @ self._indicators).sum(axis=0) - own
        return _unbiased(within, -own, -squares.sum(), self.masks, size)

    @cached_property
    def _indicators(self) -> np.ndarray:
        return self.masks.astype(np.float64)


def _unbiased(within: np.ndarray, to_all: np.ndarray, total: np.ndarray, masks: np.ndarray, size: float) -> np.ndarray:
    """The statistics from the three sums. `size` is that of the kernel's values."""
    small = np.count_nonzero(masks[:, 0])
    large = len(masks) - small
    across, within_large = to_all - within, total - 2 * to_all + within
    statistics = within / (small * (small - 1)) + within_large / (large * (large - 1)) - 2 * across / (small * large)
    return without_rounding(statistics, size)
