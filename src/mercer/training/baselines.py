"""What predicting without a model would score on the rows held out, and a notice if the model does worse."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from mercer.formatting import BASELINES, number
from mercer.inference.metrics import probability_errors, value_errors
from mercer.inference.predictor import Predictor
from mercer.learned.series.timeline import Timeline, find_timeline
from mercer.tables.targets import CLASSIFICATION
from mercer.training.dataset import Dataset


def score_baselines(predictor: Predictor, kept: Dataset, held: Dataset) -> dict[str, dict[str, Any]]:
    """The figures of each plain way to predict the rows held out from the rows kept, by its name."""
    if kept.task == CLASSIFICATION:
        assert kept.table.classes
        classes = kept.table.classes.values
        totals = np.bincount(np.searchsorted(classes, kept.y), kept.weights, len(classes))
        shares = np.tile(totals / totals.sum(), (len(held), 1))
        return {"shares": probability_errors(np.searchsorted(classes, held.y), shares, held.relative_weights)}

    weights = kept.relative_weights / len(kept)
    rates = {"mean": weights @ kept.y / (weights @ kept.exposure or 1.0)}
    if (timeline := _timeline(kept)) is not None:
        rates |= _repeated_rates(timeline, kept, held, rates["mean"])
    power = predictor.parts.deviance_power
    return {
        name: value_errors(held.y, own * held.exposure, held.relative_weights, power) for name, own in rates.items()
    }


def _timeline(dataset: Dataset) -> Timeline | None:
    table = dataset.table
    if table.schema is None or (time := table.place_of(table.roles.time)) is None:
        return None
    excluded = [table.place_of(name) for name in (table.roles.exposure, *table.monotone)]
    return find_timeline(dataset.X.numbers, dataset.y, table.schema.numeric, time, excluded)


def _repeated_rates(timeline: Timeline, kept: Dataset, held: Dataset, usual: float) -> dict[str, np.ndarray]:
    """For each row held out, its series' last value; and its value a whole number of seasons before, if there are any.

    Of several seasons, the one that predicts best counts. A new series gets the `usual` value.
    """
    series, steps = timeline.locate(kept.X.numbers)
    past = pd.DataFrame({"series": series, "step": steps, "y": kept.y, "exposure": kept.exposure})
    past = past[past["exposure"] > 0].groupby(["series", "step"], as_index=False).sum().sort_values("step")
    past["rate"] = past["y"] / past["exposure"]
    series, steps = timeline.locate(held.X.numbers)
    lasts = past.groupby("series")["step"].max().reindex(series, fill_value=0.0).to_numpy()

    def rates_at(moments: np.ndarray) -> np.ndarray:
        wanted = pd.DataFrame({"series": series, "step": moments}).sort_values("step")
        found = pd.merge_asof(wanted, past, on="step", by="series", direction="nearest")
        return found["rate"].fillna(usual).set_axis(wanted.index).sort_index().to_numpy()

    rates = {"last_value": rates_at(lasts)}
    # Half a step of slack, since months and years are not all of one length.
    seasons = [rates_at(steps - period * np.ceil((steps - lasts - 0.5) / period)) for period in timeline.periods]
    if seasons:
        rates["last_season"] = min(seasons, key=lambda own: np.linalg.norm(own * held.exposure - held.y))
    return rates


def warn_if_beaten(figures: dict[str, Any], loss: str | None, is_balanced: bool) -> None:
    """Give a notice if a baseline among the held-out figures is better than the model, by the measure that suits it."""
    if "accuracy" in figures and (is_balanced or "log_loss" not in figures):
        name, by_chance = "balanced_accuracy", 1 / len(figures["labels"])
        if not is_balanced:
            name, by_chance = "accuracy", figures["baseline_accuracy"]
        if figures[name] < by_chance:
            _warn("always guessing the commonest class", name, figures[name], by_chance)
        return
    name = "log_loss" if "log_loss" in figures else "mae" if loss == "huber" else "deviance"
    if len(figures["baselines"]) > 1 or figures[name] is None:  # a repeated 0 may have no deviance
        name = "rmse"
    best = min(figures["baselines"], key=lambda baseline: figures["baselines"][baseline][name] or 0)
    if figures[name] > (theirs := figures["baselines"][best][name] or 0):
        _warn(BASELINES[best], name, figures[name], theirs)


def _warn(baseline: str, measure: str, own: float, theirs: float) -> None:
    figures = f"{measure} {number(own)} against {number(theirs)}"
    warnings.warn(f"on the rows held out, the model does worse than the baseline, {baseline}: {figures}", stacklevel=2)
