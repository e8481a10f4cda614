"""The report's section on how the model errs on rows that it has not seen."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from mercer.plot.marks import dots
from mercer.plot.pictures import new_axes
from mercer.plot.style import COLOURS, INK, short
from mercer.report.markup import Html, element, image, table
from mercer.report.ranking import ranking_section
from mercer.tables.encoding.levels import positions
from mercer.workflow import scores, wording
from mercer.workflow.plan import Unseen
from mercer.workflow.predictor import Predictor
from mercer.workflow.wording import number, share

_MOST_CLASSES = 30


def errors_section(predictor: Predictor, y: np.ndarray, unseen: Unseen | None, known: dict[str, Any]) -> Iterator[Html]:
    yield element("h2", "The errors")
    if unseen is None:
        yield element("p", "There are too few rows to cross-validate.")
        return
    truth, answers = y[unseen.rows], unseen.answers._replace(lower=None)
    how = f"On the {len(truth):,} rows held out"
    if unseen.folds:
        how = f"By {unseen.folds}-fold cross-validation on {'all ' * (len(truth) == len(y))}{len(truth):,} rows"
    how += f", each from other values of {known['group']}" if "group" in known else ""
    how += ", each from earlier rows" if "time" in known else ""
    figures = scores.of_answers(predictor, truth, answers)
    searched = "search" in known and "rival" not in known
    flattered = " The search chose its parameters on these rows too, so this may be a little optimistic."
    yield element("p", f"{how}: {wording.headline(figures)}.{flattered * bool(unseen.folds and searched)}")
    if answers.scores is None:
        yield from _residuals(truth, answers.predicted)
    else:
        yield from _confusion(figures)
        yield from ranking_section(predictor, positions(truth, predictor.labels), answers.scores, figures)


def _confusion(figures: dict[str, Any]) -> Iterator[Html]:
    labels, matrix = [short(label, 60) for label in figures["labels"]], np.array(figures["confusion_matrix"])
    if len(labels) <= _MOST_CLASSES:
        rows: list[list[Any]] = [
            [labels[i], *(_shaded(int(count), row.sum(), i == j) for j, count in enumerate(row))]
            for i, row in enumerate(matrix)
        ]
        yield table("Confusion matrix: true classes down, predictions across", ["", *labels], rows)
    else:
        pairs = Counter({(i, j): int(matrix[i, j]) for i, j in zip(*matrix.nonzero(), strict=True) if i != j})
        rows = [[labels[i], labels[j], number(count)] for (i, j), count in pairs.most_common(_MOST_CLASSES)]
        yield table("The commonest confusions", ["true class", "predicted", "rows"], rows)
    rows = [
        [label, share(own["precision"]), share(own["recall"]), share(own["f1"]), number(own["rows"])]
        for label, own in zip(labels, figures["per_class"].values(), strict=True)
    ]
    yield table("By class", ["class", "precision", "recall", "f1", "rows"], rows)


def _shaded(count: int, total: int, right: bool) -> Html:
    """Blue if right and orange if wrong, the deeper the larger a share of its class it is."""
    opacity = round(150 * np.sqrt(count / max(total, 1)))
    return element("td", number(count), style=f"background:{COLOURS[0 if right else 1]}{opacity:02x}")


def _residuals(truth: np.ndarray, predicted: np.ndarray) -> Iterator[Html]:
    residuals = truth - predicted
    ax = new_axes(6.4, 3.6)
    ax.scatter(predicted, residuals, color=COLOURS[0], alpha=0.6, **dots(len(residuals)))
    ax.axhline(0, color=INK, linewidth=1, zorder=4)
    ax.set(xlabel="prediction", ylabel="residual: truth − prediction")
    tally = ax.inset_axes((1.02, 0, 0.18, 1), sharey=ax)
    tally.hist(residuals, 40, orientation="horizontal", color=COLOURS[0])
    tally.set_axis_off()
    yield image(ax, "The residuals against the predictions, and their histogram")
