"""One column as features that a width can weigh: ramps between its quantiles, its value and rank, and marks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mercer.kernels.table.ramped import Ramps
from mercer.samples import Samples
from mercer.tables.encoding.columns import STRINGS, Column
from mercer.tables.encoding.schema import code_name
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
MARK_SCALE = _SCALES.mark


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
    knots: np.ndarray = np.empty(0)
    """Of a number."""
    n_levels: int = 0
    """Of a category, whether these rows have them or not."""

    def explained(self, targets: np.ndarray) -> float:
        """The share of the centred targets' variance that lies between the bins, less what chance would give."""
        counts = np.bincount(self.bins)
        between = sum(np.sum(np.bincount(self.bins, output) ** 2 / np.maximum(counts, 1)) for output in targets.T)
        by_chance = (np.count_nonzero(counts) - 1) / len(self.bins)
        return float(between / (np.sum(targets**2) or 1.0) - by_chance)


@dataclass(frozen=True)
class TableFeatures:
    """The features of each column that is coded as numbers, from a sample of the training rows."""

    columns: Sequence[Column]
    """All columns, with any text last."""
    codes: np.ndarray
    """The sample's rows × the numeric columns."""
    features: list[ColumnFeatures]
    explained: np.ndarray
    """The share of the targets' variance that each explains on its own."""
    order: list[int]
    """The places of those that vary and may be used, from the one that explains most."""

    @classmethod
    def of(cls, X: Samples, columns: Sequence[Column], targets: np.ndarray) -> TableFeatures:
        numeric = [column for column in columns if column["kind"] not in STRINGS]
        codes = numeric_codes(X, len(numeric))
        features = [column_features(column, values) for column, values in zip(numeric, codes.T, strict=True)]
        centred = targets - targets.mean(axis=0)
        explained = np.array([own.explained(centred) for own in features])
        ranked = np.argsort(-explained, kind="stable").tolist()
        order = [place for place in ranked if features[place].smooth or features[place].n_levels]
        return cls(columns, codes, features, explained, order)

    @property
    def names(self) -> np.ndarray:
        return np.array([code_name(column) for column in self.columns[: len(self.features)]], object)

    def without(self, places: Collection[int | None]) -> TableFeatures:
        return replace(self, order=[place for place in self.order if place not in places])

    def ramps(self, chosen: Sequence[tuple[int, Feature]]) -> Ramps:
        """What computes some features, each of which comes with the place of its column."""
        places = [place for place, _ in chosen]
        fills = [self.features[place].fill for place in places]
        return Ramps.of(places, [feature.knots for _, feature in chosen], fills)


def numeric_codes(X: Samples, width: int) -> np.ndarray:
    """The first columns of coded rows, which any text follows."""
    return np.asarray(X.iloc[:, :width] if hasattr(X, "iloc") else X[:, :width], np.float64)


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
    return ColumnFeatures(smooth, ramps, fill, np.where(missing, 0, 1 + np.searchsorted(knots, values)), knots)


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
    return ColumnFeatures(marks, [], -1.0, bins, n_levels=len(levels))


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
