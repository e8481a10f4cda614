"""Fitting and scoring candidates on folds. A *path* is a run of candidates that differ in their penalties alone."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from mercer.gram.base import Gram
from mercer.machines.named_kernels import is_precomputed
from mercer.machines.problem import Fit, GramMachine, Problem
from mercer.machines.ridge import KernelRidge
from mercer.machines.svm.base import SupportVectorMachine
from mercer.runtime.memory import budget, fits
from mercer.runtime.threads import Interrupted, checkpoint, deadline, idle_threads, parallel_map, thread_count
from mercer.samples import take
from mercer.search.data import Data, Split
from mercer.search.folds import Fold
from mercer.search.scoring import Scores, Scoring
from mercer.solvers.least_squares.exact import spectral_inverse

_WORTH_DECOMPOSING = 10  # values of alpha: an eigendecomposition costs about that many factorisations
_LEAST_STEPS, _STEPS_PER_ROW = 100_000, 100  # a fit that needs more than their sum is crawling
_PATIENCE = 2  # candidates in a row that score worse, before a path is left


@dataclass
class Outcome:
    """One candidate on one fold."""

    candidate: int
    fold: int
    test: Scores = field(default_factory=dict)
    train: Scores = field(default_factory=dict)
    fit_time: float = 0.0
    score_time: float = 0.0
    error: Exception | None = None
    converged: bool = True


class Rules(NamedTuple):
    scoring: Scoring
    train_scores: bool
    raise_errors: bool
    deadline: float
    """By time.time(), which means the same in every process. Candidate 0 is always finished."""
    pruning_metric: str | None
    """If given, a path is left once this metric is falling, and a fit that crawls is cut short."""
    config: dict[str, Any]
    """scikit-learn's settings, which other threads do not inherit."""
    report: Callable[[list[Outcome]], None] | None = None


@contextmanager
def _attempt(outcome: Outcome, rules: Rules) -> Iterator[None]:
    try:
        with deadline(rules.deadline if outcome.candidate else np.inf), config_context(**rules.config):
            checkpoint()
            yield
    except Interrupted:
        raise
    except Exception as error:
        if rules.raise_errors:
            raise
        outcome.error = error.with_traceback(None)


@contextmanager
def _until_deadline() -> Iterator[None]:
    try:
        yield
    except Interrupted:
        checkpoint()  # it was not the deadline, if the stop also holds out here


def _converged(model: Any) -> bool:
    """Whether all the machines in an estimator did. Their own warnings were silenced."""
    waiting, seen = [model], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, GramMachine):
            if not np.all(getattr(part, "converged_", True)):
                return False
        elif isinstance(part, list | tuple):
            waiting += part
        elif hasattr(part, "fit") or hasattr(part, "predict_proba"):
            waiting += getattr(part, "__dict__", {}).values()
    return True


def _score(outcome: Outcome, rules: Rules, model: Any, train: Data, test: Data, started: float) -> None:
    outcome.fit_time = time.perf_counter() - started
    outcome.converged = _converged(model)
    outcome.test = rules.scoring(model, test.X, test.y, test.score_params)
    outcome.score_time = time.perf_counter() - started - outcome.fit_time
    if rules.train_scores:
        outcome.train = rules.scoring(model, train.X, train.y, train.score_params)


def run_separately(number: int, estimator: Any, data: Data, splits: dict[int, Split], rules: Rules) -> list[Outcome]:
    """Plain fits, for what has no work to share. A fold that trains on one class predicts that class."""
    outcomes = []
    with _until_deadline():
        for fold, (train_rows, test_rows) in splits.items():
            outcome, started = Outcome(number, fold), time.perf_counter()
            with _attempt(outcome, rules):
                columns = train_rows if get_tags(estimator).input_tags.pairwise else None
                train, test = data.rows(train_rows, columns), data.rows(test_rows, columns)
                if is_classifier(estimator) and len(np.unique(train.y)) == 1:
                    model = DummyClassifier().fit(train.X, train.y)
                else:
                    model = clone(estimator).fit(train.X, train.y, **train.params)
                _score(outcome, rules, model, train, test, started)
            outcomes.append(outcome)
        if rules.report:
            rules.report(outcomes)
    return outcomes


class FoldState:
    """A fold under one kernel, and what its last fit left for the next."""

    def __init__(self, fold: Fold, machine: GramMachine, prefix: str, rules: Rules) -> None:
        self.fold, self.prefix, self.machine = fold, prefix, machine
        # A scorer of the user's may look at the samples, and then wants them as they were given.
        as_given = not (fold.steps or rules.scoring.only_predicts)
        if as_given or is_precomputed(machine.kernel):
            self.X, self.X_test = fold.train.X, fold.test.X
        else:
            self.X, self.X_test = take(fold.family.X, fold.train_rows), take(fold.family.X, fold.test_rows)
        self.problem = Problem(machine, self.X, fold.train.y, fold.train.params.get(f"{prefix}sample_weight"))
        self.start: Any = None
        self.rivals = thread_count()  # for the memory that is left

    def fit(self, parameters: dict[str, Any], whole: Gram) -> Fit:
        gram = whole.subset(self.fold.train_rows, 1 / self.rivals)
        fit = self.problem.fit(gram, self.start, **parameters)
        self.start = fit.start
        return fit

    def score(self, fit: Fit, whole: Gram, outcome: Outcome, rules: Rules, started: float) -> None:
        fold = self.fold
        if fold.steps and not rules.scoring.only_predicts:
            model, train, test = Pipeline([*fold.steps.steps, (self.prefix[:-2], fit.model)]), fold.train, fold.test
        else:
            model = fit.reading(whole, fold.train_rows, fold.test_rows, self.X_test)
            train, test = replace(fold.train, X=self.X), replace(fold.test, X=self.X_test)
        _score(outcome, rules, model, train, test, started)

    def start_from(self, other: FoldState, fit: Fit, n_rows: int) -> None:
        """Start near another fold's solution: the two have most rows in common."""
        coefficients = fit.coefficients()
        by_row = np.zeros((len(coefficients), n_rows))
        by_row[:, other.fold.train_rows] = coefficients
        self.start = by_row[:, self.fold.train_rows]


def run_path(states: list[FoldState], path: dict[int, dict[str, Any]], share: float, rules: Rules) -> list[Outcome]:
    """All the candidates of a path, in order, on folds that share one Gram matrix."""
    machine, family, setup, whole = states[0].machine, states[0].fold.family, Outcome(min(path), -1), None
    kernel = states[0].problem.kernel
    with _until_deadline(), _attempt(setup, rules):
        error = 0.0 if isinstance(machine, KernelRidge) else np.inf
        whole = family.gram(kernel, int(budget(machine.cache_size) * share), error, len(states) * len(path))
    if whole is None:
        return [Outcome(number, s.fold.number, error=setup.error) for number in path for s in states if setup.error]
    outcomes: list[Outcome] = []
    best, worse = -np.inf, 0
    for number, penalties in path.items():
        with _until_deadline():  # for each candidate, since the one that must finish may come later
            results = _run_candidate(states, number, penalties, whole, len(path), rules)
            outcomes += results
            if rules.report:
                rules.report(results)
            if rules.pruning_metric:
                score = float(np.mean([result.test.get(rules.pruning_metric, -np.inf) for result in results]))
                best, worse = max(best, score), worse + 1 if score < best else 0
                if worse >= _PATIENCE or not all(result.converged for result in results):
                    break
    for state in states:
        state.start = None
    return outcomes


def _run_candidate(
    states: list[FoldState], number: int, penalties: dict[str, Any], whole: Gram, length: int, rules: Rules
) -> list[Outcome]:
    fitted: dict[int, Fit] = {}

    def run(position: int) -> Outcome:
        state, settings = states[position], dict(penalties)
        outcome, started = Outcome(number, state.fold.number), time.perf_counter()
        with _attempt(outcome, rules):
            machine, first = state.machine, fitted.get(0)
            if isinstance(machine, SupportVectorMachine):
                if rules.pruning_metric and machine.max_iter == -1:
                    settings["max_iter"] = _LEAST_STEPS + _STEPS_PER_ROW * len(state.problem.weights)
                if state.start is None and first:
                    state.start_from(states[0], first, whole.n)
            elif (
                state.start is None
                and length >= _WORTH_DECOMPOSING
                and fits(whole.n, 4 * len(states), machine.cache_size)
            ):
                state.start = spectral_inverse(whole.subset(state.fold.train_rows), state.problem.weights)
            fitted[position] = state.fit(settings, whole)
            state.score(fitted[position], whole, outcome, rules, started)
        return outcome

    lead = 1 if states[0].start is None else 0  # the others start from its solution
    outcomes = [run(position) for position in range(lead)]
    with idle_threads(len(states) - lead - 1):  # paths differ widely in length
        return outcomes + parallel_map(run, range(lead, len(states)))
