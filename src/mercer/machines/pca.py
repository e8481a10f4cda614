"""Kernel principal component analysis."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import check_array

from mercer.checks import check_choice, check_flag, check_number
from mercer.gram.base import Gram, check_finite
from mercer.gram.expansion import Expansion
from mercer.gram.partitions import is_lazy, map_rows
from mercer.machines.base import KernelMachine, Task
from mercer.machines.compressed import CompressionError, Compressor
from mercer.machines.docstrings import with_shared_text
from mercer.machines.inputs import is_symmetric
from mercer.machines.landmarks import Landmarked
from mercer.machines.named_kernels import resolve_gamma, takes_gamma
from mercer.machines.precision import KeepsFloat32, like_input, matrix_rounding, relative_rounding
from mercer.machines.preimage import fit_preimage
from mercer.runtime.memory import fits, require_matrices, require_passes
from mercer.runtime.threads import threaded_blas
from mercer.samples import Samples
from mercer.saved import fields
from mercer.solvers.linalg.eigen import Spectrum, dense_spectrum, iterative_spectrum
from mercer.solvers.linalg.moments import moments

_DENSE_ROWS = 600
_NEGLIGIBLE, _SERIOUSLY_NEGATIVE = 1e-12, 1e-5  # of the largest eigenvalue


@with_shared_text
class KernelPCA(KeepsFloat32, ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelMachine):
    """Principal components in a kernel's feature space.

    It takes the parameters of ``sklearn.decomposition.KernelPCA`` and gives the same answers. The default kernel is
    "linear", which gives ordinary PCA.

    Parameters
    ----------
    n_components : int, optional
        How many to keep. By default all whose eigenvalues stand above rounding.
    {kernel}
    {kernel_params}
    alpha : float, default=1.0
        The penalty of the ridge regression that `fit_inverse_transform` learns.
    fit_inverse_transform : bool, default=False
        Also learn the way from components back to samples, for `inverse_transform`.
    eigen_solver : {"auto", "dense", "arpack", "randomized"}, default="auto"
        The last two select one iterative solver, which needs no seed and need not hold the matrix. "auto" takes
        it from 600 rows plus 30 for each component.
    tol : float, default=0
        The iterative solver's residual, relative to each eigenvalue. 0 asks for what the precision allows.
    max_iter : int, optional
        The iterative solver's most passes over the matrix; by default 300.
    iterated_power : int or "auto", default="auto"
        Accepted for scikit-learn's sake. It has no effect.
    remove_zero_eig : bool, default=False
        Drop components whose eigenvalue is 0, even if fewer than `n_components` remain.
    copy_X : bool, default=True
        Accepted for scikit-learn's sake. It has no effect.
    {resources}
    {device}
    {n_landmarks}
    {random_state}

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        Of the centred kernel matrix, largest first.
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        Each one's first entry of the largest size is positive. A model on landmarks has none.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's share of the whole variance in feature space.
    X_fit_ : array of shape (n_rows, n_features)
        The training rows, or the landmarks.
    X_transformed_fit_ : ndarray of shape (n_rows, n_components)
        With `fit_inverse_transform`, their coordinates.
    dual_coef_ : ndarray of shape (n_rows, n_features)
        With `fit_inverse_transform`, the coefficients of the regression.
    gamma_ : float
        For a kernel given by name, what `gamma` came to.
    {kernel_}
    {landmarks_}
    {input_}

    Examples
    --------
    >>> from mercer import KernelPCA
    >>> pca = KernelPCA(1).fit([[0, 0], [3, 4], [12, 16]])
    >>> pca.transform([[11, 8]]).round(2).tolist(), pca.explained_variance_ratio_.round(2).tolist()
    ([[4.67]], [1.0])
    """

    n_components: int | None
    alpha: float
    fit_inverse_transform: bool
    eigen_solver: str
    tol: float
    max_iter: int | None
    remove_zero_eig: bool
    _takes_function_of_pair = True
    _saved = fields(
        "eigenvalues_",
        "eigenvectors_",
        "explained_variance_ratio_",
        "gamma_",
        "X_fit_",
        "X_transformed_fit_",
        "dual_coef_",
        preimage="_preimage",
    )
    _of_rows = ("eigenvectors_", "X_fit_")

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        cache_size: float | None = None,
        n_landmarks: int | None = None,
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components."""
        return self._fit(X, None, None)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Find the components, and return the coordinates of X along them."""
        self.fit(X)
        found = self._evaluate(X) if self.n_landmarks else self.eigenvectors_ * np.sqrt(self.eigenvalues_)
        return like_input(found, X)

    def transform(self, X: Any) -> np.ndarray:
        """The coordinates of each sample along the components."""
        return like_input(self._evaluate(X), X)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Approximate pre-images of coordinates, by the ridge regression that `fit_inverse_transform` learned.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Coordinates, as `transform` gives them.
        """
        self._require_fit()
        if not hasattr(self, "dual_coef_"):
            raise NotFittedError("inverse_transform needs a model fitted with fit_inverse_transform=True.")
        if not is_lazy(X):
            X = check_array(X, dtype=[np.float64, np.float32])
        if X.shape[1] != len(self.eigenvalues_):
            raise ValueError(f"X has {X.shape[1]} columns, but the model has {len(self.eigenvalues_)} components.")
        if is_lazy(X):
            return map_rows(self.inverse_transform, X, like_input(np.empty((0, self.n_features_in_)), X))
        with self._working():
            return like_input(self._preimage(X.astype(np.float64, copy=False)), X)

    def _compress(self, compressor: Compressor) -> None:
        if hasattr(self, "_preimage"):
            raise CompressionError("its inverse_transform is made to give the training rows back")
        super()._compress(compressor)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    @property
    def _ignores_origin(self) -> bool:
        return True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in ("n_components", "max_iter"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), least=1, whole=True)
        check_number("alpha", self.alpha, least=0)
        check_number("tol", self.tol, least=0)
        check_choice("eigen_solver", self.eigen_solver, ("auto", "dense", "arpack", "randomized"))
        check_flag("fit_inverse_transform", self.fit_inverse_transform)
        check_flag("remove_zero_eig", self.remove_zero_eig)
        if self.fit_inverse_transform and self._precomputed:
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel: there are no samples to return.")

    def _training_matrix(self, K: Samples) -> Samples:
        """Affinities, such as those of nearest neighbours, are often not symmetric, and scikit-learn takes them."""
        if is_symmetric(K):
            return K
        message = (
            "The precomputed matrix is not symmetric, so (K + K.T) / 2 is used. Its rows and its columns must be the "
            "same samples in the same order."
        )
        warnings.warn(message, stacklevel=5)
        return (K + K.T) / 2

    def _settle_kernel(self, X: Samples, weights: np.ndarray, gamma: float | None = None) -> None:
        if isinstance(self.kernel, str):
            name = self.kernel if takes_gamma(self.kernel) else "rbf"
            gamma = self.gamma_ = gamma or resolve_gamma(name, self.gamma, X, weights)
        super()._settle_kernel(X, weights, gamma)

    def _spectrum(self, gram: Gram) -> Spectrum:
        count = min(self.n_components or gram.n, gram.n)
        prefer_dense = self.eigen_solver == "dense" or (
            self.eigen_solver == "auto" and 30 * count > gram.n - _DENSE_ROWS
        )
        if 4 * count + 40 > gram.n or (prefer_dense and fits(gram.n, 2, self.cache_size)):
            require_matrices(gram.n, 2, self.cache_size)
            return dense_spectrum(gram, count, find_least=not self.kernel_.is_psd)
        require_passes(gram.n)
        return iterative_spectrum(gram, count, self.tol, self.max_iter or 300)

    def _fit_gram(self, X: Samples, task: Task, gram: Gram, start: Any = None) -> None:
        if self.fit_inverse_transform:
            require_passes(gram.n)
        diagonal = check_finite(gram.diag())
        spectrum = self._spectrum(gram)
        relative = max(2e-15, relative_rounding(self.kernel_, X))
        rounding = max(relative * np.abs(diagonal).sum(), matrix_rounding(X, task.given_as))
        if spectrum.least < -max(_SERIOUSLY_NEGATIVE * spectrum.values[0], rounding):
            warnings.warn(
                "The kernel is not positive semi-definite on this data: the centred matrix has an eigenvalue of "
                f"{spectrum.least:.3g} or less. Only the components with positive eigenvalues are kept.",
                stacklevel=4,
            )
        if not spectrum.converged:
            warnings.warn("KernelPCA's eigenvectors did not converge. Raise max_iter or tol.", ConvergenceWarning, 4)
        vectors = self._keep_components(spectrum.values, spectrum.vectors, rounding)
        self._explain(diagonal.sum() - spectrum.column_means.sum())
        self.eigenvectors_ = vectors * _signs(vectors)
        roots = np.sqrt(self.eigenvalues_)
        coef = (self.eigenvectors_ - self.eigenvectors_.mean(axis=0)) / np.where(roots > 0, roots, np.inf)
        basis = self._basis(X, np.arange(gram.n))
        self._expansion = Expansion(self._kernel, basis, coef.T.copy(), -spectrum.column_means @ coef)
        self._finish(X if self._precomputed else basis, self.eigenvectors_ * roots)

    def _fit_landmarks(self, landmarked: Landmarked) -> None:
        span, n = landmarked.span, landmarked.source.n
        second, trace, _ = moments(span, landmarked.source)
        mean = second[-1, :-1] / n
        with threaded_blas(second.shape):
            values, axes = linalg.eigh(second[:-1, :-1] - n * np.outer(mean, mean))
        count = self.n_components or span.size
        missing = max(count - span.size, 0)  # the landmarks ran out: there is no more variance to find
        values, axes = (
            np.pad(values[::-1][:count], (0, missing)),
            np.pad(axes[:, ::-1][:, :count], [(0, 0), (0, missing)]),
        )
        axes = self._keep_components(values, axes, 2e-15 * trace) * (self.eigenvalues_ > 0)
        self._explain(trace - n * mean @ mean)
        axes *= _signs((landmarked.features - mean) @ axes)
        self._expansion = Expansion(self._kernel, span.basis, span.coefficients(axes).T.copy(), -mean @ axes)
        self._finish(span.basis, self._expansion(span.basis))

    def _keep_components(self, values: np.ndarray, vectors: np.ndarray, rounding: float) -> np.ndarray:
        positive = values > max(_NEGLIGIBLE * values[0], rounding)
        kept = positive if self.remove_zero_eig or self.n_components is None else np.ones(len(values), np.bool_)
        self.eigenvalues_ = np.where(positive, values, 0)[kept]
        return vectors[:, kept]

    def _explain(self, total: float) -> None:
        total = max(total, self.eigenvalues_.sum())  # an indefinite kernel's trace understates its positive part
        self.explained_variance_ratio_ = self.eigenvalues_ / (total or 1)

    def _finish(self, rows: Samples, coordinates: np.ndarray) -> None:
        self.X_fit_ = rows
        if self.fit_inverse_transform:
            self._preimage = fit_preimage(self.kernel_, coordinates, rows, self.alpha, self.cache_size)
            self.dual_coef_, self.X_transformed_fit_ = self._preimage.coef.T, self._preimage.basis


def _signs(vectors: np.ndarray) -> np.ndarray:
    """Symmetric data has entries of equal size, and rounding must not choose between them."""
    sizes = np.abs(vectors)
    first = (sizes >= (1 - 1e-6) * sizes.max(axis=0)).argmax(axis=0)
    return np.where(vectors[first, np.arange(vectors.shape[1])] < 0, -1.0, 1.0)
