"""Exact fits that are too long to ask of the peers."""

from typing import Any

import numpy as np

from benchmark import cells, public, synthetic
from benchmark.case import MERCER, Case, Figures, Group, Record
from benchmark.data import Data, Loader
from benchmark.fitting import Task, builder
from benchmark.measuring import ONCE


def _own_account(model: Any, data: Data) -> Figures:
    """Recomputing the violation would take longer than the fit."""
    return {"support_vectors": len(model.support_), "reported_violation": float(np.max(model.kkt_violation_))}


def _case(name: str, title: str, load: Loader, warm_up_rows: int, **parameters: Any) -> Case:
    entrant = Task(load, repeats=ONCE, warm_up_rows=warm_up_rows).entrant(
        builder("mercer.SVC", **parameters), _own_account
    )
    return Case(name, title, {MERCER: entrant})


def _row(record: Record) -> list[str]:
    figures = record["entrants"][MERCER]
    times = [cells.duration(figures), cells.duration(figures, "predict")]
    account = [cells.number(figures, "support_vectors", ","), cells.number(figures, "reported_violation", ".2g")]
    return [record["title"], cells.shape(record), *times, cells.score(figures), *account, cells.memory(figures)]


def _render(records: list[Record]) -> list[str]:
    header = ["Data", "Rows × features", "Fit", "Predict", "Accuracy", "Support vectors", "`kkt_violation_`", "Peak MB"]
    return ["An exact SVC with the default `cache_size`, in single runs.", cells.table(header, map(_row, records))]


_CASES = [
    # The setting for which Xiao, Rasul and Vollgraf (2017) report an accuracy of 0.897.
    _case("large-fashion", "Fashion-MNIST", public.loader(public.fashion_standardised), 6000, C=10, gamma=1 / 784),
    _case(
        "large-moons",
        "synthetic moons",
        synthetic.loader(synthetic.moons, 500_000, 10_000, noise=0.17),
        30_000,
        gamma=2,
    ),
]
GROUP = Group("large", "Large exact fits", _CASES, _render)
