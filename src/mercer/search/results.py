"""Outcomes gathered as `cv_results_`, and the warnings that they call for."""

from __future__ import annotations

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from mercer.search.paths import Outcome

_MOST_NAMED = 5


@dataclass(frozen=True)
class Trial:
    """A candidate that was tried on every fold."""

    params: dict[str, Any]
    outcomes: list[Outcome]
    round: int
    n_rows: int


def score_table(trials: list[Trial], side: str, metric: str, error_score: float) -> np.ndarray:
    """Trials × folds"""
    return np.array(
        [[getattr(outcome, side).get(metric, error_score) for outcome in trial.outcomes] for trial in trials]
    )


def usable_folds(table: np.ndarray) -> np.ndarray:
    """A fold on which no candidate can be scored, for want of a class, must not make every mean NaN."""
    usable = ~np.isnan(table).all(axis=0)
    return table[:, usable] if usable.any() else table


def tabulate(
    trials: list[Trial], metrics: list[str], sides: list[str], error_score: float, raced: bool
) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        times = np.array([[getattr(outcome, name) for outcome in trial.outcomes] for trial in trials])
        results[f"mean_{name}"], results[f"std_{name}"] = times.mean(axis=1), times.std(axis=1)
    for name in dict.fromkeys(name for trial in trials for name in trial.params):
        results[f"param_{name}"] = _column([trial.params for trial in trials], name)
    results["params"] = [trial.params for trial in trials]
    rounds = np.array([trial.round for trial in trials])
    if raced:
        results["iter"], results["n_resources"] = rounds, np.array([trial.n_rows for trial in trials])
    for metric in metrics:
        for side in sides:
            table = score_table(trials, side, metric, error_score)
            results |= {f"split{fold}_{side}_{metric}": scores for fold, scores in enumerate(table.T)}
            table = usable_folds(table)
            results[f"mean_{side}_{metric}"], results[f"std_{side}_{metric}"] = table.mean(axis=1), table.std(axis=1)
            if side == "test":
                results[f"rank_test_{metric}"] = _ranks(table.mean(axis=1), rounds)
    return results


def _ranks(means: np.ndarray, rounds: np.ndarray) -> np.ndarray:
    """Later rounds first, since their scores come from more rows; NaN last."""
    within = rankdata(np.where(np.isnan(means), np.inf, -means), method="dense")
    return rankdata(within + len(means) * np.where(np.isnan(means), 1, -rounds), method="min").astype(np.int32)


def _column(params: list[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    values = [row[name] for row in params if name in row]
    numeric = all(isinstance(value, int | float | np.number) for value in values)
    column = np.ma.masked_all(len(params), np.array(values).dtype if numeric else object)
    for position, row in enumerate(params):
        if name in row:
            column.data[position], column.mask[position] = row[name], False
    return column


def report_trouble(trials: list[Trial], error_score: float) -> None:
    outcomes = [outcome for trial in trials for outcome in trial.outcomes]
    errors = Counter(f"{type(outcome.error).__name__}: {outcome.error}" for outcome in outcomes if outcome.error)
    causes = "".join(f"\n  {count} × {cause}" for cause, count in errors.most_common(3))
    if errors.total() == len(outcomes):
        raise ValueError(f"All the {len(outcomes)} fits failed or could not be scored:{causes}") from outcomes[0].error
    if errors:
        message = f"{errors.total()} of {len(outcomes)} fits failed or could not be scored, and count as {error_score}:"
        warnings.warn(message + causes, FitFailedWarning, stacklevel=3)
    if short := [trial.params for trial in trials if not all(outcome.converged for outcome in trial.outcomes)]:
        named = ", ".join(map(str, short[:_MOST_NAMED])) + ", …" * (len(short) > _MOST_NAMED)
        message = f"{len(short)} of {len(trials)} candidates were scored before they converged: {named}."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
