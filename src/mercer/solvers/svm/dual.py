"""The one quadratic programme behind all five SVMs.

    minimise ½ β'Kβ + q'β   for lo ≤ β ≤ hi,   each group's sum held where it starts.

The label's sign is folded into β, and the gradient is Kβ + q. At the optimum each group has a *threshold* b, the
multiplier of its sum: the *reduced gradient* Kβ + q + b is at least 0 where a variable can rise, and at most 0 where
it can fall. The *KKT violation* is the most by which the gradient of one that can fall exceeds that of one that can
rise, which is LIBSVM's stopping measure (Chang and Lin, "LIBSVM: A Library for Support Vector Machines", 2011).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from mercer.gram.base import Gram
from mercer.runtime.compiled import loop

_AT_BOUND = 1e-10  # of a variable's own size: rounding must not make it count as free
_SUM_ROUNDING = 1e-13  # of the terms' sizes: a sum that is off by no more than this is right


def target_violation(tol: float, margin: float, least_margin: float) -> float:
    """The violation to stop at, for a model that will be divided by its margin. It is compiled too."""
    return tol * margin if margin > least_margin else least_margin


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
    unit: float = 1.0
    """The scale of the decision values, where that is below 1. The tolerance is relative to it."""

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

    @property
    def problem_edges(self) -> np.ndarray:
        """Where each problem begins, and the last one ends."""
        return self.edges[:: self.n_groups]

    @cached_property
    def problem_sizes(self) -> np.ndarray:
        """The number of variables in each problem."""
        return self.problem_edges[1:] - self.problem_edges[:-1]

    def span(self, problem: int) -> slice:
        return slice(self.problem_edges[problem], self.problem_edges[problem + 1])

    def problem(self, number: int) -> Dual:
        span, first = self.span(number), number * self.n_groups
        return self._part(span, self.edges[first : first + self.n_groups + 1] - span.start, self.start[span])

    def restricted(self, variables: np.ndarray, beta: np.ndarray) -> Dual:
        """A single problem over some of its variables, in ascending order, with the others held at `beta`."""
        return self._part(variables, np.searchsorted(variables, self.edges), beta[variables])

    def _part(self, index: slice | np.ndarray, edges: np.ndarray, start: np.ndarray) -> Dual:
        arrays = self.rows[index], self.q[index], self.lo[index], self.hi[index]
        return Dual(*arrays, start, edges, self.n_groups, self.least_margin, self.unit)

    def compacted(self) -> tuple[np.ndarray, Dual]:
        """The Gram rows in use, and the same problem over those alone."""
        rows, positions = distinct(self.rows)
        return rows, replace(self, rows=positions)

    def by_group(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        return operation.reduceat(values, self.edges[:-1])

    def by_problem(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        return operation.reduceat(values, self.problem_edges[:-1])

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat a value for each group, or for each problem, over its variables."""
        values = values.ravel()
        per_group = values if len(values) == len(self.group_sizes) else values.repeat(self.n_groups)
        return per_group.repeat(self.group_sizes)

    def free(self, beta: np.ndarray) -> np.ndarray:
        return (beta > self.lo) & (beta < self.hi)

    def movable(
        self, beta: np.ndarray, reduced: np.ndarray, reach: np.ndarray | float, among: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """A mask of the variables `among` that would move if their `reduced` gradient shifted by `reach`."""
        rises, falls = beta[among] < self.hi[among], beta[among] > self.lo[among]
        return (rises & (reduced <= reach)) | (falls & (reduced >= -reach))

    def product(self, gram: Gram, beta: np.ndarray, variables: np.ndarray | None = None) -> np.ndarray:
        """Kβ for each variable, or for some of them."""
        used, targets = (beta != 0).nonzero()[0], self.rows if variables is None else self.rows[variables]
        if not len(used) or not len(targets):
            return np.zeros(len(targets))
        if variables is None:
            return gram.dot(self.rows[used], beta[used])[targets]
        rows, positions = distinct(targets)
        return gram.dot_rows(rows, self.rows[used], beta[used])[positions]

    def filled(self, totals: np.ndarray) -> Dual:
        """Start with each group's sum at its total, by filling its variables to their bounds in order."""
        beta = self.start.copy()
        for span, need in self._needs(beta, totals):
            beta[span] = _moved(beta[span], (self.hi if need > 0 else self.lo)[span], need)
        return replace(self, start=beta)

    def started_near(self, guess: np.ndarray) -> Dual:
        """Start from a feasible point near `guess`, which may have solved a different problem."""
        totals = self.by_group(np.add, self.start)
        stretched = np.clip(guess * (1 + _SUM_ROUNDING), self.lo, self.hi)
        beta = np.where((stretched == self.lo) | (stretched == self.hi), stretched, guess)
        for span, need in self._needs(beta, totals):
            # Emptying the largest of the wrong sign disturbs the fewest, and brings in no new support vectors.
            part = beta[span]
            culprits = np.flatnonzero(part * need < 0)
            culprits = culprits[np.argsort(-np.abs(part[culprits]), kind="stable")]
            part[culprits] = _moved(part[culprits], np.zeros(len(culprits)), need)
        return replace(self, start=beta).filled(totals)

    def _needs(self, beta: np.ndarray, totals: np.ndarray) -> list[tuple[slice, float]]:
        """The groups whose sum is off by more than rounding, and what each lacks."""
        needs = totals - self.by_group(np.add, beta)
        off = np.flatnonzero(np.abs(needs) > _SUM_ROUNDING * self.by_group(np.add, np.abs(beta)))
        return [(slice(self.edges[group], self.edges[group + 1]), needs[group]) for group in off]


def _moved(values: np.ndarray, goals: np.ndarray, need: float) -> np.ndarray:
    """`values` taken to their goals, one after another, until their sum has changed by `need`."""
    reached = np.cumsum(np.abs(goals - values))
    full = int(np.searchsorted(reached, abs(need) * (1 + _SUM_ROUNDING), side="right"))
    values = np.concatenate([goals[:full], values[full:]])
    left = abs(need) - (reached[full - 1] if full else 0)
    if full < len(values) and left > _SUM_ROUNDING * abs(need):
        values[full] += np.copysign(left, need)
    return values


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """np.unique(rows, return_inverse=True) without the sort."""
    present = np.zeros(rows.max() + 1, np.bool_)
    present[rows] = True
    used, positions = present.nonzero()[0], np.empty(len(present), np.int64)
    positions[used] = np.arange(len(used))
    return used, positions[rows]


class Stop(IntEnum):
    """Why the work on a problem ended."""

    CONVERGED = 0
    STEP_LIMIT = 1
    ROUNDING = 2
    NO_MARGIN = 3
    """The margin is below the least that counts, or after many steps still smaller than the violation."""


@dataclass(frozen=True)
class Solution:
    dual: Dual
    beta: np.ndarray
    gradient: np.ndarray
    steps: np.ndarray
    """For each problem."""
    stops: np.ndarray
    """A `Stop` for each problem."""
    errors: np.ndarray
    """For each problem, how far rounding may have moved the entries of the gradient that decide its violation."""

    def refreshed(self) -> Solution:
        """Return a solution on the same arrays that finds its thresholds anew, as it must once those have changed."""
        return Solution(self.dual, self.beta, self.gradient, self.steps, self.stops, self.errors)

    def problem(self, number: int) -> Solution:
        """Return one problem's solution. Its arrays are views of these."""
        span, own = self.dual.span(number), slice(number, number + 1)
        reports = self.steps[own], self.stops[own], self.errors[own]
        return Solution(self.dual.problem(number), self.beta[span], self.gradient[span], *reports)

    @cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Which variables are free; the least and the greatest threshold that each group allows; and its threshold."""
        dual = self.dual
        free, ends = np.empty(len(self.beta), np.bool_), np.empty((3, len(dual.edges) - 1))
        _find_ends(self.beta, self.gradient, dual.lo, dual.hi, dual.edges, free, ends)
        return free, ends[0], ends[1], ends[2]

    @property
    def values(self) -> np.ndarray:
        """Kβ"""
        return self.gradient - self.dual.q

    def guess_for(self, dual: Dual) -> np.ndarray:
        """β as a guess for `dual`, the same problems with other penalties: what was on a bound stays on it.

        The free variables grow far less than C does, and stay as they are unless the groups' sums grow with it.
        """
        old, new = self.dual.hi - self.dual.lo, dual.hi - dual.lo
        if np.isinf(old[0]) or np.isinf(new[0]):
            return self.beta
        growth = new[0] / old[0] if dual.start.any() else 1.0
        return np.where(np.abs(self.beta) == old, np.copysign(new, self.beta), growth * self.beta)

    @property
    def free(self) -> np.ndarray:
        return self._ends[0]

    @property
    def violations(self) -> np.ndarray:
        """For each problem, the most that it may truly be. A violation is a difference, so the error counts twice."""
        _, least, most, _ = self._ends
        return np.maximum((least - most).reshape(-1, self.dual.n_groups).max(axis=1) + 2 * self.errors, 0)

    @property
    def thresholds(self) -> np.ndarray:
        """Problems × groups: minus the free variables' mean gradient or, with none, the middle of what is allowed."""
        return self._ends[3].reshape(-1, self.dual.n_groups)

    @property
    def margins(self) -> np.ndarray:
        """For each problem with two groups, half the distance between their thresholds."""
        return (self.thresholds[:, 1] - self.thresholds[:, 0]) / 2

    def targets(self, tol: float) -> np.ndarray:
        """For each problem, the violation that `tol` allows."""
        if not self.dual.least_margin:
            return np.full(self.dual.n_problems, float(tol))
        return np.array([target_violation(tol, margin, self.dual.least_margin) for margin in self.margins.tolist()])

    def meets(self, tol: float) -> np.ndarray:
        """Tell for each problem whether its true violation is within what `tol` allows."""
        return self.violations <= self.targets(tol)


@loop
def _find_ends(
    beta: np.ndarray,
    gradient: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    edges: np.ndarray,
    free: np.ndarray,
    ends: np.ndarray,
) -> None:
    for group in range(len(edges) - 1):
        start, stop = np.uint64(edges[group]), np.uint64(edges[group + 1])
        largest, low, high, total, count = 0.0, np.inf, -np.inf, 0.0, 0
        for t in range(start, stop):
            largest = abs(beta[t]) if abs(beta[t]) > largest else largest
        for t in range(start, stop):
            near = _AT_BOUND * (hi[t] - lo[t] if hi[t] - lo[t] < largest else largest)
            rises, falls = hi[t] - beta[t] > near, beta[t] - lo[t] > near
            rising, falling = gradient[t] if rises else np.inf, gradient[t] if falls else -np.inf
            low, high = rising if rising < low else low, falling if falling > high else high
            free[t] = rises & falls
            total, count = total + (gradient[t] if free[t] else 0.0), count + free[t]
        middle = high if low == np.inf else low if high == -np.inf else (low + high) / 2
        ends[0, group], ends[1, group], ends[2, group] = -low, -high, -(total / count if count else middle)
