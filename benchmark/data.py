"""Training and test rows, as every case receives them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from benchmark.case import Settings

_WIDEST_MADE_DENSE = 500


@dataclass(frozen=True)
class Data:
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    @classmethod
    def cut(cls, X: Any, y: np.ndarray, training_rows: int) -> Self:
        return cls(X[:training_rows], y[:training_rows], X[training_rows:], y[training_rows:])

    def transformed(self, transform: Callable[[Any], Any]) -> "Data":
        return Data(transform(self.X), self.y, transform(self.X_test), self.y_test)

    def sample(self, training_rows: int, test_rows: int) -> "Data":
        """Rows at even distances, since some files are sorted by label."""
        return Data(*_spread(self.X, self.y, training_rows), *_spread(self.X_test, self.y_test, test_rows))

    def in_float32(self) -> "Data":
        """The form in which scikit-learn-intelex is fastest."""
        return self.transformed(lambda X: dense_if_narrow(X).astype(np.float32))

    def bytes(self) -> int:
        return sum(_bytes(part) for part in (self.X, self.y, self.X_test, self.y_test))


Loader = Callable[[Settings], Data]


def dense_if_narrow(X: Any) -> Any:
    return X.toarray() if sparse.issparse(X) and X.shape[1] <= _WIDEST_MADE_DENSE else X


def _spread(X: Any, y: np.ndarray, count: int) -> tuple[Any, np.ndarray]:
    if count >= len(y):
        return X, y
    rows = np.arange(count) * len(y) // count
    return X[rows], y[rows]


def _bytes(array: Any) -> int:
    return array.data.nbytes + array.indices.nbytes + array.indptr.nbytes if sparse.issparse(array) else array.nbytes
