import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import LinAlgWarning
from sklearn import kernel_ridge
from sklearn.linear_model import Ridge

from mercer import KernelRidge
from mercer.kernels import Gaussian


def problem(n, n_targets=None, width=4):
    rng = np.random.default_rng(0)
    X = rng.random((n, width))
    y = np.sin(3 * X[:, : n_targets or 1]) + 0.1 * rng.standard_normal((n, n_targets or 1)) + 2
    return X, y if n_targets else y[:, 0], rng.uniform(0.2, 3, n), rng.random((20, width))


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian", "cosine", "chi2"])
@pytest.mark.parametrize("n_targets, alpha", [(None, 0.3), (1, 1), (3, [0.1, 2, 0.1])])
def test_agrees_with_scikit_learn(kernel, n_targets, alpha):
    X, y, weights, new = problem(60, n_targets)
    ours = KernelRidge(alpha, kernel=kernel, gamma=0.7).fit(X, y, weights)
    theirs = kernel_ridge.KernelRidge(np.array(alpha, float, ndmin=1), kernel=kernel, gamma=0.7).fit(X, y, weights)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-9)
    assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-9)


def test_sparse_and_precomputed_input_give_the_dense_model():
    X, y, _, new = problem(50)
    X[X < 0.6] = 0
    kernel = Gaussian(0.8)
    expected = KernelRidge(kernel=kernel).fit(X, y).predict(new)
    assert_allclose(KernelRidge(kernel=kernel).fit(sparse.csr_array(X), y).predict(sparse.coo_array(new)), expected)
    assert_allclose(KernelRidge(kernel="precomputed").fit(kernel(X), y).predict(kernel(new, X)), expected)


@pytest.mark.parametrize("n, cache_size, n_targets", [(3100, None, None), (700, 1, 2)])
def test_conjugate_gradients_are_as_accurate_as_a_factorisation(n, cache_size, n_targets):
    X, y, weights, new = problem(n, n_targets)
    weights[::7] = 0
    ours = KernelRidge(0.1, kernel="rbf", gamma=2, cache_size=cache_size).fit(X, y, weights)
    theirs = kernel_ridge.KernelRidge(0.1, kernel="rbf", gamma=2).fit(
        X[weights > 0], y[weights > 0], weights[weights > 0]
    )
    assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-7)
    assert_allclose(ours.dual_coef_[weights > 0], theirs.dual_coef_, atol=1e-6)
    assert not ours.dual_coef_[weights == 0].any()


@pytest.mark.parametrize("cache_size, matrices", [(None, 1.25), (2, 0.4)])
def test_holds_one_matrix_at_most(cache_size, matrices):
    X, y, weights, _ = problem(1500)
    model = KernelRidge(kernel="rbf", cache_size=cache_size, n_jobs=1).fit(X[:600], y[:600])
    tracemalloc.start()
    model.fit(X, y, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrices * 8 * len(X) ** 2


@pytest.mark.parametrize("offset", [0, 1e5])
def test_the_linear_kernel_with_an_intercept_is_ordinary_ridge(offset):
    X, y, weights, new = problem(40, 2)
    ours = KernelRidge(0.5, fit_intercept=True).fit(X + offset, y, weights)
    theirs = Ridge(0.5).fit(X + offset, y, weights)
    assert_allclose(ours.predict(new + offset), theirs.predict(new + offset), atol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-7)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_leave_one_out_residuals_are_those_of_refitting(kernel, fit_intercept):
    X, y, weights, _ = problem(15, 2)
    weights[3] = 0
    model = KernelRidge([0.1, 1], kernel=kernel, fit_intercept=fit_intercept)
    residuals = model.fit(X, y, weights).loo_residuals()
    for row, others in enumerate(~np.eye(15, dtype=bool)):
        refitted = model.fit(X[others], y[others], weights[others]).predict(X[[row]])[0]
        assert_allclose(residuals[row], y[row] - refitted, atol=1e-9)


def test_leave_one_out_with_a_precomputed_kernel():
    X, y, _, _ = problem(15)
    expected = KernelRidge(kernel=Gaussian()).fit(X, y).loo_residuals()
    assert expected.shape == (15,)
    assert_allclose(KernelRidge(kernel="precomputed").fit(Gaussian()(X), y).loo_residuals(), expected)


def test_leave_one_out_with_an_indefinite_kernel():
    X, y, _, _ = problem(200)
    model = KernelRidge(0.01, kernel="sigmoid", gamma=3, coef0=-2)
    with pytest.warns(LinAlgWarning):
        residual, refitted = model.fit(X, y).loo_residuals()[0], model.fit(X[1:], y[1:]).predict(X[:1])[0]
    assert residual == pytest.approx(y[0] - refitted)


def test_the_model_keeps_its_own_copy_of_the_rows():
    X, y, _, new = problem(15)
    model = KernelRidge(kernel="rbf").fit(X, y)
    expected = KernelRidge(kernel="rbf").fit(X.copy(), y.copy())
    X[:], y[:] = 0, 0
    assert_allclose(model.predict(new), expected.predict(new))
    assert_allclose(model.loo_residuals(), expected.loo_residuals())


def test_a_singular_system_warns_and_gives_least_squares():
    with pytest.warns(LinAlgWarning, match="Raise alpha"):
        model = KernelRidge(0, kernel="rbf").fit([[0], [0], [1]], [0, 2, 5])
    assert_allclose(model.predict([[0], [1]]), [1, 5])


@pytest.mark.parametrize("alpha", [-1, np.nan, "big", [1, 2, 3]])
def test_a_bad_alpha_is_named(alpha):
    with pytest.raises(ValueError, match="alpha"):
        KernelRidge(alpha).fit(*problem(10, 2)[:2])
