"""An answer does not depend on the batch, the order of rows, the threads or the container, beyond `tol`."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import mercer
from mercer import kernels as mk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TOL = 1e-5
SVM = {"tol": TOL}
MACHINES = {
    "SVC": partial(mercer.SVC, **SVM),
    "NuSVC": partial(mercer.NuSVC, nu=0.6, **SVM),
    "SVR": partial(mercer.SVR, **SVM),
    "NuSVR": partial(mercer.NuSVR, **SVM),
    "OneClassSVM": partial(mercer.OneClassSVM, **SVM),
    "KernelRidge": partial(mercer.KernelRidge, fit_intercept=True),
    "KernelPCA": partial(mercer.KernelPCA, 2),
    "KernelKMeans": partial(mercer.KernelKMeans, 2),
    "GaussianProcessRegressor": partial(mercer.GaussianProcessRegressor, noise=0.1, optimizer=None),
}
COLUMNS = ["a", "b", "c"]
cases = pytest.mark.parametrize(("name", "seed"), [(name, seed) for name in MACHINES for seed in range(3)])


def draw(name, seed, n=90):
    """A machine with some kernel, and rows in two groups, of which a few are repeated."""
    rng = np.random.default_rng([seed, list(MACHINES).index(name)])
    width = float(rng.uniform(1.5, 3))
    kernels = [
        mk.Gaussian(width),
        mk.Matern([width, 2.0, 3.0]) + 0.05 * mk.Polynomial(2, 1.0, 0.1),
        mk.Laplacian(2 * width).on([0, 2]) * mk.Gaussian(width).on([1]),
    ]
    X = rng.normal(size=(n, 3)) + 4 * (np.arange(n) % 2)[:, None]
    X[-4:] = X[:4]
    y = np.sin(X[:, 0]) + X[:, 1] - X[:, 2] + 0.2 * rng.normal(size=n)
    machine = MACHINES[name](kernel=kernels[seed])
    return machine, X, np.digitize(y, np.quantile(y, [1 / 3, 2 / 3])) if is_classifier(machine) else y, rng


def answer(model, X):
    if is_classifier(model):
        model.set_params(decision_function_shape="ovo")  # votes would jump
    method = next(name for name in ("decision_function", "transform", "predict") if hasattr(model, name))
    values = np.asarray(getattr(model, method)(X))
    return np.sort(values, axis=1) if isinstance(model, mercer.KernelKMeans) else values  # clusters have no order


def frame(X):
    return pd.DataFrame(X, columns=COLUMNS)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "pandas": lambda X: frame(X).set_axis(np.arange(len(X))[::-1]),
    "polars": lambda X: pytest.importorskip("polars").from_pandas(frame(X)),
    "arrow": lambda X: pa.table(frame(X)),
    "arrow batch": lambda X: pa.RecordBatch.from_pandas(frame(X)),
}
SERIES = {
    "pandas": pd.Series,
    "polars": lambda y: pytest.importorskip("polars").Series(y),
    "arrow": lambda y: pa.chunked_array([y]),
    "arrow batch": pa.array,
}


@cases
def test_the_batch(name, seed):
    machine, X, y, rng = draw(name, seed)
    model = machine.set_params(**({"tol": 1e-3} if "SV" in name else {})).fit(X, y)
    batch = 2 + 2 * rng.normal(size=(20_000, 3))  # enough for single precision
    batch[::997] *= 60
    rows = np.r_[0:20_000:997, rng.choice(20_000, 20)]
    alone = np.concatenate([answer(model, batch[[row]]) for row in rows])
    assert_allclose(answer(model, batch)[rows], alone, rtol=1e-9, atol=getattr(model, "tol", 0) or 1e-9)


@cases
def test_the_order_of_rows(name, seed):
    machine, X, y, rng = draw(name, seed)
    order = rng.permutation(len(X))
    # Each fit's gradient is within tol of the optimum's; its values, within a small multiple.
    assert_allclose(answer(clone(machine).fit(X[order], y[order]), X), answer(machine.fit(X, y), X), atol=10 * TOL)


@pytest.mark.parametrize("name", MACHINES)
def test_the_threads(name):
    machine, X, y, _ = draw(name, list(MACHINES).index(name) % 3, n=700)
    one, *more = (answer(clone(machine).set_params(n_jobs=n).fit(X, y), X) for n in (1, 2, 8))
    for found in more:
        assert_allclose(found, one, atol=TOL)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", MACHINES)
def test_the_container(name, container):
    for seed in (0, 2):
        machine, X, y, _ = draw(name, seed)
        rows, targets = CONTAINERS[container](X), SERIES.get(container, list)(y)
        assert_allclose(answer(clone(machine).fit(rows, targets), rows), answer(machine.fit(X, y), X), atol=TOL)


@pytest.mark.parametrize("name", MACHINES)
def test_dask_as_the_container(name):
    da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
    machine, X, y, _ = draw(name, 0)
    assert_allclose(answer(machine.fit(X, y), da.from_array(X, (37, 2))), answer(machine, X), atol=1e-9)
    if "n_landmarks" in machine.get_params():
        machine.set_params(n_landmarks=10, **({"tol": 0.05} if "SV" in name else {}))
        lazy = dd.from_pandas(frame(X).assign(y=y), npartitions=2)
        found = answer(clone(machine).fit(lazy[COLUMNS], lazy.y), lazy[COLUMNS])
        assert_allclose(found, answer(machine.fit(X, y), X), atol=TOL)


@pytest.mark.parametrize("container", SERIES)
@pytest.mark.parametrize("kernel", ["rbf", mk.Gaussian().on(["c", "a"]), lambda A, B: np.asarray(A) @ np.asarray(B).T])
def test_columns_are_never_matched_by_position(container, kernel):
    _, X, y, _ = draw("KernelRidge", 0)
    rows = CONTAINERS[container](X)
    model = mercer.KernelRidge(kernel=kernel).fit(rows, y)
    assert_allclose(model.predict(rows), mercer.KernelRidge(kernel=kernel).fit(frame(X), y).predict(frame(X)))
    with pytest.raises(ValueError, match="same order"):
        model.predict(rows[COLUMNS[::-1]] if container == "pandas" else rows.select(COLUMNS[::-1]))


def test_a_function_gets_arrays_from_a_frame_that_is_not_pandas():
    _, X, y, _ = draw("KernelRidge", 0)
    machine = mercer.KernelRidge(kernel=lambda A, B: A[:, :1] @ B[:, :1].T)
    rows = pa.table(frame(X))
    assert_allclose(clone(machine).fit(rows, y).predict(rows), machine.fit(X, y).predict(X))
