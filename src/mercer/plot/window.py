"""The part of a line or plane that a picture shows, and a grid over it."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.checks import refuse
from mercer.plot.style import INK

_GRID_POINTS = 300  # along each side


def given_limits(limits: Any, dimensions: int) -> np.ndarray:
    """A row (low, high) for each axis."""
    expected = ("(left, right)", "(left, right, bottom, top)")[dimensions - 1] + ", finite and each pair rising"
    try:
        bounds = np.asarray(limits, np.float64).reshape(dimensions, 2)
    except (TypeError, ValueError):
        raise refuse("limits", limits, expected) from None
    if not (np.isfinite(bounds).all() and (bounds[:, 0] < bounds[:, 1]).all()):
        raise refuse("limits", limits, expected)
    return bounds


def limits_around(points: np.ndarray, share: float) -> np.ndarray:
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    room = np.where(high > low, share * (high - low), np.maximum(share * np.abs(low), 1))
    return np.column_stack([low - room, high + room])


def grid(bounds: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Each coordinate in the grid's shape, and the same points as rows."""
    mesh = list(np.meshgrid(*(np.linspace(low, high, _GRID_POINTS) for low, high in bounds)))
    return mesh, np.column_stack([coordinate.ravel() for coordinate in mesh])


def draw_level(ax: Any, mesh: list[np.ndarray], values: np.ndarray, level: float, label: str, bold: bool) -> list[Any]:
    """The line on which the values cross a level, if they do. Returns what stands for it in a legend."""
    if not values.min() < level < values.max():
        return []
    dashes, width = ("solid", 1.8) if bold else ("dashed", 0.9)
    ax.contour(*mesh, values, [level], colors=INK, linestyles=dashes, linewidths=width).set_label(label)
    return list(ax.plot([], [], color=INK, linestyle=dashes, linewidth=width, label=label))
