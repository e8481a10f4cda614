"""The error of `mercer train` on raw tables, beside gradient boosting on its defaults."""

import statistics
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmark import cells, public
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.groups.files import compile_loops
from benchmark.measuring import MERCER_COMMAND, ONCE, median_time, output_of

CATBOOST, LIGHTGBM = "CatBoost", "LightGBM"
_MOST_ROWS = 15_000

# Each file with its target, if that is not the last column, and how pandas reads it.
_TABLES: dict[str, tuple[str | None, dict[str, Any]]] = {
    "abalone.data": (None, {"header": None}),
    "adult.data.gz": (None, {"header": None, "skipinitialspace": True, "na_values": "?"}),
    "ames.csv.gz": (None, {}),
    "churn.csv.gz": (None, {}),
    "concrete.csv.gz": (None, {}),
    "diamonds.csv.gz": ("price", {}),
    "housing.csv": ("median_house_value", {}),
    "hpc.csv.gz": (None, {}),
    "letter.csv.gz": ("lettr", {}),
    "spambase.csv.gz": (None, {}),
    "telco.csv.gz": (None, {}),
}


def _through_files(X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame, classes: list[str]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        train, test, model, answers = (Path(folder, name) for name in ("train.csv", "test.csv", "model", "answers.csv"))
        X.join(y).to_csv(train, index=False)
        X_test.to_csv(test, index=False)
        output_of([*MERCER_COMMAND, "train", train, "-o", model])
        output_of([*MERCER_COMMAND, "predict", model, test, "--proba", "-o", answers])
        return pd.read_csv(answers)[[f"probability_{label}" for label in classes] or "prediction"].to_numpy()


def _boosted(peer: str, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame, classes: list[str]) -> np.ndarray:
    both = pd.concat([X, X_test]).set_axis([f"x{place}" for place in range(X.shape[1])], axis=1)
    words = list(both.select_dtypes(exclude="number"))
    both = both.assign(**{name: pd.Categorical(pd.factorize(both[name])[0] + 1) for name in words})
    kind = "Classifier" if classes else "Regressor"
    if peer == CATBOOST:
        model = create(f"catboost.CatBoost{kind}", cat_features=words, verbose=0, allow_writing_files=False)
    else:
        model = create(f"lightgbm.LGBM{kind}", verbose=-1)
    model.fit(both[: len(X)], np.searchsorted(classes, y) if classes else y)
    return (model.predict_proba if classes else model.predict)(both[len(X) :])


def _enter(file: str, answer: Any, settings: Settings) -> Figures:
    target, options = _TABLES[file]
    table = pd.read_csv(public.locate(f"tables/{file}"), **options).sample(frac=1, random_state=0)
    table = table.rename(columns=lambda name: name if isinstance(name, str) else f"x{name}")
    y, cut = table.pop(target or table.columns[-1]), len(table) // 4
    train = slice(cut, cut + settings.rows(min(len(table) - cut, _MOST_ROWS)))
    classes = [] if y.dtype.kind in "if" else sorted(y[train].unique())
    seconds, answers = median_time(partial(answer, table[train], y[train], table[:cut], classes), ONCE, settings.limit)
    truth = y[:cut].to_numpy()[:, None] == np.array(classes, object) if classes else y[:cut].to_numpy()
    error = float(np.sqrt(np.sum((answers - truth) ** 2) / cut))
    return {"fit": seconds, "error": error, "rows": len(y[train]), "features": table.shape[1]}


def _render(records: list[Record]) -> list[str]:
    names, rows, pairs = [MERCER, CATBOOST, LIGHTGBM], [], []
    for record in records:
        entrants = [record["entrants"].get(name, {}) for name in names]
        ratio = cells.BLANK
        if all("error" in figures for figures in entrants[:2]):
            pairs.append(entrants[:2])
            ratio = f"{entrants[0]['error'] / entrants[1]['error']:.3f}"
        errors = [cells.number(figures, "error", ",.5g") for figures in entrants]
        rows.append([record["title"], cells.shape(record), *errors, ratio, *map(cells.duration, entrants)])
    blocks = [
        "`mercer train` and `mercer predict` on CSV files, with no flag; the peers run in Python, on their defaults. A "
        f"quarter of each table tests, and at most {_MOST_ROWS:,} other rows train. The error is the RMSE of the "
        "values, or of the class probabilities.",
        cells.table(
            ["Table", "Rows × columns", *names, f"Over {CATBOOST}", *(f"{name}'s time" for name in names)], rows
        ),
    ]
    if pairs:
        ratios = [ours["error"] / theirs["error"] for ours, theirs in pairs]
        times = [sum(figures["fit"] for figures in side) for side in zip(*pairs, strict=True)]
        blocks.append(
            f"Error over {CATBOOST}'s: {statistics.median(ratios):.3f} at the median, "
            f"{statistics.geometric_mean(ratios):.3f} in the geometric mean, and from {min(ratios):.3f} to "
            f"{max(ratios):.3f}. It is lower on {sum(ratio < 1 for ratio in ratios)} of {len(ratios)} tables, in "
            f"{times[0] / times[1]:.1f}× the total time."
        )
    return blocks


def _case(file: str) -> Case:
    answers = {MERCER: _through_files} | {peer: partial(_boosted, peer) for peer in (CATBOOST, LIGHTGBM)}
    title = file.partition(".")[0]
    return Case(f"contest-{title}", title, {name: partial(_enter, file, answer) for name, answer in answers.items()})


GROUP = Group("contest", "Beside gradient boosting", list(map(_case, _TABLES)), _render, warm_up=compile_loops)
