"""Blocks of any size, in tiles that threads share."""

from __future__ import annotations

import numpy as np

from mercer.backends.cpu import patches
from mercer.backends.cpu.prepared import Prepared
from mercer.backends.cpu.tiles import TILE_ROWS, TILE_VALUES, tile, tile_width
from mercer.runtime.spans import even_spans, spans
from mercer.runtime.threads import checkpoint, parallel_map, thread_count

_WORTH_SPLITTING = 6e5  # nanoseconds, for threads to share a block or a product
_MOST_AT_ONCE = 4 * TILE_VALUES


def tasks(n: int, most: int, cost: float) -> list[slice]:
    """Pieces of at most that size, or smaller where that would leave a thread idle."""
    return (even_spans if cost > _WORTH_SPLITTING else spans)(n, most)


def block(A: Prepared, B: Prepared) -> np.ndarray:
    if patches.can_fuse(A, B):
        return patches.fill(A, B, np.empty((A.n, B.n), A.dtype))
    cost = A.cost * A.n * B.n
    if A.n * B.n <= _MOST_AT_ONCE and (cost < _WORTH_SPLITTING or thread_count() == 1):
        return tile(A, B)
    out = np.empty((A.n, B.n), A.dtype)
    bands = [(band, A[band]) for band in spans(A.n, 2 * TILE_ROWS)]

    def fill(span: slice) -> None:
        columns = B[span]
        for band, rows in bands:
            checkpoint()
            out[band, span] = tile(rows, columns)

    parallel_map(fill, tasks(B.n, tile_width(A.n), cost), cost)
    return out
