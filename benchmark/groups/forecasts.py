"""Forecasts by `mercer.train`, beside exponential smoothing (ETS) and the last season's values."""

import statistics
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmark import cells
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.measuring import ONCE, median_time
from benchmark.rdata import SERIES, Series

ETS, LAST_SEASON = "ETS", "Last season"
_ORIGINS, _LEVEL = 4, 0.8

Answer = Callable[[Series, pd.DataFrame, pd.DataFrame], pd.DataFrame]
"""From a table's description, its past rows and its future ones, to a `prediction` for those, with any bounds."""


def _mercer(series: Series, past: pd.DataFrame, future: pd.DataFrame) -> pd.DataFrame:
    return create("mercer.predict", create("mercer.train", past, series.target, time=series.time), future, level=_LEVEL)


def _one_by_one(forecast: Callable[[np.ndarray, int], np.ndarray]) -> Answer:
    def answer(series: Series, past: pd.DataFrame, future: pd.DataFrame) -> pd.DataFrame:
        keys = list(series.keys) or (lambda row: 0)
        parts = [
            pd.Series(forecast(own[series.target].to_numpy(float), series.period), ahead.index)
            for (_, own), (_, ahead) in zip(past.groupby(keys), future.groupby(keys), strict=True)
        ]
        return pd.concat(parts).loc[future.index].to_frame("prediction")

    return answer


def _ets(y: np.ndarray, period: int) -> np.ndarray:
    """The model with the least AICc, among those that R's `ets` tries by default."""
    errors_and_seasons = [("add", None), ("add", "add")]
    if y.min() > 0:
        errors_and_seasons += [("mul", None), ("mul", "add"), ("mul", "mul")]
    fits = [
        create("statsmodels.tsa.exponential_smoothing.ets.ETSModel", y, error, trend, is_damped, season, period).fit(
            disp=False
        )
        for (error, season), (trend, is_damped) in product(
            errors_and_seasons, [(None, False), ("add", False), ("add", True)]
        )
    ]
    return min(fits, key=lambda fit: np.nan_to_num(fit.aicc, nan=np.inf)).forecast(period)


def _enter(series: Series, answer: Answer, settings: Settings) -> Figures:
    table = series.load().sort_values(series.time, kind="stable")
    moments = pd.factorize(table[series.time])[0]
    table, moments = table[-settings.rows(len(table)) :], moments[-settings.rows(len(table)) :]
    parts, seconds, n_origins = [], 0.0, max(round(_ORIGINS * settings.scale), 1)
    for origin in moments.max() + 1 - series.period * np.arange(1, n_origins + 1):
        past, future = table[moments < origin], table[(origin <= moments) & (moments < origin + series.period)]
        with warnings.catch_warnings(action="ignore"):
            taken, found = median_time(partial(answer, series, past, future), ONCE, settings.limit)
        parts.append(found.assign(truth=future[series.target]))
        seconds += taken / n_origins
    found = pd.concat(parts)
    figures = {"error": float(np.sqrt(np.mean((found["prediction"] - found["truth"]) ** 2))), "fit": seconds}
    if "lower" in found:
        figures["coverage"] = float(found["truth"].between(found["lower"], found["upper"]).mean())
    return figures | {"rows": len(table), "features": len(table) // len(set(moments))}


def _render(records: list[Record]) -> list[str]:
    names, rows, ratios = [MERCER, ETS, LAST_SEASON], [], []
    for record in records:
        entrants, own = [record["entrants"].get(name, {}) for name in names], [cells.BLANK] * 2
        if all("error" in figures for figures in entrants):
            ratios.append([entrants[0]["error"] / figures["error"] for figures in entrants[1:]])
            own = [f"{ratio:.2f}" for ratio in ratios[-1]]
        errors = [cells.number(figures, "error", ",.5g") for figures in entrants]
        coverage = cells.number(entrants[0], "coverage", ".0%")
        rows.append([record["title"], cells.shape(record), *errors, *own, coverage, *map(cells.duration, entrants[:2])])
    header = [
        "Table",
        "Rows × series",
        *names,
        "Over ETS",
        "Over last season",
        "Covered",
        "Mercer's time",
        "ETS's time",
    ]
    blocks = [
        f"The RMSE of forecasts for each of the last {_ORIGINS} years from the rows before it, on tables from R's "
        "packages. `mercer.train` is told only which column is the time. ETS is statsmodels', chosen by AICc for each "
        f"series and given the season's length. Mercer's intervals are to cover {_LEVEL:.0%}.",
        cells.table(header, rows),
    ]
    if ratios:
        to_ets = [own[0] for own in ratios]
        blocks.append(
            f"Error over ETS's: {statistics.median(to_ets):.2f} at the median, and {statistics.mean(to_ets):.2f} in "
            f"the mean. It is under the last season's on {sum(own[1] < 1 for own in ratios)} of {len(ratios)} tables."
        )
    return blocks


def _case(title: str, series: Series) -> Case:
    answers = {MERCER: _mercer, ETS: _one_by_one(_ets), LAST_SEASON: _one_by_one(lambda y, period: y[-period:])}
    entrants = {name: partial(_enter, series, answer) for name, answer in answers.items()}
    return Case(f"forecasts-{title.replace(' ', '-')}", title, entrants)


GROUP = Group("forecasts", "Forecasts", [_case(*each) for each in SERIES.items()], _render)
