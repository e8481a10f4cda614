"""Gaussian process regression."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import MultiOutputMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if

from mercer.checks import check_flag, check_number, refuse
from mercer.gram.expansion import Expansion
from mercer.gram.partitions import is_lazy
from mercer.kernels import Gaussian
from mercer.machines.compressed import Compressor
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.docstrings import with_shared_text
from mercer.machines.exported import Answers, Tracer
from mercer.machines.inputs import random_generator, validate_targets
from mercer.machines.process import gradients, kriging_errors
from mercer.machines.process.evidence import Values, ValuesWithOwnNoises
from mercer.machines.process.kriging import Kriging
from mercer.machines.process.moments import Spread
from mercer.machines.process.regression_process import RegressionProcess
from mercer.machines.scored import RegressorMixin
from mercer.machines.tags import MachineTags
from mercer.runtime.memory import require_matrices
from mercer.runtime.threads import threaded_blas
from mercer.samples import Samples, as_samples
from mercer.saved import fields

_MOST_JOINT_SAMPLES = 1000  # with neighbours, draws for more are made one after another, without their covariance


def _is_exact(process: GaussianProcessRegressor) -> bool:
    if process.n_landmarks is not None or process.n_neighbors is not None:
        raise AttributeError("partial_fit is for an exact process, without n_landmarks or n_neighbors.")
    return True


@with_shared_text
class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, RegressionProcess):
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
    n_neighbors : int, optional
        Approximate: take each row to depend on this many of the earlier ones in a random order, the nearest by the
        kernel. About 30 suit maps and long series. Together with `n_landmarks`, those carry the broad patterns.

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
        lacking with landmarks or neighbours. Targets that have learned noises of their own have an `L_` each.
    residual_correlation_ : float
        With `n_landmarks` alone, that between a row's residual and its nearest row's. It is near 0 unless the
        landmarks miss some detail; a warning tells of 0.3 or more.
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
    n_targets: int | None
    _saved = fields("noise_", "intercept_", "jitter_", "log_marginal_likelihood_value_", "y_train_")
    _saved |= fields("residual_correlation_")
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
        n_neighbors: int | None = None,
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

    @available_if(_is_exact)
    def partial_fit(self, X: Any, y: Any, noise: Any = None) -> Self:
        """Add rows to a fitted process and keep its kernel and noise, in time that grows as the square of all rows.

        The model is then that of a fit on all rows with ``optimizer=None``. An unfitted one is simply fitted.
        """
        return self._add_rows(X, y, noise) if self.__sklearn_is_fitted__() else self.fit(X, y, noise)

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

    def predict_gradient(self, X: Any, return_std: bool = False) -> Any:
        """The exact derivatives of the posterior mean by X, shaped like X. Several targets add a last axis.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Where the derivatives are taken.
        return_std : bool, default=False
            Also return those of the standard deviation. They are 0 where it is.
        """
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("The process has no gradients before it is fitted.")
        if is_lazy(X):
            raise ValueError("Gradients need the samples in memory, so call .compute() first.")
        X = self._new_samples(X)
        gradients.require_slopes(self._kernel)
        if X.ndim != 2:
            raise ValueError(f"Gradients need a table of numbers, but X is {X.ndim}D.")
        with self._predicting(X):
            if self._kriging:
                found = gradients.of_kriging(self._kriging, self._noisy, X)
            else:
                mean, spread = self._posteriors[0]
                found = gradients.of_expansions(mean, spread if return_std else None, X)
        targets = 0 if np.ndim(self.intercept_) == 0 else slice(None)
        if not return_std:
            return found[..., targets, 0]
        deviations = np.sqrt(self._moments(X)[:, None, :, 1])
        of_std = found[..., 1] * self._scales / np.where(deviations > 0, 2 * deviations, np.inf)
        return found[..., targets, 0], of_std[..., targets]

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
        if self._kriging and self._samples_in_memory(X).shape[0] > _MOST_JOINT_SAMPLES:
            return self._kriged_draws(self._kriging, X, n_samples, random_state)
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
        draws = _generator_of_draws(random_state).standard_normal((len(mean), len(means), n_samples)) * scales[:, None]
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
        self._if_exact(self._expansion)
        functions = self._explained.coef
        if self._shares is None:
            return linalg.lapack.dtrtri(functions, lower=True)[0]
        inverse = np.linalg.inv(functions)
        return np.array([np.linalg.cholesky(inverse / shares @ inverse.T) for shares in self._shares])

    def _if_exact(self, expansion: Expansion) -> Expansion:
        if hasattr(self, "landmark_indices_") or self._kriging:
            raise AttributeError("Only an exact process has this, and not one on landmarks or neighbours.")
        return expansion

    @property
    def _posteriors(self) -> list[tuple[Expansion, Spread]]:
        return [(self._expansion, Spread(self._explained, self._noisy, self._shares))]

    @property
    def _kriging(self) -> Kriging | None:
        """What a process on neighbours has in the place of its expansions."""
        functions = vars(self).get("_expansion")
        return functions if isinstance(functions, Kriging) else None

    def _moments_of(self, X: Samples) -> np.ndarray:
        if not self._kriging:
            return super()._moments_of(X)
        both = self._kriging.moments(X)
        both[..., 1] += self._white(X)[:, None]
        return both

    def _white(self, X: Samples) -> np.ndarray:
        """What any `WhiteKernel` adds to the variances of these samples."""
        return np.zeros(X.shape[0]) if self._noisy is None else self._noisy.kernel.diag(X) - self._kernel.diag(X)

    def _kriged_draws(self, kriging: Kriging, X: Any, count: int, random_state: Any) -> np.ndarray:
        X = self._samples_in_memory(X)
        with self._working():
            errors = kriging_errors.draws(kriging, X, self._white(X), count, _generator_of_draws(random_state))
            draws = kriging(X)[..., None] + errors * np.reshape(self._scales, (-1, 1))
        return draws[:, 0] if np.ndim(self.intercept_) == 0 else draws

    def _kept_rows(self) -> tuple[Samples, np.ndarray]:
        return (self._kriging.basis, self._kriging.positions) if self._kriging else super()._kept_rows()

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

    def _samples_in_memory(self, X: Any) -> Samples:
        if is_lazy(X) or self._precomputed:
            raise ValueError("A covariance needs the samples themselves, in memory. Use return_std=True.")
        return self._new_samples(X) if self.__sklearn_is_fitted__() else as_samples(X)

    def _covariances(self, X: Any) -> np.ndarray:
        """Samples × samples × 1, or × targets if those have noises of their own."""
        X = self._samples_in_memory(X)
        if not self.__sklearn_is_fitted__():
            return self._before(X, True)[..., None]
        require_matrices(X.shape[0], 2 * np.size(self.noise_), None)
        with self._working():
            if self._kriging:
                return kriging_errors.covariances(self._kriging, X, self._white(X))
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
        if self.n_neighbors is not None:
            check_number("n_neighbors", self.n_neighbors, least=1, whole=True)
            if self._precomputed:
                raise ValueError("n_neighbors saves computing the kernel matrix, so it does not go with 'precomputed'.")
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
        noise = float(np.mean(self.noise_ / self._scales**2))
        return clone(self).set_params(kernel=self.kernel_, noise=noise, bounds=None, optimizer=None)


def _generator_of_draws(random_state: Any) -> np.random.Generator:
    return np.random.default_rng() if random_state is None else random_generator(random_state)
