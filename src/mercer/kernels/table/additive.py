"""A linear kernel on features of single columns, whose functions are sums of one curve for each column."""

from __future__ import annotations

import numpy as np

from mercer.formula.expression import Node
from mercer.formula.leaves import Dot
from mercer.formula.views import Shift
from mercer.kernels.base import Kernel
from mercer.kernels.table.in_days import Stretch
from mercer.kernels.table.ramped import Ramps, summary


class Additive(Kernel):
    """The dot product of a table's ramps, ranks and marks, each less its `centre` and times its scale.

    `labels` describes each feature, and `names` each column.
    """

    is_psd = True
    _numeric = False  # NaN is a value here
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

    @property
    def ramps(self) -> Ramps:
        return Ramps(self.columns, self.knots, self.starts, self.fills)

    def _check(self) -> None:
        self.ramps.check()
        is_sized = self.labels.shape == self.centre.shape == self.scales.shape == self.columns.shape
        if not (is_sized and 0 <= self.columns.max(initial=-1) < len(self.names)):
            raise ValueError("The features of a learned kernel do not match its columns.")

    def _formula(self) -> Node:
        return Dot().through((self.ramps, Shift(self.centre), Stretch(self.scales)))

    @property
    def _label(self) -> str:
        return "additive"

    def _written(self, python: bool) -> str:
        return summary(self._label, self.columns, self.scales**2, self.names, self.labels)
