"""What the two learned-kernel estimators share: read the rows, learn the kernel, and fit ridge with it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from mercer.checks import refuse
from mercer.gram.partitions import is_lazy
from mercer.kernels import Kernel
from mercer.kernels.table.encoded import Encoded
from mercer.learned import inputs, recipe, repeats
from mercer.learned.batches import Rows, adapted_targets, leave_one_out, scan_widths
from mercer.learned.descent import Descent
from mercer.learned.fitting import Fitted, fit_rows
from mercer.learned.importance import importances
from mercer.learned.losses import Loss
from mercer.machines.base import KernelMachine
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.inputs import validate_samples, validate_weights
from mercer.machines.named_kernels import resolve_kernel, takes_numbers
from mercer.runtime.memory import budget
from mercer.runtime.progress import Progress
from mercer.samples import Samples, as_samples, from_tensor, take
from mercer.saved import fields
from mercer.tables.encoding.encoder import TableEncoder

_RECIPE_ROWS = 20_000  # that the features' knots and the starting widths come from
_RACE = 0.3  # of the steps, after which one loss is kept
_DEPENDENT_ROWS = 2500  # in the one batch that calibrates, if rows depend on each other
_CONTINUED = 0.3  # of the steps, that are taken again when rows are added


class LeftOut(NamedTuple):
    """What a regressor predicts for some of its training rows without them."""

    rows: np.ndarray
    mean: np.ndarray
    std: np.ndarray


class Trial(NamedTuple):
    """What a fit on some rows hands to one on more."""

    start: Kernel
    descent: Descent
    left_out: LeftOut | None


class LearnedKernelMachine(KernelMachine):
    gamma = "scale"
    encoder: TableEncoder | None
    verbose: bool | int
    encoder_: TableEncoder | None
    _saved = fields("encoder_", "noise_", "feature_importances_", "loo_score_", "n_iter_", positions="_positions")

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

    # Fitting

    def _learn(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        encoder: TableEncoder | None = None,
        trial: Trial | None = None,
        complete: bool = True,
        dependence: Dependence = INDEPENDENT,
    ) -> Trial:
        """`encoder` is one that is fitted already. A fit that is not `complete` can only predict."""
        with self._fitting():
            rows, y, self._positions = self._training_rows(X, y, sample_weight, encoder, dependence)
            (X, weights, _), rng, losses = rows, self._generator(), self._losses(y, rows.weights)
            if trial and (same := [loss for loss in losses if loss.is_like(trial.descent.loss)]):
                start, descent = trial.start, Descent(trial.start, rows, same[0], rng)
                descent.continue_from(trial.descent, _CONTINUED)
            else:
                start = self._starting_kernel(rows, losses[0])
                descent = self._best([Descent(start, rows, loss, rng) for loss in losses], y)
            self._descend(descent, 1.0)
            learned = descent.learned.normalised(X)
            targets = adapted_targets(learned, rows, descent.loss)
            kernel, noise = learned.kernel + 1, learned.noise / weights  # the constant is the intercept
            fitted = fit_rows(kernel, X, targets, noise, budget(self.cache_size), rng, self._reporter())
            self._kernel, self._expansion = kernel, fitted.functions  # type: ignore[assignment]
            self.kernel_ = Encoded(learned.kernel, self.encoder_) if self.encoder_ else learned.kernel
            self.noise_, self.n_iter_ = learned.noise, descent.steps
            if dependence:
                probed, _, left_out = leave_one_out(learned, rows, descent.loss, _DEPENDENT_ROWS, _DEPENDENT_ROWS)
                fitted = fitted._replace(probed=probed, left_out=left_out)
            self._calibrate(descent.loss, y[fitted.probed], weights[fitted.probed], fitted.left_out)
            return Trial(start, descent, self._complete(X, y, fitted, rng) if complete else None)

    def _fit_dependent(self, X: Any, y: Any, dependence: Dependence) -> Self:
        self._learn(X, y, dependence=dependence)
        return self

    def _kept_rows(self) -> tuple[Samples, np.ndarray]:
        return self._expansion.basis, self._positions

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any, encoder: TableEncoder | None, dependence: Dependence
    ) -> tuple[Rows, np.ndarray, np.ndarray]:
        """Encoded and shuffled; with their targets, and their positions in X."""
        if is_lazy(X):
            raise ValueError("Learning a kernel needs its rows in memory. Call .compute() first.")
        X = from_tensor(X)
        self.encoder_ = encoder or inputs.encoder_for(X, self.kernel, self.encoder)
        if self.encoder_ is None:
            X = self._validated(X, reset=True)
        else:
            X = self.encoder_.transform(X) if encoder else self.encoder_.fit_transform(X)
            self.n_features_in_ = self.encoder_.n_features_in_
            if hasattr(self.encoder_, "feature_names_in_"):
                self.feature_names_in_ = self.encoder_.feature_names_in_
        weights = validate_weights(sample_weight, X.shape[0])
        y = self._check_targets(y, len(weights))
        if (positions := repeats.written_out(weights)) is None:
            positions = np.arange(len(y))
        else:
            weights = np.ones(len(positions))
        y, weights = self._task(y[positions], weights)[:2]
        positions, y, weights = positions[weights > 0], y[weights > 0], weights[weights > 0]
        if len(y) < 2:
            raise ValueError("Learning a kernel takes at least 2 rows with a weight, but there is only 1 sample.")
        chosen, weights = repeats.merged(take(X, positions), y, weights, dependence[positions])
        order = self._generator().permutation(len(chosen))
        positions, y = positions[chosen[order]], y[chosen[order]]
        return Rows(take(X, positions), weights[order] / weights.mean(), dependence[positions]), y, positions

    def _starting_kernel(self, rows: Rows, loss: Loss) -> Kernel:
        X = take(rows.X, slice(_RECIPE_ROWS))
        if self.kernel is None and not sparse.issparse(X):
            return recipe.table_kernel(X, inputs.columns_of(self.encoder_, X.shape[1]), loss.values[:_RECIPE_ROWS])
        given = recipe.sparse_kernel(X) if self.kernel is None else self.kernel
        if self.encoder_ and self.encoder_._strings() and takes_numbers(given):
            numbers = X.iloc[:, : -len(self.encoder_._strings())].to_numpy()
            given = self.encoder_._kernel(self._resolved(given, numbers) if numbers.size else None)
        if self.encoder_ and isinstance(given, Kernel):
            given = self.encoder_._suited(given)
        return scan_widths(recipe.with_weights(self._resolved(given, X), X), rows, loss)

    def _resolved(self, kernel: Any, X: Samples) -> Kernel:
        return resolve_kernel(kernel, self.gamma, self.degree, self.coef0, X, np.ones(X.shape[0]))

    def _best(self, descents: Sequence[Descent], y: np.ndarray) -> Descent:
        if len(descents) == 1:
            return descents[0]
        for descent in descents:
            self._descend(descent, _RACE)
        return self._winner(descents, y)

    def _descend(self, descent: Descent, until: float) -> None:
        progress = Progress(type(self).__name__, measure=f"of {descent.n_steps}  leave-one-out {descent.loss.figure}")
        for _ in descent.run(until):
            if self.verbose:
                progress(descent.steps, descent.error)

    def _reporter(self) -> Callable[[int, float], None]:
        return Progress(type(self).__name__, "block", "share fitted") if self.verbose else lambda steps, share: None

    def _losses(self, y: np.ndarray, weights: np.ndarray) -> Sequence[Loss]:
        """Those to choose from."""
        raise NotImplementedError

    def _winner(self, descents: Sequence[Descent], y: np.ndarray) -> Descent:
        raise NotImplementedError

    def _calibrate(self, loss: Any, y: np.ndarray, weights: np.ndarray, left_out: np.ndarray) -> None:
        """Set the way from ridge's values to predictions, and `loo_score_`."""
        raise NotImplementedError

    def _complete(self, X: Samples, y: np.ndarray, fitted: Fitted, rng: np.random.Generator) -> LeftOut | None:
        self.feature_importances_ = inputs.by_original_column(self.encoder_, importances(fitted.functions, X, rng))
        return None

    # Predicting

    def _validated(self, X: Any, reset: bool) -> Samples:
        if self.kernel is None:
            return inputs.validate_numbers(self, X, reset)
        return validate_samples(self, X, numeric=takes_numbers(self.kernel), reset=reset, streamed=False)

    def _new_samples(self, X: Any) -> Samples:
        self._require_fit()
        X = from_tensor(X)
        return self._validated(X, reset=False) if self.encoder_ is None else as_samples(self.encoder_.transform(X))
