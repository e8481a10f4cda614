"""A learned kernel as the rows grow."""

from functools import partial

import numpy as np
from sklearn.datasets import make_friedman1

from benchmark import cells
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.measuring import ONCE, median_time, peak_megabytes

_COLUMNS, _TEST_ROWS, _SINGLE_ROWS = 20, 10_000, 200


def _fit(rows: int, settings: Settings) -> Figures:
    X, y = make_friedman1(settings.rows(rows), _COLUMNS, noise=1, random_state=0)
    X_test, truth = make_friedman1(_TEST_ROWS, _COLUMNS, random_state=1)
    model = create("mercer.LearnedKernelRegressor").fit(X[:300], y[:300])
    seconds = median_time(partial(model.fit, X, y), ONCE, settings.limit)[0]
    single = np.median([median_time(partial(model.predict, row[None]), ONCE)[0] for row in X_test[:_SINGLE_ROWS]])
    error = float(np.sqrt(np.mean((model.predict(X_test) - truth) ** 2)))
    return {"fit": seconds, "predict": float(single), "error": error, "peak_mb": peak_megabytes()}


def _row(record: Record) -> list[str]:
    figures = record["entrants"][MERCER]
    times = [cells.duration(figures, step) for step in ("fit", "predict")]
    return [record["title"], *times, cells.number(figures, "error", ".4f"), cells.memory(figures)]


def _render(records: list[Record]) -> list[str]:
    return [
        f"`LearnedKernelRegressor` on Friedman's synthetic problem with {_COLUMNS} columns and noise of 1, in single "
        "runs. The error is the RMSE against the function itself.",
        cells.table(["Rows", "Fit", "Predict one row", "Error", "Peak MB"], map(_row, records)),
    ]


_CASES = [Case(f"learned-{rows}", f"{rows:,}", {MERCER: partial(_fit, rows)}) for rows in (1000, 10**4, 10**5, 10**6)]
GROUP = Group("learned", "Learned kernels on many rows", _CASES, _render)
