"""The error and the time of learned kernels on TabArena's tables, beside CatBoost."""

import statistics
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark import arena, cells
from benchmark.arena import Answer, Split
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.groups.files import compile_loops
from benchmark.measuring import MERCER_COMMAND, ONCE, median_time, output_of

CATBOOST = "CatBoost"
_EFFORTS = {f"{MERCER}, {effort}": effort for effort in ("quick", "default", "best")}  # by entrant
_WARM_UP_ROWS = 400


def _by_command(split: Split) -> np.ndarray:
    task = "classification" if split.classes else "regression"
    with tempfile.TemporaryDirectory() as folder:
        train, test, model, answers = (Path(folder, name) for name in ("train.csv", "test.csv", "model", "answers.csv"))
        split.X.join(split.y).to_csv(train, index=False)
        split.X_test.to_csv(test, index=False)
        output_of([*MERCER_COMMAND, "train", train, "--task", task, "-o", model])
        output_of([*MERCER_COMMAND, "predict", model, test, "--proba", "-o", answers])
        return pd.read_csv(answers)[[f"probability_{label}" for label in split.classes] or "prediction"].to_numpy()


def _by_estimator(effort: str, split: Split) -> np.ndarray:
    model = create(f"mercer.LearnedKernel{'Classifier' if split.classes else 'Regressor'}", effort=effort)
    with warnings.catch_warnings(action="ignore"):
        return arena.answers_of(model.fit(split.X, split.y), split)


def _enter(name: str, answer: Answer, settings: Settings) -> Figures:
    table = arena.read(name)
    table = table.sample(settings.rows(len(table)), random_state=0).sort_index()
    splits = arena.thirds(table)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(_WARM_UP_ROWS, 2)), columns=["a", "b"])
    y = X.prod(axis=1).rename("y")
    answer(Split(X, y, X, y, []))
    timed = [median_time(partial(answer, split), ONCE, settings.limit) for split in splits]
    error = statistics.mean(split.error(answers) for split, (_, answers) in zip(splits, timed, strict=True))
    figures = {"fit": statistics.mean(seconds for seconds, _ in timed), "ratio": error / arena.yardstick()[name]}
    return figures | {"rows": len(table), "features": table.shape[1] - 1}


def _summary(name: str, records: list[Record]) -> list[str]:
    pairs = [[record["entrants"].get(each, {}) for each in (name, CATBOOST)] for record in records]
    pairs = [(ours, theirs) for ours, theirs in pairs if "ratio" in ours]
    if not pairs:
        return [name, *[cells.BLANK] * 6]
    ratios = [ours["ratio"] for ours, _ in pairs]
    # Where CatBoost was stopped, its limit stands for its time.
    slower = [ours["fit"] / time for ours, theirs in pairs if (time := theirs.get("fit", theirs.get("over_limit")))]
    return [
        name,
        f"{statistics.median(ratios):.3f}",
        f"{statistics.geometric_mean(ratios):.3f}",
        f"{min(ratios):.3f} to {max(ratios):.3f}",
        f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)}",
        cells.seconds(statistics.median(ours["fit"] for ours, _ in pairs)),
        cells.factor(statistics.median(slower)) if slower else cells.BLANK,
    ]


def _row(record: Record) -> list[str]:
    entrants = [record["entrants"].get(name, {}) for name in (MERCER, *_EFFORTS, CATBOOST)]
    ratios = [cells.number(figures, "ratio", ".3f") for figures in entrants[:-1]]
    return [record["title"], cells.shape(record), *ratios, *map(cells.duration, entrants[1:])]


def _render(records: list[Record]) -> list[str]:
    times = [f"{name}'s time" for name in (*_EFFORTS.values(), CATBOOST)]
    return [
        "The error over that of eight bagged CatBoost models. Mercer is `mercer train` and `mercer predict` on CSV "
        "files, told only the task; the efforts are those of the estimators. A time is that of one fit and its "
        "predictions, and CatBoost's is that of one model on its defaults.",
        cells.table(
            ["Entrant", "Median", "Geometric mean", "Range", "Ahead on", "Median time", "Over CatBoost's time"],
            [_summary(name, records) for name in (MERCER, *_EFFORTS)],
        ),
        cells.table(["Table", "Rows × columns", MERCER, *_EFFORTS.values(), *times], map(_row, records)),
    ]


def _case(name: str) -> Case:
    answers: dict[str, Answer] = {MERCER: _by_command}
    answers |= {entrant: partial(_by_estimator, effort) for entrant, effort in _EFFORTS.items()}
    answers[CATBOOST] = arena.catboost
    return Case(f"arena-{name}", name, {entrant: partial(_enter, name, answer) for entrant, answer in answers.items()})


GROUP = Group("arena", "Beside gradient boosting", list(map(_case, arena.yardstick())), _render, 180, compile_loops)
