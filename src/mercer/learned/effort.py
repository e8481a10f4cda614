"""How much time a fit may spend for the sake of a lower error."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from mercer.checks import check_choice, check_number


@dataclass(frozen=True)
class Effort:
    steps: float
    """A factor on the number of steps in which the kernel is learned."""
    batch_rows: int
    """A step on many rows sees two batches of this size."""
    iterated_rows: int
    """Up to so many rows, the last fit is by conjugate gradients on the whole matrix. Cells are faster, but rougher.

    It is for two classes, which take the least work.
    """
    cell_rows: int
    """And landmarks. More than 640 gain under 1% of the error, at a cost that grows as their square."""
    swaps: int
    """The predictions from which the columns' importances are estimated."""
    seconds: float = math.inf
    """That the steps may take."""


EFFORTS = {
    "quick": Effort(steps=0.45, batch_rows=350, iterated_rows=14_000, cell_rows=320, swaps=2000),
    "default": Effort(steps=1.0, batch_rows=700, iterated_rows=25_000, cell_rows=640, swaps=6000),
    "best": Effort(steps=1.25, batch_rows=1200, iterated_rows=50_000, cell_rows=640, swaps=6000),
}


def effort_of(name: str, time_budget: float | None) -> Effort:
    """What a user has asked for, or an error."""
    check_choice("effort", name, tuple(EFFORTS))
    if time_budget is None:
        return EFFORTS[name]
    check_number("time_budget", time_budget, above=0, infinite=True)
    return replace(EFFORTS[name], seconds=time_budget)
