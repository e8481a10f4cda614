"""What embed and cluster share: a table without a target goes in, and rows, figures and a picture come out."""

from typing import Any

from mercer import formatting
from mercer.cli import flags
from mercer.cli.running import notices
from mercer.cli.terminal import labelled, say, say_json
from mercer.outputs import check_csv_name, check_outputs, check_picture_name


def read(arguments: dict[str, Any]) -> tuple[Any, Any]:
    """The data set and the options, from a command's arguments. The table is read as for one class: with no target."""
    from mercer.training.options import Options
    from mercer.training.reading import read_dataset

    given = {"model": "one-class", "ignore": arguments["ignore"] or [], "kind": flags.kinds_of(arguments["kind"])}
    options = Options.among(arguments | given)
    return read_dataset(arguments["data"], options, arguments["keep"] or []), options


def check(data: str, output: str | None, plot: str | None) -> None:
    check_csv_name(output)
    check_picture_name(plot, "plot")
    check_outputs([output, plot], [data])


def draw(path: str, coordinates: Any, labels: Any, name: str | None) -> None:
    """Draw the rows, coloured by their labels. `name` says what those are."""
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
    from mercer.tables.writing import beside, csv_writer

    table = dataset.table
    facts, to_file = table.describe() | figures, output not in (None, "-")
    if to_file or not as_json:
        with csv_writer(output or "-", verbatim) as writer:
            writer.write(beside(table.copied, results))
    if as_json:
        rows = {} if to_file else {name: values.tolist() for name, values in results.items()}
        say_json(facts | rows | {"notices": notices})
        return
    lines = formatting.data_lines(facts) + formatting.model_lines(facts)
    if "eigenvalues" in facts:
        lines.append(("Spectrum", _listed(facts["eigenvalues"])))
    if "sizes" in facts:
        lines.append(("Sizes", _listed(facts["sizes"])))
        lines.append(("Medoids", f"{table.source.notes.unit}s {_listed(facts['medoid_lines'])}"))
    say(*labelled(lines), error=not to_file)


def _listed(values: list[Any]) -> str:
    return formatting.some([formatting.number(value).replace(",", "") for value in values])
