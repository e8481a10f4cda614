"""Isolines of kernels around anchor points."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.ndimage import binary_opening

from mercer.checks import check_number, refuse
from mercer.kernels import Kernel
from mercer.plot.style import DIVERGING, INK, axes, name_axes
from mercer.plot.window import draw_level, given_limits, grid

_ROUNDING = 1e-12  # of the largest value
_FADED = 0.03  # of a kernel's value at its anchor
_MOST_NAMED_ANCHORS = 12


def isolines(
    kernel: Kernel | Callable[[np.ndarray], ArrayLike],
    anchors: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    levels: int | ArrayLike = 10,
    limits: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Isolines of f(x) = Σ weightᵢ k(x, anchorᵢ) in the plane: red above 0, blue below, and bold where f crosses 0.

    Parameters
    ----------
    kernel : Kernel or callable
        The kernel k. Or f itself, which takes points as rows and gives a value for each; the anchors are then only
        marked.
    anchors : array of shape (n, 2)
        The points at which the kernel is centred.
    weights : array of shape (n,), optional
        Of either sign. By default all 1.
    levels : int or array, default=10
        About how many lines to draw, or the values to draw them at.
    limits : (left, right, bottom, top), optional
        What to show. By default the anchors, and as much around them as the kernel reaches.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from mercer import plot
    >>> from mercer.kernels import Gaussian
    >>> ax = plot.isolines(Gaussian(sigma=1), [(0, 0), (2, 1)], weights=[1, -1])
    >>> ax.figure.savefig("dipole.png")
    """
    points = np.atleast_2d(np.asarray(anchors, np.float64))
    if points.shape[1:] != (2,) or not len(points) or not np.isfinite(points).all():
        raise refuse("anchors", anchors, "one or more points of two finite coordinates")
    if isinstance(kernel, type) or not callable(kernel):
        raise refuse("kernel", kernel, "a kernel object or a function of points")
    if weights is not None and not isinstance(kernel, Kernel):
        raise ValueError("weights go with a kernel object. A function of points must apply its own.")
    factors = np.ones(len(points)) if weights is None else np.atleast_1d(np.asarray(weights, np.float64))
    if factors.shape != (len(points),) or not np.isfinite(factors).all():
        raise refuse("weights", weights, f"a finite number for each of the {len(points)} anchors")

    bounds = _reach(kernel, points) if limits is None else given_limits(limits, 2)
    mesh, rows = grid(bounds)
    values = _values(kernel, points, factors, rows).reshape(mesh[0].shape)
    heights = _heights(values, levels)
    ax = axes(ax)
    _draw_surface(ax, mesh, values, heights)
    _draw_anchors(ax, points, None if weights is None else factors)
    ax.set(xlim=bounds[0], ylim=bounds[1], aspect="equal")
    name_axes(ax, "x₁", "x₂", str(kernel) if isinstance(kernel, Kernel) else "")
    return ax


def _values(kernel: Any, anchors: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> np.ma.MaskedArray:
    if isinstance(kernel, Kernel):
        slabs = np.array_split(rows, min(len(anchors) // 50 + 1, len(rows)))
        values = np.concatenate([kernel(slab, anchors) @ weights for slab in slabs])
    else:
        values = np.asarray(kernel(rows), np.float64)
    if values.shape not in ((len(rows),), (len(rows), 1)):
        raise ValueError(f"The function must give one value a point, but gave {values.shape} for {len(rows):,} points.")
    if not np.isfinite(values).any():
        raise ValueError("The function has no finite value within the limits.")
    return np.ma.masked_invalid(values)


def _reach(kernel: Any, anchors: np.ndarray) -> np.ndarray:
    """A square that shows where the kernel fades, or the origin if it never does."""
    room = None
    if isinstance(kernel, Kernel):
        steps = np.geomspace(1e-6, 1e6, 241)
        along = np.abs(kernel(anchors[0] + steps[:, None] * [1, 0], anchors[:1])[:, 0])
        across = np.abs(kernel(anchors[0] + steps[:, None] * [0, 1], anchors[:1])[:, 0])
        faded = np.maximum(along, across) < _FADED * along[0]
        room = steps[faded.argmax()] if faded[-1] else None
    if room is None:
        anchors = np.vstack([anchors, [0, 0]])
        room = max(np.abs(anchors).max(), 1)
    centre, half = (anchors.min(axis=0) + anchors.max(axis=0)) / 2, np.ptp(anchors, axis=0).max() / 2 + room
    return np.column_stack([centre - half, centre + half])


def _heights(values: np.ndarray, levels: Any) -> np.ndarray:
    """The levels that lie within the values' range, but for 0."""
    if np.ndim(levels) == 0:
        check_number("levels", levels, least=1, whole=True)
        levels = MaxNLocator(levels, steps=[1, 2, 5, 10]).tick_values(values.min(), values.max())
    heights, noise = np.unique(np.asarray(levels, np.float64)), _ROUNDING * np.abs(values).max()
    return heights[(values.min() + noise < heights) & (heights < values.max() - noise) & (np.abs(heights) > noise)]


def _draw_surface(ax: Axes, mesh: list[np.ndarray], values: np.ma.MaskedArray, heights: np.ndarray) -> None:
    largest = float(np.abs(values).max()) or 1.0
    # The darkest colours are left out, so that the lines show on all.
    norm = CenteredNorm(halfrange=1.4 * largest)
    extent = mesh[0].min(), mesh[0].max(), mesh[1].min(), mesh[1].max()
    ax.imshow(values, cmap=DIVERGING, norm=norm, extent=extent, origin="lower", interpolation="bilinear")
    if len(heights):
        lines = ax.contour(*mesh, values, heights, colors=INK, linewidths=0.6, linestyles="solid")
        lines.set_label("isolines")
        ax.clabel(lines, fmt="%g", fontsize="x-small", inline_spacing=2)
    if min(values.max(), -values.min()) > _ROUNDING * largest:
        # Where all kernels have vanished, f is 0 over a whole area, whose edge is no change of sign.
        vanished = binary_opening((values == 0).filled(False), np.ones((2, 2)))
        draw_level(ax, mesh, np.ma.masked_where(vanished, values), 0, "zero", bold=True)


def _draw_anchors(ax: Axes, anchors: np.ndarray, weights: np.ndarray | None) -> None:
    faces = INK if weights is None else np.where(weights < 0, "white", INK)
    ax.scatter(anchors[:, 0], anchors[:, 1], s=28, c=faces, edgecolors=INK, zorder=4, label="anchors")
    if weights is None or len(anchors) > _MOST_NAMED_ANCHORS:
        return
    for anchor, weight in zip(anchors, weights, strict=True):
        text = ax.annotate(f"{weight:+.3g}".replace("-", "−"), anchor, (5, 4), textcoords="offset points")
        text.set(fontsize="small", fontweight="bold", path_effects=[withStroke(linewidth=2, foreground="white")])
