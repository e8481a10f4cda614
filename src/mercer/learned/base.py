"""What the two learned-kernel estimators share: read the rows, learn the kernel, fit ridge with it, and calibrate."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from mercer.checks import refuse
from mercer.gram.partitions import is_lazy
from mercer.importance import swap_columns
from mercer.kernels import Kernel
from mercer.kernels.table.encoded import Encoded
from mercer.learned import inputs, starting_kernel
from mercer.learned.optimiser import KernelOptimiser
from mercer.learned.ridge import fit_ridge
from mercer.learned.training_rows import TrainingRows, merge_copies, written_out
from mercer.learned.validation import BATCH_ROWS, LEAST_NOISE, latent_targets, leave_one_out
from mercer.likelihoods import Likelihood, Validation, choose_likelihood
from mercer.machines.base import KernelMachine
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.inputs import validate_samples, validate_weights
from mercer.machines.named_kernels import resolve_kernel, selects_columns, takes_numbers
from mercer.runtime.memory import budget
from mercer.runtime.progress import Progress
from mercer.samples import Samples, from_tensor, take
from mercer.saved import fields
from mercer.tables.encoding.encoder import Encoder, TableEncoder, note_input_columns

_STARTING_ROWS = 20_000  # that the features' knots and the starting widths come from
_TRIAL_SHARE = 0.3  # of the steps, which each likelihood takes before one is kept
_CHOOSING_ROWS = 6 * BATCH_ROWS  # that it is chosen on
_DEPENDENT_ROWS = 2500  # in the one batch that calibrates, if rows depend on each other
_IMPORTANCE_PREDICTIONS = 6000
CONTINUED_SHARE = 0.3
"""The share of the steps that is taken on all rows, after a first pass on some."""


class FirstPass(NamedTuple):
    """A kernel that was learned from only some of the rows. Learning on all of them goes on from there."""

    optimiser: KernelOptimiser
    unseen: np.ndarray
    """The positions in X of the rows that it was not learned from."""


class LearnedKernelMachine(KernelMachine):
    gamma = "scale"
    encoder: TableEncoder | None
    verbose: bool | int
    encoder_: Encoder | None
    _likelihood: Any
    _saved = fields("encoder_", "noise_", "feature_importances_", "loo_score_", "n_iter_")
    _saved |= fields(positions="_positions", likelihood="_likelihood")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.kernel is None
        return tags

    @property
    def _given_kernel(self) -> Any:
        return "rbf" if self.kernel is None else self.kernel

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self._precomputed:
            raise ValueError("A precomputed kernel has nothing to learn. Use KernelRidge or SVC.")
        if not isinstance(self.encoder, TableEncoder | None):
            raise refuse("encoder", self.encoder, "a mercer.io.TableEncoder or None")

    # What the classifier and the regressor each supply

    def _likelihoods(self, rows: TrainingRows) -> Sequence[Likelihood]:
        """The likelihoods that may suit these rows' targets."""
        raise NotImplementedError

    def _score(self, left_out: Validation) -> float:
        """The accuracy or the R² of leave-one-out predictions."""
        raise NotImplementedError

    def _first_pass(self, rows: TrainingRows, rng: np.random.Generator) -> FirstPass | None:
        """Begin to learn without some of the rows, if the error bars need that."""
        return None

    def _fit_error_bars(
        self, first_pass: FirstPass | None, last: KernelOptimiser, probed: np.ndarray, left_out: Validation
    ) -> None:
        """Learn how far off a prediction may be, from the `probed` rows. Probabilities say that already."""

    # Fitting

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
            rows = self._training_rows(self._read(X, encoder), y, sample_weight, dependence)
            rng = self._generator()
            if first_pass is None and not predicts_only:
                first_pass = self._first_pass(rows, rng)
            optimiser = self._learn_kernel(rows, first_pass, rng)
            probed, left_out = self._fit_ridge(optimiser, rng)
            self._likelihood = optimiser.likelihood.calibrated(left_out)
            self.loo_score_ = self._score(left_out)
            if not predicts_only:
                self.feature_importances_ = self._importances(rows, rng)
                self._fit_error_bars(first_pass, optimiser, probed, left_out)
        return optimiser

    def _read(self, X: Any, encoder: Encoder | None) -> Samples:
        """Set `encoder_`, and return the training rows as the kernel takes them."""
        if is_lazy(X):
            raise ValueError("Learning a kernel needs its rows in memory. Call .compute() first.")
        X, self.encoder_ = from_tensor(X), encoder
        if not inputs.needs_encoder(X, self.kernel, self.encoder):
            return self._validated(X, reset=True)
        X = inputs.as_table(X)
        note_input_columns(self, X)
        if encoder is None:
            self.encoder_, X = inputs.fit_encoder(X, self.kernel, self.encoder)
        return self._encoded(X)

    def _training_rows(self, X: Samples, y: Any, sample_weight: Any, dependence: Dependence) -> TrainingRows:
        """The rows to learn from, in an order that does not depend on that of X. `_positions` has their places in X."""
        weights = validate_weights(sample_weight, X.shape[0])
        y = self._check_targets(y, len(weights))
        positions, weights = written_out(weights)
        task = self._task(y[positions], weights)
        counts = task.weights > 0
        positions, y, weights = positions[counts], task.targets[counts], task.weights[counts]
        if len(y) < 2:
            raise ValueError("Learning a kernel takes at least 2 rows with a weight, but there is only 1 sample.")
        kept, weights = merge_copies(TrainingRows(take(X, positions), y, weights, dependence[positions]))
        order = self._generator().permutation(len(kept))
        self._positions = positions[kept[order]]
        weights = weights[order] / weights.mean()
        return TrainingRows(take(X, self._positions), y[kept[order]], weights, dependence[self._positions])

    def _learn_kernel(
        self, rows: TrainingRows, first_pass: FirstPass | None, rng: np.random.Generator
    ) -> KernelOptimiser:
        """Go on from the first pass if its likelihood suits these rows too, and otherwise start anew."""
        likelihoods = self._likelihoods(rows)
        same = [each for each in likelihoods if first_pass and first_pass.optimiser.can_continue_with(each)]
        if first_pass and same:
            optimiser = first_pass.optimiser.continued(rows, same[0], CONTINUED_SHARE, rng)
        else:
            optimiser = self._new_optimiser(rows, rows, likelihoods, rng)
        self._run(optimiser, until=1.0)
        return optimiser

    def _new_optimiser(
        self, rows: TrainingRows, seen: TrainingRows, likelihoods: Sequence[Likelihood], rng: np.random.Generator
    ) -> KernelOptimiser:
        """An optimiser on the `seen` rows, under the likelihood that suits them. Its kernel has features for all."""
        start = self._starting_kernel(rows[:_STARTING_ROWS], likelihoods[0])
        return self._best([KernelOptimiser(start, seen, likelihood, rng) for likelihood in likelihoods])

    def _starting_kernel(self, rows: TrainingRows, likelihood: Likelihood) -> Kernel:
        X, kernel = rows.X, self.kernel
        if kernel is None and not sparse.issparse(X):
            columns = inputs.coded_columns(self.encoder_, X.shape[1])
            return starting_kernel.table_kernel(X, columns, likelihood.link(rows.y))
        if kernel is None:
            kernel = starting_kernel.sparse_kernel(X)
        if isinstance(self.encoder_, TableEncoder):
            if takes_numbers(kernel) and self.encoder_._schema.strings:
                numbers = X.select_dtypes("number").to_numpy()
                kernel = self.encoder_._kernel(self._resolved(kernel, numbers) if numbers.size else None)
            if isinstance(kernel, Kernel):
                kernel = self.encoder_._suited(kernel)
        return starting_kernel.prepared_kernel(self._resolved(kernel, X), rows, likelihood)

    def _resolved(self, kernel: Any, X: Samples) -> Kernel:
        return resolve_kernel(kernel, self.gamma, self.degree, self.coef0, X, np.ones(X.shape[0]))

    def _best(self, optimisers: Sequence[KernelOptimiser]) -> KernelOptimiser:
        """Of optimisers under different likelihoods, the one that predicts best after its first steps."""
        if len(optimisers) == 1:
            return optimisers[0]
        validations = []
        for optimiser in optimisers:
            self._run(optimiser, until=_TRIAL_SHARE)
            rows = optimiser.rows[:_CHOOSING_ROWS]
            validations.append(leave_one_out(optimiser.kernel, optimiser.noise, rows, optimiser.likelihood).validation)
        likelihoods = [optimiser.likelihood for optimiser in optimisers]
        return optimisers[choose_likelihood(likelihoods, validations, doubt=1.0)]

    def _run(self, optimiser: KernelOptimiser, until: float) -> None:
        measure = f"of {optimiser.n_steps}  leave-one-out {optimiser.likelihood.figure_name}"
        progress = Progress(type(self).__name__, measure=measure)
        for _ in optimiser.run(until):
            if self.verbose:
                progress(optimiser.steps, optimiser.figure)

    def _fit_ridge(self, optimiser: KernelOptimiser, rng: np.random.Generator) -> tuple[np.ndarray, Validation]:
        """Fit all rows with the learned kernel. Returns the positions of some of them, and their predictions unseen."""
        rows, likelihood = optimiser.rows, optimiser.likelihood
        variance = starting_kernel.mean_variance(optimiser.kernel, rows.X)
        kernel = starting_kernel.rescaled(optimiser.kernel, 1 / variance)
        self.kernel_ = Encoded(kernel, self.encoder_) if self.encoder_ else kernel
        self._kernel = kernel + 1  # the constant is the intercept
        self.noise_ = optimiser.noise / variance + LEAST_NOISE
        self.n_iter_ = optimiser.steps

        targets = latent_targets(kernel, self.noise_, rows, likelihood)
        progress = Progress(type(self).__name__, "block", "share fitted") if self.verbose else lambda *_: None
        noises = self.noise_ / rows.weights
        ridge = fit_ridge(self._kernel, rows.X, targets, noises, budget(self.cache_size), rng, progress)
        self._expansion = ridge.functions  # type: ignore[assignment]
        if not rows.dependence:
            return ridge.probed, Validation(rows.y[ridge.probed], rows.weights[ridge.probed], ridge.left_out)
        left_out = leave_one_out(kernel, self.noise_, rows[:_DEPENDENT_ROWS], likelihood, _DEPENDENT_ROWS)
        return left_out.positions, left_out.validation

    def _importances(self, rows: TrainingRows, rng: np.random.Generator) -> np.ndarray:
        """A share for each column of X. One that was left out has none."""

        def predict(X: Samples) -> np.ndarray:
            return self._likelihood.mean(self._expansion(X))

        if self.encoder_ is None:
            return swap_columns(predict, rows.X, rows.weights, _IMPORTANCE_PREDICTIONS, rng).importance()
        swaps = swap_columns(predict, rows.X, rows.weights, _IMPORTANCE_PREDICTIONS, rng, self.encoder_._owners())
        return np.pad(swaps.importance(), (0, self.n_features_in_ - swaps.width))

    # Predicting

    def _kept_rows(self) -> tuple[Samples, np.ndarray]:
        return self._expansion.basis, self._positions

    def _validated(self, X: Any, reset: bool) -> Samples:
        if self.kernel is None:
            return inputs.validate_numbers(self, X, reset)
        return validate_samples(self, X, numeric=takes_numbers(self.kernel), reset=reset, streamed=False)

    def _encoded(self, X: Any) -> Samples:
        assert self.encoder_
        return self.encoder_._samples(X, named=selects_columns(self.kernel))

    def _new_samples(self, X: Any) -> Samples:
        self._require_fit()
        X = from_tensor(X)
        return self._validated(X, reset=False) if self.encoder_ is None else self._encoded(X)
