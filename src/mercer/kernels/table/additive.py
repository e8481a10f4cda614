"""A linear kernel on features of single columns, whose functions are sums of one curve for each column."""

from __future__ import annotations

import numpy as np

from mercer.formula.expression import Node
from mercer.formula.leaves import Dot
from mercer.formula.views import Shift
from mercer.kernels.table.in_days import Stretch
from mercer.kernels.table.ramped import OnRamps, summary


class Additive(OnRamps):
    """The dot product of a table's ramps, ranks and marks, each less its `centre` and times its scale."""

    _continuous = ()

    def __init__(
        self,
        columns: np.ndarray,
        knots: np.ndarray,
        starts: np.ndarray,
        fills: np.ndarray,
        labels: np.ndarray,
        names: np.ndarray,
        centre: np.ndarray,
        scales: np.ndarray,
    ) -> None:
        self.columns, self.knots, self.starts, self.fills = columns, knots, starts, fills
        self.labels, self.names, self.centre, self.scales = labels, names, centre, scales

    def _check(self) -> None:
        self._check_features(self.centre.shape == self.scales.shape == self.columns.shape)

    def _formula(self) -> Node:
        return Dot().through((self.ramps, Shift(self.centre), Stretch(self.scales)))

    @property
    def _label(self) -> str:
        return "additive"

    def _written(self, python: bool) -> str:
        return summary(self._label, self.columns, self.scales**2, self.names, self.labels)
