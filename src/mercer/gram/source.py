"""Training data that is visited part by part and never gathered: one part in memory, or many on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mercer.samples import Samples, take

Totals = tuple[Any, ...]
"""What a visit returns. Totals are merged entry by entry with `+`: numbers and arrays add up, and lists join."""


class Part(NamedTuple):
    X: Samples
    y: np.ndarray
    weights: np.ndarray
    noise: np.ndarray
    """Known variances, for a Gaussian process."""
    numbers: np.ndarray
    """Each row's position in the whole data set."""

    def take(self, rows: np.ndarray | slice) -> Part:
        return Part(take(self.X, rows), *(column[rows] for column in self[1:]))


class Source:
    def __init__(self, part: Part) -> None:
        self.part, self.n = part, len(part.numbers)

    def total(self, visit: Callable[[Part], Totals]) -> Totals:
        """The merged results of visiting every part. An empty tuple stands for nothing."""
        return visit(self.part)

    def rows(self, numbers: np.ndarray) -> Part:
        """A few rows, in ascending order."""
        (pieces,) = self.total(lambda part: ([part.take(np.flatnonzero(np.isin(part.numbers, numbers)))],))
        X, *columns = zip(*pieces, strict=True)
        return Part(stack(list(X)), *map(np.concatenate, columns))


def merged(*results: Totals) -> Totals:
    found = [result for result in results if result]
    return reduce(lambda a, b: tuple(x + y for x, y in zip(a, b, strict=True)), found) if found else ()


def stack(pieces: list[Samples]) -> Samples:
    if len(pieces) == 1:
        return pieces[0]
    if hasattr(pieces[0], "iloc"):
        import pandas as pd

        return pd.concat(pieces)
    return sparse.vstack(pieces, format="csr") if sparse.issparse(pieces[0]) else np.concatenate(pieces)


def row_hash(numbers: np.ndarray) -> np.ndarray:
    """A number in [0, 1) for each row that looks random, yet does not depend on how the rows are partitioned."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return (mixed >> np.uint64(11)) / 2.0**53
