"""Rows that are not independent, and the folds that validate a model honestly all the same."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mercer.machines.copies import row_keys

Fold = tuple[np.ndarray, np.ndarray]
"""The rows to fit, and the rows to predict."""

N_FOLDS = 5
_FIRST_PERIOD = 0.4  # of the rows, which are never predicted: a fit on fewer says little of a fit on all
_DOMINANT = 0.75  # of the rows


@dataclass(frozen=True)
class Dependence:
    groups: np.ndarray | None = None
    """A number for each row's subject. No row is predicted from another of its subject."""
    times: np.ndarray | None = None
    """A row is predicted from earlier ones alone."""
    originals: np.ndarray | None = None
    """A number that a row shares with its copies, which stay on its side of every split."""

    def __bool__(self) -> bool:
        return self.groups is not None or self.times is not None

    def __getitem__(self, rows: np.ndarray | slice) -> Dependence:
        return Dependence(*(None if values is None else values[rows] for values in vars(self).values()))

    def distinguished(self, keys: np.ndarray) -> np.ndarray:
        """Hashes of the rows that also differ between two subjects or moments, whose rows are no copies."""
        marks = [values for values in (self.groups, self.times) if values is not None]
        return keys ^ row_keys(np.column_stack(marks)) if marks else keys

    @property
    def has_dominant_group(self) -> bool:
        """Whether one subject has so many of the rows that the others say little of how well a model would fit it."""
        return self.groups is not None and np.unique(self.groups, return_counts=True)[1].max() > _DOMINANT * len(
            self.groups
        )

    def for_tuning(self) -> Dependence:
        """The same, but each row of a dominant subject is a group of its own."""
        if self.groups is None or not self.has_dominant_group:
            return self
        groups = np.unique(self.groups, return_inverse=True)[1]
        is_dominant = groups == np.bincount(groups).argmax()
        return replace(self, groups=np.where(is_dominant, groups.max() + is_dominant.cumsum(), groups))

    def periods(self, count: int = N_FOLDS) -> np.ndarray:
        """For each row, 0 at first and then up to `count`. Rows of one moment stay together."""
        assert self.times is not None
        starts = np.quantile(self.times, np.linspace(_FIRST_PERIOD, 1, count, endpoint=False), method="higher")
        return np.searchsorted(np.unique(starts[starts > self.times.min()]), self.times, "right")

    def units(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's unit, which is its subject or itself with its copies; and each unit's median target's rank."""
        ranks = np.unique(y, return_inverse=True)[1]
        together = self.originals if self.groups is None else self.groups
        if together is None:
            return np.arange(len(y)), ranks
        units, sizes = np.unique(together, return_inverse=True, return_counts=True)[1:]
        return units, ranks[np.lexsort((ranks, units))][sizes.cumsum() - 1 - sizes // 2]

    def folds(self, y: np.ndarray, count: int = N_FOLDS, seed: int = 0) -> list[Fold]:
        """Divide the rows into up to `count` folds, the latest first."""
        tests, trains = np.ones((2, count, len(y)), bool)
        numbers = np.arange(count)[:, None]
        if self.times is not None:
            periods = self.periods(count)
            tests, trains = periods == count - numbers, periods < count - numbers
        if self.times is None or self.groups is not None:
            # Dealt out in the order of the target, every fold gets its share of each class or range of values.
            units, ranks = self.units(y)
            order = np.random.default_rng(seed).permutation(len(ranks))
            dealt = (np.argsort(order[np.argsort(ranks[order], kind="stable")]) % count)[units]
            tests, trains = tests & (dealt == numbers), trains & (dealt != numbers)
        pairs = zip(trains, tests, strict=True)
        return [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in pairs if train.any() and test.any()]

    def folds_with_every_class(self, labels: np.ndarray) -> list[Fold]:
        """The folds whose rows to fit hold every class, so that their models can be calibrated together."""
        n_classes = len(np.unique(labels))
        return [(train, test) for train, test in self.folds(labels) if len(np.unique(labels[train])) == n_classes]


INDEPENDENT = Dependence()
