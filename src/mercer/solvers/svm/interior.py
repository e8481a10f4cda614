"""A primal-dual interior-point method, for kernels of low rank such as the linear one on few columns.

SMO crawls on those where the data are noisy, since most directions have no curvature. With K = F F', a Newton step on
all the variables needs only a system of the size of the rank (Fine and Scheinberg, 2001), and a few dozen of
Mehrotra's steps come close to the optimum whatever C is. The result is only a start: SMO finishes it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from mercer.runtime.threads import checkpoint
from mercer.solvers.linalg.low_rank import affordable_rank, pivoted_cholesky
from mercer.solvers.svm.dual import Dual
from mercer.solvers.svm.iterate import Iterate

_USUAL_STEPS, _MOST_STEPS = 35, 80
_VARIABLE_COST, _ENTRY_COST, _MULTIPLY_COST = 80.0, 3.0, 0.04  # nanoseconds in a step
_FIXED_COST = 3e5  # nanoseconds in a step
_TO_BOUNDARY = 0.995  # of the longest step that stays inside
_GAP = 1e-10  # of the terms of the objective: the gap at which it is plain which variables lie on a bound
_SIDES = np.array([[1.0], [-1.0]])  # how the distances to the lower and the upper bound change with β


class _Move(NamedTuple):
    beta: np.ndarray
    thresholds: np.ndarray
    multipliers: np.ndarray
    """2 × variables: of the lower and the upper bounds."""


def cost(point: Iterate) -> float:
    """Roughly the nanoseconds that `descend` takes, or infinity if it does not apply."""
    gram, dual, _, _ = point
    n, rank = len(dual.rows), gram.rank
    fits = rank * n <= affordable_rank(gram) * gram.n  # a regression has two variables for each row
    if gram.device or not fits or np.isinf(dual.hi - dual.lo).any():
        return np.inf
    return _USUAL_STEPS * (_FIXED_COST + n * (_VARIABLE_COST + rank * (_ENTRY_COST + rank * _MULTIPLY_COST)))


def descend(point: Iterate) -> float:
    """Move `point` close to its optimum, and return how far the objective fell. After a breakdown it stays put."""
    gram, dual, beta, gradient = point
    movable = np.flatnonzero(dual.lo < dual.hi)
    part = dual.restricted(movable, beta)
    factor = pivoted_cholesky(gram.exact(), int(gram.rank), np.random.default_rng(0)).factor[part.rows]
    linear = gradient[movable] - factor @ (part.start @ factor)
    with np.errstate(all="ignore"):
        found = _follow_central_path(np.asfortranarray(factor), linear, part)
    if not np.isfinite(found).all():
        return 0.0
    found, change = part.started_near(found).start, np.zeros(len(beta))
    change[movable] = found - part.start
    step = dual.product(gram, change)  # by the kernel itself, which F does not match if it is indefinite
    rise = change @ (gradient + step / 2)
    if not rise < 0:
        return 0.0
    beta[movable] = found
    gradient += step
    return -rise


def _follow_central_path(factor: np.ndarray, linear: np.ndarray, dual: Dual) -> np.ndarray:
    """Minimise ½ |F'β|² + linear'β. Variables that are all but on a bound are put there, so the sums may be off."""
    groups = np.asfortranarray(np.eye(dual.n_groups).repeat(dual.group_sizes, axis=0))
    columns, rank = np.hstack([factor, groups]), factor.shape[1]
    totals, thresholds = dual.start @ groups, np.zeros(dual.n_groups)
    distances = np.tile((dual.hi - dual.lo) / 2, (2, 1))
    reduced = linear + factor @ ((dual.lo + distances[0]) @ factor)
    multipliers = np.maximum(_SIDES * reduced, 0) + np.abs(reduced).mean()

    for _ in range(_MOST_STEPS):
        checkpoint()
        beta, products = dual.lo + distances[0], distances * multipliers
        moments = beta @ columns
        reduced = linear + columns @ np.append(moments[:rank], thresholds)
        if not products.sum() > _GAP * (moments[:rank] @ moments[:rank] + np.abs(beta) @ np.abs(linear)):
            break
        system = _NewtonSystem(columns, rank, distances, multipliers, reduced, totals - moments[rank:])
        if system.is_singular:
            break

        # The predictor aims at the optimum. How far it gets tells how close to the centre the corrector should stay.
        predictor = system.solve(0.0)
        length = _longest_step(distances, multipliers, predictor)
        centring = (1 - length) ** 3
        move = system.solve(centring * products.mean() - _SIDES * predictor.beta * predictor.multipliers)
        length = _TO_BOUNDARY * _longest_step(distances, multipliers, move)
        distances += length * _SIDES * move.beta
        multipliers += length * move.multipliers
        thresholds += length * move.thresholds

    curvatures = np.einsum("ij,ij->i", factor, factor)
    on_bound = (distances * curvatures < multipliers) & (distances <= distances[::-1])
    return np.select(list(on_bound), [dual.lo, dual.hi], dual.lo + distances[0])


class _NewtonSystem:
    """The optimality conditions made linear at one point, with the variables eliminated.

    `columns` are those of F and then one that marks each group, and `shortfalls` are what the groups' sums lack.
    """

    def __init__(
        self,
        columns: np.ndarray,
        rank: int,
        distances: np.ndarray,
        multipliers: np.ndarray,
        reduced: np.ndarray,
        shortfalls: np.ndarray,
    ) -> None:
        self.columns, self.rank, self.reduced, self.shortfalls = columns, rank, reduced, shortfalls
        self.distances, self.multipliers, self.stiffness = distances, multipliers, multipliers / distances
        self.compliance = 1 / self.stiffness.sum(axis=0)
        scaled = columns * np.sqrt(self.compliance)[:, None]
        matrix = scaled.T @ scaled
        matrix[np.diag_indices(rank)] += 1
        self.cholesky, self.is_singular = dpotrf(matrix)

    def solve(self, products: np.ndarray | float) -> _Move:
        """The move after which each distance times its multiplier would be as in `products`."""
        wanted = products / self.distances
        force = wanted[0] - wanted[1] - self.reduced
        right = (self.compliance * force) @ self.columns
        right[self.rank :] -= self.shortfalls
        small = dpotrs(self.cholesky, right)[0]
        beta = self.compliance * (force - self.columns @ small)
        return _Move(beta, small[self.rank :], wanted - self.multipliers - self.stiffness * _SIDES * beta)


def _longest_step(distances: np.ndarray, multipliers: np.ndarray, move: _Move) -> float:
    """The share of a move, up to 1, after which no distance or multiplier is negative."""
    steepest = min((_SIDES * move.beta / distances).min(), (move.multipliers / multipliers).min())
    return 1 / max(-steepest, 1.0)
