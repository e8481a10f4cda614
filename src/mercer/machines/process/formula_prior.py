"""The prior of a kernel that has a formula: one of Mercer's, or one of scikit-learn's that has been converted."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer.arrays import Array, host
from mercer.backends.cpu.points import prepare
from mercer.kernels import Kernel, scikit_learn
from mercer.kernels.user.given import Precomputed
from mercer.machines.hyperparameters import Hyperparameters
from mercer.machines.process.prior import EXTREMES, Bound, Length, Prior
from mercer.machines.process.stored_leaves import NOTHING_STORED, StoredLeaves
from mercer.samples import Samples

_ROLES = {"amplitude": "height", "value": "height", "period": "period"}


class FormulaPrior(Prior):
    """`full` counts each `WhiteKernel` as a constant, which is right on the diagonal, and `clean` leaves them out."""

    def __init__(self, kernel: Kernel, noises: Sequence[float] = (), theirs: Any = None) -> None:
        self.full = full = Hyperparameters(kernel)
        whites = list(map(id, scikit_learn.white_parts(full.kernel)))
        self.clean = Hyperparameters(scikit_learn.without_white(kernel)) if whites else full
        self.spans = [slice(*pair) for pair in zip(full.edges, full.edges[1:], strict=False)]
        roles = [
            "noise" if id(entry.owner) in whites else _ROLES.get(entry.name, "")
            for entry, values in zip(full.entries, full.values, strict=True)
            for _ in range(values.size)
        ]
        numbers = np.hstack([[], *(values.ravel() for values in full.values)])
        super().__init__(numbers, roles, noises, theirs if theirs is None else _unshared(theirs))
        self.is_white = self.is_noise[: self.size]
        if theirs is None:
            own = {f"kernel__{entry.path}": span for entry, span in zip(full.entries, self.spans, strict=True)}
            self.paths = own | self.paths
        self.links = [] if theirs is None else scikit_learn.links(self.theirs, full.kernel)
        for link in self.links:
            if (span := self._span_of(link)) and link.hyperparameter.fixed:
                self.limits[:, span] = self.start[span]
            elif span:
                self.limits[:, span] = np.clip(link.hyperparameter.bounds.T.astype(float) ** link.power, *EXTREMES)

    def _span_of(self, link: scikit_learn.Link) -> slice | None:
        pairs = zip(self.full.entries, self.spans, strict=True)
        return next((span for entry, span in pairs if entry.owner is link.owner and entry.name == link.name), None)

    @property
    def kernel(self) -> Kernel:
        return self.clean.kernel

    @property
    def noisy_kernel(self) -> Kernel | None:
        return None if self.clean is self.full else self.full.kernel

    def move_to(self, point: np.ndarray) -> None:
        super().move_to(point)
        self.full.move_to(point)
        self.clean.move_to(point[: self.size][~self.is_white])

    def store_leaves(self, X: Samples, cache_size: float | None) -> StoredLeaves:
        if isinstance(self.kernel, Precomputed):
            return NOTHING_STORED
        return StoredLeaves.of(self.kernel._differentiable()[0], X, cache_size)

    def bind(self, X: Samples, stored: StoredLeaves = NOTHING_STORED) -> Bound:
        gram, of_kernel = self.clean.bind(X, stored.substituted)
        if self.clean is self.full:
            return Bound(gram, np.zeros(gram.n), of_kernel)

        def gradient(upper: Array) -> np.ndarray:
            weights = host(upper.diagonal())
            found = _diagonal_gradient(self.full, X, weights)
            found[~self.is_white] += of_kernel(upper) - _diagonal_gradient(self.clean, X, weights)
            return found

        return Bound(gram, self.white(X), gradient)

    def lengths(self, X: Samples) -> Iterator[Length]:
        seen: dict[int, Samples] = {}

        def note(part: Kernel, rows: Samples) -> Kernel:
            seen.setdefault(id(part), rows)
            return part

        self.full.kernel._each(X, note)
        for entry, span in zip(self.full.entries, self.spans, strict=True):
            is_width = entry.name == "sigma" and not hasattr(entry.owner, "period")
            if id(entry.owner) in seen and entry.owner._numeric and (is_width or entry.name == "period"):
                yield Length(span, seen[id(entry.owner)], is_period=not is_width)

    def published(self) -> Any:
        if self.theirs is None:
            return self.kernel
        for link in self.links:
            if self._span_of(link) and not link.hyperparameter.fixed:
                setattr(link.leaf, link.hyperparameter.name, getattr(link.owner, link.name) ** (1 / link.power))
        return clone(self.theirs)

    def theta(self) -> np.ndarray:
        units = np.eye(len(self.start))
        if self.theirs is None:
            return units[:, self.is_free]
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
