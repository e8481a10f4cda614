"""mercer predict"""

import sys
from contextlib import nullcontext
from typing import Annotated, Any

from typer import Option

from mercer.cli import flags
from mercer.cli.csv_output import beside, csv_output
from mercer.cli.output_names import check_csv_name, check_outputs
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
    keep: flags.Keep = None,
    verbatim: flags.Verbatim = False,
    *,
    reading: Any,
) -> None:
    """Write CSV with a prediction for each row of a table.

    Columns are matched by name, in any order; the target and further columns may be there or not. A file of any
    length is read piece by piece.
    """
    check_csv_name(output)
    check_outputs([output], [model, data])
    from mercer.tables.matching import find_column
    from mercer.workflow.applying import model_and_rows
    from mercer.workflow.predictor import Predictor

    # Rows that arrive on the terminal are their own sign of progress.
    spinner = nullcontext(len) if output in (None, "-") and sys.stdout.isatty() else progress("Predicting")
    with csv_output(output, verbatim) as write, spinner as stage, model_and_rows(model, data, reading, None) as opened:
        fitted, source, batches = opened
        predictor, done = Predictor(fitted, positive, threshold, level), 0
        for batch in batches:
            results = predictor.columns(batch.X, proba or level is not None)
            kept = dict.fromkeys(find_column(list(batch.cells), name, "--keep", source.notes) for name in keep or [])
            write(beside(batch.cells[list(kept)], results))
            done += len(batch.cells)
            stage(f"Predicted {done:,} rows")
