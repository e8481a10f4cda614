"""The matrix product of the fused route, in *patches* of six rows that are kept in the processor's registers.

The column points are transposed into a *panel* four cache lines wide. The row points are read where they lie.
`leaf` holds the slope, the factor of the half norms, the share that guards against cancellation, and the factor under
a root; the last two are 0 where they are not wanted.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from mercer.backends.cpu import operations as op
from mercer.backends.cpu import words
from mercer.runtime.lanes import QUAD_BYTES, Flat, Lanes, Variable, counting, emitted, transposed
from mercer.runtime.processor import FEATURES

PATCH_ROWS, PANEL_LINES = 6, 4
# A patch's sums take 24 of AVX-512's 32 registers, or twelve of AVX2's sixteen. A panel lies in *strips* this wide.
_STRIP_LINES = 4 if "avx512f" in FEATURES else 1
_STRIPS, _ROWS, _LINES = PANEL_LINES // _STRIP_LINES, range(PATCH_ROWS), range(_STRIP_LINES)


def _strip(builder: ir.IRBuilder, panel: Flat, width: Any, number: Any) -> Flat:
    """Its depth is the width rounded up to whole lines."""
    depth = builder.and_(builder.add(width, width.type(panel.lanes - 1)), width.type(-panel.lanes))
    return panel.line(builder.mul(builder.mul(number, depth), depth.type(_STRIP_LINES)))


@emitted
def pack(builder: ir.IRBuilder, dense: Flat, width: Any, columns: Flat, flip: Any, panel: Flat) -> None:
    """Transpose the rows `columns` of `dense` into the panel, with the bits of `flip` inverted."""
    lanes, number, size = panel.lanes, width.type, QUAD_BYTES // panel.itemsize
    quads, left = builder.udiv(width, number(size)), builder.urem(width, number(size))

    def transpose(rows: list[Flat], out: Flat, quad: Any, count: Any = None) -> None:
        for k, column in enumerate(transposed([row.at(quad, size) for row in rows], count)):
            place = out.at(quad, size * lanes * _STRIP_LINES).line(k * _STRIP_LINES)
            place.store((column.view() ^ column.view().filled(flip)).view() if words.FLIP else column)

    with counting(builder, _STRIPS) as strip, counting(builder, _STRIP_LINES) as line:
        points = columns.at(strip, _STRIP_LINES * lanes).at(line, lanes)
        rows = [dense.at(points.at(k).scalar(), width) for k in range(lanes)]
        out = _strip(builder, panel, width, strip).line(line)
        with counting(builder, quads) as quad:
            transpose(rows, out, quad)
        with builder.if_then(builder.icmp_unsigned("!=", left, number(0))):
            transpose(rows, out, quads, left)


def _products(
    builder: ir.IRBuilder,
    starts: list[Lanes],
    rows: list[Flat],
    width: Any,
    strip: Flat,
    step: Callable[[Lanes, Lanes, Lanes], Lanes],
) -> list[list[Lanes]]:
    totals = [[Variable(start) for start in starts] for _ in rows]
    with counting(builder, width) as k:
        z = [strip.at(k, _STRIP_LINES * strip.lanes).line(line).load() for line in _LINES]
        for row, own in zip(rows, totals, strict=True):
            x = row.at(k).repeated()
            for line in _LINES:
                own[line].set(step(own[line].get(), x, z[line]))
    return [[total.get() for total in own] for own in totals]


@emitted
def multiply(
    builder: ir.IRBuilder,
    leaf: Flat,
    dense: Flat,
    half_norms: Flat,
    rows: Flat,
    width: Any,
    panel: Flat,
    column_terms: Flat,
    out: Flat,
) -> None:
    """One patch. The column's norm comes first and the row's last, which keeps the partial sums small.

    `column_terms` are the half norms times their factor, over the slope.
    """
    with counting(builder, _STRIPS) as number:
        strip, points = _strip(builder, panel, width, number), [rows.at(r).scalar() for r in _ROWS]
        terms, target = (each.at(number, _STRIP_LINES * panel.lanes) for each in (column_terms, out))
        starts, own = [terms.line(line).load() for line in _LINES], [dense.at(point, width) for point in points]
        totals = _products(builder, starts, own, width, strip, lambda total, x, z: x * z + total)
        slope, by_norm = leaf.repeated(), leaf.at(1).repeated()
        row_terms = [by_norm * half_norms.at(point).repeated() for point in points]
        values = [[slope * total + row_terms[r] for total in totals[r]] for r in _ROWS]
        _store(values, target)
        with builder.if_then(leaf.at(2).is_set()):
            share, gaps = leaf.at(2).repeated() * slope, []
            for line in _LINES:
                gaps.append(_least([row[line] for row in values]) - share * terms.line(line).load())
            with (
                builder.if_then(_least(gaps).any_below(share.filled(0.0)), likely=False),
                counting(builder, PATCH_ROWS) as r,
                counting(builder, _STRIP_LINES) as line,
            ):
                place, limit = target.at(r, PANEL_LINES * out.lanes).line(line), share * terms.line(line).load()
                _take_again(builder, place, limit, dense.at(rows.at(r).scalar(), width), width, strip.line(line))
    _take_roots(builder, leaf, out)


@emitted
def multiply_words(
    builder: ir.IRBuilder,
    leaf: Flat,
    dense: Flat,
    row_terms: Flat,
    rows: Flat,
    width: Any,
    panel: Flat,
    column_terms: Flat,
    factor: Any,
    out: Flat,
) -> None:
    """The same in integers, and so exactly: slope · (factor · ⟨x, z⟩ + the row's term + the column's)."""
    if not words.PER_WORD or out.itemsize != 4:
        return
    with counting(builder, _STRIPS) as number:
        strip, points = _strip(builder, panel, width, number), [rows.at(r).scalar() for r in _ROWS]
        terms, target = (each.at(number, _STRIP_LINES * panel.lanes) for each in (column_terms, out))
        zero, own = terms.load().filled(0), [dense.at(point, width) for point in points]
        totals = _products(builder, [zero] * _STRIP_LINES, own, width, strip, words.add_products)
        values = []
        for r in _ROWS:
            term, scaled = row_terms.at(points[r]).repeated(), [total * zero.filled(factor) for total in totals[r]]
            values.append([(scaled[k] + term + terms.line(k).load()).high_bits(0) * leaf.repeated() for k in _LINES])
        _store(values, target)
    _take_roots(builder, leaf, out)


def _store(values: list[list[Lanes]], out: Flat) -> None:
    for r in _ROWS:
        for line in _LINES:
            out.line(r * PANEL_LINES + line).store(values[r][line])


def _least(values: list[Lanes]) -> Lanes:
    least = values[0]
    for value in values[1:]:
        least = least.at_most(value)
    return least


def _take_roots(builder: ir.IRBuilder, leaf: Flat, out: Flat) -> None:
    """Here the slow roots overlap with the next patch's products."""
    with builder.if_then(leaf.at(3).is_set()):
        factor = leaf.at(3).repeated()
        with counting(builder, PATCH_ROWS * PANEL_LINES) as line:
            out.line(line).store(op.sqrt(factor * out.line(line).load()))


def _take_again(builder: ir.IRBuilder, line: Flat, limit: Lanes, row: Flat, width: Any, strip: Flat) -> None:
    """If too many digits of a line's squared distances have cancelled, sum the squared gaps directly."""
    with builder.if_then(line.load().any_below(limit)):
        total = Variable(limit.filled(0.0))
        with counting(builder, width) as k:
            gap = strip.at(k, _STRIP_LINES * strip.lanes).load() - row.at(k).repeated()
            total.set(gap * gap + total.get())
        line.store(total.get())


@emitted
def add_sparse(
    builder: ir.IRBuilder, values: Flat, columns: Flat, count: Any, line_of: Flat, lines: Flat, out: Flat
) -> None:
    """Add one row's sparse entries, each times the lines of its column. Those of an absent column are 0."""
    totals = [Variable(out.line(line).load()) for line in range(PANEL_LINES)]
    with counting(builder, count) as k:
        x, z = values.at(k).repeated(), lines.at(line_of.at(columns.at(k).scalar()).scalar())
        for line, total in enumerate(totals):
            total.set(x * z.line(line).load() + total.get())
    for line, total in enumerate(totals):
        out.line(line).store(total.get())


@emitted
def add_rows(builder: ir.IRBuilder, values: Flat, coef: Flat, count: Any, sums: Flat) -> None:
    """Add Σ coef[k] · row k of `values` to `sums`, which are float64."""
    _add_rows(builder, values, lambda k: k, coef, count, sums)


@emitted
def add_listed_rows(builder: ir.IRBuilder, values: Flat, places: Flat, coef: Flat, count: Any, sums: Flat) -> None:
    """The same with row places[k]."""
    _add_rows(builder, values, lambda k: places.at(k).scalar(), coef, count, sums)


def _add_rows(
    builder: ir.IRBuilder, values: Flat, place: Callable[[Any], Any], coef: Flat, count: Any, sums: Flat
) -> None:
    totals = [Variable(values.load().filled(0.0)) for _ in range(PANEL_LINES)]
    with counting(builder, count) as k:
        x, row = coef.at(k).repeated(), values.at(place(k), PANEL_LINES * values.lanes)
        for line, total in enumerate(totals):
            total.set(x * row.line(line).load() + total.get())
    for line, total in enumerate(totals):
        sums.at(line, values.lanes).accumulate(total.get())


@emitted
def copy_row(builder: ir.IRBuilder, values: Flat, count: Any, out: Flat) -> None:
    with builder.if_else(builder.icmp_signed("==", count, count.type(PANEL_LINES * out.lanes))) as (whole, part):
        with whole:
            for line in range(PANEL_LINES):
                out.line(line).store(values.line(line).load())
        with part:
            out.copy_from(values, count)


@emitted
def outer(builder: ir.IRBuilder, adds: Any, own: Flat, rows: Flat, height: Any, columns: Flat, out: Flat) -> None:
    """Each row's own value plus, or else times, each column's."""
    with builder.if_else(builder.icmp_signed("!=", adds, adds.type(0))) as branches:
        for branch, join in zip(branches, (Lanes.__add__, Lanes.__mul__), strict=True):
            with branch, counting(builder, height) as r:
                value, target = own.at(rows.at(r).scalar()).repeated(), out.at(r, PANEL_LINES * out.lanes)
                for line in range(PANEL_LINES):
                    target.line(line).store(join(columns.line(line).load(), value))
