"""The finite feature map of a kernel, built up as the kernel is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import product
from math import prod, sqrt
from typing import Any

import numpy as np
from scipy import sparse

from mercer.features.base import NAME_BYTES, require_room
from mercer.features.monomials import Monomials
from mercer.formula.leaves import leaves
from mercer.formula.views import View, seen
from mercer.kernels import Constant, Cosine, FeatureMap, Kernel, Linear, Polynomial
from mercer.kernels.algebra.columns import OnColumns
from mercer.kernels.algebra.composites import Composite, Product, Sum
from mercer.kernels.algebra.normalized import Normalized, inverse_lengths
from mercer.kernels.algebra.wrappers import Named, Power, Scaled
from mercer.kernels.discrete.counts import CountKernel
from mercer.kernels.vector.centred import CentredLinear
from mercer.samples import Samples, as_numbers, take


class ExactMap(ABC):
    size: int

    @abstractmethod
    def __call__(self, X: Samples) -> Any:
        """A dense or sparse matrix with a row for each sample. It may be X itself."""

    @abstractmethod
    def names(self, columns: list[str]) -> list[str]:
        """The features' names, given those of the input's columns."""


def exact_map(kernel: Kernel, X: Samples) -> ExactMap:
    """The map of a resolved kernel, with the width or the vocabulary of X."""
    kind = type(kernel)
    match kernel:
        case Named():
            return exact_map(kernel.kernel, X)
        case Scaled() | Normalized():
            return _Rescaled(kernel, exact_map(kernel.kernel, X))
        case OnColumns():
            return _OnColumns(kernel, X)
        case Sum():
            return _Joined(kernel, X)
        case Product():
            return _Crossed(kernel, X)
        case CountKernel():
            return _Counts(kernel, X)
        case FeatureMap():
            return _Given(kernel, X)
        case Constant():
            return _Powers(None, 0, factor=kernel.value)
        case Power() if kernel.exponent % 1 == 0:
            return _Powers(exact_map(kernel.kernel, X), kernel.exponent)
        case Polynomial() if kind is Polynomial and kernel.is_psd:
            return _Powers(_Columns((), X), kernel.degree, kernel.gamma, kernel.coef0)
        case _ if kind in (Linear, CentredLinear, Cosine):
            return _Columns(next(leaves(kernel._formula())).view, X)
    raise ValueError(
        f"{kernel!r} has no exact feature map of finite size. Those that do are Linear, Cosine, Constant, FeatureMap, "
        "Polynomial with a whole degree and coef0 of at least 0, "
        "the string and graph kernels, and their combinations."
    )


class _Columns(ExactMap):
    def __init__(self, view: View, X: Samples) -> None:
        self.size, self.view = as_numbers(take(X, slice(1))).shape[1], view

    def __call__(self, X: Samples) -> Any:
        return as_numbers(seen(self.view, X)[0])

    def names(self, columns: list[str]) -> list[str]:
        return columns


class _Powers(ExactMap):
    """factor · (gamma · k + coef0) ** degree, for the kernel k of the inner map."""

    def __init__(
        self, inner: ExactMap | None, degree: float, gamma: float = 1.0, coef0: float = 0.0, factor: float = 1.0
    ) -> None:
        self.inner, self.slope, self.scale = inner, sqrt(gamma), sqrt(factor)
        self.monomials = Monomials(inner.size if inner else 0, int(degree), sqrt(coef0), multinomial=True)
        self.size = self.monomials.size

    def __call__(self, X: Samples) -> Any:
        return self.monomials(self.slope * self.inner(X) if self.inner else np.empty((X.shape[0], 0)), self.scale)

    def names(self, columns: list[str]) -> list[str]:
        return self.monomials.names(self.inner.names(columns) if self.inner else [])


class _Counts(ExactMap):
    """Tokens in alphabetical order. Unseen ones are left out: they add nothing to a product with a training row."""

    def __init__(self, kernel: CountKernel, X: Samples) -> None:
        samples = kernel._read(X)
        self.kernel, self.vocabulary = kernel, kernel._counts(samples, None)[1]
        self.size = len(self.vocabulary)
        names = np.array(kernel._feature_names(samples, self.vocabulary), dtype=object)
        self.order = np.argsort(names)
        self._names = names[self.order].tolist()

    def __call__(self, X: Samples) -> Any:
        counts = self.kernel._counts(self.kernel._read(X), self.vocabulary)[0][:, self.order]
        counts.sort_indices()
        return counts

    def names(self, columns: list[str]) -> list[str]:
        return self._names


class _Given(ExactMap):
    def __init__(self, kernel: FeatureMap, X: Samples) -> None:
        self.kernel, self.size = kernel, kernel._features(X).shape[1]

    def __call__(self, X: Samples) -> Any:
        return self.kernel._features(X)

    def names(self, columns: list[str]) -> list[str]:
        return [f"phi{feature}" for feature in range(self.size)]


class _Rescaled(ExactMap):
    def __init__(self, kernel: Scaled | Normalized, inner: ExactMap) -> None:
        self.kernel, self.inner, self.size = kernel, inner, inner.size

    def __call__(self, X: Samples) -> Any:
        if isinstance(self.kernel, Scaled):
            return sqrt(self.kernel.amplitude) * self.inner(X)
        return sparse.diags_array(inverse_lengths(self.kernel.kernel.diag(X))) @ self.inner(X)  # with unseen tokens

    def names(self, columns: list[str]) -> list[str]:
        return self.inner.names(columns)


class _OnColumns(ExactMap):
    def __init__(self, kernel: OnColumns, X: Samples) -> None:
        self.kernel, self.positions = kernel, kernel._selection.positions(X)
        self.inner = exact_map(kernel.kernel, kernel._selection(X)[0])
        self.size = self.inner.size

    def __call__(self, X: Samples) -> Any:
        return self.inner(self.kernel._selection(X)[0])

    def names(self, columns: list[str]) -> list[str]:
        return self.inner.names([columns[position] for position in self.positions])


class _Joined(ExactMap):
    """A sum's parts side by side, named as `ColumnTransformer` would."""

    def __init__(self, kernel: Composite, X: Samples) -> None:
        self.parts = {label: exact_map(part, X) for label, part in kernel._named_parts().items()}
        self.size = sum(part.size for part in self.parts.values())

    def __call__(self, X: Samples) -> Any:
        blocks = [part(X) for part in self.parts.values()]
        if any(map(sparse.issparse, blocks)):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack(blocks)

    def names(self, columns: list[str]) -> list[str]:
        return [f"{label}__{name}" for label, part in self.parts.items() for name in part.names(columns)]


class _Crossed(ExactMap):
    """Every product of one feature from each part."""

    def __init__(self, kernel: Composite, X: Samples) -> None:
        self.parts = [exact_map(part, X) for part in kernel.parts]
        self.size = prod(part.size for part in self.parts)
        require_room(self.size, self.size * NAME_BYTES)

    def __call__(self, X: Samples) -> Any:
        total = self.parts[0](X)
        for part in self.parts[1:]:
            total = self._cross(total, part(X))
        return total

    def _cross(self, left: Any, right: Any) -> Any:
        n, width = left.shape[0], left.shape[1] * right.shape[1]
        if not (sparse.issparse(left) or sparse.issparse(right)):
            require_room(self.size, 8 * n * width)
            return (left[:, :, None] * right[:, None]).reshape(n, width)
        left, right = sparse.coo_array(left), sparse.csr_array(right)
        require_room(self.size, 32 * int(np.diff(right.indptr)[left.row].sum()))
        pairs = right[left.row].tocoo()  # a copy of the right row for each entry on the left
        columns = left.col[pairs.row].astype(np.int64) * right.shape[1] + pairs.col
        return sparse.csr_array((left.data[pairs.row] * pairs.data, (left.row[pairs.row], columns)), (n, width))

    def names(self, columns: list[str]) -> list[str]:
        return [" * ".join(names) for names in product(*(part.names(columns) for part in self.parts))]
