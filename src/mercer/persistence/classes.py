"""The classes that a model file may name, and the fields that each stores. No other class is ever built."""

from __future__ import annotations

import inspect
from importlib import import_module
from itertools import pairwise
from typing import Any

from sklearn.pipeline import Pipeline

from mercer.gram.partitions import is_lazy
from mercer.kernels import Kernel
from mercer.machines.svm.classifier import Classifier
from mercer.persistence.archive import Refusal
from mercer.search.scoring import SINGLE, Scoring

# Files hold the names alone, so a class may move. One that is renamed must keep its old name here.
_MODULES = {
    "mercer.kernels": "AdditiveChiSquared BSpline BagOfWords ChiSquared Constant Cosine Exponential Gaussian "
    "Laplacian Linear Matern Mismatch Periodic Polynomial RationalQuadratic Sigmoid Spectrum WeightedDegree",
    "mercer.kernels.algebra.columns": "OnColumns",
    "mercer.kernels.algebra.composites": "Product Sum",
    "mercer.kernels.vector.dot": "CentredLinear",
    "mercer.kernels.given": "Precomputed",
    "mercer.kernels.algebra.normalized": "Normalized",
    "mercer.kernels.algebra.wrappers": "Named Power Scaled",
    "mercer.features.fourier": "RandomFourierFeatures",
    "mercer.features.landmarks": "Landmarks",
    "mercer": "SVC NuSVC SVR NuSVR OneClassSVM KernelRidge KernelPCA KernelKMeans GaussianProcessRegressor "
    "KernelSearchCV",
    "mercer.tables.encoding.encoder": "TableEncoder",
    "mercer.workflow.table_model": "TableModel",
    "mercer.libsvm.machines": "LibsvmSVC LibsvmNuSVC LibsvmSVR LibsvmNuSVR LibsvmOneClassSVM",
    "sklearn.pipeline": "Pipeline",
    "sklearn.preprocessing": "MaxAbsScaler MinMaxScaler Normalizer RobustScaler StandardScaler",
    "sklearn.model_selection": "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut PredefinedSplit "
    "RepeatedKFold RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit "
    "TimeSeriesSplit",
}
HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

# scikit-learn's own notes on our estimators; and scorers, which are made again from `scoring`.
_NOT_STORED = ("_sklearn", "_metadata_request", "scorer_")


def _class(name: str) -> Any:
    return getattr(import_module(HOMES[name]), name)


def _parameters(kind: type) -> list[str]:
    return list(inspect.signature(kind).parameters)


def _is_ours(name: str) -> bool:
    return HOMES[name].startswith("mercer")


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def describe(value: Any, where: str) -> tuple[str, dict[str, Any]]:
    """An object's name in the file, and its fields. `where` is its place in the model."""
    name = type(value).__name__
    if name not in HOMES or type(value) is not _class(name):
        raise TypeError(f"Cannot save {where}: {_why_not(value)}")
    if isinstance(value, Kernel):
        return name, value._arguments()
    if isinstance(value, Pipeline):
        return name, {"steps": list(value.steps), "verbose": value.verbose}
    if _is_ours(name):
        # A Dask array, such as the labels_ of a streamed fit, is a recipe that refers to the training data.
        stored = (key for key, item in vars(value).items() if not key.startswith(_NOT_STORED) and not is_lazy(item))
        return name, {key: vars(value)[key] for key in stored if not _is_behaviour(type(value), key)}
    public = getattr(value, "cvargs", {}) | vars(value)  # repeated splitters keep n_splits in the former
    wanted = _parameters(type(value))
    return name, {key: item for key, item in public.items() if key in wanted or _is_fitted_attribute(key)}


def _is_behaviour(kind: type, name: str) -> bool:
    """Whether the name is that of a method or a property, cached ones included."""
    return name.startswith("__") or hasattr(inspect.getattr_static(kind, name, None), "__get__")


def _why_not(value: Any) -> str:
    name, home = type(value).__name__, type(value).__module__
    if isinstance(value, Kernel) and not home.startswith("mercer."):
        what = f"{name} is a kernel class of your own"
    elif isinstance(value, Kernel) or inspect.isroutine(value):
        what = "it holds a function of your own"
    elif home.startswith("sklearn.svm"):
        return f"it is scikit-learn's {name}. Convert it with mercer.io.from_sklearn."
    else:
        what = f"{name} (from {home}) is not among the classes that a model file can name"
    return f"{what}, and a model file holds no code. Use a built-in one, or pickle the model if you trust its readers."


def build(name: str, fields: dict[str, Any]) -> Any:
    if name not in HOMES:
        raise Refusal(f"the model holds a {name[:40]!r}, which this release of Mercer does not know")
    kind = _class(name)
    if issubclass(kind, Kernel):
        kernel = kind(**fields)
        kernel._check()
        return kernel
    if kind is Pipeline:
        return _pipeline(**fields)
    if _is_ours(name):
        made = object.__new__(kind)
        if missing := [key for key in _parameters(kind) if key not in fields]:
            raise ValueError(f"{name} lacks {missing[0]}")
    else:
        made = kind(**{key: fields[key] for key in _parameters(kind) if key in fields})
        fields = {key: item for key, item in fields.items() if _is_fitted_attribute(key)}
    if clashes := [key for key in fields if _is_behaviour(kind, key)]:
        raise ValueError(f"{name} cannot have a field {clashes[0]!r}")
    vars(made).update(fields)
    _complete(made)
    return made


def _pipeline(steps: list[Any], verbose: bool) -> Pipeline:
    for (_, step), (_, following) in pairwise(step for step in steps if step[1] not in ("passthrough", None)):
        if hasattr(following, "feature_names_in_") and hasattr(step, "set_output"):  # it was fitted on a data frame
            step.set_output(transform="pandas")
    return Pipeline(steps, verbose=verbose)


def _complete(made: Any) -> None:
    """Restore what is not stored, and check the sizes on which compiled loops rely."""
    if hasattr(made, "cv_results_"):
        scoring = Scoring(made.estimator, made.scoring)
        made.scorer_ = scoring.scorers if scoring.several else scoring.scorers[SINGLE]
    if isinstance(made, Classifier) and made.__sklearn_is_fitted__():
        k = len(made.classes_)
        per_pair = [made._expansion.offsets, *(vars(made)[key] for key in ("probA_", "probB_") if key in vars(made))]
        if k < 2 or any(values.shape != (k * (k - 1) // 2,) for values in per_pair):
            raise ValueError("the classes do not match the decision functions")
