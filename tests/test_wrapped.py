"""The steps and wrappers of scikit-learn that people put around a machine are saved, and where ONNX can, exported."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_runs import assert_same, run
from scipy.stats import loguniform
from sklearn import decomposition, ensemble, impute, model_selection, multiclass, multioutput
from sklearn import feature_selection as selection
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction import text
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.pipeline import FeatureUnion, make_pipeline

import mercer
from mercer import SVC, SVR
from mercer.features import Landmarks, RandomFourierFeatures
from mercer.io import TableEncoder, to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(60, 4)), 1.5 * rng.normal(size=(25, 4))
VALUES = np.exp(np.sin(2 * X[:, 0]) + X[:, 1] / 2)
THREE = np.array(["low", "mid", "hoch"])[np.digitize(VALUES + rng.normal(0, 0.3, 60), [0.7, 1.5])]
TWO = np.where(THREE == "low", "low", "other")
PROCESS = mercer.GaussianProcessClassifier(optimizer=None)


def reopened(model, rows, path):
    """The model as it is loaded, which is checked to answer as it did."""
    mercer.save(model, path / "model")
    loaded = mercer.load(path / "model")
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(model, method):
            assert_array_equal(getattr(loaded, method)(rows), getattr(model, method)(rows))
    return loaded


def assert_refused(model, part):
    with pytest.raises(ValueError, match=f"{part}.* cannot be exported"):
        to_onnx(model)


def name(value):
    return " ".join(repr(value).split())[:70] if hasattr(value, "fit") else ""


STEPS = [
    make_pipeline(pre.RobustScaler(), pre.MinMaxScaler(clip=True), pre.MaxAbsScaler(), pre.Normalizer("l1")),
    pre.Binarizer(threshold=0.3),
    pre.PolynomialFeatures((2, 3)),
    pre.PowerTransformer(),
    make_pipeline(pre.FunctionTransformer(np.exp), pre.PowerTransformer("box-cox", standardize=False)),
    pre.QuantileTransformer(n_quantiles=20),
    make_pipeline(
        pre.FunctionTransformer(np.rint), pre.QuantileTransformer(n_quantiles=60, output_distribution="normal")
    ),
    decomposition.PCA(0.8, whiten=True),
    decomposition.TruncatedSVD(2),
    decomposition.FastICA(2, random_state=0),
    LinearDiscriminantAnalysis(),
    LinearDiscriminantAnalysis("eigen", shrinkage=0.1, n_components=1),
    selection.SelectKBest(k=2),
    selection.SelectPercentile(selection.f_classif, percentile=50),
    selection.VarianceThreshold(0.95),
    selection.RFE(SVC(kernel="linear")),
    selection.SelectFromModel(LogisticRegression()),
    FeatureUnion([("a", decomposition.PCA(1)), ("b", "passthrough"), ("c", "drop")], transformer_weights={"a": 2}),
    make_column_transformer((pre.StandardScaler(), slice(2)), remainder="passthrough"),
    make_pipeline(Landmarks(n_landmarks=9), mercer.KernelPCA(3), RandomFourierFeatures(n_components=9)),
]


@pytest.mark.parametrize("step", STEPS, ids=name)
def test_a_step_on_numbers(step, tmp_path):
    loaded = reopened(make_pipeline(clone(step), SVC()).fit(X, THREE), NEW, tmp_path)
    assert_same(loaded, NEW)


def test_components_that_are_a_slice_of_more(tmp_path):
    """NumPy multiplies by a slice in another order than by its copy, so the last digit may differ."""
    model = make_pipeline(decomposition.IncrementalPCA(2), SVR()).fit(X, VALUES)
    mercer.save(model, tmp_path / "model")
    assert_allclose(mercer.load(tmp_path / "model").predict(NEW), model.predict(NEW), rtol=1e-13)
    assert_same(model, NEW)


@pytest.mark.parametrize(
    "step",
    [
        impute.SimpleImputer(strategy="constant"),
        impute.SimpleImputer(strategy="constant", fill_value=-1.5, add_indicator=True),
        impute.SimpleImputer(strategy="median"),
        impute.MissingIndicator(),
        impute.KNNImputer(add_indicator=True),
    ],
    ids=name,
)
def test_a_step_on_gaps(step, tmp_path):
    rows, new = (np.where(each > 1, np.nan, each) for each in (X, NEW))
    rows[:, 2] = np.nan
    loaded = reopened(make_pipeline(clone(step), SVR()).fit(rows, VALUES), new, tmp_path)
    if isinstance(step, impute.KNNImputer):
        assert_refused(loaded, "The step KNNImputer")
    else:
        assert_same(loaded, new)


TABLE = pd.DataFrame({"x": X[:, 0], "unused": 1.0, "rooms": np.rint(abs(X[:, 1])), "size": rng.choice(["S", "L"], 60)})
TABLE["town"] = rng.choice(["Graz", "Linz", "Wien", "Enns", "Melk"], 60, p=[0.35, 0.3, 0.23, 0.06, 0.06])
TABLE.loc[::7, ["x", "town", "rooms"]] = np.nan
NEW_TABLE = TABLE[:30].assign(town=[*TABLE.town[:28], "Steyr", "Enns"], rooms=[*TABLE.rooms[:29], 9])
UNKNOWN = {"handle_unknown": "use_encoded_value", "unknown_value": -1, "encoded_missing_value": -2}
ENCODERS = [
    pre.OneHotEncoder(handle_unknown="ignore"),
    pre.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=6, drop="if_binary"),
    pre.OneHotEncoder(handle_unknown="ignore", max_categories=3, drop="first"),
    pre.OrdinalEncoder(**UNKNOWN),
    pre.OrdinalEncoder(max_categories=3, **UNKNOWN),
    pre.TargetEncoder(cv=2),
    make_pipeline(impute.SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore")),
    TableEncoder(),
]


@pytest.mark.parametrize("encoder", ENCODERS, ids=name)
def test_a_column_transformer_has_an_input_for_each_column_in_use(encoder, tmp_path):
    numbers = make_pipeline(impute.SimpleImputer(), pre.StandardScaler())
    columns = ColumnTransformer([("a", encoder, ["town", "rooms", "size"]), ("b", numbers, ["x"]), ("c", numbers, [])])
    loaded = reopened(make_pipeline(columns, SVC()).fit(TABLE, THREE), NEW_TABLE, tmp_path)
    assert [each.name for each in to_onnx(loaded).graph.input] == ["x", "rooms", "size", "town"]
    assert_same(loaded, NEW_TABLE)


def test_a_category_that_the_encoder_would_refuse_gives_nan():
    steps = make_pipeline(impute.SimpleImputer(strategy="constant"), pre.OneHotEncoder())
    model = make_pipeline(make_column_transformer((steps, make_column_selector(dtype_exclude="number"))), SVR())
    found = run(to_onnx(model.fit(TABLE, VALUES)), NEW_TABLE)[0]
    assert np.flatnonzero(np.isnan(found)).tolist() == [28]
    assert_same(model, NEW_TABLE[:28])


def scaled(machine):
    return make_pipeline(pre.StandardScaler(), machine)


CLASSIFIERS = [
    CalibratedClassifierCV(SVC(), cv=2),
    CalibratedClassifierCV(PROCESS, method="isotonic", cv=2, ensemble=False),
    multiclass.OneVsRestClassifier(SVC(probability=True)),
    multiclass.OneVsOneClassifier(scaled(SVC())),
]
if "temperature" in CalibratedClassifierCV.__doc__:
    CLASSIFIERS.append(CalibratedClassifierCV(SVC(), method="temperature", cv=2, ensemble=False))
OF_THREE_CLASSES = [
    multiclass.OneVsRestClassifier(SVC()),
    multiclass.OneVsRestClassifier(PROCESS),
    ensemble.BaggingClassifier(SVC(), 3, max_features=0.75, random_state=0),
    ensemble.VotingClassifier([("a", SVC(probability=True)), ("b", PROCESS)], voting="soft", weights=[1, 3]),
    ensemble.VotingClassifier([("a", SVC()), ("b", "drop"), ("c", SVC(kernel="linear"))], weights=[1, 1, 2]),
    model_selection.GridSearchCV(scaled(SVC()), {"svc__C": [1, 9]}, cv=2),
]
OF_TWO_CLASSES = [
    model_selection.FixedThresholdClassifier(SVC(probability=True), threshold=0.2, pos_label="low"),
    model_selection.FixedThresholdClassifier(SVC(), threshold=-0.3, pos_label="low"),
    model_selection.TunedThresholdClassifierCV(SVC(), cv=2, thresholds=5),
]
REGRESSORS = [
    TransformedTargetRegressor(SVR(), func=np.log, inverse_func=np.exp),
    TransformedTargetRegressor(SVR(), transformer=pre.StandardScaler()),
    TransformedTargetRegressor(SVR(), transformer=pre.PowerTransformer()),
    TransformedTargetRegressor(SVR(), transformer=pre.QuantileTransformer(n_quantiles=9, output_distribution="normal")),
    ensemble.BaggingRegressor(SVR(), 2, random_state=0),
    ensemble.VotingRegressor([("a", SVR()), ("b", scaled(mercer.KernelRidge()))]),
    model_selection.RandomizedSearchCV(SVR(), {"C": loguniform(1, 9)}, n_iter=2, cv=2, scoring=["r2"], refit="r2"),
]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        *((model, THREE) for model in CLASSIFIERS + OF_THREE_CLASSES),
        *((model, TWO) for model in CLASSIFIERS + OF_TWO_CLASSES),
        *((model, VALUES) for model in REGRESSORS),
        (multioutput.MultiOutputRegressor(SVR()), X[:, :2]),
    ],
    ids=name,
)
def test_a_wrapper(model, y, tmp_path):
    loaded = reopened(clone(model).fit(X, y), NEW, tmp_path)
    assert_same(loaded, NEW)


@pytest.mark.parametrize("model", [*CLASSIFIERS[:2], *OF_THREE_CLASSES[::2]], ids=name)
def test_nan_is_no_class_of_a_wrapper(model):
    labels, scores = run(to_onnx(clone(model).fit(X, THREE)), [[np.nan, np.nan, 0, 0]])
    assert labels.tolist() == [""] and np.isnan(scores).all()


def test_the_calibration_of_a_machine_that_was_fitted_before(tmp_path):
    model = CalibratedClassifierCV(FrozenEstimator(scaled(SVC()).fit(X[:30], TWO[:30]))).fit(X[30:], TWO[30:])
    assert_same(reopened(model, NEW, tmp_path), NEW)


@pytest.mark.parametrize(
    ("model", "y", "part"),
    [
        (multiclass.OneVsRestClassifier(SVC()), X > [0, 0, 0, 9], "several labels"),
        (multioutput.MultiOutputClassifier(SVC()), X > 0, "MultiOutputClassifier"),
        (multioutput.ClassifierChain(SVC()), X > 0, "ClassifierChain"),
        (multioutput.RegressorChain(SVR()), X[:, :2], "RegressorChain"),
        (ensemble.StackingClassifier([("a", SVC())], cv=2), THREE, "StackingClassifier"),
        (ensemble.StackingRegressor([("a", SVR())], cv=2), VALUES, "StackingRegressor"),
        (ensemble.AdaBoostClassifier(SVC(C=99), n_estimators=2), TWO, "AdaBoostClassifier"),
        (make_pipeline(selection.SelectFromModel(Lasso(0.1)), Landmarks(n_landmarks=9), Ridge()), VALUES, "Ridge"),
    ],
    ids=name,
)
def test_a_wrapper_that_is_only_saved(model, y, part, tmp_path):
    assert_refused(reopened(clone(model).fit(X, y), NEW, tmp_path), part)


@pytest.mark.parametrize(
    "step",
    [
        text.TfidfVectorizer(ngram_range=(1, 2), min_df=2, stop_words="english"),
        text.TfidfVectorizer(use_idf=False, analyzer="char"),
        make_pipeline(text.CountVectorizer(), text.TfidfTransformer(), selection.SelectKBest(selection.chi2, k=3)),
        text.HashingVectorizer(n_features=16),
    ],
    ids=name,
)
def test_a_vectorizer_is_saved(step, tmp_path):
    texts = (TABLE.town.fillna("the end") + " is " + THREE).tolist()
    loaded = reopened(make_pipeline(clone(step), SVC()).fit(texts, THREE), [*texts, "unseen"], tmp_path)
    assert_refused(loaded, r"The step \w+Vectorizer")


def test_a_search_that_is_loaded_scores_as_it_did(tmp_path):
    model = model_selection.GridSearchCV(SVC(), {"C": [1, 9]}, cv=2, scoring="f1_macro").fit(X, THREE)
    assert reopened(model, NEW, tmp_path).score(X, THREE) == model.score(X, THREE)


def test_a_scorer_of_ones_own_is_code(tmp_path):
    model = model_selection.GridSearchCV(SVC(), {"C": [1]}, cv=2, scoring=make_scorer(f1_score, average="macro"))
    with pytest.raises(TypeError, match=r"GridSearchCV\.scoring"):
        mercer.save(model.fit(X, THREE), tmp_path / "model")
