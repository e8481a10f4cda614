"""A Newton step from the additive part, as the weighted ridge that the interacting part has to solve.

With the loss's gradient g and curvature w at a row's latent value, the step fits the *working target* −g / w with the
weight w. There is a column of working targets for each fit of the additive part. A row is judged in the column of a
fit that has not seen it, and so by a whole model that has not.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mercer.learned.additive.fitting import AdditiveFit
from mercer.learned.training_rows import Sample, TrainingRows
from mercer.likelihoods.base import Likelihood
from mercer.machines.dependence import Fold

_SHARED_TRUST = 0.5
"""The share of the additive part that the kernel starts from, unless that part must stay as it is.

The kernel learns which columns matter from the rest, where the whole would leave it too faint a signal. Two fits that
share the work also err less than either. How much of each counts is settled at the end, by `Blend.calibrated`.
"""


class WeightedRidge(NamedTuple):
    targets: np.ndarray
    """Rows × fits · outputs."""
    weights: np.ndarray


@dataclass(frozen=True)
class WorkingRows:
    """Training rows with their additive fits. The interacting part starts from constant + trust · additive."""

    rows: TrainingRows
    targets: np.ndarray
    additive: np.ndarray
    """Fits × rows × outputs, less the constant."""
    unseen_by: np.ndarray
    """For each row the fit that has not seen it, or 0 if all have."""
    stands_for: np.ndarray
    """In a sample, how many rows each stands for."""
    likelihood: Likelihood
    constant: np.ndarray
    """The latent values that suit all rows."""
    holds_additive: bool
    """Whether the additive part stays as it is, because the kernel cannot see all that it does."""
    interacting: np.ndarray | None = None
    """The interacting part's values so far, laid out as working targets are. None while its kernel is learned."""

    @classmethod
    def of(cls, rows: TrainingRows, fit: AdditiveFit, folds: list[Fold], holds_additive: bool) -> WorkingRows:
        unseen_by = np.zeros(len(rows), np.int64)
        for number, (_, unseen) in enumerate(folds, 1):
            unseen_by[unseen] = number
        targets = rows.doubted_targets(fit.likelihood)
        constant = fit.likelihood.constant(targets, rows.weights)
        additive = fit.latent - constant
        return cls(rows, targets, additive, unseen_by, np.ones(len(rows)), fit.likelihood, constant, holds_additive)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: np.ndarray | slice) -> WorkingRows:
        own = {name: getattr(self, name)[places] for name in ("rows", "targets", "unseen_by", "stands_for")}
        interacting = None if self.interacting is None else self.interacting[places]
        return replace(self, additive=self.additive[:, places], interacting=interacting, **own)

    def sampled(self, sample: Sample) -> WorkingRows:
        return replace(self[sample.positions], stands_for=sample.stands_for)

    @property
    def trust(self) -> float:
        """The more classes share one curvature, the less that suits a start far from the constant."""
        return 1.0 if self.holds_additive else min(_SHARED_TRUST, 1 / max(len(self.constant) - 1, 1))

    @property
    def weights(self) -> np.ndarray:
        """How much each row counts in a loss."""
        return self.rows.weights * self.stands_for

    @property
    def unit(self) -> float:
        """The curvature at the constant, which ridge's weights are measured in."""
        return float(self.likelihood.curvature(self.constant, self.constant).max())

    def effective_share(self, latent: np.ndarray) -> float:
        """The share of these rows that would say as much, if their errors from those latent values had normal tails."""
        if not self.likelihood.has_dispersion:
            return 1.0
        squares = self.likelihood.gradient(self.targets, latent) ** 2 / self.likelihood.curvature(self.targets, latent)
        mean, mean_square = (np.average(squares[:, 0] ** power, weights=self.stands_for) for power in (1, 2))
        return float(min(3 * mean**2 / mean_square, 1)) if mean_square else 1.0

    def linearised(self) -> WeightedRidge:
        """The next Newton step. All columns share one weight, and so one factorisation."""
        before = 0.0 if self.interacting is None else self.by_fit(self.interacting)
        latent = self.constant + self.trust * self.additive + before
        gradient = self.likelihood.gradient(self.targets, latent)
        curvature = self.likelihood.curvature(self.targets, latent).max(axis=2).mean(axis=0)
        # A bound on the step makes a row's weight follow its own target, which learning could take for a signal.
        if self.interacting is not None or len(self.constant) > 1:
            least = np.abs(gradient) / self.likelihood.longest_step(self.targets, latent)
            curvature = np.maximum(curvature, least.max(axis=2).mean(axis=0))
        curvature = np.maximum(curvature, 1e-8 * self.unit)
        # A row that stands for several is no more evidence than one. This factor matches the weights to their noise.
        squares = np.sum((self.rows.weights[:, None] * gradient[0]) ** 2, axis=1) + 1e-300
        factor = (self.stands_for @ squares) / (self.stands_for**2 @ squares)
        working = self.as_columns(before - gradient / curvature[:, None])
        return WeightedRidge(working, factor * self.weights * curvature / self.unit)

    def as_columns(self, values: np.ndarray) -> np.ndarray:
        """Fits × rows × outputs, in the layout of working targets."""
        return values.transpose(1, 0, 2).reshape(len(self), -1)

    def by_fit(self, columns: np.ndarray) -> np.ndarray:
        """The reverse."""
        return columns.reshape(len(self), len(self.additive), -1).transpose(1, 0, 2)

    def unseen(self, values: np.ndarray) -> np.ndarray:
        """Of fits × rows × anything, each row's under the fit that has not seen it."""
        return values[self.unseen_by, np.arange(len(self))]

    def in_own_columns(self, values: np.ndarray) -> np.ndarray:
        """Rows × outputs in the layout of working targets, with zeros under the fits that have seen a row."""
        columns = np.zeros((len(self), len(self.additive), values.shape[1]))
        columns[np.arange(len(self)), self.unseen_by] = values
        return columns.reshape(len(self), -1)
