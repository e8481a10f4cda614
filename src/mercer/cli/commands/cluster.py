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
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    verbatim: flags.Verbatim = False,
    as_json: flags.Json = False,
    *,
    reading: Any,
) -> None:
    """Sort the rows of a table into groups, by kernel k-means.

    Writes CSV with the column cluster, numbered from 0.
    """
    exploring.check(data, output, plot)
    with progress("Clustering"):
        from mercer.workflow import recipes, unsupervised

        wishes = recipes.Wishes(kernel, flags.given(gamma=gamma), exact, landmarks, seed, jobs)
        dataset = exploring.read(data, reading, target, kind, ignore, keep)
        labels, figures = unsupervised.cluster(dataset, wishes, clusters)
        if plot:
            exploring.draw(plot, unsupervised.embed(dataset, wishes, min(2, len(labels)))[0], labels, "cluster")
    exploring.deliver(dataset, {"cluster": labels}, figures, output=output, as_json=as_json, verbatim=verbatim)
