"""A Gram matrix, and its eigenvalues."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from mercer.checks import check_number, refuse
from mercer.kernels import Kernel
from mercer.plot.marks import classes_of, one_each
from mercer.plot.style import DIVERGING, SEQUENTIAL, add_legend, axes, colour, name_axes, short
from mercer.samples import as_dense, as_samples, take

_MOST_ROWS = 1000  # a picture has no more pixels than that
_MOST_NAMED_CLASSES = 30
_ROUNDING = 1e-14  # of the largest eigenvalue


def gram(
    kernel: Kernel | Callable[[Any, Any], Any], X: Any, labels: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """The kernel's matrix on X as a heat map, sorted by label. A kernel that suits the labels shows as bright blocks.

    Of more than 1,000 rows, that many are shown, evenly spaced.

    Parameters
    ----------
    kernel : Kernel or callable
        A function must take two sets of rows and give their matrix.
    X : array, data frame or list
        The samples, in any form that the kernel takes.
    labels : array of shape (rows,), optional
        Classes to sort the rows by. Up to 30 are named on the axes.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from mercer import plot
    >>> from mercer.kernels import Spectrum
    >>> ax = plot.gram(Spectrum(k=2), ["tea", "wine", "teas", "wines"], [0, 1, 0, 1])
    >>> ax.get_xlabel()
    'rows by label'
    """
    if isinstance(kernel, type) or not callable(kernel):
        raise refuse("kernel", kernel, "a kernel object or a function")
    X = as_samples(X)
    if X.ndim == 0 or not (n := X.shape[0]):
        raise ValueError("X has no rows to draw.")
    codes, classes = (np.zeros(n, int), []) if labels is None else classes_of(one_each(labels, n, "labels"))
    shown = min(n, _MOST_ROWS)
    order = np.argsort(codes, kind="stable")[np.arange(shown) * n // shown]
    rows = take(X, order)
    matrix = as_dense(kernel(rows, rows))
    ax = axes(ax)
    signed = matrix.min() < 0 < matrix.max()
    image = ax.imshow(matrix, cmap=DIVERGING if signed else SEQUENTIAL, norm=CenteredNorm() if signed else None)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="k(x, z)")
    name = ("rows" if labels is None else "rows by label") + f", {shown:,} of {n:,}" * (shown < n)
    name_axes(ax, name, "", str(kernel) if isinstance(kernel, Kernel) else "")
    if 0 < len(classes) <= _MOST_NAMED_CLASSES:
        _mark_blocks(ax, codes[order], classes)
    return ax


def _mark_blocks(ax: Axes, codes: np.ndarray, classes: list[Any]) -> None:
    present, starts, counts = np.unique(codes, return_index=True, return_counts=True)
    middles, names = starts + (counts - 1) / 2, [short(classes[number], 20) for number in present]
    ax.set_xticks(middles, names, parse_math=False, rotation=90 * (sum(map(len, names)) > 30))
    ax.set_yticks(middles, names, parse_math=False)
    for start in starts[1:]:
        ax.axhline(start - 0.5, color="white", linewidth=0.8)
        ax.axvline(start - 0.5, color="white", linewidth=0.8)


def spectrum(eigenvalues: Any, *, count: int = 30, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The eigenvalues of largest size, on a logarithmic scale. Negative ones are crossed.

    Parameters
    ----------
    eigenvalues : array, KernelPCA or the result of `operator_spectrum`
        A `KernelPCA` must be fitted. Values that are 0 to within rounding are left out.
    count : int, default=30
        How many to draw at most.
    label : str, optional
        A name for the legend. To compare several spectra, draw them on the same axes, each with its own.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from mercer import plot
    >>> ax = plot.spectrum([4, 2, 1], label="wide")
    >>> len(plot.spectrum([6, 0.9, 0.1], label="narrow", ax=ax).lines)
    2
    """
    check_number("count", count, least=1, whole=True)
    values = np.asarray(getattr(eigenvalues, "eigenvalues_", getattr(eigenvalues, "eigenvalues", eigenvalues)))
    if values.ndim != 1 or values.dtype.kind not in "iuf" or not np.isfinite(values).all() or not values.any():
        raise ValueError(
            "Expected finite eigenvalues, not all 0: an array, a fitted KernelPCA or an operator_spectrum."
        )
    values = values[np.argsort(-np.abs(values), kind="stable")][:count]
    values = values[np.abs(values) > _ROUNDING * abs(values[0])]
    ranks, negative = np.arange(1, len(values) + 1), values < 0
    ax = axes(ax)
    shade = colour(sum(line.get_marker() == "o" for line in ax.lines))
    ax.semilogy(ranks, np.abs(values), "o-", color=shade, markersize=4, label=short(label or "_"))
    if negative.any():
        name = short(f"{label}, negative" if label else "negative")
        ax.semilogy(ranks[negative], -values[negative], "x", color=shade, markersize=10, label=name)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    name_axes(ax, "rank", "size of eigenvalue" if negative.any() else "eigenvalue", ax.get_title())
    add_legend(ax, [line for line in ax.lines if line.get_label() != "_"])
    return ax
