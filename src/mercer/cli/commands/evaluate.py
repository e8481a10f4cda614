"""mercer evaluate"""

from typing import Any

from mercer.cli import flags
from mercer.cli.running import notices
from mercer.cli.terminal import aligned, progress, say, say_json
from mercer.workflow.wording import RANKING, number, share, thresholds

_MOST_CLASSES = 30  # in a confusion matrix that a terminal can show


@flags.reads_table
@flags.runs_on_device
def evaluate(
    model: flags.Model,
    data: flags.Data,
    target: flags.Truth = None,
    positive: flags.Positive = None,
    threshold: flags.Threshold = None,
    level: flags.Level = None,
    as_json: flags.Json = False,
    *,
    reading: Any,
) -> None:
    """Score a model on a table that holds the true values.

    For classes: the accuracy, how well they are ranked, what other thresholds would give, and the confusion matrix.
    For regression: r2, rmse, mae, and how well the intervals hold.
    """
    with progress("Evaluating"):
        from mercer.workflow import evaluation
        from mercer.workflow.applying import model_and_rows

        with model_and_rows(model, data, reading, target) as (fitted, source, batches):
            scores = evaluation.evaluate(fitted, batches, source, positive, threshold, level)
    if as_json:
        say_json(scores | {"notices": notices})
    else:
        say(*_score_lines(scores))


def _score_lines(scores: dict[str, Any]) -> list[str]:
    figures: list[tuple[str, str]]
    figures = [(name, share(scores[name])) for name in ("inside", "accuracy", "balanced_accuracy") if name in scores]
    names = *RANKING, "positive", "threshold", "r2", "rmse", "mae", "width"
    figures += [(name, number(scores[name])) for name in names if name in scores]
    figures += [(name, share(scores[name])) for name in ("level", "coverage") if name in scores]
    lines = aligned([*figures, ("rows", number(scores["rows"]))])
    if fifths := scores.get("coverage_by_fifth"):
        lines += ["", f"Coverage in each fifth of the predictions, from the lowest: {' '.join(map(share, fifths))}"]
    if "thresholds" in scores:
        lines += ["", *aligned(thresholds(scores))]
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
