"""Dask collections as a source of training data, and lazy predictions for them. Dask does all the scheduling.

Visits keep no state on the workers, so a lost partition is simply computed again.
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mercer.gram.source import Part, Source, Totals, merged
from mercer.runtime.threads import cores

_FAN_IN = 4
_UNORDERED = ("diskshuffle", "p2pshuffle", "hashjoinp2p")  # Dask's tasks that give rows in the order of arrival


def is_lazy(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


class _Blocks(NamedTuple):
    """Delayed blocks of whole rows."""

    blocks: list[Any]
    lengths: list[float]
    """NaN where Dask does not know them."""

    @classmethod
    def of(cls, X: Any, optimise: bool = True) -> _Blocks:
        if not hasattr(X, "chunks"):
            blocks = list(X.to_delayed(optimize_graph=optimise))
            return cls(blocks, [np.nan] * len(blocks))
        if X.ndim == 2 and len(X.chunks[1]) > 1:
            X = X.rechunk({1: -1})
        return cls(list(X.to_delayed(optimize_graph=optimise).ravel()), list(X.chunks[0]))

    def measured(self) -> tuple[list[Any], list[int]]:
        import dask

        blocks, lengths = self
        if np.isnan(lengths).any():
            lengths = list(dask.compute(*(dask.delayed(np.shape)(block)[0] for block in blocks)))
        return blocks, [int(length) for length in lengths]

    def shuffles(self) -> set[str]:
        """The steps behind the blocks that may order the rows differently each time they run."""
        names = {str(key[0] if isinstance(key, tuple) else key) for key in self.blocks[0].__dask_graph__()}
        pending = any("barrier" in name for name in names)  # a persisted result keeps its name, but not its steps
        return {name for name in names if pending and name.startswith(_UNORDERED)}


def warn_if_unordered(name: str, rows: Any) -> None:
    """For input that is about to be computed on its own, apart from the columns that belong with it."""
    if is_lazy(rows):
        _warn_of_shuffles(name, _Blocks.of(rows))


def _warn_of_shuffles(name: str, blocks: _Blocks) -> None:
    if blocks.shuffles():
        warnings.warn(
            f"The rows of {name} may not line up with other columns of the same data: a Dask shuffle, merge or sort "
            "gives another order each time that it is computed. Persist the data frame first.",
            stacklevel=3,
        )


def _in_one_order(collections: dict[str, Any]) -> dict[str, _Blocks]:
    """The blocks of those that are lazy, X first, such that a row has one place in all of them and in every pass."""
    import dask

    lazy = {name: each for name, each in collections.items() if is_lazy(each)}
    # Optimised apart, X and y would each get their own copy of a shuffle behind them, and so their own order.
    found = {name: _Blocks.of(each, optimise=len(lazy) == 1) for name, each in lazy.items()}
    shuffles = {name: each.shuffles() for name, each in found.items()}
    for name, each in collections.items():
        if each is not None and not np.isscalar(each) and shuffles.get(name, set()) != shuffles["X"]:
            warnings.warn(
                f"The rows of X may not be those of {name}: a Dask shuffle, merge or sort gives no fixed order, and "
                "the two do not come from the same one. Pass columns of one data frame, or persist it first.",
                stacklevel=2,
            )
    if len(found) == 1 or not shuffles["X"]:
        return found
    kept = iter(dask.persist(*(block for each in found.values() for block in each.blocks), optimize_graph=False))
    return {name: each._replace(blocks=[next(kept) for _ in each.blocks]) for name, each in found.items()}


def _aligned(name: str, column: Any, lengths: list[int]) -> list[Any]:
    """A column, given as blocks or in memory, cut where X is cut."""
    import dask
    import dask.array as da

    if column is None or np.isscalar(column):
        return [column] * len(lengths)
    if not isinstance(column, _Blocks):
        column = np.asarray(column)
        chunks = (tuple(lengths), *column.shape[1:]) if len(column) == sum(lengths) else -1
        column = _Blocks.of(da.from_array(column, chunks, name=False))
    blocks, own_lengths = column.measured()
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
        lazy = _in_one_order({"X": X, **named_columns})
        blocks, lengths = lazy["X"].measured()
        self.n = sum(lengths)
        if not self.n:
            raise ValueError("Found input with 0 samples, while a minimum of 1 is required.")
        columns = [_aligned(name, lazy.get(name, column), lengths) for name, column in named_columns.items()]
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

    blocks = _Blocks.of(X)
    _warn_of_shuffles("the result", blocks)
    empty, function = example[:0], copy.deepcopy(function)  # its model may be fitted again before it is called
    shared = dask.delayed(lambda block: function(block) if np.shape(block)[0] else empty, traverse=False)
    pieces = [
        da.from_delayed(dask.delayed(_on_one_core)(shared, block), (length, *empty.shape[1:]), meta=empty)
        for block, length in zip(*blocks, strict=True)
    ]
    return da.concatenate(pieces)
