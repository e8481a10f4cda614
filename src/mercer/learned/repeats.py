"""Rows that occur more than once. A row that is left out while its copy stays in says nothing about new rows."""

from __future__ import annotations

import numpy as np

from mercer.machines.copies import row_keys
from mercer.machines.dependence import Dependence
from mercer.samples import Samples

_FEW_ROWS = 100
_FEWEST_DISTINCT = 20  # with fewer, new rows will be repeats too
_COPIED = 1 / 3  # of all rows, as after oversampling. Fewer are likely to recur among new rows too
_AGREEING = 0.9  # of the rows that repeat another's features: more than independent observations would


def written_out(weights: np.ndarray) -> np.ndarray | None:
    """Each row as often as its weight says, if the weights are whole and add up to few.

    There, a weight is exactly that many copies. Elsewhere it cannot be: a survey's weights are no further evidence.
    """
    if weights.sum() > _FEW_ROWS or (weights % 1).any():
        return None
    return np.repeat(np.arange(len(weights)), weights.astype(int))


def merged(X: Samples, y: np.ndarray, weights: np.ndarray, dependence: Dependence) -> tuple[np.ndarray, np.ndarray]:
    """The rows in an order that their content decides, and their weights. Copies, if many, are one row."""
    keys = row_keys(X)
    if dependence:  # rows of two subjects or moments are no copies
        keys = keys ^ row_keys(np.column_stack([each for each in vars(dependence).values() if each is not None]))
    order = np.lexsort((weights, y, keys))
    keys, y, weights = keys[order], y[order], weights[order]
    repeats = np.append(False, keys[1:] == keys[:-1])
    copies = repeats & np.append(False, y[1:] == y[:-1])
    if copies.sum() < max(_COPIED * len(y), _AGREEING * repeats.sum()) or (~repeats).sum() < _FEWEST_DISTINCT:
        return order, weights
    firsts = np.flatnonzero(~copies)
    return order[firsts], np.add.reduceat(weights, firsts)
