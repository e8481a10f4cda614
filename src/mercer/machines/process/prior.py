"""A process's kernel and noises as one vector of positive numbers, with its limits."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from mercer.arrays import Array, host
from mercer.backends.cpu.points import prepare
from mercer.checks import refuse
from mercer.gram.base import Gram
from mercer.kernels import Kernel, scikit_learn
from mercer.machines.hyperparameters import Hyperparameters
from mercer.samples import Samples

_RANGE = 1e5  # by default a parameter stays within this factor of its starts
_LEAST_NOISE = 1e-10  # of the targets' variance
_HEIGHTS = ("amplitude", "value")


class Bound(NamedTuple):
    """A prior on some rows."""

    gram: Gram
    white: np.ndarray
    """What a `WhiteKernel` adds to the diagonal."""
    gradient: Callable[[Array], np.ndarray]
    """From the upper triangle of a symmetric W to Σ W ∘ ∂covariance/∂θ, for the kernel's numbers θ."""


class Prior:
    """The vector has the kernel's numbers, and then the noises. `theirs` is scikit-learn's kernel, if given."""

    def __init__(self, kernel: Kernel, noises: Sequence[float] = (), theirs: Any = None) -> None:
        self.full = Hyperparameters(kernel)
        whites = list(map(id, scikit_learn.white_parts(self.full.kernel)))
        self.clean = Hyperparameters(scikit_learn.without_white(kernel)) if whites else self.full
        self.size, self.noises = int(self.full.edges[-1]), np.array(noises, np.float64)
        self.start = np.hstack([*(value.ravel() for value in self.full.values), self.noises])
        self.spans = [slice(*pair) for pair in zip(self.full.edges, self.full.edges[1:], strict=False)]
        self.is_white = self._marked(lambda entry: id(entry.owner) in whites)[: self.size]
        self.is_noise = np.append(self.is_white, np.ones(len(self.noises), bool))
        self.is_height = self._marked(lambda entry: entry.name in _HEIGHTS) & ~self.is_noise
        self.is_period = self._marked(lambda entry: entry.name == "period")
        self.limits = np.full((2, len(self.start)), np.nan)
        """NaN where the user has set none."""
        self.limits[:, self.start == 0] = 0
        self.theirs = theirs if theirs is None else _unshared(theirs)
        self.links = [] if theirs is None else scikit_learn.links(self.theirs, self.full.kernel)
        for link in self.links:
            if (span := self._span_of(link)) and link.hyperparameter.fixed:
                self.limits[:, span] = self.start[span]
            elif span:
                self.limits[:, span] = np.clip(link.hyperparameter.bounds.T.astype(float) ** link.power, 1e-100, 1e100)

    def _marked(self, test: Callable[[Any], bool]) -> np.ndarray:
        marks = np.repeat(np.array([test(entry) for entry in self.full.entries], bool), np.diff(self.full.edges))
        return np.append(marks, np.zeros(len(self.noises), bool))

    def _span_of(self, link: scikit_learn.Link) -> slice | None:
        pairs = zip(self.full.entries, self.spans, strict=True)
        return next((span for entry, span in pairs if entry.owner is link.owner and entry.name == link.name), None)

    @property
    def kernel(self) -> Kernel:
        return self.clean.kernel

    @property
    def noisy_kernel(self) -> Kernel | None:
        """One whose diagonal includes the `WhiteKernel`s, if there are any."""
        return None if self.clean is self.full else self.full.kernel

    def move_to(self, point: np.ndarray) -> None:
        self.full.move_to(point)
        self.clean.move_to(point[: self.size][~self.is_white])
        self.noises = point[self.size :].copy()

    def bind(self, X: Samples) -> Bound:
        gram, of_kernel = self.clean.bind(X)
        if self.clean is self.full:
            return Bound(gram, np.zeros(gram.n), of_kernel)

        def gradient(upper: Array) -> np.ndarray:
            weights = host(upper.diagonal())
            found = _diagonal_gradient(self.full, X, weights)
            found[~self.is_white] += of_kernel(upper) - _diagonal_gradient(self.clean, X, weights)
            return found

        return Bound(gram, prepare(self.full.kernel._formula(), X).diagonal() - gram.diag(), gradient)

    def restrict(self, bounds: Mapping[str, Any]) -> None:
        """By the paths of `set_params`."""
        spans = {f"kernel__{entry.path}": span for entry, span in zip(self.full.entries, self.spans, strict=True)}
        spans = ({} if self.theirs else spans) | ({"noise": slice(self.size, None)} if len(self.noises) else {})
        if unknown := set(bounds) - set(spans):
            advice = " scikit-learn's kernels have bounds of their own." * bool(self.theirs)
            raise ValueError(
                f"bounds names {sorted(unknown)}, but the parameters that can be learned are {list(spans)}.{advice}"
            )
        for path, given in bounds.items():
            if given is not None:
                self.limits[:, spans[path]] = _given_limits(path, given, self.start[spans[path]])

    def box(self, starts: Sequence[np.ndarray], variance: float) -> np.ndarray:
        """The lower and the upper limit of every number. They are equal for one that is fixed."""
        least, most = np.min(starts, axis=0), np.max(starts, axis=0)
        low = np.where(self.is_noise, np.minimum(least, _LEAST_NOISE * variance), least / _RANGE)
        high = _RANGE * np.maximum(most, self.is_noise * variance)
        return np.where(np.isnan(self.limits), [low, high], self.limits)

    # As users see it

    def published(self) -> Any:
        """The kernel at the current point, of the kind that was given."""
        if self.theirs is None:
            return self.kernel
        for link in self.links:
            if self._span_of(link) and not link.hyperparameter.fixed:
                setattr(link.leaf, link.hyperparameter.name, getattr(link.owner, link.name) ** (1 / link.power))
        return clone(self.theirs)

    def theta(self) -> np.ndarray:
        """The matrix that takes `log_marginal_likelihood`'s theta to the logarithms of the numbers that it sets."""
        units = np.eye(len(self.start))
        if self.theirs is None:
            return units[:, self.limits[0] != self.limits[1]]
        columns = [
            link.power * units[:, span] if (span := self._span_of(link)) else np.zeros((len(units), each.n_elements))
            for link in self.links
            if not (each := link.hyperparameter).fixed
        ]
        return np.hstack([units[:, :0], *columns])


def _unshared(theirs: Any) -> Any:
    """A copy in which a part that occurs twice is two."""
    copied = copy.copy(theirs)
    for name, value in vars(theirs).items():
        setattr(copied, name, _unshared(value) if scikit_learn.is_theirs(value) else value)
    return copied


def _diagonal_gradient(parameters: Hyperparameters, X: Samples, weights: np.ndarray) -> np.ndarray:
    formula, nodes = parameters.kernel._differentiable()
    found = prepare(formula, X).diagonal_gradient(weights)
    return np.hstack([[], *(np.broadcast_to(found.get(node, 0.0), np.shape(node.value)).ravel() for node in nodes)])


def _given_limits(path: str, given: Any, start: np.ndarray) -> np.ndarray:
    if isinstance(given, str) and given == "fixed":
        return np.array([start, start])
    try:
        low, high = (np.broadcast_to(np.asarray(limit, np.float64), start.shape) for limit in given)
        if ((low >= 0) & (low <= high) & (high > 0)).all():
            return np.array([np.maximum(low, 1e-100), np.minimum(high, 1e100)])
    except (TypeError, ValueError):
        pass
    raise refuse(f"bounds[{path!r}]", given, '"fixed" or a pair (low, high) with 0 <= low <= high')
