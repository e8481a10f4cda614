"""Exported graphs give the models' answers in ONNX Runtime."""

import sys
from itertools import dropwhile

import numpy as np
import pytest
from kernel_cases import CASES, samples
from numpy.testing import assert_allclose, assert_array_equal
from onnx_runs import assert_same, run
from scipy import sparse
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import mercer
from mercer import kernels
from mercer.formula.evaluation import reference
from mercer.io import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(90, 3)), rng.normal(size=(40, 3))
VALUES = np.sin(2 * X[:, 0]) + X[:, 1]
NAMES = np.array(["low", "mid", "hoch", "é"], object)[np.digitize(VALUES, [-1, 0, 1])]
FEW = {"n_landmarks": 20}


MACHINES = [
    (mercer.SVC(), NAMES),
    (mercer.SVC(break_ties=True, kernel="linear"), NAMES),
    (mercer.SVC(), VALUES > 0),
    (mercer.SVC(probability=True), NAMES),
    (mercer.NuSVC(probability=True), np.sign(VALUES).astype(int)),
    (mercer.SVC(**FEW), NAMES),
    (mercer.SVR(), VALUES),
    (mercer.SVR(epsilon=100), VALUES),
    (mercer.NuSVR(kernel="laplacian"), VALUES),
    (mercer.OneClassSVM(), None),
    (mercer.KernelRidge(kernel="rbf"), X[:, :2]),
    (mercer.KernelRidge(kernel="rbf", **FEW), VALUES),
    (mercer.KernelPCA(2, kernel="rbf"), None),
    (mercer.KernelKMeans(3, **FEW), None),
    (mercer.GaussianProcessRegressor(), VALUES),
    (mercer.GaussianProcessClassifier(9 * RBF() + WhiteKernel(0.1), optimizer=None), NAMES),
    (mercer.GaussianProcessClassifier(**FEW), VALUES > 0),
    (mercer.LearnedKernelRegressor(), np.exp(VALUES)),
    (mercer.LearnedKernelClassifier(), NAMES),
    (mercer.KernelSearchCV(mercer.SVR(), {"C": [1, 9]}, cv=2), VALUES),
]


@pytest.mark.parametrize(("machine", "y"), MACHINES, ids=[str(each[0])[:40] for each in MACHINES])
def test_every_machine_with_a_large_offset(machine, y):
    offset = np.array([1e7, 0, -3e5])
    machine = machine.set_params(**{name: 0.3 for name in machine.get_params() if name.endswith("gamma")})
    assert_same(machine.fit(X + offset, y), NEW + offset)


REFUSED = {
    "own-untraceable",
    "stationary",
    "feature-map",
    "matern-0.3",
    "matern-1",
    "matern-4.2",
    *(name for name in CASES if name.startswith("bspline")),
}


@pytest.mark.parametrize("name", CASES)
def test_every_kernel_is_exported_or_refused_by_name(name, tmp_path):
    kernel, _, data = CASES[name]
    model = mercer.KernelRidge(kernel=kernel, alpha=30).fit(samples(data, 30), VALUES[:30])
    if data in ("numbers", "histograms", "words") and name not in REFUSED:
        assert_same(model, samples(data, 9, seed=1))
    else:
        with pytest.raises(ValueError, match=r"The kernel [A-Z]\w+, which .* cannot be exported"):
            to_onnx(model, tmp_path / "model.onnx")
        assert not list(tmp_path.iterdir())


def test_sparse_training_rows_and_many_new_ones():
    rows = np.maximum(rng.normal(size=(5000, 3)), 0)
    assert_same(mercer.SVR().fit(sparse.csr_array(rows[:600]), rows[:600, 0]), rows)
    assert run(to_onnx(mercer.SVR().fit(X, VALUES)), X[:0])[0].shape == (0,)


def test_without_onnx_the_cure_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ValueError, match=r"extra \[onnx\]"):
        to_onnx(mercer.SVR().fit(X, VALUES))


@pytest.mark.parametrize(
    "kernel",
    [
        kernels.Matern(nu=0.5),
        kernels.Gaussian(),
        kernels.Radial(lambda d: np.where(d == 0, 1.5, np.exp(-d))),
        (kernels.Matern(nu=0.5).on([0, 1]) + kernels.Gaussian(0.01)).normalized(),
    ],
    ids=["root", "smooth", "jump", "composite"],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_distances_do_not_cancel(kernel, form):
    rows = X + 1e6 * (np.arange(len(X)) % 2)[:, None]
    model = mercer.KernelRidge(kernel=kernel, alpha=0.01).fit(form(rows), VALUES)
    new = np.vstack([rows, rows + 1e-4, NEW])
    expected = reference(kernel._formula(), new, rows) @ model.dual_coef_ + model.intercept_
    assert_allclose(run(to_onnx(model), new)[0], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("machine", "y", "no_label"),
    [
        (mercer.SVC(), NAMES, ""),
        (mercer.SVC(kernel="sigmoid"), 1.0 * (VALUES > 0), np.nan),
        (mercer.SVC(kernel=kernels.Radial(lambda d: np.where(d < 1, 1 - d, 0))), np.sign(VALUES).astype(int), -(2**63)),
        (mercer.SVC(probability=True), NAMES, ""),
        (mercer.OneClassSVM(), None, -(2**63)),
        (mercer.KernelKMeans(3), None, -(2**63)),
        (mercer.GaussianProcessClassifier(optimizer=None), NAMES, ""),
    ],
)
def test_nan_is_no_class(machine, y, no_label):
    new = NEW[:4].copy()
    new[1, 0], new[2, 2] = np.nan, np.inf
    labels, scores = run(to_onnx(machine.fit(X, y)), new)
    assert_array_equal(labels[1:3], [no_label] * 2)
    assert_array_equal(labels[::3], machine.predict(new[::3]))
    assert np.isnan(scores[1:3]).all() and np.isfinite(scores[::3]).all()


def test_a_clusters_score_is_less_its_squared_distance():
    model = mercer.KernelKMeans(3).fit(X)
    assert_allclose(run(to_onnx(model), NEW)[1], -(model.transform(NEW).min(axis=1) ** 2))


@pytest.mark.parametrize("probability", [False, True])
def test_the_size_follows_the_model_among_many_classes(probability, tmp_path):
    labels = np.arange(240) % 60
    rows = np.random.default_rng(0).normal(size=(60, 3))[labels] + np.random.default_rng(1).normal(0, 0.1, (240, 3))
    model = mercer.SVC(probability=probability).fit(rows, labels)
    mercer.save(model, tmp_path / "model")
    graph = to_onnx(model)
    assert graph.ByteSize() < 2 * (tmp_path / "model").stat().st_size
    after_the_slabs = list(dropwhile(lambda name: name != "Loop", (node.op_type for node in graph.graph.node)))
    assert set(after_the_slabs) == {"Loop", "Cast", "Gather", "Identity"}
    assert_same(model, NEW)


def test_a_wide_sparse_basis_stays_sparse():
    rows = sparse.random_array((80, 20_000), density=0.001, random_state=0, format="csr")
    model = mercer.SVR(kernel=kernels.Gaussian(3.0) + kernels.Linear()).fit(rows, VALUES[:80])
    assert to_onnx(model).ByteSize() < 100 * rows.nnz
    assert_same(model, (rows[:5] + rows[5:10]).toarray())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_rows_whose_features_a_runtime_would_not_prepare_are_refused(form, monkeypatch):
    monkeypatch.setattr("mercer.export.graph._MOST_FOLDED_VALUES", 200)
    with pytest.raises(ValueError, match="90 × 3 features of its rows, which take over 1 GB"):
        to_onnx(mercer.KernelRidge(kernel="laplacian").fit(form(X), VALUES))
