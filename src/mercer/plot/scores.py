"""The scores of a search as a heat map."""

from __future__ import annotations

from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mercer.checks import check_choice
from mercer.inference.model_parts import is_search
from mercer.plot.style import INK, SEQUENTIAL, axes, name_axes, short

_PREFIX = "mean_test_"
_MOST_TICKS = 16
_DIMMED = 0.2  # the share of cells below the colour scale, so that a few failures do not flatten it


def search(
    model: Any, x: str | None = None, y: str | None = None, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """The mean cross-validated scores of a fitted `KernelSearchCV` or `GridSearchCV`, with a star on its choice.

    A cell holds the best score over all other parameters, and is blank if it was not tried or failed. Of a race on
    growing subsets the first round is shown, since scores on different numbers of rows do not compare.

    Parameters
    ----------
    model : estimator
        A fitted search, with `cv_results_`.
    x, y : str, optional
        Parameters for the axes. By default the two that tell the most candidates apart.
    metric : str, optional
        One of several metrics. By default the one that the search refits by, or the first.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from mercer import SVC, KernelSearchCV, plot
    >>> X, y = [[x] for x in range(20)], [0] * 10 + [1] * 10
    >>> found = KernelSearchCV(SVC(), {"C": [1, 10], "gamma": [0.01, 0.1]}).fit(X, y)
    >>> plot.search(found, x="gamma", y="C").get_xlabel()
    'gamma'
    """
    if not is_search(model):
        raise ValueError(f"Expected a fitted search, but this {type(model).__name__} has no cv_results_.")
    results = model.cv_results_
    metrics = [name.removeprefix(_PREFIX) for name in results if name.startswith(_PREFIX)]
    refit = getattr(model, "refit", None)
    metric = metric or str(refit if refit in metrics else metrics[0])
    check_choice("metric", metric, metrics)
    names = dict.fromkeys(name for params in results["params"] for name in params)
    steps = {name: _steps([params.get(name, "not set") for params in results["params"]]) for name in names}
    x, y = _chosen(steps, x, y)
    nothing = np.zeros(len(results["params"]), int), [""]
    (columns, across), (rows, up) = steps.get(x, nothing), steps.get(y, nothing)
    rounds = np.asarray(results.get("iter", nothing[0]))
    first = rounds == 0
    table = np.full((len(up), len(across)), np.nan)
    np.fmax.at(table, (rows[first], columns[first]), results[_PREFIX + metric][first])
    if not np.isfinite(table).any():
        raise ValueError("No candidate of this search has a score.")

    ax = axes(ax)
    scores = table[np.isfinite(table)]
    floor = np.quantile(scores, _DIMMED, method="lower")
    floor = floor if floor < scores.max() else scores.min()
    image = ax.imshow(table, cmap=SEQUENTIAL, vmin=floor, origin="lower", aspect="auto", interpolation="nearest")
    scoring = getattr(model, "scoring", None)
    scoring = getattr(scoring, "name", scoring)  # the command line's scorers have one
    label = f"mean {scoring if isinstance(scoring, str) else short(metric)}"
    ax.figure.colorbar(image, ax=ax, extend="min" if scores.min() < floor else "neither", label=label)
    title = f"Cross-validation on {results['n_resources'][0]:,} of the rows" if rounds.any() else "Cross-validation"
    if hasattr(model, "best_index_"):
        best = model.best_index_
        ax.scatter(columns[best], rows[best], s=220, marker="*", color="white", edgecolors=INK, label="chosen")
        title += f"; the star scores {results[_PREFIX + metric][best]:.4g}"
    for axis, ticks, turn in ((ax.xaxis, across, 45), (ax.yaxis, up, 0)):
        every = -(-len(ticks) // _MOST_TICKS)
        style = {"rotation": turn, "rotation_mode": "anchor", "ha": "right", "parse_math": False}
        axis.set_ticks(range(0, len(ticks), every), ticks[::every], **style)
    name_axes(ax, x, y, title)
    return ax


def _steps(values: list[Any]) -> tuple[np.ndarray, list[str]]:
    """Each value's place on an axis, and the places' names. Numbers rise, and anything else comes as it was tried."""
    keys = [_key(value) for value in values]
    distinct = dict(zip(keys, values, strict=True))
    order = [*sorted(key for key in distinct if isinstance(key, tuple)), *(k for k in distinct if isinstance(k, str))]
    places = {key: place for place, key in enumerate(order)}
    names = [short(", ".join(f"{part:.4g}" for part in key) if isinstance(key, tuple) else key) for key in order]
    return np.array([places[key] for key in keys]), names


def _key(value: Any) -> tuple[float, ...] | str:
    parts = value if isinstance(value, list | tuple | np.ndarray) else [value]
    numeric = all(isinstance(part, Real) and not isinstance(part, bool) for part in parts)
    return tuple(map(float, parts)) if numeric else str(value)


def _chosen(steps: dict[str, tuple[np.ndarray, list[str]]], x: str | None, y: str | None) -> tuple[str, str]:
    """The parameters on the two axes, where "" is none."""
    for axis, name in (("x", x), ("y", y)):
        if name is not None:
            check_choice(axis, name, steps)
    given = [name for name in (x, y) if name]
    others = [name for name in steps if name not in given and len(steps[name][1]) > 1]

    def cells(extra: tuple[str, ...]) -> int:
        return len(set(zip(*(steps[name][0] for name in (*given, *extra)), strict=True)))

    filling = iter(max(combinations(others, min(2 - len(given), len(others))), key=cells))
    return x or next(filling, ""), y or next(filling, "")
