"""What every likelihood offers.

A machine fits *latent* values, one or more for each row. A likelihood judges them by a loss, gives that loss's gradient
and curvature for Newton's method, and says what they mean for the target. It holds a few numbers and no rows, and is
never changed: `fitted` and `calibrated` return new ones.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from mercer.saved import fields


class Validation(NamedTuple):
    """Some rows' targets and weights, and their latent predictions by fits that had not seen them."""

    y: np.ndarray
    weights: np.ndarray
    latent: np.ndarray
    """Rows × outputs."""


class Likelihood(ABC):
    """`targets` are as the method of that name gives them. Latent values may have a further first axis, for fits."""

    is_quadratic: ClassVar[bool] = False
    """Whether one Newton step reaches the least loss."""
    has_dispersion: ClassVar[bool] = True
    """Whether the size of the noise must be estimated. That of classes follows from their probabilities."""
    usual_spread: ClassVar[float] = np.inf
    """The standard deviation that an interacting part is expected to have, where the link gives that a meaning."""

    _saved = fields()

    @property
    @abstractmethod
    def name(self) -> str:
        """As a user names the loss."""

    @abstractmethod
    def targets(self, y: np.ndarray) -> np.ndarray:
        """Rows × outputs: y as the loss takes it, with a size near 1."""

    @abstractmethod
    def constant(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The latent values that suit all rows best, one for each output."""

    @abstractmethod
    def loss(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """Each row's negative log-likelihood at a dispersion of 1, less that of a perfect prediction."""

    @abstractmethod
    def gradient(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """Of each row's loss, by its latent values."""

    @abstractmethod
    def curvature(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """The second derivative by each latent value, or its expectation (Fisher's scoring)."""

    def longest_step(self, targets: np.ndarray, latent: np.ndarray) -> np.ndarray | float:
        """How far one row may ask a latent value to move. Where the curvature is tiny, a Newton step overshoots."""
        return np.inf

    def hessian(self, targets: np.ndarray, latent: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The function from a move of the latent values to the change of the gradient."""
        return partial(np.multiply, self.curvature(targets, latent))

    def dispersion(self, targets: np.ndarray, latent: np.ndarray, weights: np.ndarray) -> float:
        """What the loss must be divided by to weigh it against a prior. This is Pearson's estimate."""
        squares = self.gradient(targets, latent) ** 2 / self.curvature(targets, latent)
        return max(float(np.mean(weights @ squares)) / len(weights), 1e-12)

    def adapted(self, targets: np.ndarray, latent: np.ndarray) -> Self:
        """The likelihood whose loss suits the errors of these latent values."""
        return self

    def calibrated(self, rows: Validation) -> Self:
        """The likelihood whose `mean` has the right total on these unseen rows."""
        return self

    @abstractmethod
    def mean(self, latent: Any) -> Any:
        """What latent values predict for the target. They may be an ONNX graph's symbols."""
