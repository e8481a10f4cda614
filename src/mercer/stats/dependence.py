"""The Hilbert-Schmidt independence criterion (HSIC) of each pair of two variables' kernels, under many pairings.

Both functions give pairs of kernels × pairings of the rows, with the observed pairing first.
"""

from __future__ import annotations

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from mercer.arrays import Array
from mercer.backends.choice import prepare
from mercer.gram.base import Gram
from mercer.gram.cost import Use
from mercer.gram.tiled import tiled
from mercer.runtime.memory import budget
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, parallel_map
from mercer.stats.landmarks import SLAB_ROWS, LandmarkFeatures
from mercer.stats.pvalues import without_rounding
from mercer.stats.variables import Variable

_LEAST_ROWS = 4  # of the unbiased estimate
_BAND_VALUES, _BAND_RANGE = 1 << 18, (16, 128)  # of one kernel's diagonals at a time; and how many those may be
_TILE_ROWS, _DEVICE_TILE_ROWS = 128, 2048
_VALUE_COST = 15.0  # nanoseconds for a kernel value and its share of a transform
_LANDMARKS, _GROUPS = 100, 50  # each group holds a matrix of all the features of X by all those of Y


def exact_dependences(x: Variable, y: Variable, n_permutations: int, rng: np.random.Generator) -> np.ndarray:
    """The unbiased estimate (Song and others, 2012), from all pairs of rows.

    The rows are put in a random circle, and Y's are turned by every number of places. That moves each diagonal of its
    matrix along itself, so the Fourier transforms of the diagonals give the statistics of all n turns in one pass.
    Where n turns are too few, Y is shuffled and turned again. Turns form a group, which keeps the test exact.
    """
    n = x.n
    if n < _LEAST_ROWS:
        return np.zeros((1, 1))
    circle = rng.permutation(n)
    orders = [np.arange(n), *(rng.permutation(n) for _ in range(n_permutations // n))]
    x_grams, y_grams = _grams(x, circle, len(orders) + 1), _grams(y, circle, len(orders))
    centrings = [_centring(gram) for gram in x_grams]

    def correlate(band: slice) -> np.ndarray:
        """What some diagonals add to the transforms of the statistics: orders × frequencies × X's × Y's kernels."""
        offsets = np.arange(band.start, band.stop) + 1
        weights = np.where(2 * offsets == n, 1, 2)  # each stands for its mirror image too, unless it is its own
        partners = (np.arange(n)[:, None] + offsets) % n
        centred = [
            weights * (_diagonals(gram, orders[0], offsets) - centring[:, None] - centring[partners])
            for gram, centring in zip(x_grams, centrings, strict=True)
        ]
        x_spectra = fft.rfft(np.stack(centred, axis=1), axis=0).conj()
        sums = []
        for order in orders:
            y_spectra = fft.rfft(np.stack([_diagonals(gram, order, offsets) for gram in y_grams], axis=1), axis=0)
            sums.append(x_spectra @ y_spectra.transpose(0, 2, 1))
        return np.array(sums)

    bands = spans(n // 2, int(np.clip(_BAND_VALUES // n, *_BAND_RANGE)))
    cost = _VALUE_COST * n * n * len(orders) * len(y_grams)
    # A few bands at a time, so that few of their results are alive at once.
    spectra = sum(sum(parallel_map(correlate, bands[some], cost)) for some in spans(len(bands), 32))
    statistics = fft.irfft(spectra, n, axis=1).reshape(n * len(orders), -1).T / (n * (n - 3))
    x_sizes, y_sizes = ([np.abs(gram.diag()).mean() for gram in grams] for grams in (x_grams, y_grams))
    return np.array(list(map(without_rounding, statistics, np.outer(x_sizes, y_sizes).ravel())))


def _grams(variable: Variable, order: np.ndarray, passes: int) -> list[Gram]:
    """Each kernel's matrix with the rows in that order. A small one that is read many times is held."""
    rows, share = variable.rows(order), budget(None) // (2 * len(variable.formulas))
    grams = [tiled(prepare(formula, rows), share) for formula in variable.formulas]
    return [gram.stored_for(Use(products=passes)) if passes > 2 else gram for gram in grams]


def _centring(gram: Gram) -> np.ndarray:
    """The c for which the rows of K(i, j) − c(i) − c(j) add up to 0 off the diagonal. One centred matrix is enough."""
    n = gram.n
    sums = gram.dot(np.arange(n), np.ones(n)) - gram.diag()
    return sums / (n - 2) - sums.sum() / (2 * (n - 1) * (n - 2))


def _diagonals(gram: Gram, order: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Rows × offsets: the kernel between each row of a circle and those so many places on. Offsets are consecutive."""
    values = np.empty((gram.n, len(offsets)))
    for span in spans(gram.n, _DEVICE_TILE_ROWS if gram.device else _TILE_ROWS):
        checkpoint()
        tile = gram.block(order[span], order[np.arange(span.start + offsets[0], span.stop + offsets[-1]) % gram.n])
        values[span] = sliding_window_view(tile.ravel(), len(offsets))[:: tile.shape[1] + 1]
    return values


def linear_dependences(x: Variable, y: Variable, n_permutations: int, rng: np.random.Generator) -> np.ndarray:
    """An estimate in linear time, from the covariance of the two variables' features on landmarks.

    The rows are taken in couples, each of which gives the product of its differences in X and in Y. Swapping a couple's
    Ys changes that product's sign. So the pairings swap all the couples of some groups, and need only their means.
    """
    couples = rng.permutation(x.n)[: x.n // 2 * 2].reshape(-1, 2)
    if len(couples) < 2:
        return np.zeros((1, 1))
    x_features, y_features = LandmarkFeatures(x, _LANDMARKS, rng), LandmarkFeatures(y, _LANDMARKS, rng)

    def covariances(group: np.ndarray) -> np.ndarray:
        total: Array = 0.0
        for slab in spans(len(group), SLAB_ROWS // 2):
            x_rows, y_rows = (np.hstack(each.of_rows(group[slab].ravel())) for each in (x_features, y_features))
            total += (x_rows[::2] - x_rows[1::2]).T @ (y_rows[::2] - y_rows[1::2])
        return total / (2 * len(group))

    groups = parallel_map(covariances, np.array_split(couples, min(_GROUPS, len(couples))))
    signs = rng.choice([-1.0, 1.0], (len(groups), 1 + n_permutations))
    signs[:, 0] = 1
    statistics = []
    for (rows, x_size), (columns, y_size) in product(_blocks(x_features), _blocks(y_features)):
        means = np.array([group[rows, columns].ravel() for group in groups])
        products = means @ means.T
        np.fill_diagonal(products, 0)
        sums = np.sum(signs * (products @ signs), axis=0)
        statistics.append(without_rounding(sums / (len(groups) * (len(groups) - 1)), x_size * y_size))
    return np.array(statistics)


def _blocks(features: LandmarkFeatures) -> list[tuple[slice, float]]:
    """For each kernel, where its features lie among all, and the size of its values."""
    edges = np.cumsum([0, *(whitening.shape[1] for whitening in features.whitenings)])
    sizes = [np.abs(points.diagonal()).mean() for points in features.points]
    return list(zip(map(slice, edges[:-1], edges[1:]), sizes, strict=True))
