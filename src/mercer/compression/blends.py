"""Synthetic rows, each of which is a weighted mean of several different training rows that lie near each other."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from mercer.gram.expansion import Expansion
from mercer.kernels import Kernel
from mercer.machines.copies import row_keys
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples, as_dense, as_numbers

_MEMBERS = 4  # of a blend
_EVENNESS = 4.0  # of their weights, as the parameter of a Dirichlet distribution: no member outweighs the others
_BLANKED = 0.2  # of the blends lose a level, since a table of categories alone may have every combination
_MOST_ROWS = 20_000
_SLAB_ROWS = 256


class Blends:
    """`rows` are a sample of the different training rows. `levels` has the columns that hold codes of categories."""

    def __init__(self, kernel: Kernel, training: Samples, levels: np.ndarray, rng: np.random.Generator) -> None:
        self.kernel, self.levels, self.rng = kernel, levels, rng
        self.names = getattr(training, "columns", None)
        numbers = as_numbers(training, checked=False)
        self.keys, firsts = np.unique(row_keys(numbers), return_index=True)
        self.numbers = numbers[rng.permutation(firsts)[:_MOST_ROWS]]
        self.rows = self._named(self.numbers)

    def drawn(self, count: int) -> Samples:
        """So many blends, about different rows as far as there are any."""
        return self._named(self._drawn(count))

    def candidates(self, count: int, functions: Expansion) -> Samples:
        """Up to so many rows that may become centres for the functions. None equals a training row."""
        found = self._drawn(count)
        if len(self.levels):
            blanked = np.flatnonzero(self.rng.random(count) < _BLANKED)
            found[blanked, self.rng.choice(self.levels, len(blanked))] = -1
        if getattr(functions, "hyperplanes", None):
            found = stacked(_means_by_sign(functions), found)
        return self._named(found[np.flatnonzero(~np.isin(row_keys(found), self.keys))])

    def _drawn(self, count: int) -> Samples:
        n = self.numbers.shape[0]
        anchors = self.rng.permutation(n)[:count]
        members = np.resize(self._nearest(anchors), (count, min(_MEMBERS, n)))
        weights = self.rng.dirichlet(np.full(members.shape[1], _EVENNESS), count)
        if sparse.issparse(self.numbers):
            starts = np.arange(count + 1) * members.shape[1]
            return as_numbers(sparse.csr_array((weights.ravel(), members.ravel(), starts), (count, n)) @ self.numbers)
        # As moves from one member, so that a value which all share stays exact, and one that it lacks stays missing.
        first = self.numbers[members[:, 0]]
        blends = first + sum(
            w[:, None] * np.nan_to_num(self.numbers[own] - first) for w, own in zip(weights.T, members.T, strict=True)
        )
        blends[:, self.levels] = first[:, self.levels]
        return blends

    def _nearest(self, anchors: np.ndarray) -> np.ndarray:
        """For each of those rows the places of the nearest under the kernel, with its own among them."""
        points = self.kernel._points(self.rows)
        diagonal, count = points.diagonal(), min(_MEMBERS, len(points))

        def nearest(slab: slice) -> np.ndarray:
            distances = diagonal - 2 * points[anchors[slab]].block(points)
            distances[np.arange(len(distances)), anchors[slab]] = -np.inf
            return np.argpartition(distances, np.arange(count), axis=1)[:, :count]

        return np.vstack(parallel_map(nearest, spans(len(anchors), _SLAB_ROWS)))

    def _named(self, numbers: Samples) -> Samples:
        """A kernel may choose its columns by name."""
        if self.names is None:
            return numbers
        import pandas as pd

        return pd.DataFrame(numbers, columns=self.names)


def _means_by_sign(functions: Expansion) -> Samples:
    """Under a linear kernel, a function is exactly that of the weighted means of its positive and its negative rows."""
    coef = as_dense(functions.coef)
    sides = np.maximum(np.vstack([coef, -coef]), 0)
    sides = sides[sides.any(axis=1)]
    return sparse.csr_array(sides / sides.sum(axis=1, keepdims=True)) @ as_numbers(functions.basis)


def stacked(first: Samples, second: Samples) -> Samples:
    """The rows of both."""
    if sparse.issparse(first):
        return as_numbers(sparse.vstack([first, second]))
    if hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat([first, second], ignore_index=True)
    return np.vstack([first, second])
