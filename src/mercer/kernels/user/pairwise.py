"""A function of two samples of any kind."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from mercer.formula.expression import Node
from mercer.formula.opaque import Opaque, Raw
from mercer.kernels.user.functions import FromFunction
from mercer.samples import Samples


class Pairwise(FromFunction):
    """k(x, z) = function(x, z), called for one pair at a time: slow, but samples may be any objects.

    Parameters
    ----------
    function : callable
        It takes two samples, and gives a number. The rows of a table come as NumPy arrays.

    Examples
    --------
    >>> from mercer.kernels import Pairwise
    >>> Pairwise(lambda a, b: len(a & b))([{1, 2}, {2, 3}])
    array([[2., 1.],
           [1., 2.]])
    """

    _numeric = False

    def _formula(self) -> Node:
        return _Pairs(self.function)


class PairFunction(Pairwise):
    """A machine's `kernel` that is a function of one pair. A sparse row reaches it sparse, as in scikit-learn."""

    def _formula(self) -> Node:
        return _Pairs(self.function, keeps_sparse=True)


class _Pairs(Opaque):
    def __init__(self, function: Callable[[Any, Any], Any], keeps_sparse: bool = False) -> None:
        super().__init__()
        self.call, self.keeps_sparse = function, keeps_sparse

    def prepare(self, X: Samples, like: Raw | None = None) -> Raw:
        return Raw(X if sparse.issparse(X) else np.asarray(X), cost=2000.0)

    def tile(self, A: Raw, B: Raw) -> np.ndarray:
        others = list(self._each(B))
        return _numbers([self.call(x, z) for x in self._each(A) for z in others]).reshape(len(A), len(B))

    def diagonal(self, A: Raw) -> np.ndarray:
        return _numbers([self.call(x, x) for x in self._each(A)])

    def _each(self, A: Raw) -> Iterable[Any]:
        """The samples as the function takes them."""
        if not sparse.issparse(A.samples):
            return A.samples
        rows = (A.samples[row : row + 1] for row in range(len(A)))
        return rows if self.keeps_sparse else (row.toarray()[0] for row in rows)


def _numbers(values: list[Any]) -> np.ndarray:
    try:
        return np.asarray_chkfinite(values, np.float64).reshape(len(values))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The function of Pairwise must give one finite number for two samples. {error}") from None
