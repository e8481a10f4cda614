"""The data of each fold, as the estimator's last step sees it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from mercer.gram.family import GramFamily
from mercer.gram.source import stack
from mercer.machines.base import KernelMachine
from mercer.machines.named_kernels import is_precomputed
from mercer.machines.problem import training_samples
from mercer.samples import Samples, as_samples
from mercer.search.data import Data, Split


def last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of the final estimator's parameters, and that estimator."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, step = last_step(step)
    return f"{name}__{prefix}", step


def resamples(estimator: Any) -> bool:
    """Whether it is or holds one of imbalanced-learn's samplers."""
    if isinstance(estimator, Pipeline):
        return any(resamples(step) for _, step in estimator.steps)
    return hasattr(estimator, "fit_resample")


def split_pipeline(estimator: Any) -> tuple[Pipeline | None, str, Any]:
    """The earlier steps if there are any, the last step's prefix, and that step."""
    if not isinstance(estimator, Pipeline):
        return None, "", estimator
    name, step = estimator.steps[-1]
    return estimator[:-1] if len(estimator) > 1 else None, f"{name}__", step


@dataclass(frozen=True)
class Fold:
    number: int
    train: Data
    test: Data
    steps: Pipeline | None
    """The earlier steps, fitted on the training rows."""
    family: GramFamily
    """Its samples are what the last step takes, and hold both sides of the fold."""
    train_rows: np.ndarray
    test_rows: np.ndarray


def make_folds(data: Data, splits: dict[int, Split], steps: Pipeline | None, machine: KernelMachine) -> list[Fold]:
    """With no earlier steps, all folds share one family of Gram matrices."""

    def family(X: Samples, y: Any) -> GramFamily:
        X = training_samples(machine, X)
        by_class = is_classifier(machine) and np.ndim(y) == 1
        order = np.argsort(np.asarray(y), kind="stable") if by_class else np.arange(X.shape[0])
        return GramFamily(X, order)

    shared = None if steps else family(data.X, data.y)
    folds = []
    for number, (train_rows, test_rows) in splits.items():
        columns = train_rows if is_precomputed(machine.kernel) else None
        train, test = data.rows(train_rows, columns), data.rows(test_rows, columns)
        if shared:
            folds.append(Fold(number, train, test, None, shared, train_rows, test_rows))
            continue
        fitted = clone(steps)
        own = {name: value for name, value in train.params.items() if name.partition("__")[0] in fitted.named_steps}
        X = stack([as_samples(fitted.fit_transform(train.X, train.y, **own)), as_samples(fitted.transform(test.X))])
        both = family(X, None if data.y is None else np.concatenate([train.y, test.y]))
        folds.append(Fold(number, train, test, fitted, both, np.arange(train.n), train.n + np.arange(test.n)))
    return folds
