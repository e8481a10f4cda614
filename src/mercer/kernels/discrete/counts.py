"""Kernels that are dot products of sparse counts, such as those of a text's words or of a graph's subtrees."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mercer.backends.cpu.tokens import Tokens, Vocabulary
from mercer.formula.expression import Node
from mercer.formula.leaves import Dot
from mercer.formula.views import Transform
from mercer.kernels.base import Kernel
from mercer.samples import Samples


class CountKernel(Kernel):
    """k(x, z) = ⟨counts(x), counts(z)⟩, with a column for each token."""

    is_psd = True
    _numeric = False
    _continuous = ()

    @abstractmethod
    def _read(self, X: Samples) -> Any:
        """The samples, checked and in the form that `_counts` takes."""

    @abstractmethod
    def _counts(self, samples: Any, known: Vocabulary | None) -> tuple[Any, Vocabulary]:
        """A row for each sample. Tokens that `known` lacks take further columns, as they count towards k(x, x)."""

    @abstractmethod
    def _feature_names(self, samples: Any, vocabulary: Vocabulary) -> list[str]:
        """A name for each token of the vocabulary that these samples gave."""

    def _formula(self) -> Node:
        return Dot().through((_Counts(self),))


@dataclass(frozen=True)
class _Counts(Transform):
    kernel: CountKernel
    widens = True

    def __call__(self, X: Samples, known: Any = None) -> tuple[Samples, Vocabulary]:
        return self.kernel._counts(self.kernel._read(X), known)


def tally(
    tokens: Tokens, sizes: np.ndarray, known: Vocabulary | None, weights: np.ndarray | None = None
) -> tuple[Any, Vocabulary]:
    """Count tokens that come row by row, `sizes[row]` of them for each."""
    if known is None:
        known, numbers = Vocabulary.of(tokens)
        width = len(known)
    else:
        numbers, width = known.numbers(tokens)
    arrays = np.ones(len(numbers)) if weights is None else weights, numbers, np.append(0, np.cumsum(sizes))
    counts = sparse.csr_array(arrays, shape=(len(sizes), max(width, 1)))
    counts.sum_duplicates()
    return counts, known
