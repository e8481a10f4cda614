"""mercer inspect"""

from mercer.cli import flags
from mercer.cli.terminal import labelled, say, say_json
from mercer.workflow import wording

_KIND_LABELS = {"category": "Categories", "ignore": "Left out", "given": "Columns"}


def inspect(model: flags.Model, as_json: flags.Json = False) -> None:
    """Show what a saved model is, which columns it takes, and how it scored."""
    from mercer import load
    from mercer.workflow.description import FIGURES, describe

    facts = describe(load(model))
    if as_json:
        say_json(facts)
        return
    supervised = facts.get("target") and facts["task"] != "one-class"
    lines = [("Task", f"{facts['task']} of {facts['target']}" if supervised else facts["task"])]
    if "file" in facts:
        lines.append(wording.data_facts(facts)[0])
    for kind in dict.fromkeys(facts["columns"].values()):
        names = [name for name, own in facts["columns"].items() if own == kind]
        lines.append((_KIND_LABELS.get(kind, f"{kind.title()}s"), wording.some(names, 30)))
    if not facts["columns"] and facts["features"]:
        lines.append(("Columns", wording.number(facts["features"])))
    lines += [(name.title(), wording.some(facts[name], 30)) for name in ("classes", "steps") if name in facts]
    say(*labelled(lines + wording.model_facts(facts) + wording.fit_facts(facts, FIGURES)))
