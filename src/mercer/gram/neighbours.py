"""The rows that are nearest to a sample as a kernel sees it, among the first so many of a set.

Each term of the kernel's sum has a *space*: the columns that its distances compare, over their widths. In few columns,
SciPy's k-d trees search these, and several spaces take turns in naming a neighbour: a season then gets the rows of the
same phase, and a short memory the latest ones. For any other kernel, all values are computed and the rows that
correlate most are taken.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from mercer.backends.cpu.groups import has_columns, with_own
from mercer.backends.cpu.points import CpuPoints
from mercer.backends.cpu.tiles import TILE_VALUES
from mercer.formula.leaves import Dot, leaves
from mercer.formula.shape import as_sum
from mercer.runtime.compiled import loop
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, parallel_map
from mercer.samples import as_dense

ABSENT = -1
"""Stands in for a neighbour where there are too few rows."""
_TREE_COLUMNS = 32
_SMALLEST_TREE = 64  # rows
_EXACT_DIMENSIONS, _SLACK_PER_DIMENSION = 3, 0.15  # with more, an exact search would visit most of the rows
_SPARE_DEVIATIONS = 1.5  # in the count of a query's rows that are early enough: then few queries are repeated
_QUERY_STEP = 4  # queries ask for a multiple of this, so that many go together

Space = tuple[int, ...]
"""The places of some leaves."""


def tree_spaces(points: CpuPoints) -> list[Space]:
    """All the distances together, and then those of each term. There are none if trees cannot search this kernel."""
    plan = points.plan
    if not all(has_columns(leaf, rows, _TREE_COLUMNS) for leaf, rows in zip(plan.leaves, points.parts, strict=True)):
        return []
    # A dot product has few dimensions, of which any rows tell as much as the nearest.
    spaces = [
        tuple(sorted(plan.places[leaf] for leaf in leaves(term) if not isinstance(leaf, Dot)))
        for term in [plan.formula, *as_sum(plan.formula)[0]]
    ]
    return [space for space in dict.fromkeys(spaces) if space]


def correlation_scales(diagonal: np.ndarray) -> np.ndarray:
    """What the squares of rows' kernel values with a sample are multiplied by, to rank them by their correlation."""
    return 1 / np.where(diagonal > 0, diagonal, np.inf)


def compacted(neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows among some samples' neighbours, and the groups of each sample after its neighbours.

    Those are given as places among the distinct rows followed by the samples, and a mask of the places that are absent.
    """
    distinct, places = np.unique(np.maximum(neighbours, 0), return_inverse=True)
    members = with_own(places.reshape(neighbours.shape), len(distinct))
    return distinct, members, np.pad(neighbours == ABSENT, [(0, 0), (0, 1)])


class Neighbours:
    """Searches `points`. There are trees of all of them, of their first half, their first quarter, and so on."""

    def __init__(self, points: CpuPoints) -> None:
        self.points, self.spaces = points, tree_spaces(points)
        halvings = np.arange(max((len(points) // _SMALLEST_TREE).bit_length(), 1))
        self.sizes = len(points) >> halvings[::-1]
        self._forests = [_Forest(_coordinates(points, space), self.sizes) for space in self.spaces]

    def nearest(self, new: CpuPoints, limits: np.ndarray, count: int) -> np.ndarray:
        """For each new point, that many rows from those before its limit, the nearest first."""
        if not self.spaces:
            return self._by_values(new, limits, count)
        found = [
            forest.nearest(_coordinates(new, space), limits, count)
            for space, forest in zip(self.spaces, self._forests, strict=True)
        ]
        return found[0] if len(found) == 1 else _first_distinct(np.dstack(found).reshape(len(new), -1), limits, count)

    def local_order(self, new: CpuPoints) -> np.ndarray:
        """An order in which points that follow each other have many neighbours in common."""
        return _tree(_coordinates(new, self.spaces[0])).indices if self.spaces else np.arange(len(new))

    @cached_property
    def _scales(self) -> np.ndarray:
        return correlation_scales(self.points.diagonal())

    def _by_values(self, new: CpuPoints, limits: np.ndarray, count: int) -> np.ndarray:
        scores, found = np.full((len(new), count), -1.0), np.full((len(new), count), ABSENT)
        for span in spans(int(limits.max()), 4 * TILE_VALUES // len(new) + 1):
            checkpoint()
            _keep_closest(self.points[span].block(new), span.start, self._scales[span], limits, scores, found)
        return found


def _coordinates(points: CpuPoints, space: Space) -> np.ndarray:
    return np.hstack([as_dense(points.parts[place].matrix()) for place in space])


def _tree(coordinates: np.ndarray) -> Any:
    return KDTree(coordinates, leafsize=16, balanced_tree=False)


class _Forest:
    """The trees of one space, each on as many of the first rows as its size."""

    def __init__(self, coordinates: np.ndarray, sizes: np.ndarray) -> None:
        self.sizes = sizes
        self.trees = parallel_map(lambda size: _tree(coordinates[:size]), sizes[::-1])[::-1]
        variances = coordinates.var(axis=0)
        dimensions = variances.sum() ** 2 / (np.sum(variances**2) or 1.0)  # a wide width leaves its column out
        self.slack = _SLACK_PER_DIMENSION * max(dimensions - _EXACT_DIMENSIONS, 0)
        """The share by which a neighbour may be farther than the true one."""

    def nearest(self, coordinates: np.ndarray, limits: np.ndarray, count: int) -> np.ndarray:
        """Ask the least tree that has all the rows before a limit, for enough rows to leave out the later ones."""
        trees = np.searchsorted(self.sizes, limits)
        sizes = self.sizes[trees]
        early = np.maximum(limits, 1) / sizes
        needed = (count + _SPARE_DEVIATIONS * np.sqrt(count * (1 - early))) / early
        asked = _QUERY_STEP * np.ceil(needed / _QUERY_STEP).astype(np.int64)
        found, lacking = np.full((len(limits), count), ABSENT), np.arange(len(limits))
        while len(lacking):
            asked = np.minimum(asked, sizes)
            queries = asked[lacking] * len(self.trees) + trees[lacking]
            for query in np.unique(queries):
                rows, (k, tree) = lacking[queries == query], divmod(query, len(self.trees))
                candidates = self.trees[tree].query(coordinates[rows], k, self.slack)[1]
                found[rows] = _first_distinct(candidates.reshape(len(rows), k), limits[rows], count)
            lacking = np.flatnonzero((found[:, -1] == ABSENT) & (asked < sizes))
            asked = 2 * asked
        return found


def _first_distinct(candidates: np.ndarray, limits: np.ndarray, count: int) -> np.ndarray:
    """Of each row of candidates, the first so many different ones that lie before its limit."""
    found = np.full((len(candidates), count), ABSENT)
    _keep_first(np.ascontiguousarray(candidates, np.int64), limits, found)
    return found


@loop
def _keep_first(candidates: np.ndarray, limits: np.ndarray, found: np.ndarray) -> None:
    for q in range(len(found)):
        own, count = found[q], 0
        for k in range(candidates.shape[1]):
            row = candidates[q, k]
            if count < len(own) and 0 <= row < limits[q]:
                is_new = True
                for place in range(count):
                    is_new &= own[place] != row
                if is_new:
                    own[count] = row
                    count += 1


@loop
def _keep_closest(
    tile: np.ndarray, first: int, scales: np.ndarray, limits: np.ndarray, scores: np.ndarray, found: np.ndarray
) -> None:
    """Merge a tile, of the rows from `first` on × new points, into each point's best rows and their falling scores."""
    last = scores.shape[1] - 1
    for i in range(len(tile)):
        for q in range(len(limits)):
            score = tile[i, q] * tile[i, q] * scales[i]
            if score > scores[q, last] and first + i < limits[q]:
                place = last
                while place and score > scores[q, place - 1]:
                    scores[q, place], found[q, place] = scores[q, place - 1], found[q, place - 1]
                    place -= 1
                scores[q, place], found[q, place] = score, first + i
