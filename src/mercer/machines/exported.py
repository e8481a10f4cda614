"""How a machine says what it computes, so that it can be exported without knowing the format.

Its `_exported` method is given a `Tracer`, whose values are symbols with a row for each sample. NumPy's operators and
ufuncs on them are recorded, and not computed. A machine that has error bars also has `_exported_std`.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from mercer.gram.expansion import Expansion


class Tracer(Protocol):
    """Gives the kernel's part of a prediction as symbols."""

    def functions(self, expansion: Expansion) -> Any:
        """Samples × the expansion's functions."""

    def diagonal(self, expansion: Expansion) -> Any:
        """k(x, x) under the expansion's kernel: a column, or one number for all samples."""

    def share_ramps(self, kernel: Any, ramps: Any) -> None:
        """Compute these ramps and the kernel's together. All that is asked afterwards must keep to them."""

    def ramp_sums(self, ramps: Any, coef: np.ndarray) -> Any:
        """The ramps' features of the samples, times `coef`."""

    def columns(self, places: Any) -> Any:
        """Some of the samples' columns."""

    def column(self, place: int) -> Any:
        """One of the samples' columns, as a column."""

    def entries(self, table: np.ndarray, places: Any) -> Any:
        """table[places], for symbols that are whole numbers."""

    def variance(self, explained: Expansion, noisy: Expansion | None) -> Any:
        """A column: the prior's variance, less the squares of the functions that explain it."""


class Answers(NamedTuple):
    """A machine's outputs, as symbols."""

    values: Any
    """Samples × functions; or with `labels`, each sample's place among them."""
    labels: np.ndarray | None = None
    probabilities: Any = None
    score: Any = None
    """What `decision_function` gives. A machine with labels has this or probabilities, which carry any NaN."""
    is_vector: bool = False
    """Whether the one column of `values` is to be delivered flat."""


def likeliest(labels: np.ndarray, probabilities: Any, score: Any = None) -> Answers:
    """The answers of a classifier that predicts its most probable class."""
    return Answers(probabilities.argmax(), labels, probabilities, score)
