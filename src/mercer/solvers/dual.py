"""The one quadratic programme behind all five SVMs.

    minimise ½ β'Kβ + q'β   for lo ≤ β ≤ hi,   each group's sum held where it starts.

The label's sign is folded into β. A variable's *pull* is −(Kβ + q), the rate at which raising it lowers the
objective. At the optimum each group has a threshold: no variable that can rise pulls above it, and none that can
fall pulls below it. The *violation* is the most by which those two overlap, which is LIBSVM's stopping measure
(Chang and Lin, "LIBSVM: A Library for Support Vector Machines", 2011).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

_AT_BOUND = 1e-10  # of a variable's own size: rounding must not make it count as free


@dataclass(frozen=True)
class Dual:
    """One or more problems laid end to end, such as a classifier's pairs. Arrays have one entry per variable."""

    rows: np.ndarray
    """The row of the Gram matrix that each variable belongs to."""
    q: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    start: np.ndarray
    """A feasible β."""
    edges: np.ndarray
    """Where each group begins, and the last one ends."""
    n_groups: int = 1
    """In each problem: 1 or 2."""
    least_margin: float = 0.0
    """If not 0, the model will be divided by its margin, half the distance between the two thresholds. The
    tolerance is then relative to that margin, and a margin below this one counts as none."""

    @property
    def n_problems(self) -> int:
        return (len(self.edges) - 1) // self.n_groups

    @property
    def split(self) -> int:
        """In a single problem, where the first group ends."""
        return int(self.edges[1])

    @cached_property
    def group_sizes(self) -> np.ndarray:
        return self.edges[1:] - self.edges[:-1]

    def span(self, problem: int) -> slice:
        return slice(self.edges[problem * self.n_groups], self.edges[(problem + 1) * self.n_groups])

    def problem(self, number: int) -> Dual:
        span, first = self.span(number), number * self.n_groups
        return self._part(span, self.edges[first : first + self.n_groups + 1] - span.start, self.start[span])

    def restricted(self, variables: np.ndarray, beta: np.ndarray) -> Dual:
        """A single problem over some of its variables, in ascending order, with the others held at `beta`."""
        return self._part(variables, np.searchsorted(variables, self.edges), beta[variables])

    def _part(self, index: slice | np.ndarray, edges: np.ndarray, start: np.ndarray) -> Dual:
        arrays = self.rows[index], self.q[index], self.lo[index], self.hi[index]
        return Dual(*arrays, start, edges, self.n_groups, self.least_margin)

    def compacted(self) -> tuple[np.ndarray, Dual]:
        """The Gram rows in use, and the same problem over those alone."""
        rows, positions = distinct(self.rows)
        return rows, replace(self, rows=positions)

    def by_group(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        return operation.reduceat(values, self.edges[:-1])

    def by_problem(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        return operation.reduceat(values, self.edges[: -1 : self.n_groups])

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat a value for each group, or for each problem, over its variables."""
        values = values.ravel()
        per_group = values if len(values) == len(self.group_sizes) else values.repeat(self.n_groups)
        return per_group.repeat(self.group_sizes)

    def filled(self, totals: np.ndarray) -> Dual:
        """Start with each group's sum at its total, by filling its variables to their bounds in order."""
        return replace(self, start=self._topped_up(self.start, totals))

    def started_near(self, guess: np.ndarray) -> Dual:
        """Start from a feasible point near `guess`, which may have solved a different problem."""
        totals = self.by_group(np.add, self.start)
        beta = np.clip(guess, self.lo, self.hi)
        excess = self.by_group(np.add, beta) - totals
        excess[np.abs(excess) <= 1e-13 * self.by_group(np.add, np.abs(beta))] = 0
        # Shrinking those of the excess's sign brings in no new support vectors.
        culprits = np.where(beta * self.spread(excess) > 0, beta, 0.0)
        mass = self.by_group(np.add, culprits)
        share = np.divide(excess, mass, out=np.zeros_like(mass), where=mass != 0)
        beta -= culprits * self.spread(np.minimum(share, 1))
        return replace(self, start=self._topped_up(beta, totals))

    def _topped_up(self, beta: np.ndarray, totals: np.ndarray) -> np.ndarray:
        beta = beta.copy()
        needs = totals - self.by_group(np.add, beta)
        for group in np.flatnonzero(np.abs(needs) > 1e-13 * self.by_group(np.add, np.abs(beta))):
            span, need = slice(self.edges[group], self.edges[group + 1]), abs(needs[group])
            bounds = (self.hi if needs[group] > 0 else self.lo)[span]
            reached = np.cumsum(np.abs(bounds - beta[span]))
            full = int(np.searchsorted(reached, need * (1 + 1e-13), side="right"))
            beta[span][:full] = bounds[:full]
            left = need - (reached[full - 1] if full else 0)
            if full < len(bounds) and left > 1e-13 * need:
                beta[span][full] += np.copysign(left, needs[group])
        return beta


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """np.unique(rows, return_inverse=True) without the sort."""
    positions = np.zeros(rows.max() + 1, np.int64)
    positions[rows] = 1
    used = positions.nonzero()[0]
    positions[used] = np.arange(len(used))
    return used, positions[rows]


class Stop(IntEnum):
    """Why the work on a problem ended."""

    CONVERGED = 0
    STEP_LIMIT = 1
    ROUNDING = 2


@dataclass(frozen=True)
class Solution:
    dual: Dual
    beta: np.ndarray
    pull: np.ndarray
    steps: np.ndarray
    """For each problem."""
    stops: np.ndarray
    """A `Stop` for each problem."""

    @cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which variables are free; and in each group, the highest pull that can rise and the lowest that can fall."""
        dual, beta = self.dual, self.beta
        size = np.abs(beta)
        near = _AT_BOUND * np.minimum(dual.hi - dual.lo, dual.spread(dual.by_group(np.maximum, size)))
        rises, falls = dual.hi - beta > near, beta - dual.lo > near
        top = dual.by_group(np.maximum, np.where(rises, self.pull, -np.inf))
        return rises & falls, top, dual.by_group(np.minimum, np.where(falls, self.pull, np.inf))

    @property
    def free(self) -> np.ndarray:
        return self._ends[0]

    @property
    def violations(self) -> np.ndarray:
        """For each problem."""
        _, top, bottom = self._ends
        return np.maximum(top - bottom, 0).reshape(-1, self.dual.n_groups).max(axis=1)

    @cached_property
    def thresholds(self) -> np.ndarray:
        """Problems × groups: the mean pull of the free variables or, with none, the middle of the valid interval."""
        free, top, bottom = self._ends
        counts = self.dual.by_group(np.add, free.astype(np.float64))
        thresholds = self.dual.by_group(np.add, self.pull * free) / np.maximum(counts, 1)
        if not counts.all():
            middle = (np.where(np.isinf(top), bottom, top) + np.where(np.isinf(bottom), top, bottom)) / 2
            thresholds = np.where(counts > 0, thresholds, middle)
        return thresholds.reshape(-1, self.dual.n_groups)
