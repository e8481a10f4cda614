"""Regression with a kernel that is learned from the data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.metrics import r2_score

from mercer.gram.partitions import is_lazy
from mercer.intervals import Intervals, calibrate_intervals
from mercer.learned.base import CONTINUED_SHARE, FirstPass, LearnedKernelMachine
from mercer.learned.deviation import DeviationModel, TrainingRange, fit_deviation
from mercer.learned.inputs import coded_columns
from mercer.learned.optimiser import KernelOptimiser
from mercer.learned.training_rows import TrainingRows
from mercer.learned.validation import BATCH_ROWS, leave_one_out
from mercer.likelihoods import NormalLikelihood, Validation, regression_likelihoods
from mercer.machines.docstrings import with_shared_text
from mercer.machines.exported import Answers, Tracer
from mercer.machines.inputs import validate_targets
from mercer.machines.scored import RegressorMixin
from mercer.machines.tags import MachineTags
from mercer.samples import Samples
from mercer.saved import fields

_FEWEST_SPLIT_ROWS = 20  # for a first pass without some of them
_OPTIMISM_ROWS = 2 * BATCH_ROWS


@with_shared_text
class LearnedKernelRegressor(RegressorMixin, LearnedKernelMachine):
    """A regressor for tables that learns its kernel, needs no tuning and gives error bars.

    It is ridge, with a kernel learned by the squared error of leave-one-out predictions. A skewed target is modelled
    on a log scale, and wild ones are tamed, where that predicts better. `mercer.predict` gives its conformal
    intervals.

    Parameters
    ----------
    {learned kernel}
    {learned settings}
    {random_state}
    {resources}
    {device}

    Attributes
    ----------
    loss_ : {"squared", "log", "robust"}
        How the targets were treated.
    {learned_}

    Examples
    --------
    >>> import numpy as np
    >>> from mercer import LearnedKernelRegressor
    >>> X = np.random.default_rng(0).uniform(-2, 2, (200, 3))
    >>> model = LearnedKernelRegressor().fit(X, np.sin(2 * X[:, 1]))
    >>> model.predict([[0, np.pi / 4, np.nan]]).round(1).tolist()
    [1.0]
    >>> model.feature_importances_.round(1).tolist()
    [0.0, 1.0, 0.0]
    """

    _machine_tags = MachineTags(std="observation", learns_kernel=True, takes_tables=True)
    _saved = fields("loss_", deviation="_deviation", intervals="_intervals")
    _likelihood: NormalLikelihood
    _deviation: DeviationModel
    _intervals: Intervals

    def __init__(
        self,
        kernel: Any = None,
        *,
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

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predicted values, and on request the standard deviation of a new observation, noise included."""
        if not return_std:
            return self._evaluate(X, lambda values: self._likelihood.mean(values[0]))
        if is_lazy(X):
            raise ValueError("return_std needs the samples in memory. Call .compute() first.")
        X = self._new_samples(X)
        with self._working():
            mean = self._likelihood.mean(self._expansion(X)[:, 0])
            return mean, self._deviation(X, mean)

    def _exported(self, tracer: Tracer) -> Answers:
        return Answers(self._likelihood.mean(tracer.functions(self._expansion)), is_vector=True)

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        return validate_targets(self, y, n, numeric=True)

    def _likelihoods(self, rows: TrainingRows) -> list[NormalLikelihood]:
        return regression_likelihoods(rows.y, rows.weights)

    def _score(self, left_out: Validation) -> float:
        unit = np.abs(left_out.y).max() or 1.0  # so that the squares stay finite
        predicted = self._likelihood.mean(left_out.latent[:, 0])
        return float(r2_score(left_out.y / unit, predicted / unit, sample_weight=left_out.weights))

    def _first_pass(self, rows: TrainingRows, rng: np.random.Generator) -> FirstPass | None:
        """Take the first steps without a fifth of the rows, so that those can tell how much learning flatters."""
        folds = rows.dependence.folds(rows.y) if len(rows) >= _FEWEST_SPLIT_ROWS else []
        if not folds:
            return None
        seen, unseen = folds[0]
        optimiser = self._new_optimiser(rows, rows[seen], self._likelihoods(rows), rng)
        self._run(optimiser, until=1 - CONTINUED_SHARE)
        return FirstPass(optimiser, self._positions[unseen])

    def _optimism(self, first_pass: FirstPass, last: KernelOptimiser) -> float:
        """How much larger a new row's error is than a leave-one-out error, whose row the kernel was learned from.

        It is measured on the rows that the first pass did not see, under its kernel and under the last.
        """
        rows, sizes = last.rows[:_OPTIMISM_ROWS], []
        for optimiser in (first_pass.optimiser, last):
            left_out = leave_one_out(optimiser.kernel, optimiser.noise, rows, last.likelihood)
            is_unseen = np.isin(self._positions[left_out.positions], first_pass.unseen)
            errors = np.abs(left_out.targets - left_out.validation.latent)[:, 0]
            sizes.append(float((left_out.validation.weights * errors)[is_unseen].sum()))
        return max(sizes[0] / sizes[1], 1.0) if sizes[1] else 1.0

    def _fit_error_bars(
        self, first_pass: FirstPass | None, last: KernelOptimiser, probed: np.ndarray, left_out: Validation
    ) -> None:
        rows = last.rows
        optimism = self._optimism(first_pass, last) if first_pass else 1.0
        self.loss_ = self._likelihood.name
        unit = float(np.abs(rows.y - np.median(rows.y)).mean()) or float(np.abs(rows.y).max()) or 1.0
        order = last.rng.permutation(len(probed))
        sample, mean = rows[probed[order]], self._likelihood.mean(left_out.latent[order, 0])
        errors = optimism * (sample.y - mean)
        targets = mean + errors
        if self._likelihood.adapts:  # the wild targets that it has tamed must not widen every deviation
            errors = np.clip(errors, *np.quantile(errors, [0.02, 0.98]))
        deviation = fit_deviation(self._kernel, self.noise_, sample, mean, errors, unit)
        training_range = self._training_range(rows.X, float(np.var(mean / unit)))
        self._deviation = replace(deviation.model, training_range=training_range)
        guess = deviation.left_out
        self._intervals = calibrate_intervals(sample.X, targets, sample.weights, mean, guess, rows.y.min())

    def _training_range(self, X: Samples, variance: float) -> TrainingRange | None:
        """The range of the numbers and dates that matter, under the kernel that Mercer makes. A given one has none."""
        if self.kernel is not None or sparse.issparse(X):
            return None
        importances = self.feature_importances_
        if self.encoder_:
            importances = importances[self.encoder_._owners()]
        has_range = [column["kind"] in ("number", "date") for column in coded_columns(self.encoder_, X.shape[1])]
        columns = np.flatnonzero(has_range & (importances > 0))
        return TrainingRange.of(X, columns, importances[columns], variance) if len(columns) else None
