"""mercer compress"""

from pathlib import Path
from typing import Annotated

from typer import Option

from mercer.cli import flags
from mercer.cli.holding import holding_lines
from mercer.cli.terminal import labelled, progress, say, say_json


def compress(
    model: flags.Model,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="The model file to write.")],
    centres: Annotated[
        int | None, Option(metavar="N", min=1, help="The most to use (1,000). More lose less, and fewer are faster.")
    ] = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    as_json: flags.Json = False,
) -> None:
    """Replace a model's training rows by synthetic centres, and say what that loses.

    The result is an ordinary model, which is smaller and faster, and can be handed over without the data.
    """
    with progress("Compressing"):
        import mercer
        from mercer.inference.description import describe
        from mercer.runtime.memory import in_units

        facts = describe(mercer.compress(model, centres=centres, output=output, seed=seed, jobs=jobs))
    if as_json:
        say_json(facts["compression"])
        return
    sizes = [in_units(Path(name).stat().st_size) for name in (output, model) if Path(name).is_file()]
    facts.pop("held_out", None)
    say(*labelled([*holding_lines(facts), ("Saved", f"{output}: {', from '.join(sizes)}")]))
