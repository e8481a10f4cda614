"""Where a model says what: regions, boundaries and margins."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from numpy.typing import ArrayLike

from mercer.checks import refuse
from mercer.inference.model_parts import CLUSTERING, ModelParts
from mercer.plot.marks import classes_of, draw_classes, draw_kinds, one_each
from mercer.plot.slices import Table
from mercer.plot.style import INK, add_legend, axes, colour, name_axes
from mercer.plot.window import draw_level, given_limits, grid, limits_around
from mercer.tables.targets import CLASSIFICATION, ONE_CLASS

_TINT = 0.16


def decision_boundary(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    pair: tuple[Any, Any] | None = None,
    columns: Sequence[Any] | None = None,
    limits: ArrayLike | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The regions of a fitted classifier, one-class SVM or clustering, with the rows of X on top.

    An SVM's margins are dashed. If X is what it was fitted on, each row is marked by its kind, as `point_kinds` has
    it. Of other rows, the misclassified are marked.

    Parameters
    ----------
    model : estimator
        A fitted machine, Mercer's or scikit-learn's: alone, or inside a pipeline, a search or a model from
        `mercer train`.
    X : array or data frame of shape (rows, columns)
        The rows to draw, as the model takes them. At least two columns must hold numbers.
    y : array of shape (rows,), optional
        The true classes. By default the rows are coloured by prediction.
    pair : two classes, optional
        Of an SVM with more classes, the two whose own boundary, margins and support vectors to show.
    columns : two positions or names, optional
        The axes: by default the two columns of numbers in which the classes differ most. Others are held at their
        median or commonest value.
    limits : (left, right, bottom, top), optional
        What to show. By default the rows, and a little around them.
    legend : bool, default=True
        Whether to add a legend.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from mercer import SVC, plot
    >>> X, y = [[0, 0], [1, 0], [0, 2], [1, 2]], ["low", "low", "high", "high"]
    >>> ax = plot.decision_boundary(SVC(kernel="linear").fit(X, y), X, y)
    >>> ax.get_title()
    'SVC'
    """
    parts = ModelParts(model)
    table = Table(parts.without_codes(X))
    machine = parts.machine
    if parts.task not in (CLASSIFICATION, ONE_CLASS, CLUSTERING):
        raise ValueError(f"{type(machine).__name__} predicts no classes. Draw it with regression or embedding.")
    labels = model.predict(table.X) if y is None else one_each(y, len(table.X), "y")
    known, problem = _outcomes(parts), _problem(parts, pair)
    codes, classes = classes_of(labels, known)
    if parts.task == ONE_CLASS:
        classes[:2] = "inlier", "outlier"
    places = _telling_places(table, codes) if columns is None else _given_places(table, columns)
    points = table.points(places)
    bounds = limits_around(points, 0.1) if limits is None else given_limits(limits, 2)
    mesh, rows = grid(bounds)

    def surface(function: Callable[[Any], Any]) -> np.ndarray:
        return table.along(places, rows, function).reshape(mesh[0].shape)

    ax = axes(ax)
    if len(known) == 2 and parts.tags.decision_values:
        values = surface(model.decision_function) * (-1 if parts.task == ONE_CLASS else 1)
        _tint(ax, mesh, -values, 0)
        _tint(ax, mesh, values, 1)
        lines = draw_level(ax, mesh, values, 0, "boundary", bold=True)
    else:
        _draw_regions(ax, mesh, surface(lambda rows: classes_of(model.predict(rows), known)[0]))
        lines = []
    if problem is not None:
        values = surface(partial(_pair_values, parts, problem))
        lines = lines or draw_level(ax, mesh, values, 0, "boundary", bold=True)
        lines += [line for side in (-1, 1) for line in draw_level(ax, mesh, values, side, "margin", bold=False)][:1]
    kinds = _kinds(parts, table.X, None if y is None else codes, known, pair)
    drawn = draw_classes(ax, points, codes, classes), draw_kinds(ax, points, kinds)
    ax.set(xlim=bounds[0], ylim=bounds[1])
    table.format_axes(ax, places)
    name_axes(ax, table.name(places[0]), table.name(places[1]), table.caveat(places) or type(machine).__name__)
    if legend:
        add_legend(ax, *drawn, lines)
    return ax


def _telling_places(table: Table, codes: np.ndarray) -> list[int]:
    """The two columns whose variance the classes explain best."""
    if len(table.numeric) < 2:
        cause = f"A boundary is drawn over two columns of numbers, and the data has {len(table.numeric)}"
        raise ValueError(f"{cause}. An embedding can show these rows.")
    values = pd.DataFrame(table.points(table.numeric))
    explained = (values.groupby(codes).transform("mean").var() / values.var()).round(9).fillna(-1)
    return sorted(table.numeric[j] for j in explained.nlargest(2).index)


def _given_places(table: Table, columns: Sequence[Any]) -> list[int]:
    places = [] if np.ndim(columns) == 0 else [table.place(column) for column in columns]
    if len(places) != 2 or places[0] == places[1]:
        raise refuse("columns", columns, "two different columns")
    return places


def _outcomes(parts: ModelParts) -> list[Any]:
    if parts.task == ONE_CLASS:
        return [1, -1]
    if parts.task == CLASSIFICATION:
        return list(parts.model.classes_)
    return list(range(getattr(parts.machine, "n_clusters", 0)))


def _problem(parts: ModelParts, pair: tuple[Any, Any] | None) -> int | None:
    """The number of the two-class SVM whose margins are drawn, if any are."""
    classes = list(parts.machine.classes_) if parts.tags.margins else []
    if pair is None:
        return 0 if len(classes) == 2 else None
    for number, both in enumerate(combinations(classes, 2)):
        if tuple(pair) in (both, both[::-1]):
            return number
    raise refuse("pair", pair, "two different classes of an SVM")


def _pair_values(parts: ModelParts, problem: int, X: Any) -> np.ndarray:
    """Only "ovo" values are the SVM's own, with margins at ±1. The others may be votes or log-odds."""
    machine = copy.copy(parts.machine)
    machine.decision_function_shape = "ovo"
    return machine.decision_function(parts.encoded(X)).reshape(len(X), -1)[:, problem].copy()


def _kinds(parts: ModelParts, X: Any, codes: np.ndarray | None, known: list[Any], pair: Any) -> np.ndarray:
    if parts.was_fitted_on(X):
        return parts.machine.point_kinds(*[pair] * (pair is not None))
    if codes is None or parts.task != CLASSIFICATION:
        return np.full(len(X), "")
    return np.where(classes_of(parts.model.predict(X), known)[0] == codes, "", "wrong")


def _tint(ax: Axes, mesh: list[np.ndarray], values: np.ndarray, number: int) -> None:
    """Colour the area where the values are positive."""
    if values.max() > 0:
        ax.contourf(*mesh, values, [0, 2 * values.max()], colors=[to_rgba(colour(number), _TINT)]).set_label("region")


def _draw_regions(ax: Axes, mesh: list[np.ndarray], winners: np.ndarray) -> None:
    present = np.unique(winners)
    for number in present:
        inside = np.where(winners == number, 1.0, -1.0)
        _tint(ax, mesh, inside, number)
        if len(present) > 1:
            ax.contour(*mesh, inside, [0], colors=INK, linewidths=0.6).set_label("border")
