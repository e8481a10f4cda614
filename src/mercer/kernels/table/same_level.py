"""Whether two rows are in the same category."""

from __future__ import annotations

import numpy as np

from mercer.formula.expression import Apply, Node
from mercer.formula.leaves import L1Distance
from mercer.formula.views import Columns
from mercer.kernels.base import Kernel


class SameLevel(Kernel):
    """1 where a column of whole-number codes agrees, and otherwise 0. It costs the same for any number of levels."""

    is_psd = True
    _numeric = False
    _continuous = ()

    def __init__(self, column: int, name: str) -> None:
        self.column, self.name = column, name

    def _formula(self) -> Node:
        return 1 - Apply(np.minimum, (L1Distance(sigma=0.5).through((Columns(self.column),)), 1))

    @property
    def _label(self) -> str:
        return "same"

    def _written(self, python: bool) -> str:
        return f"same({self.name})"
