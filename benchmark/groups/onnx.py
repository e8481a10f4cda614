"""The time for one row in ONNX Runtime, beside the model's own in Python."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmark import cells, public
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.measuring import MEGABYTE, Repeats, median_time

REPEATS = Repeats(runs=300)


def _latency(name: str, target: str, model: str, settings: Settings) -> Figures:
    with warnings.catch_warnings(action="ignore"):
        table = create("mercer.io.read_table", public.locate(f"tables/{name}"))
        table = table.sample(settings.rows(len(table)), random_state=0)
        fitted = create("mercer.train", table, target, model=model)
    content, row = create("mercer.io.to_onnx", fitted).SerializeToString(), table[:1].drop(columns=target)
    exported, own = (median_time(ask, REPEATS)[0] for ask in (asking(content, row), partial(fitted.predict, row)))
    return {"rows": len(table), "fit": exported, "predict": own, "file_mb": len(content) / MEGABYTE}


def asking(graph: bytes, rows: Any) -> Callable[[], Any]:
    """A function that has ONNX Runtime answer for the rows of a data frame."""
    session = create("onnxruntime.InferenceSession", graph)
    feed = {
        each.name: rows[[each.name]].to_numpy(object if "string" in each.type else np.float64)
        for each in session.get_inputs()
    }
    return partial(session.run, None, feed)


def _row(record: Record) -> list[str]:
    figures = record["entrants"][MERCER]
    times = cells.duration(figures), cells.duration(figures, "predict")
    return [record["title"], cells.number(figures, "rows", ","), *times, cells.number(figures, "file_mb", ".1f")]


def _render(records: list[Record]) -> list[str]:
    header = [
        "Model from `mercer train`",
        "Rows",
        "One row in ONNX Runtime",
        "In Python, from a data frame",
        "File, MB",
    ]
    return [cells.table(header, map(_row, records))]


_CASES = [
    Case(f"onnx-{name.partition('.')[0]}-{model}", f"{name}, {model}", {MERCER: partial(_latency, name, target, model)})
    for name, target, model in (
        ("housing.csv", "median_house_value", "learned"),
        ("telco.csv.gz", "churn", "svc"),
        ("concrete.csv.gz", "compressive_strength", "svr"),
    )
]
GROUP = Group("onnx", "Exported models", _CASES, _render)
