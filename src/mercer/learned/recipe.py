"""The kernel that learning starts from."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import mul

import numpy as np
from scipy import sparse

from mercer.gram.tiled import bind
from mercer.kernels import Constant, Gaussian, Kernel, Linear
from mercer.kernels.algebra.composites import Sum
from mercer.kernels.algebra.wrappers import Scaled
from mercer.kernels.table.ramped import Ramped, Ramps
from mercer.kernels.table.same_level import SameLevel
from mercer.learned.features import MOST_MARKS, Feature, Features, explained, of_levels, of_numbers
from mercer.samples import Samples, take
from mercer.tables.encoding.coder import TableCoder
from mercer.tables.encoding.columns import STRINGS, Column, string_kernel
from mercer.tables.encoding.seasons import WEEKDAY, WEEKDAYS

_MOST_THRESHOLDS = 512  # features in that part, which go to the columns that explain most on their own
_MOST_DIRECTIONS, _MOST_MIXED = 2048, 128
_RANKED_COLUMNS = 128  # further ones have their value alone
_MANY_COLUMNS = 40
_SCALE_ROWS = 500


def table_kernel(X: Samples, columns: Sequence[Column], targets: np.ndarray) -> Kernel:
    """Thresholds + directions, times a factor for each category of many levels, plus a kernel on each text.

    X has the `columns`, with any text last.
    """
    numeric = [column for column in columns if column["kind"] not in STRINGS]
    numbers = np.asarray(X.iloc[:, : len(numeric)] if hasattr(X, "iloc") else X, np.float64)
    features = [_features(column, values) for column, values in zip(numeric, numbers.T, strict=True)]
    names = np.array([TableCoder._output_names(column)[0] for column in numeric], object)
    parts = _numeric_parts(numbers, features, names, targets)
    many = [place for place, own in enumerate(features) if "levels" in numeric[place] and own.bins.max() >= MOST_MARKS]
    if many:
        factors = [Constant(1.0) + 0.1 * SameLevel(place, names[place]) for place in many]
        parts = [reduce(mul, factors, Sum.of(*parts) if parts else Constant(1.0))]
    parts += [0.5 * string_kernel(column) for column in columns if column["kind"] in STRINGS]
    return Sum.of(*parts) if parts else Constant(1.0)


def _features(column: Column, values: np.ndarray) -> Features:
    if column["kind"] == "category":
        return of_levels(values, column["levels"])
    if column["kind"] == WEEKDAY:
        return of_levels(np.nan_to_num(values, nan=-1), WEEKDAYS)
    return of_numbers(values, _day if column["kind"] == "date" else "{:.4g}".format)


def _day(days: float) -> str:
    return str(np.datetime64(int(days // 1), "D"))


def _numeric_parts(X: np.ndarray, features: list[Features], names: np.ndarray, targets: np.ndarray) -> list[Kernel]:
    scores = np.array([explained(own.bins, targets) for own in features])
    order = [column for column in np.argsort(-scores, kind="stable") if features[column].smooth]
    # Among many columns, the distance is all noise unless those that matter on their own start narrower.
    boosts = np.ones(len(scores))
    if len(order) > _MANY_COLUMNS:
        boosts = np.sqrt(np.maximum(scores, 0) + 2 * np.abs(scores).mean() + 1e-12)
    thresholds: list[tuple[int, Feature]] = []
    directions: list[tuple[int, Feature]] = []
    for place, column in enumerate(order):
        smooth, ramps = features[column][:2]
        if len(thresholds) < _MOST_THRESHOLDS:
            lowered = [each._replace(scale=0.7 * each.scale) for each in smooth] if ramps else smooth
            thresholds += [(column, each) for each in lowered + ramps]
        if len(directions) < _MOST_DIRECTIONS:
            directions += [(column, each) for each in (smooth[:1] if ramps and place >= _RANKED_COLUMNS else smooth)]
    fills = np.array([own.fill for own in features])
    return [
        0.5 * _ramped(X, chosen, fills, names, boosts, mixed)
        for chosen, mixed in ((thresholds, False), (directions, True))
        if chosen
    ]


def _ramped(
    X: np.ndarray,
    chosen: list[tuple[int, Feature]],
    fills: np.ndarray,
    names: np.ndarray,
    boosts: np.ndarray,
    mixed: bool,
) -> Ramped:
    """With widths at which two rows are typically about one apart."""
    columns, features = np.array([column for column, _ in chosen], np.int64), [feature for _, feature in chosen]
    knots = np.hstack([np.asarray(feature.knots, np.float64) for feature in features])
    starts = np.cumsum([0, *(len(feature.knots) for feature in features)], dtype=np.int64)
    scales = np.array([feature.scale for feature in features]) * boosts[columns]
    values = Ramps(columns, knots, starts, fills[columns])(X[:: len(X) // (4 * _SCALE_ROWS) + 1])[0]
    spread = np.sqrt(6 * values.var(axis=0) @ scales**2) or 1.0
    labels = np.array([feature.label for feature in features], object)
    mixing = np.zeros((min(len(columns), _MOST_MIXED),) * 2) if mixed else None
    return Ramped(columns, knots, starts, fills[columns], labels, names, spread / scales, mixing)


def sparse_kernel(X: sparse.csr_array) -> Kernel:
    """For too many columns to give each a width."""
    return Gaussian(float(np.sqrt(X.multiply(X).sum() / X.shape[0])) or 1.0) + Linear()


def with_weights(kernel: Kernel, X: Samples) -> Kernel:
    """A user's kernel with an amplitude on each term of its sum, at which the terms' variances add up to 1.

    Amplitudes that were given keep their ratios.
    """
    terms = (term if isinstance(term, Scaled) else 1 / mean_variance(term, X) * term for term in _terms(kernel))
    weighted = Sum.of(*terms)
    return rescaled(weighted, 1 / mean_variance(weighted, X))


def mean_variance(kernel: Kernel, X: Samples) -> float:
    return float(np.abs(bind(kernel, take(X, slice(_SCALE_ROWS)), 0).diag()).mean()) or 1.0


def _terms(kernel: Kernel) -> list[Kernel]:
    return kernel.parts if isinstance(kernel, Sum) else [kernel]


def rescaled(kernel: Kernel, factor: float) -> Kernel:
    """factor · kernel, with the factor taken into the terms of a sum. Amplitudes are rounded, to be read."""
    terms = (Scaled(term, factor) for term in _terms(kernel))
    return Sum.of(*(Scaled(term.kernel, float(f"{term.amplitude:.7g}")) for term in terms))
