"""The substring kernel that forgives substitutions."""

from __future__ import annotations

from decimal import Decimal
from itertools import combinations, product
from math import comb
from typing import Any

import numpy as np

from mercer.backends.cpu.tokens import Tokens, Vocabulary, code_points
from mercer.checks import check_number, refuse
from mercer.kernels.base import Kernel
from mercer.kernels.discrete.counts import tally
from mercer.kernels.discrete.strings import StringKernel, substrings
from mercer.samples import Samples, as_texts

_MOST_BYTES = 4 * 10**9  # fixed, so that a fit that works on one machine is not refused on the next
_BYTES_PER_COUNT, _BYTES_PER_NEIGHBOUR, _BYTES_PER_LETTER = 36, 64, 8
_LONGEST = 1000


class Mismatch(StringKernel):
    """`Spectrum`, where a substring also counts for every k-mer over the alphabet within m substitutions.

    Parameters
    ----------
    k : int, default=3
        The length of the substrings.
    m : int, default=1
        The most substitutions. The cost grows as (k × letters) ** m.
    alphabet : str, optional
        The letters. By default those of the training set.

    Examples
    --------
    >>> from mercer.kernels import Mismatch
    >>> Mismatch(k=3, m=1, alphabet="ACGT")(["GAT"], ["GAT", "GAC", "CCC"])
    array([[10.,  4.,  0.]])
    """

    def __init__(self, k: int = 3, m: int = 1, alphabet: str | None = None) -> None:
        self.k, self.m, self.alphabet = k, m, alphabet

    def _check(self) -> None:
        check_number("k", self.k, least=1, most=_LONGEST, whole=True)
        check_number("m", self.m, least=0, most=self.k, whole=True)
        if not isinstance(self.alphabet, str | None):
            raise refuse("alphabet", self.alphabet, "a string of letters such as 'ACGT', or None")

    def _settled(self, X: Samples) -> Kernel:
        resolved = super()._settled(X)
        if self.alphabet is None:
            resolved.set_params(alphabet="".join(sorted(set("".join(as_texts(X))))))
        return resolved

    def _counts(self, texts: list[str], known: Vocabulary | None) -> tuple[Any, Vocabulary]:
        exact, found = tally(*substrings(texts, self.k), None)
        alphabet = np.unique(code_points(self.alphabet or ""))
        self._check_size(np.diff(exact.indptr), len(found), len(alphabet))
        kmers = found.tokens.codes[found.tokens.starts[:, None] + np.arange(self.k)]
        neighbours, known = tally(*self._neighbours(kmers, alphabet), known)
        counts = exact[:, : len(found)] @ neighbours
        counts.sort_indices()
        return counts, known

    def _check_size(self, per_text: np.ndarray, n_kmers: int, n_letters: int) -> None:
        k, m = int(self.k), int(self.m)
        each = sum(comb(k, changes) * max(n_letters - 1, 1) ** changes for changes in range(m + 1))
        n_counts = sum(min(size * each, size + n_letters**k) for size in per_text.tolist())
        needed = n_counts * _BYTES_PER_COUNT + n_kmers * each * (_BYTES_PER_NEIGHBOUR + _BYTES_PER_LETTER * k)
        if needed > _MOST_BYTES:
            raise ValueError(
                f"Mismatch(k={k}, m={m}) is too large here: over {n_letters} letters each substring counts for "
                f"{Decimal(each):.3g} k-mers, which would take about {Decimal(needed) / 10**9:.3g} GB. "
                "Lower m or k, use a smaller alphabet, or use Spectrum."
            )

    def _neighbours(self, kmers: np.ndarray, alphabet: np.ndarray) -> tuple[Tokens, np.ndarray]:
        """For each k-mer, itself and the others that it counts for; and how many those are."""
        foreign = ~np.isin(kmers, alphabet)
        n_foreign = foreign.sum(axis=1)
        owners, variants = [np.arange(len(kmers))], [kmers]
        for changes in range(1, self.m + 1 if kmers.size and alphabet.size else 0):
            letters = np.array(list(product(alphabet, repeat=changes)))
            for places in map(list, combinations(range(self.k), changes)):
                possible = foreign[:, places].sum(axis=1) == n_foreign  # every foreign letter must be replaced
                owner, choice = np.nonzero((kmers[:, None, places] != letters).all(axis=2) & possible[:, None])
                variant = kmers[owner]
                variant[:, places] = letters[choice]
                owners.append(owner)
                variants.append(variant)
        owner = np.concatenate(owners)
        tokens = Tokens.of(np.concatenate(variants).ravel(), self.k * np.argsort(owner, kind="stable"), self.k)
        return tokens, np.bincount(owner, minlength=len(kmers))
