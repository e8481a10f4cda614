"""Fitting the additive part to all rows, and again without each fold, so that every row has an unseen prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mercer.learned.additive.curves import Curves
from mercer.learned.additive.newton import AdditiveRidge
from mercer.learned.additive.terms import Terms
from mercer.learned.training_rows import TrainingRows, inclusion_probabilities
from mercer.likelihoods.base import Likelihood
from mercer.machines.dependence import Fold
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map


@dataclass(frozen=True)
class _Tuning:
    most_steps: int = 12
    fewest_steps: int = 5
    """The variances take this many to settle."""
    fold_steps: int = 4
    least_gain: float = 0.05
    """Of a step, in the log-likelihood. After a smaller one, the fit has converged."""
    halvings: int = 12
    hessian_rows: int = 40_000
    """For all outputs together. The Hessian only guides the steps, so a sample serves."""
    slab_rows: int = 2000


_TUNING = _Tuning()


class AdditiveFit(NamedTuple):
    curves: Curves
    latent: np.ndarray
    """Fits × rows × outputs. The first fit has seen all rows, and each other has not seen one fold."""
    likelihood: Likelihood
    """As it has adapted to the errors."""
    dispersion: float
    terms: Terms
    variances: np.ndarray
    """Of the prior, for each of the terms' groups."""


def fit_additive(
    terms: Terms, rows: TrainingRows, likelihood: Likelihood, folds: Sequence[Fold], rng: np.random.Generator
) -> AdditiveFit:
    """Penalised maximum likelihood, with the prior's variances and the dispersion learned on all rows."""
    ridge, targets = AdditiveRidge(terms, rows.X), rows.doubted_targets(likelihood)
    coef = np.zeros((terms.basis.shape[1], targets.shape[1]))
    coef[terms.n_dense - 1] = likelihood.constant(targets, rows.weights)
    latent, draws, hessians = ridge.latent(coef), rng.random(len(rows)), None
    for number in range(_TUNING.most_steps):
        likelihood = likelihood.adapted(targets, latent)
        dispersion = likelihood.dispersion(targets, latent, rows.weights)
        if likelihood.has_dispersion:  # the fit has used up some of the rows
            dispersion /= max(1 - ridge.freedom / len(rows), 0.1)
        objective = _Objective(ridge, likelihood, targets, rows.weights / dispersion)
        curvature = rows.weights[:, None] * likelihood.curvature(targets, latent)
        if hessians is None or not likelihood.is_quadratic:
            hessians = _hessians(ridge, curvature, draws)
        ridge.set_curvature(hessians / dispersion, curvature / dispersion)
        ridge.learn_variances(coef, objective.gradient(latent))
        coef, latent, gain = objective.improved(coef, latent)
        if gain < _TUNING.least_gain and number + 1 >= _TUNING.fewest_steps:
            break

    def without(fold: Fold) -> np.ndarray:
        weights = np.zeros(len(rows))
        weights[fold[0]] = objective.weights[fold[0]]
        own, own_coef, own_latent = replace(objective, weights=weights), coef, latent
        for _ in range(_TUNING.fold_steps):
            own_coef, own_latent, gain = own.improved(own_coef, own_latent)
            if gain < _TUNING.least_gain:
                break
        return own_latent

    fits = np.array([latent, *parallel_map(without, folds, 100 * ridge.positions.size)])
    return AdditiveFit(terms.curves(coef), fits, likelihood, dispersion, terms, ridge.variances)


@dataclass(frozen=True)
class _Objective:
    """The weighted loss plus the prior's penalty."""

    ridge: AdditiveRidge
    likelihood: Likelihood
    targets: np.ndarray
    weights: np.ndarray

    def __call__(self, coef: np.ndarray, latent: np.ndarray) -> float:
        return float(self.weights @ self.likelihood.loss(self.targets, latent)) + self.ridge.penalty(coef)

    def gradient(self, latent: np.ndarray) -> np.ndarray:
        """That of the loss alone, by the coefficients."""
        return self.ridge.by_coefficients(self.weights[:, None] * self.likelihood.gradient(self.targets, latent))

    def improved(self, coef: np.ndarray, latent: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The coefficients and latent values after a Newton step, which is halved until it gains; and that gain."""
        product = self.likelihood.hessian(self.targets, latent)
        step = self.ridge.step(coef, self.gradient(latent), lambda moves: self.weights[:, None] * product(moves))
        moves, before = self.ridge.latent(step), self(coef, latent)
        for share in 0.5 ** np.arange(_TUNING.halvings):
            gain = before - self(coef + share * step, latent + share * moves)
            if gain >= 0:
                return coef + share * step, latent + share * moves, gain
        return coef, latent, 0.0


def _hessians(ridge: AdditiveRidge, curvature: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Each output's Hessian by the dense coefficients, from rows that are drawn by their curvature.

    `draws` has a uniform number for each row. They stay, so that the sample changes little from step to step.
    """
    terms, n_outputs = ridge.terms, curvature.shape[1]
    size = max(_TUNING.hessian_rows // n_outputs, 5 * terms.n_dense)
    pieces = []
    for output, own in enumerate(curvature.T):
        probabilities = inclusion_probabilities(own, size)
        drawn = np.flatnonzero(draws < probabilities)
        roots = np.sqrt(own[drawn] / probabilities[drawn])
        pieces += [(output, drawn[slab], roots[slab]) for slab in spans(len(drawn), _TUNING.slab_rows)]

    def moments(piece: tuple[int, np.ndarray, np.ndarray]) -> np.ndarray:
        shares = terms.entry_shares(ridge.positions[piece[1]]) * piece[2][:, None]
        return shares.T @ shares

    totals = np.zeros((n_outputs, *[len(terms.dense_basis)] * 2))
    for piece, part in zip(pieces, parallel_map(moments, pieces, totals[0].size * len(draws) / 20), strict=True):
        totals[piece[0]] += part
    return terms.dense_basis.T @ totals @ terms.dense_basis
