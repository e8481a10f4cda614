"""Probabilities from an SVM's decision values: a sigmoid for each pair, fitted on rows that were held out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import expit

from mercer.gram.base import Gram
from mercer.solvers.svm.decomposition import Settings
from mercer.solvers.svm.dual import Dual, Solution
from mercer.solvers.svm.exact import solve

N_FOLDS = 5
_ENOUGH_ROWS, _ENOUGH_OF_A_CLASS = 2000, 200  # held out: two parameters a pair need no more
_FOLD_TOL = 0.02  # a sigmoid cannot see errors this small in the decision values
_LEAST_SLOPE = 1e-3  # for each standard deviation of the values: flat, yet it keeps their order
_NEWTON_STEPS, _HALVINGS = 100, 30  # limits that a convex fit of two parameters never meets
_SETTLED = 1e-9  # of the weight: a step that would lower the loss by less is not taken
_ROUNDING = 1e-12  # a spread, a curvature or a rise in the mean loss that is smaller counts as none
LEAST_PROBABILITY = 1e-7  # in a pair, as in LIBSVM: certainty would make the coupling singular
LEAST_SHARE = 1e-15  # so that every class has a finite log-probability


def assign_folds(labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold, stratified; −1 for a row that is never held out, such as the only one of its class."""
    rows = rng.permutation(weights.nonzero()[0])
    counts = np.bincount(labels[rows])
    rows = rows[counts[labels[rows]] > 1]
    rows = rows[np.argsort(labels[rows], kind="stable")]
    folds = np.full(len(labels), -1)
    folds[rows] = np.arange(len(rows)) % N_FOLDS
    share = max(_ENOUGH_ROWS / np.sort(counts)[:2].sum(), _ENOUGH_OF_A_CLASS / counts.min())
    return np.where(folds < np.ceil(share * N_FOLDS), folds, -1)


def decision_values(solution: Solution) -> np.ndarray:
    """Each variable's decision value in its own problem."""
    dual = solution.dual
    values = solution.values + dual.spread(solution.thresholds.mean(axis=1))
    if dual.least_margin:
        values /= dual.spread(np.maximum(solution.margins, dual.least_margin))
    return values


def held_out_values(gram: Gram, solution: Solution, folds: np.ndarray, settings: Settings) -> np.ndarray:
    """Each variable's decision value from a model that did not see its row; NaN if it is never held out.

    A row is held out by closing its box. The solver then keeps its value up to date at no further cost.
    """
    dual, values = solution.dual, np.full(len(solution.beta), np.nan)
    settings = replace(settings, tol=max(settings.tol, _FOLD_TOL))
    for fold in range(folds.max() + 1):
        held = folds[dual.rows] == fold
        part = replace(dual, lo=np.where(held, 0, dual.lo), hi=np.where(held, 0, dual.hi))
        if dual.least_margin:
            part = replace(part, start=np.zeros(len(held))).filled(_remaining_totals(dual, part))
        refit = solve(gram, part.started_near(solution.beta), settings, (solution.beta, solution.values))
        values[held] = decision_values(refit)[held]
    return values


def _remaining_totals(dual: Dual, part: Dual) -> np.ndarray:
    """The ν form's sums, for the same ν on the rows that remain."""
    totals = dual.by_group(np.add, dual.start)
    if np.isinf(dual.hi).any():
        return totals
    before, after = (problem.by_group(np.add, problem.hi - problem.lo).reshape(-1, 2) for problem in (dual, part))
    size = np.minimum(totals[::2] * after.sum(axis=1) / before.sum(axis=1), after.min(axis=1))
    return np.outer(size, [1, -1]).ravel()


def fit_sigmoids(values: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the slope and shift that turn a decision value into the log-odds of its positive side.

    `edges` bound each pair's positive and negative side. Targets are softened as Platt (1999) proposed. The slope
    stays positive: where held-out values say nothing, the result is the prior, never the reversed model.
    """
    starts, sizes = edges[:-1:2], edges[2::2] - edges[:-1:2]

    def total(terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weights * terms, starts)

    counts = np.add.reduceat(weights > 0, edges[:-1], dtype=np.int64).reshape(-1, 2)
    targets = (np.column_stack([counts[:, 0] + 1, np.ones(len(counts))]) / (counts + 2)).ravel().repeat(np.diff(edges))
    mass = total(np.ones(1))
    centre = total(values) / mass
    values = values - centre.repeat(sizes)
    spread = np.sqrt(total(values**2) / mass)
    spread[spread < _ROUNDING] = 1
    values = values / spread.repeat(sizes)

    def loss(slope: np.ndarray, shift: np.ndarray) -> np.ndarray:
        odds = slope.repeat(sizes) * values + shift.repeat(sizes)
        return total(np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds))) - targets * odds)

    prior = total(targets) / mass
    slope, shift = np.full(len(sizes), _LEAST_SLOPE), np.log(prior / (1 - prior))
    informative, current = total(targets * values) > 0, loss(slope, shift)
    for _ in range(_NEWTON_STEPS):
        probabilities = expit(slope.repeat(sizes) * values + shift.repeat(sizes))
        error = probabilities - targets
        curvature = probabilities * (1 - probabilities) + _ROUNDING
        g1, g2 = total(error * values), total(error)
        h11, h12, h22 = total(curvature * values**2), total(curvature * values), total(curvature)
        determinant = np.where(informative, np.maximum(h11 * h22 - h12**2, np.finfo(float).tiny), np.inf)
        steps = np.array([h12 * g2 - h22 * g1, h12 * g1 - h11 * g2]) / determinant
        if (-(g1 * steps[0] + g2 * steps[1]) <= _SETTLED * mass).all():
            break
        for _ in range(_HALVINGS):
            trial = loss(slope + steps[0], shift + steps[1])
            worse = trial > current + _ROUNDING * mass
            if not worse.any():
                break
            steps[:, worse] /= 2
        slope, shift, current = slope + steps[0], shift + steps[1], trial
    slope = np.maximum(slope, _LEAST_SLOPE) / spread
    return slope, shift - slope * centre


def couple(log_odds: np.ndarray, pairs: np.ndarray, n_classes: int) -> np.ndarray:
    """Samples × classes, from pairs × samples: the second method of Wu, Lin and Weng (2004), solved directly."""
    wins = np.zeros((log_odds.shape[1], n_classes, n_classes))
    probabilities = np.clip(expit(log_odds.T), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    wins[:, pairs[:, 0], pairs[:, 1]] = probabilities
    wins[:, pairs[:, 1], pairs[:, 0]] = 1 - probabilities
    system = -wins * wins.transpose(0, 2, 1)
    system[:, range(n_classes), range(n_classes)] = np.sum(wins**2, axis=1)
    # Adding 11' changes nothing on the simplex, and makes the system regular.
    shares = np.maximum(np.linalg.solve(system + 1, np.ones((len(wins), n_classes, 1)))[..., 0], LEAST_SHARE)
    return shares / shares.sum(axis=1, keepdims=True)
