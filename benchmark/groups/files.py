"""`mercer train` on raw public files, with no flag but the target."""

import gzip
import json
import os
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from benchmark import cells, public, synthetic
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.measuring import MERCER_COMMAND, ONCE, median_time, output_of, peak_megabytes_of_commands

_HEADER_LINES = 300  # no file's header is longer, ARFF's included
_METRICS = {"accuracy": "accuracy", "r2": "R²"}


def _train(name: str, target: str | None, test_name: str | None, settings: Settings) -> Figures:
    path, test_path = public.locate(name), test_name and public.locate(test_name)
    with tempfile.TemporaryDirectory() as folder:
        if settings.scale < 1:
            path = thinned(path, Path(folder), settings.scale)
        model = Path(folder, "model")
        command = [*MERCER_COMMAND, "train", str(path), "-o", str(model), "--json"]
        command += ["--target", target] if target else []
        seconds, printed = median_time(partial(output_of, command), ONCE, settings.limit)
        facts = json.loads(printed)
        metric = next(key for key in _METRICS if key in facts["held_out"])
        figures = {"fit": seconds, "peak_mb": peak_megabytes_of_commands(), "rows": facts["rows"]}
        figures |= {"machine": facts["machine"], "metric": _METRICS[metric], "score": facts["held_out"][metric]}
        if test_path:
            evaluation = output_of([*MERCER_COMMAND, "evaluate", model, test_path, "--json"])
            figures["test_score"] = json.loads(evaluation)[metric]
    return figures


def thinned(path: Path, folder: Path, share: float) -> Path:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    lines = content.splitlines(keepends=True)
    copy = folder / path.name.removesuffix(".gz")
    copy.write_bytes(b"".join(lines[:_HEADER_LINES] + lines[_HEADER_LINES :: round(1 / share)]))
    return copy


def compile_loops() -> None:
    """A file is trained once, so the first must not pay for compiling."""
    if not os.environ.get("MERCER_DATA"):
        return
    # If the command is broken, the cases will say so.
    with tempfile.TemporaryDirectory() as folder, suppress(RuntimeError):
        table = Path(folder, "table.csv")
        for generate in (synthetic.clusters, synthetic.friedman):
            np.savetxt(table, np.column_stack(generate(1000)), fmt="%g", delimiter=",")
            output_of([*MERCER_COMMAND, "train", table, "-o", Path(folder, "model")])


def _case(name: str, target: str | None = None, test_name: str | None = None) -> Case:
    title = Path(name).name
    return Case(
        f"file-{title.partition('.')[0].lower().replace('_', '-')}",
        title,
        {MERCER: partial(_train, name, target, test_name)},
    )


def _row(record: Record) -> list[str]:
    figures = record["entrants"][MERCER]
    scores = [cells.score(figures, named=True), cells.number(figures, "test_score", ".4f")]
    return [
        record["title"],
        cells.number(figures, "rows", ","),
        "learned" if (machine := figures.get("machine", cells.BLANK)).startswith("Learned") else machine,
        cells.duration(figures),
        *scores,
        cells.memory(figures),
    ]


def _render(records: list[Record]) -> list[str]:
    return [
        "`mercer train` with no flag but the target, from reading the file to saving the model, in single runs.",
        cells.table(
            ["File", "Rows", "Model", "Wall time", "Held out", "On its test file", "Peak MB"], map(_row, records)
        ),
    ]


_CASES = [
    _case("libsvm/heart_scale"),
    _case("libsvm/glass.scale"),
    _case("libsvm/housing_scale"),
    _case("libsvm/svmguide1", test_name="libsvm/svmguide1.t"),
    _case("libsvm/svmguide2"),
    _case("libsvm/svmguide3", test_name="libsvm/svmguide3.t"),
    _case("libsvm/dna.scale", test_name="libsvm/dna.scale.t"),
    _case("libsvm/satimage.scale.gz", test_name="libsvm/satimage.scale.t.gz"),
    _case("libsvm/a9a.gz", test_name="libsvm/a9a.t.gz"),
    _case("libsvm/w8a.gz"),
    _case("libsvm/cod-rna.gz"),
    _case("tables/abalone.data"),
    _case("tables/adult.data.gz"),  # its test file spells the labels differently
    _case("tables/credit.g.arff"),
    _case("tables/diamonds.csv.gz", target="price"),
    _case("tables/housing.csv", target="median_house_value"),
    _case("tables/letter.csv.gz", target="lettr"),
    _case("tables/mauna.txt"),
    _case("tables/shuttle.csv.gz"),
    _case("tables/winequality-red.csv"),
    _case("text/SMSSpamCollection", target="1"),
    _case("text/promoters.data", target="1"),
    _case("text/splice.arff.gz"),
]
GROUP = Group("files", "Raw files on the command line", _CASES, _render, warm_up=compile_loops)
