"""The scores that LIBSVM's tools report, summed a block of rows at a time."""

from __future__ import annotations

import numpy as np


class Scores:
    """Running sums over predictions and true values."""

    def __init__(self) -> None:
        self.n, self.right, self.squared_error = 0, 0, 0.0
        self.origin, self.sums, self.products = np.zeros((2, 1)), np.zeros(2), np.zeros((2, 2))

    def add(self, predicted: np.ndarray, true: np.ndarray) -> None:
        both = np.array([predicted, true], np.float64)
        if not self.n:  # so that a large offset does not cancel
            self.origin = both[:, :1].copy()
        both -= self.origin
        self.n += len(true)
        self.right += int(np.count_nonzero(predicted == true))
        self.squared_error += float(np.square(predicted - true).sum())
        self.sums += both.sum(axis=1)
        self.products += both @ both.T

    @property
    def squared_correlation(self) -> float:
        spread = self.products - np.outer(self.sums, self.sums) / self.n
        variances = spread[0, 0] * spread[1, 1]
        return spread[0, 1] ** 2 / variances if variances else np.nan
