"""Rows as points: their classes, and the part that each plays in an SVM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mercer.plot.style import COLOURS, INK, colour, short

_SHAPES = "o^sDvP"  # for when the colours run out
_MOST_VECTOR_POINTS = 5000  # more would make an SVG slow to open
_STRAW = "unmarked: straw vector"
_KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    "margin": ("margin vector", {"marker": "o", "facecolors": "none", "edgecolors": INK}),
    "inside": ("inside the margin", {"marker": "s", "facecolors": "none", "edgecolors": INK}),
    "outside": ("outside", {"marker": "x", "color": INK}),
    "wrong": ("on the wrong side", {"marker": "x", "color": INK}),
}


def one_each(values: Any, n: int, name: str) -> np.ndarray:
    values = np.asarray(values)
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(f"{name} must hold one value for each of the {n:,} rows, but has the shape {values.shape}.")
    return values.ravel()


def classes_of(labels: np.ndarray, known: Sequence[Any] = ()) -> tuple[np.ndarray, list[Any]]:
    """Each label's number, and the classes: the known ones, then the others in order."""
    codes, found = pd.factorize(labels, sort=True, use_na_sentinel=False)
    numbers = {label: number for number, label in enumerate(known)}
    return np.array([numbers.setdefault(label, len(numbers)) for label in found])[codes], list(numbers)


def dots(n: int) -> dict[str, Any]:
    """The more points there are, the smaller each is."""
    return {"s": np.clip(300 / np.sqrt(n), 2, 32), "linewidths": 0, "rasterized": n > _MOST_VECTOR_POINTS, "zorder": 3}


def draw_classes(ax: Any, points: np.ndarray, codes: np.ndarray, classes: Sequence[Any]) -> list[Any]:
    """What stands for each class that occurs. Once the looks run out, classes that look alike share an artist."""
    present, looks = np.unique(codes), len(COLOURS) * len(_SHAPES)
    owners = np.where(np.isin(codes, present[:looks]), codes, -1 - codes % looks)
    artists = {}
    for owner in pd.unique(owners[np.argsort(codes)]):
        number = codes[owners == owner].min()
        artists[owner] = ax.scatter(
            *points[owners == owner].T,
            color=colour(number),
            marker=_SHAPES[number // len(COLOURS) % len(_SHAPES)],
            label=short(classes[number]).strip() or "(blank)",
            **dots(len(points)),
        )
    return [artists[owner] for owner in [*present[:looks], *(-1 - present[looks:] % looks)]]


def draw_kinds(ax: Any, points: np.ndarray, kinds: np.ndarray) -> list[Any]:
    """A sign around or across each point but the straw vectors, which stay bare."""
    style = dots(len(points))
    style |= {"linewidths": min(style["s"] / 20, 1.1), "zorder": 4}
    signs = [
        ax.scatter(
            *points[kinds == kind].T,
            label=label,
            **sign,
            **style | {"s": style["s"] * (1.5 if sign["marker"] == "x" else 3)},
        )
        for kind, (label, sign) in _KINDS.items()
        if (kinds == kind).any()
    ]
    bare = [ax.scatter([], [], color="0.6", linewidths=0, label=_STRAW)] if (kinds == "straw").any() else []
    return bare + signs
