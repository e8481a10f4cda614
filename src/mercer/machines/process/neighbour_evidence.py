"""The evidence for regression by Vecchia's approximation, estimated from a sample of its terms."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from mercer.backends.cpu.groups import packed_pairs, within_fixed_groups
from mercer.backends.cpu.plan import Plan
from mercer.backends.cpu.points import CpuPoints, prepare
from mercer.gram.neighbours import Neighbours, compacted
from mercer.gram.source import Part, Totals, merged
from mercer.machines.process.evidence import Evidence, ValueAndGradient, as_noise, mean_square
from mercer.machines.process.formula_prior import FormulaPrior
from mercer.machines.process.prior import Prior
from mercer.machines.process.starts import Starts
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples, take
from mercer.solvers.linalg import packed
from mercer.solvers.process.vecchia import Conditionals, add_jitter, batch_size

_TERMS = 10_000  # they settle a parameter to a few percent
_SAME_NEIGHBOURS = 0.85  # the share that a new search must find again, for the old ones to have served


def _sampled_terms(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Some places in a random order of n rows, and how many rows each stands for.

    Early rows are taken more often: their neighbours are far away, so they alone tell of the broad patterns.
    """
    steps = np.arange(_TERMS + 1)
    edges = np.unique(np.minimum(np.maximum(steps, n * steps**2 // _TERMS**2), n))
    return edges[1:] - 1, np.diff(edges)


class _Kernel(NamedTuple):
    """The prior's kernel at one point."""

    plan: Plan
    noisy: Plan | None
    """Gives the diagonal, if a `WhiteKernel` may add to that."""


@dataclass
class _Batch:
    """Some of the terms."""

    rows: np.ndarray
    """Their distinct neighbours, and then their own rows."""
    members: np.ndarray
    """Each term's places among those."""
    is_absent: np.ndarray
    shares: np.ndarray
    stored: dict[int, np.ndarray] | None

    def covariances(self, kernel: _Kernel, X: Samples) -> np.ndarray:
        """Without the noise. X has the samples of `rows`."""
        size = self.members.shape[1]
        values = within_fixed_groups(kernel.plan, X, self.members[:, :-1], self.stored)
        if kernel.noisy:
            values[:, packed.diagonal_places(size)] = CpuPoints.of(kernel.noisy, X).diagonal()[self.members]
        add_jitter(values, size)
        return values


class NeighbourValues(Evidence):
    """`rows` are in a random order, and their y is rows × outputs. X, `targets` and `n` are of the terms' own rows.

    The prior has one noise for all outputs, or one for each; with `groups` it has a second, as in `Values`.
    `room` is the bytes that stored values may take.
    """

    def __init__(self, prior: Prior, rows: Part, groups: np.ndarray | None, count: int, room: int) -> None:
        self.rows, self.groups, self.count, self.room = rows, groups, count, room
        self.places, sizes = _sampled_terms(len(rows.y))
        self.shares = sizes / sizes.mean()
        """The weight of each term."""
        super().__init__(prior, take(rows.X, self.places), rows.y[self.places], rows.weights[self.places])
        self.variance = mean_square(rows.y, rows.weights) or 1.0
        starts = Starts(self)
        prior.move_to(starts.within_limits(starts.natural()))  # or a column in large units would choose the neighbours
        self.neighbours = self._search()

    @property
    def n_rows(self) -> int:
        return len(self.rows.y)

    def on(self, rows: np.ndarray | slice) -> Self:
        """The evidence of some of the terms, each of which keeps its neighbours."""
        part = super().on(rows)
        part.places, part.neighbours = self.places[rows], self.neighbours[rows]
        part.shares = self.shares[rows] / self.shares[rows].mean()
        vars(part).pop("_batches", None)
        return part

    def renewed(self) -> Self | None:
        found = self._search()
        is_known = [np.isin(new, old) for new, old in zip(found[::50], self.neighbours[::50], strict=True)]
        if np.mean(is_known) >= _SAME_NEIGHBOURS:
            return None
        renewed = copy.copy(self)
        renewed.neighbours = found
        vars(renewed).pop("_batches", None)
        return renewed

    def value(self, point: np.ndarray) -> float:
        kernel, noises = self._kernel_at(point), point[self.prior.size :]

        def visit(batch: _Batch, X: Samples, targets: np.ndarray) -> Totals:
            systems = self._systems(batch, batch.covariances(kernel, X), noises)
            return (sum(batch.shares @ each.log_densities(targets[:, outputs]) for outputs, _, each in systems),)

        return float(self._total(visit)[0])

    def value_and_gradient(self, point: np.ndarray, informed: bool = False) -> ValueAndGradient:
        """The kernel's derivatives are central differences of its values, which any kernel has."""
        nudged = {}
        for place in np.flatnonzero(self.prior.is_free[: self.prior.size]):
            factors = np.exp(self.nudges * (np.arange(len(point)) == place))
            nudged[place] = self._kernel_at(point * factors), self._kernel_at(point / factors)
        kernel, noises = self._kernel_at(point), point[self.prior.size :]

        def visit(batch: _Batch, X: Samples, targets: np.ndarray) -> Totals:
            systems = self._systems(batch, batch.covariances(kernel, X), noises)
            all_moves = [np.zeros((len(targets), len(point), targets.shape[2])) for _ in systems]
            for place, (up, down) in nudged.items():
                change = batch.covariances(up, X)
                change -= batch.covariances(down, X)
                for (_, _, each), moves in zip(systems, all_moves, strict=True):
                    moves[:, place] = packed.times(change, each.filters) / (2 * self.nudges[place])
            totals: Totals = ()
            for (outputs, noise, each), moves in zip(systems, all_moves, strict=True):
                moves[:, self.prior.size + noise] = noises[noise] * each.filters / self._of(batch, self.rows.weights)
                if self.groups is not None:
                    moves[:, -1] = noises[1] * packed.times(self._same_group(batch), each.filters)
                value = batch.shares @ each.log_densities(targets[:, outputs])
                totals = merged(
                    totals, (value, *each.gradient_and_information(targets[:, outputs], moves, batch.shares))
                )
            return totals

        value, gradient, information = self._total(visit)
        return ValueAndGradient(float(value), gradient, information if informed else None)

    def without_signal(self) -> float:
        outputs = np.hsplit(self.targets, 1 if self.groups is not None else len(self.prior.noises))
        return sum(as_noise(each, self.weights, self.shares) for each in outputs)

    def _search(self) -> np.ndarray:
        """The terms' neighbours under the prior's present kernel."""
        search = Neighbours(prepare(self.prior.kernel._formula(), self.rows.X))

        def find(span: slice) -> np.ndarray:
            return search.nearest(search.points[self.places[span]], self.places[span], self.count)

        return np.vstack(parallel_map(find, spans(self.n, batch_size(self.count))))

    @cached_property
    def _batches(self) -> list[_Batch]:
        n_leaves = len(self._kernel_at(self.prior.start).plan.leaves)
        size = 8 * n_leaves * self.n * len(packed_pairs(self.count + 1)[0])
        stores = isinstance(self.prior, FormulaPrior) and size <= self.room  # a foreign kernel hides its parameters

        def batch(span: slice) -> _Batch:
            distinct, members, is_absent = compacted(self.neighbours[span])
            rows = np.append(distinct, self.places[span])
            return _Batch(rows, members, is_absent, self.shares[span], stored={} if stores else None)

        return [batch(span) for span in spans(self.n, batch_size(self.count))]

    def _kernel_at(self, point: np.ndarray) -> _Kernel:
        self.prior.move_to(point)
        noisy = self.prior.noisy_kernel
        return _Kernel(Plan(self.prior.kernel._differentiable()[0]), None if noisy is None else Plan(noisy._formula()))

    def _total(self, visit: Callable[[_Batch, Samples, np.ndarray], Totals]) -> Totals:
        """The sum over the batches. A visit gets the samples of its rows, and targets as terms × outputs × rows."""

        def work(batch: _Batch) -> Totals:
            return visit(batch, take(self.rows.X, batch.rows), self._of(batch, self.rows.y).transpose(0, 2, 1))

        return merged(*parallel_map(work, self._batches))

    def _systems(self, batch: _Batch, covariances: np.ndarray, noises: np.ndarray) -> list[tuple[Any, int, Any]]:
        """For each noise, the outputs that have it, its number, and their conditionals."""
        if self.groups is not None:
            covariances, noises = covariances + noises[1] * self._same_group(batch), noises[:1]
        weights, known = self._of(batch, self.rows.weights), self._of(batch, self.rows.noise)
        return [
            (
                slice(None) if len(noises) == 1 else [number],
                number,
                Conditionals(covariances, noise / weights + known, batch.is_absent),
            )
            for number, noise in enumerate(noises)
        ]

    def _same_group(self, batch: _Batch) -> np.ndarray:
        assert self.groups is not None
        groups, (rows, columns) = self._of(batch, self.groups), packed_pairs(self.count + 1)
        return np.ascontiguousarray(groups[:, rows] == groups[:, columns], np.float64)

    @staticmethod
    def _of(batch: _Batch, column: np.ndarray) -> np.ndarray:
        """A column's entries for the rows of each term."""
        return column[batch.rows][batch.members]
