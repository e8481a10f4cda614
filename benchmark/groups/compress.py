"""What `mercer.compress` gains and loses on the model that `mercer.train` gives with no argument."""

import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmark import cells, public
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.groups.onnx import REPEATS, asking
from benchmark.measuring import MEGABYTE, ONCE, median_time

_TARGETS = {"housing.csv": "median_house_value", "diamonds.csv.gz": "price", "telco.csv.gz": "churn"}


def _error(model: Any, test: pd.DataFrame, target: str) -> float:
    if not hasattr(model, "classes_"):
        return float(np.sqrt(np.mean((model.predict(test) - test[target]) ** 2)))
    truth = test[[target]].to_numpy() == model.classes_
    return float(np.sqrt(np.sum((model.predict_proba(test) - truth) ** 2) / len(test)))


def _enter(file: str, settings: Settings) -> Figures:
    table, target = pd.read_csv(public.locate(f"tables/{file}")).sample(frac=1, random_state=0), _TARGETS[file]
    cut = len(table) // 4
    train, test = table[cut:][: settings.rows(len(table) - cut)], table[:cut]
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        whole, small = Path(folder, "whole"), Path(folder, "small")
        model = create("mercer.train", train, target, output=whole)
        seconds, compressed = median_time(partial(create, "mercer.compress", model, output=small), ONCE)
        figures = {
            "rows": len(train),
            "fit": seconds,
            "centres": compressed.compression_["centres"],
            "expected": compressed.compression_.get("extra_error"),
            "extra": _error(compressed, test, target) / _error(model, test, target) - 1,
        }
        for name, each, path in ("whole", model, whole), ("small", compressed, small):
            graph = create("mercer.io.to_onnx", each).SerializeToString()
            figures[f"{name}_file"], figures[f"{name}_graph"] = path.stat().st_size / MEGABYTE, len(graph) / MEGABYTE
            figures[f"{name}_row"] = median_time(asking(graph, test[:1]), REPEATS)[0]
    return figures


def _row(record: Record) -> list[str]:
    figures = record["entrants"][MERCER]
    sizes = [
        " → ".join(cells.number(figures, f"{name}_{kind}", ".2f") for name in ("whole", "small"))
        for kind in ("file", "graph")
    ]
    return [
        record["title"],
        " → ".join(cells.number(figures, name, ",") for name in ("rows", "centres")),
        *sizes,
        " → ".join(cells.duration(figures, f"{name}_row") for name in ("whole", "small")),
        cells.number(figures, "extra", "+.1%"),
        cells.number(figures, "expected", "+.1%"),
        cells.duration(figures),
    ]


def _render(records: list[Record]) -> list[str]:
    header = ["Table", "Rows → centres", "File, MB", "ONNX, MB", "One row in ONNX Runtime", "Error", "Foretold", "Time"]
    return [
        "The model from `mercer.train`, before and after `mercer.compress`, both on their defaults. A quarter of each "
        'table tests. The error is the RMSE of the values or the probabilities, and "foretold" is `extra_error`.',
        cells.table(header, map(_row, records)),
    ]


_CASES = [
    Case(f"compress-{file.partition('.')[0]}", file.partition(".")[0], {MERCER: partial(_enter, file)})
    for file in _TARGETS
]
GROUP = Group("compress", "Compressed models", _CASES, _render)
