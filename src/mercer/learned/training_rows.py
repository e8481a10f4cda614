"""The rows that a kernel is learned from: shuffled, without those of no weight, and with copies merged."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mercer.machines.copies import row_keys
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.samples import Samples, take

_MOST_WRITTEN_OUT = 100  # rows
_FEWEST_DISTINCT = 20  # rows: with fewer, new rows will be repeats too
_LEAST_COPIED = 1 / 3  # of all rows, as after oversampling. Fewer are likely to recur among new rows too
_LEAST_AGREEING = 0.9  # of the rows that repeat another's features: more than independent observations would


@dataclass(frozen=True)
class TrainingRows:
    X: Samples
    """As the kernel takes them, in random order."""
    y: np.ndarray
    """Values, or the numbers of classes."""
    weights: np.ndarray
    """Their mean over all the rows is 1."""
    dependence: Dependence = INDEPENDENT

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> TrainingRows:
        return TrainingRows(take(self.X, rows), self.y[rows], self.weights[rows], self.dependence[rows])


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

    A row that is left out while its copy stays in says nothing about new rows. So copies, if they are many, become one
    row with their total weight.
    """
    keys = row_keys(rows.X)
    if rows.dependence:  # rows of two subjects or moments are no copies
        marks = [values for values in (rows.dependence.groups, rows.dependence.times) if values is not None]
        keys = keys ^ row_keys(np.column_stack(marks))
    order = np.lexsort((rows.weights, rows.y, keys))
    keys, y, weights = keys[order], rows.y[order], rows.weights[order]
    repeats = np.append(False, keys[1:] == keys[:-1])
    copies = repeats & np.append(False, y[1:] == y[:-1])
    are_many = copies.sum() >= max(_LEAST_COPIED * len(y), _LEAST_AGREEING * repeats.sum())
    if not are_many or (~repeats).sum() < _FEWEST_DISTINCT:
        return order, weights
    firsts = np.flatnonzero(~copies)
    return order[firsts], np.add.reduceat(weights, firsts)
