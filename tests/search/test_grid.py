"""With a grid, the search must give what separate fits give."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from svm_cases import col, problem

from mercer import SVC, SVR, KernelRidge, KernelSearchCV, NuSVC, NuSVR, OneClassSVM
from mercer.kernels import (
    ChiSquared,
    DistanceKernel,
    Gaussian,
    Laplacian,
    Linear,
    Matern,
    Mismatch,
    Polynomial,
    Spectrum,
)

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*(is nearly constant|has memorised|least populated class)")

TIGHT = {"tol": 1e-8}


def margin(model, X, y=None, sample_weight=None):
    """A score that, unlike accuracy, moves with every decision value."""
    return np.average(np.sin(model.decision_function(X)).reshape(X.shape[0], -1)[:, 0], weights=sample_weight)


def assert_as_separate_fits(estimator, grid, X, y, fit=None, atol=1e-5, **options):
    options = {"cv": 3, "error_score": "raise"} | options
    ours = KernelSearchCV(estimator, grid, n_jobs=2, **options).fit(X, y, **fit or {})
    theirs = GridSearchCV(estimator, grid, **options).fit(X, y, **fit or {})
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert repr(ours.cv_results_["params"]) == repr(theirs.cv_results_["params"])
    for name, expected in theirs.cv_results_.items():
        if name.startswith(("split", "mean_t", "std_t")):
            assert_allclose(ours.cv_results_[name], expected, rtol=0, atol=atol, err_msg=name)
    return ours, theirs


@pytest.mark.parametrize(
    ("estimator", "grid", "scoring"),
    [
        (SVC(**TIGHT), {"C": [10, 0.1, 1], "gamma": [0.1, "scale"]}, margin),
        (SVC(gamma=1, **TIGHT), {"C": [1, np.inf, 3], "class_weight": ["balanced", {0: 3}]}, margin),
        (SVC(probability=True, **TIGHT), {"C": [1, 10]}, "neg_log_loss"),
        (NuSVC(**TIGHT), {"nu": [0.3, 0.5], "gamma": [0.5, "median"]}, margin),
        (SVR(**TIGHT), {"C": [0.5, 5], "epsilon": [0, 0.3], "kernel": ["rbf", "linear"]}, None),
        (NuSVR(**TIGHT), {"C": [0.5, 5], "nu": [0.2, 0.7]}, "neg_mean_absolute_error"),
        (OneClassSVM(**TIGHT), {"nu": [0.1, 0.5], "gamma": [0.1, 1]}, margin),
        (KernelRidge(), {"alpha": [0.1, 1], "kernel": ["rbf", "linear"], "fit_intercept": [False, True]}, None),
        (KernelRidge(kernel="rbf", fit_intercept=True), {"alpha": np.logspace(-4, 2, 10)}, None),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_machine(estimator, grid, scoring, weighted):
    X, y = problem(estimator, 72, n_classes=2 + weighted)
    fit = {"sample_weight": np.arange(72) % 5 / 2} if weighted else {}
    atol = 0.01 if getattr(estimator, "probability", False) else 1e-5
    assert_as_separate_fits(estimator, grid, X, y, fit, atol, scoring=scoring, return_train_score=True)


@pytest.mark.parametrize(
    ("estimator", "width", "n_classes", "scoring"),
    [(SVC(), 150, 3, margin), (SVC(cache_size=2), 4, 2, margin), (SVR(), 4, 2, None)],
)
def test_large_enough_for_float32_and_shared_distances(estimator, width, n_classes, scoring):
    X, y = problem(estimator, 1600, width, n_classes)
    grid = {"C": [1, 4], "gamma": [0.5 / width, 1 / width]}
    assert_as_separate_fits(estimator, grid, X, y, atol=1e-3, scoring=scoring, cv=2, refit=False)


def test_kernels_and_their_nested_parameters():
    grid = [
        {"kernel": [Linear(), Laplacian(2), Matern(nu=2.5), laplacian_kernel, "poly"], "C": [1, 2]},
        {"kernel__gaussian__sigma": [0.5, [1, 2, 3]], "kernel__polynomial__degree": [1, 2]},
        {"kernel": [Gaussian()], "kernel__sigma": [0.7, 2]},
    ]
    estimator = SVC(kernel=2 * Gaussian() + Polynomial(coef0=1), **TIGHT)
    before = repr((estimator, grid))
    assert_as_separate_fits(estimator, grid, *problem(SVC), scoring=margin)
    assert repr((estimator, grid)) == before


def test_strings_with_a_letter_that_one_fold_alone_holds():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("ACG"), 10)) for _ in range(29)] + ["ACGTTTTACG"]
    grid = {"kernel": [Spectrum(2).normalized(), Mismatch(3, 1)], "C": [0.01, 1]}
    assert_as_separate_fits(SVR(**TIGHT), grid, words, rng.standard_normal(30))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, np.ndarray.tolist, np.float32, pd.DataFrame])
def test_forms_of_input(form):
    X, y = problem(SVC, n_classes=3)
    X, y = form(np.maximum(X, 0)), pd.Series(np.array(list("cab"))[y], index=np.arange(60)[::-1])
    if form is pd.DataFrame:
        X.columns = list("xyz")
    assert_as_separate_fits(SVC(**TIGHT), {"C": [1, 10]}, X, y, scoring="f1_macro")


@pytest.mark.parametrize("estimator", [SVC(**TIGHT), SVR(**TIGHT), KernelRidge()])
def test_precomputed(estimator):
    X, y = problem(estimator)
    grid = {"kernel": ["precomputed"], "C" if hasattr(estimator, "C") else "alpha": [1, 10]}
    estimator = clone(estimator).set_params(kernel="precomputed")
    assert_as_separate_fits(estimator, grid, rbf_kernel(X), y, return_train_score=True)


def test_several_targets():
    X, y = problem(SVR)
    grid = {"alpha": [0.1, 1, np.array([0.2, 3])]}
    assert_as_separate_fits(KernelRidge(kernel="rbf"), grid, X, np.column_stack([y, X[:, 2]]))


@pytest.mark.parametrize(
    "cv",
    [
        GroupKFold(3),
        ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0),
        TimeSeriesSplit(3),
        [(np.arange(40).repeat(2), np.arange(30, 60)), (np.arange(59, 20, -1), np.arange(5))],
    ],
)
def test_splitters(cv):
    fit = {"groups": np.arange(60) % 7} if isinstance(cv, GroupKFold) else {}
    assert_as_separate_fits(SVC(**TIGHT), {"C": [1, 10]}, *problem(SVC), fit, cv=cv, scoring=margin)


def test_leave_one_out():
    assert_as_separate_fits(SVC(**TIGHT), {"C": [1, 10]}, *problem(SVC, 14), cv=LeaveOneOut())


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        (["accuracy", "roc_auc"], "roc_auc"),
        ({"f1": make_scorer(f1_score, pos_label=0), "margin": margin}, False),
        (lambda model, X, y: {"margin": margin(model, X), "size": -len(model.support_)}, "margin"),
        ("average_precision", lambda results: 1),
    ],
)
def test_scorers(scoring, refit):
    X, y = problem(SVC)
    ours, theirs = assert_as_separate_fits(SVC(**TIGHT), {"C": [0.2, 9]}, X, y, scoring=scoring, refit=refit)
    for name in ("best_index_", "best_params_", "best_score_", "multimetric_", "n_splits_"):
        assert getattr(ours, name, None) == pytest.approx(getattr(theirs, name, None), abs=1e-5), name
    if refit:
        assert ours.score(X, y) == theirs.score(X, y)


@pytest.mark.parametrize("scoring", ["roc_auc", margin])
def test_pipelines(scoring):
    pipeline = Pipeline([("scale", StandardScaler()), ("pca", PCA()), ("svc", SVC(**TIGHT))])
    grid = {"scale": [StandardScaler(), "passthrough"], "pca__n_components": [2, 3], "svc__C": [1, 10]}
    X, y = problem(SVC)
    assert_as_separate_fits(pipeline, grid, X * [1, 5, 2], y, scoring=scoring)


def test_a_pipeline_on_a_frame_whose_last_step_varies():
    X, y = problem(SVR)
    frame = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "kind": np.where(X[:, 2] > 0, "a", "b")})
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    pipeline = Pipeline([("encode", encoder), ("model", SVR(**TIGHT))])
    grid = [{"model__C": [1, 3]}, {"model": [KernelRidge(), Ridge()], "model__alpha": [1, 3]}]
    assert_as_separate_fits(pipeline, grid, frame, y)


@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_parameters_reach_the_steps_of_a_pipeline():
    weights = np.linspace(0, 3, 60)
    fit = {"standardscaler__sample_weight": weights[::-1], "svr__sample_weight": weights}
    assert_as_separate_fits(make_pipeline(StandardScaler(), SVR(**TIGHT)), {"svr__C": [1, 3]}, *problem(SVR), fit)


@pytest.mark.parametrize("routing", [False, True])
def test_plain_weights_reach_the_last_step_and_the_scores(routing):
    (X, y), weights = problem(SVR), np.linspace(0, 3, 60)
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        svr = SVR(**TIGHT).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline, grid = make_pipeline(scaler, svr), {"svr__C": [1, 3]}
        theirs = GridSearchCV(pipeline, grid).fit(X, y, sample_weight=weights)
    with config_context(enable_metadata_routing=routing):
        ours = KernelSearchCV(pipeline, grid).fit(X, y, sample_weight=weights)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-5)
    assert_allclose(ours.predict(X), theirs.predict(X))


def test_nothing_leaks_from_a_held_out_fold():
    """Features chosen on all rows would make these random labels look predictable."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 2000)), np.arange(60) % 2
    assert KernelSearchCV(SVC(), {"C": [1]}).fit(SelectKBest(k=20).fit_transform(X, y), y).best_score_ > 0.8
    assert KernelSearchCV(make_pipeline(SelectKBest(k=20), SVC()), {"svc__C": [1, 9]}).fit(X, y).best_score_ < 0.65


def test_kernel_values_are_computed_once_for_all_folds_and_penalties():
    computed = []

    class Counted(DistanceKernel):
        def profile(self, squared_distance):
            computed.append(squared_distance.size)
            return np.exp(-squared_distance)

    KernelSearchCV(SVC(kernel=Counted()), {"C": [0.1, 1, 10]}, refit=False).fit(*problem(SVC, 300))
    assert 300**2 / 2 <= sum(computed) < 1.2 * 300**2


def test_behaves_as_its_best_estimator():
    X, y = problem(SVC, n_classes=3)
    X = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(NotFittedError):
        KernelSearchCV(SVC()).predict(X)
    ours, theirs = assert_as_separate_fits(SVC(probability=True), {"C": [0.01, 1]}, X, y, atol=0.06)
    ours = pickle.loads(pickle.dumps(ours))
    assert ours.best_params_ == theirs.best_params_
    assert {name for name in vars(theirs) if name.endswith("_")} <= set(dir(ours))
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        assert_array_equal(getattr(ours, name)(X), getattr(theirs, name)(X))
    for name in ("classes_", "n_features_in_", "feature_names_in_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    tables = [pd.DataFrame(search.cv_results_) for search in (ours, theirs)]
    pd.testing.assert_series_equal(tables[0].dtypes, tables[1].dtypes)
    assert_array_equal(tables[0].rank_test_score, tables[1].rank_test_score)
    assert not hasattr(ours.set_params(refit=False).fit(X, y), "predict")
    assert not hasattr(KernelSearchCV(SVC()), "predict_proba")


def test_nests_in_cross_validation():
    (X, y), grid = problem(SVC), {"C": [0.1, 10]}
    ours, theirs = (
        cross_val_score(kind(SVC(**TIGHT), grid, cv=2), X, y, cv=2) for kind in (KernelSearchCV, GridSearchCV)
    )
    assert_allclose(ours, theirs)


@pytest.mark.parametrize("grid", [{"C": [1, 10]}, None])
def test_a_rare_class_is_named_and_the_search_goes_on(grid):
    with pytest.warns(UserWarning, match="no training row of class 1"):
        search = KernelSearchCV(SVC(), grid, cv=3).fit(col(0, 1, 2, 3, 4, 9), [0, 0, 0, 0, 0, 1])
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.classes_.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [
        (SVC(class_weight={"a": 1, "b": 2, "rare": 5}), None),
        (SVC(class_weight={"rare": 5}), None),
        (NuSVC(nu=0.05), "f1_macro"),
    ],
)
def test_a_rare_class_among_several(estimator, scoring):
    X, y = problem(SVC, 30)
    y = np.array(["a", "b", "rare"])[np.r_[2, y[1:]]]
    with pytest.warns(UserWarning) as caught:
        search = KernelSearchCV(estimator, {"gamma": [0.5, 1]}, cv=KFold(3), scoring=scoring).fit(X, y)
    assert "no training row of class 'rare'" in str(caught[0].message)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert FitFailedWarning not in [warning.category for warning in caught]


def test_log_loss_needs_no_row_of_a_rare_class_in_every_fold():
    X, y = problem(SVC, 30)
    y[:3] = 2
    search = KernelSearchCV(SVC(probability=True), {"C": [1]}, scoring="neg_log_loss", error_score="raise").fit(X, y)
    assert -2 < search.best_score_ < search.score(X, y) < 0


def test_scikit_learns_settings_hold_in_every_thread():
    def is_set(model, X, y):
        return get_config()["working_memory"] == 7

    with config_context(working_memory=7):
        search = KernelSearchCV(SVC(), {"gamma": [0.1, 0.2, 0.3, 0.4]}, scoring=is_set, n_jobs=2).fit(*problem(SVC))
    assert_array_equal(search.cv_results_["mean_test_score"], 1)


@pytest.mark.parametrize(
    ("estimator", "grid", "cause"),
    [
        (SVC(), {"C": [-1, 1]}, "'C' parameter"),
        (SVC(), {"C": ["big", 1]}, "'C' parameter"),
        (SVC(), {"kernel": ["gauss", "rbf"]}, "'kernel' parameter"),
        (SVC(), {"kernel": [ChiSquared(), "rbf"]}, "Negative"),
        (SVC(), {"kernel": [lambda X, Z: np.nan * X @ Z.T, "rbf"]}, "NaN"),
        (SVC(kernel="linear"), {"C": [np.inf, 1]}, "No hard margin"),
        (NuSVC(class_weight={0: 3}), {"nu": [0.9, 0.3]}, "infeasible"),
    ],
)
def test_a_failing_candidate_is_reported_and_ranked_last(estimator, grid, cause):
    X, y = problem(SVC)
    with pytest.warns(FitFailedWarning, match=f"(?s)5 of 10 fits failed.*{cause}"):
        search = KernelSearchCV(estimator, grid).fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"][0])
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]
    with pytest.raises(ValueError, match=cause):
        search.set_params(error_score="raise").fit(X, y)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"param_grid": {"c": [1]}}, "Invalid parameter 'c'"),
        ({"param_grid": {"C": 1}}, "list"),
        ({"param_grid": []}, "'param_grid' parameter"),
        ({"param_grid": {"C": [-1]}}, "(?s)All the 5 fits failed.*'C' parameter"),
        ({"scoring": "best"}, "'scoring' parameter"),
        ({"scoring": ["accuracy", "f1"]}, "'refit' parameter"),
        ({"refit": lambda results: 99}, "refit"),
        ({"cv": 1}, "n_splits"),
        ({"cv": []}, "no splits"),
        ({"time_budget": -1}, "'time_budget' parameter"),
        ({"n_jobs": 0}, "'n_jobs' parameter"),
        ({"random_state": "seed"}, "'random_state' parameter"),
        ({"error_score": "skip"}, "'error_score' parameter"),
        ({"param_grid": None, "fixed": ["width"]}, "width"),
        ({"param_grid": None, "estimator": Ridge()}, "give a param_grid"),
        ({"estimator": SVC}, "'estimator' parameter"),
    ],
)
def test_bad_parameters_are_named(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        KernelSearchCV(**{"estimator": SVC(), "param_grid": {"C": [1]}} | options).fit(*problem(SVC))


@pytest.mark.parametrize("grid", [{"C": [1]}, None])
def test_bad_data_is_named(grid):
    (X, y), search = problem(SVC), KernelSearchCV(SVC(), grid)
    for rows, labels, cause in [
        (np.where(X > 2, np.nan, X), y, "NaN"),
        (X, y[1:], "inconsistent"),
        (X, 0 * y, "1 class"),
        (X, np.where(y, "a", None), "missing"),
        (X, X[:, 0], "continuous"),
        (X, None, "y is None"),
    ]:
        with pytest.raises(ValueError, match=cause):
            search.fit(rows, labels)


def test_shows_each_candidate_when_verbose(capsys):
    search = KernelSearchCV(SVC(), {"C": [1, 2.5]}).fit(*problem(SVC))
    assert capsys.readouterr() == ("", "")
    search.set_params(verbose=1).fit(*problem(SVC))
    first, second = capsys.readouterr().out.splitlines()
    assert "C=1 " in first
    assert f"C=2.5  score {search.cv_results_['mean_test_score'][1]:.4f}" in second
