"""What the two learned-kernel estimators share: fit the additive part, learn a kernel for the rest, and calibrate."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from mercer.backends.choice import on_device
from mercer.gram.partitions import is_lazy, map_rows
from mercer.gram.summed import Summed
from mercer.importance import swap_columns
from mercer.kernels import Kernel
from mercer.kernels.table.encoded import Encoded
from mercer.learned import inputs, starting_kernel
from mercer.learned.additive.curves import Curves
from mercer.learned.blend import LeftOut
from mercer.learned.column_features import TableFeatures
from mercer.learned.design import Design, Start
from mercer.learned.effort import effort_of
from mercer.learned.interacting import fit_interacting
from mercer.learned.optimiser import KernelOptimiser
from mercer.learned.roles import ColumnRoles
from mercer.learned.series.paths import Paths
from mercer.learned.series.timeline import Timeline
from mercer.learned.table_machine import TableMachine
from mercer.learned.training_rows import TrainingRows
from mercer.learned.validation import LEAST_NOISE
from mercer.likelihoods.base import Likelihood, Validation
from mercer.machines.compressed import Compressor
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.exported import Tracer
from mercer.machines.named_kernels import resolve_kernel, takes_numbers
from mercer.runtime.memory import budget
from mercer.runtime.progress import Progress
from mercer.samples import Samples, take
from mercer.saved import fields
from mercer.tables.encoding.columns import Column
from mercer.tables.encoding.encoder import Encoder, TableEncoder
from mercer.tables.encoding.schema import Schema
from mercer.tables.encoding.seasons import WEEKDAY

_STARTING_ROWS = 20_000  # that the features' knots and the starting widths come from
CONTINUED_SHARE = 0.3
"""The share of the steps that is taken on all rows, after a first pass on some."""
TRIAL_SHARE = 0.3
"""The share that each of several likelihoods takes, before one is kept."""


class FirstPass(NamedTuple):
    """A kernel that was learned from only some of the rows. Learning on all of them goes on from there."""

    optimiser: KernelOptimiser
    unseen: np.ndarray
    """The positions in X of the rows that it was not learned from."""

    def can_continue(self, likelihood: Likelihood, rows: TrainingRows, design: Design) -> bool:
        """Whether a likelihood for more rows is of the same kind as its own, with as many classes."""
        own = self.optimiser.rows
        is_alike = likelihood.name == own.likelihood.name and likelihood.targets(rows.y[:1]).size == own.constant.size
        return is_alike and bool(design.timeline) == bool(self.optimiser.start.series)


class LearnedKernelMachine(TableMachine):
    """The latent function is `_additive` + `_paths` + `_expansion`. A model file of format 2 has the last alone."""

    verbose: bool | int
    effort: str
    time_budget: float | None
    _likelihood: Any
    _additive: Curves | None = None
    _paths: Paths | None = None
    _saved = fields("noise_", "feature_importances_", "loo_score_", "n_iter_")
    _saved |= fields(likelihood="_likelihood", additive="_additive", paths="_paths")

    # What the classifier and the regressor each supply

    def _likelihoods(self, rows: TrainingRows, design: Design) -> Sequence[Likelihood]:
        """The likelihoods that may suit these rows' targets."""
        raise NotImplementedError

    def _best(self, optimisers: Sequence[KernelOptimiser]) -> KernelOptimiser:
        """The one to go on with, of optimisers under those likelihoods."""
        return optimisers[0]

    def _score(self, left_out: Validation) -> float:
        """The accuracy or the R² of leave-one-out predictions."""
        raise NotImplementedError

    def _answers(self, latent: np.ndarray, X: Samples) -> np.ndarray:
        """Rows × outputs: the predictions or the probabilities."""
        return self._likelihood.mean(latent)

    def _timeline(self, rows: TrainingRows, columns: Sequence[Column], roles: ColumnRoles) -> Timeline | None:
        """The series that the rows form, if the model forecasts."""
        return None

    def _first_pass(self, rows: TrainingRows, design: Design, rng: np.random.Generator) -> FirstPass | None:
        """Begin to learn without some of the rows, if the error bars need that."""
        return None

    def _complete(
        self, first_pass: FirstPass | None, last: KernelOptimiser, left_out: LeftOut, latent: np.ndarray
    ) -> None:
        """Set what only a regressor has, such as error bars, from the `latent` values of the rows left out."""

    # Fitting

    def _check_parameters(self) -> None:
        super()._check_parameters()
        effort_of(self.effort, self.time_budget)

    def _fit_dependent(self, X: Any, y: Any, dependence: Dependence, sample_weight: Any = None) -> Self:
        self._learn(X, y, sample_weight, dependence)
        return self

    def _learn(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        dependence: Dependence = INDEPENDENT,
        *,
        encoder: Encoder | None = None,
        first_pass: FirstPass | None = None,
        predicts_only: bool = False,
    ) -> KernelOptimiser:
        """Fit the model. Returns the optimiser, which can be the first pass of a fit on more of the coded table.

        `encoder` is one that is fitted already. A model that `predicts_only` has no importances and no error bars.
        """
        with self._fitting():
            X = self._read(X, encoder)
            roles = self._roles(X)
            if roles.time is not None and dependence.times is None:
                dependence = replace(dependence, times=inputs.times(X, roles.time))
            rows = self._training_rows(X, y, sample_weight, dependence, roles)
            rng = self._generator()
            design = self._design(rows, roles, rng)
            if first_pass is None and not predicts_only:
                first_pass = self._first_pass(rows, design, rng)
            optimiser = self._learn_kernel(rows, design, first_pass, rng)
            left_out, latent = self._fit_latent_function(optimiser, design, rng)
            self.loo_score_ = self._score(left_out.validation(latent))
            if not predicts_only:
                self.feature_importances_ = self._importances(rows, optimiser.effort.swaps, rng)
                self._complete(first_pass, optimiser, left_out, latent)
        return optimiser

    def _design(self, rows: TrainingRows, roles: ColumnRoles, rng: np.random.Generator) -> Design:
        if self.kernel is not None or sparse.issparse(rows.X):
            return Design(None, roles)
        columns = inputs.coded_columns(self.encoder_, rows.X.shape[1])
        design = Design(None, roles, self._timeline(rows, columns, roles))
        sample = rows[rows.sample(_STARTING_ROWS, rng).positions]
        targets = self._likelihoods(rows, design)[-1].targets(sample.y)
        return replace(design, table=TableFeatures.of(sample.X, columns, targets))

    def _learn_kernel(
        self, rows: TrainingRows, design: Design, first_pass: FirstPass | None, rng: np.random.Generator
    ) -> KernelOptimiser:
        """Go on from the first pass if its likelihood suits these rows too, and otherwise start anew."""
        optimiser = None
        for likelihood in self._likelihoods(rows, design):
            if first_pass and first_pass.can_continue(likelihood, rows, design):
                optimiser = first_pass.optimiser.continued(design.start(rows, likelihood, rng), CONTINUED_SHARE, rng)
        optimiser = optimiser or self._new_optimiser(rows, design, rng)
        self._run(optimiser, until=1.0)
        if optimiser.share_of_steps < 1:
            warnings.warn("the time budget ran out, so the kernel was learned in fewer steps.", stacklevel=4)
        return optimiser

    def _new_optimiser(self, rows: TrainingRows, design: Design, rng: np.random.Generator) -> KernelOptimiser:
        """An optimiser under the likelihood that suits the rows."""
        starts = [design.start(rows, likelihood, rng) for likelihood in self._likelihoods(rows, design)]
        kernel = self._starting_kernel(design, starts[-1])
        effort = effort_of(self.effort, self.time_budget)
        effort = replace(effort, seconds=effort.seconds / (1 + TRIAL_SHARE * (len(starts) - 1)))
        return self._best([KernelOptimiser(kernel, start, rng, effort) for start in starts])

    def _starting_kernel(self, design: Design, start: Start) -> Kernel:
        if design.table:
            return starting_kernel.table_kernel(design.interacting)
        rows = start.rows[:_STARTING_ROWS]
        X, kernel = rows.rows.X, self.kernel
        if kernel is None:
            kernel = starting_kernel.sparse_kernel(X)
        if isinstance(self.encoder_, TableEncoder):
            if takes_numbers(kernel) and self.encoder_._schema.strings:
                numbers = X.select_dtypes("number").to_numpy()
                kernel = self.encoder_._kernel(self._resolved(kernel, numbers) if numbers.size else None)
            if isinstance(kernel, Kernel):
                kernel = self.encoder_._suited(kernel)
        return starting_kernel.prepared_kernel(self._resolved(kernel, X), rows)

    def _resolved(self, kernel: Any, X: Samples) -> Kernel:
        return resolve_kernel(kernel, self.gamma, self.degree, self.coef0, X, np.ones(X.shape[0]))

    def _run(self, optimiser: KernelOptimiser, until: float) -> None:
        measure = f"of {optimiser.n_steps}  leave-one-out loss"
        progress, before = Progress(type(self).__name__, measure=measure), optimiser.share_done
        for _ in optimiser.run(until):
            if self.verbose:
                step = round(optimiser.share_of_steps * optimiser.n_steps)
                progress(step, optimiser.figure, (optimiser.share_done - before) / (1 - before))

    def _fit_latent_function(
        self, optimiser: KernelOptimiser, design: Design, rng: np.random.Generator
    ) -> tuple[LeftOut, np.ndarray]:
        """Fit all rows with the learned kernel, and calibrate. Returns some rows, and their latent values unseen."""
        rows, start = optimiser.rows, optimiser.start
        variance = starting_kernel.mean_variance(optimiser.kernel, rows.rows.X)
        kernel = starting_kernel.rescaled(optimiser.kernel, 1 / variance)
        noise = optimiser.noise / variance + LEAST_NOISE
        self._kernel = kernel + 1  # the constant is the intercept
        self.n_iter_ = optimiser.steps

        progress = Progress(type(self).__name__, "block", "share fitted")
        report = (lambda block, share: progress(block, share, share)) if self.verbose else lambda *_: None
        functions, left_out = fit_interacting(self._kernel, noise, optimiser, budget(self.cache_size), rng, report)
        blend = optimiser.blend.calibrated(left_out)
        latent = blend.latent(left_out)
        self._likelihood = optimiser.likelihood.calibrated(left_out.validation(latent))
        if design.timeline:  # that a few past forecasts fell short says little of the next
            latent, blend = latent - blend.shifts, replace(blend, shifts=0 * blend.shifts)
        share = blend.slopes[0]
        self._additive = start.fit.curves.transformed(share, (1 - share) * rows.constant + blend.shifts)
        self._paths = start.series.paths if start.series else None
        self._expansion = functions.mixed(np.kron(blend.slopes[1:], np.eye(len(rows.constant))))  # type: ignore[assignment]
        self._set_kernel(kernel, noise, design.additive_kernel(start.fit), optimiser)
        return left_out, latent

    def _set_kernel(
        self, interacting: Kernel, noise: float, additive: Kernel | None, optimiser: KernelOptimiser
    ) -> None:
        """Set `kernel_` to the prior of both parts, and `noise_` to its penalty."""
        kernel, variance = interacting, 1.0
        if additive:
            # The additive part's variances are in latent units, and the interacting part's relative to the noise.
            factor = noise / optimiser.unit_noise
            kernel = starting_kernel.rescaled(additive, factor) + interacting
            variance = starting_kernel.mean_variance(kernel, optimiser.rows.rows.X)
            kernel = starting_kernel.rescaled(kernel, 1 / variance)
        self._keep_kernel(kernel)
        self.noise_ = noise / variance

    def _keep_kernel(self, kernel: Kernel) -> None:
        """`kernel_` takes the rows as the user gives them."""
        self.kernel_ = Encoded(kernel, self.encoder_) if self.encoder_ else kernel

    def _importances(self, rows: TrainingRows, n_swaps: int, rng: np.random.Generator) -> np.ndarray:
        """A share for each column of X. One that was left out has none."""

        def predict(X: Samples) -> np.ndarray:
            return self._answers(self._latent(X), X)

        if self.encoder_ is None:
            return swap_columns(predict, rows.X, rows.weights, n_swaps, rng).importance()
        swaps = swap_columns(predict, rows.X, rows.weights, n_swaps, rng, self.encoder_._owners())
        return np.pad(swaps.importance(), (0, self.n_features_in_ - swaps.width))

    # Predicting

    def _latent(self, X: Samples) -> np.ndarray:
        """Rows × outputs, for rows as the kernel takes them."""
        latent = self._expansion(X)
        for part in (self._additive, self._paths):
            if part:
                latent += part(X)
        return latent

    def _exported_latent(self, tracer: Tracer) -> Any:
        """The same as symbols."""
        latent = self._additive.exported(tracer, self._kernel) if self._additive else 0
        latent = latent + tracer.functions(self._expansion)
        return latent + self._paths.exported(tracer) if self._paths else latent

    def _predicted(self, X: Any, finish: Callable[[np.ndarray, Samples], np.ndarray]) -> Any:
        """What `finish` makes of new samples' latent values, and of the samples; a lazy array for a Dask collection."""
        self._require_fit()
        if is_lazy(X):
            row = take(self._expansion.basis, slice(1))
            return map_rows(partial(self._predicted, finish=finish), X, finish(self._latent(row), row))
        X = self._new_samples(X)
        # Claiming the cores would add a third to the time of one row.
        with self._working() if X.shape[0] > 1 else on_device(self.device):
            return finish(self._latent(X), X)

    def _kept_rows(self) -> tuple[Samples, np.ndarray]:
        return self._expansion.basis, self._positions

    def _level_columns(self) -> np.ndarray:
        if not isinstance(self.encoder_, Schema):
            return super()._level_columns()
        return np.flatnonzero([column["kind"] in ("category", WEEKDAY) for column in self.encoder_.numeric])

    def _on_centres(self, compressor: Compressor, weights: np.ndarray | None) -> Summed:
        return compressor.by_terms(self._expansion, weights)

    def _compress(self, compressor: Compressor) -> None:
        super()._compress(compressor)
        self._positions = self.landmark_indices_
