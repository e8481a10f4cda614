"""Functions f(x) = Σ coef · k(basis point, x) + offset: what every fitted machine predicts with."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mercer.backends.base import Points
from mercer.backends.choice import prepared_property
from mercer.formula.shape import linear_terms
from mercer.gram import precision
from mercer.gram.base import Gram
from mercer.gram.hyperplanes import Hyperplanes
from mercer.kernels.base import Kernel
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map, thread_count
from mercer.samples import Samples, as_dense, take

_FLOAT32_COST, _FLOAT32_ROWS = 400_000, 64  # a batch of fewer nanoseconds or rows stays in float64
_WORTH_SLABS = 2e7  # nanoseconds: in a smaller batch, threads that each prepare a slab mostly wait for the GIL
_SAFETY = 4  # times the largest error in a sample of rows: no other row is taken to have more
_OUTPUT_VALUES = 1 << 20  # held at once for each thread, however many functions there are
_SLAB_ROWS, _LEAST_SLAB_ROWS = 4096, 64  # prepared at a time
_NO_ROWS = np.empty(0, np.int64)

Finish = Callable[[np.ndarray], np.ndarray]
"""Turns the values for some samples, functions × samples, into a result with one row a sample."""
Sums = Callable[[Points], np.ndarray]


class Signs(NamedTuple):
    """For functions whose signs give a label, which must be the one that the exact sums give."""

    in_doubt: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """From the values and each sample's largest error, to a mask of the samples whose label could be another."""
    suffice: bool
    """Whether only the labels are wanted, so that the values need not meet the tolerance."""


class _Single(NamedTuple):
    """The sums in float32, and their error: as measured up to the usual exposure, and per exposure beyond it."""

    sums: Sums
    usual_error: float
    usual_exposure: float
    far_rate: float


class Expansion:
    """Several functions over one basis. `coef` is functions × basis points, dense or sparse.

    In large batches, a sample is computed in float32 if its error is then well under `tol`, or cannot change its
    label.
    """

    def __init__(self, kernel: Kernel, basis: Samples, coef: Any, offsets: np.ndarray, tol: float = 0.0) -> None:
        self.kernel, self.basis, self.coef, self.offsets, self.tol = kernel, basis, coef, offsets, tol

    def __reduce__(self) -> tuple[Any, ...]:
        return Expansion, (self.kernel, self.basis, self.coef, self.offsets, self.tol)

    def mixed(self, matrix: np.ndarray) -> Expansion:
        """The functions matrix @ these."""
        return Expansion(self.kernel, self.basis, matrix @ self.coef, matrix @ self.offsets, self.tol)

    def __call__(
        self, X: Samples, finish: Finish = np.transpose, diagonal: bool = False, signs: Signs | None = None
    ) -> np.ndarray:
        """The float64 values, samples × functions; with `diagonal`, k(x, x) follows as one more function.

        X is prepared a slab at a time, and never copied whole.
        """
        (n_functions, n_basis), n = self.coef.shape, X.shape[0]
        if not n_basis:
            return finish(np.repeat(self.offsets[:, None], n, axis=1))
        if (planes := self.hyperplanes) and not diagonal:
            slabs = spans(n, max(_OUTPUT_VALUES // max(n_functions, X.shape[1]), _LEAST_SLAB_ROWS))
            return np.concatenate([finish(planes(X if len(slabs) == 1 else take(X, slab))) for slab in slabs])
        is_large = n > _FLOAT32_ROWS and self.points.cost * n * n_basis > _FLOAT32_COST
        single = self._single if self.tol and is_large else None
        tol = np.inf if signs and signs.suffice else self.tol
        if not (single and _SAFETY * single.usual_error < tol):
            return self._in_slabs(X, finish, diagonal, self._exact)[0]
        result, again = self._in_slabs(X, finish, diagonal, partial(self._rounded, single, tol, signs))
        if len(again):
            result[again] = self._in_slabs(take(X, again), finish, diagonal, self._exact)[0]
        return result

    def _in_slabs(
        self, X: Samples, finish: Finish, diagonal: bool, compute: Callable[[Points], tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The result, and the rows to compute again. `compute` gives a slab's values and those rows."""
        (n_functions, n_basis), n, points = self.coef.shape, X.shape[0], self.points

        def evaluate(slab: slice) -> tuple[np.ndarray, np.ndarray]:
            B = points.like(X if slab.stop - slab.start == n else take(X, slab))
            values, again = compute(B)
            return finish(np.vstack([values, B.diagonal()]) if diagonal else values), again + slab.start

        if n <= _LEAST_SLAB_ROWS:
            return evaluate(slice(0, n))
        most, cost = min(_SLAB_ROWS, _OUTPUT_VALUES // max(n_functions, 1)), points.cost * n * n_basis
        if cost > _WORTH_SLABS:
            most = min(most, max(-(-n // (2 * thread_count())), 256))
        pieces = parallel_map(evaluate, spans(n, max(most, _LEAST_SLAB_ROWS)), cost)
        return np.concatenate([result for result, _ in pieces]), np.concatenate([again for _, again in pieces])

    def _exact(self, B: Points) -> tuple[np.ndarray, np.ndarray]:
        """The values in float64, and no rows to compute again."""
        return self._sums(B) + self.offsets[:, None], _NO_ROWS

    def _rounded(self, single: _Single, tol: float, signs: Signs | None, B: Points) -> tuple[np.ndarray, np.ndarray]:
        """The values in float32, and the rows whose error may matter."""
        exposure, narrow = B.exposure(), B.single()
        if narrow is None:
            return self._exact(B)
        with np.errstate(all="ignore"):
            values = single.sums(narrow) + self.offsets[:, None]
            errors = _SAFETY * np.where(
                exposure > single.usual_exposure, single.far_rate * exposure, single.usual_error
            )
            is_good = (errors < tol) & np.isfinite(values.sum(axis=0))
            again = np.flatnonzero(~is_good | signs.in_doubt(values, errors) if signs else ~is_good)
        values[:, again] = 0
        return values, again

    def from_gram(
        self, gram: Gram, basis_rows: np.ndarray, rows: np.ndarray, finish: Finish, signs: Signs | None = None
    ) -> np.ndarray:
        """The same as a call, for a basis and samples that are rows of a Gram matrix."""
        far, results = gram.far_rounding(rows), []
        errors = self._size * np.maximum(gram.rounding, np.zeros(len(rows)) if far is None else far)
        tol = np.inf if signs and signs.suffice else self.tol
        source = gram if gram.rounding * self._size <= tol else gram.exact()

        def sums(source: Gram, chosen: np.ndarray) -> np.ndarray:
            out = np.repeat(self.offsets[:, None], len(chosen), axis=1)
            return out + source.sums(chosen, basis_rows, self.coef) if len(basis_rows) else out

        for span in spans(len(rows), max(_OUTPUT_VALUES // max(self.coef.shape), _LEAST_SLAB_ROWS)):
            values = sums(source, rows[span])
            if source.rounding:
                again = errors[span] > tol
                if signs:
                    again |= signs.in_doubt(values, _SAFETY * errors[span])
                if again.any():
                    values[:, again] = sums(gram.exact(), rows[span][again])
            results.append(finish(values))
        return np.concatenate(results)

    @prepared_property
    def points(self) -> Points:
        return self.kernel._points(self.basis)

    @cached_property
    def hyperplanes(self) -> Hyperplanes | None:
        """For a linear kernel."""
        terms = linear_terms(self.kernel._formula()) if self.kernel._linear else None
        return Hyperplanes(terms, self.basis, self.coef, self.offsets) if terms else None

    @property
    def intercepts(self) -> np.ndarray:
        """The offsets for the kernel as the user gave it, which a linear one's centring has moved."""
        return (self.hyperplanes.intercepts if self.hyperplanes else self.offsets).copy()

    @cached_property
    def _size(self) -> float:
        """The largest Euclidean length of a function's coefficients, by which independent errors add up."""
        squares = self.coef.power(2) if sparse.issparse(self.coef) else np.square(self.coef)
        return float(np.sqrt(squares.sum(axis=1).max()))

    @prepared_property
    def _sums(self) -> Sums:
        return self.points.weighted_sums(self.coef)

    @prepared_property
    def _single(self) -> _Single | None:
        """None if the points do not fit float32."""
        points = self.points.single()
        if points is None:
            return None
        exposure, sums = self.points.exposure(), points.weighted_sums(self.coef)
        is_far = exposure > precision.usual_exposure(exposure)
        usual, far = np.flatnonzero(~is_far)[precision.probe_rows(exposure[~is_far])], np.flatnonzero(is_far)
        rows = np.append(usual, far)
        with np.errstate(all="ignore"):
            errors = np.abs(sums(points[rows]) - self._sums(self.points[rows])).max(axis=0)
        error = errors[: len(usual)].max()
        # A far sample's error comes from the far points near it, which are all measured. Copies of one point may
        # happen to show none, so those are bounded too.
        most, copies = exposure[usual].max(), np.unique(exposure[far], return_inverse=True)[1]
        sizes = as_dense(abs(self.coef).max(axis=0)).ravel()
        rate = precision.error_per_exposure(most, error, np.bincount(copies, sizes[far]).max(initial=sizes.max()))
        rate = np.max(2 * errors[len(usual) :] / exposure[far], initial=rate)
        return _Single(sums, error, most, rate)
