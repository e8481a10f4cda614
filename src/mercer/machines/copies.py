"""Telling which rows are copies of each other, whatever they hold."""

from typing import Any

import numpy as np
from scipy import sparse

from mercer.graphs import is_networkx
from mercer.samples import Samples

_FEWEST_DISTINCT = 20  # rows: with fewer, new rows will be repeats too
_FEWEST_OF_A_CLASS = 3  # different rows, on average: likewise
_LEAST_COPIED = 0.3  # of all rows. Fewer are likely to recur among new rows too
_MOST_DISAGREEING = 0.05  # of the pairs of equal rows that would have different targets by chance
_LEAST_REPEATED, _FEWEST_REPEATED = 0.2, 5  # of an oversampled class's different rows: their share, and their number


def row_keys(X: Samples) -> np.ndarray:
    """A hash of each row."""
    import pandas as pd

    if sparse.issparse(X):
        X = X @ np.random.default_rng(0).normal(size=X.shape[1])
    frame = pd.DataFrame(X.reshape(len(X), -1) if X.ndim > 2 else X).copy(deep=False)
    for place in np.flatnonzero(frame.dtypes == np.dtype(object)):
        frame.isetitem(place, frame.iloc[:, place].map(_spelled))
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def _spelled(cell: Any) -> str:
    """Any sample as text, hashable or not. `str` alone leaves out most of a graph, and the middle of a large array."""
    if is_networkx(cell):
        return _spelled([list(cell.nodes(data=True)), list(cell.edges(data=True))])
    if sparse.issparse(cell):
        return _spelled([cell.shape, *sparse.find(cell)])
    if isinstance(cell, np.ndarray):
        return _spelled(cell.tolist()) if cell.dtype == object else str(cell.tolist())
    return str(list(map(_spelled, cell))) if isinstance(cell, list | tuple) else str(cell)


def first_copies(X: Samples, targets: np.ndarray) -> np.ndarray | slice:
    """One row of each, if equal rows always have equal targets; otherwise all rows.

    Measurements that were repeated would differ. These were copied, and would pass for proof that there is no noise.
    """
    if len(np.unique(targets[:, 0])) == len(targets):
        return slice(None)
    firsts, places = np.unique(row_keys(X), return_index=True, return_inverse=True)[1:]
    has_copies = len(firsts) < len(targets) and (targets[firsts][places] == targets).all()
    return np.sort(firsts) if has_copies else slice(None)


def copy_numbers(keys: np.ndarray, y: np.ndarray, has_classes: bool) -> np.ndarray | None:
    """A number for each row, which it shares with the rows that were copied from it; or None if none were copied.

    `keys` tell rows with equal features. Those may also recur by nature, and then new rows will repeat old ones too.
    Rows were copied if one class repeats far more than the commonest does, or if the whole table repeats evenly.
    """
    places, targets = (np.unique(values, return_inverse=True)[1] for values in (keys, y))
    _, firsts, numbers, counts = np.unique(
        places * (targets.max() + 1) + targets, return_index=True, return_inverse=True, return_counts=True
    )
    if places.max() + 1 < _FEWEST_DISTINCT or len(counts) == len(y):
        return None
    if has_classes and len(counts) < _FEWEST_OF_A_CLASS * (targets.max() + 1):
        return None
    if _repeat_evenly(counts, np.bincount(places), np.bincount(targets)):
        return numbers
    if not has_classes:
        return None
    distinct, repeated = np.bincount(targets[firsts]), np.bincount(targets[firsts], counts > 1)
    shares = repeated / distinct
    is_oversampled = (shares >= _LEAST_REPEATED + 2 * shares[distinct.argmax()]) & (repeated >= _FEWEST_REPEATED)
    if not is_oversampled.any():
        return None
    return np.where(is_oversampled[targets], numbers, len(counts) + np.arange(len(y)))


def _repeat_evenly(counts: np.ndarray, by_features: np.ndarray, by_target: np.ndarray) -> bool:
    """Whether many rows repeat, all about as often, and with targets that agree as observations would not.

    The arguments count the rows with the same features and target, with the same features, and with the same target.
    """

    def pairs(sizes: np.ndarray) -> float:
        return float(sizes @ (sizes - 1.0))

    n = counts.sum()
    disagreeing, by_chance = 1 - pairs(counts) / pairs(by_features), 1 - pairs(by_target) / (n * (n - 1.0))
    is_even = counts.var() <= counts.mean() / 2
    return bool(n - len(counts) >= _LEAST_COPIED * n and is_even and disagreeing <= _MOST_DISAGREEING * by_chance)
