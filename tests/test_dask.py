"""Fitting and predicting on a real cluster of two worker processes on loopback."""

import os
import pickle
import tracemalloc
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from mercer import (
    SVC,
    SVR,
    GaussianProcessRegressor,
    KernelKMeans,
    KernelPCA,
    KernelRidge,
    KernelSearchCV,
    NuSVC,
    OneClassSVM,
)
from mercer.features import ExactFeatures, Landmarks, RandomFourierFeatures
from mercer.gram.partitions import LazySource
from mercer.io import TableEncoder
from mercer.kernels import Gaussian, Spectrum

dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (600, 3))
y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + 0.2 * rng.standard_normal(600)
WEIGHTS = rng.integers(0, 3, 600)
LABELS = np.where(y > 0.3, "high", "low")
TABLE = pd.DataFrame(X, columns=["a", "b", "c"])
WORDS = pd.Series(["".join(rng.choice(list("acgt"), 10)) for _ in range(600)])
FEW = {"n_landmarks": 20}
MACHINES = [
    KernelRidge(kernel="rbf", fit_intercept=True, **FEW),
    SVC(tol=0.05, **FEW),
    SVR(tol=0.05, **FEW),
    OneClassSVM(nu=0.2, tol=0.05, **FEW),
    KernelPCA(2, kernel="rbf", **FEW),
    KernelKMeans(3, n_init=2, **FEW),
    GaussianProcessRegressor(optimizer=None, **FEW),
    Landmarks(**FEW),
]
QUERIES = ("predict", "transform", "decision_function", "predict_proba", "score_samples")


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


def name(model):
    return type(model).__name__


def assert_same(found, expected):
    if sparse.issparse(expected):
        found, expected = found.toarray(), expected.toarray()
    assert found.dtype == expected.dtype
    if expected.dtype.kind == "f":
        assert_allclose(found, expected, atol=1e-7)
    else:
        assert_array_equal(found, expected)


def assert_same_model(found, expected, rows):
    assert_array_equal(found.landmark_indices_, expected.landmark_indices_)
    for query in QUERIES:
        if hasattr(expected, query):
            assert_same(getattr(found, query)(rows), getattr(expected, query)(rows))


@pytest.mark.parametrize("machine", MACHINES, ids=name)
def test_an_array_gives_the_single_machine_model(machine):
    targets = LABELS if isinstance(machine, SVC) else y
    model = clone(machine).fit(da.from_array(X, ((250, 0, 350), (2, 1))), da.from_array(targets, 400))
    assert_same_model(model, clone(machine).fit(X, targets), X)


@pytest.mark.parametrize(
    "machine", [MACHINES[0], SVC(class_weight="balanced", probability=True, tol=0.05, **FEW)], ids=name
)
def test_a_data_frame_with_weights_gives_the_single_machine_model(machine):
    table = TABLE.assign(target=LABELS if isinstance(machine, SVC) else y, weight=WEIGHTS)
    lazy, table = (rows[rows.c > -0.8] for rows in (dd.from_pandas(table, npartitions=2), table))
    model, expected = (clone(machine).fit(rows[["a", "b", "c"]], rows.target, rows.weight) for rows in (lazy, table))
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_same_model(model, expected, TABLE)


REORDERINGS = {
    "shuffle": lambda rows: rows.shuffle("key"),
    "merge": lambda rows: rows.merge(dd.from_pandas(pd.DataFrame({"key": range(7)}), 3), on="key", broadcast=False),
    "sort": lambda rows: rows.sort_values("key"),
    "draw": lambda rows: rows.map_partitions(lambda part: part.sample(frac=1), meta=rows._meta),
}
SHUFFLES = {"distributed": "p2p", "threads": "disk"}
SINE = pd.DataFrame({"x": 3 * X[:, 0], "key": np.arange(600) % 7, "bad": WEIGHTS == 0})
SINE = SINE.assign(y=np.sin(SINE.x) + 50 * SINE.bad, weight=1.0 - SINE.bad, noise=1e6 * SINE.bad)


@pytest.mark.parametrize(
    ("reorder", "scheduler"), [*((name, "threads") for name in REORDERINGS), ("merge", "distributed")]
)
def test_rows_stay_with_their_targets_and_weights(reorder, scheduler):
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": SHUFFLES[scheduler]}):
        rows = REORDERINGS[reorder](dd.from_pandas(SINE, npartitions=4))
        model = KernelRidge(1e-3, kernel="rbf", gamma=1, **FEW).fit(rows[["x"]], rows["y"], rows["weight"])
    assert model.score(SINE[["x"]], np.sin(SINE.x)) > 0.999


def test_rows_stay_with_their_noise():
    rows = dd.from_pandas(SINE, npartitions=4).shuffle("key")
    process = GaussianProcessRegressor(Gaussian(), noise=1e-3, optimizer=None, fit_intercept=False, **FEW)
    assert process.fit(rows[["x"]], rows["y"], rows["noise"]).score(SINE[["x"]], np.sin(SINE.x)) > 0.999


def test_a_shuffled_row_keeps_its_number_from_pass_to_pass():
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        rows = dd.from_pandas(SINE, npartitions=8).shuffle("key")
        source = LazySource(rows[["x"]], {"y": rows["y"]}, lambda X, y, first: (first, y.tolist()))
        first, *later = (source.total(lambda part: ([part],)) for _ in range(4))
    assert later == [first] * 3


def test_arrays_from_different_shuffles_are_warned_of():
    rows, model = dd.from_pandas(SINE, npartitions=2).shuffle("key"), KernelRidge(1e-3, kernel="rbf", gamma=1, **FEW)
    with pytest.warns(UserWarning, match="rows of X may not be those of y"):
        model.fit(rows[["x"]].to_dask_array(), rows["y"].to_dask_array())
    rows = rows.persist()
    with warnings.catch_warnings(action="error", category=UserWarning):
        model.fit(*(columns.to_dask_array() for columns in (rows[["x"]], rows["y"], rows["weight"])))
    assert model.score(SINE[["x"]].to_numpy(), np.sin(SINE.x)) > 0.999


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("X", lambda rows: TableEncoder().fit(rows[["x"]])),
        ("y", lambda rows: SVR().fit(SINE[["x"]], rows["y"])),
        ("y", lambda rows: SVR(**FEW).fit(SINE[["x"]], rows["y"])),
        ("y", lambda rows: KernelSearchCV(SVR(), {"C": [1]}).fit(SINE[["x"]], rows["y"])),
        ("sample_weight", lambda rows: SVR().fit(SINE[["x"]], SINE.y, rows["weight"])),
        ("the result", lambda rows: SVR().fit(SINE[["x"]], SINE.y).predict(rows[["x"]])),
    ],
)
def test_shuffled_columns_that_are_computed_apart_are_warned_of(name, use):
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        rows = dd.from_pandas(SINE, npartitions=2).shuffle("key")
        with pytest.warns(UserWarning, match=f"rows of {name} may not line up"):
            use(rows)
        with warnings.catch_warnings(action="error", category=UserWarning):
            use(rows.persist())


def test_strings_and_mixed_tables():
    mixed = Spectrum(2).on("word") + Gaussian().on(["a", "b"])
    for kernel, rows in (Spectrum(2), WORDS), (mixed, TABLE.assign(word=WORDS)):
        machine, lazy = KernelRidge(kernel=kernel, **FEW), dd.from_pandas(rows, npartitions=3)
        assert_same(clone(machine).fit(lazy, y).predict(lazy).compute(), machine.fit(rows, y).predict(rows))


def test_iterated_ridge_with_several_targets(monkeypatch):
    monkeypatch.setattr("mercer.solvers.least_squares.streamed._ONE_PASS", 0)  # or it takes a far larger problem
    many = np.random.default_rng(1).uniform(-1, 1, (30_000, 3))
    targets = np.sin(3 * many[:, :2])
    model = clone(MACHINES[0]).fit(da.from_array(many, (15_000, 3)), targets)
    assert_same_model(model, clone(MACHINES[0]).fit(many, targets), X)


def test_the_labels_of_k_means_stay_on_the_cluster():
    model, expected = (KernelKMeans(3, n_init=1, **FEW).fit(rows) for rows in (da.from_array(X, (300, 3)), X))
    assert_same(model.labels_.compute(), expected.labels_)
    assert_same(model.medoid_indices_, expected.medoid_indices_)
    assert len(pickle.dumps(model)) < X.nbytes


def test_the_data_is_never_gathered():
    rows = da.random.default_rng(0).random((200_000, 20), chunks=(100_000, 20))
    tracemalloc.start()  # this process holds the client and the scheduler
    model = KernelRidge(kernel="rbf", fit_intercept=True, **FEW).fit(rows, rows[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.blocks[0].nbytes
    assert model.score(rows[:100], rows[:100, 0]) > 0.3


@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True),
        NuSVC(),
        SVR(kernel="linear"),
        OneClassSVM(),
        KernelRidge(kernel="rbf"),
        KernelPCA(2),
        KernelKMeans(2),
        RandomFourierFeatures(n_components=5, random_state=0),
        KernelSearchCV(SVC(), {"C": [1, 2]}, cv=2),
    ],
    ids=name,
)
def test_any_fitted_model_answers_lazily(model):
    model.fit(TABLE[:60], (LABELS if model.__sklearn_tags__().estimator_type == "classifier" else y)[:60])
    lazy = dd.from_pandas(TABLE, npartitions=2)
    for query in QUERIES:
        if hasattr(model, query):
            found = getattr(model, query)(lazy[lazy.index.to_series() < 200])  # the second partition is empty
            assert isinstance(found, da.Array)
            assert_same(found.compute(), getattr(model, query)(TABLE[:200]))


def test_error_bars_preimages_and_counts_are_lazy_too():
    lazy = da.from_array(X, (300, 3))
    process = GaussianProcessRegressor(optimizer=None).fit(X[:50], X[:50, :2])
    for found, expected in zip(
        process.predict(lazy, return_std=True), process.predict(X, return_std=True), strict=True
    ):
        assert_same(found.compute(), expected)
    pca = KernelPCA(2, kernel="rbf", fit_inverse_transform=True).fit(X[:50])
    assert_same(pca.inverse_transform(pca.transform(lazy)).compute(), pca.inverse_transform(pca.transform(X)))
    counts, words = ExactFeatures(Spectrum(2)).fit(WORDS), dd.from_pandas(WORDS, npartitions=2)
    assert_same(counts.transform(words[words.index.to_series() < 200]).compute(), counts.transform(WORDS[:200]))


def test_nothing_is_computed_until_it_is_asked_for():
    unreadable = da.from_array(X, (300, 3)).map_blocks(lambda block: 1 / 0, meta=X[:0])
    predictions = SVR().fit(X[:50], y[:50]).predict(unreadable)
    assert predictions.shape == (600,)
    with pytest.raises(ZeroDivisionError):
        predictions.compute()


def test_a_later_fit_does_not_change_a_lazy_answer():
    model = SVC().fit(X[:50], LABELS[:50])
    expected, predictions = model.predict(X), model.predict(da.from_array(X, (300, 3)))
    model.fit(X[50:100], y[50:100] > 0)
    assert_same(predictions.compute(), expected)


def test_bad_input_is_named():
    lazy = da.from_array(X, (300, 3))
    with pytest.raises(ValueError, match="n_landmarks"):
        KernelRidge().fit(lazy, y)
    with pytest.raises(ValueError, match="on rows in memory"):
        RandomFourierFeatures().fit(lazy)
    with pytest.raises(ValueError, match="X has 600 and y has 599"):
        KernelRidge(**FEW).fit(lazy, y[1:])
    with pytest.raises(ValueError, match="NaN"):
        KernelRidge(**FEW).fit(da.where(lazy > 0.99, np.nan, lazy), y)


def test_a_search_spreads_over_the_cluster(client):
    search = KernelSearchCV(SVC(), {"C": [0.1, 1, 10], "gamma": [0.1, 1, 3]}, cv=3, n_jobs=-1)
    expected = clone(search).fit(X, LABELS)
    with distributed.get_task_stream(client) as stream, joblib.parallel_config(backend="dask"):
        search.fit(X, LABELS)
    assert stream.data
    assert_allclose(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])


def test_a_worker_killed_in_mid_fit_changes_nothing(tmp_path):
    reads, death, parent = str(tmp_path / "reads"), str(tmp_path / "death"), os.getpid()

    def read(block):
        """The worker that makes the fifteenth read dies on the spot, some passes into the fit."""
        with open(reads, "ab") as log:
            log.write(b".")
        if os.path.getsize(reads) >= 15 and os.getpid() != parent and not os.path.exists(death):
            Path(death).touch()
            os._exit(1)
        return block

    model = SVC(**FEW).fit(da.from_array(X, (300, 3)).map_blocks(read, meta=X[:0]), LABELS)
    assert os.path.exists(death) and os.path.getsize(reads) > 20
    assert_same_model(model, SVC(**FEW).fit(X, LABELS), X)
