"""Regression with a kernel that is learned from the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, clone
from sklearn.metrics import r2_score

from mercer.gram.partitions import is_lazy
from mercer.intervals import Intervals
from mercer.kernels.algebra.composites import Sum
from mercer.kernels.table.encoded import Encoded
from mercer.learned.base import CONTINUED_SHARE, TRIAL_SHARE, FirstPass, LearnedKernelMachine
from mercer.learned.blend import LeftOut
from mercer.learned.design import Design
from mercer.learned.deviation import DeviationModel, TrainingRange
from mercer.learned.error_bars import fit_error_bars, measure_optimism
from mercer.learned.inputs import coded_column, coded_columns
from mercer.learned.optimiser import KernelOptimiser
from mercer.learned.roles import ColumnRoles, check_exposure
from mercer.learned.series.timeline import Timeline, find_timeline
from mercer.learned.starting_kernel import rescaled
from mercer.learned.training_rows import TrainingRows
from mercer.learned.validation import BATCH_ROWS
from mercer.likelihoods.base import Validation
from mercer.likelihoods.choice import VALUE_LOSSES, choose_likelihood, loss_name, named_likelihood, suited_likelihoods
from mercer.likelihoods.values import ValueLikelihood
from mercer.machines.compressed import CompressionError, Compressor
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.docstrings import with_shared_text
from mercer.machines.exported import Answers, Tracer
from mercer.machines.inputs import validate_targets
from mercer.machines.scored import RegressorMixin
from mercer.machines.tags import MachineTags
from mercer.samples import Samples, from_tensor
from mercer.saved import declared, fields
from mercer.tables.encoding.columns import Column

_FEWEST_SPLIT_ROWS = 20  # for a first pass without some of them
_CHOOSING_ROWS = 6 * BATCH_ROWS  # that a likelihood is chosen on
_DOUBT = 1.0  # standard errors by which the most plausible likelihood may lose


@with_shared_text
class LearnedKernelRegressor(MultiOutputMixin, RegressorMixin, LearnedKernelMachine):
    """A regressor for tables that learns its kernel, needs no tuning and gives error bars.

    It predicts the target's mean, under a likelihood that suits measurements, amounts or counts. The latent function is
    an additive part, with a curve for each column, plus a part in which columns interact. `mercer.predict` gives its
    conformal intervals and quantiles. Each of several targets gets a loss and a kernel of its own.

    Parameters
    ----------
    {learned kernel}
    loss : {"squared", "log", "poisson", "tweedie", "gamma", "huber"}, optional
        By default the training rows choose among those that suit the target. "huber" discounts wild targets, and so
        does not predict the mean; it is never chosen.
    exposure : str or int, optional
        A column of X, by name or position, such as a policy's years. Predictions are proportional to it.
    monotone : dict, optional
        "up" or "down" for some columns of numbers. The prediction then never falls, or never rises, along that column.
    time : str or int, optional
        A column of dates or numbers to forecast along. Each series of the table gets a level, a trend and seasons.
    {learned settings}
    {random_state}
    {resources}
    {device}

    Attributes
    ----------
    loss_ : str
        The loss that was named or chosen.
    estimators_ : list of LearnedKernelRegressor
        With several targets: the model of each. `loss_` is then a list, and the attributes below are means over these.
    series_ : dict
        With `time`: the series' `count`, the `columns` that tell them apart, their seasons' `periods` in steps from row
        to row, and whether their trends are `damped`.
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
    _saved = fields("loss_", "estimators_", "series_")
    _saved |= fields(deviation="_deviation", intervals="_intervals", exposure_column="_exposure_column")
    loss: str | None
    loss_: str | list[str]
    _likelihood: ValueLikelihood
    _exposure_column: int | None = None
    _deviation: DeviationModel
    _intervals: Intervals

    def __init__(
        self,
        kernel: Any = None,
        *,
        loss: str | None = None,
        exposure: str | int | None = None,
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
        """Learn the kernel, and fit the model with it. `y` may have a column for each of several targets."""
        return self._fit_dependent(X, y, INDEPENDENT, sample_weight)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predicted means, and on request the standard deviation of a new observation, noise included."""
        if self._by_target:
            found = np.stack([each.predict(X, return_std) for each in self._by_target], axis=-1)
            return tuple(found) if return_std else found
        if not return_std:
            return self._predicted(X, self._means)
        if is_lazy(X):
            raise ValueError("return_std needs the samples in memory. Call .compute() first.")
        X = self._new_samples(X)
        with self._working():
            rates, exposure = self._likelihood.mean(self._latent(X)[:, 0]), self._exposures(X)
            widening = self._paths.widening(X) if self._paths else 1.0
            return exposure * rates, np.sqrt(exposure) * widening * self._deviation(X, rates)

    def _means(self, latent: np.ndarray, X: Samples) -> np.ndarray:
        return self._exposures(X) * self._likelihood.mean(latent[:, 0])

    def _answers(self, latent: np.ndarray, X: Samples) -> np.ndarray:
        return self._means(latent, X)[:, None]

    def _exposures(self, X: Samples) -> np.ndarray:
        """Each row's exposure, or 1 if the model has none."""
        if self._exposure_column is None:
            return np.ones(X.shape[0])
        exposure = coded_column(X, self._exposure_column)
        check_exposure(exposure, self._column_name(X, self._exposure_column))
        return exposure

    def _column_name(self, X: Samples, place: int) -> str:
        return coded_columns(self.encoder_, X.shape[1])[place]["name"]

    def _exported(self, tracer: Tracer) -> Answers:
        if self._by_target:
            return Answers(np.hstack([each._exported(tracer).values for each in self._by_target]))
        rates = self._likelihood.mean(self._exported_latent(tracer))
        return Answers(self._exported_exposure(tracer) * rates, is_vector=True)

    def _exported_std(self, tracer: Tracer) -> Any:
        """As a column."""
        rates = self._likelihood.mean(self._exported_latent(tracer))
        widening = self._paths.exported_widening(tracer) if self._paths else 1.0
        return np.sqrt(self._exported_exposure(tracer)) * widening * self._deviation.exported(tracer, rates)

    def _exported_exposure(self, tracer: Tracer) -> Any:
        """A graph cannot refuse a negative one, so it gives NaN."""
        if self._exposure_column is None:
            return 1.0
        exposure = tracer.column(self._exposure_column)
        return np.where(exposure >= 0, exposure, np.nan)

    def _sensitivities(self, X: Samples) -> np.ndarray | None:
        """On a log scale, those of Poisson's deviance. They lie between the relative and the squared error's."""
        return self._likelihood.mean(self._latent(X)[:, 0]) if self._likelihood.variance_power else None

    def _compress(self, compressor: Compressor) -> None:
        if self._paths:
            raise CompressionError("a forecast goes on from each series' past, and that is its training data")
        super()._compress(compressor)
        self._deviation = self._deviation.compressed(compressor)

    # Several targets

    def _fit_dependent(self, X: Any, y: Any, dependence: Dependence, sample_weight: Any = None) -> Self:
        shape = np.asarray(from_tensor(y)).shape
        if len(shape) != 2 or shape[1] < 2:
            self._learn(X, y, sample_weight, dependence)
            return self
        with self._fitting():
            for name in declared(type(self)).values():  # an earlier fit of one target has left its rows there
                self.__dict__.pop(name, None)
            self._read(X, None)
            time_budget = self.time_budget and self.time_budget / shape[1]
            self.estimators_ = [clone(self).set_params(time_budget=time_budget) for _ in range(shape[1])]
            targets = validate_targets(self, y, shape[0], numeric=True, several=True)
            for each, target in zip(self.estimators_, targets.T, strict=True):
                each._learn(X, target, sample_weight, dependence, encoder=self.encoder_)
            self._set_means(self.estimators_)
        return self

    @property
    def _by_target(self) -> list[LearnedKernelRegressor]:
        return getattr(self, "estimators_", [])

    def _set_means(self, models: Sequence[LearnedKernelRegressor]) -> None:
        self.loss_ = [each._likelihood.name for each in models]
        for name in ("noise_", "feature_importances_", "loo_score_", "n_iter_"):
            setattr(self, name, np.mean([getattr(each, name) for each in models], axis=0))
        kernels = [each.kernel_.kernel if isinstance(each.kernel_, Encoded) else each.kernel_ for each in models]
        self._keep_kernel(rescaled(Sum.of(*kernels), 1 / len(models)))

    # The targets and their likelihood

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.loss is not None:
            loss_name(self.loss, VALUE_LOSSES)

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        return np.asarray(validate_targets(self, y, n, numeric=True), np.float64)

    def _per_exposure(self, rows: TrainingRows, roles: ColumnRoles) -> TrainingRows:
        """A total over some exposure is that much evidence of its rate: exactly, under a Tweedie likelihood."""
        self._exposure_column = roles.exposure
        if roles.exposure is None:
            return rows
        exposure = coded_column(rows.X, roles.exposure)
        check_exposure(exposure, self._column_name(rows.X, roles.exposure), rows.y)
        rates = np.divide(rows.y, exposure, out=np.zeros(len(rows)), where=exposure > 0)
        return replace(rows, y=rates, weights=rows.weights * exposure)

    def _timeline(self, rows: TrainingRows, columns: Sequence[Column], roles: ColumnRoles) -> Timeline | None:
        if roles.time is None or roles.time in roles.monotone:
            return None
        return find_timeline(rows.X, rows.y, columns, roles.time, {roles.exposure, *roles.monotone})

    def _likelihoods(self, rows: TrainingRows, design: Design) -> list[ValueLikelihood]:
        totals = rows.y
        if self._exposure_column is not None:  # whole numbers are to come back whole
            totals = np.asarray(rows.y * self._exposures(rows.X), np.float32).astype(np.float64)
        if self.loss is not None:
            suited = [named_likelihood(self.loss, totals)]
        else:
            suited = suited_likelihoods(totals, multiplies=bool(design.timeline) or self._exposure_column is not None)
        return [likelihood.fitted(rows.y, rows.weights) for likelihood in suited]

    def _best(self, optimisers: Sequence[KernelOptimiser]) -> KernelOptimiser:
        """The one that predicts best after its first steps."""
        if len(optimisers) == 1:
            return optimisers[0]
        sample, validations = optimisers[0].rows.rows.sample(_CHOOSING_ROWS, optimisers[0].rng), []
        for optimiser in optimisers:
            self._run(optimiser, until=TRIAL_SHARE)
            left_out = optimiser.left_out(optimiser.rows.sampled(sample))
            blend = optimiser.blend.calibrated(left_out)
            validations.append(left_out.validation(blend.latent(left_out)))
        likelihoods: list[Any] = [optimiser.likelihood for optimiser in optimisers]
        return optimisers[choose_likelihood(likelihoods, validations, _DOUBT)]

    def _score(self, left_out: Validation) -> float:
        unit = np.abs(left_out.y).max() or 1.0  # so that the squares stay finite
        predicted = self._likelihood.mean(left_out.latent[:, 0])
        return float(r2_score(left_out.y / unit, predicted / unit, sample_weight=left_out.weights))

    # Error bars

    def _first_pass(self, rows: TrainingRows, design: Design, rng: np.random.Generator) -> FirstPass | None:
        """Take the first steps without a fifth of the rows, so that those can tell how much learning flatters."""
        folds = rows.dependence.folds(rows.y) if len(rows) >= _FEWEST_SPLIT_ROWS else []
        if not folds or not np.ptp(rows.y[folds[0][0]]):
            return None
        seen, unseen = folds[0]
        optimiser = self._new_optimiser(rows[seen], design, rng)
        self._run(optimiser, until=1 - CONTINUED_SHARE)
        return FirstPass(optimiser, self._positions[unseen])

    def _complete(
        self, first_pass: FirstPass | None, last: KernelOptimiser, left_out: LeftOut, latent: np.ndarray
    ) -> None:
        X = last.rows.rows.X
        columns = coded_columns(self.encoder_, X.shape[1]) if last.start.fit.curves.columns.size else []
        self.loss_ = self._likelihood.name
        if self._paths:
            self.series_ = self._paths.describe([column["name"] for column in columns])
        optimism = 1.0
        if first_pass:
            optimism = measure_optimism(first_pass.optimiser, last, np.isin(self._positions, first_pass.unseen))
        rates, exposure = self._likelihood.mean(latent[:, 0]), self._exposures(left_out.rows.rows.X)
        deviation, self._intervals = fit_error_bars(self._kernel, last, left_out, rates, exposure, optimism)
        variance = float(np.var(rates / deviation.unit) * exposure.mean())
        self._deviation = replace(deviation, training_range=self._training_range(X, columns, variance))

    def _training_range(self, X: Samples, columns: Sequence[Column], variance: float) -> TrainingRange | None:
        """That of the `columns` of numbers or dates that matter, but for an exposure and a forecast's time."""
        if not columns:
            return None
        importances = self.feature_importances_
        if self.encoder_:
            importances = importances[self.encoder_._owners()]
        unlimited = [self._exposure_column, self._paths.timeline.column if self._paths else None]
        has_range = [own["kind"] in ("number", "date") and place not in unlimited for place, own in enumerate(columns)]
        places = np.flatnonzero(has_range & (importances > 0))
        return TrainingRange.of(X, places, importances[places], variance) if len(places) else None
