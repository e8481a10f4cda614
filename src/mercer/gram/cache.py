"""The rows of a Gram matrix that a solver has used most recently."""

from __future__ import annotations

import numpy as np

from mercer.backends.cpu.matrices import gather
from mercer.backends.cpu.tiles import tile_width
from mercer.gram.base import BAND_ROWS, Gram
from mercer.gram.stored import StoredGram, Table
from mercer.runtime.compiled import loop
from mercer.runtime.spans import even_spans, spans
from mercer.runtime.threads import parallel_map

_RELEASED = -1  # as a time of last use; 0 stands for never
_WORTH_RECYCLING = 64 << 20  # bytes: a smaller cache keeps all its rows


class RowCache(Table):
    """A table with room for `capacity` rows, filled on demand. It serves one solver, so it needs no lock."""

    origin: Gram

    def __init__(self, origin: Gram, capacity: int) -> None:
        # The system provides these pages only as they are written.
        super().__init__(np.empty((capacity, origin.n), origin.dtype), origin)
        self.slot_of = np.full(origin.n, -1)
        self.row_in = np.full(capacity, -1)
        self.last_used = np.zeros(capacity, np.int64)
        self.clock = 0

    def diag(self) -> np.ndarray:
        return self.origin.diag()

    def block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        slots = self.slot_of[rows]
        absent = np.flatnonzero(slots < 0)
        if len(absent) == len(rows):
            return self.origin.block(rows, None if cols is rows else cols)
        out = gather(self.matrix, np.maximum(slots, 0), cols)
        if len(absent) and cols is rows:
            mirrored = np.where(slots < 0, -1, np.arange(len(rows)))
            _complete(out, absent, absent, self.origin.block(rows[absent]), absent, out, mirrored, 0, len(cols))
        elif len(absent):
            out[absent] = self.origin.block(rows[absent], cols)
        return out

    def dot(self, view: StoredGram, cols: np.ndarray, coef: np.ndarray) -> np.ndarray:
        out = np.zeros((view.n, *coef.shape[1:]))
        absent = self.slot_of[cols] < 0
        if np.count_nonzero(absent) > np.count_nonzero(self.last_used <= 0) and 4 * view.n < self.origin.n:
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
        for span in spans(len(absent), 2 * BAND_ROWS):
            new = absent[span]
            places = self._vacate(len(new))
            self._compute(new, places)
            self.slot_of[new], self.row_in[places], self.last_used[places] = places, new, self.clock
        return self.slot_of[rows]

    def _compute(self, rows: np.ndarray, places: np.ndarray) -> None:
        """The matrix is symmetric, so the rows already held supply their own columns of the new ones."""
        unknown, against = np.flatnonzero(self.slot_of < 0), self.origin.against(rows)
        pieces = even_spans(len(unknown), 2 * tile_width(len(rows)))
        edges = [0, *(unknown[piece.start] for piece in pieces[1:]), self.origin.n]

        def fill(number: int) -> None:
            columns, (start, stop) = unknown[pieces[number]], edges[number : number + 2]
            _complete(self.matrix, places, rows, against(columns), columns, self.matrix, self.slot_of, start, stop)

        parallel_map(fill, range(len(pieces)), self.origin.cost * len(unknown) * (len(rows) + 20))

    def keep(self, rows: np.ndarray) -> None:
        if np.count_nonzero(self.row_in >= 0) * self.matrix[0].nbytes > _WORTH_RECYCLING:
            self.clock += 1
            slots = self.slot_of[rows]
            self.last_used[self.row_in >= 0] = _RELEASED
            self.last_used[slots[slots >= 0]] = self.clock

    def _vacate(self, count: int) -> np.ndarray:
        """Slots for new rows: released ones, then those never used, then the least recently used."""
        places = np.argsort(self.last_used, kind="stable")[:count]
        evicted = self.row_in[places]
        self.slot_of[evicted[evicted >= 0]] = -1
        return places


@loop
def _complete(
    out: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    fresh: np.ndarray,
    fresh_columns: np.ndarray,
    held: np.ndarray,
    slots: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Fill out[places, start:stop] with `rows`: from `fresh`, and from `held` for each column j with slots[j] ≥ 0."""
    for i in range(len(rows)):
        place = np.uint64(places[i])
        for k in range(len(fresh_columns)):
            out[place, np.uint64(fresh_columns[k])] = fresh[i, k]
    for j in range(np.uint64(start), np.uint64(stop)):
        slot = slots[j]
        for i in range(len(rows) if slot >= 0 else 0):
            out[np.uint64(places[i]), j] = held[np.uint64(slot), np.uint64(rows[i])]
