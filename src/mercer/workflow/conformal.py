"""Conformal intervals, from the errors on rows that a fit had not seen.

An error is divided by a *scale* for its row, and the ranks of these scores give an interval at any level. The scale is
a first guess, times a factor along the prediction, times one along each column that the errors' sizes clearly follow.
A calibration is a dictionary of plain data, so that a model file can hold it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

Calibration = dict[str, Any]

FEWEST_ERRORS = 8
_BIN_ROWS, _MOST_BINS = 100, 16
_MOST_COLUMNS, _SIGNIFICANCE = 4, 0.01
_LEAST_FACTOR = 0.02  # where a bin happens to have no error at all
_STRETCH_ROWS, _MOST_STRETCHES = 750, 5  # of the predictions, each with its own ranks, as the errors' shape varies too


class _Factor(NamedTuple):
    chance: float
    """That sizes which do not follow the input would differ as much."""
    gain: float
    knots: np.ndarray
    logarithms: np.ndarray


def calibrate(inputs: np.ndarray, guesses: np.ndarray, errors: np.ndarray, least: float) -> Calibration:
    """`inputs` holds the prediction and then any columns. `least` is the smallest target."""
    unit = float(np.abs(errors / guesses).max()) or 1.0
    calibration: Calibration = {"unit": unit, "factors": [], "floor": least / 2 if least >= 0 else -np.inf}

    def add_best(places: list[int], significance: float) -> bool:
        sizes = np.abs(errors) / scales(calibration, inputs, guesses)
        sizes = np.minimum(sizes, np.quantile(sizes, 0.99))
        found = {place: _factor(inputs[:, place], sizes) for place in places}
        found = {place: factor for place, factor in found.items() if factor.chance < significance}
        if found:
            best = max(found, key=lambda place: found[place].gain)
            calibration["factors"].append([best, found[best].knots, found[best].logarithms])
        return bool(found)

    add_best([0], 1.0)
    for _ in range(_MOST_COLUMNS):
        if not add_best(list(range(inputs.shape[1])), _SIGNIFICANCE / inputs.shape[1]):
            break
    scores, count = errors / scales(calibration, inputs, guesses), len(errors) // _STRETCH_ROWS
    stretches = np.array_split(np.argsort(inputs[:, 0], kind="stable"), np.clip(count, 1, _MOST_STRETCHES))
    return calibration | {
        "centres": np.array([np.median(inputs[rows, 0]) for rows in stretches]),
        "scores": [np.sort(scores[rows]) for rows in stretches],
        "deviation": float(np.sqrt(np.mean(scores**2))),
    }


def needs_columns(calibration: Calibration) -> bool:
    return any(place for place, _, _ in calibration["factors"])


def scales(calibration: Calibration, inputs: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    terms = (np.interp(inputs[:, place], knots, logs) for place, knots, logs in calibration["factors"])
    return calibration["unit"] * guesses * np.exp(sum(map(np.nan_to_num, terms)))


def bounds(calibration: Calibration, mean: np.ndarray, scale: np.ndarray, level: float) -> tuple[Any, Any]:
    """Each side leaves out half of the rest. Both enclose the prediction."""

    def reach(sign: int) -> np.ndarray:
        by_stretch = [_quantile(sign * scores[::sign], (1 + level) / 2) for scores in calibration["scores"]]
        return scale * np.interp(mean, calibration["centres"], by_stretch)

    floor = calibration["floor"]
    return np.minimum(np.maximum(mean - reach(-1), floor), mean), np.maximum(mean + reach(1), floor)


def _quantile(scores: np.ndarray, share: float) -> float:
    """What a new score stays under with that chance. Beyond the reach of the ranks, the tail is taken to be normal."""
    n = len(scores)
    if (rank := int(np.ceil(share * (n + 1)))) <= n:
        return max(float(scores[rank - 1]), 0.0)
    return float(np.abs(scores).max() * ndtri(share) / ndtri(n / (n + 1)))


def _factor(values: np.ndarray, sizes: np.ndarray) -> _Factor:
    """The mean size in bins of the values, shrunk by what chance would give (James and Stein)."""
    present = np.isfinite(values)
    values, sizes = values[present], sizes[present]
    nothing = _Factor(1.0, 0.0, np.zeros(1), np.zeros(1))
    if not len(values) or not sizes.std():
        return nothing
    places, repeats = np.unique(values, return_inverse=True, return_counts=True)[1:]
    middles = (repeats.cumsum() - repeats / 2) / len(values)  # so that equal values share a bin
    count = np.clip(len(values) // _BIN_ROWS, 2, _MOST_BINS)
    bins, counts = np.unique((middles * count).astype(int)[places], return_inverse=True, return_counts=True)[1:]
    ratios = np.bincount(bins, sizes) / counts / sizes.mean()
    between, freedom = counts @ (ratios - 1) ** 2 * (sizes.mean() / sizes.std()) ** 2, len(counts) - 1
    if not freedom or between <= freedom:
        return nothing
    factors = np.maximum(1 + (1 - freedom / between) * (ratios - 1), _LEAST_FACTOR)
    knots = np.sort(values)[counts.cumsum() - 1 - counts // 2]
    return _Factor(float(chdtrc(freedom, between)), float(between - freedom), knots, np.log(factors))
