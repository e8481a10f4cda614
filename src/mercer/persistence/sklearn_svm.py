"""Converting scikit-learn's fitted SVMs, by their public attributes alone."""

from __future__ import annotations

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import least_squares
from sklearn import svm
from sklearn.metrics.pairwise import euclidean_distances, linear_kernel
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from mercer.libsvm.model import MACHINES
from mercer.machines.named_kernels import takes_gamma
from mercer.machines.svm.parts import SvmParts
from mercer.samples import as_numbers

_COPIED = ("support_", "shape_fit_", "class_weight_", "feature_names_in_", "fit_status_", "n_iter_")
_PROBES = 16


def from_sklearn(model: Any) -> Any:
    """The Mercer SVM with the support vectors and coefficients of a fitted one from ``sklearn.svm``.

    Parameters
    ----------
    model : SVC, NuSVC, SVR, NuSVR, OneClassSVM or Pipeline
        Fitted, with a kernel given by name. A pipeline is copied, with its last step converted.

    Returns
    -------
    estimator
        It gives the same answers, to within `tol` on large batches, and can be saved with `mercer.save`.

    Examples
    --------
    >>> from sklearn import svm
    >>> from mercer.io import from_sklearn
    >>> theirs = svm.SVC().fit([[0], [1]], ["no", "yes"])
    >>> from_sklearn(theirs).predict([[0.9]]).tolist()
    ['yes']
    """
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return Pipeline([*copy.deepcopy(model.steps[:-1]), (name, from_sklearn(last))], verbose=model.verbose)
    kind = next((kind for kind in MACHINES.values() if isinstance(model, getattr(svm, kind.__name__))), None)
    if kind is None:
        raise TypeError(f"Expected scikit-learn's SVC, NuSVC, SVR, NuSVR or OneClassSVM, got {type(model).__name__}.")
    check_is_fitted(model)
    if callable(model.kernel):
        raise ValueError(
            "scikit-learn does not publish the support vectors of a model with a callable kernel. "
            f"Fit mercer.{kind.__name__} with the same function instead."
        )
    model = copy.deepcopy(model)  # its arrays become ours, and `_scale_gamma` changes a parameter
    accepted = kind().get_params().keys() - {"cache_size"}
    converted = kind(**{name: value for name, value in model.get_params().items() if name in accepted})
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # probA_ and probB_ are deprecated there
        parts = SvmParts.of(model)
    if model.kernel != "precomputed":
        parts = replace(parts, vectors=as_numbers(parts.vectors))
    if takes_gamma(model.kernel) and isinstance(model.gamma, str):
        converted.gamma = _scale_gamma(model, parts) if model.gamma == "scale" else 1 / model.shape_fit_[1]
    parts.install(converted, model.shape_fit_[1], model.tol)
    vars(converted).update({name: getattr(model, name) for name in _COPIED if hasattr(model, name)})
    if not isinstance(model.dual_coef_, np.ndarray):
        converted.dual_coef_ = model.dual_coef_
    return converted


def _scale_gamma(model: Any, parts: SvmParts) -> float:
    """What gamma="scale" came to. It has no public name, so find the value that gives the model's own answers."""
    vectors, rng = parts.vectors, np.random.default_rng(0)
    if not vectors.shape[0]:
        return 1.0
    # Points at all distances from a support vector, so that some depend on gamma however large it is.
    starts, ends = (vectors[rng.integers(vectors.shape[0], size=_PROBES)] for _ in range(2))
    probes = starts + sparse.diags_array(np.geomspace(0.5, 1e-3, _PROBES)) @ (1.1 * ends - starts)
    if model.kernel == "rbf":
        centre = 0 if sparse.issparse(vectors) else vectors.mean(axis=0)
        inner = euclidean_distances(vectors - centre, probes - centre, squared=True)
    else:
        probes = sparse.diags_array(np.geomspace(1, 1e-8, _PROBES)) @ probes  # far from the origin, tanh is flat
        inner = linear_kernel(vectors, probes)
    if parts.classes is not None:
        model.set_params(decision_function_shape="ovo")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the probes have no feature names
        answers = getattr(model, "decision_function", model.predict)(probes).reshape(_PROBES, -1).T
    wanted = (-answers if len(getattr(model, "classes_", ())) == 2 else answers) - parts.intercepts[:, None]
    functions, typical = parts.functions(), float(np.median(np.abs(inner))) or 1.0
    size = np.abs(wanted).max() or 1.0

    def errors(log_gamma: Any) -> np.ndarray:
        scaled = np.exp(log_gamma) / typical * inner
        if model.kernel == "rbf":
            values = np.exp(-scaled)
        else:
            values = (
                np.tanh(scaled + model.coef0) if model.kernel == "sigmoid" else (scaled + model.coef0) ** model.degree
            )
        return np.nan_to_num((functions @ values - wanted) / size, nan=1e9).clip(-1e9, 1e9).ravel()

    with np.errstate(all="ignore"):
        grid = np.arange(-30, 15, 0.25)
        for start in grid[np.argsort([np.abs(errors(point)).sum() for point in grid])[:8]]:
            found = least_squares(errors, [start + 0.01], method="lm", xtol=1e-15, ftol=1e-15, gtol=1e-15)
            if np.abs(found.fun).max() * size <= 1e-9 * max(size, np.abs(functions).sum()):
                return float(np.exp(found.x[0]) / typical)
    raise ValueError("Cannot tell what gamma='scale' came to in this model. Fit it with a number for gamma.")
