"""LIBSVM's data files: one ``label index:value …`` row a line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import IO, Any, Literal

import numpy as np
from scipy import sparse

from mercer.checks import check_choice, check_number
from mercer.files import PathLike, atomic_output, data_error, open_input
from mercer.libsvm.rows import MAX_INDEX, LibsvmRows, blocks, parse_rows, stack, widened

_WRITTEN_VALUES = 1 << 18  # formatted at a time


@dataclass(frozen=True)
class LibsvmData:
    """Rows of a LIBSVM file. Pass `base` and ``X.shape[1]`` when reading further files, and columns stay put."""

    X: sparse.csr_array
    y: np.ndarray
    base: int
    """The index that column 0 holds."""
    labels: np.ndarray
    """`y` as the file spells it."""
    lines: np.ndarray
    """Each row's line number."""
    n_ignored: int
    """How many entries other than 0 lay outside the columns asked for."""


def read_libsvm(
    path: PathLike,
    *,
    base: int | None = None,
    n_features: int | None = None,
    extra: Literal["error", "ignore"] = "error",
    require_labels: bool = True,
) -> LibsvmData:
    """Read a LIBSVM data file: one ``label index:value …`` row a line.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed by gzip, bzip2 or xz. "-" is standard input.
    base : {0, 1}, optional
        The index of the first column. By default 0 if the file has an index 0, and otherwise 1.
    n_features : int, optional
        The number of columns. By default as many as reach the largest index.
    extra : {"error", "ignore"}, default="error"
        What becomes of a value whose index lies outside those columns.
    require_labels : bool, default=True
        If False, a row may begin with its features. Its `y` is then NaN and its label None.

    Returns
    -------
    LibsvmData
        With the attributes `X` (a CSR array), `y`, `base`, `labels` (`y` as the file spells it), `lines` (each row's
        line number) and `n_ignored` (how many values lay outside the columns). Pass `base` and ``X.shape[1]`` when
        you read a further file, and its columns stay put.

    Raises
    ------
    DataError
        For a line that is not of the format. The message names the file, the line and the cause.

    Examples
    --------
    >>> from pathlib import Path
    >>> from mercer.io import read_libsvm
    >>> _ = Path("rows.txt").write_text("+1 1:0.5 3:2\\n-1 2:7\\n")
    >>> data = read_libsvm("rows.txt")
    >>> data.X.toarray().tolist(), data.y.tolist()
    ([[0.5, 0.0, 2.0], [0.0, 7.0, 0.0]], [1.0, -1.0])
    """
    parts = list(read_rows(path, require_labels=require_labels))
    return arrange(parts, path, base, n_features, extra)


def iter_libsvm(
    path: PathLike,
    *,
    base: int,
    n_features: int,
    extra: Literal["error", "ignore"] = "error",
    require_labels: bool = True,
) -> Iterator[LibsvmData]:
    """Read a LIBSVM data file of any size, about a megabyte at a time.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed by gzip, bzip2 or xz. "-" is standard input.
    base : {0, 1}
        The index of the first column. No single piece of a file can tell it.
    n_features : int
        The number of columns.
    extra : {"error", "ignore"}, default="error"
        What becomes of a value whose index lies outside those columns.
    require_labels : bool, default=True
        If False, a row may begin with its features. Its `y` is then NaN and its label None.

    Yields
    ------
    LibsvmData
        The next rows, as `read_libsvm` gives them.

    Raises
    ------
    DataError
        For a line that is not of the format. The message names the file, the line and the cause.

    Examples
    --------
    >>> from mercer.io import iter_libsvm, write_libsvm
    >>> write_libsvm("rows.txt", [[0.5, 0], [0, 7]], [1, -1])
    >>> [part.X.shape for part in iter_libsvm("rows.txt", base=1, n_features=5)]
    [(2, 5)]
    """
    for rows in read_rows(path, require_labels=require_labels):
        yield arrange([rows], path, base, n_features, extra)


def read_rows(path: PathLike, stream: IO[bytes] | None = None, *, require_labels: bool = True) -> Iterator[LibsvmRows]:
    """The file's rows in blocks, none of them empty. `stream` is the file, if it is open already."""
    empty = True
    with open_input(path) if stream is None else nullcontext(stream) as source:
        for text, line in blocks(source, path):
            rows = parse_rows(text, path, line, optional=not require_labels)
            if len(rows.lines):
                empty = False
                yield rows
    if empty:
        raise data_error(path, "the file has no data rows")


def arrange(
    parts: list[LibsvmRows],
    path: PathLike,
    base: int | None = None,
    n_features: int | None = None,
    extra: str = "error",
) -> LibsvmData:
    """Join blocks of rows, and turn indices into columns."""
    check_choice("base", base, (0, 1, None))
    check_choice("extra", extra, ("error", "ignore"))
    X, lines = stack([part.features for part in parts]), np.concatenate([part.lines for part in parts])
    if base is None:
        base = 0 if (X.indices == 0).any() else 1
    if n_features is None:
        n_features = max(X.shape[1] - base, 0)
    check_number("n_features", n_features, least=0, most=MAX_INDEX + 1, whole=True)
    outside = (X.indices < base) | (X.indices >= base + n_features)
    ignored = np.flatnonzero(outside & (X.data != 0))
    if len(ignored) and extra == "error":
        cause = f"index {X.indices[ignored[0]]} is outside the expected range, {base} to {base + n_features - 1}"
        raise data_error(path, cause, int(lines[np.searchsorted(X.indptr, ignored[0], "right") - 1]))
    X.data[outside] = 0
    X.eliminate_zeros()
    y = np.concatenate([part.leading[:, 0] for part in parts])
    labels = np.full(len(y), None, object)
    labels[~np.isnan(y)] = [word for part in parts for word in part.words.to_pylist()]
    return LibsvmData(widened(X, n_features, -base), y, base, labels, lines, len(ignored))


def looks_like_libsvm(head: str) -> bool:
    """Whether the start of a text has LIBSVM's form. Later rows may be bad: the reader will say how."""
    rows = (line.partition("#")[0].split() for line in head.lstrip("\ufeff").splitlines())
    # The first row with more than a label decides.
    words = next((words for words in rows if len(words) > 1 or ":" in "".join(words)), [])
    pairs = [bool(re.fullmatch(r"(\d+|qid):[^\s:,;]*", word)) for word in words[:4]]
    if len(pairs) > 2 and all(pairs[1:]) and not any(re.fullmatch(r"\d\d?:\d\d", word) for word in words[1:3]):
        return True  # whatever the label is, these are features and not times of day
    return any(pairs[:2]) and (all(pairs[:2]) or bool(re.fullmatch(r"[-+.\deE]+", words[0])))


def write_libsvm(path: PathLike, X: Any, y: Any, *, base: int = 1) -> None:
    """Write a LIBSVM data file, with every digit, so that nothing is lost.

    Parameters
    ----------
    path : str or path
        The file, which is replaced only once all is written.
    X : array or sparse matrix of shape (rows, columns)
        Finite numbers. Zeros are left out.
    y : array of shape (rows,)
        A number for each row.
    base : {0, 1}, default=1
        The index of the first column.

    Examples
    --------
    >>> from pathlib import Path
    >>> from mercer.io import write_libsvm
    >>> write_libsvm("rows.txt", [[0.5, 0], [0, 7]], [1, -1])
    >>> Path("rows.txt").read_text().splitlines()
    ['1 1:0.5', '-1 2:7']
    """
    check_choice("base", base, (0, 1))
    try:
        y = np.asarray(y, np.float64)
        X = sparse.csr_array(X if sparse.issparse(X) else np.asarray(X, np.float64), dtype=np.float64, copy=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A LIBSVM file holds a table of numbers and numeric labels ({error}).") from None
    if X.ndim != 2 or y.shape != X.shape[:1]:
        raise ValueError(f"Expected a 2D X and one label a row, got shapes {X.shape} and {y.shape}.")
    X.sum_duplicates()
    X.eliminate_zeros()
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("A LIBSVM file cannot hold NaN or infinity.")
    with atomic_output(path) as stream:
        stream.writelines(format_rows(map(exact, y.tolist()), X, base))


def exact(value: float) -> str:
    """The shortest text that reads back as this very number."""
    return repr(float(value)).removesuffix(".0")


def format_rows(heads: Iterable[str], X: sparse.csr_array, base: int, spell: Any = exact) -> Iterator[bytes]:
    """The text of each row's head and stored entries, many lines at a time."""
    heads, step = iter(heads), max(_WRITTEN_VALUES * X.shape[0] // max(X.nnz, X.shape[0], 1), 1)
    for first in range(0, X.shape[0], step):
        part = X[first : first + step]
        pairs = [
            f" {i + base}:{spell(value)}" for i, value in zip(part.indices.tolist(), part.data.tolist(), strict=True)
        ]
        starts = part.indptr.tolist()
        lines = (f"{next(heads)}{''.join(pairs[starts[i] : starts[i + 1]])}\n" for i in range(part.shape[0]))
        yield "".join(lines).encode()
