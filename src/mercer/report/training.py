"""The page that `mercer train --report` writes: the errors, what matters, the data, the search and the model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import mercer
from mercer import plot
from mercer.files import atomic_output
from mercer.machines.tags import machine_tags
from mercer.plot.pictures import new_axes
from mercer.plot.style import short
from mercer.report.errors import errors_section
from mercer.report.markup import Html, element, facts, image, page, table
from mercer.report.why import why_section
from mercer.workflow import wording
from mercer.workflow.cross_validation import unseen_answers
from mercer.workflow.dataset import Dataset
from mercer.workflow.description import FIGURES, describe
from mercer.workflow.opened import Opened
from mercer.workflow.plan import Outcome, Plan
from mercer.workflow.predictor import Predictor
from mercer.workflow.wording import number, share

_MOST_COLUMNS, _MOST_CANDIDATES = 200, 5
_PLACES = {
    "straw": "not support vectors",
    "margin": "on the margin",
    "inside": "inside the margin",
    "wrong": "on the wrong side",
    "outside": "outside the tube or region",
}


def write_report(path: str, dataset: Dataset, outcome: Outcome, plan: Plan, notices: Sequence[str]) -> None:
    """`notices` are those that reading and training gave."""
    known = describe(outcome.model)
    title = f"Predicting {dataset.target_name}" if dataset.target else "Finding unusual rows"
    unseen = unseen_answers(dataset, outcome, plan) if dataset.target else None
    body = [
        element("p", f"From {known['file']}, by Mercer {mercer.__version__}."),
        facts(line for line in wording.model_facts(known) if line[0] in ("Held out", "Ranking")),
        *(errors_section(Predictor(outcome.model), dataset.y, unseen, known) if dataset.target else ()),
        *why_section(outcome.model, dataset),
        *_data(dataset, Opened(outcome.model).without_codes(dataset.X), known, notices),
        *_search(outcome, known),
        *_model(outcome.model.machine_, known),
    ]
    with atomic_output(path) as stream:
        stream.write(page(title, body).encode(errors="backslashreplace"))


def _data(dataset: Dataset, X: Any, known: dict[str, Any], notices: Sequence[str]) -> Iterator[Html]:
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


def _search(outcome: Outcome, known: dict[str, Any]) -> Iterator[Html]:
    search = outcome.search
    yield element("h2", "The search")
    if search is None or not search.best_params_:
        learned = machine_tags(outcome.model.machine_).learns_kernel
        yield element("p", "The kernel was learned, so it needed none." if learned else "No parameter was searched.")
        return
    if "rival" in known:
        yield element("p", "The kernel was learned. This is the SVM that it was compared with, on a sample.")
    yield facts(line for line in wording.model_facts(known) if line[0] in ("Search", "Rival"))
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


def _model(machine: Any, known: dict[str, Any]) -> Iterator[Html]:
    yield element("h2", "The model")
    lines = [line for line in wording.model_facts(known) if line[0] in ("Model", "Kernel", "Matters")]
    if machine_tags(machine).point_kinds:
        kinds = Counter(machine.point_kinds().tolist()).most_common()
        lines.append(("Rows", ", ".join(f"{count:,} {_PLACES[kind]}" for kind, count in kinds)))
    yield facts(lines + wording.fit_facts(known, FIGURES))
    scaled = "" if "importance" in known else " Its parameters refer to the encoded and scaled columns."
    yield element("p", f"It was fitted on all rows.{scaled}")
