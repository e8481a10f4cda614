"""`mercer explain` on the default model of raw public files."""

import json
import tempfile
from functools import partial
from pathlib import Path

from benchmark import cells, public
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.groups.files import compile_loops, thinned
from benchmark.measuring import MERCER_COMMAND, ONCE, median_time, output_of


def _explain(name: str, target: str, settings: Settings) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        path, model = public.locate(name), Path(folder, "model")
        path = thinned(path, Path(folder), settings.scale) if settings.scale < 1 else path
        facts = json.loads(output_of([*MERCER_COMMAND, "train", path, "--target", target, "-o", model, "--json"]))
        command = [*MERCER_COMMAND, "explain", model, path]
        columns, row = (
            median_time(partial(output_of, command + flags), ONCE, settings.limit)[0] for flags in ([], ["--row", "1"])
        )
    return {"fit": columns, "predict": row, "rows": facts["rows"], "features": facts["features"]}


def _row(record: Record) -> list[str]:
    figures = record["entrants"][MERCER]
    sizes = [cells.number(figures, key, ",") for key in ("rows", "features")]
    return [record["title"], *sizes, cells.duration(figures), cells.duration(figures, "predict")]


def _render(records: list[Record]) -> list[str]:
    return [
        "The whole command, on the model that `mercer train` gives with no flag, in single runs.",
        cells.table(["File", "Rows", "Columns", "`mercer explain`", "With `--row`"], map(_row, records)),
    ]


_CASES = [
    Case(f"explain-{name.partition('.')[0]}", name, {MERCER: partial(_explain, f"tables/{name}", target)})
    for name, target in (("housing.csv", "median_house_value"), ("telco.csv.gz", "churn"))
]
GROUP = Group("explain", "Explaining a model", _CASES, _render, warm_up=compile_loops)
