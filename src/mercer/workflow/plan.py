"""How a model is to be tuned and scored, and what comes of it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mercer.tables.options import TableWarning
from mercer.workflow.predictor import Answers
from mercer.workflow.scoring import check_name
from mercer.workflow.table_model import TableModel


@dataclass(frozen=True)
class Plan:
    fixed: tuple[str, ...] = ()
    holdout: float = 0.2
    folds: int = 5
    scoring: str | None = None
    search_rows: int | None = None
    time_budget: float | None = None
    seed: int = 0
    positive: str | None = None
    """The class of interest, as the training file spells it."""

    def __post_init__(self) -> None:
        if self.scoring:
            check_name(self.scoring)


class Unseen(NamedTuple):
    """Answers for some rows of a data set, each by a fit that had not seen its row."""

    rows: np.ndarray
    answers: Answers
    folds: int | None = None
    """None if these are the rows held out."""


@dataclass(frozen=True)
class Outcome:
    model: TableModel
    search: Any
    held: Unseen | None


@contextmanager
def quiet(category: type[Warning] = TableWarning) -> Iterator[None]:
    """The table's notices were given when it was read."""
    with warnings.catch_warnings(action="ignore", category=category):
        yield
