"""Mercer against its fastest peer, and the tables that show it."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from benchmark import cells
from benchmark.case import MERCER, Figures, Record


@dataclass(frozen=True)
class Lead:
    """The fastest peer's time over Mercer's."""

    ratio: float
    peer: str
    is_lower_bound: bool

    def __str__(self) -> str:
        return "> " * self.is_lower_bound + cells.factor(self.ratio)


def lead(record: Record, step: str = "fit") -> Lead | None:
    ours = record["entrants"].get(MERCER, {})
    times = {
        name: figures.get(step, figures.get("over_limit") if step == "fit" else None)
        for name, figures in record["entrants"].items()
        if name != MERCER
    }
    known = {name: time for name, time in times.items() if time is not None}
    if step not in ours or not known:
        return None
    fastest = min(known, key=known.__getitem__)
    return Lead(known[fastest] / ours[step], fastest, "over_limit" in record["entrants"][fastest])


def times(records: list[Record], step: str) -> list[str]:
    """A table with a column for each entrant, and the typical speed-up."""
    names = list(dict.fromkeys(name for record in records for name in record["entrants"]))
    leads = [lead(record, step) for record in records]
    rows = [
        [
            record["title"],
            cells.shape(record),
            *(cells.duration(record["entrants"].get(name, {}), step) for name in names),
            str(found or cells.BLANK),
        ]
        for record, found in zip(records, leads, strict=True)
    ]
    blocks = [cells.table([step.capitalize(), "Rows × features", *names, "Speed-up"], rows)]
    ratios = [found.ratio for found in leads if found]
    if len(ratios) > 1:
        blocks.append(f"Speed-up over the fastest peer: {spread(ratios)}.")
    return blocks


def spread(ratios: list[float]) -> str:
    """The median, since a few large ratios would carry a mean."""
    middle, least, most = (cells.factor(summary(ratios)) for summary in (median, min, max))
    return f"{middle} at the median, from {least} to {most}"


def quality(records: list[Record], violation: bool = False, memory: bool = True) -> str:
    """What Mercer and the peer with the fastest fit achieved, and what memory they took."""
    columns: dict[str, Callable[[Figures], str]] = {"Score": cells.score}
    columns |= {"KKT violation": cells.violation} if violation else {}
    columns |= {"Peak MB": cells.memory} if memory else {}
    rows = []
    for record in records:
        found = lead(record)
        ours: Figures = record["entrants"][MERCER]
        peer: Figures = record["entrants"][found.peer] if found else {}
        pairs = [f"{cell(ours)} / {cell(peer)}" for cell in columns.values()]
        rows.append([record["title"], found.peer if found else cells.BLANK, ours.get("metric", cells.BLANK), *pairs])
    return cells.table(["Mercer / peer", "Fastest peer", "Metric", *columns], rows)
