"""The outer loop for one problem: solve a small block, update every pull, and set aside what has settled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mercer.gram.base import Gram
from mercer.gram.threads import checkpoint
from mercer.solvers import active_set, smo
from mercer.solvers.dual import Dual, Stop, distinct
from mercer.solvers.working_set import choose, near_threshold

EPSILON = float(np.finfo(np.float64).eps)
_BLOCK_GAIN = 0.2  # a block is solved to this share of the violation it starts with
_SHRUNK_GAIN = 0.02  # and the variables left after shrinking, to this share
_REACH = 0.3
_KEEP = 0.5
_SIZE = 256
_PATIENCE = 40  # SMO steps for each variable of a block, before it counts as crawling
_IDLE_ROUNDS = 30


@dataclass(frozen=True)
class Settings:
    tol: float
    max_steps: int | None = None
    """For each problem. None stands for a limit that only a hopeless problem meets."""
    shrinking: bool = True
    progress: Callable[[int, float], None] | None = None
    """Called after each round with the steps so far and the violation."""


class Descent:
    """The state that lasts over all rounds and levels of shrinking."""

    def __init__(self, settings: Settings, n_variables: int, steps: int = 0) -> None:
        self.settings, self.steps, self.n_variables = settings, steps, n_variables
        self.max_steps = max(10_000_000, 200 * n_variables) if settings.max_steps is None else settings.max_steps
        self.crawling = False
        """Set once SMO has proved too slow. From then on, blocks need float64 and get Newton steps."""
        self.stop = Stop.CONVERGED
        self.gain = 0.0

    def run(self, gram: Gram, dual: Dual, beta: np.ndarray, pull: np.ndarray, tol: float, floor: float = 0) -> None:
        """Improve `beta` and `pull` in place, until the violation is within `tol` or at most `floor`."""
        kept = previous = np.empty(0, np.int64)
        least, idle, rounds = np.inf, 0, 0
        while True:
            checkpoint()
            violation, target, first, second = smo.survey(
                pull, beta, dual.lo, dual.hi, dual.split, tol, dual.least_margin
            )
            target = max(target, floor)
            if self.settings.progress:
                self.settings.progress(self.steps, violation)
            if violation <= target or self.stop or (self.crawling and gram.dtype != np.float64):
                return
            if self.steps >= self.max_steps or idle > _IDLE_ROUNDS:
                self.stop = Stop.ROUNDING if idle > _IDLE_ROUNDS else Stop.STEP_LIMIT
                return
            size, gain = self._block_size(gram), self.gain
            rounds += 1
            if self.settings.shrinking and rounds % 3 == 0 and len(beta) > 3 * size:
                active = near_threshold(dual, beta, pull, (first, second), _REACH * violation)
                if np.count_nonzero(active) < _KEEP * len(beta):
                    self._run_shrunk(gram, dual, beta, pull, active, max(target, _SHRUNK_GAIN * violation))
                    continue
            if self.crawling:
                kept, size = self._all_free(gram, dual, beta, kept)
            chosen = choose(dual, beta, pull, kept, size)
            whole = len(chosen) == len(beta)
            aim = max(0.95 * target, violation * (1e-3 if whole or self.crawling else _BLOCK_GAIN))
            free = self._improve(gram, dual, beta, pull, chosen, aim)
            # Free variables that stay together stop undoing each other's steps. The newest have first claim.
            kept = free if 2 * len(free) <= size else np.setdiff1d(free, previous, assume_unique=True)[: size // 2]
            previous = kept
            idle = 0 if violation < 0.99 * least or self.gain - gain > 1e-10 * gain else idle + 1
            least = min(least, violation)
            if rounds % 8 == 0 and self.steps > _PATIENCE * self.n_variables:
                # Newton steps cost about the cube of the number of free variables, in nanoseconds.
                self.crawling |= self.steps > np.count_nonzero((beta > dual.lo) & (beta < dual.hi)) ** 3 / 1000

    def _block_size(self, gram: Gram) -> int:
        return _SIZE if gram.n < 8000 else 2 * _SIZE

    def _all_free(self, gram: Gram, dual: Dual, beta: np.ndarray, recent: np.ndarray) -> tuple[np.ndarray, int]:
        """As many of the free variables as a block has room for, and the size of that block."""
        fresh = self._block_size(gram)
        room = max(min(smo.MAX_VARIABLES, int(np.sqrt(gram.budget / 40))) - fresh, fresh)
        free = np.flatnonzero((beta > dual.lo) & (beta < dual.hi))
        if len(free) > room:
            free = np.random.default_rng(self.steps).choice(free, room, replace=False)
        return free, min(len(free) + max(fresh, len(free) // 2), room + fresh)

    def _improve(
        self, gram: Gram, dual: Dual, beta: np.ndarray, pull: np.ndarray, chosen: np.ndarray, aim: float
    ) -> np.ndarray:
        """Solve the block of the chosen variables, and return those of them that end up free."""
        rows, before, lo, hi, old_pull = dual.rows[chosen], beta[chosen], dual.lo[chosen], dual.hi[chosen], pull[chosen]
        K, after, size = gram.block(rows), before.copy(), len(chosen)
        block = K, old_pull.copy(), after, lo, hi, int(chosen.searchsorted(dual.split)), aim
        if self.crawling:
            self.steps += active_set.descend(*block, min(20 * size, self.max_steps - self.steps))
        patience = _PATIENCE * min(size, 1000)
        steps = smo.descend(*block, min(patience, self.max_steps - self.steps), np.empty((6, max(size, 2)), K.dtype))
        self.steps += steps
        self.crawling |= steps == patience
        moved = (after != before).nonzero()[0]
        change = (after - before)[moved]
        beta[chosen] = after
        if len(moved):
            pull -= gram.dot(rows[moved], change)[dual.rows]
            self.gain += abs(change @ (old_pull[moved] + pull[chosen[moved]])) / 2
        return chosen[(after > lo) & (after < hi)]

    def _run_shrunk(
        self, gram: Gram, dual: Dual, beta: np.ndarray, pull: np.ndarray, active: np.ndarray, floor: float
    ) -> None:
        """Work on the active variables alone, then bring the pulls of the rest up to date in one product."""
        inside, outside = active.nonzero()[0], (~active).nonzero()[0]
        rows, part = dual.restricted(inside, beta).compacted()
        part_beta, part_pull = part.start.copy(), pull[inside]
        self.run(gram.subset(rows), part, part_beta, part_pull, 0.0, 0.98 * floor)
        moved = (part_beta != part.start).nonzero()[0]
        beta[inside], pull[inside] = part_beta, part_pull
        if len(moved):
            rest, positions = distinct(dual.rows[outside])
            change = (part_beta - part.start)[moved]
            pull[outside] -= gram.dot_rows(rest, dual.rows[inside[moved]], change)[positions]
