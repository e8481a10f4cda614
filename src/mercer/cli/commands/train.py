"""mercer train"""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from mercer import formatting
from mercer.cli import flags
from mercer.cli.running import notices
from mercer.cli.terminal import labelled, progress, say, say_json
from mercer.outputs import check_is_file, check_outputs


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


def _parameter(description: str, *names: str) -> Any:
    return Option(*names, metavar="X", help=description)


@flags.reads_table
@flags.runs_on_device
def train(
    data: flags.Data,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="What to predict: a name, or a position from 1. By default the last.")
    ] = None,
    task: Annotated[Task | None, Option(help="By default, judged from the target.")] = None,
    loss: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="squared, log, poisson, tweedie, gamma or huber; for classes, logistic or softmax. By default the "
            "rows choose, and never huber.",
        ),
    ] = None,
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="Such as a policy's years: predictions are proportional to it.")
    ] = None,
    monotone: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=WAY", help="up or down: predictions never go the other way along it. Repeatable."),
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="learned, svc, svr, nu-svc, nu-svr, ridge, gp or one-class. By default learned, or svc or svr where "
            "that suits the data better or another flag is for them.",
        ),
    ] = None,
    kernel: flags.Kernel = None,
    C: Annotated[float | None, _parameter("The cost of slack, in svc, svr and nu-svr.", "--C", "-C")] = None,
    gamma: flags.Gamma = None,
    nu: Annotated[float | None, _parameter("Of nu-svc and nu-svr; the share outside for one-class (0.05).")] = None,
    epsilon: Annotated[float | None, _parameter("The tube of svr, in standard deviations of the target.")] = None,
    alpha: Annotated[float | None, _parameter("The penalty of ridge.")] = None,
    degree: Annotated[int | None, Option(metavar="N", min=0, help="Of the kernel poly (3).")] = None,
    coef0: Annotated[float | None, _parameter("Of the kernels poly (1) and sigmoid (0).")] = None,
    balanced: Annotated[bool, Option("--balanced", help="Let every class weigh the same, however rare.")] = False,
    proba: Annotated[bool, Option(help="Learn class probabilities, for predict --proba.")] = True,
    positive: flags.Positive = None,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="How much each row counts, in the fit and the scores. No feature.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Names each row's subject, whose rows stay together. No feature.")
    ] = None,
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Dates or numbers: forecast along them, and hold out the latest rows."),
    ] = None,
    ignore: flags.Ignore = None,
    kind: flags.Kind = None,
    holdout: Annotated[float, Option(metavar="SHARE", min=0, max=0.9, help="Of the rows, for the score.")] = 0.2,
    folds: Annotated[int | None, Option(metavar="N", min=2, help="Of the search's cross-validation (5).")] = None,
    scoring: Annotated[str | None, Option(metavar="NAME", help="What the search maximises, such as f1_macro.")] = None,
    search_rows: Annotated[
        int | None, Option(metavar="N", min=100, help="The search's sample: 8,000 rows, or 3,000 in regression.")
    ] = None,
    effort: Annotated[
        str | None, Option(metavar="NAME", help="quick, default or best: how much time a learned kernel may spend.")
    ] = None,
    time_budget: Annotated[
        float | None,
        Option(metavar="SECONDS", min=1, help="End the learning or the search early. The model may then vary by run."),
    ] = None,
    landmarks: flags.Landmarks = None,
    neighbors: Annotated[
        int | None, Option(metavar="N", min=1, help="Approximate a gp from this many neighbours of each row.")
    ] = None,
    exact: flags.Exact = False,
    random_state: flags.Seed = 0,
    n_jobs: flags.Jobs = None,
    report: Annotated[str | None, Option(metavar="FILE.html", help="Also write a report with pictures.")] = None,
    as_json: flags.Json = False,
    *,
    reading: Any,
) -> None:
    """Learn to predict one column of a table from the others.

    Learns a kernel from the table, or searches the parameters of a fixed one that no flag sets. Scores the result on
    rows that were held out, and saves a model fitted on all rows.
    """
    arguments = locals() | {"task": task and task.value, "ignore": ignore or [], "kind": flags.kinds_of(kind)}
    arguments["monotone"] = flags.choices_by_column(monotone, "--monotone", "WAY", ("up", "down"))
    check_is_file(output, "a model")
    check_outputs([output, report], [data])
    with progress("Reading"):
        from mercer import save
        from mercer.inference.description import describe
        from mercer.training.options import Options
        from mercer.training.pipeline import train_model
        from mercer.training.reading import read_dataset

        options = Options.among(arguments)
        dataset = read_dataset(data, options)
    if not as_json:
        say(*labelled(dataset.table.lines()))
    with progress("Training") as begin:
        training = train_model(dataset, options, begin)
        save(training.model, output)
        if report:
            begin("Writing the report")
            from mercer.report.page import write_report

            write_report(report, training, notices)
    facts = describe(training.model)
    if as_json:
        say_json(facts | {"output": output, "notices": notices})
        return
    lines = [*formatting.model_lines(facts), ("Saved", f"{output}, fitted on all rows")]
    if "classes" in facts:
        lines.insert(0, ("Classes", formatting.some(facts["classes"])))
    say(*labelled(lines))
