"""Conformal intervals for any regression, from its errors on rows that it had not seen.

Each error is divided by a *scale* for its row, and the ranks of these scores give an interval at any level. The scale
is a first guess, times a factor along the prediction, times one along each column that the errors' sizes clearly
follow. The guess is the machine's own standard deviation if it has one, and otherwise its likelihood's spread.

The methods of `Intervals` are also called on an ONNX graph's symbols, so they keep to what `export/symbols.py` records.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc, ndtri

from mercer.likelihoods.values import NormalLikelihood
from mercer.machines.tags import machine_tags
from mercer.samples import Samples
from mercer.saved import fields

LEVEL = 0.95
"""The share of new rows that intervals cover, unless the user asks for another."""


@dataclass(frozen=True)
class _Tuning:
    fewest_errors: int = 8
    """Fewer cannot be ranked, and are taken to be normal."""
    bin_rows: int = 100
    most_bins: int = 16
    """A factor is the errors' mean size in bins along its input."""
    least_factor: float = 0.02
    """For a bin that happens to have no error at all."""
    most_columns: int = 4
    significance: float = 0.01
    """For all columns together."""
    truncations: int = 30
    """Each lowers the mean of the weights, and with it the limit of the next."""
    stretch_rows: int = 750
    most_stretches: int = 5
    """The errors' shape varies along the predictions too, so each stretch of those has its own ranks."""


_TUNING = _Tuning()


class Distribution(NamedTuple):
    mean: np.ndarray
    std: np.ndarray
    """The standard deviation of a new observation."""
    lower: np.ndarray
    upper: np.ndarray
    quantiles: np.ndarray
    """Rows × those that were asked for."""


@dataclass(frozen=True, eq=False)
class Intervals:
    """Without `scores` the errors are normal. So by default they are normal, with the guess as their deviation."""

    unit: float = 1.0
    """The factor that all rows' scales share."""
    factors: Sequence[Any] = ()
    """For each further one: its input, which is 0 for the prediction or a column from 1; its knots; its logarithms."""
    deviation: float = 1.0
    """The root mean square of the scores."""
    floor: float = -np.inf
    """No lower bound lies below this, unless the prediction does."""
    centres: Sequence[float] | np.ndarray = ()
    """The middle of each stretch of the predictions."""
    scores: Sequence[np.ndarray] = ()
    """For each stretch, sorted."""
    weights: Sequence[np.ndarray] = ()
    """The weight of each score's row."""
    zeros: Sequence[np.ndarray] = ()
    """For a target that is often exactly 0: some predictions, and the share of the targets that are 0 at each."""
    has_normal_tail: bool = False
    """Beyond the reach of the ranks, as in a model file of format 2."""

    _saved = fields()

    @property
    def needs_columns(self) -> bool:
        return any(place for place, _, _ in self.factors)

    def scales(self, mean: np.ndarray, guess: np.ndarray, columns: Any) -> np.ndarray:
        """The size of each row's error, up to a constant."""
        logarithms = np.zeros(np.shape(mean))
        for place, knots, values in self.factors:
            logarithms += np.nan_to_num(np.interp(_input(place, mean, columns), knots, values))
        return self.unit * guess * np.exp(logarithms)

    def bounds(self, mean: np.ndarray, scales: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper bound. Each side leaves out half of the rest, and both enclose the prediction."""
        lower, upper = (self.quantile(mean, scales, share) for share in ((1 - level) / 2, (1 + level) / 2))
        return np.minimum(lower, mean), np.maximum(upper, mean)

    def quantile(self, mean: np.ndarray, scales: np.ndarray, share: float) -> np.ndarray:
        """What a new target stays under with that probability. The ranks round away from the median."""
        score = ndtri(share) * self.deviation
        if self.scores:
            stretches = zip(self.scores, self.weights, strict=True)
            if share < 0.5:
                own = [-self._ranked(-scores[::-1], weights[::-1], 1 - share) for scores, weights in stretches]
            else:
                own = [self._ranked(scores, weights, share) for scores, weights in stretches]
            score = np.interp(mean, self.centres, own)
        values = np.maximum(mean + scales * score, self.floor)
        return np.where(np.interp(mean, self.zeros[0], self.zeros[1]) >= share, 0.0, values) if self.zeros else values

    def _ranked(self, scores: np.ndarray, weights: np.ndarray, share: float) -> float:
        """What a new score stays under with that probability.

        Beyond the reach of the ranks, the tail is as heavy as a finite variance allows (Chebyshev's inequality).
        """
        totals = weights.cumsum()
        with_new_row = totals[-1] + np.sqrt(np.mean(weights**2))  # a row drawn by its weight is heavier than most
        rank = np.searchsorted(totals, share * with_new_row)
        if rank < len(scores):
            return float(scores[rank])
        reach = len(scores) / (len(scores) + 1)
        growth = ndtri(share) / ndtri(reach) if self.has_normal_tail else np.sqrt((1 - reach) / (1 - share))
        return float(np.abs(scores).max() * max(growth, 1.0))


def first_guess(machine: Any, X: Any, likelihood: NormalLikelihood) -> tuple[np.ndarray, np.ndarray]:
    """A machine's predictions in the target's units, and a guess at the size of their errors."""
    latent, std = machine.predict(X, return_std=True) if machine_tags(machine).std else (machine.predict(X), 1.0)
    return guess_from(machine, latent, std, likelihood)


def guess_from(machine: Any, latent: Any, std: Any, likelihood: NormalLikelihood) -> tuple[Any, Any]:
    """The same from what the machine has predicted, as arrays or as an ONNX graph's symbols."""
    if machine_tags(machine).std == "function":
        std = np.sqrt(std**2 + machine.noise_)
    mean = likelihood.mean(latent)
    return mean, np.maximum(likelihood.spread(mean, std), np.finfo(np.float64).tiny)


def own_intervals(machine: Any) -> Intervals:
    """Those that a machine has calibrated itself, or else normal ones."""
    return getattr(machine, "_intervals", None) or Intervals()


def predict_distribution(
    machine: Any,
    X: Any,
    likelihood: NormalLikelihood,
    intervals: Intervals | None,
    level: float = LEVEL,
    shares: Sequence[float] = (),
) -> Distribution:
    """Predictions with their intervals and their quantiles at those `shares`, for X as the machine takes it.

    Without `intervals`, the machine's own serve.
    """
    if by_target := getattr(machine, "_by_target", ()):
        found = [predict_distribution(each, X, likelihood, None, level, shares) for each in by_target]
        return Distribution(*(np.stack(columns, axis=1) for columns in zip(*found, strict=True)))
    intervals = intervals or own_intervals(machine)
    mean, guess = first_guess(machine, X, likelihood)
    columns = None
    if intervals.needs_columns:
        with warnings.catch_warnings(action="ignore"):  # the prediction has given the table's notices
            columns = _numeric_columns(machine._new_samples(X))
    scales = intervals.scales(mean, guess, columns)
    std = guess if machine_tags(machine).std else scales * intervals.deviation
    quantiles = np.empty((*mean.shape, len(shares)))
    for place, share in enumerate(shares):
        quantiles[..., place] = intervals.quantile(mean, scales, share)
    lower, upper = intervals.bounds(mean, scales, level)
    return Distribution(mean, std, lower, upper, quantiles)


def calibrate_intervals(
    X: Samples,
    y: np.ndarray,
    weights: np.ndarray,
    mean: np.ndarray,
    guess: np.ndarray,
    least_target: float,
    optimism: float = 1.0,
    runs: np.ndarray | None = None,
) -> Intervals:
    """Intervals from the `mean` and the `guess` for rows, by fits that had not seen them. X is what the kernel sees.

    New rows' errors are taken to be larger by the factor `optimism`. `runs` numbers the rows that err together, as
    those of one forecast do. A few runs would pass for a pattern along some column, or for a bias. So the scale is then
    the guess alone, and each run counts a second time with its mean error reversed.
    """
    errors, weights = optimism * (y - mean), _truncated(weights)
    floor = 0.0 if least_target >= 0 else -np.inf
    intervals = Intervals(unit=float(np.abs(errors / guess).max()) or 1.0, floor=float(floor))
    columns = np.empty((len(y), 0)) if sparse.issparse(X) else _numeric_columns(X)
    if runs is None and len(errors) >= _TUNING.fewest_errors:
        intervals = _with_factors(intervals, errors, mean, guess, columns)
    scores = errors / intervals.scales(mean, guess, columns)
    intervals = replace(intervals, deviation=float(np.sqrt(np.average(scores**2, weights=weights))))
    if len(errors) < _TUNING.fewest_errors:
        return intervals
    zeros = _shares_of_zeros(mean, y == 0, weights) if least_target == 0 else ()
    if runs is not None:
        biases = pd.Series(scores).groupby(runs).transform("mean").to_numpy()
        scores, weights, mean = np.append(scores, scores - 2 * biases), np.tile(weights, 2), np.tile(mean, 2)
    count = np.clip(len(errors) // _TUNING.stretch_rows, 1, _TUNING.most_stretches)
    stretches = [rows[np.argsort(scores[rows])] for rows in np.array_split(np.argsort(mean, kind="stable"), count)]
    return replace(
        intervals,
        centres=np.array([np.median(mean[rows]) for rows in stretches]),
        scores=[scores[rows] for rows in stretches],
        weights=[weights[rows] for rows in stretches],
        zeros=zeros,
    )


def _shares_of_zeros(mean: np.ndarray, is_zero: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """The middles of some bins of the predictions, and the share of zeros in each."""
    count = np.clip(len(mean) // _TUNING.bin_rows, 2, _TUNING.most_bins)
    bins = np.array_split(np.argsort(mean, kind="stable"), count)
    shares = [np.average(is_zero[rows], weights=weights[rows]) for rows in bins]
    return [np.array([np.median(mean[rows]) for rows in bins]), np.array(shares)]


def _truncated(weights: np.ndarray) -> np.ndarray:
    """The weights with a mean of 1, and none above √n times that, as in Ionides' truncated importance sampling.

    Otherwise the chance error of one very heavy row would set the width of every interval.
    """
    for _ in range(_TUNING.truncations):
        weights = np.minimum(weights / weights.mean(), np.sqrt(len(weights)))
    return weights / weights.mean()


def _numeric_columns(X: Samples) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.select_dtypes("number").to_numpy(np.float64)
    if X.ndim == 2 and X.dtype.kind in "fiu":
        return X
    return np.empty((X.shape[0], 0))


def _input(place: int, mean: np.ndarray, columns: Any) -> np.ndarray:
    if not place:
        return mean
    if sparse.issparse(columns):
        return columns[:, [place - 1]].toarray()[:, 0]
    return columns[:, place - 1]


class _Factor(NamedTuple):
    p_value: float
    """The probability that sizes which do not follow the input would differ as much."""
    gain: float
    knots: np.ndarray
    logarithms: np.ndarray


def _with_factors(
    intervals: Intervals, errors: np.ndarray, mean: np.ndarray, guess: np.ndarray, columns: np.ndarray
) -> Intervals:
    """Add a factor along the prediction, and then the best one along any input for as long as that is significant."""
    n_inputs = 1 + columns.shape[1]

    def with_best_factor(known: Intervals, places: range, significance: float) -> Intervals | None:
        sizes = np.abs(errors) / known.scales(mean, guess, columns)
        sizes = np.minimum(sizes, np.quantile(sizes, 0.99))
        tried = {place: _factor(_input(place, mean, columns), sizes) for place in places}
        found = {place: factor for place, factor in tried.items() if factor and factor.p_value < significance}
        if not found:
            return None
        best = max(found, key=lambda place: found[place].gain)
        return replace(known, factors=[*known.factors, [best, found[best].knots, found[best].logarithms]])

    intervals = with_best_factor(intervals, range(1), significance=1.0) or intervals
    for _ in range(_TUNING.most_columns):
        better = with_best_factor(intervals, range(n_inputs), _TUNING.significance / n_inputs)
        if better is None:
            break
        intervals = better
    return intervals


def _factor(values: np.ndarray, sizes: np.ndarray) -> _Factor | None:
    """The mean size in bins of the values, shrunk by what chance would give (James and Stein)."""
    present = np.isfinite(values)
    values, sizes = values[present], sizes[present]
    if not len(values) or not sizes.std():
        return None
    _, places, repeats = np.unique(values, return_inverse=True, return_counts=True)
    middles = (repeats.cumsum() - repeats / 2) / len(values)  # so that equal values share a bin
    n_bins = np.clip(len(values) // _TUNING.bin_rows, 2, _TUNING.most_bins)
    _, bins, counts = np.unique((middles * n_bins).astype(int)[places], return_inverse=True, return_counts=True)
    ratios = np.bincount(bins, sizes) / counts / sizes.mean()
    chi_squared = counts @ (ratios - 1) ** 2 * (sizes.mean() / sizes.std()) ** 2
    freedom = len(counts) - 1
    if not freedom or chi_squared <= freedom:
        return None
    factors = np.maximum(1 + (1 - freedom / chi_squared) * (ratios - 1), _TUNING.least_factor)
    knots = np.sort(values)[counts.cumsum() - 1 - counts // 2]
    return _Factor(float(chdtrc(freedom, chi_squared)), float(chi_squared - freedom), knots, np.log(factors))
