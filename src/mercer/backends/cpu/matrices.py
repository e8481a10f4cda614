"""Loops that read and sum the rows of a matrix in memory."""

import numpy as np

from mercer.arrays import Array
from mercer.runtime.compiled import loop, reduction
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map, thread_count

FEW_VECTORS = 4
"""With more, BLAS multiplies faster, although in float32 it loses some digits."""


@loop
def add_rows(
    matrix: np.ndarray, first_column: int, rows: np.ndarray, coef: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    """out[p] += Σ coef[k] · matrix[rows[k], first_column:] over k in starts[p] : starts[p + 1].

    `coef` has the precision of the matrix. Only four terms are summed in it: the running sum is float64.
    """
    first, width = np.uint64(first_column), np.uint64(out.shape[1])
    for p in range(out.shape[0]):
        k, stop = starts[p], starts[p + 1]
        while k + 3 < stop:
            r0, r1, r2, r3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
            c0, c1, c2, c3 = coef[k], coef[k + 1], coef[k + 2], coef[k + 3]
            for j in range(width):
                t = first + j
                out[p, j] += c0 * matrix[r0, t] + c1 * matrix[r1, t] + c2 * matrix[r2, t] + c3 * matrix[r3, t]
            k += 4
        while k < stop:
            r0, c0 = rows[k], coef[k]
            for j in range(width):
                out[p, j] += c0 * matrix[r0, first + j]
            k += 1


def weighted_rows(matrix: np.ndarray, rows: np.ndarray, coef: np.ndarray, columns: slice) -> np.ndarray:
    """coef @ matrix[rows, columns] in float64, for a vector `coef`, without copying the rows."""
    out = np.zeros((1, columns.stop - columns.start))
    add_rows(matrix, columns.start, rows, coef.astype(matrix.dtype), np.array([0, len(rows)]), out)
    return out[0]


def both_products(matrix: Array, right: np.ndarray, left: np.ndarray) -> tuple[Array, Array]:
    """matrix @ right and matrix' @ left. With few vectors the time goes to reading, so that is done once."""
    if right.shape[1] > FEW_VECTORS or not isinstance(matrix, np.ndarray) or len(matrix) % 4:
        return matrix @ right, matrix.T @ left
    by_row, by_column = np.empty(left.shape[::-1], matrix.dtype), np.zeros(right.shape[::-1], matrix.dtype)
    _both_products(matrix, right.T.copy(), left.T.copy(), by_row, by_column)
    return by_row.T, by_column.T


@reduction
def _both_products(
    matrix: np.ndarray, right: np.ndarray, left: np.ndarray, by_row: np.ndarray, by_column: np.ndarray
) -> None:
    """Here the vectors are rows. A step takes a row from each quarter of the matrix: long streams are read fastest."""
    quarter = len(matrix) // 4
    for i0 in range(quarter):
        i1, i2, i3 = i0 + quarter, i0 + 2 * quarter, i0 + 3 * quarter
        for k in range(len(right)):
            c0, c1, c2, c3 = left[k, i0], left[k, i1], left[k, i2], left[k, i3]
            s0 = s1 = s2 = s3 = matrix.dtype.type(0)
            for j in range(matrix.shape[1]):
                a0, a1, a2, a3, x = matrix[i0, j], matrix[i1, j], matrix[i2, j], matrix[i3, j], right[k, j]
                s0, s1, s2, s3 = s0 + a0 * x, s1 + a1 * x, s2 + a2 * x, s3 + a3 * x
                by_column[k, j] += c0 * a0 + c1 * a1 + c2 * a2 + c3 * a3
            by_row[k, i0], by_row[k, i1], by_row[k, i2], by_row[k, i3] = s0, s1, s2, s3


@loop
def _gather(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        row = rows[i]
        for j in range(len(columns)):
            out[i, j] = matrix[row, np.uint64(columns[j])]


def gather(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """matrix[np.ix_(rows, columns)], several times faster."""
    out = np.empty((len(rows), len(columns)), matrix.dtype)
    bands = spans(len(rows), -(-len(rows) // thread_count()))
    parallel_map(lambda band: _gather(matrix, rows[band], columns, out[band]), bands, 2.0 * out.size)
    return out
