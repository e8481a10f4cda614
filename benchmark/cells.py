"""Figures as the text of a table's cell."""

from collections.abc import Iterable, Sequence

from benchmark.case import Figures, Record

BLANK = "–"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Markdown, with all columns but the first aligned right."""
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def seconds(value: float) -> str:
    if value < 0.001:
        return f"{value * 1e6:.0f} µs"
    if value < 0.1:
        return f"{value * 1e3:.3g} ms"
    return f"{value:.2f} s" if value < 10 else f"{value:.1f} s" if value < 100 else f"{value:.0f} s"


def duration(figures: Figures, step: str = "fit") -> str:
    if step in figures:
        return seconds(figures[step])
    if "over_limit" in figures and step == "fit":
        return f"> {figures['over_limit']:g} s"
    return "failed" if "failed" in figures else BLANK


def number(figures: Figures, key: str, form: str) -> str:
    return format(figures[key], form) if key in figures else BLANK


def score(figures: Figures, named: bool = False) -> str:
    if "score" not in figures:
        return BLANK
    value = figures["score"]
    text = f"{value:.4f}" if abs(value) < 100 else f"{value:,.1f}"
    return f"{figures['metric']} {text}" if named else text


def violation(figures: Figures) -> str:
    return number(figures, "violation", ".2g")


def memory(figures: Figures) -> str:
    return number(figures, "peak_mb", ",.0f")


def factor(value: float) -> str:
    return f"{value:.2f}×" if value < 2 else f"{value:.1f}×" if value < 100 else f"{value:,.0f}×"


def time_ratio(figures: Figures, baseline: Figures, step: str = "fit") -> str:
    return factor(figures[step] / baseline[step]) if step in figures and step in baseline else BLANK


def paired_times(ours: Figures, peer: Figures) -> list[str]:
    """Both entrants' times and their ratio, for fitting and then for predicting."""
    row = []
    for step in ("fit", "predict"):
        row += [f"{duration(ours, step)} / {duration(peer, step)}", time_ratio(ours, peer, step)]
    return row


def shape(record: Record) -> str:
    for figures in record["entrants"].values():
        if "rows" in figures:
            return f"{figures['rows']:,} × {figures['features']:,}"
    return BLANK
