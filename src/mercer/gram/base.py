"""The matrix of a kernel on a data set, as solvers see it. How it is held is not their business."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mercer.arrays import Array, Device
from mercer.backends.cpu.matrices import add_rows
from mercer.gram.cost import ANY_USE, Use, worth_copying
from mercer.runtime.requests import Supplier
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map

BAND_ROWS, DEVICE_BAND_ROWS = 256, 8192
"""The rows that one task takes from a whole matrix."""


def check_finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError(
            "The kernel gives NaN or infinity on this data. Scale the features, or choose smaller kernel parameters."
        )
    return values


class Held(NamedTuple):
    """Kernel values in memory, for compiled code: entry (i, j) is matrix[slots[i], columns[j]]."""

    matrix: np.ndarray
    slot_of: np.ndarray
    """By column; −1 for a row that is not there."""
    columns: np.ndarray

    @property
    def slots(self) -> np.ndarray:
        return self.slot_of[self.columns]


class Supplied(NamedTuple):
    """Kernel values that compiled code can ask for: entry (i, j) is the supplier's for columns[i] and columns[j]."""

    supplier: Supplier
    columns: np.ndarray
    room: int
    """Bytes in which to keep the rows that it will need again."""


class Gram(ABC):
    """A symmetric n × n matrix K. Row numbers are int64 arrays, and may repeat."""

    n: int
    dtype: np.dtype
    budget: int
    """Bytes that stored kernel values may take."""
    cost: float
    """Roughly the nanoseconds that one value takes."""
    rounding: float = 0.0
    """In float32, the largest error seen in a sample of values. See also `far_rounding`."""
    device: Device | None = None

    @property
    def size(self) -> int:
        """The bytes of the whole matrix."""
        return self.n**2 * self.dtype.itemsize

    @property
    def rank(self) -> float:
        """An upper bound on the rank, or infinity."""
        return np.inf

    @abstractmethod
    def block(self, rows: np.ndarray, cols: np.ndarray | None = None) -> np.ndarray:
        """A new array of K[rows, cols] in `dtype`; `cols` defaults to `rows`."""

    def tile(self, rows: np.ndarray, cols: np.ndarray | None = None) -> Array:
        """The same, left on the device."""
        return self.block(rows, cols)

    def whole(self) -> Array:
        """`dense`, left on the device."""
        return self.dense()

    @abstractmethod
    def diag(self) -> np.ndarray:
        """The diagonal, in float64."""

    @abstractmethod
    def dot(self, cols: np.ndarray, coef: Array) -> Array:
        """K[:, cols] @ coef in float64, for a vector or a matrix of coefficients. It lies where those do."""

    @abstractmethod
    def subset(self, rows: np.ndarray, share: float = 1.0) -> Gram:
        """K[rows, rows] as a Gram, with that share of the budget."""

    @abstractmethod
    def exact(self) -> Gram:
        """The same matrix in float64."""

    def single_precision(self, allowed_error: float, use: Use = ANY_USE) -> Gram:
        """The same matrix in float32, if it is large and a sample of its values is within `allowed_error`.

        A linear kernel would lose its products through one weight vector, and stays as it is if `use` wants those.
        """
        return self

    def far_rounding(self, rows: np.ndarray) -> np.ndarray | None:
        """For each of these rows that `rounding` does not speak for, a bound on its values' error; for the others 0.

        None if there is no such row anywhere.
        """
        return None

    def stored_for(self, use: Use, order: Callable[[], np.ndarray] | None = None) -> Gram:
        """The same matrix, held whole if that pays and fits. `order` gives the rows as they should lie in memory."""
        return self

    def multiplier(self, products: float) -> Callable[[Array], Array]:
        """A function from rows × vectors to K @ them in float64, for one who wants about so many products."""
        return partial(self.stored_for(Use(products=products)).dot, np.arange(self.n))

    def cached(self) -> Gram:
        """The same matrix for a solver that returns to the same columns: stored or cached, if that pays."""
        return self

    def held(self, rows: np.ndarray) -> Held | None:
        """What is in memory of K[rows, rows]; None if values are never kept."""
        return None

    def supplied(self, rows: np.ndarray, problem_rows: int) -> Supplied | None:
        """K[rows, rows] for problems of up to that many rows; None if its values are held, or need Python."""
        return None

    def keep(self, rows: np.ndarray) -> None:  # noqa: B027 (only a cache has any use for it)
        """A hint that other rows than these will hardly be needed again."""

    def against(self, rows: np.ndarray) -> Callable[[np.ndarray | slice], np.ndarray]:
        """A function from some columns to the tile of `rows` with them, for one who wants many such tiles."""
        everything = np.arange(self.n)
        return lambda cols: self.block(rows, everything[cols])

    def dot_rows(self, rows: np.ndarray, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """K[rows, cols] @ coef in float64."""
        return self.dot(cols, coef)[rows]

    def sums(self, rows: np.ndarray, cols: np.ndarray, coef: Any) -> np.ndarray:
        """coef @ K[cols, rows] in float64, for a dense or sparse matrix with one row of coefficients a function."""
        coef, out = sparse.csr_array(coef), np.zeros((coef.shape[0], len(rows)))
        entries = coef.indices.astype(np.int64), coef.data.astype(self.dtype), coef.indptr.astype(np.int64)
        add_rows(self.block(cols, rows), 0, *entries, out)
        return out

    def dense(self) -> np.ndarray:
        """The whole matrix as a new array in `dtype`. The caller has made sure that it fits."""
        everything = np.arange(self.n)
        if self.n <= 2 * BAND_ROWS:
            return check_finite(self.block(everything))
        matrix = np.empty((self.n, self.n), self.dtype)
        mirror = worth_copying(self.cost)

        def fill(band: slice) -> None:
            against = self.against(everything[band])
            for span in spans(band.stop if mirror else self.n, 2 * BAND_ROWS):
                matrix[band, span] = tile = check_finite(against(span))
                if mirror:
                    matrix[span, band] = tile.T

        parallel_map(fill, spans(self.n, BAND_ROWS)[::-1], self.cost * self.n**2)
        return matrix
