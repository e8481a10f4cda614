"""What the benchmark is made of: groups of cases, and the entrants of a case."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

MERCER = "Mercer"
SKLEARN = "scikit-learn"
INTELEX = "intelex"
INTELEX_FLOAT32 = "intelex float32"

Figures = dict[str, Any]
"""What one entrant measured. If it measured nothing, one of `skipped`, `failed` and `over_limit` says why."""

Record = dict[str, Any]
"""One case as it is saved: `group`, `title`, `scale`, `date`, and `entrants`, the figures by entrant."""


class MissingError(Exception):
    """A data set or a peer is absent. The message says what is needed."""


@dataclass(frozen=True)
class Settings:
    scale: float
    limit: float

    def rows(self, full: int) -> int:
        """The rows to use in place of `full`. The floor keeps every problem well posed."""
        return min(full, max(300, round(full * self.scale)))


Entrant = Callable[[Settings], Figures]


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    entrants: dict[str, Entrant]
    """Each is measured in a process of its own. Mercer's come first."""

    def is_peer(self, entrant: str) -> bool:
        return MERCER in self.entrants and not entrant.startswith(MERCER)


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    cases: Sequence[Case]
    render: Callable[[list[Record]], list[str]]
    """Gives the tables and paragraphs, in Markdown."""
    limit: float = 900
    """Seconds for one fit."""
    warm_up: Callable[[], None] | None = None
    """Runs once before the cases, where they cannot warm themselves up."""
