"""A function of the difference between two samples."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mercer.backends.cpu.coordinates import Coordinates
from mercer.formula.derivatives import central_differences
from mercer.formula.expression import Node
from mercer.formula.opaque import Opaque
from mercer.kernels.user.functions import FromFunction
from mercer.kernels.vector.distance import check_widths
from mercer.samples import Samples

_DIFFERENCES = 1 << 17  # entries handed to a function at one time


class Stationary(FromFunction):
    """k(x, z) = function((x − z) / sigma)

    Parameters
    ----------
    function : callable
        It takes a matrix with one difference a row, and gives one value a row.
    sigma : float or array-like, default=1.0
        One width, or one for each feature.

    Examples
    --------
    >>> import numpy as np
    >>> from mercer.kernels import Stationary
    >>> Stationary(lambda d: 1 / np.prod(1 + d**2, axis=-1))([[0, 0]], [[1, 2]])
    array([[0.1]])
    """

    _continuous = ("sigma",)

    def __init__(self, function: Callable[[np.ndarray], Any], sigma: ArrayLike = 1.0) -> None:
        self.function, self.sigma = function, sigma

    def _check(self) -> None:
        super()._check()
        check_widths("sigma", self.sigma)

    def _formula(self) -> Node:
        return _Differences(self.function, self.sigma)


class _Differences(Opaque):
    stationary = True

    def __init__(self, function: Callable[[np.ndarray], Any], sigma: Any) -> None:
        super().__init__(sigma=sigma)
        self.call = function

    def prepare(self, X: Samples, like: Coordinates | None = None) -> Coordinates:
        rows = Coordinates.of(X, like, np.ones(()), dense=True)  # sigma comes later, for its central differences
        rows.cost = 20.0 + 3.0 * rows.values.shape[1]
        return rows

    def _values(self, differences: np.ndarray) -> np.ndarray:
        values = np.asarray(self.call(differences), differences.dtype)
        if values.shape not in ((len(differences),), (len(differences), 1)):
            raise ValueError(
                f"The function of Stationary must give one value for each row of differences: given shape "
                f"{differences.shape}, it returned {values.shape}. Reduce with axis=-1."
            )
        if values.dtype == np.float64 and not np.isfinite(values).all():  # float32 may just have overflowed
            raise ValueError("The function of Stationary gives NaN or infinity. It must be defined also at 0.")
        return values.ravel()

    def _scaled(self, a: np.ndarray, b: np.ndarray, widths: np.ndarray) -> np.ndarray:
        out = np.empty((len(a), len(b)), a.dtype)
        step = max(_DIFFERENCES // max(b.size, 1), 1)
        for start in range(0, len(a) if len(b) else 0, step):
            differences = (a[start : start + step, None] - b).reshape(-1, b.shape[1])
            differences /= widths
            out[start : start + step] = self._values(differences).reshape(-1, len(b))
        return out

    def tile(self, A: Coordinates, B: Coordinates) -> np.ndarray:
        return self._scaled(A.values, B.values, *self.parameters(A.values.shape[1]))

    def diagonal(self, A: Coordinates) -> np.ndarray:
        return self._values(np.zeros((1, A.values.shape[1])))

    def gradient(self, A: Coordinates, B: Coordinates, tile: np.ndarray, weights: np.ndarray) -> list[Any]:
        return [central_differences(partial(self._scaled, A.values, B.values), self.operands[0].value, weights)]
