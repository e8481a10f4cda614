"""The Laplacian kernel, in the city-block and the Euclidean norm."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mercer.backends.cpu.coordinates import Coordinates
from mercer.backends.cpu.maps import decay
from mercer.checks import check_choice
from mercer.kernels.vector.distance import DistanceKernel
from mercer.kernels.vector.radial import root_decay, root_decay_slope
from mercer.samples import Samples, as_dense, as_numbers


class Laplacian(DistanceKernel):
    """k(x, z) = exp(−‖x − z‖ / σ). With ``norm=1`` it is scikit-learn's, whose ``gamma`` is 1 / σ."""

    is_psd = True
    _continuous = ("sigma",)
    _profile_cost = 0.8

    def __init__(self, sigma: ArrayLike = 1.0, norm: int = 1) -> None:
        self.sigma, self.norm = sigma, norm

    def _check(self) -> None:
        super()._check()
        check_choice("norm", self.norm, (1, 2))

    def profile(self, squared_distance: np.ndarray) -> np.ndarray:
        return root_decay(squared_distance)

    def _slope(self, squared_distance: np.ndarray) -> np.ndarray:
        return root_decay_slope(squared_distance)

    def _prepare(self, X: Samples, like: Any = None) -> Any:
        if self.norm == 2:
            return super()._prepare(X, like)
        X = as_numbers(X)
        return Coordinates.of(X, like, self._widths(X.shape[1]))

    def _block(self, A: Any, B: Any) -> np.ndarray:
        return super()._block(A, B) if self.norm == 2 else decay(A.negated_distances(B))

    def _diag(self, A: Any) -> np.ndarray:
        return super()._diag(A) if self.norm == 2 else A.filled(1)

    def _derivative(self, name: str, A: Any, B: Any, W: np.ndarray) -> Any:
        if self.norm == 2:
            return super()._derivative(name, A, B, W)
        exponents = A.negated_distances(B)
        weights = W * decay(exponents.copy())
        if np.ndim(self.sigma) == 0:
            return -np.vdot(weights, exponents)
        features = zip(as_dense(A.values).T, as_dense(B.values).T, strict=True)
        return [np.vdot(weights, np.abs(a[:, None] - b)) for a, b in features]
