"""Kernel ridge regression."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.exceptions import ConvergenceWarning

from mercer.checks import check_flag, refuse
from mercer.gram.base import Gram
from mercer.gram.expansion import Expansion
from mercer.machines.base import KernelMachine, Task
from mercer.machines.compressed import Compressor
from mercer.machines.docstrings import with_shared_text
from mercer.machines.exported import Answers, Tracer
from mercer.machines.inputs import validate_targets
from mercer.machines.landmarks import Landmarked
from mercer.machines.scored import RegressorMixin
from mercer.runtime.memory import require_matrices
from mercer.samples import Samples
from mercer.saved import fields
from mercer.solvers.least_squares import streamed as streamed_squares
from mercer.solvers.least_squares.exact import fastest_inverse, fit_ridge, leave_one_out_scales


@with_shared_text
class KernelRidge(MultiOutputMixin, RegressorMixin, KernelMachine):
    """Least squares with the penalty `alpha` · ‖f‖², for one target or several.

    It takes the parameters of ``sklearn.kernel_ridge.KernelRidge`` and gives the same answers. The default kernel
    is "linear".

    Parameters
    ----------
    alpha : float, or one for each target, default=1
        The weight of the penalty: a smaller one fits more closely.
    {kernel}
    {kernel_params}
    fit_intercept : bool, default=False
        Add a constant that is not penalised, so that the targets need no centring.
    {resources}
    {device}
    {n_landmarks}
    {random_state}

    Attributes
    ----------
    X_fit_ : array of shape (n_rows, n_features)
        The training rows, or the landmarks.
    dual_coef_ : ndarray of shape (n_rows,) or (n_rows, n_targets)
        The coefficient of each of them.
    intercept_ : float, or one for each target
        The constant, which is 0 without `fit_intercept`.
    {kernel_}
    {landmarks_}
    {input_}

    Examples
    --------
    >>> from mercer import KernelRidge
    >>> model = KernelRidge(alpha=1e-6, kernel="poly", degree=2).fit([[0], [1], [2], [3]], [0, 1, 4, 9])
    >>> model.predict([[4]]).round(2).tolist()
    [16.0]
    """

    alpha: Any
    fit_intercept: bool
    _takes_function_of_pair = True
    _saved = fields(
        "dual_coef_",
        "intercept_",
        "X_fit_",
        targets="_targets",
        weights="_weights",
        alphas="_alphas",
        has_intercept="_has_intercept",
    )
    _of_rows = ("X_fit_", "_targets", "_weights")

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        cache_size: float | None = None,
        n_jobs: int | None = None,
        n_landmarks: int | None = None,
        random_state: Any = None,
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row's weight counts as that many copies of the row."""
        return self._fit(X, y, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """The predicted values, shaped like the targets."""
        return self._evaluate(X, self._shaped)

    def loo_residuals(self) -> np.ndarray:
        """For each training row, its target less the prediction of the model fitted without that row.

        They are exact, and cost about two fits. The kernel stays as it is, even if `gamma` came from the data.
        """
        self._require_fit()
        if hasattr(self, "landmark_indices_"):
            raise ValueError("Leave-one-out residuals need the exact model. Fit without n_landmarks.")
        coef, absent = self._expansion.coef.T, self._weights == 0
        residuals = np.zeros_like(coef)
        with self._working():
            require_matrices(len(self._weights), 1, self.cache_size)
            gram = self._gram(self.X_fit_)
            for alpha in np.unique(self._alphas):
                scales = leave_one_out_scales(gram, self._weights, alpha, self._has_intercept)[:, None]
                np.divide(coef, scales, out=residuals, where=(self._alphas == alpha) & ~absent[:, None])
            if absent.any():
                fitted = gram.dot(np.arange(gram.n), coef) + self._expansion.offsets
                residuals[absent] = (self._targets - fitted)[absent]
        return self._shaped(residuals.T)

    def _exported(self, tracer: Tracer) -> Answers:
        return Answers(tracer.functions(self._expansion), is_vector=self.dual_coef_.ndim == 1)

    def _compress(self, compressor: Compressor) -> None:
        super()._compress(compressor)
        functions = self._expansion
        self._adopt(functions.basis, functions.coef.T, functions.offsets, self.dual_coef_.ndim)

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[0] if self.dual_coef_.ndim == 1 else values.T

    @property
    def _ignores_origin(self) -> bool:
        return self.fit_intercept

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("fit_intercept", self.fit_intercept)
        alphas = np.asarray(self.alpha)
        if alphas.dtype.kind not in "fiu" or alphas.ndim > 1 or not (np.isfinite(alphas) & (alphas >= 0)).all():
            raise refuse("alpha", self.alpha, "a finite number of at least 0, or one for each target")

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        return validate_targets(self, y, n, numeric=True, several=True)

    def _alpha_for_each(self, n_targets: int) -> np.ndarray:
        if np.size(self.alpha) not in (1, n_targets):
            raise ValueError(f"alpha has {np.size(self.alpha)} entries, but there are {n_targets} targets.")
        return np.broadcast_to(np.asarray(self.alpha, np.float64), n_targets).copy()

    def _fit_gram(self, X: Samples, task: Task, gram: Gram, start: Any = None) -> Any:
        """`start` is an inverse that serves every alpha."""
        self._targets, self._weights = task.targets.reshape(gram.n, -1).copy(), task.weights
        self._alphas, self._has_intercept = self._alpha_for_each(self._targets.shape[1]), self.fit_intercept
        inverse = start or fastest_inverse(gram, task.weights, self.cache_size, self.kernel_.is_psd)
        coef, offsets = fit_ridge(inverse, self._targets, task.weights, self._alphas, self.fit_intercept)
        basis = self._basis(X, np.arange(gram.n))
        self._adopt(basis, coef, offsets, task.targets.ndim)
        self.X_fit_ = X if self._precomputed else basis
        return start

    def _fit_landmarks(self, landmarked: Landmarked) -> None:
        source, span, sample = landmarked[:3]
        shift = sample.y.reshape(len(sample.y), -1).mean(axis=0) * self.fit_intercept  # the intercept mends the rest
        alphas = self._alpha_for_each(len(shift))
        coef, offsets, converged = streamed_squares.ridge(span, source, shift, alphas, self.fit_intercept)
        self._adopt(span.basis, coef, offsets + shift, sample.y.ndim)
        self.X_fit_ = span.basis
        if not converged:
            message = "KernelRidge did not converge on the landmarks. Raise alpha, or standardise the features."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _adopt(self, basis: Samples, coef: np.ndarray, offsets: np.ndarray, ndim: int) -> None:
        self._expansion = Expansion(self._kernel, basis, coef.T.copy(), offsets)
        intercepts = self._expansion.intercepts
        self.dual_coef_ = coef[:, 0] if ndim == 1 else coef
        self.intercept_ = float(intercepts[0]) if ndim == 1 else intercepts
