"""What all pictures share: axes, colours, legends, and text that stays text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under each kind of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555")
SEQUENTIAL, DIVERGING, INK = "viridis", "RdBu_r", "#1a1a1a"

_LONGEST_LABEL = 32
_MOST_LEGEND_ENTRIES = 16


def axes(ax: Axes | None, projection: str | None = None) -> Any:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # whoever brings axes may want no pyplot and its global state

    return plt.figure(layout="constrained").add_subplot(projection=projection)


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def short(value: Any, most: int = _LONGEST_LABEL) -> str:
    """A value as one printable line."""
    text = f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def name_axes(ax: Axes, x: Any, y: Any, title: str = "") -> None:
    """Without `parse_math=False`, what stands between two dollar signs would be set as a formula."""
    ax.set_xlabel(short(x, 60), parse_math=False)
    ax.set_ylabel(short(y, 60), parse_math=False)
    ax.set_title(textwrap.fill(short(title, 160), 60), parse_math=False, fontsize="medium")


def add_legend(ax: Axes, *groups: Sequence[Any], title: str = "") -> None:
    """Name groups of artists by their labels: beside the axes if the figure makes room there, and else within."""
    entries = []
    for group in groups:
        entries += [(artist, artist.get_label()) for artist in group[:_MOST_LEGEND_ENTRIES]]
        if len(group) > _MOST_LEGEND_ENTRIES:
            (blank,) = ax.plot([], [], linestyle="none")
            entries.append((blank, f"and {len(group) - _MOST_LEGEND_ENTRIES:,} more"))
    if not entries:
        return
    beside: Any = {"loc": "upper left", "bbox_to_anchor": (1.12 if ax.name == "3d" else 1.01, 1), "frameon": False}
    place = beside if ax.figure.figure.get_layout_engine() else {"loc": "upper right"}
    # The texts are set afterwards, since Matplotlib leaves out a label that starts with an underscore.
    legend = ax.legend([artist for artist, _ in entries], [" "] * len(entries), fontsize="small", **place)
    legend.set_title(title)
    legend.get_title().set(fontsize="small", parse_math=False)
    for text, handle, (_, label) in zip(legend.get_texts(), legend.legend_handles, entries, strict=True):
        text.set(text=label, parse_math=False)
        if handle is not None and hasattr(handle, "set_sizes"):
            handle.set_sizes([36])
