"""The report's section on how the model errs on rows that it has not seen."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from mercer.formatting import class_table, headline, number, totals_table
from mercer.inference.metrics import score_predictions
from mercer.inference.predictor import Predictor
from mercer.plot.marks import dots
from mercer.plot.pictures import new_axes
from mercer.plot.style import COLOURS, INK, short
from mercer.report.markup import Html, element, image, table
from mercer.report.ranking_section import ranking_section
from mercer.training.candidate import Unseen
from mercer.training.pipeline import TrainingRun

_MOST_CLASSES = 30


def errors_section(training: TrainingRun) -> Iterator[Html]:
    yield element("h2", "The errors")
    unseen = training.unseen
    if unseen is None:
        yield element("p", "There are too few rows to cross-validate.")
        return
    predictor, rows = Predictor(training.model), unseen.rows
    figures = score_predictions(predictor, unseen.predictions, rows.truth, rows.weights)
    text = f"{_method(unseen)}: {headline(figures)}."
    if unseen.folds and training.candidate.search:
        text += " The search chose its parameters on these rows too, so this may be a little optimistic."
    yield element("p", text)
    if "totals_by_tenth" in figures:
        header, *tenths = totals_table(figures)
        subject = f"Rows of {short(figures['positive'], 60)}" if "positive" in figures else "Totals"
        yield table(f"{subject}, from the lowest predictions to the highest", header, tenths)
    if unseen.predictions.scores is None:
        yield from _residuals(rows.truth, unseen.predictions.predicted, rows.weights)
    else:
        yield from _confusion(figures)
        yield from ranking_section(predictor, unseen, figures)


def _method(unseen: Unseen) -> str:
    """How the rows were kept from the fits that predicted them."""
    rows, roles = unseen.rows, unseen.rows.table.roles
    text = f"On the {len(rows):,} rows held out"
    if unseen.folds:
        text = f"By {unseen.folds}-fold cross-validation on {'all ' if rows.is_whole else ''}{len(rows):,} rows"
    if roles.group:
        text += f", each from other values of {roles.group}"
    if roles.time:
        text += ", each from earlier rows"
    if rows.weights is not None:
        text += f", weighted by {roles.weight or 'the weights given'}"
    return text


def _confusion(figures: dict[str, Any]) -> Iterator[Html]:
    labels, matrix = [short(label, 60) for label in figures["labels"]], figures["confusion_matrix"]
    rows: list[list[Any]]
    if len(labels) <= _MOST_CLASSES:
        rows = [
            [labels[i], *(_shaded(count, sum(row), i == j) for j, count in enumerate(row))]
            for i, row in enumerate(matrix)
        ]
        yield table("Confusion matrix: true classes down, predictions across", ["", *labels], rows)
    else:
        pairs = Counter({(i, j): matrix[i][j] for i, j in np.argwhere(matrix) if i != j})
        rows = [[labels[i], labels[j], number(count)] for (i, j), count in pairs.most_common(_MOST_CLASSES)]
        yield table("The commonest confusions", ["true class", "predicted", "count"], rows)
    header, *by_class = class_table(figures)
    yield table("By class", header, by_class)


def _shaded(count: float, total: float, right: bool) -> Html:
    """A cell that is blue if right and orange if wrong, the deeper the larger a share of its class it is."""
    opacity = round(150 * np.sqrt(count / (total or 1)))
    return element("td", number(count), style=f"background:{COLOURS[0 if right else 1]}{opacity:02x}")


def _residuals(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> Iterator[Html]:
    residuals = truth - predicted
    ax = new_axes(6.4, 3.6)
    ax.scatter(predicted, residuals, color=COLOURS[0], alpha=0.6, **dots(len(residuals)))
    ax.axhline(0, color=INK, linewidth=1, zorder=4)
    ax.set(xlabel="prediction", ylabel="residual: truth − prediction")
    tally = ax.inset_axes((1.02, 0, 0.18, 1), sharey=ax)
    tally.hist(residuals, 40, weights=weights, orientation="horizontal", color=COLOURS[0])
    tally.set_axis_off()
    yield image(ax, "The residuals against the predictions, and their histogram")
