"""mercer embed"""

from typing import Annotated, Any

from typer import Option

from mercer.cli import exploring, flags
from mercer.cli.terminal import progress


@flags.reads_table
@flags.runs_on_device
def embed(
    data: flags.Data,
    components: Annotated[int, Option("--components", "-n", metavar="N", min=1, help="Coordinates for each row.")] = 2,
    output: flags.CsvOutput = None,
    target: flags.Label = None,
    plot: flags.Plot = None,
    kernel: flags.Kernel = None,
    gamma: flags.Gamma = None,
    keep: flags.Keep = None,
    ignore: flags.Ignore = None,
    kind: flags.Kind = None,
    landmarks: flags.Landmarks = None,
    exact: flags.Exact = False,
    random_state: flags.Seed = 0,
    n_jobs: flags.Jobs = None,
    verbatim: flags.Verbatim = False,
    as_json: flags.Json = False,
    *,
    reading: Any,
) -> None:
    """Give each row of a table a few coordinates, by kernel PCA.

    Writes CSV with the columns component1, component2 and so on. The picture is coloured by --target.
    """
    arguments = dict(locals())
    exploring.check(data, output, plot)
    with progress("Embedding"):
        from mercer.training import unsupervised

        dataset, options = exploring.read(arguments)
        coordinates, figures = unsupervised.embed(dataset, options, components)
        if plot:
            exploring.draw(plot, coordinates, unsupervised.colours(dataset), dataset.table.roles.target)
    results = {f"component{j + 1}": column for j, column in enumerate(coordinates.T)}
    exploring.deliver(dataset, results, figures, output=output, as_json=as_json, verbatim=verbatim)
