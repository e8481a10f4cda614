"""A Matérn kernel on features of single columns, whose widths say where along each column things change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer.backends.cpu.ramps import ramp_features
from mercer.formula.expression import Function, Node
from mercer.formula.leaves import MixedDistance, SquaredDistance
from mercer.formula.tracing import trace
from mercer.formula.views import Columns, Transform
from mercer.kernels.base import Kernel, Learnable
from mercer.kernels.vector.distance import check_widths
from mercer.kernels.vector.matern import Matern
from mercer.samples import Samples, as_dense

_NU = 1.5
_SHOWN = 8  # columns, when the kernel is printed


def _profile(squared_distances: np.ndarray) -> np.ndarray:
    t = np.sqrt(2 * _NU * squared_distances)
    values = np.exp(-t)
    t += 1
    values *= t
    return values


def _slope(squared_distances: np.ndarray) -> np.ndarray:
    return -_NU * np.exp(-np.sqrt(2 * _NU * squared_distances))


_DIFFERENTIATED = Function(_profile, _slope)
"""Matérn's function as one step, since the chain rule through its parts takes twice as many passes."""


@dataclass(frozen=True, eq=False)
class Ramps(Transform):
    """See `ramp_features`."""

    columns: np.ndarray
    knots: np.ndarray
    starts: np.ndarray
    fills: np.ndarray
    dense = True  # learning takes more gradients than blocks, and those are slow on sparse rows

    @classmethod
    def of(cls, columns: Sequence[int], knots: Sequence[Any], fills: Any) -> Ramps:
        """From each feature's column, knots and stand-in for NaN."""
        starts = np.cumsum([0, *map(len, knots)], dtype=np.int64)
        joined = np.hstack([np.empty(0), *knots])
        return cls(np.array(columns, np.int64), joined, starts, np.array(fills, np.float64))

    def check(self) -> None:
        """A compiled loop trusts these."""
        n, starts, columns = len(self.columns), self.starts, self.columns
        typed = columns.dtype == starts.dtype == np.int64 and self.knots.dtype == self.fills.dtype == np.float64
        if not (typed and columns.shape == self.fills.shape == (n,) and columns.min(initial=0) >= 0):
            raise ValueError("The features of a learned kernel do not match its columns.")
        if starts.shape != (n + 1,) or starts[0] or (np.diff(starts) < 0).any() or self.knots.shape != (starts[-1],):
            raise ValueError("The features of a learned kernel do not match its knots.")

    def __call__(self, X: Samples, known: Any = None) -> tuple[Samples, None]:
        numbers = Columns(list(range(self.columns.max() + 1)))  # any text comes after these
        if not isinstance(X, np.ndarray) or X.dtype.kind != "f" or X.ndim != 2 or X.shape[1] <= self.columns.max():
            X = np.asarray(as_dense(numbers(X)[0]), np.float64)
        return ramp_features(X, self.columns, self.knots, self.starts, self.fills), None


class OnRamps(Kernel):
    """A kernel on the features that its first four arguments describe, as they do to `Ramps`.

    `labels` has a phrase for each feature, and `names` one for each column.
    """

    is_psd = True
    _numeric = False  # NaN is a value here
    columns: np.ndarray
    knots: np.ndarray
    starts: np.ndarray
    fills: np.ndarray
    labels: np.ndarray
    names: np.ndarray

    @property
    def ramps(self) -> Ramps:
        return Ramps(self.columns, self.knots, self.starts, self.fills)

    def _check_features(self, others_match: bool = True) -> None:
        """`others_match` tells whether the kernel's further arrays suit its features."""
        self.ramps.check()
        has_names = self.labels.shape == self.columns.shape and 0 <= self.columns.max(initial=-1) < len(self.names)
        if not (has_names and others_match):
            raise ValueError("The features of a learned kernel do not match its columns.")


class Ramped(OnRamps):
    """Matérn's kernel with ν = 3/2 on ramps, ranks and marks of a table's columns, with a width for each.

    With `mixing`, the first features are multiplied by I + mixing once they are divided by their widths, which turns
    and stretches the axes.
    """

    def __init__(
        self,
        columns: np.ndarray,
        knots: np.ndarray,
        starts: np.ndarray,
        fills: np.ndarray,
        labels: np.ndarray,
        names: np.ndarray,
        sigma: Any,
        mixing: Any = None,
    ) -> None:
        self.columns, self.knots, self.starts, self.fills = columns, knots, starts, fills
        self.labels, self.names, self.sigma, self.mixing = labels, names, sigma, mixing

    def _check(self) -> None:
        check_widths("sigma", self.sigma)
        self._check_features()

    def _formula(self) -> Node:
        plain = self.mixing is None
        leaf = SquaredDistance(sigma=self.sigma) if plain else MixedDistance(sigma=self.sigma, mixing=self.mixing)
        leaf = leaf.through((self.ramps,))
        return _DIFFERENTIATED(leaf) if leaf.learns else trace(Matern(nu=_NU).profile, leaf)

    def _learnable(self) -> list[Learnable]:
        return [Learnable("sigma", self, "sigma", np.unique(self.columns, return_inverse=True)[1])]

    def _unbounded(self) -> list[str]:
        return [] if self.mixing is None else ["mixing"]

    @property
    def _label(self) -> str:
        return "thresholds" if self.mixing is None else "directions"

    def _written(self, python: bool) -> str:
        energies = np.broadcast_to(np.asarray(self.sigma, np.float64) ** -2, len(self.columns)).copy()
        if self.mixing is None:
            return summary(self._label, self.columns, energies, self.names, self.labels)
        energies[: len(self.mixing)] *= np.sum((np.eye(len(self.mixing)) + self.mixing) ** 2, axis=1)
        return summary(self._label, self.columns, energies, self.names)


def summary(title: str, columns: np.ndarray, energies: np.ndarray, names: np.ndarray, labels: Any = None) -> str:
    """Each column's width in units of its range, from the narrowest, as text that `parse` cannot read.

    `energies` has one over each feature's squared width. With `labels`, a column's narrowest feature is named.
    """
    totals = np.bincount(columns, energies)
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    entries = []
    for column in order[:_SHOWN]:
        label = "" if labels is None else labels[np.where(columns == column, energies, 0).argmax()]
        where = f" (most {label})" if label else ""
        entries.append(f"{names[column]}: {totals[column] ** -0.5:.3g}{where}")
    more = [f"{len(order) - _SHOWN:,} wider"] if len(order) > _SHOWN else []
    return f"{title}({', '.join(entries + more)})"
