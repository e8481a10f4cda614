"""Whole rows under some kernels: the discrepancy between two tables, and the rows that show it best."""

from __future__ import annotations

import numpy as np

from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map
from mercer.stats.discrepancy import LANDMARKS, Groups
from mercer.stats.landmarks import SLAB_ROWS, LandmarkFeatures
from mercer.stats.pvalues import standardised
from mercer.stats.variables import Variable


class JointTest:
    """The discrepancies of a variable's kernels, for the divisions of some groups of its rows."""

    def __init__(self, variable: Variable, groups: Groups, rng: np.random.Generator) -> None:
        self.groups, self.landmarks = groups, LandmarkFeatures(variable, LANDMARKS, rng)
        self.features = groups.features(self.landmarks)
        self.statistics = np.array([groups.discrepancies(features) for features in self.features])

    def typical_rows(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Those of the first table, and of the second, that lie where their own table most outweighs the other.

        That is measured by the *witness function* of the kernel that shows the difference most clearly: a row's mean
        kernel value with the second table, less that with the first.
        """
        clearest, n_first = standardised(self.statistics)[:, 0].argmax(), self.groups.n_first
        features, points = self.features[clearest], self.landmarks.points[clearest]
        change = features[n_first:].mean(axis=0) - features[:n_first].mean(axis=0)
        witness = points.weighted_sums((self.landmarks.whitenings[clearest] @ change)[None])

        def highest(rows: np.ndarray, sign: int) -> np.ndarray:
            def of_slab(slab: slice) -> np.ndarray:
                return witness(points.like(self.landmarks.variable.rows(rows[slab])))[0]

            values = sign * np.concatenate(parallel_map(of_slab, spans(len(rows), SLAB_ROWS)))
            return rows[np.argsort(-values, kind="stable")[:count]]

        first, second = np.split(self.groups.rows, [n_first])
        return highest(first.ravel(), -1), highest(second.ravel(), 1)
