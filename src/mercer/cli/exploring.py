"""What embed and cluster share: a table without a target goes in, and rows, figures and a picture come out."""

from typing import Any

from mercer.cli import flags
from mercer.cli.csv_output import beside, csv_output
from mercer.cli.output_names import check_csv_name, check_outputs, check_picture_name
from mercer.cli.running import notices
from mercer.cli.terminal import labelled, say, say_json
from mercer.workflow import wording


def read(
    data: str,
    reading: Any,
    target: str | None,
    kind: list[str] | None,
    ignore: list[str] | None,
    keep: list[str] | None,
) -> Any:
    from mercer.workflow.dataset import read_dataset
    from mercer.workflow.targets import ONE_CLASS

    kinds = flags.kinds_of(kind)
    return read_dataset(data, reading, target=target, task=ONE_CLASS, kinds=kinds, ignore=ignore or [], keep=keep or [])


def check(data: str, output: str | None, plot: str | None) -> None:
    check_csv_name(output)
    check_picture_name(plot, "--plot")
    check_outputs([output, plot], [data])


def draw(path: str, coordinates: Any, labels: Any, name: str | None) -> None:
    """`name` is what the labels are."""
    import pandas as pd

    from mercer.plot import embedding
    from mercer.plot.pictures import picture

    with picture(path) as ax:
        embedding(coordinates, None if labels is None else pd.Series(labels).rename(name), ax=ax)


def deliver(
    dataset: Any,
    results: dict[str, Any],
    figures: dict[str, Any],
    *,
    output: str | None,
    as_json: bool,
    verbatim: bool,
) -> None:
    """The rows take standard output unless they have a file. With --json they are then part of the JSON."""
    facts, to_file = dataset.describe() | figures, output not in (None, "-")
    if to_file or not as_json:
        with csv_output(output, verbatim) as write:
            write(beside(dataset.cells, results))
    if as_json:
        rows = {} if to_file else {name: values.tolist() for name, values in results.items()}
        say_json(facts | rows | {"notices": notices})
        return
    lines = wording.data_facts(facts) + wording.model_facts(facts)
    for name, label in (("eigenvalues", "Spectrum"), ("sizes", "Sizes"), ("medoid_lines", "Medoids")):
        if name in facts:
            prefix = f"{dataset.source.notes.unit}s " if name == "medoid_lines" else ""
            lines.append(
                (label, prefix + wording.some([wording.number(value).replace(",", "") for value in facts[name]]))
            )
    say(*labelled(lines), error=not to_file)
