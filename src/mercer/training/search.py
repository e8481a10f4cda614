"""The search for a fixed kernel's parameters, by cross-validation on a sample of the rows."""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, UndefinedMetricWarning

from mercer.inference.description import describe_search
from mercer.inference.table_model import TableModel
from mercer.search.cv import KernelSearchCV
from mercer.tables.targets import CLASSIFICATION
from mercer.training import scorers
from mercer.training.dataset import Dataset
from mercer.training.options import Options
from mercer.training.splits import FEWEST_ROWS, search_sample


@dataclass(frozen=True)
class SearchResult:
    search: KernelSearchCV
    parameters: dict[str, Any]
    """The best parameters, for a machine that is fitted on all the rows that the sample came from."""
    facts: dict[str, Any]
    """What the model's summary says of the search."""


def search_parameters(model: TableModel, dataset: Dataset, options: Options, verbose: bool) -> SearchResult | None:
    """Search for the machine of an unfitted model. None, with a notice, if the rows are too few."""
    sample, table = search_sample(dataset, options), dataset.table
    folds = _folds(sample, options)
    if not folds:
        few = "groups or moments" if dataset.dependence else "rows"
        warnings.warn(f"there are too few {few} to search the parameters, so they keep their defaults", stacklevel=2)
        return None
    model, machine = clone(model), clone(model.machine)
    X, y = model._prepare(dataset.encoder(), table.classes, sample.X, sample.y, sample.sample_weight)
    name = options.scoring or scorers.default_scoring(model, options.balanced)
    if table.classes:
        scorer, y = scorers.class_scorer(name, table.classes, table.positive, y)
        machine.set_params(probability=bool(re.search("log_loss|brier|auc_ov", name)))
    else:
        scorer = scorers.value_scorer(name, model.likelihood_, float(table.y.min()))
    search = KernelSearchCV(
        machine,
        cv=folds,
        scoring=scorer,
        refit=False,
        fixed=options.fixed_parameters,
        time_budget=options.time_budget,
        n_jobs=options.n_jobs,
        verbose=int(verbose),
        random_state=options.random_state,
    )
    weights = {} if sample.sample_weight is None else {"sample_weight": sample.sample_weight}
    with warnings.catch_warnings():
        # The search names a class that is too rare, in words of its own.
        warnings.filterwarnings("ignore", "The least populated class|A single label was found")
        # A search is meant to reach candidates that fail, or that never predict some class.
        for category in (ConvergenceWarning, FitFailedWarning, UndefinedMetricWarning):
            warnings.simplefilter("ignore", category)
        search.fit(X, y, **weights)

    parameters = dict(search.best_params_)
    if "C" in parameters and not table.classes:
        # C weighs a sum over the rows. Keeping it for many more would slow the fit for little gain.
        parameters["C"] = float(parameters["C"] * np.sqrt(len(sample) / len(dataset)))
    facts = describe_search(search, name) | {"searched": list(parameters), "rows": len(sample)}
    return SearchResult(search, parameters, facts)


def _folds(sample: Dataset, options: Options) -> Any:
    """The folds as a search's `cv` takes them, or nothing if there can be none."""
    y, has_classes = sample.y, sample.task == CLASSIFICATION
    counts = np.unique(y, return_counts=True)[1]
    if len(y) < FEWEST_ROWS or (has_classes and (counts > 1).sum() < 2):
        return None
    if not sample.dependence and sample.dependence.originals is None:
        return int(min(options.n_folds, counts.max() if has_classes else len(y) // 2))
    # A score of regression needs two rows, and a fit two targets.
    folds = sample.dependence.folds(y, options.n_folds, options.random_state)
    return [(train, test) for train, test in folds if len(test) > 1 and len(np.unique(y[train])) > 1]
