"""A product over a table's columns, which follows sharp rules and near copies better than one distance over all."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.formula.expression import Node
from mercer.formula.leaves import SameBox
from mercer.kernels.base import Learnable
from mercer.kernels.table.ramped import OnRamps, summary
from mercer.kernels.vector.distance import check_widths


class Rules(OnRamps):
    """The probability that two rows share a box, when each column is cut at random places or not at all.

    Each factor of the product reads the features from `firsts[c]` up to the next factor's. `sigma` has a width for each
    feature, and then one for each factor, as `SameBox` takes them.
    """

    def __init__(
        self,
        columns: np.ndarray,
        knots: np.ndarray,
        starts: np.ndarray,
        fills: np.ndarray,
        firsts: np.ndarray,
        labels: np.ndarray,
        names: np.ndarray,
        sigma: Any,
    ) -> None:
        self.columns, self.knots, self.starts, self.fills = columns, knots, starts, fills
        self.firsts, self.labels, self.names, self.sigma = firsts, labels, names, sigma

    def _check(self) -> None:
        check_widths("sigma", self.sigma)
        sizes = np.diff(self.firsts, append=len(self.columns))
        self._check_features(self.firsts.dtype == np.int64 and self.firsts[:1].tolist() == [0] and sizes.min() > 0)

    def _formula(self) -> Node:
        return SameBox(self.firsts, self.sigma).through((self.ramps,))

    def _learnable(self) -> list[Learnable]:
        columns = np.append(self.columns, self.columns[self.firsts])
        return [Learnable("sigma", self, "sigma", np.unique(columns, return_inverse=True)[1])]

    @property
    def _label(self) -> str:
        return "rules"

    def _written(self, python: bool) -> str:
        slopes, floors = SameBox(self.firsts, self.sigma).parameters(len(self.columns))
        above_floors = np.minimum((1 - floors) / np.add.reduceat(slopes, self.firsts), 1)
        drops = slopes * above_floors.repeat(np.diff(self.firsts, append=len(slopes)))
        return summary(self._label, self.columns, drops, self.names, self.labels)
