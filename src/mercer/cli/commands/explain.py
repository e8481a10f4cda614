"""mercer explain"""

from typing import Annotated, Any

from typer import Option

from mercer.cli import flags
from mercer.cli.running import notices
from mercer.cli.terminal import aligned, progress, say, say_json
from mercer.workflow.wording import MEASURES, cut, number

_MOST_COLUMNS, _MOST_COMPARED, _MOST_VALUES = 20, 5, 8


@flags.reads_table
@flags.runs_on_device
def explain(
    model: flags.Model,
    data: flags.Data,
    row: Annotated[
        int | None, Option(metavar="N", min=1, help="Also take this row's prediction apart, from 1.")
    ] = None,
    target: flags.Truth = None,
    positive: flags.Positive = None,
    as_json: flags.Json = False,
    *,
    reading: Any,
) -> None:
    """Show which columns matter to a model, and how its prediction moves along them.

    With --row, also what each column contributes to that row's prediction, and the most similar training rows.
    """
    with progress("Explaining"):
        from mercer.explanation import explaining
        from mercer.workflow.applying import joined, model_and_rows

        with model_and_rows(model, data, reading, target) as (fitted, source, batches):
            found = explaining.explain(fitted, joined(batches, source), source, row, positive, first=1)
    if as_json:
        say_json(found | {"notices": notices})
    else:
        say(*_column_lines(found), *(_row_lines(found) if row else []))


def _column_lines(found: dict[str, Any]) -> list[str]:
    shares = [[cut(name), f"{value:.4f}"] for name, value in found["importance"].items()]
    lines = [f"Importance: {MEASURES[found['measure']]} when a column is shuffled", *aligned(shares[:_MOST_COLUMNS])]
    lines += [f"and {len(shares) - _MOST_COLUMNS:,} more, in the output of --json"] * (len(shares) > _MOST_COLUMNS)
    lines += ["", f"Effects: the mean {found['output']}, if every row had that value"] * bool(found["effects"])
    for name, effect in found["effects"].items():
        step = 1 if effect["kind"] == "category" else -(-len(effect["values"]) // _MOST_VALUES)
        values, means = (effect[key][::step][:_MOST_VALUES] for key in ("values", "predictions"))
        lines += ["", *aligned([[cut(name), *(cut(number(value)) for value in values)], ["", *map(number, means)]])]
    return lines


def _row_lines(found: dict[str, Any]) -> list[str]:
    parts, values = list(found["contributions"].items()), found["values"]
    if rest := parts[_MOST_COLUMNS:]:
        parts[_MOST_COLUMNS:] = [(f"{len(rest):,} more", sum(part for _, part in rest))]
    rows = [[cut(name), cut(number(values.get(name, ""))), "+" * (part > 0) + number(part)] for name, part in parts]
    rows = [["baseline", "", number(found["baseline"])], *rows, [cut(found["output"]), "", number(found["prediction"])]]
    lines = ["", f"Row {found['row']}" + (f" is predicted as {found['label']}" if "label" in found else "")]
    lines += aligned([["", "value", "contribution"], *rows])
    if not (similar := found["similar"]):
        return lines
    keys = [key for key in ("row", "similarity", "target") if key in similar[0]]
    names = [name for name, _ in parts if name in similar[0].get("values", ())][:_MOST_COMPARED]
    rows = [[*(each[key] for key in keys), *(each["values"][name] for name in names)] for each in similar]
    table = [[cut(number(cell)) for cell in row] for row in [keys + names, *rows]]
    return [*lines, "", "The most similar training rows", *aligned(table)]
