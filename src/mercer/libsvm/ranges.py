"""Scaling by ranges, and the range files of svm-scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mercer.files import PathLike, atomic_output, data_error, open_input
from mercer.libsvm.rows import MAX_INDEX, blocks, number_fault, quoted


@dataclass(frozen=True)
class Ranges:
    """Maps the least and the most of each feature to `lower` and `upper`."""

    lower: float
    upper: float
    indices: np.ndarray
    """The features, in rising order."""
    least: np.ndarray
    most: np.ndarray

    @classmethod
    def of_features(cls, X: sparse.csr_array, lower: float, upper: float) -> Ranges:
        """For the features that vary. An absent entry counts as 0."""
        used, places = np.unique(X.indices, return_inverse=True)  # X[:, used] takes memory by the largest index
        columns = sparse.csr_array((X.data, places, X.indptr), (X.shape[0], len(used))).tocsc()
        least, most = (
            np.ravel(extreme(axis=0).toarray()) if len(used) else used for extreme in (columns.min, columns.max)
        )
        varies = least < most
        return cls(lower, upper, used[varies], least[varies], most[varies])

    @classmethod
    def of_labels(cls, lower: float, upper: float, least: float, most: float) -> Ranges:
        return cls(lower, upper, np.zeros(1, np.int64), np.array([least]), np.array([most]))

    def scale(self, values: np.ndarray, features: np.ndarray | slice = slice(None)) -> np.ndarray:
        """`features` are positions in `indices`."""
        least, most = self.least[features], self.most[features]
        with np.errstate(all="ignore"):
            between = self.lower + (self.upper - self.lower) * (values - least) / (most - least)
        scaled = np.where(values == least, self.lower, np.where(values == most, self.upper, between))
        if not np.isfinite(scaled).all():
            raise ValueError("Scaling gives values that are not finite: a range is empty, or too large for a float.")
        return scaled

    def scale_rows(self, X: sparse.csr_array) -> sparse.csr_array:
        """Absent entries are scaled too. Other features than these, and results of 0, are left out."""
        n, count = X.shape[0], len(self.indices)
        width = max(X.shape[1], int(self.indices.max(initial=0)) + 1)
        known = np.isin(X.indices, self.indices)
        rows = np.repeat(np.arange(n), np.diff(X.indptr))[known]
        features = np.searchsorted(self.indices, X.indices[known])
        zeros = self.scale(np.zeros(count))
        filled = np.flatnonzero(zeros)
        places = np.concatenate([rows * count + features, (np.arange(n)[:, None] * count + filled).ravel()])
        values = np.concatenate([self.scale(X.data[known], features), np.tile(zeros[filled], n)])
        places, firsts = np.unique(places, return_index=True)  # a given entry comes before the 0 that it replaces
        rows, features = np.divmod(places, max(count, 1))
        scaled = sparse.csr_array((values[firsts], (rows, self.indices[features])), (n, width))
        scaled.eliminate_zeros()
        return scaled


def write_ranges(path: PathLike, features: Ranges, labels: Ranges | None) -> None:
    lines: list[str] = []
    if labels:
        lines += ["y", f"{labels.lower:.17g} {labels.upper:.17g}", f"{labels.least[0]:.17g} {labels.most[0]:.17g}"]
    lines += ["x", f"{features.lower:.17g} {features.upper:.17g}"]
    lines += map("{} {:.17g} {:.17g}".format, features.indices, features.least, features.most)
    with atomic_output(path) as stream:
        stream.write("\n".join([*lines, ""]).encode())


def read_ranges(path: PathLike) -> tuple[Ranges, Ranges | None]:
    """Those of the features, and of the labels if the file has them."""
    with open_input(path) as stream:
        numbered = (pair for text, first in blocks(stream, path) for pair in enumerate(text.split(b"\n"), first))
        lines = [(number, words) for number, line in numbered if (words := line.partition(b"#")[0].split())]

    def numbers(position: int, form: str) -> list[float]:
        if position >= len(lines):
            raise data_error(path, f"the range file ends where '{form}' should follow")
        number, words = lines[position]
        if len(words) != len(form.split()):
            raise data_error(path, f"expected '{form}', but found {quoted(b' '.join(words))}", number)
        if cause := next(filter(None, map(number_fault, words)), None):
            raise data_error(path, cause, number)
        if float(words[-2]) > float(words[-1]):
            raise data_error(path, f"in '{form}', the lower end is above the upper", number)
        return [float(word) for word in words]

    labels, start = None, 0
    if lines and lines[0][1] == [b"y"]:
        labels, start = Ranges.of_labels(*numbers(1, "lower upper"), *numbers(2, "min max")), 3
    if start >= len(lines) or lines[start][1] != [b"x"]:
        raise data_error(path, "this is not a range file from svm-scale: its line 'x' is missing")
    lower, upper = numbers(start + 1, "lower upper")
    table = np.array([numbers(i, "index min max") for i in range(start + 2, len(lines))]).reshape(-1, 3)
    indices = table[:, 0]
    if (bad := (indices % 1 != 0) | (np.diff(indices, prepend=-1) <= 0) | (indices > MAX_INDEX)).any():
        cause = f"indices must be whole numbers that rise, up to the limit of {MAX_INDEX:,}"
        raise data_error(path, cause, lines[start + 2 + bad.argmax()][0])
    indices, least, most = table[table[:, 1] < table[:, 2]].T
    return Ranges(lower, upper, indices.astype(np.int64), least, most), labels
