"""One column as features that a width can weigh: ramps between its quantiles, its value and rank, and marks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mercer.tables.encoding.columns import Column
from mercer.tables.encoding.seasons import WEEKDAY, WEEKDAYS

MOST_MARKS = 64
"""Of a category's levels. Rarer ones are only told apart from each other."""
_RAMPS = 16


@dataclass(frozen=True)
class _FirstScales:
    mark: float = 0.7
    """The height of a level's mark."""
    ramps: float = 1.4
    """That of all a column's ramps together."""
    smooth: float = 0.5
    """The standard deviation of its value, and of its rank."""
    tallest: float = 3.0
    """The most that its value may span: a few rows with an extreme one must not be far from all the others."""


_SCALES = _FirstScales()


class Feature(NamedTuple):
    knots: Sequence[float] | np.ndarray
    """As `ramp_features` takes them."""
    label: str
    scale: float
    """One over its starting width."""


class ColumnFeatures(NamedTuple):
    smooth: list[Feature]
    """The column's value and then its rank, or a mark for each common level."""
    ramps: list[Feature]
    fill: float
    """What stands in for a missing value."""
    bins: np.ndarray
    """Each row's interval or level, from 0."""

    def explained(self, targets: np.ndarray) -> float:
        """The share of the centred targets' variance that lies between the bins, less what chance would give."""
        counts = np.bincount(self.bins)
        between = sum(np.sum(np.bincount(self.bins, output) ** 2 / np.maximum(counts, 1)) for output in targets.T)
        by_chance = (np.count_nonzero(counts) - 1) / len(self.bins)
        return float(between / (np.sum(targets**2) or 1.0) - by_chance)


def column_features(column: Column, codes: np.ndarray) -> ColumnFeatures:
    """The features of a number, date, season or category, from its codes in the training rows."""
    if column["kind"] == "category":
        return _of_levels(codes, column["levels"])
    if column["kind"] == WEEKDAY:
        return _of_levels(np.nan_to_num(codes, nan=-1), WEEKDAYS)
    if column["kind"] == "date":
        return _of_numbers(codes, lambda days: str(np.datetime64(int(days // 1), "D")))
    return _of_numbers(codes, "{:.4g}".format)


def _of_numbers(values: np.ndarray, spell: Callable[[float], str]) -> ColumnFeatures:
    missing = np.isnan(values)
    fill = 0.0 if missing.all() else float(np.median(values[~missing]))
    values = np.where(missing, fill, values)
    knots = _knots(values)
    smooth, ramps = [], []
    if len(knots) == 2:
        smooth.append(Feature(knots, "", 2 * _SCALES.mark))
    elif len(knots) > 2:
        for own in (knots[[0, -1]], knots):  # the value, and the rank
            deviation = np.interp(values, own, np.linspace(0, 1, len(own))).std()
            smooth.append(Feature(own, "", min(_SCALES.smooth / deviation, _SCALES.tallest)))
        for low, high in pairwise(knots):
            ramps.append(Feature((low, high), f"from {spell(low)} to {spell(high)}", _SCALES.ramps / len(knots) ** 0.5))
    if 0 < missing.sum() < len(values):
        smooth.append(Feature((), "when missing", _SCALES.mark))
    return ColumnFeatures(smooth, ramps, fill, np.where(missing, 0, 1 + np.searchsorted(knots, values)))


def _of_levels(codes: np.ndarray, levels: Sequence[str]) -> ColumnFeatures:
    found, bins, counts = np.unique(codes, return_inverse=True, return_counts=True)
    if len(found) == 1:
        return ColumnFeatures([], [], 0.0, bins)
    common = np.argsort(-counts, kind="stable")[:MOST_MARKS]
    if len(found) > MOST_MARKS:
        common = common[counts[common] >= max(5, len(codes) / 1000)]
    marks = [
        Feature([code], "when missing" if code < 0 else f"at {levels[int(code)]}", _SCALES.mark)
        for code in found[common]
    ]
    return ColumnFeatures(marks, [], 0.0, bins)


def _knots(values: np.ndarray) -> np.ndarray:
    """Quantiles, with two more in the tails. A value that fills most rows, such as 0, does not use them up."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= _RAMPS + 1:
        return distinct
    weights = np.minimum(counts, len(values) / _RAMPS / 2)
    for _ in range(3):
        weights = np.minimum(counts, weights.sum() / _RAMPS)
    shares = [0.02, 0.98, *np.linspace(0, 1, _RAMPS + 1)]
    return np.unique(np.quantile(distinct, shares, weights=weights, method="inverted_cdf"))
