"""Dask collections as a source of training data, and lazy predictions for them. Dask does all the scheduling.

Visits keep no state on the workers, so a lost partition is simply computed again.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from mercer.gram.source import Part, Source, Totals, merged
from mercer.runtime.threads import cores

_FAN_IN = 4


def is_lazy(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def _row_blocks(X: Any) -> tuple[list[Any], list[float]]:
    """Delayed blocks of whole rows, and their lengths, which are NaN where Dask does not know them."""
    if not hasattr(X, "chunks"):
        blocks = list(X.to_delayed())
        return blocks, [np.nan] * len(blocks)
    if X.ndim == 2 and len(X.chunks[1]) > 1:
        X = X.rechunk({1: -1})
    return list(X.to_delayed().ravel()), list(X.chunks[0])


def _measured_blocks(X: Any) -> tuple[list[Any], list[int]]:
    import dask

    blocks, lengths = _row_blocks(X)
    if np.isnan(lengths).any():
        lengths = dask.compute(*(dask.delayed(np.shape)(block)[0] for block in blocks))
    return blocks, [int(length) for length in lengths]


def _aligned(name: str, column: Any, lengths: list[int]) -> list[Any]:
    """A column cut where X is cut."""
    import dask
    import dask.array as da

    if column is None or np.isscalar(column):
        return [column] * len(lengths)
    if not is_lazy(column):
        column = np.asarray(column)
        column = da.from_array(
            column, (tuple(lengths), *column.shape[1:]) if len(column) == sum(lengths) else -1, name=False
        )
    blocks, own_lengths = _measured_blocks(column)
    if own_lengths == lengths:
        return blocks
    if sum(own_lengths) != sum(lengths):
        raise ValueError(f"Inconsistent numbers of samples: X has {sum(lengths)} and {name} has {sum(own_lengths)}.")
    edges, own_edges = np.cumsum([0, *lengths]), np.cumsum([0, *own_lengths])

    def cut(first: int, last: int) -> Any:
        overlaps = [
            dask.delayed(_slice)(block, max(first - start, 0), last - start)
            for block, start, stop in zip(blocks, own_edges, own_edges[1:], strict=False)
            if start < last and stop > first
        ]
        return dask.delayed(np.concatenate)(overlaps) if overlaps else None

    return [cut(first, last) for first, last in pairwise(edges)]


def _slice(block: Any, first: int, last: int) -> np.ndarray:
    return np.asarray(block)[first:last]


class LazySource(Source):
    """`make_part(X, *columns, first_row)` validates a partition where it lies."""

    def __init__(self, X: Any, named_columns: dict[str, Any], make_part: Callable[..., Part]) -> None:

        blocks, lengths = _measured_blocks(X)
        self.n = sum(lengths)
        if not self.n:
            raise ValueError("Found input with 0 samples, while a minimum of 1 is required.")
        columns = [_aligned(name, column, lengths) for name, column in named_columns.items()]
        firsts = np.cumsum([0, *lengths[:-1]])
        self.make_part = make_part
        self.parts = [part for *part, length in zip(blocks, *columns, firsts, lengths, strict=True) if length]

    def total(self, visit: Callable[[Part], Totals]) -> Totals:
        import dask

        # As a task of its own, the visit would lie on one worker and draw the partitions there.
        task = dask.delayed(partial(_visit_partition, visit, self.make_part), traverse=False)
        level = [task(*part) for part in self.parts]
        while len(level) > 1:
            level = [dask.delayed(merged)(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
        return level[0].compute()


def _visit_partition(visit: Callable[[Part], Totals], make_part: Callable[..., Part], *pieces: Any) -> Totals:
    return _on_one_core(visit, make_part(*pieces))


def _on_one_core(function: Callable[[Any], Any], argument: Any) -> Any:
    with cores(1):
        return function(argument)


def map_rows(function: Callable[[Any], np.ndarray], X: Any, example: np.ndarray) -> Any:
    """A lazy array of `function` applied to each block of rows. `example` is shaped and typed like its results."""
    import dask
    import dask.array as da

    empty, function = example[:0], copy.deepcopy(function)  # its model may be fitted again before it is called
    shared = dask.delayed(lambda block: function(block) if np.shape(block)[0] else empty, traverse=False)
    pieces = [
        da.from_delayed(dask.delayed(_on_one_core)(shared, block), (length, *empty.shape[1:]), meta=empty)
        for block, length in zip(*_row_blocks(X), strict=True)
    ]
    return da.concatenate(pieces)
