"""Whether a fit on landmarks has missed detail, judged by its residuals.

The share of the kernel that the landmarks capture cannot tell. A broad part makes it large, and a kernel that was
learned on a sample takes the finest patterns for noise. But noise does not recur in the next row, and a pattern does.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np

from mercer.arrays import host
from mercer.gram.expansion import Expansion
from mercer.gram.landmarks import LandmarkSpan, Tile
from mercer.gram.neighbours import correlation_scales
from mercer.gram.source import Part, Source, Totals

_PROBES = 400  # rows, which give a correlation to within 0.05
_BLURRED, _DOUBT = 0.3, 5.0  # the correlation from which to warn, and the standard errors by which it must exceed 0
_NEGLIGIBLE = 1e-6  # of the targets' variance: smaller residuals are the jitter's doing


@dataclass(frozen=True)
class _Nearest:
    """For each probe, the best score so far, and the row that has it. A sum keeps the better."""

    scores: np.ndarray
    numbers: np.ndarray

    def __add__(self, other: _Nearest) -> _Nearest:
        is_better = other.scores > self.scores
        return _Nearest(np.maximum(self.scores, other.scores), np.where(is_better, other.numbers, self.numbers))


def residual_correlation(mean: Expansion, source: Source, sample: Part, rng: np.random.Generator) -> float:
    """The correlation between a row's residual and that of the row nearest to it. It warns if that is high."""
    probes = sample.take(np.sort(rng.permutation(len(sample.y))[:_PROBES]))
    without_features = LandmarkSpan(mean.kernel, probes.X, np.empty((len(probes.y), 0)))
    (nearest,) = without_features.total(source, partial(_nearest_in_tile, probes.numbers))
    others = source.rows(np.unique(nearest.numbers))
    others = others.take(np.searchsorted(others.numbers, nearest.numbers))
    ours, theirs = (rows.y.reshape(len(rows.y), -1) - mean(rows.X) for rows in (probes, others))

    # A copy of a row repeats its noise too.
    is_kept = ~np.isclose(ours, theirs, rtol=1e-9, atol=0).all(axis=1)
    ours, theirs = ours[is_kept], theirs[is_kept]
    squares = np.sum(ours**2 + theirs**2, axis=0) / 2
    matters = squares > _NEGLIGIBLE * len(ours) * probes.y.var(axis=0)
    if not matters.any():
        return 0.0
    correlation = float(np.max(np.sum(ours * theirs, axis=0)[matters] / squares[matters]))
    if correlation > max(_BLURRED, _DOUBT / np.sqrt(len(ours))):
        warnings.warn(
            f"The fit on {mean.basis.shape[0]:,} landmarks is blurred: the residuals of neighbouring rows have a "
            f"correlation of {correlation:.2f}. Set n_neighbors=30 to follow the detail, or use more landmarks.",
            stacklevel=5,
        )
    return correlation


def _nearest_in_tile(probes: np.ndarray, tile: Tile) -> Totals:
    scores = np.square(host(tile.values))
    scores *= correlation_scales(tile.diagonal())
    places = np.minimum(np.searchsorted(tile.numbers, probes), len(tile.numbers) - 1)
    here = np.flatnonzero(tile.numbers[places] == probes)
    scores[here, places[here]] = -1
    best = scores.argmax(axis=1)
    return (_Nearest(scores[np.arange(len(probes)), best], tile.numbers[best]),)
