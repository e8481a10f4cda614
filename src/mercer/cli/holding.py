"""What a file holds of the training table, and what compressing it has lost, as lines to print."""

from typing import Any

from mercer.formatting import Line, number, share


def holding_lines(facts: dict[str, Any]) -> list[Line]:
    """From a model's description."""
    lines = [held_line(facts["training_rows_held"])]
    if lost := facts.get("compression"):
        lines.append(("Centres", f"{lost['centres']:,} synthetic ones, in place of {lost['rows']:,} training rows"))
        lines.append(("Lost", _losses(lost) + ("; the held-out scores are from before" if "held_out" in facts else "")))
    return lines


def held_line(count: int) -> Line:
    return "Holds", f"{count:,} training row{'s' * (count != 1)}" if count else "no training row"


def _losses(lost: dict[str, Any]) -> str:
    parts = [f"the {lost['answers']} differ by {number(lost['difference'])} (root mean square)"]
    if "changed" in lost:
        parts.append(f"{share(lost['changed'])} of the rows change their label")
    if "extra_error" in lost:
        parts.append(f"expect about {share(lost['extra_error'])} more error, or less")
    return "; ".join(parts)
