"""mercer inspect"""

from mercer import formatting
from mercer.cli import flags
from mercer.cli.holding import holding_lines
from mercer.cli.terminal import labelled, say, say_json

_KIND_LABELS = {"category": "Categories", "ignore": "Left out", "given": "Columns"}


def inspect(model: flags.Model, as_json: flags.Json = False) -> None:
    """Show what a saved model is, which columns it takes, and how it scored."""
    from mercer import load
    from mercer.inference.description import FIT_FIGURES, describe

    facts = describe(load(model))
    if as_json:
        say_json(facts)
        return
    supervised = facts.get("target") and facts["task"] != "one-class"
    lines = [("Task", f"{facts['task']} of {facts['target']}" if supervised else facts["task"])]
    if "file" in facts:
        lines.append(formatting.data_lines(facts)[0])
    for kind in dict.fromkeys(facts["columns"].values()):
        names = [name for name, own in facts["columns"].items() if own == kind and name != facts.get("weight")]
        if names:
            lines.append((_KIND_LABELS.get(kind, f"{kind.title()}s"), formatting.some(names, 30)))
    if "weight" in facts:
        lines.append(("Weights", facts["weight"]))
    if not facts["columns"] and facts["features"]:
        lines.append(("Columns", formatting.number(facts["features"])))
    lines += [(name.title(), formatting.some(facts[name], 30)) for name in ("classes", "steps") if name in facts]
    lines += formatting.model_lines(facts) + formatting.fit_lines(facts, FIT_FIGURES)
    say(*labelled(lines + holding_lines(facts)))
