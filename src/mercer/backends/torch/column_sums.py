"""Products and distances on a device. Each is a sum over the columns, Σ term(x, z), for every pair of two sets of rows.

A GPU's time goes by the bytes that it moves, so each sum is written to pass over its tile as few times as it can.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from mercer.backends.cpu.vectors import CANCELLED
from mercer.runtime.spans import spans

_MATCH_NUMBERS = 8  # that are held at once for each pair of sparse entries


class ColumnSum(NamedTuple):
    term: Callable[[Tensor, Tensor], Tensor]
    dense: Callable[[Tensor, Tensor, int], Tensor]
    """The tile for dense rows, given how many numbers a temporary may hold."""
    cancels: bool
    """Whether `dense` loses digits for rows that are close together."""
    common_share: float
    """Of a tile's pairs. If more have an entry in a sparse column, it is cheaper as a dense one. An estimate."""


def _dense_squared_distances(a: Tensor, b: Tensor, room: int) -> Tensor:
    return torch.addmm(b.square().sum(1), a, b.T, alpha=-2).add_(a.square().sum(1, keepdim=True))


def _chi_squared(x: Tensor, z: Tensor) -> Tensor:
    gaps = x - z
    return gaps * (gaps / (x + z).clamp_(min=torch.finfo(x.dtype).tiny))


def _dense_chi_squared(a: Tensor, b: Tensor, room: int) -> Tensor:
    """(x − z)² / (x + z) is x + z − 4 / (1/x + 1/z), which takes a third of the passes."""
    tile = a.sum(1, keepdim=True) + b.sum(1)
    left, right = (rows.T.contiguous().abs().reciprocal_() for rows in (a, b))  # abs, so that −0 gives +∞ too
    for span in spans(len(left), room // (tile.numel() + 1) + 1):
        tile.sub_((left[span, :, None] + right[span, None]).reciprocal_().sum(0), alpha=4)
    return tile


PRODUCTS = ColumnSum(torch.mul, lambda a, b, room: a @ b.T, False, 1e-3)
SQUARED_DISTANCES = ColumnSum(lambda x, z: (x - z).square_(), _dense_squared_distances, True, 1e-3)
L1_DISTANCES = ColumnSum(lambda x, z: (x - z).abs_(), lambda a, b, room: torch.cdist(a, b, p=1), False, 1e-2)
CHI_SQUARED_DISTANCES = ColumnSum(_chi_squared, _dense_chi_squared, True, 1e-1)


def dense_tile(kind: ColumnSum, a: Tensor, b: Tensor, room: int, careful: bool) -> Tensor:
    """If `careful`, the sums that have cancelled too many digits are taken again directly."""
    tile = kind.dense(a, b, room)
    if kind.cancels and careful:
        rows, columns = _cancelled(tile, _against_zero(kind, a).sum(1), _against_zero(kind, b).sum(1))
        for span in spans(len(rows), room // (a.shape[1] + 1) + 1):
            tile[rows[span], columns[span]] = kind.term(a[rows[span]], b[columns[span]]).sum(1)
    return tile


def sparse_tile(kind: ColumnSum, a: Any, b: Any, room: int, careful: bool, device: Any) -> Tensor:
    """The same for CSR matrices on the host. Only the columns that many pairs of rows share are made dense."""
    used = np.unique(np.concatenate([a.indices, b.indices]))
    left, right = (_by_columns(rows, used) for rows in (a, b))
    matches = np.diff(left.indptr).astype(np.int64) * np.diff(right.indptr)
    is_common = matches > kind.common_share * a.shape[0] * b.shape[0]
    tile = _rare_tile(kind, left[:, ~is_common], right[:, ~is_common], room, device)
    common = np.flatnonzero(is_common)
    for span in spans(len(common), room // (a.shape[0] + b.shape[0]) + 1):
        own, theirs = (device.place(rows[:, common[span]]).tensor for rows in (left, right))
        tile += kind.dense(own, theirs, room)
    if careful:
        rows, columns = _cancelled(tile, _row_sums(kind, left, device), _row_sums(kind, right, device))
        longest = sum(np.diff(each.indptr).max() for each in (a, b))
        for span in spans(len(rows), room // (_MATCH_NUMBERS * longest + 1) + 1):
            pairs = a[device.fetch(rows[span])], b[device.fetch(columns[span])]
            tile[rows[span], columns[span]] = _row_by_row(kind, *pairs, device)
    return tile


def _against_zero(kind: ColumnSum, values: Tensor) -> Tensor:
    """The terms of entries whose column is empty in the other row."""
    return kind.term(values, values.new_zeros(()))


def _cancelled(tile: Tensor, own: Tensor, theirs: Tensor) -> tuple[Tensor, ...]:
    """The places of the distances that are far smaller than those of their two rows from 0."""
    share = CANCELLED[np.dtype(f"f{tile.itemsize}")]
    return (tile < share * own[:, None] + share * theirs).nonzero(as_tuple=True)


def _by_columns(rows: Any, used: np.ndarray) -> sparse.csc_array:
    narrowed = sparse.csr_array(
        (rows.data, np.searchsorted(used, rows.indices), rows.indptr), (rows.shape[0], len(used))
    )
    return narrowed.tocsc()


def _added_up(values: Tensor, places: Tensor, size: int) -> Tensor:
    """Not by `index_add_`, whose order of adding on a GPU changes from run to run."""
    return values.new_zeros(size).index_put_((places,), values, accumulate=True)


def _row_sums(kind: ColumnSum, rows: sparse.csc_array, device: Any) -> Tensor:
    """Each row's sum against a row of zeros."""
    return _added_up(_against_zero(kind, device.send(rows.data)), device.send(rows.indices), rows.shape[0])


def _rare_tile(kind: ColumnSum, a: sparse.csc_array, b: sparse.csc_array, room: int, device: Any) -> Tensor:
    """Start as if no two rows shared a column, and correct that for each two entries that do."""
    tile = _row_sums(kind, a, device)[:, None] + _row_sums(kind, b, device)
    own_values, own_rows, their_values, their_rows = map(device.send, (a.data, a.indices, b.data, b.indices))
    # Entry i of `a` matches counts[i] entries of `b`, from firsts[i] on. Its matches have the numbers up to ends[i].
    lengths = np.diff(a.indptr)
    counts, firsts = np.repeat(np.diff(b.indptr), lengths), np.repeat(b.indptr[:-1], lengths)
    ends = np.cumsum(counts, dtype=np.int64)
    placed_ends, shifts = device.send(ends), device.send(firsts - (ends - counts))
    for span in spans(int(counts.sum()), room // _MATCH_NUMBERS + 1):
        numbers = torch.arange(span.start, span.stop, device=tile.device)
        own = torch.searchsorted(placed_ends, numbers, right=True)
        theirs = numbers + shifts[own]
        x, z = own_values[own], their_values[theirs]
        corrections = kind.term(x, z) - _against_zero(kind, x) - _against_zero(kind, z)
        tile.index_put_((own_rows[own], their_rows[theirs]), corrections, accumulate=True)
    return tile


def _row_by_row(kind: ColumnSum, a: sparse.csr_array, b: sparse.csr_array, device: Any) -> Tensor:
    """The sum for each row of `a` with the same row of `b`, term by term."""
    rows, columns = (abs(a) + abs(b)).nonzero()
    terms = kind.term(device.send(a[rows, columns]), device.send(b[rows, columns]))
    return _added_up(terms, device.send(rows), a.shape[0])
