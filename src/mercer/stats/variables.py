"""What a test compares: samples of any kind, with the user's kernel or with several that suit them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar
from scipy import sparse
from scipy.spatial.distance import pdist

from mercer.backends.choice import prepare
from mercer.checks import refuse
from mercer.formula.expression import Node
from mercer.formula.metric import squared_metric
from mercer.graphs import are_graphs
from mercer.kernels import GlobalAlignment, Kernel, Linear, Spectrum, WeisfeilerLehman
from mercer.kernels.discrete.alignment import as_series, check_channels
from mercer.machines.named_kernels import check_kernel_parameters, is_precomputed, resolve_kernel, takes_numbers
from mercer.samples import Samples, as_numbers, take
from mercer.tables.encoding.columns import string_kernel
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.encoding.scaling import MOST_LEVELS, standardisation
from mercer.tables.encoding.schema import CodedTable

_WIDTHS = 5
_SAMPLED_ROWS, _SAMPLED_STEPS = 300, 500  # whose distances give the widths
_NEAR = 0.05  # the quantile of the distances that counts as near
_NARROWEST, _WIDEST = 0.5, 1.5  # the widths, as shares of that distance and of the median
_SAME_NUMBERS, _SAME_OBJECTS = 1e-20, 1e-12  # squared distances that are rounding: if scaled, and if made from a cosine
_FARTHEST = 1e6  # standard deviations: a value beyond this would take the digits of all the others
_SHORT_SUBSTRINGS = 1, 3  # a sequence's own kernel has longer ones, and would miss a change in its composition


@dataclass(frozen=True)
class Variable:
    """Samples, and the formulas of the kernels that are tried on them."""

    n: int
    rows: Callable[[np.ndarray], Samples]
    """Gives some of the samples as the kernels take them. A long table is encoded a part at a time."""
    formulas: list[Node]


def variable_of(X: Samples, kernel: Any, rng: np.random.Generator) -> Variable:
    """Nothing here may depend on the order of the samples, or the permutations would not be exchangeable."""
    if kernel is not None:
        return _with_given_kernel(X, kernel)
    if isinstance(X, pd.DataFrame):
        return _of_cells(X, {}, rng)
    if sparse.issparse(X):
        X = as_numbers(X)
        return _with_widths(X / (np.median(np.abs(X.data[X.data != 0])) if X.data.any() else 1), Linear(), [], rng)
    if are_graphs(X):
        return _with_widths(X, WeisfeilerLehman().normalized(), [WeisfeilerLehman(1)], rng)
    if X.ndim > 2 or any(isinstance(cell, np.ndarray | list | tuple | pd.Series) for cell in X.flat[:1]):
        return _of_series(X, rng)
    columns = X.reshape(len(X), -1)
    if columns.dtype.kind in "biuf" and np.isfinite(columns).all():
        return _with_widths(_standardised(as_numbers(columns)), Linear(), [], rng)
    cells = pd.DataFrame(columns).infer_objects()
    return _of_cells(cells, {name: kind for name in cells if (kind := _kind_without_name(cells[name]))}, rng)


def variable_of_table(table: CodedTable, rng: np.random.Generator) -> Variable:
    """Gaussians on all the columns together, and string kernels on each text or sequence."""
    encoder, rows = scaled_rows(table)
    further = [string_kernel(column) for column in table.schema.strings]
    for column in table.schema.strings:
        if column["kind"] == "sequence":
            further += [Spectrum(k).normalized().on(column["name"]) for k in _SHORT_SUBSTRINGS]
    sample = rows(sampled_rows(table.shape[0], _SAMPLED_ROWS, rng))
    formulas = _gaussians(encoder._kernel(numbers=Linear()), sample) + [kernel._formula() for kernel in further]
    return Variable(table.shape[0], rows, formulas)


def scaled_rows(table: CodedTable) -> tuple[TableEncoder, Callable[[np.ndarray], Samples]]:
    """An encoder that is fitted on the table, and the function that gives its output for some rows."""
    encoder = TableEncoder(robust=True).fit(table)
    table = encoder._schema.transform(table)
    centres = np.array([column.get("centre", 0.0) for column in table.schema.numeric])
    reaches = _FARTHEST * np.array([column.get("scale", np.inf) for column in table.schema.numeric])

    def rows(chosen: np.ndarray) -> Samples:
        part = table[chosen]
        return encoder._samples(replace(part, numbers=part.numbers.clip(centres - reaches, centres + reaches)))

    return encoder, rows


def sampled_rows(n: int, most: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(n, min(n, most), replace=False)


def _with_given_kernel(X: Samples, kernel: Any) -> Variable:
    if is_precomputed(kernel):
        raise refuse("kernel", kernel, "a kernel, a kernel's name, a function or None")
    check_kernel_parameters(kernel, "median", 3, 0.0)
    if takes_numbers(kernel):
        X = as_numbers(X[:, None] if X.ndim == 1 and X.dtype != object else X)
    kernel = resolve_kernel(kernel, "median", 3, 0.0, X, np.ones(X.shape[0]))
    return Variable(X.shape[0], lambda rows: take(X, rows), [kernel._formula()])


def _with_widths(X: Samples, base: Kernel, further: list[Kernel], rng: np.random.Generator) -> Variable:
    sample = take(X, sampled_rows(X.shape[0], _SAMPLED_ROWS, rng))
    formulas = _gaussians(base._resolved(X), sample) + [kernel._resolved(X)._formula() for kernel in further]
    return Variable(X.shape[0], lambda rows: take(X, rows), formulas)


def _gaussians(base: Kernel, sample: Samples) -> list[Node]:
    """Gaussians of the distance in a kernel's feature space, from as wide as the sample to as narrow as its detail.

    In many dimensions all distances are alike, and so are these widths: a narrower one would see nothing.
    """
    squared_distance = squared_metric(base._formula())
    points = prepare(squared_distance, sample)
    squares = points.block(points)[np.triu_indices(len(points), 1)]
    distances = np.sqrt(squares[squares > (_SAME_NUMBERS if base._linear else _SAME_OBJECTS)])
    near, median = np.quantile(distances, [_NEAR, 0.5]) if len(distances) else (1.0, 1.0)
    widths = np.geomspace(_NARROWEST * near, _WIDEST * median, _WIDTHS)
    return [np.exp(squared_distance * (-0.5 / width**2)) for width in widths]


def _of_cells(cells: pd.DataFrame, kinds: dict[Any, str], rng: np.random.Generator) -> Variable:
    try:
        varied = cells.loc[:, (cells.nunique(dropna=False) > 1).to_numpy()]
    except TypeError:
        raise ValueError(
            "A column holds lists, arrays or other objects. Give it alone, or give a kernel with .on(column)."
        ) from None
    if not varied.shape[1]:
        return _with_widths(np.zeros((len(cells), 1)), Linear(), [], rng)
    encoder = TableEncoder({name: kind for name, kind in kinds.items() if name in varied})
    return variable_of_table(encoder._coded(varied), rng)


def _kind_without_name(column: pd.Series) -> str | None:
    """The kind of an array's column, which is never taken for an identifier. None leaves it to the encoder."""
    if column.dtype.kind in "biuf":
        return "number"
    texts = column.dropna()
    for value in [] if column.dtype.kind in "mM" else texts:
        if not is_scalar(value):
            raise ValueError(f"No kernel is known for a sample such as {value!r:.60}. Give one, such as Pairwise.")
    if not all(isinstance(text, str) for text in texts):
        return None
    if texts.nunique() <= min(MOST_LEVELS, len(texts) / 2):
        return "category"
    return "text" if texts.str.contains(" ").mean() > 0.5 else "sequence"


def _standardised(X: np.ndarray) -> np.ndarray:
    centres, scales = np.transpose([standardisation(column, robust=True) for column in X.T])
    return ((X - centres) / scales).clip(-_FARTHEST, _FARTHEST)


def _of_series(X: np.ndarray, rng: np.random.Generator) -> Variable:
    """Standardise each channel. The alignment's width is the steps' median distance times the root of the length."""
    series = [as_series(given, row) for row, given in enumerate(X)]
    check_channels(series)
    lengths, steps = list(map(len, series)), _standardised(np.concatenate(series))
    distances = pdist(steps[sampled_rows(len(steps), _SAMPLED_STEPS, rng)])
    median = np.median(distances[distances > 0]) if distances.any() else 1.0
    X = np.fromiter(np.split(steps, np.cumsum(lengths[:-1])), object, len(series))
    return _with_widths(X, GlobalAlignment(float(median * np.sqrt(np.median(lengths)))), [], rng)
