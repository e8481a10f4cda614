"""Functions of a linear kernel, collapsed into one weight for each column."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mercer.formula.leaves import Dot
from mercer.formula.views import Columns, Shift, seen
from mercer.samples import Samples, as_dense, as_numbers, take

_MOST_DENSE_WEIGHTS = 1 << 24


class Hyperplanes:
    """Σ coef · k(basis point, x) + offset, as ⟨weights, x⟩ + intercept."""

    def __init__(self, terms: dict[Dot, float], basis: Samples, coef: Any, offsets: np.ndarray) -> None:
        self.intercepts, parts = offsets, []
        for leaf, factor in terms.items():
            weights = factor * (coef @ as_numbers(seen(leaf.view, basis)[0]))
            if leaf.view and isinstance(leaf.view[-1], Shift):
                self.intercepts = self.intercepts - weights @ leaf.view[-1].centre
            parts.append(_widened(weights, [each for each in leaf.view if isinstance(each, Columns)], basis))
        self.weights = sum(parts[1:], parts[0])
        """Functions × all the columns, dense or sparse. A column that the kernel leaves out has the weight 0."""
        self._selects = any(isinstance(each, Columns) for leaf in terms for each in leaf.view)

    @cached_property
    def _used(self) -> tuple[Columns | None, Any]:
        """The columns that have weight, as the others may hold anything; and their weights, columns × functions."""
        used, weights = None, self.weights
        if self._selects:
            positions = np.unique(weights.nonzero()[1])
            used, weights = Columns(positions.tolist()), weights[:, positions]
        return used, weights.T if weights.shape[0] * weights.shape[1] > _MOST_DENSE_WEIGHTS else as_dense(weights.T)

    def __call__(self, X: Samples) -> np.ndarray:
        """Functions × samples"""
        used, weights = self._used
        rows = X if used is None else as_numbers(used(X)[0])
        return np.ascontiguousarray((as_dense(rows @ weights) + self.intercepts).T)


def _widened(weights: Any, selections: list[Columns], basis: Samples) -> Any:
    """Weights on the selected columns, put in their places among all."""
    if not selections:
        return weights
    X, places = take(basis, slice(0)), np.arange(basis.shape[1])
    for selection in selections:
        X, places = selection(X)[0], places[selection.positions(X)]
    picks = np.ones(len(places)), places, np.arange(len(places) + 1)
    return weights @ sparse.csr_array(picks, (len(places), basis.shape[1]))
