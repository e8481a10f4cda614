"""mercer train"""

from enum import StrEnum
from functools import partial
from typing import Annotated, Any

from typer import BadParameter, Option

from mercer.cli import flags
from mercer.cli.output_names import check_outputs
from mercer.cli.running import notices
from mercer.cli.terminal import labelled, progress, say, say_json
from mercer.workflow import wording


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
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="learned, svc, svr, nu-svc, nu-svr, ridge, gp or one-class. By default learned, or svc or svr where "
            "that suits the data better or another flag is for them.",
        ),
    ] = None,
    kernel: flags.Kernel = None,
    cost: Annotated[float | None, _parameter("The cost of slack, in svc, svr and nu-svr.", "--C", "-C")] = None,
    gamma: flags.Gamma = None,
    nu: Annotated[float | None, _parameter("Of nu-svc and nu-svr; the share outside for one-class (0.05).")] = None,
    epsilon: Annotated[float | None, _parameter("The tube of svr, in standard deviations of the target.")] = None,
    alpha: Annotated[float | None, _parameter("The penalty of ridge.")] = None,
    degree: Annotated[int | None, Option(metavar="N", min=0, help="Of the kernel poly (3).")] = None,
    coef0: Annotated[float | None, _parameter("Of the kernels poly (1) and sigmoid (0).")] = None,
    balanced: Annotated[bool, Option("--balanced", help="Let every class weigh the same, however rare.")] = False,
    proba: Annotated[bool, Option(help="Learn class probabilities, for predict --proba.")] = True,
    positive: flags.Positive = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Names each row's subject, whose rows stay together. No feature.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Dates or numbers: hold out the latest rows, and validate forwards.")
    ] = None,
    ignore: flags.Ignore = None,
    kind: flags.Kind = None,
    holdout: Annotated[float, Option(metavar="SHARE", min=0, max=0.9, help="Of the rows, for the score.")] = 0.2,
    folds: Annotated[int | None, Option(metavar="N", min=2, help="Of the search's cross-validation (5).")] = None,
    scoring: Annotated[str | None, Option(metavar="NAME", help="What the search maximises, such as f1_macro.")] = None,
    search_rows: Annotated[
        int | None, Option(metavar="N", min=100, help="The search's sample: 8,000 rows, or 3,000 in regression.")
    ] = None,
    time_budget: Annotated[
        float | None, Option(metavar="SECONDS", min=1, help="End the search early. The model may then vary by run.")
    ] = None,
    landmarks: flags.Landmarks = None,
    exact: flags.Exact = False,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    report: Annotated[str | None, Option(metavar="FILE.html", help="Also write a report with pictures.")] = None,
    as_json: flags.Json = False,
    *,
    reading: Any,
) -> None:
    """Learn to predict one column of a table from the others.

    Learns a kernel from the table, or searches the parameters of a fixed one that no flag sets. Scores the result on
    rows that were held out, and saves a model fitted on all rows.
    """
    if output == "-":
        raise BadParameter("a model needs a file.", param_hint="--output")
    check_outputs([output, report], [data])
    with progress("Reading"):
        from mercer import save
        from mercer.workflow import recipes
        from mercer.workflow.dataset import read_dataset
        from mercer.workflow.description import describe
        from mercer.workflow.job import Job
        from mercer.workflow.plan import Plan

        recipe = recipes.recipe_named(model, task and task.value) if model else None
        if recipe and task and recipe.task != task:
            raise BadParameter(f"{model} is not for {task}.", param_hint="--model")
        parameters = flags.given(C=cost, gamma=gamma, nu=nu, epsilon=epsilon, alpha=alpha, degree=degree, coef0=coef0)
        parameters |= {"class_weight": "balanced"} if balanced else {}
        wishes = recipes.Wishes(kernel, parameters, exact, landmarks, seed, jobs)
        searching = flags.given(folds=folds, scoring=scoring, search_rows=search_rows, time_budget=time_budget)
        tuning = bool(searching or parameters.keys() - {"class_weight"} or kernel or exact or landmarks or not proba)
        if model and not recipe and (searching or exact):
            flag = next(iter(searching), "exact").replace("_", "-")
            raise BadParameter(f"it does not apply to --model {model}, which needs no search.", param_hint=f"--{flag}")
        scoring = scoring or ("balanced_accuracy" if balanced else None)
        plan = Plan(wishes.fixed(), holdout, folds or 5, scoring, search_rows, time_budget, seed, positive)
        kinds = flags.kinds_of(kind)
        read = partial(
            read_dataset, data, reading, target=target, kinds=kinds, ignore=ignore or [], group=group, time=time
        )
        job = Job.of(read, model, task and task.value, wishes, plan, tuned=tuning, proba=proba)
        dataset, machine = job.dataset, job.machine()
    if not as_json:
        decided = dataset.target and [("Target", f"{dataset.target_name}: {dataset.task}, {dataset.target.why}")]
        say(*labelled(wording.data_facts(dataset.describe()) + (decided or [])))
    with progress("Training") as stage:
        outcome = job.run(machine, stage)
        facts = describe(outcome.model)
        save(outcome.model, output)
        if report:
            stage("Writing the report")
            from mercer.report.training import write_report

            write_report(report, job.dataset, outcome, job.plan, notices)
    if as_json:
        say_json(facts | {"output": output, "notices": notices})
    else:
        classes = [("Classes", wording.some(facts["classes"]))] if "classes" in facts else []
        say(*labelled([*classes, *wording.model_facts(facts), ("Saved", f"{output}, fitted on all rows")]))
