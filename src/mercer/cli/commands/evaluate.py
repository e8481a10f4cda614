"""mercer evaluate"""

from typing import Annotated, Any

from typer import Option

from mercer.cli import flags
from mercer.cli.running import notices
from mercer.cli.terminal import aligned, progress, say, say_json
from mercer.workflow.wording import number, share

_MOST_CLASSES = 30  # in a confusion matrix that a terminal can show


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
    with progress("Evaluating"):
        from mercer.workflow import predictions
        from mercer.workflow.applying import model_and_rows

        with model_and_rows(model, data, reading, target) as (fitted, source, batches):
            scores = predictions.evaluate(fitted, batches, source)
    if as_json:
        say_json(scores | {"notices": notices})
    else:
        say(*_score_lines(scores))


def _score_lines(scores: dict[str, Any]) -> list[str]:
    figures: list[tuple[str, str]]
    figures = [(name, share(scores[name])) for name in ("inside", "accuracy", "balanced_accuracy") if name in scores]
    figures += [(name, number(scores[name])) for name in ("r2", "rmse", "mae", "rows") if name in scores]
    lines = aligned(figures)
    if "per_class" not in scores:
        return lines
    by_class = [
        [label, share(own["precision"]), share(own["recall"]), share(own["f1"]), number(own["rows"])]
        for label, own in scores["per_class"].items()
    ]
    lines += ["", *aligned([["class", "precision", "recall", "f1", "rows"], *by_class]), ""]
    labels = scores["labels"]
    if len(labels) > _MOST_CLASSES:
        return [*lines, f"The confusion matrix of {len(labels)} classes is in the output of --json."]
    rows = [[label, *row] for label, row in zip(labels, scores["confusion_matrix"], strict=True)]
    return [*lines, "Confusion matrix, with a row for each true class:", *aligned([["", *labels], *rows])]
