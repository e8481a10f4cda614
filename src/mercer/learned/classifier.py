"""Classification with a kernel that is learned from the data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax

from mercer.arguments import argument
from mercer.learned.base import LearnedKernelMachine
from mercer.learned.design import Design
from mercer.learned.training_rows import TrainingRows
from mercer.likelihoods.base import Validation
from mercer.likelihoods.classes import ClassLikelihood, LogisticLikelihood, SoftmaxLikelihood
from mercer.machines.base import Task
from mercer.machines.classes import check_class_weight, validate_labels, weigh_classes
from mercer.machines.docstrings import with_shared_text
from mercer.machines.exported import Answers, Tracer, likeliest
from mercer.machines.scored import ClassifierMixin
from mercer.machines.tags import MachineTags
from mercer.runtime.memory import in_units, limit
from mercer.samples import Samples
from mercer.saved import fields

_TARGET_COPIES = 40  # arrays of rows × classes that are alive at once


@with_shared_text
class LearnedKernelClassifier(ClassifierMixin, LearnedKernelMachine):
    """A classifier for tables that learns its kernel, needs no tuning and gives calibrated probabilities.

    The log-odds are an additive part, with a curve for each column, plus a part in which columns interact. That one's
    kernel is learned by the log-loss of leave-one-out predictions.

    Parameters
    ----------
    {learned kernel}
    {class_weight}
    monotone : dict, optional
        For two classes: "up" or "down" for some columns of numbers, by name or position. The probability of the second
        of `classes_` then never falls, or never rises, along that column.
    time : str or int, optional
        A column of dates or numbers. Each row is then validated on earlier ones alone.
    {learned settings}
    {random_state}
    {resources}
    {device}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_weight_ : ndarray of shape (n_classes,)
        The factor that `class_weight` gave each class.
    {learned_}

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from mercer import LearnedKernelClassifier
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"age": random.uniform(18, 80, 200), "town": random.choice(["Graz", "Linz"], 200)})
    >>> model = LearnedKernelClassifier().fit(table, np.where(table["age"] > 65, "retired", "working"))
    >>> model.predict(pd.DataFrame({"age": [30, 75], "town": ["Linz", "Linz"]})).tolist()
    ['working', 'retired']
    >>> model.feature_importances_.round(1).tolist()
    [1.0, 0.0]
    """

    _machine_tags = MachineTags(learns_kernel=True, takes_tables=True)
    class_weight: Any
    _saved = fields("classes_", "class_weight_")
    _likelihood: ClassLikelihood

    def __init__(
        self,
        kernel: Any = None,
        *,
        class_weight: Any = None,
        monotone: Mapping[Any, str] | None = None,
        time: str | int | None = None,
        effort: str = "default",
        time_budget: float | None = None,
        encoder: Any = None,
        verbose: bool | int = False,
        random_state: Any = None,
        cache_size: float | None = None,
        n_jobs: int | None = None,
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the kernel, and fit the model with it."""
        self._learn(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        return self._predicted(X, self._likeliest)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return self._predicted(X, self._log_probabilities)

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of the second of two classes; with more, the log-probability of each."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    def _log_probabilities(self, latent: np.ndarray, X: Samples) -> np.ndarray:
        return log_softmax(self._likelihood.scores(latent), axis=1)

    def _likeliest(self, latent: np.ndarray, X: Samples) -> np.ndarray:
        return self.classes_[self._likelihood.scores(latent).argmax(axis=1)]

    def _exported(self, tracer: Tracer) -> Answers:
        scores = self._likelihood.scores(self._exported_latent(tracer))
        probabilities = scores.softmax()
        decisions = scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else np.log(probabilities)
        return likeliest(self.classes_, probabilities, decisions)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_class_weight(self.class_weight)

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        return validate_labels(self, y, n)

    def _task(self, targets: np.ndarray, weights: np.ndarray) -> Task:
        classes = weigh_classes(targets, weights, self.class_weight)
        self.classes_, self.class_weight_ = classes.labels, classes.factors
        if self.monotone and len(self.classes_) > 2:
            raise ValueError(f"{argument('monotone')} needs two classes, and there are {len(self.classes_):,}.")
        size = 8 * _TARGET_COPIES * len(targets) * len(self.classes_)
        if size > limit():
            raise ValueError(
                f"{len(self.classes_):,} classes in {len(targets):,} rows would need {in_units(size)}. "
                "If the target is a quantity or an identifier, it is not for a classifier."
            )
        return Task(classes.numbers, classes.weights)

    def _likelihoods(self, rows: TrainingRows, design: Design) -> list[ClassLikelihood]:
        return [LogisticLikelihood() if len(self.classes_) == 2 else SoftmaxLikelihood(len(self.classes_))]

    def _score(self, left_out: Validation) -> float:
        predicted = self._likelihood.scores(left_out.latent).argmax(axis=1)
        return float(np.average(predicted == left_out.y, weights=left_out.weights))
