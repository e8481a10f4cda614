"""A data file, scaled as svm-scale does it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np

from mercer.files import PathLike
from mercer.libsvm.data import format_rows, read_rows
from mercer.libsvm.ranges import Ranges, read_ranges, write_ranges
from mercer.libsvm.rows import stack

Limits = tuple[float, float]

_SLAB_VALUES = 1 << 20


def scaled_text(
    path: PathLike, limits: Limits, label_limits: Limits | None, save: PathLike | None, restore: PathLike | None
) -> Iterator[bytes]:
    """The scaled rows, many lines at a time. `save` and `restore` name range files."""
    rows = list(read_rows(path))
    X, y = stack([part.features for part in rows]), np.concatenate([part.leading[:, 0] for part in rows])
    features, labels = Ranges.of_features(X, *limits), None
    if restore:
        varying = features.indices
        features, labels = read_ranges(restore)
        if unseen := np.setdiff1d(varying, features.indices).tolist():
            named = ", ".join(map(str, unseen[:10])) + (f" and {len(unseen) - 10} more" if len(unseen) > 10 else "")
            warnings.warn(f"{restore} has no range for index {named}: left out", stacklevel=1)
    if label_limits and not labels:
        labels = Ranges.of_labels(*label_limits, y.min(), y.max())
    if save:
        write_ranges(save, features, labels)

    heads = (f"{value:.17g}" for value in (labels.scale(y) if labels else y).tolist())
    # Each row grows by the features whose 0 is scaled to something else.
    growth = np.count_nonzero(features.scale(np.zeros(len(features.indices))))
    step, written = max(_SLAB_VALUES // (growth + X.nnz // len(y) + 1), 1), 0
    for first in range(0, len(y), step):
        scaled = features.scale_rows(X[first : first + step])
        written += scaled.nnz
        for text in format_rows(heads, scaled, base=0, spell="{:g}".format):
            yield text.replace(b"\n", b" \n")  # as in LIBSVM, every word ends in a space
    if written > X.nnz:
        advice = "If the features are sparse and not negative, -l 0 keeps them sparse"
        warnings.warn(f"scaling turned {X.nnz} entries into {written}. {advice}", stacklevel=1)
