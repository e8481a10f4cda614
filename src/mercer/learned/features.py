"""One column as features that a width can weigh: ramps between its quantiles, its value and rank, and marks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_RAMPS = 16
MOST_MARKS = 64
"""Of a category's levels. Rarer ones are only told apart from each other."""
_MARK, _RAMP, _SMOOTH = 0.7, 1.4, 0.5  # the starting scales: a mark's height, that of all ramps, a value's deviation
_TALLEST = 3.0  # of a value: a few rows with an extreme one must not be far from all the others


class Feature(NamedTuple):
    knots: Sequence[float] | np.ndarray
    """As `ramp_features` takes them."""
    label: str
    scale: float
    """One over its starting width."""


class Features(NamedTuple):
    """Of one column."""

    smooth: list[Feature]
    """Its value, then its rank; or a mark for each common level."""
    ramps: list[Feature]
    fill: float
    bins: np.ndarray
    """Each row's interval or level, from 0."""


def of_numbers(values: np.ndarray, spell: Callable[[float], str]) -> Features:
    missing = np.isnan(values)
    gap = [Feature((), "when missing", _MARK)] if 0 < missing.sum() < len(values) else []
    fill = float(np.median(values[~missing])) if not missing.all() else 0.0
    values = np.where(missing, fill, values)
    knots = _knots(values)
    bins = np.where(missing, 0, 1 + np.searchsorted(knots, values))
    if len(knots) < 3:
        return Features([Feature(knots, "", 2 * _MARK)] * (len(knots) - 1) + gap, [], fill, bins)
    smooth = [
        Feature(own, "", min(_SMOOTH / np.interp(values, own, np.linspace(0, 1, len(own))).std(), _TALLEST))
        for own in (knots[[0, -1]], knots)
    ]
    ramps = [
        Feature(pair, f"from {spell(pair[0])} to {spell(pair[1])}", _RAMP / np.sqrt(len(knots)))
        for pair in pairwise(knots)
    ]
    return Features(smooth + gap, ramps, fill, bins)


def of_levels(codes: np.ndarray, levels: Sequence[str]) -> Features:
    """−1 is the code for a missing level."""
    found, bins, counts = np.unique(codes, return_inverse=True, return_counts=True)
    common = np.argsort(-counts, kind="stable")[: MOST_MARKS if len(found) > 1 else 0]
    if len(found) > MOST_MARKS:
        common = common[counts[common] >= max(5, len(codes) / 1000)]
    labels = ["when missing" if code < 0 else f"at {levels[int(code)]}" for code in found[common]]
    return Features(
        [Feature([code], label, _MARK) for code, label in zip(found[common], labels, strict=True)], [], 0.0, bins
    )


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


def explained(bins: np.ndarray, targets: np.ndarray) -> float:
    """The share of the centred targets' variance that lies between the bins, less what chance would give."""
    counts = np.bincount(bins)
    between = sum(np.sum(np.bincount(bins, column) ** 2 / np.maximum(counts, 1)) for column in targets.T)
    return float(between / (np.sum(targets**2) or 1.0) - (np.count_nonzero(counts) - 1) / len(bins))
