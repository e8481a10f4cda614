"""Rows at their coordinates, from kernel PCA or elsewhere."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from mercer.checks import check_choice
from mercer.plot.marks import classes_of, dots, draw_classes, one_each
from mercer.plot.style import COLOURS, SEQUENTIAL, add_legend, axes, name_axes, short

_MOST_PAIRED = 5
_MOST_CLASSES = 20  # beyond which floats are a scale


def embedding(
    coordinates: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    view: str = "2d",
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Rows at their leading coordinates, such as those from `KernelPCA.fit_transform`.

    Parameters
    ----------
    coordinates : array of shape (rows, components)
        A single component is drawn against the row's number.
    labels : array of shape (rows,), optional
        Classes to colour by. Floats with over 20 different values get a colour scale.
    view : {"2d", "3d", "pairs"}, default="2d"
        "3d" needs axes made with ``projection="3d"``. "pairs" fills the axes with a grid of small ones, its
        `child_axes`, for each pair of the first five components.
    legend : bool, default=True
        Whether to add a legend or a colour bar for the labels.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from mercer import KernelPCA, plot
    >>> coordinates = KernelPCA(2, kernel="rbf").fit_transform([[0, 0], [1, 0], [0, 2], [1, 3]])
    >>> plot.embedding(coordinates, ["a", "a", "b", "b"]).get_xlabel()
    'component 1'
    """
    check_choice("view", view, ("2d", "3d", "pairs"))
    points = np.asarray(coordinates, np.float64)
    least = {"2d": 1, "pairs": 2, "3d": 3}[view]
    if points.ndim != 2 or not len(points) or points.shape[1] < least:
        raise ValueError(f"The view {view!r} needs rows of {least} or more coordinates, not the shape {points.shape}.")
    values = None if labels is None else one_each(labels, len(points), "labels")
    names = [f"component {j + 1}" for j in range(points.shape[1])]
    if points.shape[1] == 1:
        points, names = np.column_stack([points, np.arange(len(points))]), [*names, "row"]
    ax = axes(ax, "3d" if view == "3d" else None)
    if (ax.name == "3d") != (view == "3d"):
        raise ValueError('view="3d" and axes made with projection="3d" go together.')
    if view == "pairs":
        drawn = _draw_pairs(ax, points[:, :_MOST_PAIRED], values, names)
    else:
        drawn = _draw(ax, points[:, : max(least, 2)], values)
        name_axes(ax, names[0], names[1])
    if view == "3d":
        ax.set(zlabel=names[2])
        ax.locator_params(nbins=4)
        ax.set_box_aspect(None, zoom=0.85)  # or the third label would stand outside the axes
    if legend and values is not None:
        title = short(getattr(labels, "name", None) or "")
        if _is_scale(values):
            ax.figure.colorbar(drawn[0], ax=ax).set_label(title, parse_math=False)
        else:
            add_legend(ax, drawn, title=title)
    return ax


def _is_scale(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and len(np.unique(values)) > _MOST_CLASSES


def _draw(ax: Any, points: np.ndarray, values: np.ndarray | None) -> list[Any]:
    if values is None:
        return [ax.scatter(*points.T, color=COLOURS[0], **dots(len(points)))]
    if not _is_scale(values):
        return draw_classes(ax, points, *classes_of(values))
    known = np.isfinite(values)
    if not known.all():
        ax.scatter(*points[~known].T, color="0.7", **dots(len(points)))
    return [ax.scatter(*points[known].T, c=values[known], cmap=SEQUENTIAL, **dots(len(points)))]


def _draw_pairs(ax: Axes, points: np.ndarray, values: np.ndarray | None, names: list[str]) -> list[Any]:
    side = points.shape[1] - 1
    ax.set_axis_off()
    for across, up in combinations(range(side + 1), 2):
        cell = ax.inset_axes((across / side, 1 - up / side, 0.94 / side, 0.94 / side))
        drawn = _draw(cell, points[:, [across, up]], values)
        cell.set(xlabel=names[across] * (up == side), ylabel=names[up] * (across == 0))
        cell.tick_params(labelbottom=up == side, labelleft=across == 0, labelsize="small")
        for axis in (cell.xaxis, cell.yaxis):
            axis.set_major_locator(MaxNLocator(3))
    return drawn
