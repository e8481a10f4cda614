"""The periodic kernel: a Gaussian on each feature wound around a circle."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mercer.backends.cpu.points import Bundle
from mercer.kernels.base import Kernel
from mercer.kernels.vector.distance import Gaussian, as_widths
from mercer.samples import Samples, as_dense, as_numbers, check_same_width


class Periodic(Kernel):
    """k(x, z) = exp(−2 Σ sin²(π (x_i − z_i) / period) / σ²). Each parameter is one number, or one for each feature."""

    is_psd = True
    _continuous = ("sigma", "period")

    def __init__(self, sigma: ArrayLike = 1.0, period: ArrayLike = 1.0) -> None:
        self.sigma, self.period = sigma, period

    def _check(self) -> None:
        as_widths("sigma", self.sigma)
        as_widths("period", self.period)

    def _on_circles(self, n_features: int) -> Gaussian:
        sigma = as_widths("sigma", self.sigma, n_features)
        return Gaussian(np.tile(sigma, 2) if sigma.ndim else sigma)

    def _prepare(self, X: Samples, like: Bundle | None = None) -> Bundle:
        """The points on their circles, and their angles, which only the period's gradient needs."""
        X = as_dense(as_numbers(X))
        centre = X.sum(axis=0) / max(len(X), 1) if like is None else like.frame
        check_same_width(len(centre), X)
        period = as_widths("period", self.period, X.shape[1])
        angles = (X - centre) * (2 * np.pi / period)
        circles = np.hstack([np.cos(angles), np.sin(angles)])
        points = self._on_circles(X.shape[1])._prepare(circles, None if like is None else like.parts[0])
        return Bundle([points, angles], frame=centre)

    def _block(self, A: Bundle, B: Bundle) -> np.ndarray:
        return Gaussian()._block(A.parts[0], B.parts[0])

    def _diag(self, A: Bundle) -> np.ndarray:
        return Gaussian()._diag(A.parts[0])

    def _derivative(self, name: str, A: Bundle, B: Bundle, W: np.ndarray) -> Any:
        if name == "sigma":
            gradient = self._on_circles(len(A.frame))._derivative(name, A.parts[0], B.parts[0], W)
            return gradient.reshape(2, -1).sum(axis=0) if np.ndim(self.sigma) else gradient
        # Σ W K (a − b) sin(a − b) / σ² for each feature, with the sine expanded so that BLAS does the sums.
        weights, a, b = W * self._block(A, B), A.parts[1], B.parts[1]
        cosines, sines = np.cos(b), np.sin(b)
        gradient = np.sin(a) * (a * (weights @ cosines) - weights @ (b * cosines))
        gradient -= np.cos(a) * (a * (weights @ sines) - weights @ (b * sines))
        by_feature = gradient.sum(axis=0) / np.square(self.sigma)
        return by_feature if np.ndim(self.period) else by_feature.sum()
