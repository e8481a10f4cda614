"""An SVM as other libraries hold it: support vectors, dual coefficients and intercepts. To and from a machine."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mercer.gram.expansion import Expansion
from mercer.machines.named_kernels import resolve_kernel
from mercer.machines.svm.pairs import slot
from mercer.samples import Samples, as_dense, take


@dataclass(frozen=True)
class SvmParts:
    """Signs are LIBSVM's: a pair's value is positive for its earlier class, also when there are only two."""

    vectors: Samples
    """Grouped by class. For a precomputed kernel, the numbers of training rows."""
    dual_coef: np.ndarray
    intercepts: np.ndarray
    classes: np.ndarray | None = None
    counts: np.ndarray | None = None
    """Support vectors in each class."""
    sigmoids: np.ndarray | None = None
    """2 × pairs: A and B in P(earlier class) = 1 / (1 + exp(A f + B))."""

    @classmethod
    def of(cls, model: Any) -> SvmParts:
        """From the public attributes of a fitted SVM, Mercer's or scikit-learn's."""
        vectors = model.support_.astype(np.int64) if model.kernel == "precomputed" else model.support_vectors_
        parts = cls(vectors, np.array(as_dense(model.dual_coef_), np.float64), np.array(model.intercept_, np.float64))
        if not hasattr(model, "classes_"):
            return parts
        has_sigmoids = model.probability not in (False, "deprecated") and np.size(getattr(model, "probA_", ()))
        sigmoids = np.array([model.probA_, model.probB_]) if has_sigmoids else None
        return replace(parts, classes=model.classes_, counts=model.n_support_, sigmoids=sigmoids)._turned_if_binary()

    def _turned_if_binary(self) -> SvmParts:
        """Between LIBSVM's signs and scikit-learn's."""
        if self.classes is None or len(self.classes) > 2:
            return self
        return replace(self, dual_coef=-self.dual_coef, intercepts=-self.intercepts)

    def reordered(self, order: np.ndarray) -> SvmParts:
        """The same classifier, with its classes in the order ``classes[order]``."""
        assert self.classes is not None and self.counts is not None
        k, starts = len(order), np.cumsum(self.counts) - self.counts
        rows = np.concatenate([starts[old] + np.arange(self.counts[old]) for old in order])
        own, slots = np.repeat(np.arange(k), self.counts[order]), np.arange(k - 1)[:, None]
        other = slots + (slots >= own)
        turned = (order[own] < order[other]) != (own < other)
        dual_coef = np.where(turned, -1, 1) * self.dual_coef[slot(order[own], order[other]), rows]
        first, second = order[np.array(np.triu_indices(k, 1))]
        pairs, signs = _pair_numbers(first, second, k), np.where(first < second, 1, -1)
        sigmoids = self.sigmoids
        if sigmoids is not None:
            sigmoids = np.array([sigmoids[0, pairs], signs * sigmoids[1, pairs]])
        intercepts = signs * self.intercepts[pairs]
        return SvmParts(
            take(self.vectors, rows), dual_coef, intercepts, self.classes[order], self.counts[order], sigmoids
        )

    def functions(self) -> Any:
        """Decision functions × support vectors."""
        if self.counts is None or len(self.counts) == 2:
            return self.dual_coef.copy()
        slots, columns = self.dual_coef.nonzero()
        own = np.repeat(np.arange(len(self.counts)), self.counts)[columns]
        pairs = _pair_numbers(own, slots + (slots >= own), len(self.counts))
        shape = len(self.intercepts), self.dual_coef.shape[1]
        return sparse.csr_array((self.dual_coef[slots, columns], (pairs, columns)), shape)

    def install(self, model: Any, n_features: int, tol: float) -> Any:
        """Make a new machine, whose `gamma` is a number, into the fitted one. `tol` is that of its predictions."""
        parts = self._turned_if_binary()
        model._check_parameters()
        model.n_features_in_ = n_features
        empty = np.empty((0, n_features))
        kernel = resolve_kernel(model.kernel, model.gamma, model.degree, model.coef0, empty, np.empty(0))
        model.kernel_ = model._kernel = kernel
        model._expansion = Expansion(kernel, parts.vectors, parts.functions(), parts.intercepts.copy(), tol)
        model.dual_coef_, model.intercept_ = parts.dual_coef, parts.intercepts
        model.support_vectors_ = np.empty((0, 0)) if model._precomputed else parts.vectors
        model.n_support_ = np.array([parts.dual_coef.shape[1]] if parts.counts is None else parts.counts, np.int32)
        if model._precomputed:
            model.support_ = parts.vectors.astype(np.int32)
        if parts.classes is not None:
            model.classes_, model.probability = parts.classes, parts.sigmoids is not None
            model.probA_, model.probB_ = np.empty((2, 0)) if parts.sigmoids is None else parts.sigmoids.copy()
        if hasattr(model, "score_samples"):
            model.offset_ = -parts.intercepts
        return model


def _pair_numbers(one: np.ndarray, other: np.ndarray, k: int) -> np.ndarray:
    """Where each pair of classes stands in (0, 1), (0, 2), …"""
    first, second = np.minimum(one, other), np.maximum(one, other)
    return first * (2 * k - first - 1) // 2 + second - first - 1
