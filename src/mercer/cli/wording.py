"""Figures as lines of text."""

import re
from collections import Counter
from typing import Any

from mercer.cli.terminal import aligned

_MOST_CLASSES = 30  # in a confusion matrix that a terminal can show
_PLURALS = {"category": "categories", "text": "texts", "ignore": "left out"}


def number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


def some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def data_facts(facts: dict[str, Any]) -> list[tuple[str, str]]:
    kinds = Counter(facts["columns"].values()) or Counter(number=facts["features"])
    parts = [
        f"{n:,} {_PLURALS.get(kind, kind + 's') if n > 1 or kind == 'ignore' else kind}" for kind, n in kinds.items()
    ]
    return [("Read", f"{facts['rows']:,} rows from {facts['file']} ({facts['format']})"), ("Columns", ", ".join(parts))]


def model_facts(facts: dict[str, Any]) -> list[tuple[str, str]]:
    parameters = [f"{name}={number(value)}" for name, value in facts["parameters"].items()]
    size = [f"{facts['support_vectors']:,} support vectors"] if "support_vectors" in facts else []
    lines = [("Model", ", ".join([facts["machine"], *parameters, *size]))]
    if kernel := re.sub(r"\d+\.\d{5,}(e-?\d+)?", lambda long: f"{float(long[0]):.5g}", facts.get("kernel", "")):
        lines.append(("Kernel", kernel if len(kernel) <= 300 else f"{kernel[:150]} … {kernel[-150:]}"))
    if search := facts.get("search"):
        best = share(search["score"]) if "accuracy" in search["scoring"] else number(search["score"])
        tried = f"{search['candidates']} candidate{'s' * (search['candidates'] > 1)}, {search['folds']} folds"
        tried += f" of {search['rows']:,} rows" if "rows" in search else ""
        lines.append(("Search", f"{tried}; best {search['scoring']} {best}"))
    if held := facts.get("held_out"):
        lines.append(("Held out", f"{headline(held)}, on {held['rows']:,} rows that the search did not see"))
    return lines


def headline(scores: dict[str, Any]) -> str:
    if "accuracy" in scores:
        return f"accuracy {share(scores['accuracy'])} (the commonest class alone: {share(scores['baseline_accuracy'])})"
    if "inside" in scores:
        return f"{share(scores['inside'])} inside"
    return ", ".join(f"{name} {number(scores[name])}" for name in ("r2", "rmse", "mae"))


def score_lines(scores: dict[str, Any]) -> list[str]:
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
