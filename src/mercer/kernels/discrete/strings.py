"""Kernels on text and sequences: dot products of counts."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np

from mercer.backends.cpu.tokens import Tokens, Vocabulary, code_points
from mercer.checks import check_flag, check_number
from mercer.kernels.discrete.counts import CountKernel, tally
from mercer.samples import Samples, as_texts

LONGEST = 2**31 - 1
_ASCII_WORD = np.array([chr(code).isalnum() for code in range(128)])
_COMPLEMENTS = str.maketrans("ACGTRYKMBVDHacgtrykmbvdh", "TGCAYRMKVBHDtgcayrmkvbhd")  # IUPAC's; S, W and N stay


class StringKernel(CountKernel):
    """A count kernel whose tokens are pieces of text."""

    def _read(self, X: Samples) -> list[str]:
        return as_texts(X)

    def _feature_names(self, texts: list[str], vocabulary: Vocabulary) -> list[str]:
        return vocabulary.tokens.texts()


def _lengths(texts: list[str]) -> np.ndarray:
    return np.fromiter(map(len, texts), np.int64, len(texts))


def _ranges(firsts: np.ndarray | int, sizes: np.ndarray) -> np.ndarray:
    """The ranges that start at `firsts`, one after another."""
    return np.arange(sizes.sum()) + np.repeat(firsts - (np.cumsum(sizes) - sizes), sizes)


def substrings(texts: list[str], k: int) -> tuple[Tokens, np.ndarray]:
    """All overlapping substrings of k characters, and how many each text has."""
    lengths = _lengths(texts)
    sizes = np.maximum(lengths - k + 1, 0)
    return Tokens.of(code_points("".join(texts)), _ranges(np.cumsum(lengths) - lengths, sizes), k), sizes


class BagOfWords(StringKernel):
    """The number of distinct words that two texts have in common.

    A word is a case-folded run of Unicode letters, marks and digits.

    Parameters
    ----------
    binary : bool, default=True
        False gives the dot product of the word counts.

    Examples
    --------
    >>> from mercer.kernels import BagOfWords
    >>> BagOfWords()(["Win a free prize"], ["free entry, win now", "Lunch?"])
    array([[2., 0.]])
    """

    def __init__(self, binary: bool = True) -> None:
        self.binary = binary

    def _check(self) -> None:
        check_flag("binary", self.binary)

    def _counts(self, texts: list[str], known: Vocabulary | None) -> tuple[Any, Vocabulary]:
        texts = [unicodedata.normalize("NFC", text.casefold()) for text in texts]
        codes = code_points(" ".join(texts))
        in_word = _ASCII_WORD[np.minimum(codes, 127)]
        others, positions = np.unique(codes[codes > 127], return_inverse=True)
        in_word[codes > 127] = np.array([unicodedata.category(chr(code))[0] in "LMN" for code in others])[positions]
        starts, stops = np.flatnonzero(np.diff(in_word, prepend=False, append=False)).reshape(-1, 2).T
        sizes = np.diff(np.searchsorted(starts, np.cumsum(_lengths(texts) + 1)), prepend=0)
        counts, known = tally(Tokens.of(codes, starts, stops - starts), sizes, known)
        if self.binary:
            counts.data[:] = 1
        return counts, known


class Spectrum(StringKernel):
    """The dot product of the counts of overlapping substrings of exactly k characters. Case is kept.

    Parameters
    ----------
    k : int, default=3
        The length of the substrings.
    reverse_complement : bool, default=False
        Count a DNA k-mer and its reverse complement as one.

    Examples
    --------
    >>> from mercer.kernels import Spectrum
    >>> Spectrum(k=2)(["GATTA"], ["TATA", "CCC"])
    array([[3., 0.]])
    """

    def __init__(self, k: int = 3, reverse_complement: bool = False) -> None:
        self.k, self.reverse_complement = k, reverse_complement

    def _check(self) -> None:
        check_number("k", self.k, least=1, most=LONGEST, whole=True)
        check_flag("reverse_complement", self.reverse_complement)

    def _counts(self, texts: list[str], known: Vocabulary | None) -> tuple[Any, Vocabulary]:
        tokens, sizes = substrings(texts, self.k)
        return tally(self._strand_blind(tokens, "".join(texts)) if self.reverse_complement else tokens, sizes, known)

    def _strand_blind(self, tokens: Tokens, text: str) -> Tokens:
        """Each k-mer or its reverse complement, whichever comes first in the alphabet."""
        if "U" in text or "u" in text:
            raise ValueError("reverse_complement=True is for DNA, but a sequence holds U. For RNA, replace U by T.")
        codes = code_points(text + text.translate(_COMPLEMENTS)[::-1])
        starts, mirrored = tokens.starts, len(codes) - self.k - tokens.starts
        tied, offset = np.arange(len(starts)), 0
        while len(tied) and offset < self.k:
            ours, theirs = codes[starts[tied] + offset], codes[mirrored[tied] + offset]
            flipped = tied[theirs < ours]
            starts[flipped] = mirrored[flipped]
            tied, offset = tied[theirs == ours], offset + 1
        return Tokens.of(codes, starts, self.k)


class WeightedDegree(StringKernel):
    """Σ_k 2 (d − k + 1) / d (d + 1) × the number of positions whose k-mers match, for k = 1 … d = degree.

    Sequences are aligned at their first letter, and may differ in length.

    Parameters
    ----------
    degree : int, default=3
        The length of the longest substrings that are compared.

    Examples
    --------
    >>> from mercer.kernels import WeightedDegree
    >>> WeightedDegree(degree=1)(["GATTA"], ["GATCA", "ATTAG"]).round(3)
    array([[4., 1.]])
    """

    def __init__(self, degree: int = 3) -> None:
        self.degree = degree

    def _check(self) -> None:
        check_number("degree", self.degree, least=1, most=LONGEST, whole=True)

    def _counts(self, texts: list[str], known: Vocabulary | None) -> tuple[Any, Vocabulary]:
        degree, lengths = int(self.degree), _lengths(texts)
        positions = _ranges(0, lengths)
        at_letter = np.minimum(np.repeat(lengths, lengths) - positions, degree)  # how many k-mers start there
        starts, k = np.repeat(np.arange(len(positions)), at_letter), _ranges(1, at_letter)
        tokens = Tokens.of(code_points("".join(texts)), starts, k, positions[starts])
        sizes = np.diff(np.searchsorted(starts, np.cumsum(lengths)), prepend=0)
        return tally(tokens, sizes, known, np.sqrt((degree + 1 - k) * (2 / degree / (degree + 1))))

    def _feature_names(self, texts: list[str], vocabulary: Vocabulary) -> list[str]:
        return [f"{text}@{tag}" for text, tag in zip(vocabulary.tokens.texts(), vocabulary.tokens.tags, strict=True)]
