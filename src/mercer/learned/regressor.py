"""Regression with a kernel that is learned from the data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score

from mercer.gram.partitions import is_lazy
from mercer.learned.base import LearnedKernelMachine, LeftOut
from mercer.learned.batches import BATCH_ROWS, leave_one_out
from mercer.learned.descent import Descent
from mercer.learned.fitting import Fitted
from mercer.learned.importance import importances
from mercer.learned.inputs import by_original_column, columns_of
from mercer.learned.losses import SquaredLoss, favours_logarithms, regression_losses
from mercer.learned.spread import beyond, fit_spread, ranges, variance_terms
from mercer.machines.docstrings import with_shared_text
from mercer.machines.inputs import validate_targets
from mercer.machines.scored import RegressorMixin
from mercer.machines.tags import MachineTags
from mercer.samples import Samples, take
from mercer.saved import fields

_JUDGING_ROWS = 6 * BATCH_ROWS


@with_shared_text
class LearnedKernelRegressor(RegressorMixin, LearnedKernelMachine):
    """A regressor for tables that learns its kernel, needs no tuning and gives error bars.

    It is ridge, with a kernel learned by the squared error of leave-one-out predictions. A skewed target is modelled
    on a log scale, and wild ones are tamed, where that predicts better.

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
    _saved = fields("loss_", link="_link", spread="_spread", extent="_extent")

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
            return self._evaluate(X, lambda values: restored(values[0], **self._link))
        if is_lazy(X):
            raise ValueError("return_std needs the samples in memory. Call .compute() first.")
        X, (unit, size, explained, weights) = self._new_samples(X), self._spread
        with self._working():
            mean = restored(self._expansion(X)[:, 0], **self._link)
            variances = variance_terms(size, explained, X, mean / unit) @ weights
        return mean, unit * np.sqrt(variances + (beyond(X, *self._extent) if self._extent else 0))

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        return validate_targets(self, y, n, numeric=True)

    def _losses(self, y: np.ndarray, weights: np.ndarray) -> list[SquaredLoss]:
        return regression_losses(y, weights)

    def _winner(self, descents: Sequence[Descent], y: np.ndarray) -> Descent:
        squares = {descent: _left_out_squares(descent, y) for descent in descents}
        best = min(descents, key=lambda descent: squares[descent].sum())
        logs = (descent for descent in descents if descent.loss.name == "log")
        return next((descent for descent in logs if favours_logarithms(squares[descent], squares[best])), best)

    def _calibrate(self, loss: SquaredLoss, y: np.ndarray, weights: np.ndarray, left_out: np.ndarray) -> None:
        self.loss_, self._link = loss.name, _link(loss, y, weights, left_out[:, 0])
        unit = np.abs(y).max() or 1.0
        predicted = restored(left_out[:, 0], **self._link)
        self.loo_score_ = float(r2_score(y / unit, predicted / unit, sample_weight=weights))

    def _complete(self, X: Samples, y: np.ndarray, fitted: Fitted, rng: np.random.Generator) -> LeftOut:
        unit = float(np.abs(y - np.median(y)).mean()) or float(np.abs(y).max()) or 1.0
        shares = importances(lambda rows: restored(fitted.functions(rows), **self._link) / unit, X, rng)
        self.feature_importances_ = by_original_column(self.encoder_, shares)
        order = rng.permutation(len(fitted.probed))
        rows, predicted = fitted.probed[order], restored(fitted.left_out[order, 0], **self._link) / unit
        errors = y[rows] / unit - predicted
        if self.loss_ == "robust":
            errors = np.clip(errors, *np.quantile(errors, [0.02, 0.98]))
        *spread, variances = fit_spread(self._kernel, self.noise_, take(X, rows), predicted, errors)
        self._spread: tuple[Any, ...] = (unit, *spread)
        self._extent = None
        if self.kernel is None and not hasattr(X, "nnz"):
            self._extent = ranges(X, columns_of(self.encoder_, X.shape[1]), shares, float(np.var(predicted)))
        return LeftOut(self._positions[rows], unit * predicted, unit * np.sqrt(variances))


def _left_out_squares(descent: Descent, y: np.ndarray) -> np.ndarray:
    assert isinstance(descent.loss, SquaredLoss)
    rows, _, predicted = leave_one_out(descent.learned, descent.rows, descent.loss, _JUDGING_ROWS)
    y, weights, left_out = y[rows], descent.rows.weights[rows], predicted[:, 0]
    errors = restored(left_out, **_link(descent.loss, y, weights, left_out)) - y
    return weights * (errors / (np.abs(y).max() or 1.0)) ** 2


def _link(loss: SquaredLoss, y: np.ndarray, weights: np.ndarray, left_out: np.ndarray) -> dict[str, Any]:
    """The arguments of `restored`. The mean of logarithms falls short of the mean, which the factor makes up."""
    link: dict[str, Any] = {"centre": float(loss.centre[0]), "scale": loss.scale}
    if loss.shift is None:
        return link
    span = np.ptp(loss.values)
    link.update(shift=0.0, limits=(loss.values.min() - span / 4, loss.values.max() + span / 4))
    factor = weights @ (y + loss.shift) / (weights @ restored(left_out, **link))
    return link | {"shift": loss.shift, "factor": float(factor)}


def restored(
    values: np.ndarray, centre: float, scale: float, shift: float | None = None, limits: Any = None, factor: float = 1.0
) -> np.ndarray:
    """Ridge's values in the target's units."""
    if shift is None:
        return (values + centre) * scale
    return np.maximum(factor * np.exp((np.clip(values, *limits) + centre) * scale) - shift, 0)
