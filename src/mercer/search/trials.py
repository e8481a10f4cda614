"""Trying candidates: all of a grid, or those that a search of the lattice leads to."""

from __future__ import annotations

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from mercer.search.data import Data, Split
from mercer.search.evaluation import Params, evaluate
from mercer.search.paths import Outcome, Rules
from mercer.search.results import Trial, score_table, usable_folds
from mercer.search.space import Point, Space

_FIRST_ROWS = 2500  # a search on more than twice this many rows begins on a subset
_GROWTH = 3.5
_SURVIVORS = 3
_LEAST_OF_A_CLASS = 25


@dataclass
class Trials:
    estimator: Any
    data: Data
    splits: list[Split]
    rules: Rules
    verbose: int
    done: list[Trial] = field(default_factory=list)
    offered: int = 0

    def run(self, candidates: list[Params], round: int = 0, rows: np.ndarray | None = None) -> list[Trial | None]:
        """Cross-validate on `rows`, or on all. None stands for a candidate that was cut off."""
        numbered = dict(enumerate(candidates, self.offered))
        self.offered += len(candidates)
        data, splits = (self.data, self.splits) if rows is None else self._subset(rows)
        reported: dict[int, list[Outcome]] = defaultdict(list)

        def report(outcomes: list[Outcome]) -> None:
            for outcome in outcomes:
                reported[outcome.candidate].append(outcome)
                if len(reported[outcome.candidate]) == len(splits):
                    self._print(numbered[outcome.candidate], reported[outcome.candidate], data.n)

        rules = self.rules._replace(report=report if self.verbose else None)
        found: dict[int, list[Outcome]] = defaultdict(list)
        for outcome in sorted(evaluate(self.estimator, numbered, data, splits, rules), key=lambda each: each.fold):
            found[outcome.candidate].append(outcome)
        trials = [
            Trial(params, found[number], round, data.n) if len(found[number]) == len(splits) else None
            for number, params in numbered.items()
        ]
        self.done += [trial for trial in trials if trial]
        return trials

    @property
    def out_of_time(self) -> bool:
        return time.time() > self.rules.deadline

    def _subset(self, rows: np.ndarray) -> tuple[Data, list[Split]]:
        """The user's own splits, less the other rows: groups and order in time still hold."""
        places = np.full(self.data.n, -1)
        places[rows] = np.arange(len(rows))
        splits = [(places[train][places[train] >= 0], places[test][places[test] >= 0]) for train, test in self.splits]
        return self.data.rows(rows, rows if get_tags(self.estimator).input_tags.pairwise else None), splits

    def _print(self, params: Params, outcomes: list[Outcome], n_rows: int) -> None:
        settings = ", ".join(
            f"{name}={f'{value:.4g}' if isinstance(value, float) else value}" for name, value in params.items()
        )
        scores = [
            f"{name} {np.mean([each.test.get(name, np.nan) for each in outcomes]):.4f}" for name in outcomes[0].test
        ]
        print(f"[KernelSearchCV] {n_rows:,} rows  {settings}  {', '.join(scores) or 'failed'}\n", end="", flush=True)


def explore(trials: Trials, space: Space, metric: str, rng: np.random.Generator) -> None:
    """A coarse grid, then steps from the best point for as long as they gain: first long ones, which also leave the
    grid where its best is at an edge, then short ones. On large data, only the best go on to more rows."""
    order, sizes = _draw_order(trials, rng), [trials.data.n]
    while sizes[0] > 2 * _FIRST_ROWS:
        sizes.insert(0, max(int(sizes[0] / _GROWTH), _FIRST_ROWS))
    points = space.coarse()
    for round, size in enumerate(sizes):
        rows = None if size == trials.data.n else np.flatnonzero(order < size)
        tried: dict[Point, Trial | None] = {}

        def best_after(new: list[Point]) -> list[Point]:
            new = [point for point in new if point not in tried]  # noqa: B023
            if new and not (trials.done and trials.out_of_time):
                tried.update(zip(new, trials.run([space.params(point) for point in new], round, rows), strict=True))  # noqa: B023
            return _ranked(tried, metric)  # noqa: B023

        ranked = best_after(points)
        if round and not tried.get(points[0]):
            # Time ran out before the leader had its turn, so the others of this round have nothing to be held against.
            trials.done = [trial for trial in trials.done if trial.round < round]
            return
        for step, most_moves in ((2, 8), (1, 2)) if round == 0 else ((1, 2),):
            for _ in range(most_moves if ranked else 0):
                leader, ranked = ranked[0], best_after(space.around(ranked[0], step, diagonals=size <= 4 * _FIRST_ROWS))
                if ranked[0] == leader:
                    break
        points = ranked[:_SURVIVORS] or points
        if trials.out_of_time:
            return


def _ranked(tried: dict[Point, Trial | None], metric: str) -> list[Point]:
    """Best first; among equals, the one tried first."""
    done = {point: trial for point, trial in tried.items() if trial}
    if not done:
        return []
    means = usable_folds(score_table(list(done.values()), "test", metric, np.nan)).mean(axis=1)
    points = list(done)
    return [points[position] for position in np.argsort(-means, kind="stable") if not np.isnan(means[position])]


def _draw_order(trials: Trials, rng: np.random.Generator) -> np.ndarray:
    """For each row, the least size of subset that holds it. Every subset has some rows of each class and fold."""
    order = rng.permutation(trials.data.n)
    groups = [rows for split in trials.splits for rows in split]
    if is_classifier(trials.estimator):
        labels = np.unique(np.asarray(trials.data.y), return_inverse=True)[1].ravel()
        groups += [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    early = np.concatenate([rows[np.argsort(order[rows])[:_LEAST_OF_A_CLASS]] for rows in groups])
    order[early] = 0
    return order
