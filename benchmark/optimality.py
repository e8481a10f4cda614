"""How far a fitted SVM is from optimal, from its coefficients alone, in float64 and with none of Mercer's code.

At the optimum one intercept suits every row. Each row bounds the intercept from below, from above or both, and the
KKT violation is the highest lower bound less the lowest upper bound: the measure that LIBSVM compares with `tol`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics.pairwise import pairwise_kernels

from benchmark.data import dense_if_narrow

KernelFunction = Callable[[Any, Any], np.ndarray]

_VALUES_PER_CHUNK = 4_000_000
# Coefficients that were held in float32 meet their bound and their sum no better than this.
_BOUND_ROUNDING = 1e-6
_SUM_ROUNDING = 1e-4


def kkt_violation(model: Any, X: Any, y: np.ndarray, kernel: KernelFunction | None = None) -> float:
    """For an unweighted SVC, SVR or OneClassSVM; infinite if the coefficients break their constraints.

    Without `kernel`, the model must have a named kernel and, if that uses one, a number for `gamma`.
    """
    X = dense_if_narrow(X).astype(np.float64, copy=False)
    packed = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
    coefficients = np.zeros((X.shape[0], len(packed)))
    coefficients[model.support_] = packed.T
    expand = partial(_expansion, kernel or _named_kernel(model), X[model.support_])
    if is_classifier(model):
        return _between_classes(model, X, np.searchsorted(model.classes_, y), np.abs(coefficients), expand)

    coefficients = coefficients[:, 0]
    fitted = expand(X, coefficients[model.support_])
    if is_regressor(model):
        residuals, lowest, highest, total, tube = y - fitted, -model.C, model.C, 0.0, model.epsilon
    else:
        residuals, lowest, highest, total, tube = -fitted, 0.0, 1.0, model.nu * len(fitted), 0.0
    rounding = _BOUND_ROUNDING * highest
    in_box = lowest - rounding <= coefficients.min() and coefficients.max() <= highest + rounding
    if not in_box or abs(coefficients.sum() - total) > _SUM_ROUNDING * np.abs(coefficients).sum():
        return np.inf
    can_rise = coefficients < highest - rounding
    can_fall = coefficients > lowest * (1 - _BOUND_ROUNDING)
    floors = np.where(coefficients < 0, residuals + tube, residuals - tube)[can_rise]
    ceilings = np.where(coefficients > 0, residuals - tube, residuals + tube)[can_fall]
    return float(np.maximum(floors.max(initial=-np.inf) - ceilings.min(initial=np.inf), 0))


def _between_classes(model: Any, X: Any, labels: np.ndarray, packed: np.ndarray, expand: KernelFunction) -> float:
    """The worst pair. Each kernel value is computed once, and serves all pairs of its row."""
    classes, support = len(model.classes_), model.support_
    multipliers = np.zeros((len(labels), classes))  # of each row against each class, and 0 against its own
    multipliers[labels[:, None] != np.arange(classes)] = packed.ravel()

    # Entry (i, j) is what the rows of class i say about the pair's intercept, when i is the positive class.
    floors, ceilings, sums = np.empty((3, classes, classes))
    for label in range(classes):
        weights = multipliers[support] * (labels[support] == label)[:, None]
        weights[np.arange(len(support)), labels[support]] = -multipliers[support, label]
        shortfalls = 1 - expand(X[labels == label], weights)
        own = multipliers[labels == label]
        floors[label] = shortfalls.max(axis=0, where=own < model.C * (1 - _BOUND_ROUNDING), initial=-np.inf)
        ceilings[label] = shortfalls.min(axis=0, where=own > 0, initial=np.inf)
        sums[label] = own.sum(axis=0)
    if multipliers.max() > model.C * (1 + _BOUND_ROUNDING) or not np.allclose(sums, sums.T, _SUM_ROUNDING, 0):
        return np.inf
    violations = np.maximum(floors, -ceilings.T) - np.minimum(ceilings, -floors.T)
    return float(violations[np.triu_indices(classes, 1)].max(initial=0))


def _named_kernel(model: Any) -> KernelFunction:
    shape = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
    return partial(pairwise_kernels, metric=model.kernel, filter_params=True, **shape)


def _expansion(kernel: KernelFunction, support_vectors: Any, X: Any, weights: np.ndarray) -> np.ndarray:
    step = max(1, _VALUES_PER_CHUNK // len(weights))
    return np.concatenate([kernel(X[at : at + step], support_vectors) @ weights for at in range(0, X.shape[0], step)])
