"""A few features for each kernel, whose dot products are close to it: what the tests in linear time work on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mercer.arrays import Array, host
from mercer.backends.choice import prepare
from mercer.gram.base import check_finite
from mercer.runtime.threads import checkpoint
from mercer.stats.variables import Variable, sampled_rows

SLAB_ROWS = 2048
"""Rows that are encoded and compared with the landmarks at a time."""
_LEAST_EIGENVALUE = 1e-9  # of the largest: a direction below this is rounding


class LandmarkFeatures:
    """The Nyström features of each of a variable's kernels.

    The landmarks are drawn without looking at the data, which keeps a permutation test exact.
    """

    def __init__(self, variable: Variable, count: int, rng: np.random.Generator) -> None:
        self.variable = variable
        landmarks = variable.rows(sampled_rows(variable.n, count, rng))
        self.points = [prepare(formula, landmarks) for formula in variable.formulas]
        self.whitenings: list[np.ndarray] = []
        """For each kernel, landmarks × features."""
        for points in self.points:
            values, vectors = np.linalg.eigh(check_finite(points.block(points)))
            kept = values > _LEAST_EIGENVALUE * np.abs(values).max()
            self.whitenings.append(vectors[:, kept] / np.sqrt(values[kept]))

    def tiles(self, rows: np.ndarray) -> Iterator[Array]:
        """For each kernel, its values as landmarks × these rows."""
        samples = self.variable.rows(rows)
        for points in self.points:
            checkpoint()
            yield points.tile(points.like(samples))

    def of_rows(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each kernel, rows × features."""
        return [host(tile.T @ whitening) for tile, whitening in zip(self.tiles(rows), self.whitenings, strict=True)]

    def of_groups(self, groups: np.ndarray) -> list[np.ndarray]:
        """For each kernel, groups × the means of their features. `groups` has a row of row numbers for each."""
        means = [host(tile.reshape(-1, *groups.shape).mean(axis=2)) for tile in self.tiles(groups.ravel())]
        return [mean.T @ whitening for mean, whitening in zip(means, self.whitenings, strict=True)]
