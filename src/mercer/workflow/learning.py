"""Training with a learned kernel: learn on most rows, score on the others, and go on with all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer.learned.inputs import by_original_column, is_tabular
from mercer.samples import take
from mercer.workflow import recipes, training
from mercer.workflow.dataset import Dataset
from mercer.workflow.description import FIGURES, describe
from mercer.workflow.table_model import TableModel
from mercer.workflow.targets import CLASSIFICATION
from mercer.workflow.training import Outcome, Plan, quiet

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
    assert dataset.target
    task, y = dataset.target.task, dataset.target.values.to_numpy()
    kept, held = training.split(len(y), y if task == CLASSIFICATION else None, plan)
    summary = dataset.describe() | {"task": task}
    model, search, truth, predicted = dataset.model(machine), None, None, None
    with quiet():
        X, targets = model._fit_encoding(dataset.X, y)
        judged = model
        if len(held) and not model._passes_tables:  # this encoder has a scale, which must not come from those rows
            judged = dataset.model(machine)
            X_kept, targets_kept = judged._fit_encoding(take(dataset.X, kept), y[kept], dataset.encoder)
        else:
            X_kept, targets_kept = take(X, kept) if len(held) else X, targets[kept]
    progress("Learning the kernel")
    trial = _learn(judged, X_kept, targets_kept, complete=not len(held))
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
        truth, predicted, summary["held_out"] = training.score(judged, take(dataset.X, held), y[held], task)
        progress("Fitting on all rows")
        del X_kept
        _learn(model, X, targets, trial=trial if judged is model else None)
    model.summary_ = summary | {"importance": _importance(model)}
    return Outcome(model, search, truth, predicted)


def _learn(model: TableModel, X: Any, y: np.ndarray, **settings: Any) -> Any:
    model.machine_ = clone(model.machine).set_params(verbose=True)
    with quiet():
        trial = model.machine_._learn(X, y, encoder=model.encoder_ if model._passes_tables else None, **settings)
    model.machine_.set_params(verbose=False)
    return trial


def _rival(dataset: Dataset, rows: np.ndarray, wishes: recipes.Wishes, plan: Plan) -> Outcome:
    """The usual search and fit, on a sample of those rows."""
    assert dataset.target
    plan, y = replace(plan, holdout=0, search_rows=_RIVAL_ROWS), dataset.target.values.to_numpy()
    with quiet(UserWarning):
        sample = dataset.for_svm(rows[training.searched_rows(y[rows], dataset.target.task, plan)])
        machine = recipes.build(recipes.svm_for(sample), sample, wishes)
        return training.train(sample, machine, plan, lambda stage: None)


def _importance(model: TableModel) -> dict[str, float]:
    """By the file's columns, from the largest."""
    encoder, shares = model.encoder_, model.machine_.feature_importances_
    names = encoder.get_feature_names_out() if encoder.sparse_ else list(encoder.kinds_)
    if not (encoder.sparse_ or model._passes_tables):
        shares = by_original_column(encoder, shares)
    order = np.argsort(-shares, kind="stable")
    return {str(names[place]): float(shares[place]) for place in order if shares[place] or not encoder.sparse_}
