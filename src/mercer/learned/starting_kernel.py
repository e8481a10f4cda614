"""The kernel that learning starts from: one that is made for the table, or the user's at a sensible scale."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mercer.gram.tiled import bind
from mercer.kernels import Constant, Gaussian, Kernel, Linear
from mercer.kernels.algebra.composites import Sum
from mercer.kernels.algebra.wrappers import Scaled
from mercer.kernels.table.ramped import Ramped
from mercer.kernels.table.rules import Rules
from mercer.learned.blend import Blend
from mercer.learned.column_features import ColumnFeatures, Feature, TableFeatures
from mercer.learned.linearisation import WorkingRows
from mercer.learned.validation import FIRST_NOISE, leave_one_out
from mercer.machines.hyperparameters import Hyperparameters
from mercer.samples import Samples, take
from mercer.tables.encoding.columns import STRINGS, string_kernel


@dataclass(frozen=True)
class _Limits:
    """The cost of a step grows with the features, so the columns that explain most on their own get them first."""

    thresholds: int = 512
    directions: int = 2048
    mixed: int = 128
    """Of the directions, those that are turned."""
    ranked_columns: int = 128
    """Further ones have their value alone among the directions."""
    even_columns: int = 40
    """Among more, the distance is all noise unless the columns that matter on their own start narrower."""
    ruled_columns: int = 64
    scale_rows: int = 500
    scanned_rows: int = 300


_LIMITS = _Limits()
_SCANNED_FACTORS = 10 ** np.array([0, *np.arange(-4, 6.5, 0.5)])

_RULES_SHARE = 0.2  # of the variance
_RULES_CUTS = 5.0  # about so many lie between two rows. The other parts are broad, so this one starts fine
_RULES_DEPTH = 3.0  # a number's factor falls until so many times its share of those cuts
_APART = 20.0  # a distance between two levels that no learning brings under 1, where a factor has reached its floor

_Chosen = list[tuple[int, Feature]]
"""Features, each with the place of its column."""


def table_kernel(table: TableFeatures) -> Kernel:
    """Thresholds + directions + rules, plus a kernel for each text."""
    parts = _numeric_parts(table)
    if table.order:
        parts.append(_RULES_SHARE * _rules(table))
    parts += [0.5 * string_kernel(column) for column in table.columns if column["kind"] in STRINGS]
    return Sum.of(*parts) if parts else Constant(1.0)


def _numeric_parts(table: TableFeatures) -> list[Kernel]:
    features, order = table.features, [place for place in table.order if table.features[place].smooth]
    if not order:
        return []
    narrowing = np.sqrt(_relevances(table, order))
    sample = table.codes[:: len(table.codes) // (4 * _LIMITS.scale_rows) + 1]

    def ramped(chosen: _Chosen, mixing: np.ndarray | None) -> Ramped:
        """A kernel on these features, with widths at which two rows are typically about one apart."""
        ramps, labels = table.ramps(chosen), np.array([feature.label for _, feature in chosen], object)
        scales = np.array([feature.scale for _, feature in chosen]) * narrowing[ramps.columns]
        distance = np.sqrt(6 * ramps(sample)[0].var(axis=0) @ scales**2) or 1.0
        return Ramped(
            ramps.columns, ramps.knots, ramps.starts, ramps.fills, labels, table.names, distance / scales, mixing
        )

    directions = _directions(features, order)
    n_mixed = min(len(directions), _LIMITS.mixed)
    parts = ramped(_thresholds(features, order), None), ramped(directions, np.zeros((n_mixed, n_mixed)))
    return [(1 - _RULES_SHARE) / 2 * part for part in parts]


def _relevances(table: TableFeatures, order: list[int]) -> np.ndarray:
    """How much each column is to count at first, in a kernel on those in `order`."""
    if len(order) <= _LIMITS.even_columns:
        return np.ones(len(table.features))
    return np.maximum(table.explained, 0) + 2 * np.abs(table.explained).mean() + 1e-12


def _rules(table: TableFeatures) -> Rules:
    """A factor for each of the leading columns, and one for whether it is missing."""
    order = table.order[: _LIMITS.ruled_columns]
    relevances = _relevances(table, order)
    chosen: _Chosen = []
    firsts, depths = [], []
    for place in order:
        for features, depth in _factors(
            table.features[place], _RULES_CUTS * relevances[place] / relevances[order].sum()
        ):
            firsts.append(len(chosen))
            depths.append(depth)
            chosen += [(place, feature) for feature in features]
    ramps, labels = table.ramps(chosen), np.array([feature.label for _, feature in chosen], object)
    widths = np.append([feature.scale for _, feature in chosen], depths) ** -0.5
    arrays = ramps.columns, ramps.knots, ramps.starts, ramps.fills
    return Rules(*arrays, np.array(firsts, np.int64), labels, table.names, widths)


def _factors(column: ColumnFeatures, cuts: float) -> Iterator[tuple[list[Feature], float]]:
    """Each factor's features, with their slopes as scales; and the odds that it parts rows that are far apart."""
    if column.n_levels:
        yield [Feature((-1, column.n_levels), "", _APART * (column.n_levels + 1))], cuts
        return
    marks = column.smooth
    if column.ramps:
        value, rank, *marks = marks
        ramps = [ramp._replace(scale=2 * cuts / len(column.ramps)) for ramp in column.ramps]
        yield [*ramps, value._replace(scale=cuts / 2), rank._replace(scale=cuts / 2)], _RULES_DEPTH * cuts
    for mark in marks:
        yield [mark._replace(scale=_APART)], cuts


def _thresholds(features: list[ColumnFeatures], order: list[int]) -> _Chosen:
    """All features of the leading columns. A value and a rank start lower where ramps say the same."""
    chosen: _Chosen = []
    for place in order:
        if len(chosen) >= _LIMITS.thresholds:
            break
        own = features[place]
        lowering = 0.7 if own.ramps else 1.0
        chosen += [(place, feature._replace(scale=lowering * feature.scale)) for feature in own.smooth]
        chosen += [(place, feature) for feature in own.ramps]
    return chosen


def _directions(features: list[ColumnFeatures], order: list[int]) -> _Chosen:
    """The values, ranks and marks of the leading columns."""
    chosen: _Chosen = []
    for rank, place in enumerate(order):
        if len(chosen) >= _LIMITS.directions:
            break
        smooth = features[place].smooth
        if features[place].ramps and rank >= _LIMITS.ranked_columns:
            smooth = smooth[:1]
        chosen += [(place, feature) for feature in smooth]
    return chosen


def sparse_kernel(X: sparse.csr_array) -> Kernel:
    """The kernel for a matrix with too many columns to give each a width."""
    return Gaussian(float(np.sqrt(X.multiply(X).sum() / X.shape[0])) or 1.0) + Linear()


def prepared_kernel(kernel: Kernel, rows: WorkingRows) -> Kernel:
    """A given kernel, with an amplitude on each term of its sum and with widths that suit the rows.

    The terms' variances add up to 1. Amplitudes that were given keep their ratios.
    """
    X = rows.rows.X
    terms = [term if isinstance(term, Scaled) else 1 / mean_variance(term, X) * term for term in _terms(kernel)]
    kernel = Sum.of(*terms)
    kernel = rescaled(kernel, 1 / mean_variance(kernel, X))
    return _with_scanned_widths(kernel, rows[: _LIMITS.scanned_rows])


def _with_scanned_widths(kernel: Kernel, rows: WorkingRows) -> Kernel:
    """Set each width in turn to the best of many multiples: far from the data's scale, there is no gradient."""
    parameters = Hyperparameters(kernel)
    point = np.hstack([[], *parameters.values])

    def loss(trial: np.ndarray) -> float:
        parameters.move_to(trial)
        left_out = leave_one_out(parameters.kernel, FIRST_NOISE, rows)
        return left_out.mean_loss(Blend.of(rows).latent(left_out))

    for place, entry in enumerate(parameters.entries):
        if entry.name == "sigma":
            is_width = np.zeros(len(point), bool)
            is_width[parameters.edges[place] : parameters.edges[place + 1]] = True
            point = min((np.where(is_width, factor * point, point) for factor in _SCANNED_FACTORS), key=loss)
    parameters.move_to(point)
    return parameters.kernel


def mean_variance(kernel: Kernel, X: Samples) -> float:
    """The mean of k(x, x) over the first rows."""
    return float(np.abs(bind(kernel, take(X, slice(_LIMITS.scale_rows)), 0).diag()).mean()) or 1.0


def rescaled(kernel: Kernel, factor: float) -> Kernel:
    """factor · kernel, with the factor taken into the terms of a sum. Amplitudes are rounded, to be read."""
    terms = (Scaled(term, factor) for term in _terms(kernel))
    return Sum.of(*(Scaled(term.kernel, float(f"{term.amplitude:.7g}")) for term in terms))


def _terms(kernel: Kernel) -> list[Kernel]:
    return kernel.parts if isinstance(kernel, Sum) else [kernel]
