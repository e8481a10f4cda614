"""A sum of functions of single columns, each of which is straight between its knots and flat beyond them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from mercer.backends.cpu.interpolation import interpolated_sums
from mercer.kernels.table.ramped import Ramps
from mercer.samples import Samples
from mercer.saved import fields


@dataclass(frozen=True, eq=False)
class Curves:
    """Term t reads the column `columns[t]`, takes `fills[t]` for NaN, and has the knots knots[starts[t]:starts[t + 1]].

    Its values are table[edges[t]:edges[t + 1]], which lie evenly along the knots: one for each knot of a number, or one
    for each code between the two knots of a category. A term without knots has a value for a number, and one for NaN.
    """

    columns: np.ndarray
    knots: np.ndarray
    starts: np.ndarray
    fills: np.ndarray
    edges: np.ndarray
    table: np.ndarray
    """Entries × outputs. The entry after the last term's is the constant, and one of zeros follows it."""

    _saved = fields()

    def _after_loading(self) -> None:
        """Compiled loops trust these."""
        self.ramps.check()
        edges = self.edges
        if edges.shape != self.starts.shape or edges[0] or (np.diff(edges) < 1).any() or self.table.ndim != 2:
            raise ValueError("the additive part's terms do not match their values")
        if len(self.table) != edges[-1] + 2 or not np.isfinite(np.append(self.knots, self.fills)).all():
            raise ValueError("the additive part's terms do not match their values")

    @cached_property
    def ramps(self) -> Ramps:
        return Ramps(self.columns, self.knots, self.starts, self.fills)

    def positions(self, X: Samples) -> np.ndarray:
        """Rows × terms: where each row lies in the table. The constant is the last term."""
        positions = np.full((X.shape[0], len(self.edges)), float(self.edges[-1]))
        if len(self.columns):
            positions[:, :-1] = np.nan_to_num(self.ramps(X)[0], copy=False)
            positions[:, :-1] *= np.diff(self.edges) - 1
            positions[:, :-1] += self.edges[:-1]
        return positions

    def __call__(self, X: Samples) -> np.ndarray:
        """Rows × outputs."""
        return interpolated_sums(self.positions(X), self.table)

    def exported(self, tracer: Any, kernel: Any) -> Any:
        """The same as symbols: a constant, plus a ramp between each two knots and a mark for each level or for NaN.

        The model's `kernel` has nearly the same features, and gets them from the same nodes.
        """
        constant, columns, knots, fills, coef = self.table[-2], [], [], [], []
        for term, own in enumerate(np.split(self.knots, self.starts[1:])[:-1]):
            values = self.table[self.edges[term] : self.edges[term + 1]]
            constant = constant + values[0]
            if len(own) == len(values):
                features, heights = list(pairwise(own)), np.diff(values, axis=0)
            else:
                features = [(code,) for code in np.arange(own[0], own[1]) + 1] if len(own) else [()]
                heights = values[1:] - values[0]
            columns += [self.columns[term]] * len(features)
            fills += [self.fills[term]] * len(features)
            knots += features
            coef += list(heights)
        if not columns:
            return constant
        ramps = Ramps.of(columns, knots, fills)
        tracer.share_ramps(kernel, ramps)
        return tracer.ramp_sums(ramps, np.array(coef)) + constant

    def transformed(self, factor: float, shift: np.ndarray) -> Curves:
        """factor · these + shift."""
        table = factor * self.table
        table[-2] += shift
        return replace(self, table=table)
