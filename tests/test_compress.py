"""A compressed model holds no training row, answers nearly as the original does, and is an ordinary model."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import mercer
from mercer.cli.app import app
from mercer.compression.centres import forward_selection
from mercer.features import Landmarks
from mercer.inference.description import training_rows_held
from mercer.kernels import Gaussian, Spectrum

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 211, 3))
VALUES = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + RANDOM.normal(0, 0.2, len(X))
CLASSES = np.digitize(VALUES, [-0.5, 0.5])
TWO_TARGETS = np.column_stack([VALUES, X[:, 0] + RANDOM.normal(0, 0.5, len(X))])
MACHINES = {
    "SVC": (mercer.SVC(probability=True, gamma=0.2), CLASSES, "predict_proba"),
    "linear SVC": (mercer.SVC(kernel="linear"), CLASSES > 0, "decision_function"),
    "NuSVR": (mercer.NuSVR(gamma=0.2), VALUES, "predict"),
    "one class": (mercer.OneClassSVM(gamma=0.1), None, "decision_function"),
    "ridge": (mercer.KernelRidge(kernel="poly", fit_intercept=True), TWO_TARGETS, "predict"),
    "landmarks": (mercer.KernelRidge(kernel="rbf", gamma=0.2, n_landmarks=60), VALUES, "predict"),
    "PCA": (mercer.KernelPCA(2, kernel="rbf", gamma=0.2), None, "transform"),
    "k-means": (mercer.KernelKMeans(3, gamma=0.2, n_init=1), None, "transform"),
    "process": (mercer.GaussianProcessRegressor(RBF(2) + WhiteKernel(0.05), optimizer=None), VALUES, "predict"),
    "two processes": (mercer.GaussianProcessRegressor(1.0 * Gaussian(2)), TWO_TARGETS, "predict"),
    "process classes": (mercer.GaussianProcessClassifier(4.0 * Gaussian(2), optimizer=None), CLASSES, "predict_proba"),
    "pipeline": (make_pipeline(StandardScaler(), mercer.SVR(gamma=0.2)), VALUES, "predict"),
    "search": (mercer.KernelSearchCV(mercer.SVR(gamma=0.2), {"C": [1, 3]}, cv=2), VALUES, "predict"),
}


def arrays_in(path):
    with zipfile.ZipFile(path) as archive:
        return [np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")]


def holds_a_row(path, rows):
    tables = [array for array in arrays_in(path) if array.ndim == 2 and array.shape[1] == rows.shape[1]]
    return any((np.abs(table[:, None] - rows).max(axis=2) < 1e-9).any() for table in tables)


def printed(*words):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.stdout


def table_of(n, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"a": random.normal(size=n), "b": random.normal(size=n), "town": random.choice(list("xyz"), n)}
    )
    table["y"] = np.sin(2 * table.a) * (table.town == "x") + table.a * table.b + random.normal(0, 0.3, n)
    return table.assign(b=table.b.mask(random.random(n) < 0.03))


@pytest.mark.parametrize("name", MACHINES)
def test_every_machine_keeps_its_answers_and_loses_its_rows(name, tmp_path):
    machine, y, method = MACHINES[name]
    expected = getattr(machine.fit(X, y), method)(NEW)
    mercer.save(machine, tmp_path / "whole")
    mercer.compress(machine, centres=120, output=tmp_path / "small")
    small = mercer.load(tmp_path / "small")

    lost = (small[-1] if name == "pipeline" else small).compression_
    assert type(small) is type(machine) and lost["r2"] > 0.999
    assert np.sqrt(np.mean((getattr(small, method)(NEW) - expected) ** 2)) < 0.03 * expected.std()
    assert training_rows_held(machine) == lost["rows"] and training_rows_held(small) == 0
    if name not in ("pipeline", "landmarks", "linear SVC"):
        assert holds_a_row(tmp_path / "whole", X)
    assert not holds_a_row(tmp_path / "small", X)
    assert name == "two processes" or not any(len(X) in array.shape for array in arrays_in(tmp_path / "small"))
    np.testing.assert_array_equal(getattr(machine, method)(NEW), expected)


@pytest.mark.parametrize("name", ["process", "two processes"])
def test_a_process_keeps_its_deviations(name):
    machine, y, _ = MACHINES[name]
    before = machine.fit(X, y).predict(NEW, return_std=True)[1]
    after = mercer.compress(machine, centres=150).predict(NEW, return_std=True)[1]
    assert (after / before).min() > 0.98 and np.median(after / before) < 1.02


@pytest.mark.filterwarnings("ignore:.*no value in")
def test_a_trained_model_keeps_its_error_and_its_intervals(few_steps, tmp_path):
    test, whole, small = table_of(3000, 1), tmp_path / "whole", tmp_path / "small"
    model = mercer.train(table_of(600, 0), "y", model="learned", output=whole)
    lost = json.loads(printed("compress", whole, "-o", small, "--centres", 400, "--json"))

    before, after = (mercer.predict(each, test, level=0.9) for each in (model, small))
    errors = [np.sqrt(np.mean((each.prediction - test.y) ** 2)) for each in (before, after)]
    assert errors[1] / errors[0] - 1 < min(lost["extra_error"], 0.02)
    covered = [test.y.between(each.lower, each.upper).mean() for each in (before, after)]
    assert covered[1] == pytest.approx(covered[0], abs=0.02)
    assert after.prediction.sum() == pytest.approx(before.prediction.sum(), abs=0.005 * len(test))
    rows = model.machine_._expansion.basis
    assert holds_a_row(whole, rows) and not holds_a_row(small, rows)
    assert small.stat().st_size < whole.stat().st_size / 2

    for path, text in (whole, "600 training rows"), (small, "no training row"):
        for command in ["inspect", path], ["export", path, "-o", tmp_path / "graph.onnx"]:
            assert text in printed(*command)
    assert mercer.explain(small, test[:60], row=0)["importance"]


def test_a_table_of_categories_with_every_combination(few_steps):
    table = pd.DataFrame(RANDOM.choice(list("pqr"), (400, 3))).add_prefix("c")
    model = mercer.LearnedKernelClassifier().fit(table, (table.c0 == table.c1) ^ (RANDOM.random(400) < 0.1))
    small = mercer.compress(model, centres=60)
    assert (small._expansion.basis == -1).any(axis=1).all()
    assert (small.predict(table) == model.predict(table)).all()


def test_a_linear_kernel_on_wide_sparse_rows_stays_exact():
    rows = sparse.random_array((200, 5000), density=0.004, format="csr", rng=0)
    machine = mercer.SVC(kernel="linear").fit(rows[:100], CLASSES[:100] > 0)
    small = mercer.compress(machine)
    np.testing.assert_allclose(small.decision_function(rows), machine.decision_function(rows), atol=1e-6)
    assert not hasattr(small, "support_vectors_")


def test_columns_chosen_by_name_and_a_new_fit():
    frame = pd.DataFrame(X, columns=list("abc"))
    machine = mercer.SVR(kernel=Gaussian(2).on("a") + Gaussian(2).on(["b", "c"])).fit(frame, VALUES)
    small = mercer.compress(machine, centres=80)
    np.testing.assert_allclose(small.predict(frame), machine.predict(frame), atol=0.05)
    assert mercer.explain(small, frame[:40], row=0)["similar"] == []
    assert training_rows_held(small.fit(frame, VALUES)) == len(machine.support_) and not hasattr(small, "compression_")


def test_a_large_loss_is_not_passed_over():
    with pytest.warns(UserWarning, match="only roughly"):
        mercer.compress(mercer.KernelRidge(kernel="rbf", gamma=30).fit(X, VALUES), centres=5)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: mercer.SVC(kernel=Spectrum(2)).fit(["abab", "cdcd", "abcd"], [0, 1, 1]), "compares strings"),
        (lambda: mercer.SVC(kernel=Spectrum(2).on("note")).fit(pd.DataFrame({"note": ["ab", "cd"]}), [0, 1]), "'note'"),
        (lambda: mercer.SVR(kernel="precomputed").fit(X @ X.T, VALUES), "precomputed"),
        (lambda: make_pipeline(Landmarks(n_landmarks=9), mercer.SVR()).fit(X, VALUES), "step Landmarks"),
        (lambda: CalibratedClassifierCV(mercer.SVC(), cv=2).fit(X, CLASSES), "CalibratedClassifierCV"),
        (lambda: mercer.KernelPCA(2, fit_inverse_transform=True).fit(X), "inverse_transform"),
        (lambda: mercer.KernelRidge(kernel="rbf").fit(np.ones((5, 2)), range(5)), "too few different rows"),
        (lambda: mercer.LearnedKernelRegressor(time=0).fit(np.arange(40.0)[:, None], VALUES[:40]), "forecast"),
        (lambda: mercer.compress(mercer.SVR(kernel="linear").fit(X, VALUES)), "already"),
    ],
)
def test_what_cannot_be_compressed_is_refused_by_name(make, cause, few_steps):
    model = make()
    with pytest.raises(ValueError, match=f"cannot be compressed: .*{cause}"):
        mercer.compress(model, centres=20)


def test_rows_are_counted_inside_wrappers_and_the_input_is_kept(tmp_path):
    wrapper = CalibratedClassifierCV(mercer.SVC(), cv=2).fit(X, CLASSES)
    assert training_rows_held(wrapper) == sum(len(each.estimator.support_) for each in wrapper.calibrated_classifiers_)
    mercer.save(mercer.SVR().fit(X, VALUES), tmp_path / "model")
    with pytest.raises(ValueError, match="overwritten"):
        mercer.compress(tmp_path / "model", output=tmp_path / "model")


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 8), st.integers(1, 3))
def test_forward_selection_is_least_squares_on_columns_that_each_gained_most(seed, count, n_targets):
    random = np.random.default_rng(seed)
    A, Y = random.normal(size=(30, 8)), random.normal(size=(30, n_targets))
    chosen, coef = forward_selection(A.T @ A, A.T @ Y, count)
    np.testing.assert_allclose(coef, np.linalg.lstsq(A[:, chosen], Y)[0], atol=1e-8)
    others = np.setdiff1d(range(8), chosen[:-1])
    assert chosen[-1] == min(others, key=lambda last: np.linalg.lstsq(A[:, [*chosen[:-1], last]], Y)[1].sum())
