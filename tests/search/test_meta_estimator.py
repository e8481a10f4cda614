"""Around other people's estimators and data, the search behaves as GridSearchCV does."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning, UnsetMetadataPassedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from mercer import SVC, SVR, KernelPCA, KernelSearchCV, NuSVC
from mercer.kernels import Gaussian, Spectrum

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*(is nearly constant|has memorised)")

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2))
y, RARE = np.sin(X[:, 0]) + X[:, 1], X[:, 0] > 0.7
WEIGHTS, GROUPS = rng.uniform(0.1, 3, 60), np.arange(60) % 4
WORDS = pd.Series(np.where(RARE, "Rare BIRD", "common bird"), index=rng.permutation(60))
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "word": WORDS.to_numpy()})
TIGHT = {"tol": 1e-9}


def both(estimator, grid, X, y, fit=None, **options):
    options = {"cv": 3, "error_score": "raise"} | options
    ours, theirs = (kind(estimator, grid, **options).fit(X, y, **fit or {}) for kind in (KernelSearchCV, GridSearchCV))
    for name in (name for name in theirs.cv_results_ if name.startswith("split")):
        assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=1e-6)
    return ours, theirs


@pytest.mark.parametrize("machine", [SVC(**TIGHT), NuSVC(**TIGHT)], ids=repr)
@pytest.mark.parametrize("place", [0, 1])
def test_a_pipeline_that_resamples(machine, place):
    samplers, pipelines = (pytest.importorskip(f"imblearn.{name}") for name in ("over_sampling", "pipeline"))
    steps = [StandardScaler(), machine]
    steps.insert(place, samplers.RandomOverSampler(random_state=0))
    pipeline = pipelines.make_pipeline(*steps)
    found = KernelSearchCV(pipeline, cv=3, error_score="raise").fit(X, RARE)
    ours, _ = both(pipeline, {name: [value] for name, value in found.best_params_.items()}, X, RARE)
    assert ours.best_score_ == found.best_score_ > 0.9


def test_inverse_transform():
    pca = KernelPCA(kernel="rbf", fit_inverse_transform=True)

    def closeness(model, X, y=None):
        return -np.mean((model.inverse_transform(model.transform(X)) - X) ** 2)

    ours, theirs = both(pca, {"n_components": [1, 4]}, X, None, scoring=closeness)
    assert_allclose(ours.inverse_transform(ours.transform(X)), theirs.inverse_transform(theirs.transform(X)))
    assert not hasattr(KernelSearchCV(SVC()), "inverse_transform")


def test_a_series_stays_a_series_and_a_list_a_list():
    lowered = make_pipeline(FunctionTransformer(lambda words: words.str.lower()), CountVectorizer(), SVC())
    both(lowered, {"svc__C": [1, 9]}, WORDS, RARE)
    assert KernelSearchCV(lowered, cv=3).fit(WORDS, RARE).best_score_ == 1
    copied = make_pipeline(FunctionTransformer(lambda words: list.copy(words)), SVC(kernel=Spectrum(2)))
    both(copied, {"svc__C": [1, 9]}, WORDS.tolist(), RARE)


def test_a_scorer_sees_the_data_as_it_was_given():
    def scorer(model, rows, targets):
        return -np.average(np.abs(model.predict(rows) - targets), weights=WEIGHTS[targets.index] * rows.b.abs())

    both(SVR(**TIGHT), {"C": [1, 9]}, TABLE[["a", "b"]], pd.Series(y), scoring=scorer, return_train_score=True)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_columns_go_by_name_in_any_frame(library):
    convert = pa.table if library == "pyarrow" else pytest.importorskip("polars").from_pandas
    named = SVR(kernel=Gaussian().on(["b"]) + Spectrum(2).normalized().on("word"), **TIGHT)
    piped = make_pipeline(make_column_transformer((StandardScaler(), ["b", "a"])), SVR(**TIGHT))
    for estimator, grid in (named, {"C": [1, 9]}), (piped, {"svr__C": [1, 9]}), (named, None):
        ours, usual = (KernelSearchCV(estimator, grid, cv=2).fit(rows, y) for rows in (convert(TABLE), TABLE))
        assert_allclose(ours.cv_results_["mean_test_score"], usual.cv_results_["mean_test_score"], atol=1e-6)
        assert_array_equal(ours.feature_names_in_, TABLE.columns)


def test_an_arrow_batch_is_searched_as_a_table_is():
    search, table = KernelSearchCV(SVR(), {"C": [1, 9]}, cv=2), TABLE[["a", "b"]]
    assert search.fit(pa.RecordBatch.from_pandas(table), y).best_score_ == pytest.approx(
        search.fit(table, y).best_score_
    )


@pytest.mark.parametrize("piped", [False, True])
def test_metadata_goes_where_it_is_requested(piped):
    with config_context(enable_metadata_routing=True):
        model, grid = SVR(**TIGHT).set_fit_request(sample_weight="fitting"), {"svr__C" if piped else "C": [1, 9]}
        model = make_pipeline(StandardScaler().set_fit_request(sample_weight="scoring"), model) if piped else model
        scorers = {
            "weighted": get_scorer("r2").set_score_request(sample_weight="scoring"),
            "plain": get_scorer("r2").set_score_request(sample_weight=False),
        }
        fit = {"fitting": WEIGHTS, "scoring": WEIGHTS[::-1], "groups": GROUPS}
        ours, theirs = both(model, grid, X, y, fit, scoring=scorers, refit="weighted", cv=GroupKFold(2))
        assert ours.score(X, y, scoring=WEIGHTS) == pytest.approx(r2_score(y, theirs.predict(X), sample_weight=WEIGHTS))
        searches = (search.set_params(scoring=scorers["weighted"], refit=True) for search in (ours, theirs))
        outer = [cross_validate(search, X, y, cv=2, params=fit)["test_score"] for search in searches]
    assert_allclose(*outer, atol=1e-6)


def test_a_request_left_open_is_an_error_unless_none_was_made():
    search = KernelSearchCV(SVR(), {"C": [1]}, cv=2)
    by_name = search.fit(X, y, sample_weight=WEIGHTS).best_score_
    with config_context(enable_metadata_routing=True):
        assert search.fit(X, y, sample_weight=WEIGHTS).best_score_ == by_name
        search.estimator.set_fit_request(sample_weight=True)
        with pytest.raises(UnsetMetadataPassedError):
            search.fit(X, y, sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (SVC(), "max_iter"),
        (SVC(n_landmarks=20), "max_iter"),
        (make_pipeline(StandardScaler(), SVC(n_landmarks=20)), "svc__max_iter"),
        (OneVsRestClassifier(SVC()), "estimator__max_iter"),
        (CalibratedClassifierCV(SVC(), cv=2), "estimator__max_iter"),
    ],
)
def test_candidates_that_did_not_converge_are_named(estimator, name):
    with pytest.warns(ConvergenceWarning, match=rf"1 of 2 candidates .* converged: {{'{name}': 1}}"):
        KernelSearchCV(estimator, {name: [1, -1]}, cv=2, refit=False).fit(X, y > 0)
