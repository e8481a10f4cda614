"""mercer explain"""

import math
from typing import Annotated, Any

from typer import Option

from mercer.cli import flags
from mercer.cli.running import notices
from mercer.cli.terminal import aligned, progress, say, say_json
from mercer.formatting import cut, number, share

_MOST_COLUMNS, _MOST_COMPARED, _MOST_VALUES = 20, 5, 8


@flags.reads_table
@flags.runs_on_device
def explain(
    model: flags.Model,
    data: flags.Data,
    row: Annotated[
        int | None, Option(metavar="N", min=1, help="Also take this row's prediction apart, from 1.")
    ] = None,
    training: Annotated[
        str | None, Option(metavar="FILE", help="The training table, for similar rows, unless DATA is that table.")
    ] = None,
    target: flags.Truth = None,
    weight: flags.Weight = None,
    positive: flags.Positive = None,
    as_json: flags.Json = False,
    *,
    reading: Any,
) -> None:
    """Show which columns matter to a model, and how its prediction moves along them.

    With --row, also what each column contributes to that row's prediction, and the most similar training rows. A
    model holds no copy of its table, so those need that table as DATA or as --training.
    """
    with progress("Explaining"):
        from mercer.inference.explanation.explain import explain_table

        found = explain_table(
            model, data, reading, target=target, weight=weight, training=training, row=row, positive=positive, first=1
        )
    if as_json:
        say_json(found | {"notices": notices})
        return
    say(*_importance_lines(found), *_effect_lines(found))
    if row:
        say(*_contribution_lines(found), *_similar_lines(found))


def _importance_lines(found: dict[str, Any]) -> list[str]:
    names = list(found["importance"])
    table = [["", "importance"], *([cut(name), share(found["importance"][name])] for name in names[:_MOST_COLUMNS])]
    if "score_drop" in found:
        table[0].append(f"the fall in {found['measure']}")
        for name, row in zip(names, table[1:], strict=False):
            row.append(f"{found['score_drop'][name]:.4f}")
    lines = ["Importance: each column's share of the change in the predictions when it is shuffled", *aligned(table)]
    if len(names) > _MOST_COLUMNS:
        lines.append(f"and {len(names) - _MOST_COLUMNS:,} more, in the output of --json")
    return lines


def _effect_lines(found: dict[str, Any]) -> list[str]:
    if not found["effects"]:
        return []
    lines = ["", f"Effects: the mean {found['output']}, if every row had that value"]
    for name, effect in found["effects"].items():
        step = 1 if effect["kind"] == "category" else math.ceil(len(effect["values"]) / _MOST_VALUES)
        values = [cut(number(value)) for value in effect["values"][::step][:_MOST_VALUES]]
        means = [number(mean) for mean in effect["predictions"][::step][:_MOST_VALUES]]
        lines += ["", *aligned([[cut(name), *values], ["", *means]])]
    return lines


def _contribution_lines(found: dict[str, Any]) -> list[str]:
    parts = list(found["contributions"].items())
    if rest := parts[_MOST_COLUMNS:]:
        parts[_MOST_COLUMNS:] = [(f"{len(rest):,} more", sum(part for _, part in rest))]
    table = [["", "value", "contribution"], ["baseline", "", number(found["baseline"])]]
    for name, part in parts:
        sign = "+" if part > 0 else ""
        table.append([cut(name), cut(number(found["values"].get(name, ""))), sign + number(part)])
    table.append([cut(found["output"]), "", number(found["prediction"])])
    title = f"Row {found['row']}"
    if "label" in found:
        title += f" is predicted as {found['label']}"
    return ["", title, *aligned(table)]


def _similar_lines(found: dict[str, Any]) -> list[str]:
    similar = found["similar"]
    if not similar:
        return []
    keys = [key for key in ("row", "similarity", "target") if key in similar[0]]
    names = [name for name in found["contributions"] if name in similar[0].get("values", ())][:_MOST_COMPARED]
    rows = [[*(entry[key] for key in keys), *(entry["values"][name] for name in names)] for entry in similar]
    table = [[cut(number(cell)) for cell in row] for row in [keys + names, *rows]]
    return ["", "The most similar training rows", *aligned(table)]
