"""mercer cluster"""

from typing import Annotated, Any

from typer import Option

from mercer.cli import exploring, flags
from mercer.cli.terminal import progress


@flags.reads_table
@flags.runs_on_device
def cluster(
    data: flags.Data,
    clusters: Annotated[int, Option("--clusters", "-k", metavar="N", min=1, help="How many groups.")],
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
    """Sort the rows of a table into groups, by kernel k-means.

    Writes CSV with the column cluster, numbered from 0.
    """
    arguments = dict(locals())
    exploring.check(data, output, plot)
    with progress("Clustering"):
        from mercer.training import unsupervised

        dataset, options = exploring.read(arguments)
        labels, figures = unsupervised.cluster(dataset, options, clusters)
        if plot:
            exploring.draw(plot, unsupervised.embed(dataset, options, min(2, len(labels)))[0], labels, "cluster")
    exploring.deliver(dataset, {"cluster": labels}, figures, output=output, as_json=as_json, verbatim=verbatim)
