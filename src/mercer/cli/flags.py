"""Arguments and flags that several commands share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from mercer.outputs import check_outputs

Data = Annotated[
    str, Argument(metavar="DATA", help="CSV, xlsx, Parquet, ARFF, LIBSVM, FASTA or FASTQ; - for standard input.")
]
Model = Annotated[str, Argument(metavar="MODEL", help="A model from mercer train, mercer.save or LIBSVM.")]
CsvOutput = Annotated[str | None, Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")]
Json = Annotated[bool, Option("--json", help="Print the figures as JSON.")]
Keep = Annotated[list[str] | None, Option(metavar="COLUMN", help="Copy this column to the output. Repeatable.")]
Verbatim = Annotated[bool, Option("--verbatim", help="Put no ' before text that a spreadsheet would run as a formula.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Do not learn from this column. Repeatable.")]
Kind = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=KIND", help="Treat a column as number, date, category, text or sequence. Repeatable."),
]
Kernel = Annotated[
    str | None,
    Option(metavar="TEXT", help="A name such as rbf, linear or poly, or a formula: 'matern(nu=1.5) + linear'."),
]
Gamma = Annotated[float | None, Option("--gamma", metavar="X", min=0, help="Of a named kernel, on the scaled columns.")]
Landmarks = Annotated[int | None, Option(metavar="N", min=1, help="Approximate the kernel on this many rows.")]
Exact = Annotated[bool, Option("--exact", help="Approximate nothing, however large the data.")]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, max=2**32 - 1, help="For all that is random.")]
Jobs = Annotated[int | None, Option("--jobs", metavar="N", min=1, help="Threads. By default, all cores.")]
Device = Annotated[str | None, Option(metavar="NAME", help="A GPU, such as cuda or cuda:1. By default, the processor.")]
Label = Annotated[
    str | None, Option("--target", metavar="COLUMN", help="A column of labels: not learned from, but copied out.")
]
Truth = Annotated[
    str | None, Option("--target", metavar="COLUMN", help="The column of true values, if it is not the model's own.")
]
Weight = Annotated[
    str | None,
    Option(metavar="COLUMN", help="How much each row counts. By default the model's own column; '' for none."),
]
Positive = Annotated[str | None, Option(metavar="LABEL", help="The class of interest.")]
Threshold = Annotated[float | None, Option(metavar="P", help="Predict the class of interest from this probability on.")]
Level = Annotated[
    float | None, Option(metavar="SHARE", help="Of new rows, that a regression's intervals cover (0.95).")
]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw the rows in two dimensions: PNG, SVG or PDF.")]


def _reading_flags(
    format: Annotated[
        str | None, Option(metavar="NAME", help="csv, xlsx, parquet, arff, libsvm, fasta or fastq.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or from 1.")] = None,
    separator: Annotated[str | None, Option(metavar="CHAR", help="One character, or tab, space or none.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as utf-8, cp1252 or shift-jis.")] = None,
    header: Annotated[bool | None, Option("--header/--no-header", help="Whether there is a row of names.")] = None,
    skip_rows: Annotated[int, Option(metavar="N", min=0, show_default=False, help="Lines to skip at the start.")] = 0,
    date_order: Annotated[str | None, Option(metavar="ORDER", help="dmy or mdy, for dates like 01/02/2024.")] = None,
    date_format: Annotated[
        str | None, Option(metavar="FORMAT", help="Another spelling of dates, as strptime takes it, such as %Y%m.")
    ] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="What means no value, in place of ?, NA and -999. Repeatable.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="For FASTA or FASTQ: a table to join on the records' identifiers.")
    ] = None,
) -> None:
    """Only the signature matters."""


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags on how a file is written. It gets them together, as its parameter `reading`."""
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "reading"]
    shared = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in inspect.signature(_reading_flags).parameters.values()]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from mercer.tables.options import ReadOptions

        reading = ReadOptions(**{flag.name: arguments.pop(flag.name) for flag in shared})
        if reading.labels:
            check_outputs([arguments.get(name) for name in ("output", "report", "plot")], [str(reading.labels)])
        command(**arguments, reading=reading)

    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
    return run


def runs_on_device(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flag --device, and do all its work there."""
    *own, reading = inspect.signature(command).parameters.values()
    flag = inspect.Parameter("device", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Device)

    @functools.wraps(command)
    def run(device: str | None, **arguments: Any) -> None:
        if device is None:
            return command(**arguments)
        from mercer.backends.choice import on_device

        with on_device(device):
            return command(**arguments)

    run.__signature__ = inspect.Signature([*own, flag, reading])  # type: ignore[attr-defined]
    return run


def kinds_of(pairs: list[str] | None) -> dict[str, str]:
    """The values of --kind as a dictionary."""
    from mercer.tables.encoding.kinds import KINDS

    return choices_by_column(pairs, "--kind", "KIND", KINDS)


def choices_by_column(pairs: list[str] | None, flag: str, word: str, choices: Sequence[str]) -> dict[str, str]:
    """The values of a repeatable flag of the form COLUMN=CHOICE, as a dictionary."""
    chosen: dict[str, str] = {}
    for pair in pairs or []:
        name, _, choice = pair.rpartition("=")
        choice = choice.strip().lower()
        if not name or choice not in choices:
            raise BadParameter(f"expected COLUMN={word}, with one of {', '.join(choices)}.", param_hint=flag)
        if chosen.setdefault(name, choice) != choice:
            raise BadParameter(f"{name!r} cannot be both {chosen[name]} and {choice}.", param_hint=flag)
    return chosen
