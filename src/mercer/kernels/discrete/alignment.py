"""The global alignment kernel, for time series."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer.backends.cpu.alignments import CELL_COST, paired_log_sums
from mercer.checks import check_number
from mercer.formula.derivatives import central_differences
from mercer.formula.expression import Node
from mercer.formula.opaque import Index, Opaque, Rows
from mercer.kernels.base import Kernel
from mercer.samples import Samples, as_dense


class GlobalAlignment(Kernel):
    """The sum over all ways to warp one series onto another, normalised so that k(x, x) = 1.

    Each way counts the product of g / (2 − g) over its pairs of steps, where g = exp(−‖xᵢ − zⱼ‖² / 2σ²). A series is an
    array of steps, or of steps × channels. Series may differ in length, and NaN at the end of one is padding.

    Parameters
    ----------
    sigma : float, default=1.0
        A good start is the median distance between two steps, times the root of the median length.

    Examples
    --------
    >>> from mercer.kernels import GlobalAlignment
    >>> GlobalAlignment(sigma=2)([[1, 2, 3]], [[1, 2, 2, 3], [3, 1]]).round(2)
    array([[0.84, 0.18]])
    """

    is_psd = True
    _numeric = False
    _takes_series = True
    _continuous = ("sigma",)

    def __init__(self, sigma: float = 1.0) -> None:
        self.sigma = sigma

    def _check(self) -> None:
        check_number("sigma", self.sigma, above=0)

    def _formula(self) -> Node:
        return _Alignments(sigma=self.sigma)


@dataclass
class _Series(Rows):
    series: np.ndarray
    """Of arrays, in units of the width."""
    own: np.ndarray
    """The logarithm of each one's sum with itself."""
    cost: float

    def __len__(self) -> int:
        return len(self.own)

    def __getitem__(self, rows: Index) -> _Series:
        return _Series(self.series[rows], self.own[rows], self.cost)


class _Alignments(Opaque):
    least = 0.0

    def prepare(self, X: Samples, like: _Series | None = None) -> _Series:
        series = [as_series(each, row) for row, each in enumerate(np.asarray(as_dense(X)))]
        check_channels([*series, *(like.series[:1] if like else ())])
        return _prepared(series, float(self.operands[0].value))

    def tile(self, A: _Series, B: _Series) -> np.ndarray:
        mirrored = _are_same(A, B)
        rows, columns = np.triu_indices(len(A), 1) if mirrored else np.indices((len(A), len(B))).reshape(2, -1)
        out = np.ones((len(A), len(B)))
        sums = paired_log_sums(list(A.series), list(B.series), rows, columns)
        out[rows, columns] = np.exp(sums - (A.own[rows] + B.own[columns]) / 2)
        if mirrored:
            out[columns, rows] = out[rows, columns]
        return out

    def diagonal(self, A: _Series) -> np.ndarray:
        return np.ones(1)

    def gradient(self, A: _Series, B: _Series, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        sigma = float(self.operands[0].value)

        def at(width: float) -> np.ndarray:
            rows = _prepared(A.series, width / sigma)
            return self.tile(rows, rows if _are_same(A, B) else _prepared(B.series, width / sigma))

        return [central_differences(at, sigma, weights)]


def _are_same(A: _Series, B: _Series) -> bool:
    """Whether they make a tile on the diagonal, of which half is enough."""
    return len(A) == len(B) and all(map(operator.is_, A.series, B.series))


def _prepared(series: Any, width: float) -> _Series:
    scaled = [each / width for each in series]
    length = float(np.mean([len(each) for each in scaled])) if scaled else 1.0
    own = paired_log_sums(scaled, scaled, np.arange(len(scaled)), np.arange(len(scaled)))
    return _Series(np.fromiter(scaled, object, len(scaled)), own, CELL_COST * length**2)


def check_channels(series: list[np.ndarray]) -> None:
    channels = {each.shape[1] for each in series}
    if len(channels) > 1:
        raise ValueError(f"All series need the same number of channels, but they have {sorted(channels)}.")


def as_series(given: Any, row: int) -> np.ndarray:
    """The sample in a row as steps × channels, without its padding."""
    try:
        values = np.asarray(given)
        values = np.asarray(values[0] if values.dtype == object and values.shape == (1,) else values, np.float64)
    except (TypeError, ValueError):
        values = np.empty(())
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(f"GlobalAlignment takes a list of series of numbers, but row {row} holds {given!r:.60}.")
    values = values.reshape(len(values), -1)
    values = values[: 1 + np.flatnonzero(~np.isnan(values).all(axis=1)).max(initial=0)]
    if not np.isfinite(values).all():
        raise ValueError(f"The series in row {row} holds NaN or infinity before its end. Fill its gaps first.")
    return values
