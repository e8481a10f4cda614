"""Large dense data, which is centred only as it is asked for. Work in float32 never needs that copy in float64."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mercer.backends.cpu import words
from mercer.backends.cpu.layout import Layout
from mercer.backends.cpu.vectors import Vectors, centre_of, reach_of
from mercer.backends.cpu.words import Lattice
from mercer.formula.opaque import Index
from mercer.runtime.compiled import reduction
from mercer.runtime.spans import even_spans
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples, as_dense, refuse_non_finite

_WORTH_DEFERRING, _WORTH_QUANTISING = 1 << 19, 1 << 15  # entries
_LEAST_ROWS = 64  # of new samples: fewer stay in float64
_SLAB_VALUES, _VALUE_COST = 1 << 19, 1.0  # nanoseconds


def vectors(X: Samples, like: Vectors | None, widths: np.ndarray | None = None, *, all_dense: bool = False) -> Vectors:
    """Prepare a float64 array or canonical CSR matrix. With `widths`, centre it and divide by them."""
    layout, lattice = (Layout.of(X, all_dense), None) if like is None else (like.layout, getattr(like, "lattice", None))
    size = X.shape[0] * X.shape[1]
    if like is None and size > _WORTH_QUANTISING and (widths is None or not widths.ndim) and layout.is_worth_words:
        lattice = Lattice.of(X)
        lattice = None if lattice and widths is None and lattice.origin else lattice
        layout = Layout.of(X, dense=True) if lattice else layout
    is_large = size > _WORTH_DEFERRING or (lattice if like is None else X.shape[0] > _LEAST_ROWS)
    if not is_large or layout.dense is not None or X.shape[1] != layout.width:
        return Vectors.of(refuse_non_finite(X), layout, like, widths)
    given = as_dense(X)
    with np.errstate(invalid="ignore"):
        centre = None if widths is None else centre_of(given) if like is None else like.centre
    return Deferred(given, centre, widths, layout, lattice)


def _in_slabs(work: Callable[[slice], Any], n: int, width: int) -> list[Any]:
    return parallel_map(work, even_spans(n, _SLAB_VALUES // width + 1), _VALUE_COST * n * width)


class Deferred(Vectors):
    def __init__(
        self, given: np.ndarray, centre: np.ndarray | None, widths: Any, layout: Layout, lattice: Lattice | None
    ) -> None:
        self.given, self.centre, self.layout, self.lattice = given, centre, layout, lattice
        self.rest, self.cost, self.half_norms = None, layout.cost, np.empty(len(given))
        self._shifts = np.zeros(layout.width) if centre is None else centre
        self._factors = np.ones(layout.width) / (1.0 if widths is None else widths)

        def measure(rows: slice) -> None:
            _half_norms(self._slab(rows), self._shifts, self._factors, self.half_norms[rows])

        _in_slabs(measure, *given.shape)
        if not np.isfinite(self.half_norms).all():  # which saves a pass over the data
            refuse_non_finite(given)
        self.reach = reach_of(self.half_norms)

    def _slab(self, rows: Index) -> np.ndarray:
        """In one form, for which the loops are compiled once."""
        slab = np.ascontiguousarray(self.given[rows]).view()
        slab.flags.writeable = False
        return slab

    def _moved(self, rows: Index, dtype: Any) -> np.ndarray:
        numbers = np.arange(len(self))[rows]
        out = np.empty((len(numbers), self.layout.width), dtype)

        def move(span: slice) -> None:
            own = numbers[span]
            source, own = (
                (self._slab(slice(None)), own)
                if self.given.flags.c_contiguous
                else (self._slab(own), np.arange(len(own)))
            )
            _move(source, own, self._shifts, self._factors, out[span])

        _in_slabs(move, *out.shape)
        return out

    @cached_property
    def dense(self) -> np.ndarray:  # type: ignore[override]
        return self._moved(slice(None), np.float64)

    def __getitem__(self, rows: Index) -> Vectors:  # type: ignore[override]
        return self._with(self._moved(rows, np.float64), None, self.half_norms[rows])

    def _single(self) -> Vectors:
        half_norms = self.half_norms.astype(np.float32)
        return self._quantised(half_norms) or self._with(self._moved(slice(None), np.float32), None, half_norms)

    def _quantised(self, half_norms: np.ndarray) -> Quantised | None:
        if not (lattice := self.lattice):
            return None
        (n, width), per_word = self.given.shape, words.PER_WORD
        levels, sums = np.zeros((n, -(-width // per_word) * per_word), words.INTEGER), np.empty((n, 2), np.int32)
        if not all(
            _in_slabs(lambda rows: words.quantise(self._slab(rows), *lattice, levels[rows], sums[rows]), n, width)
        ):
            return None
        totals, squares = words.SHIFT * sums[:, 0], sums[:, 1]
        terms = [0 * totals, totals] if self.centre is None else [squares, squares - 2 * totals]
        unit = lattice.step * self._factors[0]
        offsets = (lattice.origin + words.SHIFT * lattice.step - self._shifts) * self._factors
        layout = replace(self.layout, cost=self.layout.cost_in_words)
        return Quantised(
            levels.view(np.float32), np.array(terms), unit, offsets, self._with(levels, None, half_norms), layout
        )


class Quantised(Vectors):
    """Points in `words`, whose coordinates are unit · integer + offsets. They stand for points in float32.

    Their leaf is unit² · (factor · the product of two rows' words + terms[0] of the one + terms[1] of the other).
    """

    def __init__(
        self, words: np.ndarray, terms: np.ndarray, unit: float, offsets: np.ndarray, like: Vectors, layout: Layout
    ) -> None:
        self.words, self.terms, self.unit, self.offsets = words, terms, unit, offsets
        self.half_norms, self.reach, self.centre = like.half_norms, like.reach, like.centre
        self.rest, self.layout, self.cost = None, layout, layout.cost
        self.factor = 1 if self.centre is None else -2

    @cached_property
    def dense(self) -> np.ndarray:  # type: ignore[override]
        """For the general route, and to meet points that are off the lattice."""
        dense = np.empty((len(self), self.layout.width), np.float32)
        integers: np.ndarray = self.words.view(words.INTEGER)[:, : self.layout.width]
        _in_slabs(lambda rows: np.add(integers[rows] * self.unit, self.offsets, out=dense[rows]), *dense.shape)
        return dense

    def __getitem__(self, rows: Index) -> Quantised:
        some = Quantised(self.words[rows], self.terms[:, rows], self.unit, self.offsets, self, self.layout)
        some.half_norms = self.half_norms[rows]
        return some


@reduction
def _half_norms(X: np.ndarray, shifts: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(X)):
        total = 0.0
        for k in range(X.shape[1]):
            total += ((X[i, k] - shifts[k]) * factors[k]) ** 2
        out[i] = total / 2


@reduction
def _move(X: np.ndarray, rows: np.ndarray, shifts: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        row = X[rows[i]]
        for k in range(len(row)):
            out[i, k] = (row[k] - shifts[k]) * factors[k]
