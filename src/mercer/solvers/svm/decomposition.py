"""The outer loop for one problem: solve a block, update every pull, and set aside what has settled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mercer.gram.base import Gram, Held
from mercer.runtime.threads import checkpoint
from mercer.solvers.svm import active_set, smo
from mercer.solvers.svm.dual import Dual, Stop

# Each level is solved to a share of the violation that it starts with.
_BLOCK_GAIN, _HELD_GAIN, _SHRUNK_GAIN = 0.25, 0.2, 0.04
_SIZE = 512  # fresh variables in a block
_ROWS_PER_FRESH = 14  # with a cache: rows are cheaper in batches, but too dear to compute on a poor guess
_MOST_KEPT = 1024  # free variables carried over to the next block
_SHRINK_EVERY = 3  # rounds
_REACH = 0.3  # of the violation: rows farther than this from their threshold may leave the cache
_PATIENCE = 40_000  # SMO steps in one go, before Newton steps are considered
_MOST_NEWTON = 2048  # free variables in a block
_IDLE_ROUNDS = 30


@dataclass(frozen=True)
class Settings:
    tol: float
    max_steps: int | None = None
    """For each problem. None stands for a limit that only a hopeless problem meets."""
    shrinking: bool = True
    progress: Callable[[int, float], None] | None = None
    """Called after each round with the steps so far and the violation."""
    thorough: bool = True
    """Whether to measure rounding even where it is unlikely to matter. A fit that is only scored does without."""


def _unsettled(dual: Dual, beta: np.ndarray, pull: np.ndarray, centres: Sequence[float]) -> np.ndarray:
    """A mask of the violators, and of the variables that are no farther from violating than most of those are."""
    free, excess = dual.free(beta), pull.copy()
    for span, centre in zip((slice(dual.split), slice(dual.split, None)), centres, strict=True):
        own = pull[span][free[span]]
        excess[span] -= _quantile(own, 0.5) if len(own) else centre
    rises, falls = beta < dual.hi, beta > dual.lo
    reach = _quantile(np.abs(excess[(rises & (excess >= 0)) | (falls & (excess <= 0))]), 0.9)
    return (rises & (excess >= -reach)) | (falls & (excess <= reach))


def _quantile(values: np.ndarray, share: float) -> float:
    """NumPy's own takes longer to start than this takes to finish. `values` are reordered."""
    values.partition(place := int(share * len(values)))
    return values[place]


class Descent:
    """The state that lasts over all rounds and levels of shrinking."""

    def __init__(self, settings: Settings, n_variables: int, steps: int = 0) -> None:
        self.settings, self.steps = settings, steps
        self.max_steps = max(10_000_000, 200 * n_variables) if settings.max_steps is None else settings.max_steps
        self.margin_due = 300_000 + 100 * n_variables
        """Steps by which SMO must have found a margin. Beyond the reach of Newton steps, one so narrow takes hours."""
        self.least_steps = _PATIENCE // 2
        """Before Newton steps may begin."""
        self.crawling = False
        """Set once SMO has proved too slow. From then on, blocks need float64 and get Newton steps."""
        self.stop = Stop.CONVERGED
        self.gain = 0.0
        """How far the objective has fallen. Rounds that add next to nothing to this are idle."""

    def run(self, gram: Gram, dual: Dual, beta: np.ndarray, pull: np.ndarray, tol: float, floor: float = 0) -> None:
        """Improve `beta` and `pull` in place, until the violation is within `tol` or at most `floor`."""
        marks = np.zeros(len(beta), np.int8)
        least, idle, rounds = np.inf, 0, 0
        while True:
            checkpoint()
            violation, target, *centres = smo.survey(pull, beta, dual.lo, dual.hi, dual.split, tol, dual.least_margin)
            target = max(target, floor)
            if self.settings.progress:
                self.settings.progress(self.steps, violation)
            if not violation > target or self.stop or (self.crawling and gram.dtype != np.float64):
                return
            if self.steps >= self.max_steps or idle > _IDLE_ROUNDS:
                self.stop = Stop.ROUNDING if idle > _IDLE_ROUNDS else Stop.STEP_LIMIT
                return
            if dual.least_margin and self.steps > self.margin_due and centres[1] - centres[0] < 2 * violation:
                if np.count_nonzero(dual.free(beta)) > _MOST_NEWTON * 3 / 4:
                    self.stop = Stop.NO_MARGIN
                    return
                if not self.crawling:
                    self.crawling = True
                    continue
            held, gain = None if self.crawling else gram.held(dual.rows), self.gain
            complete = held is not None and held.slots.min() >= 0
            cached = held is not None and not complete
            may_shrink = self.settings.shrinking and rounds % _SHRINK_EVERY == 0 and len(beta) > 2 * _SIZE
            rounds += 1
            if may_shrink and not cached and beta.any():
                active = _unsettled(dual, beta, pull, centres)
                if 2 * np.count_nonzero(active) < len(beta):
                    self.run_part(gram, dual, beta, pull, beta.copy(), active, max(target, _SHRUNK_GAIN * violation))
                    continue
            if held and complete:
                self._smo(held, dual, beta, pull, tol, floor)
            else:
                if cached:
                    gram.keep(dual.rows[dual.near_threshold(beta, pull, centres, _REACH * violation)])
                size = min(max(gram.n // _ROWS_PER_FRESH, _SIZE // 2), 2 * _SIZE) if cached else _SIZE
                chosen = self._choose(gram, dual, beta, pull, marks, size if cached else _MOST_KEPT, size)
                aim = max(0.95 * target, violation * (1e-3 if self.crawling else _BLOCK_GAIN))
                moved = self._improve(gram, dual, beta, pull, chosen, aim)
                if held and 4 * np.count_nonzero(held.slots[moved] < 0) < size:
                    self._polish(gram, dual, beta, pull, max(0.95 * target, _HELD_GAIN * violation))
            idle = 0 if violation < 0.99 * least or self.gain - gain > 1e-10 * gain else idle + 1
            least = min(least, violation)
            if rounds % 8 == 0 and self.steps > 40 * len(beta):
                self._consider_newton(dual, beta)

    def _consider_newton(self, dual: Dual, beta: np.ndarray) -> None:
        """Newton steps cost about the cube of the number of free variables, in nanoseconds."""
        free = int(np.count_nonzero(dual.free(beta)))
        self.crawling |= self.steps > max(min(free, _MOST_NEWTON) ** 3 / 1000, self.least_steps)

    def _choose(
        self, gram: Gram, dual: Dual, beta: np.ndarray, pull: np.ndarray, marks: np.ndarray, kept: int, fresh: int
    ) -> np.ndarray:
        if self.crawling:
            kept, fresh = max(min(_MOST_NEWTON, int(np.sqrt(gram.budget / 160))), _SIZE), _SIZE // 2
        chosen, scores = np.empty(2 * kept + 2, np.int64), np.empty(2 * kept + 2)
        return chosen[: smo.choose(pull, beta, dual.lo, dual.hi, dual.split, kept, fresh, marks, chosen, scores)]

    def _smo(self, held: Held, dual: Dual, beta: np.ndarray, pull: np.ndarray, tol: float, floor: float) -> None:
        patience = min(_PATIENCE, smo.WORK_PER_CALL // len(beta))
        before, old_pull = beta.copy(), pull.copy()
        limit = min(patience, self.max_steps - self.steps)
        (steps,) = smo.descend(held, dual, slice(0, 1), beta, pull, beta.copy(), tol, floor, limit)
        self.steps += int(steps)
        self.gain += abs((beta - before) @ (old_pull + pull)) / 2
        if steps == patience:
            self._consider_newton(dual, beta)

    def _polish(self, gram: Gram, dual: Dual, beta: np.ndarray, pull: np.ndarray, aim: float) -> None:
        """Work on the variables whose rows are held, so that the next rows to compute are truly needed."""
        held = gram.held(dual.rows)
        assert held
        absent = held.slots < 0
        part = replace(dual, lo=np.where(absent, beta, dual.lo), hi=np.where(absent, beta, dual.hi))
        self._smo(held, part, beta, pull, 0.0, aim)

    def _improve(
        self, gram: Gram, dual: Dual, beta: np.ndarray, pull: np.ndarray, chosen: np.ndarray, aim: float
    ) -> np.ndarray:
        """Solve the block of the chosen variables, and return those that moved."""
        part = dual.restricted(chosen, beta)
        K, after, block_pull = gram.block(part.rows), part.start.copy(), pull[chosen]
        if self.crawling:
            limit = min(20 * len(K), self.max_steps - self.steps)
            self.steps += active_set.descend(K, block_pull, after, part.lo, part.hi, part.split, aim, limit)
            self.gain += abs((after - part.start) @ (pull[chosen] + block_pull)) / 2
        self._smo(Held(K, *[np.arange(len(K))] * 2), part, after, block_pull, 0.0, aim)
        moved = (after != part.start).nonzero()[0]
        beta[chosen] = after
        if len(moved):
            pull -= gram.dot(part.rows[moved], (after - part.start)[moved])[dual.rows]
        return chosen[moved]

    def run_part(
        self,
        gram: Gram,
        dual: Dual,
        beta: np.ndarray,
        pull: np.ndarray,
        origin: np.ndarray,
        active: np.ndarray,
        floor: float,
    ) -> None:
        """Work on the active variables alone, then bring the pulls of the rest up to date in one product.

        `pull` comes in as that of `origin`.
        """
        inside = active.nonzero()[0]
        pull[inside] -= dual.product(gram, beta - origin, inside)
        rows, part = dual.restricted(inside, beta).compacted()
        part_beta, part_pull = part.start.copy(), pull[inside]
        self.run(gram.subset(rows).cached(), part, part_beta, part_pull, 0.0, 0.98 * floor)
        beta[inside], pull[inside] = part_beta, part_pull
        pull[~active] -= dual.product(gram, beta - origin, ~active)
