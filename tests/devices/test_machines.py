"""Every machine gives on a device what it gives on the processor."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mercer
from mercer import kernels as mk
from mercer.features import Landmarks
from mercer.gram import resident
from mercer.machines.dependence import Dependence
from mercer.solvers.least_squares import exact, streamed
from mercer.solvers.svm import coarse, device_rounds

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(1300, 4)), rng.normal(size=(90, 4))
VALUES = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.2 * rng.normal(size=len(X))
CLASSES = np.digitize(VALUES, [-1.6, -0.3, 0.4])  # the first is rare
SIDES = VALUES > 0
FEW = {"n_landmarks": 40}


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch, few_steps):
    """Small problems take the routes of large ones."""
    monkeypatch.setattr(resident, "HOST_ROWS", 100)
    monkeypatch.setattr(device_rounds, "_SET_RANGE", (64, 128))
    monkeypatch.setattr(device_rounds, "_JOINT_ROWS", 300)
    monkeypatch.setattr(coarse, "COARSE_ROWS", 1200)
    monkeypatch.setattr("mercer.solvers.svm.exact.FEW_CACHED_ROWS", 1000)
    monkeypatch.setattr(exact, "_ITERATIVE_ROWS", 1000)
    monkeypatch.setattr(exact, "_ROWS_PER_STEP", 10)
    monkeypatch.setattr(streamed, "_ONE_PASS", 0)
    monkeypatch.setattr(streamed, "_LEAST_SAMPLE", 600)


def answers(model, rows):
    if getattr(model, "_machine_tags", None) and model._machine_tags.std:
        return np.array(model.predict(rows, return_std=True))
    name = next(name for name in ("decision_function", "predict_proba", "transform", "predict") if hasattr(model, name))
    return getattr(model, name)(rows)


def assert_same(machine, device, rows, y, new, atol):
    ours = clone(machine).set_params(device=device).fit(rows, y)
    found = answers(ours, new)
    assert type(found) is np.ndarray
    assert_allclose(found, answers(machine.fit(rows, y), new), atol=atol, rtol=0)
    return ours


SVMS = [
    (mercer.SVC(), SIDES),
    (mercer.SVC(C=5, decision_function_shape="ovo"), CLASSES),
    (mercer.SVC(kernel="linear", C=0.1, shrinking=False), SIDES),
    (mercer.SVC(kernel=mk.Matern() + mk.Laplacian().on([0, 1])), SIDES),
    (mercer.NuSVC(nu=0.4), SIDES),
    (mercer.SVR(), VALUES),
    (mercer.NuSVR(), VALUES),
    (mercer.OneClassSVM(nu=0.2), None),
]


@pytest.mark.parametrize(("machine", "y"), SVMS, ids=lambda each: str(each) if hasattr(each, "fit") else "")
def test_svms(device, machine, y):
    model = assert_same(machine, device, X, y, NEW, 0.02)
    assert np.all(model.converged_) and np.max(model.kkt_violation_) <= machine.tol


OTHERS = [
    (mercer.SVC(probability=True), 300, SIDES, 0.05),
    (mercer.SVC(**FEW), 1300, SIDES, 1e-5),
    (mercer.SVR(**FEW), 1300, VALUES, 1e-5),
    (mercer.OneClassSVM(**FEW), 1300, None, 1e-5),
    (mercer.KernelRidge(kernel="rbf", fit_intercept=True), 300, VALUES, 1e-9),
    (mercer.KernelRidge(kernel="rbf", fit_intercept=True), 1300, VALUES, 1e-6),
    (mercer.KernelRidge(kernel="rbf", **FEW), 1300, VALUES, 1e-6),
    (mercer.KernelPCA(3, kernel="rbf", fit_inverse_transform=True), 200, None, 1e-8),
    (mercer.KernelPCA(3, kernel="rbf", eigen_solver="arpack"), 1300, None, 1e-6),
    (mercer.KernelPCA(3, kernel="rbf", **FEW), 1300, None, 1e-8),
    (mercer.KernelKMeans(3, n_init=2), 400, None, 1e-8),
    (mercer.KernelKMeans(3, n_init=2, **FEW), 600, None, 1e-8),
    (mercer.GaussianProcessRegressor(), 120, VALUES, 1e-4),
    (mercer.GaussianProcessRegressor(**FEW), 150, VALUES, 1e-4),
    (mercer.GaussianProcessClassifier(), 120, SIDES, 1e-3),
    (mercer.GaussianProcessClassifier(**FEW), 150, CLASSES, 1e-3),
    (mercer.LearnedKernelRegressor(), 150, VALUES, 1e-4),
    (mercer.LearnedKernelClassifier(), 150, CLASSES, 1e-4),
    (mercer.LearnedKernelClassifier(cache_size=1), 600, SIDES, 1e-4),
    (mercer.LearnedKernelRegressor(loss="poisson"), 150, np.floor(VALUES**2), 1e-4),
    (mercer.LearnedKernelRegressor(mk.Matern([1.0] * 4), cache_size=1), 1050, VALUES, 1e-4),
    (Landmarks(n_landmarks=20), 300, None, 1e-8),
]


@pytest.mark.parametrize(("machine", "n", "y", "atol"), OTHERS, ids=[f"{each[0]}-{each[1]}" for each in OTHERS])
def test_other_machines(device, machine, n, y, atol):
    assert_same(machine, device, X[:n], None if y is None else y[:n], NEW, atol)


@pytest.mark.parametrize("machine", [mercer.LearnedKernelRegressor(), mercer.GaussianProcessRegressor()], ids=str)
@pytest.mark.parametrize("kind", ["groups", "times"])
def test_groups_and_times(device, machine, kind):
    data = X[:90], VALUES[:90], Dependence(**{kind: np.arange(90) // 3})
    ours, theirs = (clone(machine).set_params(device=each)._fit_dependent(*data) for each in (device, None))
    assert_allclose(ours.predict(NEW), theirs.predict(NEW), atol=1e-4)


def test_leave_one_out_and_covariance(device):
    ridge, process = mercer.KernelRidge(kernel="rbf"), mercer.GaussianProcessRegressor(optimizer=None)
    for machine, ask in (ridge, lambda m: m.loo_residuals()), (process, lambda m: m.predict(NEW, return_cov=True)[1]):
        ours, theirs = (ask(clone(machine).set_params(device=each).fit(X[:99], VALUES[:99])) for each in (device, None))
        assert_allclose(ours, theirs, atol=1e-9)


TEXTS = ["".join(rng.choice(list("acgt"), 12, p=[0.4, 0.2, 0.2, 0.2] if side else None)) for side in SIDES[:300]]
WIDE = sparse.random_array((300, 6000), density=0.004, format="csr", rng=rng)
INPUTS = {
    "strings": (mk.Spectrum(2).normalized(), TEXTS),
    "mixed": (mk.Spectrum(2).on("dna") * 0.1 + mk.Gaussian().on("x"), pd.DataFrame({"dna": TEXTS, "x": X[:300, 0]})),
    "sparse": ("rbf", sparse.csr_array(X[:300] * (X[:300] > 0))),
    "wide sparse": (mk.Gaussian(3) + mk.Linear() + mk.Laplacian(9) * mk.ChiSquared(0.1), WIDE),
    "wide sparse linear": ("linear", WIDE),
    "function": (lambda A, B: (A @ B.T + 1) ** 2 / 10, X[:300]),
    "precomputed": ("precomputed", mk.Gaussian()(X[:300])),
}


@pytest.mark.parametrize(("kernel", "rows"), INPUTS.values(), ids=INPUTS)
def test_kinds_of_input(device, kernel, rows):
    assert_same(mercer.SVC(kernel=kernel, tol=1e-6), device, rows, SIDES[:300], rows[:20], 1e-4)
    assert_same(mercer.KernelRidge(kernel=kernel), device, rows, VALUES[:300], rows[:20], 1e-8)


@pytest.mark.parametrize(
    ("estimator", "grid", "y"),
    [
        (mercer.SVC(), {"C": [1, 10], "gamma": [0.1, 1]}, SIDES),
        (mercer.KernelRidge(kernel="rbf"), {"alpha": np.logspace(-2, 1, 12)}, VALUES),
        (make_pipeline(StandardScaler(), mercer.SVR()), {"svr__C": [1, 3]}, VALUES),
    ],
    ids=["svc", "ridge", "pipeline"],
)
def test_searches(device, estimator, grid, y):
    search = mercer.KernelSearchCV(estimator, grid, cv=3, error_score="raise")
    ours, theirs = (clone(search).set_params(device=each).fit(X[:300], y[:300]) for each in (device, None))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=0.007)
    assert device in ours.best_estimator_.get_params().values()
    assert device not in estimator.get_params().values()


def test_landmarks_on_a_dask_array(device):
    rows = pytest.importorskip("dask.array").from_array(X, chunks=(500, 4))
    ours = mercer.SVC(**FEW, device=device).fit(rows, SIDES)
    assert_allclose(
        ours.decision_function(rows).compute(), mercer.SVC(**FEW).fit(X, SIDES).decision_function(X), 0, 1e-5
    )
