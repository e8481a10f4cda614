"""How a machine gives up its training rows. Its `_compress` method asks a `Compressor` for each of its expansions."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from mercer.gram.expansion import Expansion
from mercer.gram.summed import Summed
from mercer.samples import Samples


class CompressionError(ValueError):
    """Takes the reason why a model cannot be compressed."""

    def __str__(self) -> str:
        return f"This model cannot be compressed: {self.args[0]}."


class Compressor(Protocol):
    """Gives expansions whose basis has no training row, with at `most` so many centres if that is fewer than usual."""

    rows: Samples
    """Those on which the new functions follow the old."""

    def functions(self, expansion: Expansion, most: int | None = None, weights: np.ndarray | None = None) -> Expansion:
        """Nearly the same functions. `weights` say how much a difference matters at each of the rows."""

    def by_terms(self, expansion: Expansion, weights: np.ndarray | None = None) -> Summed:
        """The same but closer, for a machine that only calls its functions and exports them."""

    def explained(self, expansion: Expansion, most: int | None = None, merges: bool = True) -> Expansion:
        """Functions whose squares add up to nearly the same share of the prior's variance.

        Unless it `merges` them into as many as there are centres, each stands for the old one in its place.
        """
