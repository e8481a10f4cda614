"""The outer loop for one problem. Each round does one of five things, and each of those has its own end.

==================  ================================================  ==============================================
Phase               When                                              Until
==================  ================================================  ==============================================
Shrinking           Every few rounds, if most variables have settled  The rest have lost most of their violation
SMO                 The whole matrix is in memory                     The target, or the steps of one call
A working set       Otherwise                                         It has lost a share of the violation
Interior point      Once, if the rank is low and it has fallen due    It is plain which variables lie on a bound
Newton steps        SMO has proved too slow                           A large working set is all but solved
==================  ================================================  ==============================================
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from mercer.gram.base import Held
from mercer.gram.cost import FEW_CACHED_ROWS
from mercer.runtime.threads import checkpoint
from mercer.solvers.svm import active_set, interior, shrinking, smo
from mercer.solvers.svm.device_rounds import DeviceRounds
from mercer.solvers.svm.dual import Stop
from mercer.solvers.svm.iterate import Iterate, Optimality
from mercer.solvers.svm.selection import select_working_set

# Each phase ends at a share of the violation that it starts with: going further is undone by the variables left out.
_SET_GAIN, _HELD_GAIN, _SHRUNK_GAIN = 0.25, 0.2, 0.04
_SHRUNK_OVERSHOOT = 0.98  # of its target, so that the whole problem does not end just above it

_ROUNDS_PER_LOOK = 3  # for variables that have settled, which costs several passes over them all
_CACHED_ROUNDS_PER_LOOK = 30  # the same with cached rows, which shrinking loses
_DEVICE_ROUNDS_PER_LOOK = 8  # the same on a device, from which each look fetches the gradient

# Working sets
_FRESH = 512  # new variables: their block stays in the processor's second cache
_FRESH_PER_SUPPORT, _LEAST_FRESH = 4, 96  # fewer while support vectors are few, as they may stay
_MOST_KEPT = 1024  # free variables carried over to the next set
_ROWS_PER_FRESH = 14  # with a cache: rows are cheaper in batches, but too dear to compute on a poor guess
_CACHED_FRESH = 256, 1024  # the least and the most that this gives
_CACHE_REACH = 0.3  # of the violation: rows farther than this from their threshold may leave the cache
_FEW_MISSES = 0.25  # of the new variables: with fewer rows missing, the cache holds most of what the optimum needs

# The interior-point method falls due when the other phases have taken as long as it would, in nanoseconds.
_STEP_WORK, _SET_WORK = 300, 5e5  # for a step, and for a working set beside its kernel values

# The change to Newton steps
_SMO_PATIENCE = 40_000  # steps in one call, after which the change is considered
_REVIEW_EVERY, _SLOW_STEPS = 8, 40  # it is also considered every so many rounds, after so many steps a variable
_LEAST_SMO_STEPS = 20_000  # a problem that ends sooner has nothing to gain
_SMO_STEP_COST = 1000  # nanoseconds; Newton steps take about the cube of the number of free variables in all
_MOST_NEWTON = 2048  # free variables in a working set
_NEWTON_BYTES = 160  # for each of those squared: a set twice as large, its factor, and their temporaries
_NEWTON_FRESH = 256  # they enter one at a time, so more would only enlarge the block
_NEWTON_STEPS = 20  # for each variable of the set: more can only be cycling

# Giving up
_STEP_LIMIT, _STEP_LIMIT_PER_VARIABLE = 10_000_000, 200  # the larger holds; LIBSVM's are 10⁷ and 100
_MARGIN_STEPS, _MARGIN_STEPS_PER_VARIABLE = 300_000, 100  # a margin that has not shown by their sum takes SMO hours
_NEWTON_REACH = 0.75  # of `_MOST_NEWTON`: with more free variables, Newton steps will not find that margin either
_IDLE_ROUNDS = 30  # in a row, after which only rounding is being shuffled
_IDLE_VIOLATION, _IDLE_GAIN = 0.99, 1e-10  # shares of the least violation so far, and of the objective's fall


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
        self.settings, self.steps = settings, steps
        hopeless = max(_STEP_LIMIT, _STEP_LIMIT_PER_VARIABLE * n_variables)
        self.max_steps = hopeless if settings.max_steps is None else settings.max_steps
        self.margin_due = _MARGIN_STEPS + _MARGIN_STEPS_PER_VARIABLE * n_variables
        self.least_smo_steps = _LEAST_SMO_STEPS
        self.newton = False
        """Set once SMO has proved too slow. From then on, working sets need float64 and get Newton steps."""
        self.stop = Stop.CONVERGED
        """Until there is a reason to give up."""
        self.gain = 0.0
        """How far the objective has fallen."""
        self.work = 0.0
        """An estimate of the nanoseconds so far. A clock would make the result vary from run to run."""

    def run(self, point: Iterate, tol: float, floor: float = 0.0) -> None:
        """Go on until the violation is within `tol` or `floor`, float64 is needed, or `stop` gives a reason not to."""
        marks, least_violation, idle_rounds = np.zeros(len(point.beta), np.int8), np.inf, 0
        held, supplied = point.gram.held(point.dual.rows), point.gram.supplied(point.dual.rows, point.gram.n)
        cached = held is not None and held.slots.min() < 0
        rounds: smo.Rounds | DeviceRounds | None
        rounds = None if cached or not (values := held or supplied) else smo.Rounds(values, point.dual)
        # With no row kept, shrinking loses nothing, and is worth looking for often. Long runs pause for helpers too.
        at_once, every = smo.ENDLESS, _ROUNDS_PER_LOOK
        if supplied and point.gram.n > FEW_CACHED_ROWS:
            at_once, every = _ROUNDS_PER_LOOK, _CACHED_ROUNDS_PER_LOOK if supplied.room else 1
        elif point.gram.device:
            rounds, at_once, every = DeviceRounds(point.gram, point.dual), _DEVICE_ROUNDS_PER_LOOK, 1
        interior_due = self.work + interior.cost(point)
        for number in count():
            checkpoint()
            state, gain = point.optimality(tol, floor), self.gain
            if self.settings.progress:
                self.settings.progress(self.steps, state.violation)
            if not state.violation > state.target or self._halted(point):
                return
            self._check_limits(point, state, idle_rounds)
            if self._halted(point):
                return

            if self.work > interior_due:
                self.run_interior(point)
                interior_due = np.inf
                continue
            looks = (self.newton or not cached) and number % every == 0
            active = shrinking.active(point, state) if self.settings.shrinking and looks else None
            if active is not None:
                aim = max(state.target, _SHRUNK_GAIN * state.violation)
                self.run_shrunk(point, active, point.beta.copy(), aim)
                continue
            if self.newton:
                self._newton_round(point, state, marks)
            elif rounds:
                self._smo(rounds, point, tol, floor, at_once)
            elif held:
                self._cached_round(point, state, marks, held)
            else:
                self._uncached_round(point, state, marks)

            advanced = state.violation < _IDLE_VIOLATION * least_violation or self.gain - gain > _IDLE_GAIN * gain
            least_violation, idle_rounds = min(least_violation, state.violation), 0 if advanced else idle_rounds + 1
            if (number + 1) % _REVIEW_EVERY == 0 and self.steps > _SLOW_STEPS * len(point.beta):
                self._consider_newton(point)

    def run_shrunk(self, point: Iterate, active: np.ndarray, origin: np.ndarray, floor: float) -> None:
        """Work on the variables of the mask `active` alone, then update the gradient of the rest in one product.

        The gradient comes in as that of `origin`.
        """
        gram, dual, beta, gradient = point
        inside = active.nonzero()[0]
        gradient[inside] += dual.product(gram, beta - origin, inside)
        rows, restricted = dual.restricted(inside, beta).compacted()
        part = Iterate(gram.subset(rows).cached(), restricted, restricted.start.copy(), gradient[inside])
        self.run(part, 0.0, _SHRUNK_OVERSHOOT * floor)
        beta[inside], gradient[inside] = part.beta, part.gradient
        del part  # its stored values make room for the product's
        gradient[~active] += dual.product(gram, beta - origin, ~active)

    def run_interior(self, point: Iterate) -> None:
        """Come close to the optimum by the interior-point method."""
        self.gain += interior.descend(point)
        self.work += interior.cost(point)

    # When to end, or to change method

    def _halted(self, point: Iterate) -> bool:
        return bool(self.stop) or (self.newton and point.single_precision)

    def _check_limits(self, point: Iterate, state: Optimality, idle_rounds: int) -> None:
        margin = (state.thresholds[1] - state.thresholds[0]) / 2
        if idle_rounds > _IDLE_ROUNDS:
            self.stop = Stop.ROUNDING
        elif self.steps >= self.max_steps:
            self.stop = Stop.STEP_LIMIT
        elif point.dual.least_margin and self.steps > self.margin_due and margin < state.violation:
            if point.count_free() > _NEWTON_REACH * _MOST_NEWTON:
                self.stop = Stop.NO_MARGIN
            else:
                self.newton = True

    def _consider_newton(self, point: Iterate) -> None:
        """Change once SMO has taken as long as Newton steps would."""
        newton_cost = min(point.count_free(), _MOST_NEWTON) ** 3
        self.newton |= self.steps > max(newton_cost / _SMO_STEP_COST, self.least_smo_steps)

    # The phases

    def _smo(
        self, rounds: smo.Rounds | DeviceRounds, point: Iterate, tol: float, floor: float, most: int = smo.ENDLESS
    ) -> None:
        _, _, beta, gradient = point
        old_beta, old_gradient = beta.copy(), gradient.copy()
        limit, steps = min(_SMO_PATIENCE, self.max_steps - self.steps), np.zeros(1, np.int64)
        rounds.run(beta, gradient, beta.copy(), steps, tol, floor, limit, most)
        self.steps += int(steps[0])
        self.work += _STEP_WORK * steps[0]
        self.gain += abs((beta - old_beta) @ (old_gradient + gradient)) / 2
        if steps[0] == _SMO_PATIENCE:
            self._consider_newton(point)

    def _uncached_round(self, point: Iterate, state: Optimality, marks: np.ndarray) -> None:
        fresh = min(max(_FRESH_PER_SUPPORT * int(np.count_nonzero(point.beta)), _LEAST_FRESH), _FRESH)
        self._solve_set(point, _select(point, state, marks, _MOST_KEPT, fresh), _aim(state, _SET_GAIN))

    def _cached_round(self, point: Iterate, state: Optimality, marks: np.ndarray, held: Held) -> None:
        """A working set; then, if it needed few new rows, SMO on all that are held, so that the next are needed."""
        gram, dual, beta, _ = point
        gram.keep(dual.rows[point.near_threshold(state.thresholds, _CACHE_REACH * state.violation)])
        size = min(max(gram.n // _ROWS_PER_FRESH, _CACHED_FRESH[0]), _CACHED_FRESH[1])
        absent = held.slots < 0
        moved = self._solve_set(point, _select(point, state, marks, size, size), _aim(state, _SET_GAIN))
        if np.count_nonzero(absent[moved]) < _FEW_MISSES * size:
            absent = held.slots < 0
            fixed = replace(dual, lo=np.where(absent, beta, dual.lo), hi=np.where(absent, beta, dual.hi))
            self._smo(smo.Rounds(held, fixed), point._replace(dual=fixed), 0.0, _aim(state, _HELD_GAIN))

    def _newton_round(self, point: Iterate, state: Optimality, marks: np.ndarray) -> None:
        kept = max(min(_MOST_NEWTON, int(np.sqrt(point.gram.budget / _NEWTON_BYTES))), _FRESH)
        self._solve_set(point, _select(point, state, marks, kept, _NEWTON_FRESH), _aim(state, smo.FULL_GAIN))

    def _solve_set(self, point: Iterate, chosen: np.ndarray, aim: float) -> np.ndarray:
        """Lower the violation among the chosen variables to `aim`, and return those that moved."""
        gram, dual, beta, gradient = point
        part = dual.restricted(chosen, beta)
        K, after, own_gradient = gram.block(part.rows), part.start.copy(), gradient[chosen]
        self.work += _SET_WORK + K.size * gram.cost
        if self.newton:
            limit = min(_NEWTON_STEPS * len(K), self.max_steps - self.steps)
            self.steps += active_set.descend(K, own_gradient, after, part.lo, part.hi, part.split, aim, limit)
            self.gain += abs((after - part.start) @ (gradient[chosen] + own_gradient)) / 2
        self._smo(
            smo.Rounds(Held(K, *[np.arange(len(K))] * 2), part), Iterate(gram, part, after, own_gradient), 0.0, aim
        )
        moved = (after != part.start).nonzero()[0]
        beta[chosen] = after
        if len(moved):
            gradient += gram.dot(part.rows[moved], (after - part.start)[moved])[dual.rows]
        return chosen[moved]


def _aim(state: Optimality, gain: float) -> float:
    return max(smo.OVERSHOOT * state.target, gain * state.violation)


def _select(point: Iterate, state: Optimality, marks: np.ndarray, kept: int, fresh: int) -> np.ndarray:
    _, dual, beta, gradient = point
    chosen, ranks = np.empty(len(beta) + 1, np.int64), np.empty((2, len(beta)), np.uint16)
    variables = gradient, beta, dual.lo, dual.hi, dual.split, *state.thresholds, state.violation
    return chosen[: select_working_set(*variables, kept, fresh, marks, ranks, chosen)]
