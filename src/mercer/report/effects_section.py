"""The report's section on which columns matter, and how the prediction moves along them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates

from mercer.inference.explanation.explain import explain_model
from mercer.inference.predictor import Predictor
from mercer.plot.pictures import new_axes
from mercer.plot.style import COLOURS, name_axes, short
from mercer.report.markup import Html, element, gallery, image
from mercer.training.pipeline import TrainingRun

_MOST_BARS = 15


def effects_section(training: TrainingRun) -> Iterator[Html]:
    """The columns' importance and effects. A learned kernel's importance is the one that its summary has."""
    table = training.dataset.table
    found = explain_model(Predictor(training.model), table.parsed, None, table.weights)
    importance = training.model.summary_.get("importance") or found["importance"]
    yield element("h2", "What matters")
    yield element("p", "Each column's share of the change in the predictions when it is shuffled.")
    names, values = zip(*list(importance.items())[:_MOST_BARS], strict=True)
    ax = new_axes(5.2, 0.9 + 0.26 * len(names))
    _bars(ax, names, values)
    name_axes(ax, "importance", "")
    yield image(ax, "The importance of the leading columns")
    if effects := found["effects"]:
        yield element("p", f"The mean {found['output']}, if every row had that value. This need not be its cause.")
        means = np.concatenate([effect["predictions"] for effect in effects.values()])
        margin = np.ptp(means) / 20 or 1.0
        limits = means.min() - margin, means.max() + margin
        yield gallery(_effect(name, effect, found["output"], limits) for name, effect in effects.items())


def _bars(ax: Any, names: Any, values: Any) -> None:
    ax.barh(range(len(names)), values, color=COLOURS[0])
    _name_rows(ax, names)


def _name_rows(ax: Any, names: Any) -> None:
    ax.set_yticks(range(len(names)), [short(name, 24) for name in names], parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)


def _effect(name: str, effect: dict[str, Any], output: str, limits: tuple[float, float]) -> Html:
    """One column's picture. All have the same `limits`, so that they can be compared."""
    ax, values, means = new_axes(3.8, 3), effect["values"], effect["predictions"]
    if effect["kind"] == "category":
        ax.plot(means, range(len(values)), "o", color=COLOURS[0])
        _name_rows(ax, values)
        ax.set_xlim(*limits)
        ax.locator_params(axis="x", nbins=3)
        ax.grid(axis="y", color="0.9")
        name_axes(ax, short(output), "", short(name))
    else:
        if effect["kind"] == "date":
            values = pd.to_datetime(values, format="ISO8601")
            ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(maxticks=7, minticks=3))
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        ax.plot(values, means, marker="o", markersize=3, color=COLOURS[0])
        ax.set_ylim(*limits)
        name_axes(ax, "", short(output), short(name))
    return image(ax, f"The mean {output} along {name}")
