"""scikit-learn's spelling of kernels: a name, with `gamma`, `degree` and `coef0` beside it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from mercer.checks import ParameterError, check_number, refuse
from mercer.kernels import (
    AdditiveChiSquared,
    ChiSquared,
    Cosine,
    Gaussian,
    Kernel,
    Laplacian,
    Linear,
    Polynomial,
    Sigmoid,
    scikit_learn,
)
from mercer.kernels.user.given import BlockFunction, Precomputed
from mercer.machines.inputs import weighted_rows
from mercer.machines.median_distance import median_distance
from mercer.runtime.spans import spans
from mercer.samples import Samples

GAMMA_RULES = ("scale", "auto", "median")
_METRICS = {"laplacian": "cityblock", "chi2": "chi2"}


def _gaussian(gamma: float, degree: float, coef0: float) -> Kernel:
    return Gaussian((2 * gamma) ** -0.5 if gamma else np.inf)


def _polynomial(gamma: float, degree: float, coef0: float) -> Kernel:
    return Polynomial(degree, coef0, gamma)


_WITH_GAMMA: dict[str, Callable[[float, float, float], Kernel]] = {
    "rbf": _gaussian,
    "poly": _polynomial,
    "polynomial": _polynomial,
    "sigmoid": lambda gamma, degree, coef0: Sigmoid(gamma, coef0),
    "laplacian": lambda gamma, degree, coef0: Laplacian(1 / gamma if gamma else np.inf),
    "chi2": lambda gamma, degree, coef0: ChiSquared(gamma),
}
_WITHOUT_GAMMA: dict[str, Callable[[], Kernel]] = {
    "linear": Linear,
    "cosine": Cosine,
    "additive_chi2": AdditiveChiSquared,
    "precomputed": Precomputed,
}
KERNEL_NAMES = (*_WITH_GAMMA, *_WITHOUT_GAMMA)


def check_kernel_parameters(kernel: Any, gamma: Any, degree: Any, coef0: Any) -> None:
    if isinstance(kernel, type) or not (callable(kernel) or (isinstance(kernel, str) and kernel in KERNEL_NAMES)):
        raise refuse("kernel", kernel, f"a kernel object, a function, or one of {', '.join(map(repr, KERNEL_NAMES))}")
    if scikit_learn.is_compound(kernel):
        raise ParameterError("The kernel cannot be a CompoundKernel, which only lists several. Give one of them.")
    if isinstance(gamma, str):
        if gamma not in GAMMA_RULES:
            raise refuse("gamma", gamma, f"a number or one of {', '.join(map(repr, GAMMA_RULES))}")
    elif gamma is not None:
        check_number("gamma", gamma, least=0)
    check_number("degree", degree, least=0)
    check_number("coef0", coef0)


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def takes_gamma(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel in _WITH_GAMMA


def selects_columns(kernel: Any) -> bool:
    """Whether a kernel picks out columns, and so needs a table's names."""
    return isinstance(kernel, Kernel) and kernel._selects_columns


def takes_numbers(kernel: Any) -> bool:
    if scikit_learn.is_compound(kernel):
        return takes_numbers(kernel.kernels[0])
    if scikit_learn.is_theirs(kernel):
        return scikit_learn.is_convertible(kernel) or bool(kernel.requires_vector_input)
    return kernel._numeric if isinstance(kernel, Kernel) else isinstance(kernel, str)


def resolve_kernel(kernel: Any, gamma: Any, degree: float, coef0: float, X: Samples, weights: np.ndarray) -> Kernel:
    """A kernel object of the machine's own, with everything that depends on the training set settled."""
    if scikit_learn.is_theirs(kernel):
        kernel = scikit_learn.without_white(scikit_learn.converted(kernel))
    if isinstance(kernel, Kernel):
        return kernel._resolved(X if kernel._numeric else weighted_rows(X, weights))
    if callable(kernel):
        return BlockFunction(kernel)
    if kernel in _WITHOUT_GAMMA:
        return _WITHOUT_GAMMA[kernel]()
    return _WITH_GAMMA[kernel](resolve_gamma(kernel, gamma, X, weights), degree, coef0)


def resolve_gamma(kernel: str, gamma: Any, X: Samples, weights: np.ndarray) -> float:
    if gamma == "scale":
        variance = _variance(X, weights)
        if not np.isfinite(variance):
            raise ValueError("The input holds values so large that their squares overflow. Scale the features.")
        return 1 / (X.shape[1] * variance) if variance else 1.0
    if gamma == "median":  # the width becomes the median distance
        median = median_distance(X, weights, _METRICS.get(kernel, "euclidean"))
        return 1 / (median if kernel in _METRICS else 2 * median**2) if median else 1.0
    if gamma is None and kernel == "chi2":
        return 1.0
    return 1 / X.shape[1] if gamma in ("auto", None) else float(gamma)


def _variance(X: Samples, weights: np.ndarray) -> float:
    """The variance of all entries together, with each row counted by its weight."""
    weights = weights / weights.max()  # equal weights then give exactly what none do
    count = weights.sum() * X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(X):
            entry_weights = np.repeat(weights, np.diff(X.indptr))
            mean = entry_weights @ X.data / count
            zeros = weights @ (X.shape[1] - np.diff(X.indptr).astype(np.int64))
            return float((entry_weights @ (X.data - mean) ** 2 + zeros * mean**2) / count)
        slabs = spans(len(X), max((1 << 17) // X.shape[1], 1))
        origin = np.float64(X[weights.argmax(), 0])  # so that equal entries give exactly 0
        mean = origin + sum((weights[slab] @ np.subtract(X[slab], origin, order="C")).sum() for slab in slabs) / count
        return float(sum((weights[slab] @ np.subtract(X[slab], mean, order="C") ** 2).sum() for slab in slabs) / count)
