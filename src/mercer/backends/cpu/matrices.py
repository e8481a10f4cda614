"""Loops that read and sum the rows of a matrix in memory."""

import numpy as np

from mercer.runtime.compiled import loop
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map, thread_count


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
