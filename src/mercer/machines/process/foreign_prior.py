"""The prior of one of scikit-learn's kernels that has no like in Mercer, such as a user's subclass.

It may compute anything, so it is used as scikit-learn uses it: `theta` sets its numbers, a call on one set of samples
gives their covariance, and `eval_gradient` the derivatives of that.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer.arrays import Array, host
from mercer.formula.derivatives import central_differences
from mercer.gram.base import check_finite
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.kernels.scikit_learn import Foreign, free_hyperparameters
from mercer.kernels.user.given import Precomputed
from mercer.machines.process.prior import EXTREMES, Bound, Length, Prior
from mercer.machines.process.stored_leaves import NOTHING_STORED, StoredLeaves
from mercer.samples import Samples

# What scikit-learn's own kernels, and so their subclasses, call these. The roles only choose where learning starts.
_ROLES = {"constant_value": "height", "noise_level": "noise", "periodicity": "period"}


class ForeignPrior(Prior):
    """The kernel's numbers are the exponentials of its `theta`."""

    def __init__(self, theirs: Any, noises: Sequence[float] = ()) -> None:
        self.spans = free_hyperparameters(theirs)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # a bound may be 0, or infinite
            numbers = np.clip(np.exp(theirs.theta), *EXTREMES)
            limits = np.fmin(np.fmax(np.exp(np.reshape(theirs.bounds, (-1, 2))), EXTREMES[0]), EXTREMES[1])
        roles = np.full(len(numbers), "", object)
        for path, span in self.spans.items():
            roles[span] = _ROLES.get(path.rpartition("__")[2], "")
        super().__init__(numbers, roles.tolist(), noises, clone(theirs))
        self.limits[:, : self.size] = limits.T
        self.numbers = numbers

    @property
    def kernel(self) -> Kernel:
        return Foreign(self.published())

    @property
    def noisy_kernel(self) -> Kernel:
        return Foreign(self.published(), noisy=True)

    def move_to(self, point: np.ndarray) -> None:
        super().move_to(point)
        if self.size:
            self.numbers = point[: self.size].copy()
            self.theirs = self.theirs.clone_with_theta(np.log(self.numbers))

    def bind(self, X: Samples, stored: StoredLeaves = NOTHING_STORED) -> Bound:
        gram = bind(Precomputed(), check_finite(self.theirs(X)), 0)
        return Bound(gram, np.zeros(gram.n), partial(_gradient, self.theirs, self.numbers, X))

    def lengths(self, X: Samples) -> Iterator[Length]:
        names = {each.name for each in self.theirs.hyperparameters}
        for path, span in self.spans.items():
            name = path.rpartition("__")[2]
            is_width = name == "length_scale" and path.removesuffix(name) + "periodicity" not in names
            if self.theirs.requires_vector_input and (is_width or name == "periodicity"):
                yield Length(span, X, is_period=not is_width)

    def published(self) -> Any:
        return clone(self.theirs)

    def theta(self) -> np.ndarray:
        return np.eye(len(self.start), self.size)


def _gradient(theirs: Any, numbers: np.ndarray, X: Samples, upper: Array) -> np.ndarray:
    """Σ W ∘ ∂K/∂θ for each of the kernel's numbers θ: by its own derivatives or, if it offers none, by differences."""
    if not len(numbers):
        return np.empty(0)
    weights = np.triu(host(upper))
    weights += np.triu(weights, 1).T
    with suppress(NotImplementedError, TypeError):
        found = theirs(X, eval_gradient=True)
        if isinstance(found, tuple) and np.shape(found[1]) == (*weights.shape, len(numbers)):
            return np.tensordot(weights, found[1]) / numbers  # its own are by the logarithms
    return central_differences(lambda moved: theirs.clone_with_theta(np.log(moved))(X), numbers, weights)
