"""Figures as lines of text, for the terminal and the report alike."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

RANKING = ("roc_auc", "average_precision", "log_loss", "brier")
MEASURES = {
    "r2": "the fall in r2",
    "brier_skill": "the fall in the Brier skill score",
    "roc_auc": "the fall in roc_auc",
    "change": "the squared change of the predictions, as a share of their variance,",
}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LOSSES = {"log": ", on a log scale", "robust": ", with wild targets tamed"}
_PLURALS = {"category": "categories", "text": "texts", "ignore": "left out"}


def harmless(text: Any) -> str:
    """Control characters are spelled out."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)


def cut(text: str, most: int = 28) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


def some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def data_facts(facts: dict[str, Any]) -> list[tuple[str, str]]:
    kinds = Counter(facts["columns"].values()) or Counter(number=facts["features"])
    parts = [
        f"{n:,} {_PLURALS.get(kind, kind + 's') if n > 1 or kind == 'ignore' else kind}" for kind, n in kinds.items()
    ]
    origin = f"{facts['file']} ({facts['format']})" if facts["file"] else f"a {facts['format']}"
    return [("Read", f"{facts['rows']:,} rows from {origin}"), ("Columns", ", ".join(parts))]


def model_facts(facts: dict[str, Any]) -> list[tuple[str, str]]:
    rival = facts.get("rival")
    lines = [("Model", _machine(facts, named_only=bool(rival)))]
    if kernel := re.sub(r"\d+\.\d{5,}(e-?\d+)?", lambda long: f"{float(long[0]):.5g}", facts.get("kernel", "")):
        lines.append(("Kernel", kernel if len(kernel) <= 300 else f"{kernel[:150]} … {kernel[-150:]}"))
    if importance := facts.get("importance"):
        leading = [f"{name} {value:.0%}" for name, value in importance.items() if value >= 0.005]
        lines.append(("Matters", some(leading, 10) or "no column"))
    if search := facts.get("search"):
        best = share(search["score"]) if "accuracy" in search["scoring"] else number(search["score"])
        tried = f"{search['candidates']} candidate{'s' * (search['candidates'] > 1)}, {search['folds']} folds"
        tried += f" of {search['rows']:,} rows" if "rows" in search else ""
        found = f"{tried}; best {search['scoring']} {best}"
        lines.append(("Rival", f"{_machine(rival)}; {found}") if rival else ("Search", found))
    if held := facts.get("held_out"):
        blind = "learning" if "importance" in facts else "the search"
        rows = f"{'the latest ' * ('time' in facts)}{held['rows']:,} rows"
        rows += f" of new values of {facts['group']}" if "group" in facts else ""
        lines.append(("Held out", f"{headline(held)}, on {rows} that {blind} did not see"))
        lines += [("Ranking", ranking(held))] if held.get("roc_auc") is not None else []
    return lines


def ranking(scores: dict[str, Any]) -> str:
    figures = ", ".join(f"{name} {number(scores[name])}" for name in RANKING if name in scores)
    return figures + (f"; the positive class is {scores['positive']}" if "positive" in scores else "")


def thresholds(scores: dict[str, Any]) -> list[list[str]]:
    """A table with its header."""
    rates = "precision", "recall", "f1"
    rows = [
        [number(row["threshold"]), *(share(row[name]) for name in rates), number(row["flagged"])]
        for row in scores["thresholds"]
    ]
    return [["threshold", *rates, "flagged"], *rows]


def _machine(facts: dict[str, Any], named_only: bool = False) -> str:
    name = facts["machine"] + _LOSSES.get(facts.get("loss", ""), "")
    parameters = [f"{name}={number(value)}" for name, value in facts["parameters"].items()]
    size = [f"{facts['support_vectors']:,} support vectors"] if "support_vectors" in facts else []
    return name if named_only else ", ".join([name, *parameters, *size])


def fit_facts(facts: dict[str, Any], names: Iterable[str]) -> list[tuple[str, str]]:
    figures = [
        f"{name}={number(facts[name])}" for name in names if name in facts.keys() - facts.get("rival", {}).keys()
    ]
    return [("Fit", ", ".join(figures))] if figures else []


def headline(scores: dict[str, Any]) -> str:
    if "accuracy" in scores:
        return f"accuracy {share(scores['accuracy'])} (the commonest class alone: {share(scores['baseline_accuracy'])})"
    if "inside" in scores:
        return f"{share(scores['inside'])} inside"
    return ", ".join(f"{name} {number(scores[name])}" for name in ("r2", "rmse", "mae"))
