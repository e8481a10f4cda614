"""Gaussian process regression."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import MultiOutputMixin, clone
from sklearn.utils import Tags, check_random_state

from mercer.arrays import host
from mercer.checks import check_flag, check_number, refuse
from mercer.gram.expansion import Expansion
from mercer.gram.partitions import is_lazy
from mercer.gram.source import Part
from mercer.kernels import Gaussian
from mercer.machines.compressed import Compressor
from mercer.machines.copies import first_copies
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.docstrings import with_shared_text
from mercer.machines.exported import Answers, Tracer
from mercer.machines.inputs import random_generator, validate_noise, validate_targets, validate_weights
from mercer.machines.landmarks import target_moments
from mercer.machines.process.base import LEARNING_ROWS, Fit, GaussianProcess
from mercer.machines.process.evidence import Values, ValuesWithOwnNoises, mean_square
from mercer.machines.process.fitc import fit_on_landmarks
from mercer.machines.process.learning import learn
from mercer.machines.process.moments import Spread, noisy_diagonal
from mercer.machines.process.prior import Bound, Prior
from mercer.machines.process.starts import default_kernel
from mercer.machines.process.stored_leaves import StoredLeaves
from mercer.machines.scored import RegressorMixin
from mercer.machines.tags import MachineTags
from mercer.runtime.memory import require_matrices
from mercer.runtime.threads import threaded_blas
from mercer.samples import Samples, as_samples
from mercer.saved import fields
from mercer.solvers.linalg.factors import triangular_inverse
from mercer.solvers.process.marginal_likelihood import posterior
from mercer.solvers.process.separate_noises import posteriors

_NOISE_SHARE = 0.1  # of the targets' variance, to start from
_THEIR_ALPHA = 1e-10
_EIGEN_MATRICES = 4  # at once, where one eigendecomposition serves the noises of several targets


@with_shared_text
class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, GaussianProcess):
    """Regression with error bars, which learns its kernel and the noise by the marginal likelihood.

    Given one of scikit-learn's kernels, it is scikit-learn's model: the prior mean is 0, and the noise is `alpha` and
    any `WhiteKernel`, which counts in the deviations.

    Parameters
    ----------
    kernel : Kernel, or one of scikit-learn's, optional
        The prior covariance, whose continuous parameters are learned. Write ``1.0 * kernel`` to learn a height too.
        By default a Gaussian with a height and widths taken from the data.
    noise : float, optional
        The noise variance to start learning from; 0 stays 0. Each target learns its own.
        By default a tenth of the targets' variance, but 0 if
        the noise is known, by `alpha` or in `fit`, or the kernel is scikit-learn's.
    alpha : float or array of shape (n_samples,), optional
        A known noise variance, for all rows or for each. By default 0, or 1e-10 with one of scikit-learn's kernels.
    normalize_y : bool, default=False
        Give each target a mean of 0 and a variance of 1 before fitting. The kernel, `noise` and `alpha` are then in
        those units.
    bounds : dict, optional
        "fixed" or (low, high) for any of "noise" and the kernel's parameters, such as "kernel__sigma".
    {optimizer}
    fit_intercept : bool, default=True
        Take the targets' mean as the prior mean, and not 0. With scikit-learn's kernels `normalize_y` alone does that.
    n_targets : int, optional
        How many targets the prior has, before `fit`.
    {random_state}
    {resources}
    {device}
    {n_landmarks}

    Attributes
    ----------
    kernel_ : Kernel, or one of scikit-learn's
        The covariance that was learned, of the kind that was given.
    noise_ : float, or one for each target if they have scales or noises of their own
        The noise variance that was learned, in the units of the targets.
    intercept_ : float, or one for each target
        The prior mean.
    log_marginal_likelihood_value_ : float
        Of `y_train_`.
    jitter_ : float
        The variance that had to be added to factorise the covariance; a warning reports it.
    y_train_ : ndarray
        The targets less `intercept_`, and scaled. Like `X_train_`, `alpha_` and `L_`, it is as in scikit-learn, and is
        lacking with landmarks. Targets that have learned noises of their own have an `L_` each, in one array.
    {landmarks_}
    {input_}

    Examples
    --------
    >>> import numpy as np
    >>> from mercer import GaussianProcessRegressor
    >>> x = np.linspace(0, 6, 40)
    >>> model = GaussianProcessRegressor().fit(x[:, None], np.sin(x) + 0.05 * (-1) ** np.arange(40))
    >>> mean, std = model.predict([[np.pi / 2], [20]], return_std=True)
    >>> round(float(mean[0]), 1), bool(std[1] > 10 * std[0])
    (1.0, True)
    """

    _machine_tags = MachineTags(std="function", learns_kernel=True)
    noise: float | None
    alpha: Any
    normalize_y: bool
    fit_intercept: bool
    n_targets: int | None
    _scales: Any = 1.0
    """Of the targets, which are divided by them before the kernel describes them."""
    _explained: Expansion
    _noisy: Expansion | None = None
    _shares: np.ndarray | None = None
    """Those of a `Spread`."""
    _saved = fields("noise_", "intercept_", "jitter_", "log_marginal_likelihood_value_", "y_train_")
    _saved |= fields(explained="_explained", scales="_scales", noisy="_noisy", row_noise="_row_noise", shares="_shares")

    def __init__(
        self,
        kernel: Any = None,
        *,
        noise: float | None = None,
        alpha: Any = None,
        normalize_y: bool = False,
        bounds: Mapping[str, Any] | None = None,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        fit_intercept: bool = True,
        copy_X_train: bool = True,
        n_targets: int | None = None,
        random_state: Any = None,
        cache_size: float | None = None,
        n_jobs: int | None = None,
        n_landmarks: int | None = None,
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Any, y: Any, noise: Any = None) -> Self:
        """Fit the model. `noise` gives known variances, one a row, on top of the noise that all rows share."""
        return self._fit_rows(X, y, noise, INDEPENDENT, None)

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The posterior mean, and on request the standard deviations or covariance. Before `fit`, the prior's.

        Those leave out `noise_`: add it to the variances for the spread of new observations.
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        is_fitted = self.__sklearn_is_fitted__()
        if is_fitted and return_std:
            both = self._moments(X)
            mean, std = both[..., 0], np.sqrt(both[..., 1]) * self._scales
            return (mean[:, 0], std[:, 0]) if np.ndim(self.intercept_) == 0 else (mean, std)
        if is_fitted:
            mean = self._evaluate(X, self._shaped)
        else:
            X, count = as_samples(X), self.n_targets or 1
            mean = np.zeros((X.shape[0], count) if count > 1 else X.shape[0])
        if not (return_std or return_cov):
            return mean
        spread = self._covariances(X) if return_cov else np.sqrt(self._before(X, whole=False))[:, None]
        scales = (self._scales * np.ones(mean.shape[1:] or 1)) ** (1 + return_cov)
        return mean, spread[..., 0] * scales[0] if mean.ndim == 1 else spread * scales

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> np.ndarray:
        """Draw functions from the posterior, or before `fit` the prior: samples × (targets ×) draws.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            Where the functions are evaluated.
        n_samples : int, default=1
            How many functions to draw.
        random_state : int, Generator or RandomState, default=0
            Seeds the draws. None gives new ones each time.
        """
        check_number("n_samples", n_samples, least=1, whole=True)
        mean, covariances = self.predict(X), np.moveaxis(self._covariances(X), 2, 0)
        means, scales = mean.reshape(len(mean), -1).T, self._scales * np.ones(mean.shape[1:] or 1)
        shape = len(means), len(mean), len(mean)
        if self._is_theirs and not isinstance(random_state, np.random.Generator):  # the very draws that it would give
            draw = partial(check_random_state(random_state).multivariate_normal, size=n_samples)
            targets = zip(means, np.broadcast_to(covariances, shape), scales, strict=True)
            found = [draw(own, covariance * scale**2).T for own, covariance, scale in targets]
            return np.stack(found, axis=1).reshape(*mean.shape, n_samples)
        roots = np.array(
            [vectors * np.sqrt(np.maximum(values, 0)) for values, vectors in map(linalg.eigh, covariances)]
        )
        rng = np.random.default_rng() if random_state is None else random_generator(random_state)
        draws = rng.standard_normal((len(mean), len(means), n_samples)) * scales[:, None]
        deviations = (roots @ draws.swapaxes(0, 1)).swapaxes(0, 1)
        return mean[..., None] + deviations.reshape(*mean.shape, n_samples)

    def log_marginal_likelihood(self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True) -> Any:
        """The log marginal likelihood at other parameters.

        Parameters
        ----------
        theta : array, optional
            As ``kernel_.theta``. With one of Mercer's kernels, the logarithm of the noise may follow: one for each
            target, if they have learned their own. Otherwise the noise stays as it was learned.
        eval_gradient : bool, default=False
            Also return the gradient by `theta`.
        clone_kernel : bool, default=True
            With False, `theta` is left in a `kernel_` of scikit-learn's. The predictions never change.
        """
        if theta is None:
            return self._own_likelihood(eval_gradient)
        X = self._training_rows()
        with self._working():
            prior = self._prior(self.kernel_, X, self._scaled_noises)
            kind = Values if self._shares is None else ValuesWithOwnNoises
            evidence = kind(prior, X, self.y_train_.reshape(X.shape[0], -1), self._row_noise)
            return self._likelihood_at(evidence, theta, eval_gradient, clone_kernel)

    @property
    def X_train_(self) -> Samples:
        return self._if_exact(self._expansion).basis

    @property
    def alpha_(self) -> np.ndarray:
        coef = self._shaped(self._if_exact(self._expansion).coef) / self._scales
        return coef.reshape(getattr(self, "y_train_", coef).shape)

    @property
    def L_(self) -> np.ndarray:
        functions = self._if_exact(self._explained).coef
        if self._shares is None:
            return linalg.lapack.dtrtri(functions, lower=True)[0]
        inverse = np.linalg.inv(functions)
        return np.array([np.linalg.cholesky(inverse / shares @ inverse.T) for shares in self._shares])

    def _if_exact(self, expansion: Expansion) -> Expansion:
        if hasattr(self, "landmark_indices_"):
            raise AttributeError("A model on landmarks does not keep its training rows.")
        return expansion

    @property
    def _posteriors(self) -> list[tuple[Expansion, Spread]]:
        return [(self._expansion, Spread(self._explained, self._noisy, self._shares))]

    @property
    def _scaled_noises(self) -> list[float]:
        """The noise in the kernel's units: one for all targets, or one for each."""
        noises = np.atleast_1d(self.noise_ / self._scales**2)
        return [float(noises.mean())] if self._shares is None else noises.tolist()

    def _exported(self, tracer: Tracer) -> Answers:
        return Answers(tracer.functions(self._expansion), is_vector=np.ndim(self.intercept_) == 0)

    def _exported_std(self, tracer: Tracer) -> Any:
        """As a column, for one target."""
        return np.sqrt(tracer.variance(self._explained, self._noisy)) * self._scales

    def _compress(self, compressor: Compressor) -> None:
        super()._compress(compressor)
        self._explained, self._noisy, _ = Spread(self._explained, self._noisy, self._shares).compressed(compressor)

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[0] if np.ndim(self.intercept_) == 0 else values.T

    def _before(self, X: Samples, whole: bool) -> np.ndarray:
        """The prior's covariance, or only its diagonal."""
        self._check_parameters()
        with self._working():
            prior = self._prior(Gaussian() if self.kernel is None else self.kernel, X)
            if not whole:
                return (prior.noisy_kernel or prior.kernel).diag(X)
            gram, white, _ = prior.bind(X)
            return gram.dense() + np.diag(white)

    def _covariances(self, X: Any) -> np.ndarray:
        """Samples × samples × 1, or × targets if those have noises of their own."""
        if is_lazy(X) or self._precomputed:
            raise ValueError("A covariance needs the samples themselves, in memory. Use return_std=True.")
        if not self.__sklearn_is_fitted__():
            return self._before(as_samples(X), True)[..., None]
        X = self._new_samples(X)
        require_matrices(X.shape[0], 2 * len(self._scaled_noises), None)
        with self._working():
            explained, covariance = self._explained(X), self._gram(X).dense()
            if self._noisy:
                np.fill_diagonal(covariance, self._noisy(X, diagonal=True)[:, -1])
            with threaded_blas(explained.shape):
                if self._shares is None:
                    covariance -= explained @ explained.T
                    covariances = covariance[..., None]
                else:
                    covariances = np.dstack([covariance - explained * shares @ explained.T for shares in self._shares])
        diagonal = np.diag_indices(len(covariances))
        covariances[diagonal] = np.maximum(covariances[diagonal], 0)
        return covariances

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.noise is not None:
            if np.ndim(self.noise):
                raise refuse("noise", self.noise, "one variance; give one for each row to fit(X, y, noise=...)")
            check_number("noise", self.noise, least=0)
        if self.n_targets is not None:
            check_number("n_targets", self.n_targets, least=1, whole=True)
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("normalize_y", self.normalize_y)

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        y = validate_targets(self, y, n, numeric=True, several=True)
        if self.n_targets not in (None, count := y.shape[1] if y.ndim > 1 else 1):
            raise ValueError(f"y has {count} targets, but n_targets is {self.n_targets}.")
        return y

    def _fit_dependent(self, X: Any, y: Any, dependence: Dependence, sample_weight: np.ndarray | None = None) -> Self:
        """Fit the model, in which a row's noise variance is `noise_` over its weight.

        Times need no care: the likelihood is already that of predicting each row from those before it.
        """
        return self._fit_rows(X, y, None, dependence, sample_weight)

    def _settled(self) -> Self:
        noise = float(np.mean(self._scaled_noises))
        return clone(self).set_params(kernel=self.kernel_, noise=noise, bounds=None, optimizer=None)

    # Fitting

    def _fit_rows(self, X: Any, y: Any, noise: Any, dependence: Dependence, sample_weight: Any) -> Self:
        with self._fitting():
            is_known = noise is not None or self.alpha is not None or self._is_theirs
            alpha: Any = _THEIR_ALPHA * self._is_theirs if self.alpha is None else np.squeeze(self.alpha)
            if self.n_landmarks is None:
                X = self._training_samples(X)
                y = self._check_targets(y, n := X.shape[0])
                require_matrices(n, 1, self.cache_size)
                known = validate_noise(noise, n) + validate_noise(alpha, n, "alpha")
                rows = Part(X, y, validate_weights(sample_weight, n), known, np.arange(n))
                spreads = _mean_and_variance(y.reshape(n, -1), rows.weights)
            else:
                source, sample = self._open(X, y, sample_weight, noise)
                rows = sample.take(np.sort(self._generator().permutation(len(sample.y))[:LEARNING_ROWS]))
                alpha, spreads = validate_noise(alpha, source.n, "alpha"), target_moments(source, sample)[:2]
                rows = rows._replace(noise=rows.noise + alpha[rows.numbers])
            mean = self._standardise(*spreads, is_known)
            targets = (rows.y.reshape(len(rows.y), -1) - mean) / self._scales
            prior, stored, noises = self._learned(rows, targets, is_known, dependence[rows.numbers].groups)
            self.noise_ = (noises if len(noises) > 1 else float(noises[0])) * self._scales**2
            if self.n_landmarks is None:
                fitted = self._fit_exact(rows, targets, prior.bind(rows.X, stored), noises)
                basis = self._basis(rows.X, rows.numbers)
            else:
                landmarked, white = self._landmarked(source, sample), float(prior.white(rows.X).mean())
                fitted = fit_on_landmarks(landmarked, mean, self._scales, noises, alpha, white)
                basis = landmarked.span.basis
            self._adopt(basis, fitted, mean)
            self._noisy = noisy_diagonal(prior.noisy_kernel, self._expansion.basis)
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

    def _learned(
        self, rows: Part, targets: np.ndarray, is_known: bool, groups: Any
    ) -> tuple[Prior, StoredLeaves, np.ndarray]:
        """Set the kernel. Return its prior, what is stored of it, and the noise: one for all targets, or one each."""
        X, weights, bounds = rows.X, rows.weights, self.bounds or {}
        variance = mean_square(targets, weights) or 1.0
        groups = groups if self.optimizer else None
        noise = self.noise if self.noise is not None else 0.0 if is_known else _NOISE_SHARE * variance
        is_fixed = isinstance(bounds.get("noise"), str)
        # A target that is all 0 has no noise to learn, and would draw the kernel towards 0.
        speaks = np.count_nonzero(targets, axis=0) > 0
        is_each_learned = bool(self.optimizer and noise and not is_fixed and groups is None and speaks.sum() > 1)
        kind: type[Values]
        if is_each_learned:
            require_matrices(len(targets), _EIGEN_MATRICES, self.cache_size if self.n_landmarks is None else None)
            kind, targets, n_noises = ValuesWithOwnNoises, targets[:, speaks], int(speaks.sum())
        else:
            kind, n_noises = Values, 1 if groups is None else 2
        kernel = default_kernel(X, weights, variance) if self.kernel is None else self.kernel
        prior = self._prior(kernel, X, [float(noise)] * n_noises, weights)
        prior.restrict(bounds)
        stored = prior.store_leaves(X, self.cache_size)
        if self.optimizer:
            evidence = kind(prior, X, targets, rows.noise, groups, weights)
            evidence.stored = stored
            evidence = evidence if self._is_theirs or not noise else evidence.on(first_copies(X, targets))
            learn(evidence, self.optimizer, self.n_restarts_optimizer, self._generator())
        self.kernel_, self._kernel = prior.published(), prior.kernel
        if not is_each_learned:
            return prior, stored, prior.noises.sum(keepdims=True)
        noises = np.full(speaks.shape, prior.noises.min())
        noises[speaks] = prior.noises
        return prior, stored, noises

    def _fit_exact(self, rows: Part, targets: np.ndarray, bound: Bound, noises: np.ndarray) -> Fit:
        if (rows.weights == 1).all():  # see `_training_rows`
            self.y_train_, self._row_noise = targets.reshape(rows.y.shape), rows.noise
        if len(noises) > 1:
            each = posteriors(bound.gram, targets, rows.noise + bound.white, noises, rows.weights)
            return Fit(each.log_likelihood, each.coef, each.axes.T, each.precisions.T, jitter=0.0)
        fitted = posterior(bound.gram, targets, noises[0] / rows.weights + rows.noise + bound.white)
        return Fit(fitted.log_likelihood, fitted.coef, host(triangular_inverse(fitted.factor)), None, fitted.jitter)

    def _adopt(self, basis: Samples, fitted: Fit, mean: np.ndarray) -> None:
        self._expansion = Expansion(self._kernel, basis, (fitted.coef * self._scales).T.copy(), mean)
        self._explained = Expansion(self._kernel, basis, fitted.explained, np.zeros(len(fitted.explained)))
        self._shares, self.log_marginal_likelihood_value_ = fitted.shares, fitted.log_likelihood
        self.intercept_ = float(mean[0]) if len(mean) == 1 else mean.copy()  # scikit-learn flattens a lone column
        self.jitter_ = jitter = float(fitted.jitter)
        if jitter and not (self.optimizer and np.any(self.noise_)):  # a noise that was learned has merely met its floor
            message = f"The covariance is singular to rounding, so a jitter of {jitter:.3g} was added to the noise."
            warnings.warn(message, stacklevel=4)


def _mean_and_variance(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = np.average(y, axis=0, weights=weights)
    return mean, np.average((y - mean) ** 2, axis=0, weights=weights)
