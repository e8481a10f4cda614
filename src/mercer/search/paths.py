"""Fitting and scoring candidates on folds. A *path* is a run of candidates that differ in their penalties alone."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from mercer.gram.base import Gram
from mercer.gram.expansion import Finish
from mercer.machines.base import KernelMachine, Task
from mercer.machines.ridge import KernelRidge
from mercer.machines.svm.base import SupportVectorMachine
from mercer.runtime.memory import budget, fits
from mercer.runtime.threads import Interrupted, checkpoint, deadline, idle_threads, parallel_map, thread_count
from mercer.samples import take
from mercer.search.folds import Data, Fold, Split
from mercer.search.scoring import Scores, Scoring
from mercer.solvers.least_squares.exact import spectral_inverse

_WORTH_STORING = 3  # fits on one matrix
_WORTH_DECOMPOSING = 10  # values of alpha: an eigendecomposition costs about that many factorisations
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
    thrifty: str | None
    """A metric: leave a path once it is falling, and cut short a fit that crawls."""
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


def _score(outcome: Outcome, rules: Rules, model: Any, train: Data, test: Data, started: float) -> None:
    outcome.fit_time = time.perf_counter() - started
    outcome.test = rules.scoring(model, test.X, test.y, test.score_weights)
    outcome.score_time = time.perf_counter() - started - outcome.fit_time
    if rules.train_scores:
        outcome.train = rules.scoring(model, train.X, train.y, train.score_weights)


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

    def __init__(self, fold: Fold, machine: KernelMachine, prefix: str) -> None:
        self.fold, self.prefix, self.machine = fold, prefix, clone(machine)
        samples = fold.family.X
        self.X = self.machine._training_samples(
            fold.train.X if machine._precomputed else take(samples, fold.train_rows)
        )
        self.X_test = fold.test.X if machine._precomputed else take(samples, fold.test_rows)
        self.task: Task = self.machine._prepare_fit(
            self.X, fold.train.y, fold.train.params.get(f"{prefix}sample_weight")
        )
        self.memo: Any = None
        self.rivals = thread_count()  # for the memory that is left

    def fit(self, penalties: dict[str, Any], whole: Gram) -> KernelMachine:
        model = copy.copy(self.machine)
        vars(model).update(penalties)
        model._check_parameters()
        self.memo = model._fit_gram(self.X, self.task, whole.subset(self.fold.train_rows, 1 / self.rivals), self.memo)
        return model

    def score(self, model: KernelMachine, whole: Gram, outcome: Outcome, rules: Rules, started: float) -> None:
        fold = self.fold
        if fold.steps and not rules.scoring.only_predicts:
            pipeline = Pipeline([*fold.steps.steps, (self.prefix[:-2], model)])
            _score(outcome, rules, pipeline, fold.train, fold.test, started)
            return
        basis = fold.train_rows[getattr(model, "support_", slice(None))]
        evaluate = model._evaluate

        def from_store(X: Any, finish: Finish = np.transpose) -> np.ndarray:
            if X is not self.X_test:
                return evaluate(X, finish)
            return model._expansion.from_gram(whole, basis, fold.test_rows, finish)

        model.__dict__["_evaluate"] = from_store
        try:
            train, test = (
                Data(X, part.y, {}, part.score_weights) for X, part in ((self.X, fold.train), (self.X_test, fold.test))
            )
            _score(outcome, rules, model, train, test, started)
        finally:
            del model.__dict__["_evaluate"]

    def start_from(self, other: FoldState, model: SupportVectorMachine, n_rows: int) -> None:
        """Start near another fold's solution: the two have most rows in common."""
        by_row = np.zeros((model.dual_coef_.shape[0], n_rows))
        by_row[:, other.fold.train_rows] = model._coefficients_by_row()
        self.memo = by_row[:, self.fold.train_rows]


def run_path(states: list[FoldState], path: dict[int, dict[str, Any]], share: float, rules: Rules) -> list[Outcome]:
    """All the candidates of a path, in order, on folds that share one Gram matrix."""
    machine, family, setup, whole = states[0].machine, states[0].fold.family, Outcome(min(path), -1), None
    with _until_deadline(), _attempt(setup, rules):
        store = len(states) * len(path) >= _WORTH_STORING and not machine._kernel._linear
        error = 0.0 if isinstance(machine, KernelRidge) else np.inf
        whole = family.gram(machine._kernel, int(budget(machine.cache_size) * share), error, store)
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
            if rules.thrifty:
                score = float(np.mean([result.test.get(rules.thrifty, -np.inf) for result in results]))
                best, worse = max(best, score), worse + 1 if score < best else 0
                if worse >= _PATIENCE or not all(result.converged for result in results):
                    break
    for state in states:
        state.memo = None
    return outcomes


def _run_candidate(
    states: list[FoldState], number: int, penalties: dict[str, Any], whole: Gram, length: int, rules: Rules
) -> list[Outcome]:
    models: dict[int, KernelMachine] = {}

    def run(position: int) -> Outcome:
        state, settings = states[position], dict(penalties)
        outcome, started = Outcome(number, state.fold.number), time.perf_counter()
        with _attempt(outcome, rules):
            machine, first = state.machine, models.get(0)
            if isinstance(machine, SupportVectorMachine):
                if rules.thrifty and machine.max_iter == -1:
                    settings["max_iter"] = 100_000 + 100 * len(state.task.weights)
                if state.memo is None and isinstance(first, SupportVectorMachine):
                    state.start_from(states[0], first, whole.n)
            elif (
                state.memo is None
                and length >= _WORTH_DECOMPOSING
                and fits(whole.n, 4 * len(states), machine.cache_size)
            ):
                state.memo = spectral_inverse(whole.subset(state.fold.train_rows), state.task.weights)
            models[position] = model = state.fit(settings, whole)
            outcome.converged = bool(np.all(getattr(model, "converged_", True)))
            state.score(model, whole, outcome, rules, started)
        return outcome

    lead = 1 if states[0].memo is None else 0  # the others start from its solution
    outcomes = [run(position) for position in range(lead)]
    with idle_threads(len(states) - lead - 1):  # paths differ widely in length
        return outcomes + parallel_map(run, range(lead, len(states)))
