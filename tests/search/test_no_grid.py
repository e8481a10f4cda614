"""With no grid, the search chooses where to look."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from svm_cases import problem, read

from mercer import SVC, SVR, KernelRidge, KernelSearchCV, NuSVC, NuSVR, OneClassSVM
from mercer.kernels import Gaussian, Linear, Spectrum

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("estimator", "names"),
    [
        (SVC(), {"C", "gamma"}),
        (SVC(kernel="linear"), {"C"}),
        (SVC(kernel="poly", coef0=1), {"C", "gamma"}),
        (SVC(kernel=Gaussian(100) + Linear()), {"C", "kernel__gaussian__sigma"}),
        (make_pipeline(StandardScaler(), SVC()), {"svc__C", "svc__gamma"}),
        (NuSVC(class_weight={0: 50}, nu=0.03), {"nu", "gamma"}),
        (SVR(), {"C", "gamma", "epsilon"}),
        (NuSVR(), {"C", "gamma", "nu"}),
        (KernelRidge(kernel="rbf"), {"alpha", "gamma"}),
    ],
)
def test_finds_a_good_candidate_and_scores_it_truly(estimator, names):
    X, y = problem(estimator, 90)
    search = KernelSearchCV(estimator, cv=2).fit(X, y)
    assert search.best_params_.keys() == names
    assert search.best_score_ >= cross_val_score(estimator, X, y, cv=2).mean() - 0.02
    assert search.best_score_ == pytest.approx(cross_val_score(search.best_estimator_, X, y, cv=2).mean(), abs=0.012)


@pytest.mark.parametrize("estimator", [SVR(kernel="linear"), NuSVR(), KernelRidge(kernel=Gaussian())])
def test_the_ranges_follow_the_scale_of_the_data(estimator):
    X, y = problem(estimator)
    plain, *others = (
        KernelSearchCV(estimator, cv=2).fit(X * a, y * b).best_score_
        for a, b in [(1, 1), (2**12, 2**-12), (2**-12, 2**12)]
    )
    assert_allclose(others, plain, atol=0.02)


def test_widens_when_the_best_is_at_an_edge():
    X = np.random.default_rng(0).uniform(0, 1, (300, 1))
    search = KernelSearchCV(KernelRidge(kernel="rbf"), cv=2).fit(X, np.sin(45 * X[:, 0]))
    coarse_widths = list(dict.fromkeys(search.cv_results_["param_gamma"]))[:5]
    assert search.best_params_["gamma"] > max(coarse_widths)
    assert search.best_score_ > 0.95


def test_sparse_precomputed_and_string_input():
    X, y = problem(SVC)
    assert KernelSearchCV(SVC(), cv=2).fit(sparse.csr_array(X), y).best_score_ > 0.75
    assert KernelSearchCV(SVC(kernel="precomputed"), cv=2).fit(rbf_kernel(X), y).best_score_ > 0.75
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("ACGT"), 8)) + "TATA" * label for label in y]
    assert KernelSearchCV(SVC(kernel=Spectrum(3)), cv=2).fit(words, y).best_score_ > 0.9


def test_novelty_detection_needs_a_scorer():
    X, _ = problem(OneClassSVM, 100)
    X[::10] *= 6
    y = np.where(np.arange(100) % 10, 1, -1)
    assert KernelSearchCV(OneClassSVM(), scoring="roc_auc", cv=2).fit(X, y).best_score_ > 0.9
    with pytest.raises(TypeError, match="scor"):
        KernelSearchCV(OneClassSVM()).fit(X)


def test_fixed_parameters_stay():
    X, y = problem(SVR)
    assert KernelSearchCV(SVR(), cv=2, fixed=["epsilon", "gamma"]).fit(X, y).best_params_.keys() == {"C"}
    assert KernelSearchCV(SVR(kernel=Gaussian()), cv=2, fixed=["kernel__sigma", "C"]).fit(X, y).best_params_.keys() == {
        "epsilon"
    }
    assert KernelSearchCV(SVR(), cv=2, fixed=["epsilon", "gamma", "C"]).fit(X, y).best_params_ == {}


def test_the_same_input_gives_the_same_search():
    X, y = problem(SVC, n_classes=3)
    first, second = (KernelSearchCV(SVC(), cv=2, n_jobs=n_jobs).fit(X, y).cv_results_ for n_jobs in (1, 2))
    assert first["params"] == second["params"]
    assert_array_equal(first["mean_test_score"], second["mean_test_score"])


def test_large_data_is_raced_on_growing_subsets():
    X = np.random.default_rng(0).standard_normal((5200, 2))
    y, groups = np.where(X[:, 0] > 2.9, 2, np.hypot(*X.T) > 1), np.arange(5200) // 100
    search = KernelSearchCV(SVC(), cv=GroupKFold(2)).fit(X, y, groups=groups)
    sizes = search.cv_results_["n_resources"]
    assert sizes[0] < sizes[-1] == sizes[search.best_index_] == 5200
    assert (sizes == 5200).sum() < (sizes < 5200).sum()
    separate = cross_val_score(search.best_estimator_, X, y, groups=groups, cv=GroupKFold(2))
    assert search.best_score_ == pytest.approx(separate.mean(), abs=1e-3)


def test_a_spent_budget_returns_the_first_candidate():
    X, y = problem(SVC)
    search = KernelSearchCV(SVC(), time_budget=1e-9).fit(X, y)
    assert len(search.cv_results_["params"]) == 1
    assert search.score(X, y) > 0.75
    with pytest.warns(UserWarning, match="ran out after 1 of 6 candidates"):
        search.set_params(param_grid={"C": [10, 1, 100], "gamma": [0.1, 1]}).fit(X, y)
    assert search.best_params_ == {"C": 10, "gamma": 0.1}


def test_the_budget_cuts_off_a_fit_that_is_under_way():
    X, y = problem(SVC, 6000, 12)
    y = np.random.default_rng(0).permutation(y)
    grid = [{"max_iter": [5]}, {"C": [1e7], "gamma": [0.02]}]  # the second would take many minutes
    with pytest.warns(UserWarning) as caught:
        search = KernelSearchCV(SVC(), grid, cv=2, time_budget=0.5, refit=False).fit(X, y)
    assert search.cv_results_["params"] == [{"max_iter": 5}]
    assert [warning.category for warning in caught] == [ConvergenceWarning, UserWarning]


@pytest.mark.parametrize("estimator", [SVC(kernel="poly"), SVC(kernel="sigmoid"), SVR(kernel="linear"), NuSVC()])
def test_hopeless_data_does_not_stall_the_search(estimator):
    X, y = problem(estimator, 200)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        search = KernelSearchCV(estimator, cv=2).fit(X * [1, 1e3, 1e6] + 1e3, np.random.default_rng(0).permutation(y))
    assert np.isfinite(search.best_score_)


@pytest.mark.parametrize(
    ("train", "test", "least"),
    [
        ("svmguide1", "svmguide1.t", 0.965),
        ("satimage.scale.gz", "satimage.scale.t.gz", 0.905),
        ("dna.scale", "dna.scale.t", 0.945),
    ],
)
def test_accuracy_on_public_data(data, train, test, least):
    X, y, X_test, y_test = read(data, train, test, scaled=True)
    assert KernelSearchCV(SVC()).fit(X, y).score(X_test, y_test) >= least


def test_cross_validated_accuracy_on_svmguide2(data):
    assert KernelSearchCV(SVC()).fit(*read(data, "svmguide2", scaled=True)).best_score_ >= 0.82
