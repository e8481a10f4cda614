"""Pieces of text, and their numbering. All of it is arrays of code points: no Python string is made for a piece."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mercer.runtime.compiled import loop

_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which spreads similar keys evenly


class Tokens(NamedTuple):
    """Token i is codes[starts[i] : starts[i] + lengths[i]]. Two are the same if their letters and tags are."""

    codes: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    tags: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, starts: np.ndarray, lengths: np.ndarray | int, tags: np.ndarray | int = 0) -> Tokens:
        lengths, tags = (np.full(len(starts), values, np.int32) for values in (lengths, tags))
        return cls(np.require(codes, np.uint32, ["C", "W"]), np.ascontiguousarray(starts, np.int64), lengths, tags)

    def take(self, chosen: np.ndarray) -> Tokens:
        return Tokens(self.codes, self.starts[chosen], self.lengths[chosen], self.tags[chosen])

    def texts(self) -> list[str]:
        text = self.codes.tobytes().decode("utf-32-le", "surrogatepass")
        return [text[start : start + size] for start, size in zip(self.starts, self.lengths.tolist(), strict=True)]


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


@dataclass(frozen=True)
class Vocabulary:
    """Distinct tokens, in a hash table. Looking up costs nothing for its size and never changes it."""

    tokens: Tokens
    slots: np.ndarray
    """A token's number, or −1."""

    def __len__(self) -> int:
        return len(self.tokens.starts)

    @classmethod
    def of(cls, tokens: Tokens) -> tuple[Vocabulary, np.ndarray]:
        """The vocabulary, in order of first appearance, and the number of each token."""
        numbers, firsts = np.empty((2, len(tokens.starts)), np.int64)
        slots = np.full(1 << (3 * len(numbers) // 2 + 1).bit_length(), -1, np.int32)
        size = _look_up(*tokens, *tokens, slots, firsts, True, numbers)
        return cls(tokens.take(firsts[:size]), slots), numbers

    def numbers(self, tokens: Tokens) -> tuple[np.ndarray, int]:
        """The number of each token, and how many are in use. Unseen ones get further numbers, for this call only."""
        numbers = np.empty(len(tokens.starts), np.int64)
        _look_up(*tokens, *self.tokens, self.slots, numbers[:0], False, numbers)
        unseen = np.flatnonzero(numbers < 0)
        further, further_numbers = Vocabulary.of(tokens.take(unseen))
        numbers[unseen] = len(self) + further_numbers
        return numbers, len(self) + len(further)


@loop
def _look_up(
    codes: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    tags: np.ndarray,
    known_codes: np.ndarray,
    known_starts: np.ndarray,
    known_lengths: np.ndarray,
    known_tags: np.ndarray,
    slots: np.ndarray,
    firsts: np.ndarray,
    insert: bool,
    numbers: np.ndarray,
) -> int:
    """Number the tokens by linear probing. While inserting, `firsts` says which token stands for each number."""
    mask, size = len(slots) - 1, 0
    for i in range(len(starts)):
        start, length = starts[i], lengths[i]
        key = np.uint64(tags[i]) * _MIX
        for k in range(length):
            key = (key ^ (key >> np.uint64(29)) ^ np.uint64(codes[start + k])) * _MIX + np.uint64(1)
        slot = np.int64(key >> np.uint64(32)) & mask
        while slots[slot] >= 0:
            known = firsts[slots[slot]] if insert else slots[slot]
            if known_lengths[known] == length and known_tags[known] == tags[i]:
                k, other = 0, known_starts[known]
                while k < length and codes[start + k] == known_codes[other + k]:
                    k += 1
                if k == length:
                    break
            slot = (slot + 1) & mask
        if insert and slots[slot] < 0:
            slots[slot], firsts[size] = size, i
            size += 1
        numbers[i] = slots[slot]
    return size
