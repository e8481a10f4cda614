"""One column at a time: features that show any change in its distribution, and what that change is."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from mercer.stats.discrepancy import Groups
from mercer.tables.encoding.columns import STRINGS, Column
from mercer.tables.encoding.scaling import MOST_LEVELS
from mercer.tables.encoding.schema import CodedTable

_QUANTILES = np.append(0, ndtr(np.linspace(-3.5, 3.5, 49)))  # that part numbers into bins, which are finer in the tails
_SHIFT_VALUES = 10_000  # of each table, at which a shift is measured
_ROUNDING = 1e-13
_FALSE_PAIR = 0.01  # the chance that a pair of columns is named although no correlation has changed


def codes_of(table: CodedTable, column: Column) -> np.ndarray:
    """A column's numbers, places among the levels, or strings."""
    if column["kind"] in STRINGS:
        return table.strings[column["name"]]
    return table.numbers[:, [each["name"] for each in table.schema.numeric].index(column["name"])]


def values_of(table: CodedTable, rows: np.ndarray) -> pd.DataFrame:
    """Some rows as numbers, dates and text."""
    values = {}
    for column in table.schema.columns_:
        codes = codes_of(table, column)[rows]
        if column["kind"] == "category":
            codes = np.array([*column["levels"], None], object)[codes.astype(int)]
        values[column["name"]] = _dates(codes) if column["kind"] == "date" else codes
    return pd.DataFrame(values)


def binned_test(table: CodedTable, n_old: int, groups: Groups, column: Column) -> tuple[np.ndarray, float]:
    """The statistics of a column that is no text, as kernels × divisions of the groups; and its shift."""
    codes = codes_of(table, column)
    features = _Binned(column, codes).features(groups)
    return np.array(list(map(groups.discrepancies, features))), _shift(column, *np.split(codes, [n_old]))


def most_changed_pair(old: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any] | None:
    """The two columns of numbers whose rank correlation has changed most, and that in each; None if it is chance."""
    names = list(old.select_dtypes(np.float64))
    if len(names) < 2:
        return None
    correlations = []
    for side in (old, new):
        ranks = side[names].rank()
        ranks = ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy()
        correlations.append(ranks.T @ ranks / (len(ranks) - 1))
    pairs = np.triu_indices(len(names), 1)
    before, after = (matrix[pairs] for matrix in correlations)
    place = np.abs(after - before).argmax()
    if abs(after - before)[place] < -ndtri(_FALSE_PAIR / (2 * len(before))) * np.sqrt(1 / len(old) + 1 / len(new)):
        return None
    return {"columns": [names[side[place]] for side in pairs], "old": float(before[place]), "new": float(after[place])}


class _Binned:
    """A column of numbers, dates or categories, in a few bins. Bin 0 is for missing values."""

    def __init__(self, column: Column, codes: np.ndarray) -> None:
        self.is_ordered = column["kind"] != "category"
        if self.is_ordered:
            present = codes[~np.isnan(codes)]
            edges = np.unique(np.quantile(present, _QUANTILES, method="lower")) if len(present) else present
            self.bins = np.where(np.isnan(codes), 0, 1 + np.searchsorted(_just_above(edges), codes))
            self.size = len(edges) + 2
        else:
            ranks = np.argsort(np.argsort(np.negative(column["counts"]), kind="stable"))
            self.bins = np.append(1 + np.minimum(ranks, MOST_LEVELS), 0)[codes.astype(int)]
            self.size = min(len(ranks), MOST_LEVELS) + 2

    def features(self, groups: Groups) -> list[np.ndarray]:
        """Groups × features for each of three kernels.

        Their discrepancies are those of the share of gaps, of Pearson's χ², and of Anderson and Darling.
        """
        count, size = groups.rows.shape
        places = self.bins[groups.rows] + self.size * np.arange(count)[:, None]
        shares = np.bincount(places.ravel(), minlength=count * self.size).reshape(count, -1) / size
        usual = shares.mean(axis=0)
        found = [shares[:, :1], shares[:, usual > 0] / np.sqrt(usual[usual > 0])]
        if self.is_ordered:
            below = shares[:, 1:][:, usual[1:] > 0].cumsum(axis=1)[:, :-1]
            found.append(below / np.sqrt(below.mean(axis=0) * (1 - below.mean(axis=0))))
        return found


def _shift(column: Column, old: np.ndarray, new: np.ndarray) -> float:
    """The largest change in the share of the rows that are in one category, below one value, or missing."""
    if column["kind"] == "category":
        return float(np.abs(_shares(column, new) - _shares(column, old)).max())
    present = [np.sort(side[~np.isnan(side)]) for side in (old, new)]
    values = np.concatenate([side[:: -(len(side) // _SHIFT_VALUES + 1)] for side in present])
    before, after = (np.append(np.searchsorted(side, _just_above(values), "right"), len(side)) for side in present)
    return float(np.abs(after / len(new) - before / len(old)).max())


def _shares(column: Column, codes: np.ndarray) -> np.ndarray:
    """Those of the missing values, and then of each level."""
    return np.bincount(codes.astype(int) + 1, minlength=1 + len(column["levels"])) / len(codes)


def _just_above(values: np.ndarray) -> np.ndarray:
    """Programs write numbers to different lengths, which must not part values that are tied."""
    return values + _ROUNDING * np.abs(values)


def summaries(column: Column, codes: np.ndarray, n_old: int) -> dict[str, dict[str, Any]]:
    """A few figures of a column in the "old" and the "new" table. A category's are of the level that changes most."""
    sides = dict(zip(("old", "new"), np.split(codes, [n_old]), strict=True))
    if column["kind"] != "category":
        return {name: _summary(column["kind"], side) for name, side in sides.items()}
    levels = [None, *column["levels"]]
    shares = {name: _shares(column, side) for name, side in sides.items()}
    place = 1 + int(np.abs(shares["new"] - shares["old"])[1:].argmax())
    return {
        name: {"level": levels[place], "share": float(own[place]), "missing": float(own[0])}
        for name, own in shares.items()
    }


def _summary(kind: str, codes: np.ndarray) -> dict[str, Any]:
    present = np.array([len(text) for text in codes if text]) if kind in STRINGS else codes[~np.isnan(codes)]
    missing = {"missing": 1 - len(present) / len(codes)}
    if not len(present):
        return missing
    if kind in STRINGS:
        return {"mean_length": float(present.mean())} | missing
    if kind == "date":
        first, last = _dates(np.array([present.min(), present.max()])).astype("datetime64[D]")
        return {"first": str(first), "last": str(last)} | missing
    size = np.abs(present).max() or 1.0  # so that the squares stay finite
    return {"mean": float((present / size).mean() * size), "std": float((present / size).std() * size)} | missing


def _dates(days: np.ndarray) -> np.ndarray:
    return np.round(days * 86_400).astype("datetime64[s]")
