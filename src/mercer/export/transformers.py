"""scikit-learn's transformers from numbers to numbers, and their inverses, from their fitted attributes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special
from sklearn import decomposition, preprocessing
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from mercer.export.graph import UnexportableError
from mercer.export.symbols import FUNCTIONS, Value, horner

_LEAST_SHARE = 1e-7  # at which a QuantileTransformer cuts off the normal distribution
_NEAR_ZERO = 1e-19  # a power that gives a logarithm, to within rounding


def _centre_and_scale(step: Any) -> tuple[Any, Any]:
    if isinstance(step, preprocessing.StandardScaler):
        return step.mean_ if step.with_mean else 0, step.scale_ if step.with_std else 1
    return step.center_ if step.with_centering else 0, step.scale_ if step.with_scaling else 1


def _standardised(step: Any, X: Value) -> Value:
    centre, scale = _centre_and_scale(step)
    return (X - centre) / scale


def _unstandardised(step: Any, X: Value) -> Value:
    centre, scale = _centre_and_scale(step)
    return X * scale + centre


def _within_range(step: Any, X: Value) -> Value:
    X = X * step.scale_ + step.min_
    return np.clip(X, *step.feature_range) if step.clip else X


def _within_one(step: Any, X: Value) -> Value:
    return np.clip(X / step.scale_, -1, 1) if getattr(step, "clip", False) else X / step.scale_


def _normalised(step: Any, X: Value) -> Value:
    norms = {"l1": abs(X).sum(), "l2": np.sqrt(X.sum_of_squares()), "max": abs(X).max()}[step.norm]
    return X / np.where(norms > 0, norms, 1)


def _components(step: Any, X: Value) -> Value:
    X = (X - step.mean_) @ step.components_.T
    return X / np.maximum(np.sqrt(step.explained_variance_), np.finfo(np.float64).eps) if step.whiten else X


def _discriminants(step: Any, X: Value) -> Value:
    centre = step.xbar_ if step.solver == "svd" else 0
    return (X - centre) @ step.scalings_[:, : len(step.get_feature_names_out())]


def _monomials(step: Any, X: Value) -> Value:
    """Each is a product of as many columns as the highest degree, where a column of ones fills up."""
    width, degree = X.shape[1], max(int(step.powers_.sum(axis=1).max()), 1)
    powers = np.column_stack([step.powers_, degree - step.powers_.sum(axis=1)])
    factors = np.array([np.repeat(np.arange(width + 1), own) for own in powers])
    with_ones: Value = np.hstack([X, X.repeated([1.0])])
    product: Value = 1
    for places in factors.T:
        product = product * with_ones.take(places)
    return product


def applied(function: Any, options: Any, X: Value) -> Value:
    """What a FunctionTransformer makes of X."""
    if function is None:
        return X
    if not isinstance(function, np.ufunc) or function not in FUNCTIONS or options:
        raise UnexportableError(f"The function {getattr(function, '__name__', type(function).__name__)}")
    return function(X)


def _box_cox(logarithms: Value, powers: np.ndarray) -> Value:
    powers = np.where(powers == 0, _NEAR_ZERO, powers)
    return np.expm1(logarithms * powers) / powers


def _box_cox_logarithms(X: Value, powers: np.ndarray) -> Value:
    powers = np.where(powers == 0, _NEAR_ZERO, powers)
    return np.log1p(X * powers) / powers


def _power_transformed(step: Any, X: Value) -> Value:
    if step.method == "box-cox":
        X = _box_cox(np.log(X), step.lambdas_)
    else:
        logarithms = np.log1p(abs(X))
        X = np.where(X >= 0, _box_cox(logarithms, step.lambdas_), -_box_cox(logarithms, 2 - step.lambdas_))
    return _standardised(step._scaler, X) if step.standardize else X


def _power_untransformed(step: Any, X: Value) -> Value:
    X = _unstandardised(step._scaler, X) if step.standardize else X
    logarithms = _box_cox_logarithms(X, step.lambdas_)
    if step.method == "box-cox":
        return np.exp(logarithms)
    return np.where(X >= 0, np.expm1(logarithms), -np.expm1(_box_cox_logarithms(-X, 2 - step.lambdas_)))


def _ranked(step: Any, X: Value) -> Value:
    """Ranks are taken from both sides, so that a value that repeats gets the middle of its own."""
    is_normal, shares = step.output_distribution == "normal", step.references_
    columns = [
        np.interp(X[:, place], knots, shares) - np.interp(-X[:, place], -knots[::-1], -shares[::-1])
        for place, knots in enumerate(step.quantiles_.T)
    ]
    margin = _LEAST_SHARE if is_normal else 0
    ranks = np.where(X + margin >= step.quantiles_[-1], 1, np.column_stack(columns) / 2)
    ranks = np.where(X - margin <= step.quantiles_[0], 0, ranks)
    return _normal_quantiles(ranks) if is_normal else ranks


def _unranked(step: Any, X: Value) -> Value:
    if step.output_distribution == "normal":
        X = special.ndtr(X)
    return np.column_stack(
        [np.interp(X[:, place], step.references_, own) for place, own in enumerate(step.quantiles_.T)]
    )


def _normal_quantiles(shares: Value) -> Value:
    """In either tail they are smooth in the logarithm of the share's logarithm."""
    ends = np.log(-np.log([0.5, _LEAST_SHARE]))
    fitted = Chebyshev.interpolate(lambda t: special.ndtri(np.exp(-np.exp(t))), 14, ends).convert(kind=Polynomial)
    tails = np.maximum(np.minimum(shares, 1 - shares), _LEAST_SHARE)
    return np.sign(0.5 - shares) * horner(fitted.coef, np.log(-np.log(tails)))


Transformer = Callable[[Any, Value], Value]

FORWARD: dict[type, Transformer] = {
    preprocessing.StandardScaler: _standardised,
    preprocessing.RobustScaler: _standardised,
    preprocessing.MinMaxScaler: _within_range,
    preprocessing.MaxAbsScaler: _within_one,
    preprocessing.Normalizer: _normalised,
    preprocessing.Binarizer: lambda step, X: np.where(np.isnan(X), X, step.threshold < X),
    preprocessing.PolynomialFeatures: _monomials,
    preprocessing.PowerTransformer: _power_transformed,
    preprocessing.QuantileTransformer: _ranked,
    preprocessing.FunctionTransformer: lambda step, X: applied(step.func, step.kw_args, X),
    decomposition.PCA: _components,
    decomposition.IncrementalPCA: _components,
    decomposition.TruncatedSVD: lambda step, X: X @ step.components_.T,
    decomposition.FastICA: lambda step, X: (X - getattr(step, "mean_", 0)) @ step.components_.T,
    LinearDiscriminantAnalysis: _discriminants,
}
INVERSE: dict[type, Transformer] = {
    preprocessing.StandardScaler: _unstandardised,
    preprocessing.RobustScaler: _unstandardised,
    preprocessing.MinMaxScaler: lambda step, X: (X - step.min_) / step.scale_,
    preprocessing.MaxAbsScaler: lambda step, X: X * step.scale_,
    preprocessing.PowerTransformer: _power_untransformed,
    preprocessing.QuantileTransformer: _unranked,
    preprocessing.FunctionTransformer: lambda step, X: applied(step.inverse_func, step.inv_kw_args, X),
}
"""For a target's transformer."""
