"""Whether a kernel is valid on some samples, and the spectrum of its integral operator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mercer.checks import check_number, refuse
from mercer.kernels.base import Kernel
from mercer.kernels.user.given import BlockFunction
from mercer.runtime.memory import in_units, limit
from mercer.samples import Samples, as_samples, take

_ROUNDING = 1e-9  # of the largest value: a smaller difference is put down to arithmetic
_MOST_NODES = 20_000
_SLAB = 1024


@dataclass(frozen=True)
class KernelReport:
    """What `check_kernel` found. It is true if the kernel passed every check."""

    n_samples: int
    is_symmetric: bool
    asymmetry: float
    """The largest |k(x, z) − k(z, x)|."""
    is_psd: bool
    """Whether the Gram matrix is symmetric and has no eigenvalue below 0, rounding apart."""
    min_eigenvalue: float
    blocks_agree: bool
    block_error: float
    """The largest difference between the whole matrix and its blocks or diagonal, computed on their own."""

    def __bool__(self) -> bool:
        return self.is_psd and self.blocks_agree

    def __str__(self) -> str:
        findings = (
            ("symmetric", self.is_symmetric, f"largest difference {self.asymmetry:.3g}"),
            ("positive semi-definite", self.is_psd, f"least eigenvalue {self.min_eigenvalue:.3g}"),
            ("blocks agree with the whole", self.blocks_agree, f"largest difference {self.block_error:.3g}"),
        )
        lines = (f"  {check}: {'yes' if passed else 'no'} ({figure})" for check, passed, figure in findings)
        return "\n".join([f"On {self.n_samples} samples:", *lines])


def check_kernel(kernel: Kernel | Callable[[Any, Any], Any], X: Any, *, max_samples: int = 2000) -> KernelReport:
    """Test a kernel, or a function that gives blocks, for symmetry and positive semi-definiteness.

    Failing proves that the kernel is not a Mercer kernel. Passing holds for these samples only.

    Parameters
    ----------
    kernel : Kernel or callable
        A function takes two sets of samples, and gives their matrix.
    X : array-like, sparse matrix, data frame or list
        The samples.
    max_samples : int, default=2000
        If X has more, this many evenly spaced ones are used.

    Returns
    -------
    report
        True if every check passed. It prints its findings, and has the fields `is_symmetric`, `asymmetry`, `is_psd`,
        `min_eigenvalue`, `blocks_agree`, `block_error` and `n_samples`.

    Examples
    --------
    >>> from mercer.kernels import Radial, check_kernel
    >>> report = check_kernel(Radial(lambda r: r <= 0.5), [[0.0], [0.4], [0.8]])
    >>> bool(report), round(report.min_eigenvalue, 3)
    (False, -0.414)
    """
    check_number("max_samples", max_samples, least=1, whole=True)
    kernel, X = _settled(kernel, X)
    n = min(X.shape[0], max_samples)
    X = take(X, np.arange(n) * X.shape[0] // n)
    whole = kernel(X)
    allowed = _ROUNDING * np.abs(whole).max()
    asymmetry = float(np.abs(whole - whole.T).max())
    eigenvalues = np.linalg.eigvalsh((whole + whole.T) / 2)
    is_psd = asymmetry <= allowed and eigenvalues[0] >= -max(allowed, _noise(eigenvalues))

    error = float(np.abs(kernel.diag(X) - whole.diagonal()).max())
    parts = [part for part in np.split(np.random.default_rng(0).permutation(n), [1, n // 3 + 1]) if len(part)]
    for rows in parts:
        for columns in parts:
            block = kernel(take(X, rows), take(X, columns))
            error = max(error, float(np.abs(block - whole[np.ix_(rows, columns)]).max()))
    return KernelReport(
        n, bool(asymmetry <= allowed), asymmetry, bool(is_psd), float(eigenvalues[0]), bool(error <= allowed), error
    )


@dataclass(frozen=True, eq=False)
class OperatorSpectrum:
    """What `operator_spectrum` found."""

    eigenvalues: np.ndarray
    """One for each sample, from the largest down."""
    _kernel: Kernel = field(repr=False)
    _nodes: Samples = field(repr=False)
    _coef: np.ndarray = field(repr=False)

    def eigenfunctions(self, X: Any) -> np.ndarray:
        """The values at any samples, with a column for each eigenvalue. They are orthonormal under the weights.

        An eigenvalue that is 0 to within rounding determines no function, and its column is 0.
        """
        X, nodes = as_samples(X), self._kernel._points(self._nodes)
        values = np.empty((X.shape[0], len(self.eigenvalues)))
        for start in range(0, len(values), _SLAB):
            slab = slice(start, start + _SLAB)
            values[slab] = nodes.block(nodes.like(take(X, slab))).T @ self._coef
        return values


def operator_spectrum(
    kernel: Kernel | Callable[[Any, Any], Any], X: Any, weights: ArrayLike | None = None
) -> OperatorSpectrum:
    """Solve ∫ k(x, z) f(z) dμ(z) = λ f(x), where the measure μ puts `weights` on the rows of X.

    Parameters
    ----------
    kernel : Kernel or callable
        A function takes two sets of samples, and gives their matrix.
    X : array-like, sparse matrix, data frame or list
        A sample from μ, or the nodes of a quadrature rule: at most 20,000, if memory holds four matrices of them.
    weights : array-like, optional
        The rule's weights, which are used as they are. By default each row weighs 1/n.

    Returns
    -------
    spectrum
        It has `eigenvalues`, from the largest down, and the method ``eigenfunctions(X)``.

    Examples
    --------
    >>> import numpy as np
    >>> from mercer.kernels import Gaussian, operator_spectrum
    >>> nodes, weights = np.polynomial.hermite_e.hermegauss(60)  # the standard normal distribution
    >>> operator_spectrum(Gaussian(0.5**0.5), nodes[:, None], weights / weights.sum()).eigenvalues[:3].round(3)
    array([0.5  , 0.25 , 0.125])
    """
    kernel, X = _settled(kernel, X)
    n = X.shape[0]
    if n > (most := min(_MOST_NODES, int((limit() / 32) ** 0.5))):
        raise ValueError(
            f"The spectrum on {n:,} samples would take {in_units(32 * n * n)}. Use at most {most:,} of them."
        )
    masses = np.full(n, 1 / n) if weights is None else np.asarray(weights, np.float64)
    if masses.shape != (n,) or not (np.isfinite(masses) & (masses >= 0)).all():
        raise refuse("weights", weights, f"{n} finite numbers of at least 0, one for each sample")
    roots, matrix = np.sqrt(masses)[:, None], kernel(X)
    if np.abs(matrix - matrix.T).max() > _ROUNDING * np.abs(matrix).max():
        raise ValueError("The kernel is not symmetric on these samples, so its eigenvalues need not be real.")
    eigenvalues, vectors = (np.flip(part, -1) for part in np.linalg.eigh(roots * matrix * roots.T))
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(n)])  # the same signs on every machine
    divisors = np.where(np.abs(eigenvalues) > _noise(eigenvalues), eigenvalues, np.inf)
    return OperatorSpectrum(eigenvalues.copy(), kernel, X.copy(), roots * vectors / divisors)


def _settled(kernel: Any, X: Any) -> tuple[Kernel, Samples]:
    if isinstance(kernel, type) or not callable(kernel):
        raise refuse("kernel", kernel, "a kernel object or a function")
    X = as_samples(X)
    if X.ndim == 0 or X.shape[0] == 0:
        raise ValueError("Found input with 0 samples, while a minimum of 1 is required.")
    return kernel._resolved(X) if isinstance(kernel, Kernel) else BlockFunction(kernel), X


def _noise(eigenvalues: np.ndarray) -> float:
    """How far rounding may have moved an eigenvalue."""
    return float(len(eigenvalues) * np.finfo(np.float64).eps * np.abs(eigenvalues).max())
