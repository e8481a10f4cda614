"""mercer compare"""

from typing import Annotated, Any

from typer import Argument, Option

from mercer.cli import flags
from mercer.cli.running import notices
from mercer.cli.terminal import aligned, labelled, progress, say, say_json
from mercer.formatting import cut, number, share, some
from mercer.outputs import check_outputs, check_picture_name

_MOST_COLUMNS, _MOST_VALUES = 20, 5


@flags.reads_table
@flags.runs_on_device
def compare(
    old: Annotated[str, Argument(metavar="OLD", help="The table to compare with, such as the training data.")],
    new: Annotated[str, Argument(metavar="NEW", help="The table that may have drifted; - for standard input.")],
    model: Annotated[
        str | None, Option(metavar="FILE", help="Weigh the columns as this model does: does the drift matter?")
    ] = None,
    alpha: Annotated[
        float, Option(metavar="P", min=0.001, max=0.5, help="The accepted chance of any false alarm.")
    ] = 0.05,
    plot: Annotated[str | None, Option(metavar="FILE", help="Draw the columns that differ: PNG, SVG or PDF.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave this column out. Repeatable.")] = None,
    kind: flags.Kind = None,
    random_state: flags.Seed = 0,
    n_jobs: flags.Jobs = None,
    as_json: flags.Json = False,
    *,
    reading: Any,
) -> None:
    """Tell whether two tables differ, in which columns, and which rows are most typical of the difference.

    The p-values are corrected for the number of columns. On large tables tiny changes are certain too, so look at the
    shift: the largest change in the share of the rows that are in one category, below one value, or missing.
    """
    check_picture_name(plot, "plot")
    check_outputs([plot], [old, new, model])
    with progress("Comparing"):
        from mercer.drift.comparison import compare_tables
        from mercer.persistence.file import load
        from mercer.runtime.threads import cores

        with cores(n_jobs):
            comparison = compare_tables(
                old,
                new,
                reading,
                model=None if model is None else load(model),
                ignore=ignore or [],
                kinds=flags.kinds_of(kind),
                alpha=alpha,
                random_state=random_state,
            )
        if plot:
            from mercer.plot.drift import draw_drift
            from mercer.plot.pictures import picture

            with picture(plot) as ax:
                draw_drift(comparison.figures["columns"], comparison.old, comparison.new, ax)
    found = comparison.figures
    if as_json:
        say_json(found | {"notices": notices})
        return
    say(*labelled([("Old", _read(found["old"])), ("New", _read(found["new"])), ("Verdict", _verdict(found))]))
    say(*labelled(_further_facts(found)), "", *_column_lines(found["columns"]))
    if found["differs"]:
        say(*_typical_lines(found, "new"), *_typical_lines(found, "old"))


def _read(side: dict[str, Any]) -> str:
    text = f"{side['rows']:,} rows from {side['file']}"
    if side["rows_compared"] < side["rows"]:
        return f"{text}, of which a random {side['rows_compared']:,} are compared"
    return text


def _verdict(found: dict[str, Any]) -> str:
    names = some([cut(column["name"]) for column in found["columns"] if column["differs"]], 5)
    evidence = f"p = {found['pvalue']:.3f}"
    if "predictions" in found:
        if found["differs"]:
            return f"the tables differ for this model ({evidence})"
        return f"no difference that this model would notice ({evidence})" + (f", but one in {names}" if names else "")
    if not found["differs"]:
        return f"no sign of a difference ({evidence})"
    return f"the tables differ ({evidence}), in {names or 'how their columns go together'}"


def _further_facts(found: dict[str, Any]) -> list[tuple[str, str]]:
    facts = []
    if means := found.get("predictions"):
        name = max(reversed(means["old"]), key=lambda name: round(abs(means["new"][name] - means["old"][name]), 12))
        facts.append(
            ("Model", f"the mean {name} goes from {number(means['old'][name])} to {number(means['new'][name])}")
        )
    if pair := found.get("correlation"):
        names = " and ".join(map(cut, pair["columns"]))
        facts.append(
            ("Changed", f"most of all the correlation of {names}, from {pair['old']:.2f} to {pair['new']:.2f}")
        )
    return facts


def _column_lines(columns: list[dict[str, Any]]) -> list[str]:
    weighed = "importance" in columns[0]
    table = [["", "differs", "p", "shift", *["importance"] * weighed, "old", "new"]]
    for column in columns[:_MOST_COLUMNS]:
        verdict = ["yes" if column["differs"] else "", f"{column['pvalue']:.3f}", share(column["shift"])]
        importance = [share(column["importance"])] if weighed else []
        table.append([cut(column["name"]), *verdict, *importance, _summary(column["old"]), _summary(column["new"])])
    if len(columns) > _MOST_COLUMNS:
        return [*aligned(table), f"and {len(columns) - _MOST_COLUMNS:,} more, in the output of --json"]
    return aligned(table)


def _summary(side: dict[str, Any]) -> str:
    parts = []
    if "mean" in side:
        parts.append(f"{number(side['mean'])} (sd {number(side['std'])})")
    if "level" in side:
        parts.append(f"{side['share']:.1%} {cut(side['level'], 16)}")
    if "first" in side:
        parts.append(f"{side['first']} to {side['last']}")
    if "mean_length" in side:
        parts.append(f"{side['mean_length']:,.0f} characters")
    if side["missing"]:
        parts.append(f"{side['missing']:.1%} missing")
    return ", ".join(parts)


def _typical_lines(found: dict[str, Any], side: str) -> list[str]:
    rows = found["typical_rows"][side]
    names = [column["name"] for column in found["columns"] if column["differs"]]
    if not names:
        names = found.get("correlation", {}).get("columns", []) + [column["name"] for column in found["columns"]]
    names = list(dict.fromkeys(names))[:_MOST_VALUES]
    table = [[row["line"], *(cut(number(row["values"][name])) for name in names)] for row in rows]
    return ["", f"Rows most typical of the {side} table", *aligned([["line", *map(cut, names)], *table])]
