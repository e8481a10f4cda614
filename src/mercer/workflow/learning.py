"""Training with a learned kernel: learn on most rows, score on the others, and go on with all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer.learned.base import LeftOut
from mercer.learned.inputs import by_original_column, is_tabular
from mercer.samples import take
from mercer.workflow import recipes, training, tuning
from mercer.workflow.dataset import Dataset
from mercer.workflow.description import FIGURES, describe
from mercer.workflow.plan import Outcome, Plan, Unseen, quiet
from mercer.workflow.splits import searched_rows, split
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import CLASSIFICATION

_FEWEST_ROWS = 100  # for learning to be the default
_RIVAL_ROWS = 1500
_CLEAR_LEAD = 0.8  # of the error: the SVM's is no sure guide, and says nothing of its probabilities


def suits(dataset: Dataset) -> bool:
    """Whether learning is likely to beat a tuned SVM: not on few rows, on text alone or on very wide sparse data."""
    encoder, n = dataset.encoder, dataset.X.shape[0]
    tabular = is_tabular(n, len(encoder.sparse_["used"])) if encoder.sparse_ else bool(encoder._numeric())
    return n >= _FEWEST_ROWS and tabular


def train(
    dataset: Dataset, machine: Any, plan: Plan, progress: Callable[[str], None], rival: recipes.Wishes | None = None
) -> Outcome | None:
    """With wishes for a `rival` SVM, None if that does clearly better. The rows held out have no say in it."""
    y, (kept, held), summary = dataset.y, split(dataset, plan), training.summary_of(dataset, plan)
    model, search, unseen = dataset.model(machine), None, None
    with quiet():
        X, targets = model._fit_encoding(dataset.X, y)
        judged = model
        if len(held) and not model._passes_tables:  # this encoder has a scale, which must not come from those rows
            judged = dataset.model(machine)
            X_kept, targets_kept = judged._fit_encoding(take(dataset.X, kept), y[kept], dataset.encoder)
            targets_kept = judged._fit_classes(y)[kept] if dataset.task == CLASSIFICATION else targets_kept
        else:
            X_kept, targets_kept = take(X, kept) if len(held) else X, targets[kept]
    progress("Learning the kernel")
    trial = _learn(judged, X_kept, targets_kept, complete=not len(held), dependence=dataset.dependence[kept])
    if rival:
        progress("Tuning an SVM to compare with")
        svm = _rival(dataset, kept, rival, plan)
        search, facts = svm.search, describe(svm.model)
        if search and 1 - search.best_score_ + 3 / facts["rows"] < _CLEAR_LEAD * (1 - judged.machine_.loo_score_):
            return None
        summary |= {"search": facts["search"]} if search else {}
        summary["rival"] = {
            key: facts[key] for key in ("machine", "parameters", "support_vectors", *FIGURES) if key in facts
        }
    if len(held):
        progress("Scoring on the rows held out")
        unseen, summary["held_out"] = training.score(judged, dataset, held, plan, std=False)
        progress("Fitting on all rows")
        del X_kept
        trial = _learn(model, X, targets, trial=trial if judged is model else None, dependence=dataset.dependence)
    model.summary_ = summary | {"importance": _importance(model)}
    if trial.left_out:
        _calibrate(model, dataset, trial.left_out, unseen)
    return Outcome(model, search, unseen)


def _calibrate(model: TableModel, dataset: Dataset, left_out: LeftOut, held: Unseen | None) -> None:
    """The kernel has seen the rows that were left out. Their errors grow by as much as the rows held out show."""
    rows, (mean, std) = left_out.rows, model._in_units(left_out.mean, left_out.std)
    errors = dataset.y[rows] - mean
    if held:
        both, own, theirs = np.intersect1d(rows, held.rows, return_indices=True)
        honest = np.abs(dataset.y[both] - held.answers.predicted[theirs]) / std[own]
        errors *= max(honest.sum() / (np.sum(np.abs(errors[own]) / std[own]) or np.inf), 1)
    with quiet():
        model._calibrate(take(dataset.X, rows), mean, std, errors, dataset.y.min())


def _learn(model: TableModel, X: Any, y: np.ndarray, **settings: Any) -> Any:
    model.machine_ = clone(model.machine).set_params(verbose=True)
    with quiet():
        trial = model.machine_._learn(X, y, encoder=model.encoder_ if model._passes_tables else None, **settings)
    model.machine_.set_params(verbose=False)
    return trial


def _rival(dataset: Dataset, rows: np.ndarray, wishes: recipes.Wishes, plan: Plan) -> Outcome:
    """The usual search and fit, on a sample of those rows."""
    own = "accuracy" if dataset.task == CLASSIFICATION else None  # as the learned kernel's score is
    plan = replace(plan, search_rows=_RIVAL_ROWS, scoring=plan.scoring or own)
    with quiet(UserWarning):
        sample = dataset.for_svm(rows[searched_rows(dataset.y[rows], dataset.task, plan)])
        model = sample.model(recipes.build(recipes.svm_for(sample), sample, wishes))
        model, search, facts = tuning.search(sample, np.arange(len(sample.y)), model, plan)
        model.fit(sample.X, sample.y).summary_ = sample.describe() | facts
    return Outcome(model, search, None)


def _importance(model: TableModel) -> dict[str, float]:
    """By the file's columns, from the largest."""
    encoder, shares = model.encoder_, model.machine_.feature_importances_
    names = encoder.get_feature_names_out() if encoder.sparse_ else list(encoder.kinds_)
    if not (encoder.sparse_ or model._passes_tables):
        shares = by_original_column(encoder, shares)
    order = np.argsort(-shares, kind="stable")
    return {str(names[place]): float(shares[place]) for place in order if shares[place] or not encoder.sparse_}
