"""A kernel's continuous parameters as one vector, with exact gradients by it."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial

import numpy as np

from mercer.backends.choice import prepare
from mercer.backends.cpu.points import prepare as prepare_on_processor
from mercer.formula.expression import Node
from mercer.formula.gradients import as_vector
from mercer.gram.tiled import TiledGram, tiled
from mercer.kernels import Kernel
from mercer.samples import Samples


class Hyperparameters:
    """Works on a copy of the kernel. With `signed`, those that may be negative follow the positive ones."""

    def __init__(self, kernel: Kernel, signed: bool = False) -> None:
        self.kernel, self.signed = copy.deepcopy(kernel), signed
        self.entries = self.kernel._learnable() + (self.kernel._signed() if signed else [])
        self.values = [np.array(getattr(entry.owner, entry.name), np.float64) for entry in self.entries]
        self.edges = np.cumsum([0, *(value.size for value in self.values)])

    def move_to(self, point: np.ndarray) -> None:
        """Set the kernel's parameters from the start of `point`."""
        for entry, value, piece in zip(self.entries, self.values, np.split(point, self.edges[1:]), strict=False):
            setattr(entry.owner, entry.name, piece.reshape(value.shape).copy() if value.ndim else float(piece[0]))

    def bind(
        self, X: Samples, rewritten: Callable[[Node], Node] | None = None
    ) -> tuple[TiledGram, Callable[[np.ndarray], np.ndarray]]:
        """The Gram matrix, and a function from the upper triangle of a symmetric W to the vector Σ W ∘ ∂K/∂θ.

        `rewritten` may turn the kernel's formula into one that gives the same values faster.
        """
        formula, parameters = self.kernel._differentiable(self.signed)
        gram = tiled(prepare(rewritten(formula) if rewritten else formula, X), 0)
        return gram, partial(gram.gradient, parameters)

    def traced(self, X: Samples, most_single: float) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The same with the matrix held whole, for few rows on the processor. Gradients then take half the time.

        It is for a stationary kernel with exact derivatives, and in float32 if its variance is at `most_single`.
        """
        formula, parameters = self.kernel._differentiable(self.signed)
        points = prepare_on_processor(formula, X)
        matrix, backwards = points.traced(single=points.diagonal().max() <= most_single)
        return matrix, lambda weights: as_vector(backwards(weights), parameters)
