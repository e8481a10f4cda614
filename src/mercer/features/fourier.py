"""Random Fourier features (Rahimi and Recht, 2007)."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from mercer.checks import check_number, refuse
from mercer.features.base import KernelFeatures, require_room
from mercer.formula.leaves import leaves
from mercer.formula.shape import is_stationary
from mercer.formula.views import Columns
from mercer.kernels import Exponential, Gaussian, Kernel, Laplacian, Matern, RationalQuadratic
from mercer.kernels.algebra.columns import OnColumns
from mercer.kernels.algebra.composites import Product, Sum
from mercer.kernels.algebra.wrappers import Named, Scaled
from mercer.machines.docstrings import with_shared_text
from mercer.samples import Samples, as_numbers, take
from mercer.saved import fields

_KINDS = (Gaussian, Laplacian, Exponential, Matern, RationalQuadratic)
_JOINS = (Sum, Product, Scaled, Named, OnColumns)


@with_shared_text
class RandomFourierFeatures(KernelFeatures):
    """Waves of random frequency, whose dot product is the kernel on average, with an error near 1 / √n_components.

    Parameters
    ----------
    kernel : Kernel, default=Gaussian()
        Gaussian, Laplacian, Exponential, Matern or RationalQuadratic, or a combination of them by sums, products,
        scaling, `named` and `on`.
    n_components : int, default=100
        The number of features.
    random_state : int, RandomState or None, default=None
        Seeds the frequencies.

    Attributes
    ----------
    kernel_ : Kernel
        A copy of the kernel.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if the input is a data frame.
    frequencies_ : ndarray of shape (n_features, n_components)
        Drawn from the kernel's spectral density.
    phases_ : ndarray of shape (n_components,)
        Feature j is proportional to cos(⟨x, frequencies_[:, j]⟩ + phases_[j]).

    Examples
    --------
    >>> from mercer.features import RandomFourierFeatures
    >>> features = RandomFourierFeatures(n_components=20_000, random_state=0).fit_transform([[0.0], [1.0]])
    >>> float((features[0] @ features[1]).round(1))  # exp(−1/2)
    0.6
    """

    _saved = fields("kernel_", "n_features_in_", "feature_names_in_", "frequencies_", "phases_", factor="_factor")

    def __init__(self, kernel: Kernel | None = None, n_components: int = 100, random_state: Any = None) -> None:
        self.kernel, self.n_components, self.random_state = kernel, n_components, random_state

    def _default_kernel(self) -> Kernel:
        return Gaussian()

    def _fit(self, kernel: Kernel, X: Samples) -> None:
        check_number("n_components", self.n_components, least=1, whole=True)
        if not is_stationary(kernel._formula()) or not all(type(part) in _KINDS + _JOINS for part in kernel._walk()):
            kinds = ", ".join(kind.__name__ for kind in _KINDS)
            raise refuse("kernel", kernel, f"one of {kinds}, or a sum or product of those")
        count, random = int(self.n_components), check_random_state(self.random_state)
        require_room(count, 8 * count * X.shape[1])
        # Each frequency serves twice, a quarter turn apart: the pair's product then has no noise from the phase.
        pairs, second = np.divmod(np.arange(count), 2)
        frequencies = _frequencies(kernel, take(X, slice(1)), pairs[-1] + 1, random)
        self.frequencies_ = frequencies[pairs].T
        self.phases_ = random.uniform(0, 2 * np.pi, len(frequencies))[pairs] + second * np.pi / 2
        self._factor = np.sqrt(2 * kernel.diag(take(X, slice(1)))[0] / count)

    def _transform(self, X: Samples) -> np.ndarray:
        require_room(len(self.phases_), 8 * X.shape[0] * len(self.phases_))
        used = np.flatnonzero(self.frequencies_.any(axis=1))  # the other columns may hold anything
        waves = as_numbers(X if len(used) == X.shape[1] else Columns(used.tolist())(X)[0]) @ self.frequencies_[used]
        waves += self.phases_
        return np.multiply(np.cos(waves, out=waves), self._factor, out=waves)

    def _names(self, columns: list[str]) -> list[str]:
        return [f"fourier{feature}" for feature in range(len(self.phases_))]


def _frequencies(kernel: Kernel, row: Samples, count: int, random: np.random.RandomState) -> np.ndarray:
    """Rows from the kernel's spectral density, over all the columns of a sample."""
    match kernel:
        case Sum():  # a mixture
            heights = np.array([part.diag(row)[0] for part in kernel.parts])
            counts = random.multinomial(count, heights / heights.sum()) if heights.any() else [count]
            return np.vstack([_frequencies(p, row, n, random) for p, n in zip(kernel.parts, counts, strict=False)])
        case Product():  # a convolution
            return np.sum([_frequencies(part, row, count, random) for part in kernel.parts], axis=0)
        case OnColumns():
            inner = _frequencies(kernel.kernel, kernel._selection(row)[0], count, random)
            np.add.at((frequencies := np.zeros((count, row.shape[1]))).T, kernel._selection.positions(row), inner.T)
            return frequencies
        case Scaled() | Named():
            return _frequencies(kernel.kernel, row, count, random)
    (widths,) = next(leaves(kernel._formula())).parameters(row.shape[1])
    return _draw(kernel, (count, row.shape[1]), random) / widths


def _draw(kernel: Kernel, shape: tuple[int, int], random: np.random.RandomState) -> np.ndarray:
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
