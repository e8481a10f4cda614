"""mercer export"""

from typing import Annotated

from typer import Option

from mercer.cli import flags
from mercer.cli.holding import held_line
from mercer.cli.terminal import labelled, progress, say
from mercer.formatting import some
from mercer.outputs import check_is_file, check_outputs


def export(
    model: flags.Model,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")],
    level: Annotated[
        float | None, Option(metavar="SHARE", help="Add a regression's intervals, which cover this share of new rows.")
    ] = None,
) -> None:
    """Write a model as an ONNX graph, which runs without Python or Mercer.

    A model from train takes an input for each column: a string for a category or a text, and otherwise a float64,
    with NaN for a missing one. A date is in seconds since 1970, by the clock as written.
    """
    check_is_file(output, "a graph")
    check_outputs([output], [model])
    with progress("Exporting"):
        import mercer
        from mercer.inference.description import training_rows_held

        fitted = mercer.load(model)
        graph = mercer.io.to_onnx(fitted, output, level=level).graph
    inputs, outputs = (some([each.name for each in side]) for side in (graph.input, graph.output))
    say(*labelled([("Inputs", inputs), ("Outputs", outputs), held_line(training_rows_held(fitted)), ("Saved", output)]))
