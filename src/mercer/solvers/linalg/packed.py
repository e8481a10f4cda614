"""Many small symmetric systems at once, for which a call of LAPACK would cost more than the work.

Matrices are systems × packed values: the lower triangle, row by row. So a leading block is the start of its matrix,
and shorter vectors are solved with that block. A Cholesky factor holds its diagonal inverted.
"""

import numpy as np

from mercer.runtime.compiled import reduction


def diagonal_places(size: int) -> np.ndarray:
    """Where the diagonal lies among the packed values."""
    return np.arange(1, size + 1).cumsum() - 1


@reduction
def factorise(matrices: np.ndarray, size: int) -> bool:
    """Overwrite each matrix with its factor L. False if one is not positive definite."""
    for system in range(len(matrices)):
        matrix = matrices[system]
        # Column by column, since the entries of a column do not wait for each other.
        for j in range(size):
            start = j * (j + 1) // 2
            pivots = matrix[start:]
            pivot = pivots[j]
            for k in range(j):
                pivot -= pivots[k] * pivots[k]
            if not pivot > 0:
                return False
            pivots[j] = inverse = 1 / np.sqrt(pivot)
            for i in range(j + 1, size):
                start += i
                row = matrix[start:]
                total = row[j]
                for k in range(j):
                    total -= row[k] * pivots[k]
                row[j] = total * inverse
    return True


def solve(factors: np.ndarray, vectors: np.ndarray, transposed: bool = False) -> np.ndarray:
    """L⁻¹ or L'⁻¹ times each of a system's vectors, which are systems × vectors × entries."""
    solved = np.array(vectors, np.float64, order="C")
    (_backward if transposed else _forward)(factors, solved)
    return solved


@reduction
def _forward(factors: np.ndarray, vectors: np.ndarray) -> None:
    for system in range(len(factors)):
        for i in range(vectors.shape[2]):
            row = factors[system, i * (i + 1) // 2 :]
            for number in range(vectors.shape[1]):
                vector = vectors[system, number]
                total = vector[i]
                for k in range(i):
                    total -= row[k] * vector[k]
                vector[i] = total * row[i]


@reduction
def _backward(factors: np.ndarray, vectors: np.ndarray) -> None:
    for system in range(len(factors)):
        for i in range(vectors.shape[2] - 1, -1, -1):
            row = factors[system, i * (i + 1) // 2 :]
            for number in range(vectors.shape[1]):
                vector = vectors[system, number]
                vector[i] = entry = vector[i] * row[i]
                for k in range(i):
                    vector[k] -= row[k] * entry


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each matrix times its one vector."""
    products = np.zeros(vectors.shape)
    _times(np.ascontiguousarray(matrices), np.ascontiguousarray(vectors), products)
    return products


@reduction
def _times(matrices: np.ndarray, vectors: np.ndarray, products: np.ndarray) -> None:
    for system in range(len(matrices)):
        vector, product = vectors[system], products[system]
        for i in range(len(vector)):
            row, entry = matrices[system, i * (i + 1) // 2 :], vector[i]
            total = row[i] * entry
            for k in range(i):
                total += row[k] * vector[k]
                product[k] += row[k] * entry
            product[i] = total
