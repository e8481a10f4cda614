import numpy as np
import pandas as pd
import pytest
from drawn import legend, named, new_axes, points
from scipy import sparse
from sklearn import gaussian_process, linear_model, svm

import mercer
from mercer import SVC, SVR, GaussianProcessRegressor, KernelRidge, NuSVR, plot
from mercer.inference.table_model import TableModel
from mercer.io import TableEncoder
from mercer.kernels import Gaussian
from mercer.machines.tags import MachineTags

X, Y = np.arange(5.0)[:, None], np.array([0, 4, 2, 0, 4.0])
RANDOM = np.random.default_rng(0)
WIDE = RANDOM.uniform(-2, 2, (40, 3))
WAVE = np.sin(2 * WIDE[:, 0]) + RANDOM.normal(0, 0.2, 40)


def draw(model, *data, **options):
    return plot.regression(model.fit(*data), *data, **options, ax=new_axes())


def edges(ax, label):
    return named(ax, label)[0].get_paths()[0].vertices.T


def test_the_tube():
    ax = draw(SVR(kernel="linear", C=2, epsilon=0.5, tol=1e-8), X, Y)
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, 3 / 4 * x + 1 / 2, atol=1e-6)
    x, y = edges(ax, "tube, ε = 0.5")
    np.testing.assert_allclose(np.unique((y - 3 / 4 * x - 1 / 2).round(5)), [-0.5, 0.5])
    assert points(ax, "margin vector") == [[0, 0], [4, 4]]
    assert points(ax, "outside") == [[1, 4], [3, 0]]


@pytest.mark.parametrize(
    "model",
    [NuSVR(nu=0.4, tol=1e-8), TableModel(TableEncoder(), SVR(tol=1e-8)), TableModel(TableEncoder(), NuSVR(tol=1e-8))],
    ids=["nu", "scaled target", "both"],
)
def test_margin_vectors_lie_on_the_tubes_edge(model):
    ax = draw(model, WIDE, 3 * WAVE + 10)
    assert ax.get_xlabel() == "prediction"
    x, y = edges(ax, legend(ax)[1])
    predicted, truth = np.array(points(ax, "margin vector")).T
    np.testing.assert_allclose(abs(y - x), abs(truth - predicted).mean(), atol=1e-5)


def test_the_bands_of_a_gaussian_process():
    model = GaussianProcessRegressor(Gaussian(sigma=0.7), noise=0.1, optimizer=None, fit_intercept=False)
    ax = draw(model, X, Y, limits=(-2, 7))
    reference = gaussian_process.GaussianProcessRegressor(gaussian_process.kernels.RBF(0.7), alpha=0.1, optimizer=None)
    for label, noise in (("95% for the function", 0), ("95% of new rows", 0.1)):
        x, y = edges(ax, label)
        mean, deviation = reference.fit(X, Y).predict(x[:, None], return_std=True)
        np.testing.assert_allclose(abs(y - mean), 1.959964 * np.sqrt(deviation**2 + noise), atol=1e-5)
    assert ax.get_xlim() == (-2, 7)


def test_a_new_machine_gets_its_band_and_error_bars_from_its_tags():
    class Bayesian(linear_model.BayesianRidge):
        _machine_tags = MachineTags(std="observation")

    ax = draw(model := Bayesian(), X, Y)
    x, y = edges(ax, "95% of new rows")
    mean, deviation = model.predict(x[:, None], return_std=True)
    np.testing.assert_allclose(abs(y - mean), 1.959964 * deviation, rtol=1e-6)
    np.testing.assert_allclose(mercer.predict(model, x[:, None], proba=True)["std"], deviation)


def test_of_scikit_learns_regressions_only_an_svr_has_a_tube():
    assert legend(draw(svm.SVR(epsilon=0.5), X, Y)) == ["prediction", "tube, ε = 0.5"]
    assert legend(draw(linear_model.HuberRegressor(), X, Y)) == ["prediction"]


def test_sparse_rows_too_wide_to_draw_are_refused():
    with pytest.raises(ValueError, match="too many to draw"):
        plot.regression(SVR().fit(X, Y), sparse.csr_array((5, 10**8)), Y)


def test_one_column_of_several():
    ax = draw(model := KernelRidge(kernel="rbf"), WIDE, WAVE, column=1)
    x, y = ax.lines[0].get_data()
    rows = np.tile(np.median(WIDE, axis=0), (len(x), 1))
    rows[:, 1] = x
    np.testing.assert_allclose(y, model.predict(rows), atol=1e-9)
    assert (ax.get_xlabel(), legend(ax)) == ("x₂", ["prediction"])
    assert points(ax, "rows") == np.column_stack([WIDE[:, 1], WAVE]).tolist()


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_are_an_axis(zone):
    days = pd.DataFrame({"day": pd.date_range("1970-01-11", periods=5, tz="UTC").tz_convert(zone)})
    ax = draw(TableModel(TableEncoder(), KernelRidge(alpha=1e-9)), days, 2 * X[:, 0])
    x, y = ax.lines[0].get_data()
    assert points(ax, "rows") == [[10, 0], [11, 2], [12, 4], [13, 6], [14, 8]]
    np.testing.assert_allclose(y, np.maximum(2 * (x - 10), 0), atol=1e-4)


def test_unsuitable_models_are_named():
    with pytest.raises(ValueError, match="SVC is no regression"):
        draw(SVC(), X, Y)
    with pytest.raises(ValueError, match="one value for each"):
        draw(KernelRidge(), X, np.column_stack([Y, Y]))
