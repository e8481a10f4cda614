"""Kernels for histograms."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.backends.cpu.coordinates import Coordinates
from mercer.backends.cpu.maps import decay
from mercer.checks import check_number
from mercer.kernels.base import Kernel
from mercer.samples import Samples


class AdditiveChiSquared(Kernel):
    """k(x, z) = −Σ (x_i − z_i)² / (x_i + z_i), for non-negative input: scikit-learn's ``"additive_chi2"``.

    It is positive semi-definite only once centred, which is enough for an SVM, PCA and k-means.
    """

    def _prepare(self, X: Samples, like: Coordinates | None = None) -> Coordinates:
        points = Coordinates.of(X, like)
        if points.values.size and (least := points.values.min()) < 0:
            raise ValueError(f"Negative values in data: the chi-squared kernels take none, but got {least:.6g}.")
        if like is None:
            points.cost *= 2  # for the divisions
        return points

    def _block(self, A: Coordinates, B: Coordinates) -> np.ndarray:
        return A.negated_distances(B, chi_squared=True)

    def _diag(self, A: Coordinates) -> np.ndarray:
        return A.filled(0)


class ChiSquared(Kernel):
    """k(x, z) = exp(−gamma · Σ (x_i − z_i)² / (x_i + z_i)), for non-negative input."""

    is_psd = True
    _continuous = ("gamma",)

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma

    def _check(self) -> None:
        check_number("gamma", self.gamma, least=0)

    def _prepare(self, X: Samples, like: Coordinates | None = None) -> Coordinates:
        return AdditiveChiSquared()._prepare(X, like)

    def _exponents(self, A: Coordinates, B: Coordinates) -> np.ndarray:
        exponents = A.negated_distances(B, chi_squared=True)
        exponents *= float(self.gamma)
        return exponents

    def _block(self, A: Coordinates, B: Coordinates) -> np.ndarray:
        return decay(self._exponents(A, B))

    def _diag(self, A: Coordinates) -> np.ndarray:
        return A.filled(1)

    def _derivative(self, name: str, A: Coordinates, B: Coordinates, W: np.ndarray) -> Any:
        exponents = self._exponents(A, B)
        return np.vdot(W * exponents, decay(exponents))
