"""Random Fourier features (Rahimi and Recht, 2007)."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from mercer.checks import check_number, refuse
from mercer.features.base import KernelFeatures, require_room, unscaled
from mercer.kernels import DistanceKernel, Exponential, Gaussian, Kernel, Laplacian, Matern, RationalQuadratic
from mercer.samples import Samples
from mercer.saved import fields

_KINDS = (Gaussian, Laplacian, Exponential, Matern, RationalQuadratic)


class RandomFourierFeatures(KernelFeatures):
    """Waves of random frequency, whose dot product is the kernel on average, with an error near 1 / √n_components.

    Parameters
    ----------
    kernel : Kernel, default=Gaussian()
        Gaussian, Laplacian, Exponential, Matern or RationalQuadratic. It may be scaled.
    n_components : int, default=100
        The number of features.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    kernel_ : Kernel
    frequencies_ : ndarray of shape (n_features_in_, n_components)
    phases_ : ndarray of shape (n_components,)
        Feature j is proportional to cos(⟨x, frequencies_[:, j]⟩ + phases_[j]).
    """

    _saved = fields("kernel_", "n_features_in_", "feature_names_in_", "frequencies_", "phases_", factor="_factor")

    def __init__(self, kernel: Kernel | None = None, n_components: int = 100, random_state: Any = None) -> None:
        self.kernel, self.n_components, self.random_state = kernel, n_components, random_state

    def _default_kernel(self) -> Kernel:
        return Gaussian()

    def _fit(self, kernel: Kernel, X: Samples) -> None:
        check_number("n_components", self.n_components, least=1, whole=True)
        inner, factor = unscaled(kernel)
        if not isinstance(inner, DistanceKernel) or type(inner) not in _KINDS:
            raise refuse("kernel", kernel, "one of " + ", ".join(kind.__name__ for kind in _KINDS))
        count, random = int(self.n_components), check_random_state(self.random_state)
        require_room(count, 8 * count * X.shape[1])
        # Each frequency serves twice, a quarter turn apart: the pair's product then has no noise from the phase.
        pairs, second = np.divmod(np.arange(count), 2)
        frequencies = _draw(inner, (pairs[-1] + 1, X.shape[1]), random) / inner._widths(X.shape[1])
        self.frequencies_ = frequencies[pairs].T
        self.phases_ = random.uniform(0, 2 * np.pi, len(frequencies))[pairs] + second * np.pi / 2
        self._factor = factor * np.sqrt(2 / count)

    def _transform(self, X: Samples) -> np.ndarray:
        require_room(len(self.phases_), 8 * X.shape[0] * len(self.phases_))
        waves = X @ self.frequencies_
        waves += self.phases_
        return np.multiply(np.cos(waves, out=waves), self._factor, out=waves)

    def _names(self, columns: list[str]) -> list[str]:
        return [f"fourier{feature}" for feature in range(len(self.phases_))]


def _draw(kernel: DistanceKernel, shape: tuple[int, int], random: np.random.RandomState) -> np.ndarray:
    """Rows from the spectral density at width 1. The radial kernels are Gaussians of random width."""
    if isinstance(kernel, Laplacian) and kernel.norm == 1:
        return random.standard_cauchy(shape)
    normal = random.standard_normal(shape)
    if isinstance(kernel, RationalQuadratic):
        return normal * np.sqrt(random.gamma(kernel.alpha, 1 / kernel.alpha, (shape[0], 1)))
    nu = kernel.nu if isinstance(kernel, Matern) else np.inf if isinstance(kernel, Gaussian) else 0.5
    if nu == np.inf:
        return normal
    return normal / np.sqrt(np.maximum(random.gamma(nu, 1 / nu, (shape[0], 1)), 1e-100))
