"""A product over a table's columns, which follows sharp rules and near copies better than one distance over all."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.formula.expression import Node
from mercer.formula.leaves import SameBox
from mercer.kernels.base import Kernel, Learnable
from mercer.kernels.table.ramped import Ramps, summary
from mercer.kernels.vector.distance import check_widths


class Rules(Kernel):
    """The probability that two rows share a box, when each column is cut at random places or not at all.

    Each factor of the product reads the features from `firsts[c]` up to the next factor's. `sigma` has a width for each
    feature, and then one for each factor, as `SameBox` takes them. `labels` describes each feature, and `names` each
    column.
    """

    is_psd = True
    _numeric = False  # NaN is a value here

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

    @property
    def ramps(self) -> Ramps:
        return Ramps(self.columns, self.knots, self.starts, self.fills)

    def _check(self) -> None:
        check_widths("sigma", self.sigma)
        self.ramps.check()
        sizes = np.diff(self.firsts, append=len(self.columns))
        has_factors = self.firsts.dtype == np.int64 and len(sizes) and not self.firsts[0] and sizes.min() > 0
        if not (has_factors and self.labels.shape == self.columns.shape and self.columns.max() < len(self.names)):
            raise ValueError("The features of a learned kernel do not match its columns.")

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
