"""What the two Gaussian processes share: the prior that a user's kernel stands for, and predicting with variances."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mercer.checks import check_choice, check_flag, check_number, refuse
from mercer.gram.expansion import Expansion
from mercer.gram.partitions import is_lazy, map_rows
from mercer.kernels import scikit_learn
from mercer.machines.base import KernelMachine
from mercer.machines.inputs import validate_weights
from mercer.machines.named_kernels import resolve_kernel
from mercer.machines.process.evidence import Evidence
from mercer.machines.process.foreign_prior import ForeignPrior
from mercer.machines.process.formula_prior import FormulaPrior
from mercer.machines.process.learning import at_theta
from mercer.machines.process.moments import Spread, moments
from mercer.machines.process.prior import Prior
from mercer.samples import Samples

LEARNING_ROWS = 2000
"""With landmarks, the kernel is learned on this many rows."""


class Fit(NamedTuple):
    """A regression's posterior, by the coefficients of its functions on a basis."""

    log_likelihood: float
    coef: np.ndarray
    """Basis × targets, for the mean."""
    explained: np.ndarray
    """Functions × basis. Like `shares`, it is for a `Spread`."""
    shares: np.ndarray | None
    jitter: float


class GaussianProcess(KernelMachine):
    gamma = "scale"
    bounds: Mapping[str, Any] | None
    optimizer: Any
    n_restarts_optimizer: int
    copy_X_train: bool
    log_marginal_likelihood_value_: float
    _of_rows = ("y_train_", "_row_noise")

    @property
    def _given_kernel(self) -> Any:
        return "rbf" if self.kernel is None else self.kernel

    @property
    def _is_theirs(self) -> bool:
        """With one of scikit-learn's kernels, the model is scikit-learn's too."""
        return scikit_learn.is_theirs(self.kernel)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not isinstance(self.bounds, Mapping | None):
            raise refuse("bounds", self.bounds, 'a dictionary such as {"kernel__sigma": "fixed"}')
        if not callable(self.optimizer):
            check_choice("optimizer", self.optimizer, ("fmin_l_bfgs_b", None))
        check_number("n_restarts_optimizer", self.n_restarts_optimizer, least=0, whole=True)
        check_flag("copy_X_train", self.copy_X_train)

    def _prior(self, kernel: Any, X: Samples, noises: Sequence[float] = (), weights: np.ndarray | None = None) -> Prior:
        """The prior for any kind of kernel, with no limits but those that one of scikit-learn's brings."""
        if not scikit_learn.is_theirs(kernel):
            weights = validate_weights(weights, X.shape[0])
            return FormulaPrior(resolve_kernel(kernel, self.gamma, self.degree, self.coef0, X, weights), noises)
        if scikit_learn.is_convertible(kernel):
            return FormulaPrior(scikit_learn.converted(kernel)._resolved(X), noises, kernel)
        return ForeignPrior(kernel, noises)

    def _likelihood_at(self, evidence: Evidence, theta: Any, with_gradient: bool, clone_kernel: bool) -> Any:
        found = at_theta(evidence, theta, with_gradient)
        if not clone_kernel and scikit_learn.is_theirs(self.kernel_):
            self.kernel_.theta = np.asarray(theta)
        return found

    def _own_likelihood(self, with_gradient: bool) -> float:
        self._require_fit()
        if with_gradient:
            raise ValueError("A gradient needs a theta.")
        return self.log_marginal_likelihood_value_

    def _training_rows(self) -> Samples:
        """The rows for the likelihood at other parameters.

        A model file holds no weights, so a weighted fit keeps no `y_train_` and is refused here.
        """
        self._require_fit()
        if hasattr(self, "landmark_indices_") or self._precomputed or not hasattr(self, "y_train_"):
            raise ValueError(
                "The likelihood at another theta needs an exact fit: without n_landmarks, n_neighbors or weights."
            )
        return self._expansion.basis

    @property
    def _posteriors(self) -> list[tuple[Expansion, Spread]]:
        """For each output, the functions of its mean and of its variance."""
        raise NotImplementedError

    def _moments(self, X: Any) -> Any:
        """Samples × functions × 2: the posterior's means and variances. It is lazy for a Dask collection."""
        if is_lazy(X):
            return map_rows(self._moments, X, np.zeros((1, self._n_functions, 2)))
        X = self._new_samples(X)
        with self._predicting(X):
            return self._moments_of(X)

    def _moments_of(self, X: Samples) -> np.ndarray:
        return moments(self._posteriors, X)

    @property
    def _n_functions(self) -> int:
        return len(self._expansion.offsets)
