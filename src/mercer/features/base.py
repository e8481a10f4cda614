"""What the explicit feature maps share: validation, names and the refusal of what cannot be held."""

from __future__ import annotations

from abc import ABC, abstractmethod
from decimal import Decimal
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mercer.checks import refuse
from mercer.gram.partitions import is_lazy, map_rows
from mercer.kernels import Kernel
from mercer.kernels.algebra.wrappers import Named, Scaled
from mercer.machines.inputs import validate_samples
from mercer.machines.precision import KeepsFloat32, like_input
from mercer.runtime.memory import TooLargeError, total_memory
from mercer.samples import Samples

_SHARE = 0.4  # of the memory: computing a map takes about twice the map
NAME_BYTES = 100


def require_room(n_features: int, n_bytes: int) -> None:
    if n_bytes > _SHARE * total_memory():
        count = f"{n_features:,}" if n_features < 10**18 else f"{Decimal(n_features):.3g}"
        raise TooLargeError(
            f"This map has {count} features and would take {Decimal(n_bytes) / 10**9:.3g} GB, which is too large to "
            "hold. Use fewer features or rows, or give the kernel itself to a machine."
        )


def input_names(estimator: Any, given: Any = None) -> list[str]:
    """The names of a fitted estimator's columns, by scikit-learn's rules."""
    known, count = getattr(estimator, "feature_names_in_", None), getattr(estimator, "n_features_in_", None)
    if given is None:
        return [f"x{column}" for column in range(count or 0)] if known is None else list(known)
    if known is not None and not np.array_equal(known, given):
        raise ValueError("input_features is not equal to feature_names_in_")
    if count not in (None, len(given)):
        raise ValueError(f"input_features should have length equal to number of features ({count}), got {len(given)}")
    return [str(name) for name in given]


class KernelFeatures(KeepsFloat32, TransformerMixin, BaseEstimator, ABC):
    """A transformer whose outputs have the kernel, or nearly the kernel, as their dot product."""

    kernel: Kernel | None
    kernel_: Kernel

    def fit(self, X: Any, y: Any = None) -> Self:
        """Settle the features. `y` is ignored."""
        kernel = self._default_kernel() if self.kernel is None else self.kernel
        if not isinstance(kernel, Kernel):
            raise refuse("kernel", kernel, "a kernel object, such as Gaussian(sigma=2), or None")
        if is_lazy(X):
            raise ValueError(f"Fit {type(self).__name__} on rows in memory. It can then transform a Dask collection.")
        for stale in ("kernel_", "feature_names_in_", "n_features_in_"):
            self.__dict__.pop(stale, None)
        X = validate_samples(self, X, numeric=kernel._numeric, reset=True, streamed=False)
        kernel = kernel._resolved(X)
        self._fit(kernel, X)
        self.kernel_ = kernel
        return self

    def transform(self, X: Any) -> Any:
        """The features of each sample; a lazy array for a Dask collection."""
        check_is_fitted(self, "kernel_")
        if is_lazy(X):
            return map_rows(self.transform, X, like_input(np.empty((0, len(self.get_feature_names_out()))), X))
        samples = validate_samples(self, X, numeric=self.kernel_._numeric, reset=False, streamed=False)
        return like_input(self._transform(samples), X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each feature."""
        check_is_fitted(self, "kernel_")
        return np.array(self._names(input_names(self, input_features)), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _default_kernel(self) -> Kernel: ...

    @abstractmethod
    def _fit(self, kernel: Kernel, X: Samples) -> None: ...

    @abstractmethod
    def _transform(self, X: Samples) -> Any: ...

    @abstractmethod
    def _names(self, columns: list[str]) -> list[str]: ...


def unscaled(kernel: Kernel) -> tuple[Kernel, float]:
    """The kernel inside any scaling and naming, and what its features are then multiplied by."""
    factor = 1.0
    while isinstance(kernel, Scaled | Named):
        factor *= kernel.amplitude**0.5 if isinstance(kernel, Scaled) else 1.0
        kernel = kernel.kernel
    return kernel, factor
