"""The classes that a model file may name. It holds bare names, so a class may move; no other is ever built."""

from __future__ import annotations

import inspect
from importlib import import_module
from typing import Any

from mercer import kernels
from mercer.kernels import Kernel, scikit_learn

# An estimator is found if one of these defines or exports it, and it declares its fields. They are imported in turn,
# so that loading a machine does not wait for pandas.
_PLACES = (
    "mercer",
    "mercer.features",
    "mercer.libsvm.machines",
    "mercer.tables.encoding.encoder",
    "mercer.tables.encoding.schema",
    "mercer.likelihoods.values",
    "mercer.likelihoods.classes",
    "mercer.intervals",
    "mercer.learned.deviation",
    "mercer.learned.additive.curves",
    "mercer.learned.series.paths",
    "mercer.learned.series.timeline",
    "mercer.learned.series.state_space",
    "mercer.inference.table_model",
)
_BORROWED = {
    "sklearn.pipeline": "FeatureUnion Pipeline",
    "sklearn.compose": "ColumnTransformer TransformedTargetRegressor make_column_selector",
    "sklearn.preprocessing": "Binarizer FunctionTransformer LabelBinarizer LabelEncoder MaxAbsScaler MinMaxScaler "
    "Normalizer OneHotEncoder OrdinalEncoder PolynomialFeatures PowerTransformer QuantileTransformer RobustScaler "
    "StandardScaler TargetEncoder",
    "sklearn.impute": "KNNImputer MissingIndicator SimpleImputer",
    "sklearn.decomposition": "FastICA IncrementalPCA PCA TruncatedSVD",
    "sklearn.discriminant_analysis": "LinearDiscriminantAnalysis",
    "sklearn.feature_selection": "RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest SelectPercentile "
    "SequentialFeatureSelector VarianceThreshold",
    "sklearn.feature_extraction.text": "CountVectorizer HashingVectorizer TfidfTransformer TfidfVectorizer",
    "sklearn.calibration": "CalibratedClassifierCV CalibratedFold SigmoidCalibration TemperatureCalibration",
    "sklearn.isotonic": "IsotonicRegression",
    "sklearn.frozen": "FrozenEstimator",
    "sklearn.multiclass": "ConstantPredictor OneVsOneClassifier OneVsRestClassifier",
    "sklearn.multioutput": "ClassifierChain MultiOutputClassifier MultiOutputRegressor RegressorChain",
    "sklearn.ensemble": "AdaBoostClassifier AdaBoostRegressor BaggingClassifier BaggingRegressor StackingClassifier "
    "StackingRegressor VotingClassifier VotingRegressor",
    # These come after a feature map, choose features, or stack machines.
    "sklearn.linear_model": "Lasso LinearRegression LogisticRegression Ridge RidgeCV",
    "sklearn.model_selection": "FixedThresholdClassifier GridSearchCV RandomizedSearchCV TunedThresholdClassifierCV "
    "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut PredefinedSplit RepeatedKFold "
    "RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit",
    # Several of these have the names of Mercer's own kernels.
    scikit_learn.MODULE: "gp.CompoundKernel gp.ConstantKernel gp.DotProduct gp.Exponentiation gp.ExpSineSquared "
    "gp.Matern gp.Product gp.RationalQuadratic gp.RBF gp.Sum gp.WhiteKernel",
}
BORROWED = {name: module for module, names in _BORROWED.items() for name in names.split()}
_UNPUBLISHED = {
    "CalibratedFold": "_CalibratedClassifier",
    "SigmoidCalibration": "_SigmoidCalibration",
    "TemperatureCalibration": "_TemperatureScaling",
    "ConstantPredictor": "_ConstantPredictor",
}
"""Classes that scikit-learn's public attributes hold, but that it keeps private. A file has its own names for them."""


def name_of(kind: type) -> str:
    name = next((own for own, theirs in _UNPUBLISHED.items() if theirs == kind.__name__), kind.__name__)
    return "gp." * (kind.__module__ == scikit_learn.MODULE) + name


def find_class(name: str) -> Any:
    """The class of that name, or None if a file cannot name it."""
    if name in BORROWED:
        return getattr(import_module(BORROWED[name]), _UNPUBLISHED.get(name, name.removeprefix("gp.")), None)
    if kernel := Kernel._built_in.get(name):
        return None if _is_base(kernel) or "function" in parameters(kernel) else kernel
    for module in map(import_module, _PLACES):
        if name in getattr(module, "__all__", ()):
            kind = getattr(module, name)
        elif getattr(kind := vars(module).get(name), "__module__", None) != module.__name__:
            continue
        return kind if hasattr(kind, "_saved") and not name.startswith("_") else None
    return None


def _is_base(kernel: type[Kernel]) -> bool:
    inherited = any(kernel in other.__bases__ for other in Kernel._built_in.values())
    return inspect.isabstract(kernel) or (inherited and kernel.__name__ not in kernels.__all__)


def parameters(kind: type) -> list[str]:
    return list(inspect.signature(kind).parameters)


def why_not(value: Any) -> str:
    """Why a file cannot hold this object, and what to do instead."""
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
