"""The folds of svm-train's -v as they fall on Linux, so that scores can be compared with LIBSVM's row for row."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np


def folds(n: int, count: int, classes: np.ndarray | None) -> list[np.ndarray]:
    """The rows of each fold that has any. Given classes, numbered in LIBSVM's order, each is shared out evenly."""
    draws = islice(_additive_feedback(), 310, None)
    groups = [np.arange(n)]
    if classes is not None and count < n:
        groups = [np.flatnonzero(classes == number) for number in range(classes.max() + 1)]
    fold_of = np.empty(n, np.int64)
    for group in groups:
        rows, size = group.tolist(), len(group)
        for i in range(size):
            j = i + next(draws) % (size - i)
            rows[i], rows[j] = rows[j], rows[i]
        fold_of[rows] = np.repeat(np.arange(count), np.diff(np.arange(count + 1) * size // count))
    return [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]


def _additive_feedback() -> Iterator[int]:
    """After its first 310 values, the sequence of the GNU C library's rand() when nobody has seeded it."""
    state = deque((pow(16807, i, 2**31 - 1) for i in range(31)), maxlen=31)
    state.rotate(-3)
    while True:
        state.append((state[0] + state[-3]) % 2**32)
        yield state[-1] >> 1
