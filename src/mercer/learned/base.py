"""What the two learned-kernel estimators share: read the rows, learn the kernel, and fit ridge with it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from mercer.checks import refuse
from mercer.gram.partitions import is_lazy
from mercer.kernels import Kernel
from mercer.kernels.table.encoded import Encoded
from mercer.learned import inputs, recipe, repeats
from mercer.learned.batches import Rows, adapted_targets, scan_widths
from mercer.learned.descent import Descent
from mercer.learned.fitting import Fitted, fit_rows
from mercer.learned.importance import importances
from mercer.learned.losses import Loss
from mercer.machines.base import KernelMachine
from mercer.machines.inputs import validate_samples, validate_weights
from mercer.machines.named_kernels import resolve_kernel, takes_numbers
from mercer.runtime.memory import budget
from mercer.runtime.progress import Progress
from mercer.samples import Samples, as_samples, take
from mercer.saved import fields
from mercer.tables.encoding.encoder import TableEncoder

_RECIPE_ROWS = 20_000  # that the features' knots and the starting widths come from
_RACE = 0.3  # of the steps, after which one loss is kept
_CONTINUED = 0.3  # of the steps, that are taken again when rows are added


class Trial(NamedTuple):
    """What a fit on some rows hands to one on more."""

    start: Kernel
    descent: Descent


class LearnedKernelMachine(KernelMachine):
    gamma = "scale"
    encoder: TableEncoder | None
    verbose: bool | int
    encoder_: TableEncoder | None
    _saved = fields("encoder_", "noise_", "feature_importances_", "loo_score_", "n_iter_")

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
    ) -> Trial:
        """`encoder` is one that is fitted already. A fit that is not `complete` can only predict."""
        with self._fitting():
            X, y, weights = self._training_rows(X, y, sample_weight, encoder)
            rows, rng, losses = Rows(X, weights), self._generator(), self._losses(y, weights)
            if trial and (same := [loss for loss in losses if loss.name == trial.descent.loss.name]):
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
            self._calibrate(descent.loss, y[fitted.probed], weights[fitted.probed], fitted.left_out)
            if complete:
                self._complete(X, y, fitted, rng)
        return Trial(start, descent)

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any, encoder: TableEncoder | None
    ) -> tuple[Samples, np.ndarray, np.ndarray]:
        """Encoded and shuffled, with weights whose mean is 1."""
        if is_lazy(X):
            raise ValueError("Learning a kernel needs its rows in memory. Call .compute() first.")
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
        if (copies := repeats.written_out(weights)) is not None:
            X, y, weights = take(X, copies), y[copies], np.ones(len(copies))
        y, weights = self._task(y, weights)[:2]
        if not weights.all():
            kept = np.flatnonzero(weights)
            X, y, weights = take(X, kept), y[kept], weights[kept]
        if len(y) < 2:
            raise ValueError("Learning a kernel takes at least 2 rows with a weight, but there is only 1 sample.")
        X, y, weights = repeats.merged(X, y, weights)
        order = self._generator().permutation(len(y))
        return take(X, order), y[order], weights[order] / weights.mean()

    def _starting_kernel(self, rows: Rows, loss: Loss) -> Kernel:
        X = take(rows.X, slice(_RECIPE_ROWS))
        if self.kernel is None and not sparse.issparse(X):
            return recipe.table_kernel(X, inputs.columns_of(self.encoder_, X.shape[1]), loss.values[:_RECIPE_ROWS])
        given = recipe.sparse_kernel(X) if self.kernel is None else self.kernel
        if self.encoder_ and self.encoder_._strings() and takes_numbers(given):
            numbers = X.iloc[:, : -len(self.encoder_._strings())].to_numpy()
            given = self.encoder_._kernel(self._resolved(given, numbers) if numbers.size else None)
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

    def _complete(self, X: Samples, y: np.ndarray, fitted: Fitted, rng: np.random.Generator) -> None:
        self.feature_importances_ = inputs.by_original_column(self.encoder_, importances(fitted.functions, X, rng))

    # Predicting

    def _validated(self, X: Any, reset: bool) -> Samples:
        if self.kernel is None:
            return inputs.validate_numbers(self, X, reset)
        return validate_samples(self, X, numeric=takes_numbers(self.kernel), reset=reset, streamed=False)

    def _new_samples(self, X: Any) -> Samples:
        self._require_fit()
        return self._validated(X, reset=False) if self.encoder_ is None else as_samples(self.encoder_.transform(X))
