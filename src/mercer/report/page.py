"""The page that reports on a training: the errors, what matters, the data, the search and the model."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import mercer
from mercer import formatting, plot
from mercer.files import PathLike, atomic_output
from mercer.formatting import number
from mercer.inference.description import FIT_FIGURES, describe
from mercer.inference.model_parts import ModelParts
from mercer.machines.tags import machine_tags
from mercer.plot.pictures import new_axes
from mercer.plot.style import short
from mercer.report.effects_section import effects_section
from mercer.report.errors_section import errors_section
from mercer.report.markup import Html, element, facts, image, page, table
from mercer.tables.encoding.columns import STRINGS
from mercer.training.pipeline import TrainingRun

_MOST_COLUMNS, _MOST_CANDIDATES = 200, 5
_PLACES = {
    "straw": "not support vectors",
    "margin": "on the margin",
    "inside": "inside the margin",
    "wrong": "on the wrong side",
    "outside": "outside the tube or region",
}


def write_report(path: PathLike, training: TrainingRun, notices: Iterable[str]) -> None:
    """Write the page. `notices` are those that reading and training have given."""
    known, target = describe(training.model), training.dataset.table.target
    body = [
        element("p", f"From {known['file'] or 'a data frame'}, by Mercer {mercer.__version__}."),
        _model_lines(known, "Held out", "Ranking", "Totals", "Baseline"),
    ]
    if target:
        body += errors_section(training)
    body += effects_section(training)
    body += _data_section(training, list(dict.fromkeys(notices)))
    body += _search_section(training, known)
    body += _model_section(training.model.machine_, known)
    title = f"Predicting {target.name}" if target else "Finding unusual rows"
    with atomic_output(path) as stream:
        stream.write(page(title, body).encode(errors="backslashreplace"))


def _model_lines(known: dict[str, Any], *labels: str) -> Html:
    return facts(line for line in formatting.model_lines(known) if line[0] in labels)


def _data_section(training: TrainingRun, notices: list[str]) -> Iterator[Html]:
    """Of a column that was left out, which may hold names or addresses, the page has only the name.

    Nor does it quote a text or a sequence, which would be one row's own.
    """
    data = training.dataset.table
    yield element("h2", "The data as read")
    yield facts(data.lines())
    if notices:
        yield element("ul", *(element("li", text) for text in notices))
    rows = []
    if data.target:
        rows.append([data.target.name, "target", *_summary(data.target.values)])
    kinds = data.schema.kinds_ if data.schema else {}
    X = ModelParts(training.model).without_codes(data.parsed)
    for name, kind in list(kinds.items())[:_MOST_COLUMNS]:
        if kind == "ignore":
            rows.append([name, "weight" if name == data.roles.weight else "left out", "", ""])
        elif kind in STRINGS:
            rows.append([name, kind, number(int(X[name].isna().sum())), f"{X[name].nunique():,} different"])
        else:
            rows.append([name, kind, *_summary(X[name])])
    if rows:
        caption = f"The first {_MOST_COLUMNS} columns" if len(kinds) > _MOST_COLUMNS else "Columns"
        yield table(caption, ["name", "read as", "missing", "values"], rows, words=True)


def _summary(column: pd.Series) -> tuple[str, str]:
    """How many of a column's values are missing, and what the others are like."""
    values = column.dropna()
    missing = number(len(column) - len(values))
    if values.empty:
        return missing, ""
    if values.dtype.kind not in "fM":
        counts = values.astype(object).value_counts()
        return missing, formatting.some([f"{short(label)} ({count:,})" for label, count in counts.items()], 4)
    low, high, median = map(_spelled, (values.min(), values.max(), values.median()))
    return missing, f"{low} to {high}, median {median}"


def _spelled(value: Any) -> str:
    return str(value.date()) if isinstance(value, pd.Timestamp) else number(float(value))


def _search_section(training: TrainingRun, known: dict[str, Any]) -> Iterator[Html]:
    search = training.candidate.search
    yield element("h2", "The search")
    if machine_tags(training.model.machine_).learns_kernel:
        yield element("p", "The kernel was learned, so it needed none.")
        return
    if search is None or not search.best_params_:
        yield element("p", "No parameter was searched.")
        return
    yield _model_lines(known, "Search")
    yield image(plot.search(search, ax=new_axes(6.4, 4)), "A heat map of the candidates' cross-validated scores")
    yield element("p", "The search steps from a coarse grid towards better scores. What it did not try is blank.")
    results, scoring = search.cv_results_, known["search"]["scoring"]
    rows = [
        [
            ", ".join(f"{name}={number(value)}" for name, value in results["params"][place].items()),
            formatting.search_score(scoring, float(results["mean_test_score"][place])),
            formatting.search_score(scoring, float(results["std_test_score"][place])),
            number(int(results["n_resources"][place])),
        ]
        for place in np.argsort(results["rank_test_score"], kind="stable")[:_MOST_CANDIDATES]
    ]
    yield table("The best candidates", ["parameters", scoring, "deviation over folds", "rows"], rows)


def _model_section(machine: Any, known: dict[str, Any]) -> Iterator[Html]:
    tags = machine_tags(machine)
    lines = [line for line in formatting.model_lines(known) if line[0] in ("Model", "Kernel", "Series", "Matters")]
    if tags.point_kinds:
        kinds = Counter(machine.point_kinds().tolist()).most_common()
        lines.append(("Rows", ", ".join(f"{count:,} {_PLACES[kind]}" for kind, count in kinds)))
    text = "It was fitted on all rows."
    if not tags.takes_tables:
        text += " Its parameters refer to the encoded and scaled columns."
    yield element("h2", "The model")
    yield facts(lines + formatting.fit_lines(known, FIT_FIGURES))
    yield element("p", text)
