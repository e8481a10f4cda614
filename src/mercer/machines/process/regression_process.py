"""How a Gaussian process regression is fitted: exactly, on landmarks, on neighbours, or by adding rows."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from mercer.arrays import host
from mercer.checks import check_number
from mercer.gram.expansion import Expansion
from mercer.gram.partitions import is_lazy
from mercer.gram.source import Part, Source
from mercer.machines.copies import first_copies
from mercer.machines.dependence import Dependence
from mercer.machines.inputs import validate_noise, validate_weights
from mercer.machines.landmarks import draw_sample, target_moments
from mercer.machines.process.base import LEARNING_ROWS, Fit, GaussianProcess
from mercer.machines.process.blur import residual_correlation
from mercer.machines.process.evidence import Evidence, Values, ValuesWithOwnNoises, mean_square
from mercer.machines.process.few_rows import few_values
from mercer.machines.process.fitc import fit_on_landmarks
from mercer.machines.process.kriging import fit_kriging, in_units
from mercer.machines.process.learning import learn
from mercer.machines.process.moments import noisy_diagonal
from mercer.machines.process.neighbour_evidence import NeighbourValues
from mercer.machines.process.prior import Bound, Prior
from mercer.machines.process.starts import default_kernel
from mercer.runtime.memory import budget, require_matrices, reuse_freed_arrays
from mercer.runtime.threads import using_device
from mercer.samples import Samples, joined, take
from mercer.solvers.linalg.factors import triangular_inverse
from mercer.solvers.process.marginal_likelihood import IndefiniteError, extended, posterior
from mercer.solvers.process.separate_noises import posteriors

_NOISE_SHARE = 0.1  # of the targets' variance, to start from
_THEIR_ALPHA = 1e-10
_MOST_NEIGHBORS = 1000  # each row then takes a tenth of a second
_EIGEN_MATRICES = 4  # at once, where one eigendecomposition serves the noises of several targets


class RegressionProcess(GaussianProcess):
    """The fitting of `GaussianProcessRegressor`, which has the parameters and the predictions."""

    noise: float | None
    alpha: Any
    normalize_y: bool
    fit_intercept: bool
    n_neighbors: int | None
    noise_: Any
    intercept_: Any
    y_train_: np.ndarray
    _row_noise: np.ndarray
    _scales: Any = 1.0
    """Of the targets, which are divided by them before the kernel describes them."""
    _explained: Expansion
    _noisy: Expansion | None = None
    _shares: np.ndarray | None = None
    """Those of a `Spread`."""

    @property
    def _scaled_noises(self) -> list[float]:
        """The noise in the kernel's units: one for all targets, or one for each."""
        noises = np.atleast_1d(self.noise_ / self._scales**2)
        return [float(noises.mean())] if self._shares is None else noises.tolist()

    @property
    def _alpha(self) -> Any:
        return _THEIR_ALPHA * self._is_theirs if self.alpha is None else np.squeeze(self.alpha)

    def _fit_rows(self, X: Any, y: Any, noise: Any, dependence: Dependence, sample_weight: Any) -> Self:
        with self._fitting():
            for name in ("_explained", "_shares", "_row_noise"):  # not every kind of fit sets them anew
                self.__dict__.pop(name, None)
            is_known = noise is not None or self.alpha is not None or self._is_theirs
            if self.n_landmarks is not None and self.n_neighbors is None:
                self._fit_streamed(*self._open(X, y, sample_weight, noise), is_known, dependence)
                return self
            if self.n_neighbors is not None and is_lazy(X):
                raise ValueError("With n_neighbors the rows must be in memory, so call .compute() first.")
            X = self._training_samples(X)
            y = self._check_targets(y, n := X.shape[0])
            known = validate_noise(noise, n) + validate_noise(self._alpha, n, "alpha")
            rows = Part(X, y, validate_weights(sample_weight, n), known, np.arange(n))
            mean = self._standardise(*_mean_and_variance(y.reshape(n, -1), rows.weights), is_known)
            if self.n_neighbors is not None and self.n_neighbors < n:
                with using_device(None):
                    self._fit_neighbours(rows.take(self._generator().permutation(n)), mean, is_known, dependence)
            else:
                require_matrices(n, 1, self.cache_size)
                prior, bound, noises = self._learned(rows, mean, is_known, dependence)
                fitted = self._fit_exact(rows, self._scaled(rows, mean), bound(), noises)
                self._adopt(prior, self._basis(X, rows.numbers), fitted, mean)
        return self

    def _fit_streamed(self, source: Source, sample: Part, is_known: bool, dependence: Dependence) -> None:
        """On landmarks alone, for which the rows need not be in memory."""
        rows = sample.take(np.sort(self._generator().permutation(len(sample.y))[:LEARNING_ROWS]))
        alpha = validate_noise(self._alpha, source.n, "alpha")
        rows = rows._replace(noise=rows.noise + alpha[rows.numbers])
        centres, variances, _ = target_moments(source, sample)
        mean = self._standardise(centres, variances, is_known)
        prior, _, noises = self._learned(rows, mean, is_known, dependence)
        landmarked, white = self._landmarked(source, sample), float(prior.white(rows.X).mean())
        fitted = fit_on_landmarks(landmarked, mean, self._scales, noises, alpha, white)
        self._adopt(prior, landmarked.span.basis, fitted, mean)
        self.residual_correlation_ = residual_correlation(self._expansion, source, sample, self._generator())

    def _fit_neighbours(self, rows: Part, mean: np.ndarray, is_known: bool, dependence: Dependence) -> None:
        """The rows are in a random order."""
        assert self.n_neighbors
        check_number("n_neighbors", self.n_neighbors, most=_MOST_NEIGHBORS)
        reuse_freed_arrays()
        prior, _, noises = self._learned(rows, mean, is_known, dependence, self.n_neighbors)
        landmarks, coef = take(rows.X, slice(0)), np.empty((0, 0))
        if self.n_landmarks is not None:
            source = Source(rows)
            landmarked = self._landmarked(source, draw_sample(source, self.n_landmarks, self._generator()))
            if not landmarked.definite:
                raise IndefiniteError
            landmarks, coef = landmarked.span.basis, landmarked.span.features(np.eye(landmarked.span.size))
        features = Expansion(self._kernel, landmarks, coef, np.zeros(len(coef)))
        variances = noises[:, None] / rows.weights + rows.noise + prior.white(rows.X)
        fitted = fit_kriging(features, rows.X, rows.numbers, self._scaled(rows, mean), variances, self.n_neighbors)
        self._expansion = in_units(fitted.kriging, self._scales, mean)  # type: ignore[assignment]
        self._adopt_figures(prior, fitted.log_likelihood, fitted.jitter, mean)

    def _add_rows(self, X: Any, y: Any, noise: Any) -> Self:
        """Become the exact process on the old rows and these, with the kernel and the noise as they are."""
        if not hasattr(self, "y_train_") or self._precomputed:
            raise ValueError(
                "partial_fit adds to an exact process that holds its rows and targets, which one that is precomputed, "
                "approximate, compressed or weighted does not. Fit it again on all rows."
            )
        if np.ndim(self._alpha):
            raise ValueError("alpha has no variances for new rows. Give them to fit and partial_fit as noise=.")
        self._check_parameters()
        X = self._new_samples(X)
        y = self._check_targets(y, count := X.shape[0]).reshape(count, -1)
        old = self.y_train_.reshape(len(self.y_train_), -1) * self._scales + self.intercept_
        if y.shape[1] != old.shape[1]:
            raise ValueError(f"y has {y.shape[1]} targets, but the process was fitted to {old.shape[1]}.")
        n, noises = len(old) + count, np.array(self._scaled_noises)
        require_matrices(n, 2, self.cache_size)
        known = np.append(self._row_noise, validate_noise(noise, count) + validate_noise(self._alpha, count, "alpha"))
        y = np.vstack([old, y]).reshape(n, *self.y_train_.shape[1:])
        rows = Part(joined(self._expansion.basis, X), y, np.ones(n), known, np.arange(n))
        with self._working(), self._undone_on_failure():
            prior, scales = self._prior(self.kernel_, rows.X), self._scales
            mean = self._standardise(*_mean_and_variance(y.reshape(n, -1), rows.weights), noise_is_known=True)
            self._scales = self._scales if self.normalize_y else scales
            self._keep_noises(noises)
            targets, bound, fitted = self._scaled(rows, mean), prior.bind(rows.X), None
            if self._shares is None:
                variances = noises[0] + known + bound.white + self.jitter_
                fitted = extended(self._explained.coef, bound.gram, targets, variances)
            if fitted is None:
                self._adopt(prior, rows.X, self._fit_exact(rows, targets, bound, noises), mean)
            else:
                self.y_train_, self._row_noise = targets.reshape(y.shape), known
                self._adopt(prior, rows.X, Fit(*fitted, shares=None, jitter=self.jitter_), mean)
        return self

    def _standardise(self, mean: np.ndarray, variance: np.ndarray, noise_is_known: bool) -> np.ndarray:
        """Set the targets' scales, and return their prior mean. To share a kernel, their sizes must agree."""
        is_centred = self.normalize_y or (self.fit_intercept and not self._is_theirs)
        sizes = np.sqrt(variance + (not is_centred) * mean**2)
        varies, self._scales = sizes > 1e-15 * np.abs(mean), 1.0
        if self.normalize_y:
            self._scales = np.where(varies, sizes, 1.0).squeeze()[()]
        elif varies.sum() > 1 and self.optimizer and not noise_is_known and "noise" not in (self.bounds or {}):
            self._scales = np.where(varies, sizes / np.exp(np.log(sizes[varies]).mean()), 1.0)
        return mean * is_centred

    def _scaled(self, rows: Part, mean: np.ndarray) -> np.ndarray:
        """The targets as the kernel describes them, rows × outputs."""
        return (rows.y.reshape(len(rows.y), -1) - mean) / self._scales

    def _keep_noises(self, noises: np.ndarray) -> None:
        self.noise_ = (noises if len(noises) > 1 else float(noises[0])) * self._scales**2

    def _learned(
        self, rows: Part, mean: np.ndarray, is_known: bool, dependence: Dependence, n_neighbors: int | None = None
    ) -> tuple[Prior, Callable[[], Bound], np.ndarray]:
        """Set the kernel and the noise.

        Return the prior; a function that gives it on these rows, with what learning has computed of it; and the noise
        in the kernel's units, as one for all targets or one for each.
        """
        X, weights, bounds, targets = rows.X, rows.weights, self.bounds or {}, self._scaled(rows, mean)
        variance = mean_square(targets, weights) or 1.0
        groups = dependence[rows.numbers].groups if self.optimizer else None
        noise = self.noise if self.noise is not None else 0.0 if is_known else _NOISE_SHARE * variance
        is_fixed = isinstance(bounds.get("noise"), str)
        # A target that is all 0 has no noise to learn, and would draw the kernel towards 0.
        speaks = np.count_nonzero(targets, axis=0) > 0
        is_each_learned = bool(self.optimizer and noise and not is_fixed and groups is None and speaks.sum() > 1)
        if is_each_learned:
            targets, n_noises = targets[:, speaks], int(speaks.sum())
        else:
            n_noises = 1 if groups is None else 2
        kernel = default_kernel(X, weights, variance) if self.kernel is None else self.kernel
        prior = self._prior(kernel, X, [float(noise)] * n_noises, weights)
        prior.restrict(bounds)
        bound = partial(prior.bind, X)
        if self.optimizer:
            distinct = slice(None) if self._is_theirs or not noise else first_copies(X, targets)
            whole, learned_on = self._evidences(prior, rows._replace(y=targets), groups, distinct, n_neighbors)
            point = learn(learned_on, self.optimizer, self.n_restarts_optimizer, self._generator())
            bound = partial(whole.bound, point)
        self.kernel_, self._kernel = prior.published(), prior.kernel
        noises = prior.noises.sum(keepdims=True)
        if is_each_learned:
            noises = np.full(speaks.shape, prior.noises.min())
            noises[speaks] = prior.noises
        self._keep_noises(noises)
        return prior, bound, noises

    def _evidences(
        self, prior: Prior, rows: Part, groups: Any, distinct: np.ndarray | slice, n_neighbors: int | None
    ) -> tuple[Evidence, Evidence]:
        """That of all rows, whose y holds the scaled targets; and that of the distinct ones, to learn from."""
        if n_neighbors:  # whose last fit has no use for the first
            groups = None if groups is None else groups[distinct]
            approximate = NeighbourValues(prior, rows.take(distinct), groups, n_neighbors, budget(self.cache_size))
            return approximate, approximate
        is_plain = len(prior.noises) == 1 and isinstance(distinct, slice)
        if is_plain and (few := few_values(prior, rows.X, rows.y, rows.noise, rows.weights)):
            return few, few
        kind = Values
        if len(prior.noises) > 1 and groups is None:
            require_matrices(len(rows.y), _EIGEN_MATRICES, self.cache_size if self.n_landmarks is None else None)
            kind = ValuesWithOwnNoises
        evidence = kind(prior, rows.X, rows.y, rows.noise, groups, rows.weights)
        evidence.stored = prior.store_leaves(rows.X, self.cache_size)
        return evidence, evidence.on(distinct)

    def _fit_exact(self, rows: Part, targets: np.ndarray, bound: Bound, noises: np.ndarray) -> Fit:
        if (rows.weights == 1).all():  # see `_training_rows`
            self.y_train_, self._row_noise = targets.reshape(rows.y.shape), rows.noise
        if len(noises) > 1:
            each = posteriors(bound.gram, targets, rows.noise + bound.white, noises, rows.weights)
            return Fit(each.log_likelihood, each.coef, each.axes.T, each.precisions.T, jitter=0.0)
        fitted = posterior(bound.gram, targets, noises[0] / rows.weights + rows.noise + bound.white)
        return Fit(fitted.log_likelihood, fitted.coef, host(triangular_inverse(fitted.factor)), None, fitted.jitter)

    def _adopt(self, prior: Prior, basis: Samples, fitted: Fit, mean: np.ndarray) -> None:
        self._expansion = Expansion(self._kernel, basis, (fitted.coef * self._scales).T.copy(), mean)
        self._explained = Expansion(self._kernel, basis, fitted.explained, np.zeros(len(fitted.explained)))
        self._shares = fitted.shares
        self._adopt_figures(prior, fitted.log_likelihood, float(fitted.jitter), mean)

    def _adopt_figures(self, prior: Prior, log_likelihood: float, jitter: float, mean: np.ndarray) -> None:
        """Set what every kind of fit has, beside its functions."""
        self._noisy = noisy_diagonal(prior.noisy_kernel, self._expansion.basis)
        self.log_marginal_likelihood_value_, self.jitter_ = log_likelihood, jitter
        self.intercept_ = float(mean[0]) if len(mean) == 1 else mean.copy()  # scikit-learn flattens a lone column
        if jitter and not (self.optimizer and np.any(self.noise_)):  # a noise that was learned has merely met its floor
            message = f"The covariance is singular to rounding, so a jitter of {jitter:.3g} was added to the noise."
            warnings.warn(message, stacklevel=5)


def _mean_and_variance(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = np.average(y, axis=0, weights=weights)
    return mean, np.average((y - mean) ** 2, axis=0, weights=weights)
