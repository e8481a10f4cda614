"""The fused route's compiled loop: one piece of a request, from the points to the values or their sums.

A matrix product, a formula and a sum each cost less than the pass over a tile that they would make. Here the
interpreter finishes a few patches of the product at a time, as soon as they are made, within the first cache.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.backends.cpu import panels, words
from mercer.backends.cpu.interpreter import CODES, LINES, TARGET, stored_step
from mercer.backends.cpu.panels import PANEL_LINES, PATCH_ROWS
from mercer.runtime import requests as asked
from mercer.runtime.compiled import inner_loop
from mercer.runtime.native import ahead, entry_point, pointer, recast

HEIGHT = LINES // PANEL_LINES
"""The rows that one of the interpreter's registers holds."""
BAND = 4 * HEIGHT
"""The rows whose values are kept until several sums have taken their shares."""
SUMMED = 12
"""Terms of a sum in the points' precision: more in float32 would add more error than the values have."""
_STAGGER = 7  # sixteenths of the rows, so that any few pieces in a row begin far apart
LEAF, SUM, PRODUCT = range(3)
"""How an input of the program comes about."""

# A source is an array of numbers and addresses. It begins with the formula,
STEPS, N_STEPS, NUMBERS, RULES, N_INPUTS, LEAF_REGISTER, LEAF_NUMBERS, RESULT_REGISTER = range(8)
# the sizes: of a panel, of a dense row, of all sparse columns; and the factor of products in words, or 0 for floats,
ACROSS, WIDTH, N_SPARSE, FACTOR = range(8, 12)
# the places in the work space, which begins with the registers,
CHOSEN_AT, TERMS_AT, BAND_AT, PANEL_AT, LINE_OF_AT, LINES_AT = range(12, 18)
# and then the row points and the column points, each with these fields.
DENSE, TERMS, VALUES, COLUMNS, STARTS, OWN, COUNT = range(7)
ROW_SIDE, COLUMN_SIDE = 18, 25
# The runs of a request: each band's first run; each run's first entry, and its sum; each entry's row in its band.
BANDS, FIRSTS, FUNCTIONS, PLACES = range(4)


@entry_point
def compute_piece(request: Any, space: Any, piece: int) -> None:
    source = pointer(request[asked.SOURCE], request)
    top, bottom, left, right = asked.extent(request, piece)
    across, spare = source[ACROSS], recast(ahead(space, source[CHOSEN_AT]), np.int64)
    result, band = ahead(space, source[RESULT_REGISTER] * HEIGHT * across), ahead(space, source[BAND_AT])
    all_rows, all_columns = pointer(request[asked.ROWS], request), pointer(request[asked.COLUMNS], request)
    places, stride = pointer(request[asked.PLACES], request), request[asked.STRIDE]
    last_rows = _filled(ahead(all_rows, bottom - (bottom - top) % HEIGHT), (bottom - top) % HEIGHT, HEIGHT, spare)
    if request[asked.OUT]:
        _touch(ahead(pointer(request[asked.OUT], space), left), stride, ahead(places, top), bottom - top, piece)
    for first in range(left, right, across):
        count, columns = min(across, right - first), ahead(all_columns, first)
        columns = columns if count == across else _filled(columns, count, across, ahead(spare, HEIGHT))
        _pack(source, columns, count, space)
        out = ahead(pointer(request[asked.OUT], space), first)
        sums = ahead(pointer(request[asked.SUMS], np.float64), first)
        for row in range(top, bottom, HEIGHT):
            height = min(HEIGHT, bottom - row)
            _evaluate(source, ahead(all_rows, row) if height == HEIGHT else last_rows, height, space)
            for r in range(height if request[asked.OUT] else 0):
                if places[row + r] >= 0:
                    panels.copy_row(ahead(result, r * across), count, ahead(out, places[row + r] * stride))
            if not request[asked.SUMS]:
                continue
            if not request[asked.RUNS]:
                coef = ahead(pointer(request[asked.COEF], space), row)
                for r in range(0, height, SUMMED):
                    panels.add_rows(ahead(result, r * across), ahead(coef, r), min(SUMMED, height - r), sums)
            else:
                for r in range(height):
                    panels.copy_row(ahead(result, r * across), across, ahead(band, (row % BAND + r) * across))
                if (row + height) % BAND == 0 or row + height == bottom:
                    _add_runs(request, row // BAND, band, sums)
        if source[N_SPARSE]:
            _clear_sparse(source, columns, count, space)


@inner_loop
def _touch(out: Any, stride: int, places: Any, count: int, piece: int) -> None:
    """Write to each row, beginning at one that depends on the piece.

    The system clears a huge page for each thread that is the first to write to it. Threads that took the rows in one
    order would all wait for every page.
    """
    start = piece * _STAGGER % 16 * count // 16
    for k in range(start, start + count):
        place = places[k if k < count else k - count]
        if place >= 0:
            out[place * stride] = 0


@inner_loop
def _filled(numbers: Any, count: int, size: int, spare: Any) -> Any:
    """A copy in which the last number fills up, so that a patch never has to stop short."""
    for k in range(size if count else 0):
        spare[k] = numbers[min(k, count - 1)]
    return spare


@inner_loop
def _pack(source: Any, chosen: Any, count: int, space: Any) -> None:
    side, across, leaf = ahead(source, COLUMN_SIDE), source[ACROSS], pointer(source[LEAF_NUMBERS], space)
    flip = words.FLIP if source[FACTOR] else 0
    panels.pack(pointer(side[DENSE], space), source[WIDTH], chosen, flip, ahead(space, source[PANEL_AT]))
    for k in range(source[N_INPUTS]):
        terms = ahead(space, source[TERMS_AT] + k * across)
        if k == source[LEAF_REGISTER] and source[FACTOR]:
            for j in range(across):
                recast(terms, np.int32)[j] = pointer(side[TERMS], np.int32)[chosen[j]]
        elif k == source[LEAF_REGISTER]:
            own, factor = pointer(side[TERMS], space), leaf[1] / leaf[0]
            for j in range(across):
                terms[j] = factor * own[chosen[j]]
        else:
            own = ahead(pointer(side[OWN], space), k * side[COUNT])
            for j in range(across):
                terms[j] = own[chosen[j]]
    if not source[N_SPARSE]:
        return
    # Only the sparse columns that these points use get lines, so that a panel's size does not grow with the width.
    values, columns, starts = pointer(side[VALUES], space), pointer(side[COLUMNS], side), pointer(side[STARTS], side)
    line_of, lines = recast(ahead(space, source[LINE_OF_AT]), np.int32), ahead(space, source[LINES_AT])
    last, n_sparse, slope = 0, source[N_SPARSE], leaf[0]
    for j in range(count):
        for k in range(starts[chosen[j]], starts[chosen[j] + 1]):
            column = min(columns[k], n_sparse)  # new text may have words that no row has
            line = line_of[column]
            last += across * (line == 0)
            line += last * (line == 0)
            line_of[column], lines[line + j] = line, slope * values[k]


@inner_loop
def _clear_sparse(source: Any, chosen: Any, count: int, space: Any) -> None:
    """Leave that part of the work space as it was found: all 0."""
    side, n_sparse = ahead(source, COLUMN_SIDE), source[N_SPARSE]
    columns, starts = pointer(side[COLUMNS], side), pointer(side[STARTS], side)
    line_of, lines = recast(ahead(space, source[LINE_OF_AT]), np.int32), ahead(space, source[LINES_AT])
    last = 0
    for j in range(count):
        for k in range(starts[chosen[j]], starts[chosen[j] + 1]):
            column = min(columns[k], n_sparse)
            last, line_of[column] = max(last, line_of[column]), 0
    for place in range(last + source[ACROSS]):
        lines[place] = 0


@inner_loop
def _evaluate(source: Any, rows: Any, height: int, space: Any) -> None:
    """The formula's values for these rows and the panel, in its result's register."""
    side, across, place = ahead(source, ROW_SIDE), source[ACROSS], source[LEAF_REGISTER]
    size, leaf, dense = HEIGHT * across, pointer(source[LEAF_NUMBERS], space), pointer(side[DENSE], space)
    terms, panel, out = ahead(space, source[TERMS_AT]), ahead(space, source[PANEL_AT]), ahead(space, place * size)
    for r in range(0, height, PATCH_ROWS):
        patch, own, target = ahead(rows, r), ahead(terms, place * across), ahead(out, r * across)
        if source[FACTOR]:
            by_row, by_column = pointer(side[TERMS], np.int32), recast(own, np.int32)
            panels.multiply_words(leaf, dense, by_row, patch, source[WIDTH], panel, by_column, source[FACTOR], target)
        else:
            panels.multiply(leaf, dense, pointer(side[TERMS], space), patch, source[WIDTH], panel, own, target)
    if source[N_SPARSE]:
        values, columns, starts = (
            pointer(side[VALUES], space),
            pointer(side[COLUMNS], side),
            pointer(side[STARTS], side),
        )
        line_of, lines = recast(ahead(space, source[LINE_OF_AT]), np.int32), ahead(space, source[LINES_AT])
        for r in range(height):
            at, stop = starts[rows[r]], starts[rows[r] + 1]
            panels.add_sparse(ahead(values, at), ahead(columns, at), stop - at, line_of, lines, ahead(out, r * across))
    for k in range(source[N_INPUTS]):
        if k != place:
            adds, own = pointer(source[RULES], side)[k] == SUM, ahead(pointer(side[OWN], space), k * side[COUNT])
            panels.outer(adds, own, rows, height, ahead(terms, k * across), ahead(space, k * size))
    codes, numbers = pointer(source[STEPS], np.int32), pointer(source[NUMBERS], space)
    for step in range(source[N_STEPS]):
        target = ahead(space, codes[step * CODES + TARGET] * size)
        stored_step(codes, numbers, step, space, height * PANEL_LINES, target)


@inner_loop
def _add_runs(request: Any, number: int, band: Any, sums: Any) -> None:
    runs, coef = pointer(request[asked.RUNS], request), pointer(request[asked.COEF], band)
    bands, firsts = pointer(runs[BANDS], runs), pointer(runs[FIRSTS], runs)
    functions, places = pointer(runs[FUNCTIONS], runs), pointer(runs[PLACES], runs)
    for run in range(bands[number], bands[number + 1]):
        out = ahead(sums, functions[run] * request[asked.STRIDE])
        for at in range(firsts[run], firsts[run + 1], SUMMED):
            panels.add_listed_rows(band, ahead(places, at), ahead(coef, at), min(SUMMED, firsts[run + 1] - at), out)
