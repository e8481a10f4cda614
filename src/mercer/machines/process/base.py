"""What the two Gaussian processes share: the prior that a user's kernel stands for, and a posterior's variance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mercer.checks import check_choice, check_flag, check_number, refuse
from mercer.gram.expansion import Expansion
from mercer.kernels import Kernel, scikit_learn
from mercer.machines.base import KernelMachine
from mercer.machines.inputs import validate_weights
from mercer.machines.named_kernels import resolve_kernel
from mercer.machines.process.prior import Prior
from mercer.samples import Samples, take

LEARNING_ROWS = 2000
"""With landmarks, the kernel is learned on this many rows."""


class Spread(NamedTuple):
    explained: Expansion
    """The squares of its functions add up to the variance that the data explains."""
    noisy: Expansion | None
    """Its diagonal is the prior variance, if a `WhiteKernel` adds to that."""


class GaussianProcess(KernelMachine):
    gamma = "scale"
    bounds: Mapping[str, Any] | None
    optimizer: Any
    n_restarts_optimizer: int
    copy_X_train: bool
    log_marginal_likelihood_value_: float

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
        theirs = kernel if scikit_learn.is_theirs(kernel) else None
        kernel = kernel if theirs is None else scikit_learn.converted(theirs)
        weights = validate_weights(weights, X.shape[0])
        prior = Prior(resolve_kernel(kernel, self.gamma, self.degree, self.coef0, X, weights), noises, theirs)
        prior.restrict(self.bounds or {})
        return prior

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
                "The likelihood at another theta needs all training rows. Fit again, without n_landmarks or weights."
            )
        return self._expansion.basis

    def _variance(self, X: Any, spread: Spread) -> Any:
        if spread.noisy is None:
            return self._evaluate(X, _unexplained, spread.explained, diagonal=True)
        left = self._evaluate(X, _last, spread.noisy, diagonal=True) - self._evaluate(X, _squares, spread.explained)
        return np.maximum(left, 0)


def noisy_diagonal(kernel: Kernel | None, basis: Samples) -> Expansion | None:
    return None if kernel is None else Expansion(kernel, take(basis, slice(1)), np.zeros((1, 1)), np.zeros(1))


def _last(values: np.ndarray) -> np.ndarray:
    return values[-1]


def _squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", values, values)


def _unexplained(values: np.ndarray) -> np.ndarray:
    return np.maximum(values[-1] - _squares(values[:-1]), 0)
