"""The rounds of `smo` for a Gram matrix on a device, for many problems at once.

The gradient stays there. Each round selects all working sets and computes their blocks there, takes the steps within
them on the host, which is far quicker at one small step after another, and updates all gradients in one product.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mercer.arrays import Array, host, placed, smallest
from mercer.gram.base import Gram, Held
from mercer.runtime.threads import checkpoint
from mercer.solvers.svm import smo
from mercer.solvers.svm.dual import Dual, distinct
from mercer.solvers.svm.selection import kkt_violation

_BLOCK_VALUES, _SET_RANGE = 1 << 24, (64, 2048)  # that go to the host in a round; the variables of one working set
_SET_GAIN = 0.1  # of its violation, to which a working set is solved
_JOINT_ROWS = 4096  # of one tile, from which the blocks of several problems are picked
_BATCH_VALUES = 1 << 24  # problems × rows that are worked on together
_UNEVEN = 4  # the largest problem of a batch over the smallest, which is padded to it


class _Tables(NamedTuple):
    """On the device, with a row for each group of variables. It is padded with ones that cannot move."""

    gradient: Array
    beta: Array
    lo: Array
    hi: Array
    rows: Array
    """Of the Gram matrix."""
    recent: Array
    """Those that were new in the last working set."""


class DeviceRounds:
    def __init__(self, gram: Gram, dual: Dual) -> None:
        self.gram, self.dual = gram, dual

    def run(
        self,
        beta: np.ndarray,
        gradient: np.ndarray,
        origin: np.ndarray,
        steps: np.ndarray,
        tol: float,
        floor: float,
        max_steps: int,
        max_rounds: int = smo.ENDLESS,
        among: np.ndarray | None = None,
    ) -> None:
        """As `smo.Rounds.run`."""
        for problems in self._batches(among):
            batch = _Batch(self.gram, self.dual, problems, beta, gradient)
            own = batch.variables[batch.real]
            groups, places = np.nonzero(batch.real & (beta != origin)[batch.variables])
            batch.update(groups, places, beta - origin)
            for _ in range(max_rounds):
                checkpoint()
                if not batch.take_round(steps, tol, floor, max_steps):
                    break
            gradient[own], origin[own] = host(batch.tables.gradient)[batch.real], beta[own]

    def _batches(self, among: np.ndarray | None) -> Iterator[np.ndarray]:
        sizes = self.dual.problem_sizes
        left = np.argsort(-sizes, kind="stable")
        left = left if among is None else left[among[left]]
        while len(left):
            count = int(np.count_nonzero(_UNEVEN * sizes[left] >= sizes[left[0]]))
            batch, left = np.split(left, [min(count, _BATCH_VALUES // self.gram.n + 1)])
            yield batch


class _Batch:
    """It changes `beta` in place, and keeps a copy of it on the device."""

    def __init__(self, gram: Gram, dual: Dual, problems: np.ndarray, beta: np.ndarray, gradient: np.ndarray) -> None:
        self.gram, self.dual, self.problems, self.beta = gram, dual, problems, beta
        groups = (dual.n_groups * problems[:, None] + np.arange(dual.n_groups)).ravel()
        places = np.arange(dual.group_sizes[groups].max())
        self.real = places < dual.group_sizes[groups, None]
        self.variables = dual.edges[groups, None] + places * self.real
        numbers = np.array([values[self.variables] * 1.0 for values in (gradient, beta, dual.lo, dual.hi)])
        numbers[:, ~self.real] = 0
        tables = *numbers, dual.rows[self.variables], np.zeros_like(self.real)
        self.tables = _Tables._make(placed(table, gram.device) for table in tables)
        self.owners = placed(np.arange(len(groups))[:, None] // dual.n_groups, gram.device)
        self.groups = placed(np.arange(len(groups))[:, None], gram.device)
        self.open = np.ones(len(problems), bool)

    def take_round(self, steps: np.ndarray, tol: float, floor: float, max_steps: int) -> bool:
        """Whether any problem has moved."""
        n_groups, width = self.dual.n_groups, self.real.shape[1]
        size = min(int(np.clip((_BLOCK_VALUES / self.open.sum()) ** 0.5, *_SET_RANGE)) // n_groups, width)
        places, gradient = self._select(size)
        groups = np.arange(len(places))[:, None].repeat(size, axis=1)
        variables, real = self.variables[groups, places], self.real[groups, places]
        # One row for each problem. A set has its steepest variables, and so its whole violation.
        state = [
            gradient,
            *(np.where(real, values[variables], 0) for values in (self.beta, self.dual.lo, self.dual.hi)),
        ]
        state = [values.reshape(len(self.problems), -1) for values in state]
        aims = np.zeros(len(self.problems))
        for p in np.flatnonzero(self.open):
            violation, target = kkt_violation(*(values[p] for values in state), size, tol, self.dual.least_margin)[:2]
            self.open[p] = violation > max(target, floor) and steps[self.problems[p]] < max_steps
            aims[p] = max(smo.OVERSHOOT * max(target, floor), _SET_GAIN * violation)
        if not self.open.any():
            return False
        gradient, before, lo, hi = (values[self.open].ravel() for values in state)
        groups, places, variables = (each[self.open.repeat(n_groups)].ravel() for each in (groups, places, variables))
        edges, after = size * np.arange(len(before) // size + 1), before.copy()
        sets = Dual(self.dual.rows[variables], gradient, lo, hi, before, edges, n_groups, self.dual.least_margin)
        counts = steps[working := self.problems[self.open]]
        smo.Rounds(self._blocks(sets), sets).run(
            after, gradient, before.copy(), counts, 0.0, aims[self.open], max_steps
        )
        self.open[self.open], steps[working] = counts > steps[working], counts
        moved, change = after != before, np.zeros(len(self.beta))
        self.beta[variables[moved]], change[variables[moved]] = after[moved], (after - before)[moved]
        self.update(groups[moved], places[moved], change)
        return bool(self.open.any())

    def _select(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The places of each group's set, and their gradient. Up to half are free variables that stay."""
        gradient, beta, lo, hi, _, recent = self.tables
        rises, falls = beta < hi, beta > lo
        kept = rises & falls
        kept &= recent | (kept.sum(axis=1)[:, None] <= size // 2)
        kept &= kept.cumsum(axis=1) < size // 2
        order, claims = placed(np.arange(size, dtype=np.float64), self.gram.device), np.where(kept, -1.0, size)
        for steepness in np.where(rises, gradient, np.inf), np.where(falls, -gradient, np.inf):
            steepest = self.groups, smallest(steepness, size)
            claims[steepest] = np.minimum(claims[steepest], order)
        chosen = self.groups, smallest(claims, size)
        recent[...] = False
        recent[chosen] = ~kept[chosen]
        places, gradient = np.split(host(np.vstack([chosen[1], gradient[chosen]])), 2)
        return places.astype(np.int64), gradient

    def _blocks(self, sets: Dual) -> Held:
        """Side by side: a variable's row is its place in its set."""
        size, blocks = len(sets.rows) // sets.n_problems, []
        for together in np.array_split(sets.rows.reshape(-1, size), -(-len(sets.rows) // _JOINT_ROWS)):
            rows, places = distinct(together.ravel())
            places = placed(places.reshape(-1, size), self.gram.device)
            blocks.append(self.gram.tile(rows)[places.T[:, :, None], places].reshape(size, -1))
        columns = np.arange(len(sets.rows))
        return Held(host(np.hstack(blocks)), columns % size, columns)

    def update(self, groups: np.ndarray, places: np.ndarray, change: np.ndarray) -> None:
        """For the variables at these places, which have moved by their entries of `change`."""
        if not len(groups):
            return
        variables = self.variables[groups, places]
        self.tables.beta.flat[groups * self.real.shape[1] + places] = self.beta[variables]
        rows, positions = distinct(self.dual.rows[variables])
        shape = len(rows), len(self.problems)
        coef = sparse.coo_array((change[variables], (positions, groups // self.dual.n_groups)), shape)
        gradient = self.tables.gradient
        gradient += self.gram.dot(rows, placed(coef, self.gram.device))[self.tables.rows, self.owners]
