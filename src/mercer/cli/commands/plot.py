"""mercer plot"""

import math
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from mercer.cli import flags
from mercer.cli.terminal import progress
from mercer.outputs import check_outputs, check_picture_name


@flags.reads_table
def plot(
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="The picture: PNG, SVG or PDF.")],
    model: Annotated[str | None, Argument(metavar="MODEL", help="A saved model, to draw on DATA.")] = None,
    data: Annotated[str | None, Argument(metavar="DATA", help="The rows to draw with it.")] = None,
    target: flags.Truth = None,
    column: Annotated[
        list[str] | None,
        Option("--column", metavar="COLUMN", help="An axis. Give two for a boundary, or one for a regression."),
    ] = None,
    kernel: Annotated[
        str | None, Option(metavar="TEXT", help="For isolines: a formula, such as 'gaussian(sigma=0.5) + linear'.")
    ] = None,
    point: Annotated[
        list[str] | None, Option(metavar="X,Y[,WEIGHT]", help="For isolines: an anchor of the kernel. Repeatable.")
    ] = None,
    limits: Annotated[
        str | None, Option(metavar="LEFT,RIGHT,BOTTOM,TOP", help="What to show. A regression takes LEFT,RIGHT.")
    ] = None,
    *,
    reading: Any,
) -> None:
    """Draw a kernel's isolines, or a saved model on a table.

    \b
      mercer plot --kernel 'gaussian(sigma=0.5)' --point 0,0 --point 1,0,-1 -o dipole.png
      mercer plot species.model data.csv --column length --column width -o boundary.svg
    """
    of_model = model and data and not (kernel or point)
    if not of_model and not (kernel and point and not (model or target or column)):
        raise BadParameter("give either MODEL and DATA, or --kernel and --point, and no flags of the other form.")
    check_picture_name(output, "output")
    check_outputs([output], [name for name in (model, data) if name])
    bounds = None if limits is None else _numbers(limits, (2, 4), "--limits", "LEFT,RIGHT,BOTTOM,TOP or LEFT,RIGHT")
    anchors = [_numbers(text, (2, 3), "--point", "X,Y or X,Y,WEIGHT") for text in point or []]
    with progress("Drawing"):
        from mercer.inference.batches import open_rows
        from mercer.kernels import parse
        from mercer.plot import isolines
        from mercer.plot.pictures import picture
        from mercer.plot.saved_model import draw_model

        with picture(output) as ax:
            if model and data:
                with open_rows(model, data, reading, target) as rows:
                    draw_model(rows, column or [], bounds, ax)
            else:
                weights = [[*anchor, 1][2] for anchor in anchors] if max(map(len, anchors)) == 3 else None
                isolines(parse(kernel or ""), [anchor[:2] for anchor in anchors], weights, limits=bounds, ax=ax)


def _numbers(text: str, counts: tuple[int, ...], flag: str, form: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in counts or not all(map(math.isfinite, numbers)):
        raise BadParameter(f"expected the numbers {form}, got {text!r}.", param_hint=flag)
    return numbers
