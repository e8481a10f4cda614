"""Samples as users give them: arrays, sparse matrices, data frames and lists."""

import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

Samples = Any
"""A NumPy array, a CSR matrix or a pandas data frame, with one sample a row."""


def is_foreign_frame(X: Any) -> bool:
    """Whether X is a table of Polars' or Arrow's."""
    return hasattr(X, "to_pandas") and hasattr(X, "schema")


def from_tensor(values: Any) -> Any:
    """One of PyTorch's tensors, on any device, as an array or a sparse matrix. All else stays as it is."""
    if (torch := sys.modules.get("torch")) is None or not isinstance(values, torch.Tensor):
        return values
    values = values.detach().cpu()
    values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    if values.layout == torch.strided:
        return values.numpy()
    entries = values.to_sparse_coo().coalesce()
    return sparse.csr_array((entries.values().numpy(), tuple(entries.indices().numpy())), tuple(values.shape))


def as_samples(X: Any) -> Samples:
    """Put any input in a form whose rows can be taken, without changing its values."""
    X = from_tensor(X)
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, np.ndarray) or (hasattr(X, "iloc") and X.ndim == 2):
        return X
    if is_foreign_frame(X):
        return X.to_pandas()  # the columns keep their names
    if isinstance(X, str):
        raise ValueError("Expected a list of samples, got a single string. Put it in a list.")
    # Not through NumPy's own strings, which are all as wide as the longest and swallow numbers.
    objects = _nested(X) if isinstance(X, Sequence) else np.asarray(X, dtype=object)
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in objects.flat)
    return np.asarray(X) if numeric else objects


def _nested(samples: Sequence[Any]) -> np.ndarray:
    """An array of objects, with a further axis for each level of plain lists, tuples or arrays that agree in shape.

    NumPy would also take apart anything else that has a length and items, such as a graph or a data frame.
    """
    cells = np.fromiter(samples, object)
    shape = [len(cells)]
    while len(cells) and (inner := _row_shape(cells[0])):
        shapes = set(map(_row_shape, cells))
        if any(each[:1] != inner[:1] for each in shapes) or len({each for each in shapes if len(each) > 1}) > 1:
            break
        cells = np.fromiter(chain.from_iterable(cells), object)
        shape.append(inner[0])
    return cells.reshape(shape)


def _row_shape(cell: Any) -> tuple[int, ...]:
    """The shape of an array, the length of a plain sequence, and nothing for any other object."""
    if type(cell) in (list, tuple, range):
        return (len(cell),)
    return cell.shape if type(cell) in (np.ndarray, np.memmap) else ()


def take(X: Samples, rows: np.ndarray | slice) -> Samples:
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def joined(first: Samples, second: Samples) -> Samples:
    """The rows of both, in the kind of container that the first has."""
    if hasattr(first, "iloc"):
        import pandas as pd

        second = second if hasattr(second, "iloc") else pd.DataFrame(as_dense(second), columns=first.columns)
        return pd.concat([first, second], ignore_index=True)
    if sparse.issparse(first):
        return sparse.vstack([first, sparse.csr_array(second)], format="csr")
    second = np.asarray(as_dense(second))
    if first.shape[1:] != second.shape[1:]:  # series of other lengths
        return np.fromiter(chain(first, second), object)
    return np.concatenate([first, second])


def in_order_of(X: Samples, Z: Samples) -> Samples:
    """Z with its columns where X has them, if both are data frames with the same names."""
    named = hasattr(X, "columns") and hasattr(Z, "columns") and X.columns.is_unique and Z.columns.is_unique
    return Z[X.columns] if named and set(X.columns) == set(Z.columns) else Z


def as_numbers(X: Any, *, checked: bool = True) -> Samples:
    """A two-dimensional float64 array, or a CSR matrix with sorted, distinct entries. X is left untouched."""
    if sparse.issparse(X):
        X = X.tocsr().astype(np.float64, copy=False)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    else:
        try:
            holds_rows = isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype == object  # such as named tuples
            X = np.asarray(X.tolist() if holds_rows else X, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"This kernel takes a table of numbers ({error}). For text, use a string kernel such as Spectrum; "
                "for a mixed table, give each kernel its columns with .on(...)."
            ) from None
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array with one sample a row, got {X.ndim}D. Reshape your data.")
    return refuse_non_finite(X) if checked else X


def refuse_non_finite(X: Samples) -> Samples:
    if not np.isfinite(X.data if sparse.issparse(X) else X).all():
        raise ValueError("Input X contains NaN or infinity.")
    return X


def as_dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def check_same_width(width: int, X: Samples) -> None:
    if X.shape[1] != width:
        raise ValueError(f"The two sets of points differ in width: {width} and {X.shape[1]} features.")


def as_texts(X: Samples) -> list[str]:
    """The strings of a sequence, or of a table with one column."""
    if X.ndim == 2 and X.shape[1] == 1 and not sparse.issparse(X):
        X = np.asarray(X)[:, 0]
    if X.ndim != 1:
        raise ValueError(
            f"A string kernel takes a list of strings, but got input of shape {X.shape}. "
            "For one column of a table, use .on(column)."
        )
    texts = X.tolist()
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(
                f"A string kernel takes strings, but row {row} holds {text!r:.60}. "
                "Decode bytes, and write a missing text as ''."
            )
    return texts
