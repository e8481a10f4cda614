"""Gaussian process regression."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import MultiOutputMixin, clone

from mercer.arrays import host
from mercer.checks import check_choice, check_flag, check_number, refuse
from mercer.gram.expansion import Expansion
from mercer.gram.landmarks import Tile
from mercer.gram.partitions import is_lazy
from mercer.machines.base import KernelMachine
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.docstrings import with_shared_text
from mercer.machines.inputs import random_generator, validate_noise, validate_targets
from mercer.machines.landmarks import Landmarked, target_moments
from mercer.machines.process.learning import Likelihood, default_kernel, maximise, scan_widths
from mercer.machines.scored import RegressorMixin
from mercer.machines.tags import MachineTags
from mercer.runtime.memory import require_matrices
from mercer.runtime.threads import threaded_blas
from mercer.samples import Samples
from mercer.saved import fields
from mercer.solvers.linalg.factors import triangular_inverse
from mercer.solvers.linalg.moments import moments
from mercer.solvers.process.marginal_likelihood import IndefiniteError, posterior

_NOISE_SHARE = 0.1  # of the targets' variance, to start from
_LEARNING_ROWS = 2000  # with landmarks, the kernel is learned on this many rows


@with_shared_text
class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, KernelMachine):
    """Regression with error bars, which learns its kernel and the noise by the marginal likelihood.

    Parameters
    ----------
    kernel : Kernel, optional
        The prior covariance, and the start for learning its continuous parameters. Write ``1.0 * kernel`` to learn
        a height too. By default a Gaussian with a height and widths taken from the data.
    noise : float, optional
        The noise variance to start from; 0 stays 0. By default a tenth of the targets' variance, or 0 if `fit` is
        given each row's noise.
    bounds : dict, optional
        "fixed" or (low, high) for any of "noise" and the kernel's parameters, such as "kernel__sigma".
    optimizer : "fmin_l_bfgs_b" or None, default="fmin_l_bfgs_b"
        None learns nothing.
    n_restarts_optimizer : int, default=0
        Further runs from random starts.
    fit_intercept : bool, default=True
        Take the targets' mean as the prior mean. False takes 0, as scikit-learn does by default.
    {random_state}
    {resources}
    {device}
    {n_landmarks}

    Attributes
    ----------
    kernel_ : Kernel
        The covariance that was learned, in the units of the targets.
    noise_ : float
        The noise variance that was learned.
    intercept_ : float, or one for each target
        The prior mean.
    log_marginal_likelihood_value_ : float
        Of the targets less `intercept_`.
    jitter_ : float
        The variance that had to be added to factorise the covariance; a warning reports it.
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
    gamma = "scale"
    noise: float | None
    bounds: Mapping[str, Any] | None
    optimizer: str | None
    n_restarts_optimizer: int
    fit_intercept: bool
    _saved = fields("noise_", "intercept_", "jitter_", "log_marginal_likelihood_value_", explained="_explained")

    def __init__(
        self,
        kernel: Any = None,
        *,
        noise: float | None = None,
        bounds: Mapping[str, Any] | None = None,
        optimizer: str | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        fit_intercept: bool = True,
        random_state: Any = None,
        cache_size: float | None = None,
        n_jobs: int | None = None,
        n_landmarks: int | None = None,
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, noise: Any = None) -> Self:
        """Fit the model. `noise` gives known variances, one a row, on top of the noise that all rows share."""
        return self._fit_rows(X, y, noise, INDEPENDENT)

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The posterior mean, and on request the function's standard deviations or covariance.

        Those leave out the noise: add `noise_` to the variances for the spread of new observations.
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        mean = self._evaluate(X, self._shaped)
        if not (return_std or return_cov):
            return mean
        spread = self._evaluate(X, _deviations, self._explained, diagonal=True) if return_std else self._covariance(X)
        return mean, spread if mean.ndim == 1 else spread[..., None] * np.ones(mean.shape[1])

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> np.ndarray:
        """Draw functions from the posterior: samples × draws, or samples × targets × draws.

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
        mean = self.predict(X)
        values, vectors = linalg.eigh(self._covariance(X))
        rng = np.random.default_rng() if random_state is None else random_generator(random_state)
        draws = rng.standard_normal((*mean.shape, n_samples))
        return mean[..., None] + np.tensordot(vectors * np.sqrt(np.maximum(values, 0)), draws, 1)

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[0] if np.ndim(self.intercept_) == 0 else values.T

    def _covariance(self, X: Any) -> np.ndarray:
        if is_lazy(X) or self._precomputed:
            raise ValueError("A covariance needs the samples themselves, in memory. Use return_std=True.")
        X = self._new_samples(X)
        require_matrices(X.shape[0], 2, None)
        with self._working():
            explained, covariance = self._explained(X), self._gram(X).dense()
            with threaded_blas():
                covariance -= explained @ explained.T
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0))
        return covariance

    @property
    def _given_kernel(self) -> Any:
        return "rbf" if self.kernel is None else self.kernel

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.noise is not None:
            if np.ndim(self.noise):
                raise refuse("noise", self.noise, "one variance; give one for each row to fit(X, y, noise=...)")
            check_number("noise", self.noise, least=0)
        if not isinstance(self.bounds, Mapping | None):
            raise refuse("bounds", self.bounds, 'a dictionary such as {"noise": "fixed"}')
        check_choice("optimizer", self.optimizer, ("fmin_l_bfgs_b", None))
        check_number("n_restarts_optimizer", self.n_restarts_optimizer, least=0, whole=True)
        check_flag("fit_intercept", self.fit_intercept)

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        return validate_targets(self, y, n, numeric=True, several=True)

    def _fit_dependent(self, X: Any, y: Any, dependence: Dependence) -> Self:
        """Times need no care: the likelihood is already that of predicting each row from those before it."""
        return self._fit_rows(X, y, None, dependence)

    def _settled(self) -> Self:
        return clone(self).set_params(kernel=self.kernel_, noise=self.noise_, bounds=None, optimizer=None)

    def _fit_rows(self, X: Any, y: Any, noise: Any, dependence: Dependence) -> Self:
        with self._fitting():
            if self.n_landmarks is None:
                X = self._training_samples(X)
                self._fit_exact(X, self._check_targets(y, X.shape[0]), noise, dependence.groups)
            else:
                source, sample = self._open(X, y, None, noise)
                few = sample.take(np.sort(self._generator().permutation(len(sample.y))[:_LEARNING_ROWS]))
                targets = few.y.reshape(len(few.y), -1)
                targets = targets - targets.mean(axis=0) * self.fit_intercept
                self._learn(few.X, targets, few.noise, noise is not None, dependence[few.numbers].groups)
                self._fit_landmarks(self._landmarked(source, sample))
        return self

    def _learn(
        self, X: Samples, targets: np.ndarray, row_noise: np.ndarray, noise_given: bool, groups: np.ndarray | None
    ) -> None:
        """Set the kernel and the noise. `targets` are centred."""
        variance = float(np.mean(targets**2)) or 1.0
        self._settle_kernel(X, np.ones(len(targets)))
        kernel = default_kernel(X, variance) if self.kernel is None else self.kernel_
        noise = self.noise if self.noise is not None else 0.0 if noise_given else _NOISE_SHARE * variance
        likelihood = Likelihood(kernel, float(noise), X, targets, row_noise, groups if self.optimizer else None)
        limits = likelihood.limits(self.bounds or {})
        if self.optimizer:
            if self.kernel is None:
                scan_widths(likelihood, limits)
            maximise(likelihood, limits, self.n_restarts_optimizer, self._generator())
        self.kernel_ = self._kernel = likelihood.kernel
        self.noise_ = float(likelihood.noises.sum())

    def _fit_exact(self, X: Samples, y: np.ndarray, noise: Any, groups: np.ndarray | None) -> None:
        n = len(y)
        require_matrices(n, 1, self.cache_size)
        targets, row_noise = y.reshape(n, -1), validate_noise(noise, n)
        mean = targets.mean(axis=0) * self.fit_intercept
        self._learn(X, targets - mean, row_noise, noise is not None, groups)
        fitted = posterior(self._gram(X), targets - mean, self.noise_ + row_noise)
        inverse = host(triangular_inverse(fitted.factor))
        self.log_marginal_likelihood_value_ = fitted.log_likelihood
        self._adopt(self._basis(X, np.arange(n)), fitted.coef, inverse, mean, y.ndim, fitted.jitter)

    def _fit_landmarks(self, landmarked: Landmarked) -> None:
        """The FITC approximation: what the landmarks miss of a row counts as that row's noise."""
        if not landmarked.definite:
            raise IndefiniteError
        source, span, sample = landmarked[:3]
        size, mean = span.size, target_moments(source, sample)[0] * self.fit_intercept
        (least_noises,) = source.total(lambda part: ([part.noise.min()],))
        jitter = max(1e-8 * float(np.mean(span.factor**2)) * size - self.noise_ - min(least_noises), 0.0)
        second, _, log_precisions = moments(span, source, mean, weigh=partial(_precisions, self.noise_ + jitter))
        with threaded_blas():
            values, axes = linalg.eigh(second[:size, :size], driver="evd")
            values = np.maximum(values, 0)
            projected = axes.T @ second[:size, size + 1 :]
            weights = axes @ (projected / (1 + values[:, None]))
            explained = span.coefficients(axes * np.sqrt(values / (1 + values))).T
        misfit = second[size + 1 :, size + 1 :].trace() - np.sum(projected**2 / (1 + values[:, None]))
        volume = np.log1p(values).sum() - log_precisions + source.n * np.log(2 * np.pi)
        self.log_marginal_likelihood_value_ = float(-(misfit + len(mean) * volume) / 2)
        self._adopt(span.basis, span.coefficients(weights), explained, mean, sample.y.ndim, jitter)

    def _adopt(
        self, basis: Samples, coef: np.ndarray, explained: np.ndarray, mean: np.ndarray, ndim: int, jitter: float
    ) -> None:
        self._expansion = Expansion(self._kernel, basis, coef.T.copy(), mean)
        # The squares of these functions add up to the variance that the data explains.
        self._explained = Expansion(self._kernel, basis, explained, np.zeros(len(explained)))
        self.intercept_, self.jitter_ = float(mean[0]) if ndim == 1 else mean.copy(), float(jitter)
        if jitter:
            message = f"The covariance is singular to rounding, so a jitter of {jitter:.3g} was added to the noise."
            warnings.warn(message, stacklevel=4)


def _precisions(noise: float, tile: Tile, features: np.ndarray) -> np.ndarray:
    return 1 / (noise + tile.noise + np.maximum(tile.diagonal() - host(np.einsum("ij,ij->j", features, features)), 0))


def _deviations(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(values[-1] - np.einsum("ij,ij->j", values[:-1], values[:-1]), 0))
