"""The rows of a Gram matrix that a solver has used most recently."""

from __future__ import annotations

import numpy as np

from mercer.compiled import loop
from mercer.gram.base import Gram
from mercer.gram.stored import StoredGram, Table
from mercer.gram.tiles import TILE_ROWS, gather, spans


class RowCache(Table):
    """A table with room for `capacity` rows, filled on demand. It serves one solver, so it needs no lock."""

    origin: Gram

    def __init__(self, origin: Gram, capacity: int) -> None:
        # The system provides these pages only as they are written.
        super().__init__(np.empty((capacity, origin.n), origin.dtype), origin)
        self.slot_of = np.full(origin.n, -1)
        self.row_in = np.full(capacity, -1)
        self.last_used = np.zeros(capacity, np.int64)
        self.filled = self.clock = 0

    def diag(self) -> np.ndarray:
        return self.origin.diag()

    def block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        slots = self.slot_of[rows]
        absent = np.flatnonzero(slots < 0)
        if len(absent) == len(rows):
            return self.origin.block(rows, None if cols is rows else cols)
        out = gather(self.matrix, np.maximum(slots, 0), cols)
        if len(absent):
            unknown = np.flatnonzero(self.slot_of[cols] < 0)
            fresh = self.origin.block(rows[absent], None if cols is rows else cols[unknown])
            _complete(out, absent, rows[absent], self.slot_of[cols], fresh, self.matrix)
        return out

    def dot(self, view: StoredGram, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        out = np.zeros((view.n, *coef.shape[1:]))
        absent = self.slot_of[cols] < 0
        if self.filled + np.count_nonzero(absent) > len(self.matrix) and 4 * view.n < self.origin.n:
            # Whole rows would push others out, for the sake of a few of their values.
            out += self.origin.dot_rows(view.rows, cols[absent], coef[absent])
            cols, coef = cols[~absent], coef[~absent]
        for span in spans(len(cols), len(self.matrix) // 2) if len(cols) > len(self.matrix) else [slice(None)]:
            out += self._combine(view, self._fetch(cols[span]), coef[span])
        return out

    def _fetch(self, rows: np.ndarray) -> np.ndarray:
        """Make sure that these rows are held, and return their slots."""
        self.clock += 1
        slots = self.slot_of[rows]
        self.last_used[slots[slots >= 0]] = self.clock
        absent = np.unique(rows[slots < 0])
        if not len(absent):
            return slots
        for span in spans(len(absent), min(2 * TILE_ROWS, max(64, (1 << 23) // self.origin.n))):
            new = absent[span]
            places = self._vacate(len(new))
            # The matrix is symmetric, so the rows already held supply their own columns of the new ones.
            fresh = self.origin.block(new, np.flatnonzero(self.slot_of < 0))
            _complete(self.matrix, places, new, self.slot_of, fresh, self.matrix)
            self.slot_of[new], self.row_in[places], self.last_used[places] = places, new, self.clock
        return self.slot_of[rows]

    def _vacate(self, count: int) -> np.ndarray:
        if self.filled + count <= len(self.matrix):
            self.filled += count
            return np.arange(self.filled - count, self.filled)
        self.filled = len(self.matrix)
        places = np.argsort(self.last_used, kind="stable")[:count]
        evicted = self.row_in[places]
        self.slot_of[evicted[evicted >= 0]] = -1
        return places


@loop
def _complete(
    out: np.ndarray, places: np.ndarray, rows: np.ndarray, slots: np.ndarray, fresh: np.ndarray, held: np.ndarray
) -> None:
    """Fill out[places] with the Gram's `rows`: column j from `held` where slots[j] is a row, else from `fresh`."""
    used = 0
    for first in range(0, len(slots), 64):  # few enough columns that the held rows' lines stay in the cache
        position = used
        for i in range(len(rows)):
            place, row, position = np.uint64(places[i]), np.uint64(rows[i]), used
            for j in range(np.uint64(first), np.uint64(min(first + 64, len(slots)))):
                if slots[j] < 0:
                    out[place, j] = fresh[i, np.uint64(position)]
                    position += 1
                else:
                    out[place, j] = held[np.uint64(slots[j]), row]
        used = position
