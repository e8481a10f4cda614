"""The page that `mercer train --report` writes: the data as read, the search, the errors and the model."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import mercer
from mercer import plot
from mercer.cli import wording
from mercer.cli.pictures import new_axes
from mercer.cli.report_folds import Unseen, unseen_predictions
from mercer.cli.report_html import Html, element, facts, image, page, table
from mercer.cli.running import notices
from mercer.cli.wording import number, share
from mercer.files import atomic_output
from mercer.plot.marks import dots
from mercer.plot.models import Opened
from mercer.plot.style import COLOURS, INK, short
from mercer.workflow import scores
from mercer.workflow.dataset import Dataset
from mercer.workflow.description import describe
from mercer.workflow.targets import CLASSIFICATION
from mercer.workflow.training import Outcome, Plan

_MOST_COLUMNS, _MOST_CLASSES, _MOST_CANDIDATES = 200, 30, 5
_FIGURES = ("converged", "kkt_violation", "duality_gap", "margin", "noise", "landmark_coverage")
_PLACES = {
    "straw": "not support vectors",
    "margin": "on the margin",
    "inside": "inside the margin",
    "wrong": "on the wrong side",
    "outside": "outside the tube or region",
}


def write_report(path: str, dataset: Dataset, outcome: Outcome, plan: Plan) -> None:
    known = describe(outcome.model)
    title = f"Predicting {dataset.target_name}" if dataset.target else "Finding unusual rows"
    body = [
        element("p", f"From {known['file']}, by Mercer {mercer.__version__}."),
        facts(line for line in wording.model_facts(known) if line[0] == "Held out"),
        *_data(dataset, Opened(outcome.model).without_codes(dataset.X), known),
        *_search(outcome.search, known),
        *(_errors(unseen_predictions(dataset, outcome, plan), known) if dataset.target else ()),
        *_model(outcome.model.machine_, known),
    ]
    with atomic_output(path) as stream:
        stream.write(page(title, body).encode(errors="backslashreplace"))


def _data(dataset: Dataset, X: Any, known: dict[str, Any]) -> Iterator[Html]:
    yield element("h2", "The data as read")
    lines = wording.data_facts(known)
    if dataset.target:
        lines.append(("Target", f"{dataset.target_name}: {known['task']}, {dataset.target.why}"))
    yield facts(lines)
    if notices:
        yield element("ul", *(element("li", text) for text in notices))
    columns = [(name, kind, X[name]) for name, kind in list(known["columns"].items())[:_MOST_COLUMNS]]
    if dataset.target:
        columns.insert(0, (dataset.target_name, "target", dataset.target.values))
    if columns:
        cut = f"The first {_MOST_COLUMNS} columns" if len(known["columns"]) > _MOST_COLUMNS else "Columns"
        rows = ([name, kind.replace("ignore", "left out"), *_summary(values)] for name, kind, values in columns)
        yield table(cut, ["name", "read as", "missing", "values"], rows, words=True)


def _summary(column: pd.Series) -> tuple[str, str]:
    """How many values are missing, and what the others are like."""
    values = column.dropna()
    values = values if values.dtype.kind in "iufM" else values[values != ""]
    missing = number(len(column) - len(values))
    if values.empty:
        return missing, ""
    if values.dtype.kind in "iufM":
        spell = (lambda day: str(day.date())) if values.dtype.kind == "M" else (lambda value: number(float(value)))
        return missing, f"{spell(values.min())} to {spell(values.max())}, median {spell(values.median())}"
    counts = values.value_counts()
    return missing, wording.some([f"{short(label)} ({count:,})" for label, count in counts.items()], 4)


def _search(search: Any, known: dict[str, Any]) -> Iterator[Html]:
    yield element("h2", "The search")
    if search is None or not search.best_params_:
        learned = known["machine"] == "GaussianProcessRegressor"
        yield element("p", "The kernel was learned by its likelihood." if learned else "No parameter was searched.")
        return
    yield facts(line for line in wording.model_facts(known) if line[0] == "Search")
    ax = plot.search(search, ax=new_axes(6.4, 4))
    yield image(ax, "A heat map of the candidates' cross-validated scores")
    yield element("p", "The search steps from a coarse grid towards better scores. What it did not try is blank.")
    results, scoring = search.cv_results_, known["search"]["scoring"]
    spell = share if "accuracy" in scoring else number
    rows = [
        [
            ", ".join(f"{name}={number(value)}" for name, value in results["params"][place].items()),
            *(spell(float(results[f"{figure}_test_score"][place])) for figure in ("mean", "std")),
            number(int(results["n_resources"][place])),
        ]
        for place in np.argsort(results["rank_test_score"], kind="stable")[:_MOST_CANDIDATES]
    ]
    yield table("The best candidates", ["parameters", scoring, "deviation over folds", "rows"], rows)


def _errors(unseen: Unseen | None, known: dict[str, Any]) -> Iterator[Html]:
    yield element("h2", "The errors")
    if unseen is None:
        yield element("p", "There are too few rows to cross-validate.")
        return
    how = f"On the {len(unseen.truth):,} rows held out"
    if unseen.folds:
        how = f"By {unseen.folds}-fold cross-validation on all {len(unseen.truth):,} rows"
    if known["task"] == CLASSIFICATION:
        figures = scores.classification_scores(unseen.truth, unseen.predicted, known["classes"])
    else:
        figures = scores.regression_scores(unseen.truth, unseen.predicted)
    flattered = " The search chose its parameters on these rows too, so this may be a little optimistic."
    yield element("p", f"{how}: {wording.headline(figures)}.{flattered * bool(unseen.folds and 'search' in known)}")
    yield from _confusion(figures) if known["task"] == CLASSIFICATION else _residuals(unseen)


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


def _residuals(unseen: Unseen) -> Iterator[Html]:
    residuals = unseen.truth - unseen.predicted
    ax = new_axes(6.4, 3.6)
    ax.scatter(unseen.predicted, residuals, color=COLOURS[0], alpha=0.6, **dots(len(residuals)))
    ax.axhline(0, color=INK, linewidth=1, zorder=4)
    ax.set(xlabel="prediction", ylabel="residual: truth − prediction")
    tally = ax.inset_axes((1.02, 0, 0.18, 1), sharey=ax)
    tally.hist(residuals, 40, orientation="horizontal", color=COLOURS[0])
    tally.set_axis_off()
    yield image(ax, "The residuals against the predictions, and their histogram")


def _model(machine: Any, known: dict[str, Any]) -> Iterator[Html]:
    yield element("h2", "The model")
    lines = [line for line in wording.model_facts(known) if line[0] in ("Model", "Kernel")]
    if hasattr(machine, "slack_"):
        kinds = Counter(machine.point_kinds().tolist()).most_common()
        lines.append(("Rows", ", ".join(f"{count:,} {_PLACES[kind]}" for kind, count in kinds)))
    if figures := [f"{name}={number(known[name])}" for name in _FIGURES if name in known]:
        lines.append(("Fit", ", ".join(figures)))
    yield facts(lines)
    yield element("p", "It was fitted on all rows. Its parameters refer to the encoded and scaled columns.")
