"""Figures as lines of text, for the terminal and the report alike. It imports nothing heavy."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

Line = tuple[str, str]
"""A label and its text."""

RANKING_FIGURES = ("roc_auc", "average_precision", "log_loss", "brier")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
BASELINES = {
    "mean": "the mean",
    "shares": "the classes' shares",
    "last_value": "the last value",
    "last_season": "the last season",
}
_LOSSES = {
    "log": ", on a log scale",
    "poisson": ", for counts (Poisson)",
    "tweedie": ", for amounts that may be 0 (Tweedie)",
    "gamma": ", for amounts (gamma)",
    **dict.fromkeys(("huber", "robust"), ", with wild targets tamed"),  # the second in a model file of format 2
}
_DEVIANCES = {1: "Poisson", 1.5: "Tweedie", 2: "gamma"}


def harmless(text: Any) -> str:
    """The text with its control characters spelled out."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def number(value: Any) -> str:
    """A figure in four digits, or a large one in full."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


def cut(text: str, most: int = 28) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def some(names: list[str], most: int = 12) -> str:
    """The first names, and how many more there are."""
    text = ", ".join(names[:most])
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text


def data_lines(facts: dict[str, Any]) -> list[Line]:
    """What was read, from a model's description."""
    origin = f"{facts['file']} ({facts['format']})" if facts["file"] else f"a {facts['format']}"
    kinds = Counter(facts["columns"].values()) or Counter(number=facts["features"])
    if facts.get("weight"):
        kinds -= Counter(ignore=1)
    lines = [
        ("Read", f"{facts['rows']:,} rows from {origin}"),
        ("Columns", ", ".join(_columns_of_a_kind(kind, count) for kind, count in kinds.items())),
    ]
    if facts.get("weight"):
        lines.append(("Weights", facts["weight"]))
    if facts.get("exposure"):
        lines.append(("Exposure", facts["exposure"]))
    if facts.get("monotone"):
        lines.append(("Monotone", ", ".join(f"{name} {way}" for name, way in facts["monotone"].items())))
    return lines


def _columns_of_a_kind(kind: str, count: int) -> str:
    if kind == "ignore":
        return f"{count:,} left out"
    if count == 1:
        return f"1 {kind}"
    return f"{count:,} categories" if kind == "category" else f"{count:,} {kind}s"


def model_lines(facts: dict[str, Any]) -> list[Line]:
    """The machine, how it was chosen and how it scored, from a model's description."""
    loss = facts.get("loss", "")
    with_loss = f", with the losses {', '.join(loss)}" if isinstance(loss, list) else _LOSSES.get(loss, "")
    words = [facts["machine"] + with_loss]
    words += [f"{name}={number(value)}" for name, value in facts["parameters"].items()]
    if "support_vectors" in facts:
        words.append(f"{facts['support_vectors']:,} support vectors")
    lines = [("Model", ", ".join(words))]
    if "kernel" in facts:
        lines.append(("Kernel", _short_kernel(facts["kernel"])))
    if "series" in facts:
        lines.append(("Series", _series(facts["series"])))
    if facts.get("importance"):
        leading = [f"{name} {value:.0%}" for name, value in facts["importance"].items() if value >= 0.005]
        lines.append(("Matters", some(leading, 10) or "no column"))
    if "search" in facts:
        lines.append(("Search", _search(facts["search"])))
    if "held_out" in facts:
        lines.append(("Held out", f"{headline(facts['held_out'])}, on {_held_out_rows(facts)}"))
        if facts["held_out"].get("roc_auc") is not None:
            lines.append(("Ranking", ranking(facts["held_out"])))
        lines += _total_lines(facts["held_out"])
        if baselines := facts["held_out"].get("baselines"):
            lines.append(("Baseline", "; ".join(_baseline(name, facts["held_out"]) for name in baselines)))
    return lines


def _total_lines(scores: dict[str, Any]) -> list[Line]:
    if scores.get("total_ratio") is None:
        return []
    tenths = " ".join(_ratio(tenth["ratio"]) for tenth in scores["totals_by_tenth"])
    return [("Totals", f"predicted over actual {_ratio(scores['total_ratio'])}; by tenths from the lowest: {tenths}")]


def _ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _baseline(name: str, scores: dict[str, Any]) -> str:
    own = scores["baselines"][name]
    names = ["log_loss"] if "log_loss" in own else ["rmse", "mae"]
    if name == "mean" and scores["deviance_power"]:
        names.append("deviance")
    return f"{BASELINES[name]}: " + ", ".join(f"{figure} {number(own[figure])}" for figure in names)


def deviance_name(scores: dict[str, Any]) -> str:
    """Such as "Poisson deviance". For the squared error, which other figures give, it is empty."""
    power = scores.get("deviance_power")
    return f"{_DEVIANCES[power]} deviance" if power else ""


def totals_table(scores: dict[str, Any]) -> list[list[str]]:
    """The predicted and the actual total of each tenth of the predictions, with a header."""
    rows = [
        [str(place), number(tenth["predicted"]), number(tenth["actual"]), _ratio(tenth["ratio"])]
        for place, tenth in enumerate(scores["totals_by_tenth"], 1)
    ]
    predicted, actual = (sum(tenth[name] for tenth in scores["totals_by_tenth"]) for name in ("predicted", "actual"))
    rows.append(["all", number(predicted), number(actual), _ratio(scores["total_ratio"])])
    return [["tenth", "predicted total", "actual total", "ratio"], *rows]


def _series(series: dict[str, Any]) -> str:
    text = f"{series['count']:,}, by {' and '.join(series['columns'])}" if series["columns"] else "one"
    if series["periods"]:
        text += f"; seasons of {' and '.join(map(number, series['periods']))} steps"
    return f"{text}; the trend {'is damped' if series['damped'] else 'goes on'}"


def _short_kernel(text: str) -> str:
    text = re.sub(r"\d+\.\d{5,}(e-?\d+)?", lambda long: f"{float(long[0]):.5g}", text)
    return text if len(text) <= 300 else f"{text[:150]} … {text[-150:]}"


def _search(search: dict[str, Any]) -> str:
    candidates = "1 candidate" if search["candidates"] == 1 else f"{search['candidates']} candidates"
    text = f"{candidates}, {search['folds']} folds"
    if "rows" in search:
        text += f" of {search['rows']:,} rows"
    return f"{text}; best {search['scoring']} {search_score(search['scoring'], search['score'])}"


def search_score(scoring: str, score: float) -> str:
    return share(score) if "accuracy" in scoring else number(score)


def _held_out_rows(facts: dict[str, Any]) -> str:
    rows = f"{facts['held_out']['rows']:,} rows"
    if "time" in facts:
        rows = f"the latest {rows}"
    if "group" in facts:
        rows += f" of new values of {facts['group']}"
    return f"{rows} that {'the search' if 'search' in facts else 'learning'} did not see"


def fit_lines(facts: dict[str, Any], names: Iterable[str]) -> list[Line]:
    """How the fit ended, by those of these figures that the model has."""
    figures = [f"{name}={number(facts[name])}" for name in names if name in facts]
    return [("Fit", ", ".join(figures))] if figures else []


def headline(scores: dict[str, Any]) -> str:
    """The main figures among a model's scores."""
    if "accuracy" in scores:
        return f"accuracy {share(scores['accuracy'])} (the commonest class alone: {share(scores['baseline_accuracy'])})"
    if "inside" in scores:
        return f"{share(scores['inside'])} inside"
    text = ", ".join(f"{name} {number(scores[name])}" for name in ("r2", "rmse", "mae"))
    return f"{text}, {deviance_name(scores)} {number(scores['deviance'])}" if deviance_name(scores) else text


def ranking(scores: dict[str, Any]) -> str:
    """The figures of how well a model ranks."""
    text = ", ".join(f"{name} {number(scores[name])}" for name in RANKING_FIGURES if name in scores)
    return f"{text}; the positive class is {scores['positive']}" if "positive" in scores else text


def threshold_table(scores: dict[str, Any]) -> list[list[str]]:
    """What each threshold would give, with a header."""
    rows = [[number(row["threshold"]), *_rates(row), number(row["flagged"])] for row in scores["thresholds"]]
    return [["threshold", "precision", "recall", "f1", "flagged"], *rows]


def class_table(scores: dict[str, Any]) -> list[list[str]]:
    """Each class's figures, with a header."""
    rows = [[cut(label, 60), *_rates(row), number(row["rows"])] for label, row in scores["per_class"].items()]
    return [["class", "precision", "recall", "f1", "rows"], *rows]


def _rates(figures: dict[str, Any]) -> list[str]:
    return [share(figures[name]) for name in ("precision", "recall", "f1")]
