"""mercer evaluate"""

from typing import Any

from mercer.cli import flags
from mercer.cli.running import notices
from mercer.cli.terminal import aligned, progress, say, say_json
from mercer.formatting import RANKING_FIGURES, class_table, deviance_name, number, share, threshold_table, totals_table

_MOST_CLASSES = 30  # in a confusion matrix that a terminal can show


@flags.reads_table
@flags.runs_on_device
def evaluate(
    model: flags.Model,
    data: flags.Data,
    target: flags.Truth = None,
    weight: flags.Weight = None,
    positive: flags.Positive = None,
    threshold: flags.Threshold = None,
    level: flags.Level = None,
    as_json: flags.Json = False,
    *,
    reading: Any,
) -> None:
    """Score a model on a table that holds the true values.

    For classes: the accuracy, how well they are ranked, what other thresholds would give, and the confusion matrix.
    For regression: r2, rmse, mae, the deviance, and how well the intervals hold. For both: the predicted totals beside
    the actual ones.
    """
    with progress("Evaluating"):
        from mercer.inference.batches import open_rows
        from mercer.inference.evaluation import evaluate_rows

        with open_rows(model, data, reading, target) as rows:
            scores = evaluate_rows(rows, weight=weight, positive=positive, threshold=threshold, level=level)
    if as_json:
        say_json(scores | {"notices": notices})
    else:
        say(*_score_lines(scores))


def _score_lines(scores: dict[str, Any]) -> list[str]:
    figures: list[tuple[str, str]]
    figures = [(name, share(scores[name])) for name in ("inside", "accuracy", "balanced_accuracy") if name in scores]
    names = *RANKING_FIGURES, "positive", "threshold", "r2", "rmse", "mae", "width"
    figures += [(name, number(scores[name])) for name in names if name in scores]
    if deviance_name(scores):
        figures.append((deviance_name(scores), number(scores["deviance"])))
    figures += [(name, share(scores[name])) for name in ("level", "coverage") if name in scores]
    figures += [(name, number(scores[name])) for name in ("rows", "weight") if name in scores]
    lines = aligned(figures)
    if fifths := scores.get("coverage_by_fifth"):
        lines += ["", f"Coverage in each fifth of the predictions, from the lowest: {' '.join(map(share, fifths))}"]
    if "totals_by_tenth" in scores:
        lines += ["", "Totals, from the lowest predictions to the highest:", *aligned(totals_table(scores))]
    if "thresholds" in scores:
        lines += ["", *aligned(threshold_table(scores))]
    if "per_class" not in scores:
        return lines
    lines += ["", *aligned(class_table(scores)), ""]
    labels = scores["labels"]
    if len(labels) > _MOST_CLASSES:
        return [*lines, f"The confusion matrix of {len(labels)} classes is in the output of --json."]
    rows = [[label, *map(_count, row)] for label, row in zip(labels, scores["confusion_matrix"], strict=True)]
    return [*lines, "Confusion matrix, with a row for each true class:", *aligned([["", *labels], *rows])]


def _count(total: float) -> str:
    """A number of rows as it is, and a total of weights in four digits."""
    return str(total) if isinstance(total, int) else number(total)
