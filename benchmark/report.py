"""All results as one Markdown text."""

from benchmark import machine
from benchmark.groups import GROUPS
from benchmark.results import Results


def markdown(results: Results) -> str:
    blocks = [machine.describe(results.machine)]
    for group in GROUPS:
        if not (records := results.records(group)):
            continue
        blocks.append(f"## {group.title}")
        if (scale := min(record["scale"] for record in records)) < 1:
            blocks.append(f"**A trial run, with as little as {scale:g} of the rows.**")
        blocks += group.render(records)
    return "\n\n".join(blocks)


def failures(results: Results) -> list[str]:
    return [
        f"{name}, {entrant}: {figures['failed']}"
        for name, record in results.cases.items()
        for entrant, figures in record["entrants"].items()
        if "failed" in figures
    ]
