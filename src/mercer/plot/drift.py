"""The picture of `mercer compare`: how far each column has shifted, and the leading ones before and after."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter, date2num
from matplotlib.ticker import PercentFormatter

from mercer.plot.style import COLOURS, name_axes, short

_MOST_BARS, _PANELS, _BINS, _MOST_LEVELS = 20, 4, 30, 8
_SIDES = {"old": COLOURS[0], "new": COLOURS[1]}
_DIFFERS, _ALIKE = COLOURS[5], "#bbbbbb"


def draw_drift(columns: list[dict[str, Any]], old: pd.DataFrame, new: pd.DataFrame, ax: Any) -> None:
    """Draw the shifts on `ax`, and the distributions beside it. `columns` are the figures of each, in order."""
    ax.figure.set_size_inches(12, 6)
    grid = ax.figure.add_gridspec(2, 3)
    ax.set_subplotspec(grid[:, 0])
    _draw_shifts(columns[:_MOST_BARS], ax)
    for place, column in enumerate(columns[:_PANELS]):
        panel = ax.figure.add_subplot(grid[place // 2, 1 + place % 2])
        draw = _draw_levels if column["kind"] == "category" else _draw_histograms
        draw(column, [old[column["name"]], new[column["name"]]], panel)
        if not place:
            panel.legend(frameon=False)


def _draw_shifts(columns: list[dict[str, Any]], ax: Axes) -> None:
    colours = [_DIFFERS if column["differs"] else _ALIKE for column in columns]
    bars = ax.barh(range(len(columns)), [column["shift"] or 0 for column in columns], color=colours)
    ax.bar_label(bars, [f"p = {column['pvalue']:.3f}" for column in columns], padding=3, fontsize="small")
    ax.set_yticks(range(len(columns)), [short(column["name"]) for column in columns], parse_math=False)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.margins(x=0.35)
    ax.set_xlim(left=0)
    ax.invert_yaxis()
    name_axes(ax, "shift", "", "Coloured columns differ")


def _draw_levels(column: dict[str, Any], sides: list[pd.Series], ax: Axes) -> None:
    """The shares of the levels that change most."""
    shares = pd.concat([side.fillna("(missing)").value_counts(normalize=True) for side in sides], axis=1).fillna(0)
    shares = shares.iloc[np.argsort(-np.abs(np.diff(shares.to_numpy())[:, 0]), kind="stable")[:_MOST_LEVELS]]
    places = np.arange(len(shares))
    for turn, (label, colour) in enumerate(_SIDES.items()):
        ax.barh(places + 0.4 * turn - 0.2, shares.iloc[:, turn], 0.4, color=colour, label=label)
    ax.set_yticks(places, [short(level, 16) for level in shares.index], parse_math=False)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.invert_yaxis()
    name_axes(ax, "share of the rows", "", column["name"])


def _draw_histograms(column: dict[str, Any], sides: list[pd.Series], ax: Axes) -> None:
    """Of numbers, dates, or the lengths of strings. The farthest values join the outer bins."""
    is_text = column["kind"] in ("text", "sequence")
    values = [(side.str.len() if is_text else side.dropna()).to_numpy() for side in sides]
    if column["kind"] == "date":
        values = list(map(date2num, values))
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    else:
        ax.locator_params(axis="x", nbins=4)
    both = np.concatenate(values)
    low, high = np.quantile(both, [0.005, 0.995]) if len(both) else (0, 1)
    edges = np.linspace(low, high, _BINS + 1) if low < high else np.array([low - 0.5, high + 0.5])
    for own, side, (label, colour) in zip(values, sides, _SIDES.items(), strict=True):
        shares = np.histogram(np.clip(own, low, high), edges)[0] / len(side)
        ax.stairs(shares, edges, fill=True, alpha=0.55, color=colour, label=label)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    name_axes(ax, "characters" if is_text else "", "share of the rows", column["name"])
