"""Where learning starts for any kernel: at heights, widths, periods and noises that suit the data."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from mercer.kernels import Gaussian, Kernel
from mercer.machines.process.evidence import Evidence
from mercer.samples import Samples, as_dense, as_numbers
from mercer.solvers.process.marginal_likelihood import IndefiniteError

_MOST_WIDTHS = 32
_NOISE_SHARES = (0.1, 0.7, 0.001)  # of the variance
_PEAKS, _OVERSAMPLING, _FREQUENCIES = 3, 8, 500  # of a periodogram; the last are taken at once
_WIDEST = 30  # spreads: beyond this a column hardly counts, and its width has too little gradient to come back


def spreads(X: Samples, weights: np.ndarray) -> np.ndarray:
    """The weighted standard deviation of each column."""
    X = as_numbers(X)
    if not sparse.issparse(X):
        mean = np.average(X, axis=0, weights=weights)
        return np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))
    X = sparse.csr_array(X)
    shares = weights / weights.sum()
    return np.sqrt(np.maximum(shares @ (X * X) - (shares @ X) ** 2, 0))


def natural_widths(X: Samples, weights: np.ndarray, several: bool) -> np.ndarray:
    """The widths at which two rows are typically about one width apart."""
    found = spreads(X, weights)
    return np.where(found > 0, found, 1.0) * np.sqrt(len(found)) if several else np.array(np.linalg.norm(found) or 1.0)


def default_kernel(X: Samples, weights: np.ndarray, variance: float) -> Kernel:
    """A Gaussian as tall as the targets vary and as wide as the rows spread: in each feature, if they are few."""
    widths = natural_widths(X, weights, 1 < X.shape[1] <= _MOST_WIDTHS)
    return variance * Gaussian(widths if widths.ndim else float(widths))


class Starts:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.prior = evidence, evidence.prior
        self.widths: list[tuple[slice, np.ndarray, int]] = []
        """For each, its numbers, their natural values, and the columns that it is for."""
        self.periods: list[tuple[slice, Samples]] = []
        for span, rows, is_period in self.prior.lengths(evidence.X):
            if not self.prior.is_free[span].any():
                continue
            if is_period:
                self.periods.append((span, rows))
                continue
            natural = natural_widths(rows, evidence.weights, span.stop - span.start > 1)
            if natural.size == span.stop - span.start:
                self.widths.append((span, natural, rows.shape[1]))

    def natural(self) -> np.ndarray:
        """The prior's start, with each width that is free as wide as its columns spread."""
        point = self.prior.start.copy()
        for span, natural, _ in self.widths:
            point[span] = natural
        return point

    def scanned(self) -> np.ndarray:
        """Each period and width in turn at the likeliest of several. From one that is far off there is no gradient."""
        point = self.natural()
        for span, rows in self.periods:
            point = self._likeliest([_with(point, span, period) for period in (point[span], *self._peaks(rows))])
        for span, natural, columns in self.widths:
            widths = (natural / 3.0**thirds for thirds in range(-1, self._finest(self.evidence.n_rows, columns) + 1))
            point = self._likeliest([_with(point, span, each) for each in (*widths, self.prior.start[span])])
        return point if self.widths or self.periods else self._likeliest([point])

    def promoted(self, point: np.ndarray, n_before: int) -> np.ndarray:
        """From the optimum on fewer rows, which may have missed a weak column or a fine pattern."""
        point = point.copy()
        for span, natural, _ in self.widths:
            point[span] = np.minimum(point[span], np.maximum(_WIDEST * natural, self.prior.start[span]))
        points = [self.within_limits(point)]
        for span, natural, columns in self.widths:
            before, now = (self._finest(n, columns) for n in (n_before, self.evidence.n_rows))
            if columns <= 2 or now > before:
                finer = [_with(points[0], span, natural / 3.0**thirds) for thirds in range(before, now + 1)]
                points += [self._scaled(each, _NOISE_SHARES[0]) for each in finer]
        return max(points, key=self.value) if len(points) > 1 else points[0]

    def value(self, point: np.ndarray) -> float:
        with suppress(IndefiniteError):
            return self.evidence.value(point)
        return -np.inf

    def within_limits(self, point: np.ndarray) -> np.ndarray:
        return np.fmin(np.fmax(point, self.prior.limits[0]), self.prior.limits[1])

    @staticmethod
    def _finest(n: int, columns: int) -> int:
        """How often a width can be divided by 3 before it is the spacing of the rows."""
        return int(np.log(n) / np.log(3) / columns)

    def _likeliest(self, points: list[np.ndarray]) -> np.ndarray:
        has_noise = (self.prior.is_noise & self.prior.is_free).any()
        shares = _NOISE_SHARES if has_noise else _NOISE_SHARES[:1]
        return max((self._scaled(point, share) for point in points for share in shares), key=self.value)

    def _scaled(self, point: np.ndarray, noise_share: float) -> np.ndarray:
        """With that share of the variance for the noise, and all heights changed alike so as to give the rest."""
        prior, variance = self.prior, self.evidence.variance
        point = self.within_limits(np.where(prior.is_noise, noise_share * variance, point))
        for _ in range(2 if prior.is_height.any() else 0):  # heights may be multiplied by each other
            now, wanted = self.evidence.height(point), (1 - noise_share) * variance
            if math.isclose(now, wanted):
                break
            doubled = self.evidence.height(self.within_limits(point * 2**prior.is_height))
            if 0 < now < doubled:
                power = max(np.log2(doubled / now), 1)
                point = self.within_limits(point * (wanted / now) ** (prior.is_height / power))
        return point

    def _peaks(self, rows: Samples) -> Iterator[float]:
        """The strongest periods along a lone column, once a trend is taken out."""
        x, n = as_dense(as_numbers(rows))[:, 0], self.evidence.n
        if rows.shape[1] > 1 or n < 8 or not np.ptp(x):
            return
        places = (x - x.min()) / np.ptp(x)
        roots = np.sqrt(self.evidence.weights)[:, None]
        trend, targets = roots * np.vander(places, 3), roots * self.evidence.targets
        rest = roots * (targets - trend @ np.linalg.lstsq(trend, targets)[0])
        cycles = np.arange(1, len(np.unique(x)) / 2, 1 / _OVERSAMPLING)
        pieces = np.array_split(cycles, len(cycles) // _FREQUENCIES + 1)
        power = np.hstack([np.sum(abs(np.exp(2j * np.pi * np.outer(each, places)) @ rest) ** 2, 1) for each in pieces])
        tops = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
        yield from np.ptp(x) / cycles[tops[np.argsort(-power[tops])[:_PEAKS]]]


def _with(point: np.ndarray, span: slice, values: Any) -> np.ndarray:
    point = point.copy()
    point[span] = values
    return point
