"""The rows that a kernel is learned from: shuffled, with copies merged, and sampled so that rare targets take part."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mercer.likelihoods.base import Likelihood
from mercer.machines.copies import copy_numbers, row_keys
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.samples import Samples, take

_MOST_WRITTEN_OUT = 100  # rows
_RANDOM_ROWS, _MOST_DOUBT = 4, 0.02
_RARE = 3.0  # times as unusual as the mean row: from here on, a row is drawn more often


class Sample(NamedTuple):
    positions: np.ndarray
    stands_for: np.ndarray
    """How many rows each stands for, beside the others. Their mean is 1."""


@dataclass(frozen=True)
class TrainingRows:
    X: Samples
    """As the kernel takes them, in random order."""
    y: np.ndarray
    """Values, which with an exposure are rates; or the numbers of classes, as integers."""
    weights: np.ndarray
    """Their mean over all the rows is 1."""
    dependence: Dependence = INDEPENDENT

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> TrainingRows:
        return TrainingRows(take(self.X, rows), self.y[rows], self.weights[rows], self.dependence[rows])

    @property
    def has_classes(self) -> bool:
        return self.y.dtype.kind in "iu"

    def doubted_targets(self, likelihood: Likelihood) -> np.ndarray:
        """The targets as if a few rows had a class at random, so that no run of right answers passes for certainty."""
        targets = likelihood.targets(self.y)
        if not self.has_classes:
            return targets
        doubt = min(_RANDOM_ROWS / len(self), _MOST_DOUBT)
        return (1 - doubt) * targets + doubt * np.average(targets, 0, self.weights)

    def probabilities(self, size: int) -> np.ndarray:
        """Each row's probability of being in a sample of that size. A rare class or value gets more than its share."""
        if self.has_classes:
            rarity = 1 / np.bincount(self.y)[self.y]
        else:
            relative = self.y / (np.abs(self.y).max() or 1.0)
            rarity = self.weights * np.abs(relative - np.average(relative, weights=self.weights))
        return inclusion_probabilities(np.maximum(rarity / (rarity.mean() or 1.0), _RARE), size)

    def sample(self, size: int, rng: np.random.Generator) -> Sample:
        """Rows that are spread evenly over the targets, so that their weighted total is close to that of all rows."""
        return systematic_sample(self.probabilities(size), np.argsort(self.y, kind="stable"), rng)


def inclusion_probabilities(sizes: np.ndarray, total: int) -> np.ndarray:
    """Probabilities in proportion to the sizes, but 1 at most, that add up to `total` or to the number of rows."""
    is_certain = np.full(len(sizes), total >= len(sizes))
    while True:
        factor = (total - is_certain.sum()) / max(sizes[~is_certain].sum(), 1e-300)
        probabilities = np.where(is_certain, 1.0, factor * sizes)
        if probabilities.max() <= 1:
            return probabilities
        is_certain = probabilities >= 1


def systematic_sample(probabilities: np.ndarray, order: np.ndarray, rng: np.random.Generator) -> Sample:
    """Go through the rows in that order, and take one each time that their probabilities add up to another 1."""
    totals = np.floor(np.append(0, probabilities[order].cumsum()) + rng.random())
    positions = np.sort(order[np.diff(totals) > 0])
    stands_for = 1 / probabilities[positions]
    return Sample(positions, stands_for / stands_for.mean())


def written_out(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' positions and weights. If the weights are whole and add up to few, each is that many copies of its row.

    Elsewhere a weight cannot stand for copies: a survey's weights are no further evidence.
    """
    positions = np.arange(len(weights))
    if weights.sum() > _MOST_WRITTEN_OUT or (weights % 1).any():
        return positions, weights
    positions = positions.repeat(weights.astype(int))
    return positions, np.ones(len(positions))


def merge_copies(rows: TrainingRows) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows to keep, in an order that their content decides, and their weights.

    A row that is left out while its copy stays in says nothing about new rows. So copies become one row with their
    total weight.
    """
    keys = rows.dependence.distinguished(row_keys(rows.X))
    order = np.lexsort((rows.weights, rows.y, keys))
    originals = copy_numbers(keys[order], rows.y[order], rows.has_classes)
    if originals is None:
        return order, rows.weights[order]
    firsts = np.flatnonzero(np.append(True, np.diff(originals) != 0))
    return order[firsts], np.add.reduceat(rows.weights[order], firsts)
