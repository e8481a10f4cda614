"""Regression from neighbours, and perhaps landmarks: the full-scale Vecchia process.

The function is features(x) · w plus a remainder. All rows inform the weights w, which are standard normal at first. The
remainder at a sample is kriged from a few rows around it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mercer.gram.expansion import Expansion, Finish
from mercer.gram.source import Totals, merged
from mercer.kernels import Kernel
from mercer.machines.process.remainder import Groups, Remainder
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map, using_device
from mercer.samples import Samples, take
from mercer.solvers.linalg.factors import cholesky, triangular_inverse
from mercer.solvers.process.marginal_likelihood import IndefiniteError
from mercer.solvers.process.vecchia import Conditionals, batch_size

_JITTER_MATTERS = 5  # a row whose variance is under so many jitters would have had none without


class Kriged(NamedTuple):
    """The prediction of some samples from their neighbours, for the outputs that have one noise."""

    outputs: slice
    conditionals: Conditionals
    errors: sparse.csr_array
    """Samples × the groups' rows: it turns values there into each sample's own less what its neighbours predict."""
    missed: np.ndarray
    """Those errors for the features."""
    root: np.ndarray
    """R, where R R' is the covariance of the weights."""


@dataclass(eq=False)
class Kriging:
    """A fitted process. Like an `Expansion`, it has a kernel, a basis and offsets, and a call gives its functions."""

    features: Expansion
    basis: Samples
    """The training rows, in a random order."""
    positions: np.ndarray
    """Theirs as they were given."""
    targets: np.ndarray
    """Rows × outputs, less the offsets."""
    noises: np.ndarray
    """Each row's variance: one line for all outputs, or one for each."""
    n_neighbors: int
    weights: np.ndarray
    """Their mean, features × outputs."""
    roots: np.ndarray
    """For each line of noises, a root of the weights' covariance."""
    offsets: np.ndarray

    def __post_init__(self) -> None:
        n, n_outputs, rank = self.basis.shape[0], len(self.offsets), len(self.features.offsets)
        found = self.positions.shape, self.targets.shape, self.noises.shape[1:], self.weights.shape, self.roots.shape
        expected = (n,), (n, n_outputs), (n,), (rank, n_outputs), (len(self.noises), rank, rank)
        if found != expected or len(self.noises) not in (1, n_outputs) or not 0 < self.n_neighbors < n:
            raise ValueError("the targets and noises do not match the rows")

    def __reduce__(self) -> tuple[Any, ...]:
        return Kriging, tuple(self.as_fields().values())

    def as_fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def kernel(self) -> Kernel:
        return self.features.kernel

    @cached_property
    def remainder(self) -> Remainder:
        return Remainder(self.features, self.basis)

    def __call__(self, X: Samples, finish: Finish = np.transpose, *_: Any) -> np.ndarray:
        return finish(self.moments(X)[..., 0].T)

    def moments(self, X: Samples) -> np.ndarray:
        """Samples × outputs × 2: the means, and the variances in the kernel's units."""
        out = np.empty((X.shape[0], len(self.offsets), 2))

        def visit(rows: np.ndarray, groups: Groups, all_kriged: list[Kriged]) -> None:
            targets = np.pad(self.targets[groups.neighbours], [(0, len(rows)), (0, 0)])
            for outputs, conditionals, errors, missed, root in all_kriged:
                means = missed @ self.weights[:, outputs] - errors @ targets[:, outputs]
                out[rows, outputs, 0] = means + self.offsets[outputs]
                variances = np.maximum(conditionals.variances - groups.jitters, 0)
                out[rows, outputs, 1] = (variances + np.sum((missed @ root) ** 2, axis=1))[:, None]

        self.visit_samples(X, visit)
        return out

    def visit_samples(self, X: Samples, visit: Callable[[np.ndarray, Groups, list[Kriged]], Any]) -> list[Any]:
        """Krige the samples in batches. A visit gets the places of some, their groups, and a result for each noise."""
        # A training row also informs the later ones that have it as a neighbour. A sample gets twice as many instead.
        n, count = len(self.targets), min(2 * self.n_neighbors, len(self.targets))

        def work(span: slice) -> Any:
            rows = order[span]
            own = new[rows]
            neighbours = self.remainder.search.nearest(own, np.full(len(rows), n), count)
            groups = self.remainder.groups(take(X, rows), own, neighbours)
            all_kriged = []
            for line, (noises, root) in enumerate(zip(self.noises, self.roots, strict=True)):
                conditionals = groups.conditionals(noises, np.zeros(len(rows)))
                errors = groups.matrix(conditionals.filters / conditionals.filters[:, -1:])
                all_kriged.append(Kriged(self.outputs_of(line), conditionals, errors, errors @ groups.features, root))
            return visit(rows, groups, all_kriged)

        with using_device(None):
            new = self.remainder.points.like(X)[:]  # a copy whose rows are quick to take
            order = self.remainder.search.local_order(new)
            return parallel_map(work, spans(len(order), batch_size(count)))

    def outputs_of(self, line: int) -> slice:
        """Those that have this line of the noises."""
        return slice(None) if len(self.noises) == 1 else slice(line, line + 1)


class KrigingFit(NamedTuple):
    kriging: Kriging
    log_likelihood: float
    jitter: float
    """0 unless some row's variance consists of little else."""


def fit_kriging(
    features: Expansion, X: Samples, positions: np.ndarray, targets: np.ndarray, noises: np.ndarray, count: int
) -> KrigingFit:
    """Find the weights and the likelihood in one pass. The arguments are those of a `Kriging` whose offsets are 0."""
    rank, n_outputs = len(features.offsets), targets.shape[1]
    weights, roots = np.zeros((rank, n_outputs)), np.zeros((len(noises), rank, rank))
    kriging = Kriging(features, X, positions, targets, noises, count, weights, roots, np.zeros(n_outputs))

    def visit(rows: np.ndarray, groups: Groups) -> Totals:
        """For each noise, the products of the filtered features and targets, and the sum of the log variances."""
        products, volumes, jitters = [], [], []
        for line, own in enumerate(noises):
            conditionals = groups.conditionals(own, own[rows])
            values = targets[np.append(groups.neighbours, rows), kriging.outputs_of(line)]
            filtered = groups.matrix(conditionals.filters) @ np.hstack([groups.features, values])
            products.append(filtered.T @ filtered)
            volumes.append(np.log(2 * np.pi * conditionals.variances).sum())
            jitters += groups.jitters[conditionals.variances < _JITTER_MATTERS * groups.jitters][:1].tolist()
        return np.array(products), np.array(volumes), jitters

    all_products, volumes, jitters = reduce(merged, kriging.remainder.visit_rows(count, visit))
    log_likelihood = 0.0
    for line, (products, volume) in enumerate(zip(all_products, volumes, strict=True)):
        if rank:
            if (factor := cholesky(products[:rank, :rank] + np.eye(rank))) is None:
                raise IndefiniteError
            volume += 2 * np.log(factor.diagonal()).sum()
            roots[line] = triangular_inverse(factor).T
        projected = roots[line].T @ products[:rank, rank:]
        weights[:, kriging.outputs_of(line)] = roots[line] @ projected
        misfit = products.diagonal()[rank:].sum() - np.sum(projected**2)
        log_likelihood -= (misfit + projected.shape[1] * volume) / 2
    return KrigingFit(kriging, float(log_likelihood), max(jitters, default=0.0))


def in_units(kriging: Kriging, scales: Any, offsets: np.ndarray) -> Kriging:
    """The same process for the targets times `scales`, plus `offsets`. It keeps the trees that have been built."""
    moved = replace(kriging, targets=kriging.targets * scales, weights=kriging.weights * scales, offsets=offsets)
    moved.remainder = kriging.remainder
    return moved
