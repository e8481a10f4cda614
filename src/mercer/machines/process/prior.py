"""A process's kernel and noises as one vector of positive numbers, with its limits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mercer.arrays import Array
from mercer.backends.cpu.points import diagonal_of
from mercer.checks import refuse
from mercer.gram.base import Gram
from mercer.kernels import Kernel
from mercer.machines.process.stored_leaves import NOTHING_STORED, StoredLeaves
from mercer.samples import Samples

EXTREMES = 1e-100, 1e100
"""No limit lies beyond these, so that every logarithm is finite."""
_RANGE = 1e5  # by default a parameter stays within this factor of its starts
_LEAST_NOISE = 1e-10  # of the targets' variance


class Bound(NamedTuple):
    """A prior on some rows."""

    gram: Gram
    white: np.ndarray
    """What a `WhiteKernel` adds to the diagonal, beyond that of `gram`."""
    gradient: Callable[[Array], np.ndarray]
    """From the upper triangle of a symmetric W to Σ W ∘ ∂covariance/∂θ, for the kernel's numbers θ."""


class Length(NamedTuple):
    """A width or a period, which is measured in the units of some columns."""

    span: slice
    rows: Samples
    """The samples as its part of the kernel sees them."""
    is_period: bool


class Prior(ABC):
    """The vector has the kernel's numbers, and then the noises. `theirs` is scikit-learn's kernel, if given.

    `roles` has "height", "noise", "period" or "" for each of the kernel's numbers.
    """

    def __init__(self, numbers: np.ndarray, roles: Sequence[str], noises: Sequence[float], theirs: Any) -> None:
        self.size, self.noises, self.theirs = len(numbers), np.array(noises, np.float64), theirs
        self.start = np.append(numbers, self.noises)
        all_roles = np.array([*roles, *["noise"] * len(self.noises)], str)
        self.is_height, self.is_noise, self.is_period = (all_roles == role for role in ("height", "noise", "period"))
        self.limits = np.full((2, len(self.start)), np.nan)
        """NaN where the user has set none."""
        self.limits[:, self.start == 0] = 0
        self.paths = {"noise": slice(self.size, None)} if len(self.noises) else {}
        """What a process's `bounds` may name."""

    @property
    @abstractmethod
    def kernel(self) -> Kernel:
        """The covariance between two sets of samples, at the current point."""

    @property
    @abstractmethod
    def noisy_kernel(self) -> Kernel | None:
        """One whose diagonal includes the `WhiteKernel`s, if there may be any."""

    def move_to(self, point: np.ndarray) -> None:
        self.noises = point[self.size :].copy()

    @abstractmethod
    def bind(self, X: Samples, stored: StoredLeaves = NOTHING_STORED) -> Bound:
        """The covariance of X at the current point."""

    @abstractmethod
    def lengths(self, X: Samples) -> Iterator[Length]:
        """The kernel's widths and periods on numeric columns."""

    @abstractmethod
    def published(self) -> Any:
        """The kernel at the current point, of the kind that was given."""

    @abstractmethod
    def theta(self) -> np.ndarray:
        """The matrix that takes a theta to the logarithms of the numbers that it sets."""

    def store_leaves(self, X: Samples, cache_size: float | None) -> StoredLeaves:
        """Compute once the dear parts of the kernel that learning leaves as they are."""
        return NOTHING_STORED

    @property
    def is_free(self) -> np.ndarray:
        """A mask of the numbers that are learned."""
        return self.limits[0] != self.limits[1]

    def white(self, X: Samples) -> np.ndarray:
        """What the `WhiteKernel`s add to each row's variance."""
        if (noisy := self.noisy_kernel) is None:
            return np.zeros(X.shape[0])
        return diagonal_of(noisy._formula(), X) - diagonal_of(self.kernel._formula(), X)

    def restrict(self, bounds: Mapping[str, Any]) -> None:
        """Set limits, by the paths of `set_params`."""
        if unknown := set(bounds) - set(self.paths):
            advice = " scikit-learn's kernels have bounds of their own." * bool(self.theirs)
            known = f"the parameters that can be learned are {list(self.paths)}"
            raise ValueError(f"bounds names {sorted(unknown)}, but {known}.{advice}")
        for path, given in bounds.items():
            if given is not None:
                self.limits[:, self.paths[path]] = _given_limits(path, given, self.start[self.paths[path]])

    def box(self, starts: Sequence[np.ndarray], variance: float) -> np.ndarray:
        """The lower and the upper limit of every number. They are equal for one that is fixed."""
        least, most = np.min(starts, axis=0), np.max(starts, axis=0)
        low = np.where(self.is_noise, np.minimum(least, _LEAST_NOISE * variance), least / _RANGE)
        high = _RANGE * np.maximum(most, self.is_noise * variance)
        return np.where(np.isnan(self.limits), [low, high], self.limits)


def _given_limits(path: str, given: Any, start: np.ndarray) -> np.ndarray:
    if isinstance(given, str) and given == "fixed":
        return np.array([start, start])
    try:
        low, high = (np.broadcast_to(np.asarray(limit, np.float64), start.shape) for limit in given)
        if ((low >= 0) & (low <= high) & (high > 0)).all():
            return np.clip([low, high], *EXTREMES)
    except (TypeError, ValueError):
        pass
    raise refuse(f"bounds[{path!r}]", given, '"fixed" or a pair (low, high) with 0 <= low <= high')
