"""Exported graphs give the models' answers in ONNX Runtime."""

import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from kernel_cases import CASES, samples
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import mercer
from mercer.export import graph
from mercer.features import Landmarks
from mercer.io import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(90, 3)), rng.normal(size=(40, 3))
VALUES = np.sin(2 * X[:, 0]) + X[:, 1]
NAMES = np.array(["low", "mid", "hoch", "é"], object)[np.digitize(VALUES, [-1, 0, 1])]
FEW = {"n_landmarks": 20}


def run(exported, rows):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    if [each.name for each in session.get_inputs()] == ["X"]:
        return session.run(None, {"X": np.asarray(rows, float)})
    columns = {each.name: (rows[[each.name]], "string" in each.type) for each in session.get_inputs()}
    feed = {
        name: cells.fillna("").to_numpy(object) if text else cells.to_numpy(float)
        for name, (cells, text) in columns.items()
    }
    return session.run(None, feed)


def assert_same(model, rows):
    first, *others = run(to_onnx(model), rows)
    expected = model.predict(rows) if hasattr(model, "predict") else model.transform(rows)
    assert first.shape == expected.shape
    if expected.dtype.kind == "f":
        assert_allclose(first, expected, rtol=0, atol=1e-5 * np.abs(expected).max())
    else:
        assert_array_equal(first, expected)
    if is_classifier(model) and hasattr(model, "predict_proba"):
        assert_allclose(others[0], model.predict_proba(rows), rtol=0, atol=1e-5)
    elif others:
        assert_allclose(others[0], model.decision_function(rows), rtol=0, atol=1e-5)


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
    if data in ("numbers", "histograms") and name not in REFUSED:
        assert_same(model, samples(data, 9, seed=1))
    else:
        with pytest.raises(ValueError, match=r"The kernel [A-Z]\w+, which .* cannot be exported"):
            to_onnx(model, tmp_path / "model.onnx")
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ufunc", sorted(graph.FUNCTIONS - {np.where, np.matmul}, key=str), ids=lambda f: f.__name__)
def test_ufuncs_are_numpys(ufunc):
    values, built = np.array([[0.1, 0.5, 0.9, 1e-8]]), graph.Graph()
    operands = [
        [each > 0.3, each > 0.6] if ufunc in graph._LOGICAL else [each, 1 - each]
        for each in (built.input("X", graph.DOUBLE, [1, 4]), values)
    ]
    found, expected = (ufunc(*each[: ufunc.nin]) for each in operands)
    built.output("out", built.number(found), graph.DOUBLE, [1, 4])
    assert_allclose(run(built.model("0"), values)[0], 1.0 * expected, rtol=1e-6, atol=1e-9)


def test_a_pipelines_steps():
    scalers = [getattr(preprocessing, f"{name}Scaler")() for name in ("Standard", "Robust", "MinMax", "MaxAbs")]
    steps = SimpleImputer(add_indicator=True), *scalers, preprocessing.Normalizer(), Landmarks(n_landmarks=9)
    rows, new = (np.where(each > 1.5, np.nan, each) for each in (X, NEW))
    assert_same(make_pipeline(*steps, mercer.SVR()).fit(rows, VALUES), new)
    with pytest.raises(ValueError, match="The step PCA cannot"):
        to_onnx(make_pipeline(PCA(), mercer.SVR()).fit(X, VALUES))


def table(n, seed):
    draw = np.random.default_rng(seed)
    frame = pd.DataFrame({"stamp": 1.7e9 + draw.normal(size=n), "size": draw.lognormal(size=n)})
    frame = frame.assign(
        town=draw.choice(["Graz", "Linz", "Wien"], n), shop=[f"shop {k}" for k in draw.integers(70, size=n)]
    )
    frame["price"] = np.exp(frame.stamp - 1.7e9 + (frame.town == "Wien") + draw.normal(0, 0.1, n))
    frame.loc[::9, "size"], frame.loc[::13, "size"] = np.nan, -999
    return frame


@pytest.mark.parametrize("kind", ["learned", "cells", "ridge", "svc", "one-class"])
@pytest.mark.usefixtures("few_steps")
def test_tables_with_gaps_and_unseen_categories(kind):
    frame, new = table(540 if kind == "cells" else 150, 0), table(60, 1)
    new.loc[:3, "town"], new.loc[5, "stamp"] = ["Steyr", "wien", None, "LINZ"], np.nan
    frame["price"] = np.where(frame.price > 1.5, "dear", "cheap") if kind in ("svc", "cells") else frame.price
    if kind == "cells":
        model = mercer.LearnedKernelClassifier(cache_size=1).fit(frame.drop(columns="price"), frame.price)
        assert hasattr(model._expansion, "router")
    else:
        model = mercer.train(frame, "price", model=kind)
    assert_same(model, new.drop(columns="price"))


def test_sparse_training_rows_and_many_new_ones():
    rows = np.maximum(rng.normal(size=(5000, 3)), 0)
    assert_same(mercer.SVR().fit(sparse.csr_array(rows[:600]), rows[:600, 0]), rows)
    assert run(to_onnx(mercer.SVR().fit(X, VALUES)), X[:0])[0].shape == (0,)


def test_without_onnx_the_cure_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ValueError, match=r"extra \[onnx\]"):
        to_onnx(mercer.SVR().fit(X, VALUES))


@pytest.mark.parametrize(
    "options",
    [{"loss": "poisson", "exposure": "years"}, {"loss": "tweedie", "monotone": {"x": "down"}}, {"time": "week"}],
    ids=str,
)
@pytest.mark.usefixtures("few_steps")
def test_counts_amounts_and_forecasts(options):
    random, weeks = np.random.default_rng(0), np.tile(np.arange(60.0), 3)
    table = pd.DataFrame({"week": weeks, "shop": np.repeat(list("abc"), 60), "x": random.normal(size=180)})
    table["years"] = random.uniform(1, 2, 180)
    y = random.poisson(table.years * np.exp(weeks / 40 + (weeks % 4 == 0) + (table.shop == "b") - table.x / 3))
    model = mercer.LearnedKernelRegressor(**options).fit(table, y)
    new = pd.concat([table, table.assign(week=weeks * 2.5 - 20, x=4 * table.x), table[::9].assign(shop="z", x=np.nan)])
    assert_same(model, new)
