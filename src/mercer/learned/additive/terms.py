"""The features of the additive part, in groups that each have one prior variance."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mercer.kernels.table.ramped import Ramps
from mercer.learned.additive.curves import Curves
from mercer.learned.column_features import MARK_SCALE, MOST_MARKS, Feature, TableFeatures

TREND, CURVE, LEVELS, CONSTANT = range(4)
"""The kinds of group. The variances of one kind are drawn towards each other."""


@dataclass(frozen=True)
class _Limits:
    """A Newton step factorises a matrix of the *dense* features for each output. The leading columns get them first."""

    curved: int = 600
    """Further numbers get a trend alone, and further categories are not among the dense features."""
    dense: int = 1100
    """Further numbers are left to the interacting part."""
    reach: float = 0.25
    """The share of a number's range by which its trend goes on beyond each end. A slip of the pen lies farther out."""


_LIMITS = _Limits()


class Group(NamedTuple):
    column: int
    kind: int
    features: list[Feature]
    """As a kernel has them. Of a category's levels, these are only the common ones."""
    values: sparse.csr_array
    """The entries of its term × its coefficients."""
    sign: int = 0
    """That its coefficients must have, if any."""


class _Term(NamedTuple):
    column: int
    knots: np.ndarray
    fill: float
    groups: list[Group]

    @property
    def size(self) -> int:
        return self.groups[0].values.shape[0]


@dataclass(frozen=True, eq=False)
class Terms:
    """A vector of coefficients has those of the dense features, then the constant, and then those of further levels."""

    blank: Curves
    """The function whose table is `basis` @ coefficients."""
    groups: list[Group]
    basis: sparse.csr_array
    n_dense_terms: int
    n_dense: int
    """Of the coefficients, with the constant."""

    @cached_property
    def group_of(self) -> np.ndarray:
        """For each coefficient."""
        return np.repeat(np.arange(len(self.groups)), [group.values.shape[1] for group in self.groups])

    @cached_property
    def signs(self) -> np.ndarray:
        return np.array([group.sign for group in self.groups])[self.group_of]

    @cached_property
    def dense_basis(self) -> np.ndarray:
        """The entries of the dense terms and then the constant's × the dense coefficients."""
        entries = np.append(np.arange(self.blank.edges[self.n_dense_terms]), self.blank.edges[-1])
        return self.basis[entries][:, : self.n_dense].toarray()

    def entry_shares(self, positions: np.ndarray) -> np.ndarray:
        """Rows × the entries of `dense_basis`: how much of each a row takes. Its dense features are this @ that."""
        own, rows = positions[:, : self.n_dense_terms], np.arange(len(positions))[:, None]
        below = own.astype(np.int64)
        shares = np.zeros((len(own), len(self.dense_basis)))
        shares[rows, below + 1] = own - below  # first, as a term's last entry is followed by the next term's
        shares[rows, below] = 1 - (own - below)
        shares[:, -1] = 1
        return shares

    def curves(self, coef: np.ndarray) -> Curves:
        return replace(self.blank, table=self.basis @ coef)


def additive_terms(
    table: TableFeatures | None, n_outputs: int, monotone: Mapping[int, int], trend: tuple[int, float, float] | None
) -> Terms:
    """The terms for a table's columns. Without a table there is only the constant.

    `monotone` has a sign for some columns. `trend` is a column, with its range, that gets a straight line alone.
    """
    dense: list[_Term] = []
    further: list[_Term] = []
    if trend:
        place, low, high = trend
        line = Feature((low, high), "", 2.0)
        dense.append(_Term(place, np.array([low, high]), low, [_group(place, TREND, [line], np.array([low, high]))]))
    cost = 0.0
    for place in sorted(table.order if table else [], key=lambda place: place not in monotone):
        assert table
        own, is_curved = table.features[place], cost < _LIMITS.curved or place in monotone
        if trend and place == trend[0]:
            continue
        if own.n_levels:
            terms = [_level_term(place, own.n_levels, own.smooth)]
            if own.n_levels > MOST_MARKS or not is_curved:
                further += terms
                continue
        elif is_curved or cost < _LIMITS.dense:
            terms = _number_terms(table, place, is_curved, monotone.get(place, 0))
        else:
            continue
        dense += terms
        cost += sum(term.size for term in terms) * n_outputs ** (1 / 3)
    return _joined(dense, further)


def _level_term(place: int, n_levels: int, marks: list[Feature]) -> _Term:
    """The codes run from −1, for a missing or unseen level."""
    values = sparse.eye_array(n_levels + 1, format="csr") * MARK_SCALE
    return _Term(place, np.array([-1.0, n_levels - 1]), -1.0, [Group(place, LEVELS, marks, values)])


def _number_terms(table: TableFeatures, place: int, is_curved: bool, sign: int) -> list[_Term]:
    own, terms = table.features[place], []
    knots, smooth = own.knots, [feature for feature in own.smooth if len(feature.knots)]
    if len(knots) == 2:
        terms.append(_Term(place, knots, own.fill, [_group(place, LEVELS, smooth, knots, sign)]))
    elif len(knots) > 2:
        reach = _LIMITS.reach * knots[-1] - _LIMITS.reach * knots[0]
        ends = np.nan_to_num([knots[0] - reach, knots[-1] + reach])
        knots = np.unique(np.append(knots, ends)) if is_curved else ends
        value, rank = smooth
        line = Feature(ends, "", value.scale * (1 + 2 * _LIMITS.reach))
        kinds = [(TREND, [line]), (TREND, [rank]), (CURVE, own.ramps)] if is_curved else [(TREND, [line])]
        groups = [_group(place, kind, features, knots, sign) for kind, features in kinds]
        terms.append(_Term(place, knots, own.fill, groups))
    for mark in own.smooth[len(smooth) :]:
        values = sparse.csr_array([[0.0], [2 * mark.scale]])
        terms.append(_Term(place, np.empty(0), 0.0, [Group(place, LEVELS, [mark], values)]))
    return terms


def _group(place: int, kind: int, features: list[Feature], knots: np.ndarray, sign: int = 0) -> Group:
    """Each feature is 0 at the middle knot, so that a coefficient does not also move the constant."""
    ramps = Ramps.of([0] * len(features), [feature.knots for feature in features], np.zeros(len(features)))
    values = ramps(knots[:, None])[0] * [feature.scale for feature in features]
    return Group(place, kind, features, sparse.csr_array(values - np.median(values, axis=0)), sign)


def _joined(dense: list[_Term], further: list[_Term]) -> Terms:
    terms = dense + further
    ramps = Ramps.of([term.column for term in terms], [term.knots for term in terms], [term.fill for term in terms])
    edges = np.cumsum([0, *(term.size for term in terms)])
    blank = Curves(ramps.columns, ramps.knots, ramps.starts, ramps.fills, edges, np.zeros((edges[-1] + 2, 1)))

    constant = Group(-1, CONSTANT, [], sparse.csr_array([[1.0], [0.0]]))
    blocks = [sparse.hstack([group.values for group in term.groups]) for term in terms]
    basis = sparse.csr_array(sparse.block_diag([*blocks, constant.values]))
    n_dense = sum(block.shape[1] for block in blocks[: len(dense)])
    order = np.r_[:n_dense, basis.shape[1] - 1, n_dense : basis.shape[1] - 1]
    groups = [group for term in dense for group in term.groups] + [constant] + [term.groups[0] for term in further]
    return Terms(blank, groups, basis[:, order], len(dense), n_dense + 1)
