"""What landmarks leave of a process, as small groups of neighbours see it. With no landmarks, that is all of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from mercer.backends.cpu.groups import PRODUCTS, column_sums, within_groups
from mercer.backends.cpu.points import CpuPoints, prepare
from mercer.gram.expansion import Expansion
from mercer.gram.neighbours import Neighbours, compacted
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map, thread_count
from mercer.samples import Samples, take
from mercer.solvers.process.vecchia import JITTER, Conditionals, add_jitter, batch_size

Result = TypeVar("Result")

_LANDMARK_JITTER = 1e-8  # the features are rounded more than the kernel is
_BATCHES_PER_THREAD = 16  # whose results are held at once


class Groups(NamedTuple):
    """Some samples, each after its neighbours. Their *rows* are the distinct neighbours, and then the samples."""

    neighbours: np.ndarray
    """The distinct ones, by their places in the training order."""
    members: np.ndarray
    """Each group's places among the rows."""
    is_absent: np.ndarray
    covariances: np.ndarray
    """Of the remainder, packed, with the jitters."""
    jitters: np.ndarray
    features: np.ndarray
    """Rows × landmarks."""

    def conditionals(self, noises: np.ndarray, own_noises: np.ndarray) -> Conditionals:
        """`noises` has a variance for each training row, and `own_noises` one for each sample."""
        return Conditionals(
            self.covariances, np.append(noises[self.neighbours], own_noises)[self.members], self.is_absent
        )

    def matrix(self, entries: np.ndarray) -> sparse.csr_array:
        """Groups × rows, from an entry for each member."""
        starts = np.arange(0, entries.size + 1, entries.shape[1])
        return sparse.csr_array((entries.ravel(), self.members.ravel(), starts), (len(entries), len(self.features)))


class Remainder:
    """The process on X, less the part that `features` give. Their dot products are that part's covariance."""

    def __init__(self, features: Expansion, X: Samples) -> None:
        self.features, self.X = features, X
        self.points = prepare(features.kernel._formula(), X)[:]  # a copy whose rows are quick to take
        self.search = Neighbours(self.points)

    def groups(self, samples: Samples, own: CpuPoints, neighbours: np.ndarray) -> Groups:
        """`own` are the points of the samples."""
        distinct, members, is_absent = compacted(neighbours)
        covariances = within_groups(self.points[distinct], members[:, :-1], own)
        features = np.vstack([self.features(take(self.X, distinct)), self.features(samples)])
        jitters = add_jitter(covariances, members.shape[1], _LANDMARK_JITTER if features.size else JITTER)
        if features.size:
            covariances -= column_sums(features, members, PRODUCTS)
        return Groups(distinct, members, is_absent, covariances, jitters, features)

    def visit_rows(self, count: int, visit: Callable[[np.ndarray, Groups], Result]) -> Iterator[Result]:
        """Visit each row of X with so many of those before it. A visit gets the places of some, and their groups."""

        def in_local_order(edges: tuple[int, int]) -> np.ndarray:
            return edges[0] + self.search.local_order(self.points[slice(*edges)])

        def work(span: slice) -> Result:
            rows = order[span]
            own = self.points[rows]
            return visit(rows, self.groups(take(self.X, rows), own, self.search.nearest(own, rows, count)))

        # Rows of about one density go together, since early ones have their neighbours far away.
        order = np.concatenate(parallel_map(in_local_order, pairwise([0, *self.search.sizes.tolist()])))
        batches = spans(len(order), batch_size(count))
        for some in spans(len(batches), _BATCHES_PER_THREAD * thread_count()):
            yield from parallel_map(work, batches[some])
