"""mercer evaluate"""

from typing import Annotated, Any

from typer import Option

from mercer.cli import flags
from mercer.cli.applying import model_and_rows
from mercer.cli.running import notices
from mercer.cli.terminal import progress, say, say_json
from mercer.cli.wording import score_lines


@flags.reads_table
def evaluate(
    model: flags.Model,
    data: flags.Data,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of true values, if it is not the model's own.")
    ] = None,
    as_json: flags.Json = False,
    *,
    reading: Any,
) -> None:
    """Score a model on a table that holds the true values.

    Gives the accuracy, figures for each class and the confusion matrix, or else r2, rmse and mae.
    """
    with progress("Evaluating"), model_and_rows(model, data, reading, target) as (fitted, source, batches):
        from mercer.workflow import predictions

        scores = predictions.evaluate(fitted, batches, source)
    if as_json:
        say_json(scores | {"notices": notices})
    else:
        say(*score_lines(scores))
