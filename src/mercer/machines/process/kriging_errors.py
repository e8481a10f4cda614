"""The joint law of a `Kriging`'s errors at several samples: their covariance, and draws from it.

An error is a sample's value less a weighted sum of its neighbours'. So their covariance comes from the prior on the
samples and all their neighbours, and each variance is the one that the sample has alone. Draws approximate that law as
the likelihood approximates the prior.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from mercer.backends.cpu.points import prepare
from mercer.gram.neighbours import ABSENT, Neighbours
from mercer.machines.process.kriging import Kriged, Kriging
from mercer.machines.process.remainder import Groups, Remainder
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map, using_device
from mercer.samples import Samples, joined, take
from mercer.solvers.process.vecchia import batch_size

_SLAB_VALUES = 1 << 22
# Of an error's variance. Two samples have other neighbours, so their errors differ a little where the kernel says that
# they hardly can. A smooth kernel would magnify that, unless it may take so much for noise.
_ROUGHNESS = 0.01


class _Errors(NamedTuple):
    """For the outputs that have one noise."""

    rows: Samples
    """The neighbours, and then the samples."""
    noises: np.ndarray
    matrix: sparse.csr_array
    """Samples × rows."""
    variances: np.ndarray
    """Of the remainder's errors."""
    missed: np.ndarray
    root: np.ndarray


def covariances(kriging: Kriging, X: Samples, white: np.ndarray) -> np.ndarray:
    """Samples × samples × the lines of noises, in the kernel's units. `white` is the samples' own noise."""
    found = []
    for rows, noises, matrix, _, missed, root in _errors(kriging, X, white):
        points, by_columns = prepare(kriging.kernel._formula(), rows), sparse.csc_array(matrix)
        sums = points.weighted_sums(matrix)
        covariance = (matrix.multiply(noises) @ matrix.T).toarray()
        for slab in spans(len(points), _SLAB_VALUES // X.shape[0] + 1):
            covariance += by_columns[:, slab] @ sums(points[slab]).T
        # The prior's share of the weights gives way to their posterior's.
        covariance += (missed @ root) @ (missed @ root).T - missed @ missed.T
        found.append((covariance + covariance.T) / 2)
    return np.dstack(found)


def draws(kriging: Kriging, X: Samples, white: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Samples × outputs × draws, in the kernel's units. The time is linear in the number of samples."""
    out = np.empty((X.shape[0], len(kriging.offsets), count))
    for line, (rows, noises, matrix, variances, missed, root) in enumerate(_errors(kriging, X, white)):
        noises[-X.shape[0] :] += _ROUGHNESS * variances
        own = out[:, kriging.outputs_of(line)]
        n_draws, order = own[0].size, rng.permutation(X.shape[0])
        with using_device(None):
            filters = _filters(Remainder(kriging.features, rows), noises, matrix, order, kriging.n_neighbors)
        errors = missed @ (root @ rng.standard_normal((len(root), n_draws)))
        errors[order] += spsolve_triangular(filters, rng.standard_normal((len(order), n_draws)))
        own[...] = errors.reshape(own.shape)
    return out


def _filters(
    remainder: Remainder, noises: np.ndarray, matrix: sparse.csr_array, order: np.ndarray, count: int
) -> sparse.csr_array:
    """The lower triangular matrix that turns the remainder's errors, in that order, into independent standard normals.

    Each sample is conditioned on its training neighbours, and on so many of the samples before it.
    """
    n_samples, places = len(order), len(noises) - len(order) + order
    training, search = matrix.indices.reshape(n_samples, -1)[order, :-1], Neighbours(remainder.points[places])

    def work(span: slice) -> tuple[np.ndarray, ...]:
        turns, own = np.arange(span.start, span.stop), search.points[span]
        earlier = search.nearest(own, turns, count)
        neighbours = np.hstack([training[span], np.where(earlier == ABSENT, ABSENT, places[earlier])])
        groups = remainder.groups(take(remainder.X, places[span]), own, neighbours)
        entries = groups.conditionals(noises, noises[places[span]]).filters[:, -count - 1 :]
        columns = np.column_stack([earlier, turns])
        return entries[columns != ABSENT], turns[np.nonzero(columns != ABSENT)[0]], columns[columns != ABSENT]

    batches = parallel_map(work, spans(n_samples, batch_size(training.shape[1] + count)))
    values, rows, columns = map(np.concatenate, zip(*batches, strict=True))
    # SciPy's triangular solver takes no wider indices.
    return sparse.csr_array((values, (rows.astype(np.intc), columns.astype(np.intc))), (n_samples, n_samples))


def _errors(kriging: Kriging, X: Samples, white: np.ndarray) -> Iterator[_Errors]:
    n, n_samples = len(kriging.targets), X.shape[0]

    def visit(rows: np.ndarray, groups: Groups, all_kriged: list[Kriged]) -> list[tuple[np.ndarray, ...]]:
        columns = np.append(groups.neighbours, n + rows)
        entries = [(each.errors.tocoo(), each.conditionals.variances, each.missed) for each in all_kriged]
        return [(own.data, rows[own.row], columns[own.col], rows, *rest) for own, *rest in entries]

    for line, batches in enumerate(zip(*kriging.visit_samples(X, visit), strict=True)):
        values, rows, columns, order, variances, missed = map(np.concatenate, zip(*batches, strict=True))
        used, columns = np.unique(columns, return_inverse=True)
        neighbours = used[:-n_samples]
        yield _Errors(
            rows=joined(take(kriging.basis, neighbours), X),
            noises=np.append(kriging.noises[line, neighbours], white),
            matrix=sparse.csr_array((values, (rows, columns)), (n_samples, len(used))),
            variances=variances[np.argsort(order)],
            missed=missed[np.argsort(order)],
            root=kriging.roots[line],
        )
