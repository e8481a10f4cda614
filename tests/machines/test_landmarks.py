import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_svmlight_file, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.svm import SVC as ReferenceSVC
from sklearn.utils.validation import has_fit_parameter

from mercer import SVC, SVR, GaussianProcessRegressor, KernelKMeans, KernelPCA, KernelRidge, OneClassSVM
from mercer.features import Landmarks
from mercer.kernels import Gaussian, Laplacian, Matern, Spectrum

MACHINES = [
    KernelRidge(0.1, fit_intercept=True),
    SVC(C=3, tol=1e-8),
    SVR(C=3, tol=1e-8),
    OneClassSVM(nu=0.2, tol=1e-8),
    KernelPCA(3),
    KernelKMeans(3, n_init=2),
    GaussianProcessRegressor(noise=0.1, optimizer=None),
]
EVERY_MACHINE = pytest.mark.parametrize("machine", MACHINES, ids=lambda machine: type(machine).__name__)


def problem(n, width=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, width))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + 0.2 * rng.standard_normal(n)


def fitted(machine, X, y, *weights, **parameters):
    return clone(machine).set_params(**parameters).fit(X, y > 0.3 if isinstance(machine, SVC) else y, *weights)


def outputs(model, X):
    if isinstance(model, GaussianProcessRegressor):
        return np.array(model.predict(X, return_std=True))
    return next(getattr(model, name) for name in ("decision_function", "transform", "predict") if hasattr(model, name))(
        X
    )


class Counted(Gaussian):
    values = 0

    def profile(self, squared_distance):
        Counted.values += squared_distance.size
        return super().profile(squared_distance)


@EVERY_MACHINE
def test_as_many_landmarks_as_rows_give_the_exact_model(machine):
    X, y = problem(80)
    exact, model = (fitted(machine, X, y, kernel=Gaussian(0.6), n_landmarks=m) for m in (None, 500))
    assert not hasattr(exact, "landmark_coverage_")
    assert model.landmark_coverage_ == pytest.approx(1)
    assert_allclose(outputs(model, X + 0.1), outputs(exact, X + 0.1), atol=1e-4)


@EVERY_MACHINE
def test_strings(machine):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("acgt"), 12)) for _ in range(90)]
    y = np.array([word.count("ac") for word in words]) + 0.1 * rng.standard_normal(90)
    exact, model = (
        fitted(machine, words[:80], y[:80], kernel=Spectrum(2).normalized(), n_landmarks=m) for m in (None, 30)
    )
    assert len(model.landmark_indices_) == 16  # there are no more pairs of letters
    assert_allclose(outputs(model, words[80:]), outputs(exact, words[80:]), atol=1e-3)


@EVERY_MACHINE
@pytest.mark.parametrize("n_landmarks", [None, 20])
def test_sparse_input_and_callables_give_the_same_model(machine, n_landmarks):
    X, y = problem(80, 6)
    X[abs(X) < 0.5] = 0
    expected = outputs(fitted(machine, X, y, kernel=Gaussian(), n_landmarks=n_landmarks), X)
    for kernel, rows in (Gaussian(), sparse.csr_array(X)), (lambda A, B: Gaussian()(A, B), X):
        model = fitted(machine, rows, y, kernel=kernel, n_landmarks=n_landmarks)
        assert_allclose(outputs(model, rows), expected, atol=1e-4)


@pytest.mark.parametrize("machine", MACHINES[:4], ids=lambda machine: type(machine).__name__)
def test_weights_mean_what_they_mean_in_the_exact_model(machine):
    X, y = problem(80)
    weights = np.random.default_rng(0).integers(0, 4, 80)
    exact, model = (fitted(machine, X, y, weights, kernel="rbf", gamma="scale", n_landmarks=m) for m in (None, 80))
    assert weights[model.landmark_indices_].all()
    assert_allclose(outputs(model, X), outputs(exact, X), atol=1e-4)


def test_several_classes_with_class_weights():
    X, y = make_blobs(120, centers=4, cluster_std=2, random_state=0)
    y = np.array(list("dbca"))[y]
    model = SVC(class_weight={"a": 3}, decision_function_shape="ovo", tol=1e-8)
    exact = clone(model).fit(X, y)
    assert_allclose(
        model.set_params(n_landmarks=120).fit(X, y).decision_function(X), exact.decision_function(X), atol=1e-3
    )


def test_probabilities_are_nearly_as_good_as_the_true_ones():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 2))
    truth = 1 / (1 + np.exp(-2 * X[:, 0] - 1))
    y = rng.random(4000) < truth
    model = SVC(kernel="linear", probability=True, n_landmarks=10).fit(X[:2000], y[:2000])
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < log_loss(y[2000:], truth[2000:]) + 0.01


def test_an_svm_solves_the_problem_on_the_transformers_features():
    X, y = problem(1500)
    model = SVC(C=2, gamma=1, n_landmarks=15, tol=1e-7, random_state=3).fit(X, y > 0)
    features = Landmarks(gamma=1, n_landmarks=15, random_state=3).fit_transform(X)
    reference = ReferenceSVC(C=2, kernel="linear", tol=1e-6).fit(features, y > 0)
    assert_allclose(model.decision_function(X), reference.decision_function(features), atol=2e-3)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_iterated_ridge_solves_the_problem_on_the_transformers_features(fit_intercept, monkeypatch):
    monkeypatch.setattr("mercer.solvers.least_squares.streamed._ONE_PASS", 0)  # or it takes a far larger problem
    X, y = problem(40_000)
    Y, weights, alphas = np.column_stack([y + 100, y * y, 0 * y]), 1 + X[:, 0], np.array([0.01, 5, 1])
    model = KernelRidge(alphas, kernel="rbf", gamma=1, fit_intercept=fit_intercept, n_landmarks=40).fit(X, Y, weights)
    features = Landmarks(gamma=1, n_landmarks=40).fit(model.X_fit_).transform(X)
    reference = Ridge(alphas, fit_intercept=fit_intercept).fit(features, Y, weights)
    assert_allclose(model.predict(X[:500]), reference.predict(features[:500]), atol=1e-4)


def test_too_few_passes_warn():
    X, y = problem(200)
    with pytest.warns(ConvergenceWarning, match="2 passes"):
        assert not SVR(n_landmarks=20, max_iter=2).fit(X, y).converged_


@pytest.mark.parametrize("machine", [KernelRidge(), SVC(), SVR(), OneClassSVM(nu=0.1), KernelPCA(2)], ids=repr)
def test_the_work_for_a_row_does_not_grow_with_the_rows(machine):
    def values_a_row(n):
        Counted.values = 0
        fitted(machine, *problem(n), kernel=Counted(0.6), n_landmarks=30, n_jobs=1)
        return Counted.values / n

    assert values_a_row(60_000) <= 1.2 * values_a_row(6000) <= 1.2 * 30 * 25


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    path = tmp_path_factory.mktemp("mapped") / "X.npy"
    X = np.lib.format.open_memmap(path, "w+", np.float32, (160_000, 100))
    X[:, :2], y = problem(len(X), 2)
    X.flush()
    return np.load(path, mmap_mode="r"), y


@pytest.mark.parametrize(
    "machine",
    [KernelRidge(), SVC(tol=0.3), KernelPCA(2), GaussianProcessRegressor(optimizer=None)],
    ids=lambda machine: type(machine).__name__,
)
def test_a_memory_map_is_not_copied_whole(machine, mapped):
    (X, y), options = mapped, {"kernel": "rbf", "n_landmarks": 5, "n_jobs": 1}
    outputs(fitted(machine, X[:100], y[:100], **options), X[:100])  # loads compiled code
    tracemalloc.start()
    outputs(fitted(machine, X, y, **options), X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


def test_coverage_is_the_share_of_the_trace_that_the_features_hold():
    X, _ = problem(9000)
    for n_landmarks in (5, 40):
        model = Landmarks(Gaussian(0.5), n_landmarks).fit(X)
        assert model.landmark_coverage_ == pytest.approx(np.sum(model.transform(X) ** 2) / len(X), abs=0.02)


def test_landmarks_find_the_small_clusters_that_a_uniform_choice_misses():
    X, _ = make_blobs([1900] + [10] * 10, cluster_std=0.05, center_box=(-50, 50), random_state=0)
    chosen, uniform = Landmarks(gamma=1, n_landmarks=20), Nystroem(gamma=1, n_components=20, random_state=0)
    assert np.sum(chosen.fit_transform(X) ** 2, axis=1).min() > 0.8
    assert np.sum(uniform.fit_transform(X) ** 2, axis=1).min() < 0.01


def test_the_seed_alone_decides_the_landmarks():
    X, _ = problem(300)
    first, again, other = (Landmarks(n_landmarks=9, random_state=seed).fit(X).landmark_indices_ for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert set(first) != set(other)


@pytest.mark.parametrize("n_landmarks", [12, 150])
def test_error_bars_are_calibrated_however_few_the_landmarks(n_landmarks):
    (X, y), (new, truth) = problem(3000), problem(3000, seed=1)
    kernel = GaussianProcessRegressor(1.0 * Gaussian()).fit(X[:200], y[:200]).kernel_
    model = GaussianProcessRegressor(kernel, noise=0.04, optimizer=None, n_landmarks=n_landmarks).fit(X, y)
    mean, std = model.predict(new, return_std=True)
    assert 0.93 < np.mean(abs(truth - mean) < 1.96 * np.sqrt(std**2 + model.noise_)) < 0.985
    assert model.predict([[50, 0, 0]], return_std=True)[1] == pytest.approx(kernel.amplitude**0.5)


@pytest.mark.filterwarnings("error")
def test_a_gaussian_process_on_all_rows_learns_and_scores_as_the_exact_one():
    X, y = problem(100)
    exact, model = (GaussianProcessRegressor(n_landmarks=m).fit(X, y, noise=0.04 + X[:, 0] / 100) for m in (None, 100))
    assert model.log_marginal_likelihood_value_ == pytest.approx(exact.log_marginal_likelihood_value_, abs=1e-4)
    assert_allclose(model.predict(X[:5], return_cov=True)[1], exact.predict(X[:5], return_cov=True)[1], atol=1e-6)


@pytest.mark.parametrize("machine", [KernelRidge(), KernelPCA(2), KernelKMeans(), GaussianProcessRegressor()], ids=repr)
def test_a_problem_too_large_for_the_exact_method_is_refused(machine):
    with pytest.raises(MemoryError, match=r"2,000,000 rows needs 32,000\.0 GB.*n_landmarks"):
        fitted(machine, np.zeros((2_000_000, 1)), np.zeros(2_000_000), kernel="rbf")


@pytest.mark.parametrize("n_landmarks", [0, -1, 2.5, "many"])
def test_a_bad_number_of_landmarks_is_named(n_landmarks):
    with pytest.raises(ValueError, match="n_landmarks"):
        KernelRidge(n_landmarks=n_landmarks).fit(*problem(9))


def test_accuracy_on_a9a_is_near_the_exact_models(data):
    X, y = load_svmlight_file(data / "libsvm/a9a.gz")
    exact, model = (SVC(gamma=0.05, n_landmarks=m).fit(X[:5000], y[:5000]) for m in (None, 300))
    assert model.score(X[-10_000:], y[-10_000:]) > exact.score(X[-10_000:], y[-10_000:]) - 0.005


def dirty_case(seed):
    """Repeated and far rows, a constant column, an offset, wild targets, and uneven weights."""
    rng = np.random.default_rng(seed)
    n = rng.integers(30, 120)
    X, y = problem(n, seed=seed)
    labels, weights = y > 0.3, rng.choice([0, 0.01, 1, 1, 1, 5], n)
    if rng.random() < 0.5:
        X[n // 2 :] = X[rng.integers(5, size=n - n // 2)]
    if rng.random() < 0.5:
        X[rng.integers(n, size=2), 2] += 10 ** rng.uniform(1, 3)
    X = np.column_stack([X, np.full(n, 7.0)]) + rng.choice([0, 1000])
    wild = np.where(np.arange(n) % rng.choice([7, 200]) == 0, rng.choice([-200, 1e6, 1e15]), y)
    return X, y, wild, labels, weights, [Gaussian(0.6), Laplacian(sigma=1.0), 0.01 * Matern(0.5)][seed % 3]


@EVERY_MACHINE
@pytest.mark.filterwarnings("ignore:.*(nearly constant|memorised)")
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_with_every_row_a_landmark_dirty_data_gives_the_exact_model(machine):
    for seed in range(12):
        X, y, wild, labels, weights, kernel = dirty_case(seed)
        targets = {SVC: labels, SVR: wild}.get(type(machine), y)
        given = {"sample_weight": weights} if has_fit_parameter(machine, "sample_weight") else {}
        exact, model = (
            clone(machine).set_params(kernel=kernel, n_landmarks=m).fit(X, targets, **given) for m in (None, len(X))
        )
        new = np.vstack([X, X + 0.05])
        if isinstance(machine, KernelKMeans):  # its starts differ, so it must rest where the exact method would
            members = (model.predict(X)[:, None] == range(3)) * weights[:, None]
            means, K = members / members.sum(axis=0), kernel(X)
            distances = K.diagonal()[:, None] - 2 * K @ means + np.diag(means.T @ K @ means)
            assert model.inertia_ == pytest.approx(weights @ distances.min(axis=1), rel=1e-4), f"seed {seed}"
        else:
            expected = outputs(exact, new)
            assert_allclose(outputs(model, new), expected, atol=1e-3 * np.abs(expected).max(), err_msg=f"seed {seed}")


@pytest.mark.parametrize(("every", "wild"), [(400, 1e6), (400, -1e30), (8, -200), (4, 1e9)])
def test_wild_targets_move_an_svr_no_more_than_the_exact_one(every, wild):
    X = np.random.default_rng(0).normal(size=(400, 2))
    y, others = np.sin(X[:, 0]), np.arange(400) % every > 0
    exact, model = (SVR(n_landmarks=m).fit(X, np.where(others, y, wild)) for m in (None, 200))
    assert model.converged_
    assert model.score(X[others], y[others]) > exact.score(X[others], y[others]) - 0.005
    assert model.score(X[others], y[others]) > (0.98 if every == 400 else 0.9)


@pytest.mark.parametrize("n_landmarks", [None, 3, 20])
@pytest.mark.parametrize("nu", [0.01, 0.1, 0.3, 0.4, 0.7])
def test_at_most_a_share_nu_are_outliers_however_rows_repeat(nu, n_landmarks):
    rng = np.random.default_rng(0)
    for X in np.tile([[0.0], [1], [2], [4], [8]], (100, 1)), rng.integers(4, size=(600, 2)), rng.normal(size=(600, 2)):
        outliers = np.mean(OneClassSVM(nu=nu, n_landmarks=n_landmarks).fit_predict(X) < 0)
        assert outliers <= nu
    assert outliers > nu - 0.03


INDEFINITE = pytest.mark.parametrize(
    "kernel",
    [{"kernel": "additive_chi2"}, *({"kernel": "sigmoid", "gamma": 0.5, "coef0": coef0} for coef0 in (-3, -1, 1))],
    ids=str,
)


@INDEFINITE
def test_an_indefinite_kernel_gives_nystroems_features(kernel):
    X = np.abs(problem(200)[0])
    model = Landmarks(n_landmarks=8, **kernel).fit(X)
    ours, theirs = model.transform(X), Nystroem(n_components=8, **kernel).fit(X[model.landmark_indices_]).transform(X)
    assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-6)
    assert 0.9 < model.landmark_coverage_ <= 1


@INDEFINITE
def test_machines_on_landmarks_accept_an_indefinite_kernel(kernel):
    X, y = make_blobs(300, centers=[[1, 0.2], [0.2, 1]], cluster_std=0.1, random_state=0)
    X, options = np.abs(X), {"n_landmarks": 30, **kernel}
    assert SVC(C=100, **options).fit(X, y).score(X, y) > 0.98
    assert KernelRidge(1e-3, **options).fit(X, y).score(X, y) > 0.9
    assert SVR(C=100, **options).fit(X, y).score(X, y) > 0.9
    assert np.mean(KernelKMeans(2, **options).fit_predict(X) == y) in (0, 1)
    assert abs(np.corrcoef(KernelPCA(1, **options).fit_transform(X)[:, 0], y)[0, 1]) > 0.9
