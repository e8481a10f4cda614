"""The lines that LIBSVM's tools print, to the letter, as scripts read them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from mercer.libsvm.summary import summarise
from mercer.libsvm.training import Training


def of_training(training: Training, model: Any, extras: dict[str, Any]) -> Iterator[str]:
    if "probA" in extras:
        yield of_laplace(extras["probA"][0])
    for problem in summarise(training, model):
        yield f"optimization finished, #iter = {problem.steps}"
        yield from (f"{name} = {value:f}" for name, value in problem.equivalent.items())
        yield f"obj = {problem.objective:f}, rho = {problem.rho:f}"
        yield f"nSV = {problem.n_support}, nBSV = {problem.n_bounded}"
    if training.labels is not None:
        yield f"Total nSV = {len(model.support_)}"


def of_laplace(scale: float) -> str:
    return (
        "Prob. model for test data: target value = predicted value + z,\n"
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={scale:g}"
    )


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

    def _regression(self) -> list[str]:
        spread = self.products - np.outer(self.sums, self.sums) / self.n
        variances = spread[0, 0] * spread[1, 1]
        return [
            f"Mean squared error = {self.squared_error / self.n:g}",
            f"Squared correlation coefficient = {spread[0, 1] ** 2 / variances if variances else np.nan:g}",
        ]

    def _accuracy(self) -> str:
        return f"Accuracy = {100 * self.right / self.n:g}%"

    def of_cross_validation(self, regression: bool) -> str:
        lines = self._regression() if regression else [self._accuracy()]
        return "\n".join(f"Cross Validation {line}" for line in lines)

    def of_prediction(self, regression: bool) -> str:
        if regression:
            return "\n".join(f"{line} (regression)" for line in self._regression())
        return f"{self._accuracy()} ({self.right}/{self.n}) (classification)"
