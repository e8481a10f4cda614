"""mercer predict"""

import sys
from contextlib import closing, nullcontext
from typing import Annotated, Any

from typer import BadParameter, Option

from mercer.cli import flags
from mercer.cli.terminal import progress


@flags.reads_table
@flags.runs_on_device
def predict(
    model: flags.Model,
    data: flags.Data,
    output: flags.CsvOutput = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability, or error bars.")] = False,
    positive: flags.Positive = None,
    threshold: flags.Threshold = None,
    level: flags.Level = None,
    quantiles: Annotated[
        str | None, Option(metavar="SHARES", help="Add these quantiles of a regression's target, as in 0.1,0.9.")
    ] = None,
    keep: flags.Keep = None,
    verbatim: flags.Verbatim = False,
    *,
    reading: Any,
) -> None:
    """Write CSV with a prediction for each row of a table.

    Columns are matched by name, in any order; the target and further columns may be there or not. A file of any
    length is read piece by piece.
    """
    from mercer.inference.prediction_table import predict_in_batches

    batches = predict_in_batches(
        model,
        data,
        reading,
        output=output or "-",
        proba=proba,
        positive=positive,
        threshold=threshold,
        level=level,
        quantiles=_shares(quantiles),
        keep=keep or [],
        verbatim=verbatim,
    )
    # Rows that arrive on the terminal are their own sign of progress.
    on_terminal = output in (None, "-") and sys.stdout.isatty()
    with closing(batches), nullcontext(len) if on_terminal else progress("Predicting") as begin:
        done = 0
        for columns in batches:
            done += len(next(iter(columns.values())))
            begin(f"Predicted {done:,} rows")


def _shares(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise BadParameter("expected shares between 0 and 1, as in 0.1,0.9.", param_hint="--quantiles") from None
