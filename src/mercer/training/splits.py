"""Which rows are held out, and which are searched on."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd

from mercer.machines.dependence import Dependence
from mercer.tables.targets import CLASSIFICATION, REGRESSION
from mercer.training.dataset import Dataset
from mercer.training.options import Options

FEWEST_ROWS = 10
"""With fewer rows than this, none is held out and nothing is searched."""
_MOST_HELD_OUT = 20_000
# These bound the search without a clock, so that a busy machine finds the same model. Regression has a third
# parameter, and keeps most rows as support vectors.
_SEARCHED_ROWS = {CLASSIFICATION: 8000, REGRESSION: 3000}


def split(dataset: Dataset, options: Options) -> tuple[Dataset, Dataset]:
    """The rows to learn from, and those to score on, if any. With both groups and times, some rows are neither."""
    kept, held = np.arange(len(dataset)), np.arange(0)
    if options.holdout and len(dataset) < FEWEST_ROWS:
        warnings.warn(f"{len(dataset)} rows are too few to hold some out, so there is no score", stacklevel=2)
    elif options.holdout:
        kept, held = _hold_out(dataset, min(options.holdout, _MOST_HELD_OUT / len(dataset)), options.random_state)
    return dataset.subset(kept).on_its_own(), dataset.subset(held)


def _hold_out(dataset: Dataset, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    dependence, strata = dataset.table.dependence, _strata(dataset)
    masks = []
    if dependence.times is not None:
        masks.append(_latest(dependence.times, share))
    if dependence.times is None or dependence.groups is not None:
        masks.append(_at_random(strata, dependence, share, seed))
    kept, held = np.flatnonzero(~np.any(masks, axis=0)), np.flatnonzero(np.all(masks, axis=0))
    has_classes = dataset.task != CLASSIFICATION or len(set(strata[kept])) > 1
    if len(held) and len(kept) > 1 and has_classes:
        return kept, held
    cause = f"{len(dataset)} rows are too few to hold some out"
    if dependence:
        cause = "no whole groups or latest rows can be held out that leave enough to learn from"
    warnings.warn(f"{cause}, so there is no score", stacklevel=2)
    return np.arange(len(dataset)), np.arange(0)


def _strata(dataset: Dataset) -> np.ndarray:
    """What is kept in proportion: each row's class. Without classes, all rows are alike."""
    return dataset.y if dataset.task == CLASSIFICATION else np.zeros(len(dataset))


def _latest(times: np.ndarray, share: float) -> np.ndarray:
    """A mask of about that share of the rows. Rows of one moment stay together."""
    moments, counts = np.unique(times, return_counts=True)
    later_shares = 1 - counts.cumsum()[:-1] / len(times)
    return times >= moments[1 + np.abs(later_shares - share).argmin()]


def _at_random(strata: np.ndarray, dependence: Dependence, share: float, seed: int) -> np.ndarray:
    """A mask of about that share of each class's rows, in whole groups. Two rows or a group are left to learn from."""
    units, unit_strata = dependence.units(strata)
    shuffled, sizes = _shuffled_strata(unit_strata, seed), np.bincount(units).tolist()
    is_held = np.zeros(len(unit_strata), bool)
    for members in shuffled:
        wanted, spare = (
            share * sum(sizes[unit] for unit in members),
            len(members) - (2 if dependence.groups is None else 1),
        )
        for unit in members:
            if spare <= 0 or wanted < 0.5:
                break
            if sizes[unit] < 2 * wanted:  # it brings the rows held out nearer to those wanted
                is_held[unit], wanted, spare = True, wanted - sizes[unit], spare - 1
    largest = max(shuffled, key=len)
    if dependence and not is_held.any() and len(largest) > 1:  # one group still has many rows
        is_held[min(largest, key=sizes.__getitem__)] = True
    return is_held[units]


def search_sample(dataset: Dataset, options: Options) -> Dataset:
    """A sample in which each class has its share and no rare one is lost. It is shuffled, as files may be sorted."""
    share = (options.search_rows or _SEARCHED_ROWS[dataset.task]) / len(dataset)
    strata = _shuffled_strata(_strata(dataset), options.random_state)
    return dataset.subset(np.concatenate([rows[: max(round(share * len(rows)), options.n_folds)] for rows in strata]))


def _shuffled_strata(strata: np.ndarray, seed: int) -> list[np.ndarray]:
    """The positions of each stratum's members, in random order."""
    rng, numbers = np.random.default_rng(seed), pd.factorize(strata)[0]
    return [rng.permutation(np.flatnonzero(numbers == number)) for number in range(numbers.max() + 1)]
