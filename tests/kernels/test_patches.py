import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from mercer.kernels import Gaussian, Polynomial


def dense(width):
    return np.random.default_rng(0).standard_normal((400, width)) * 2 / np.sqrt(width) + 5


def mixed():
    """Full, common and rare columns, and some empty rows."""
    rng = np.random.default_rng(0)
    used = rng.random((400, 200)) < np.repeat([0.9, 0.1, 0.005], [3, 40, 157])
    used[::9] = False
    return sparse.csr_array(used * rng.random(used.shape))


@pytest.mark.parametrize("X", [dense(1), dense(7), dense(256), mixed()], ids=["1", "7", "256", "sparse"])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(1, 16), (5, 17), (6, 32), (7, 47), (100, 250)])
def test_patches_give_the_kernel_at_every_edge(X, n_rows, n_columns):
    kernel, coef = Gaussian(sigma=1.5), np.linspace(-1, 2, n_rows)
    points = kernel._prepare(X).single()
    assert (points.rest is not None) == sparse.issparse(X)
    A, B = points[3 : 3 + n_rows], points[np.arange(50, 50 + n_columns)]
    expected = rbf_kernel(X[3 : 3 + n_rows], X[50 : 50 + n_columns], gamma=1 / 4.5)
    fused, guarded = kernel._fused(A, B), np.full((n_rows + 2, n_columns), 7, np.float32)
    assert_allclose(fused.fill(A, B, guarded[1:-1]), expected, atol=3e-6)
    assert (guarded[[0, -1]] == 7).all()
    assert_allclose(fused.weighted_sums(A, coef, B), coef @ expected, atol=3e-5)


@pytest.mark.parametrize("X", [dense(7) - 5, mixed()], ids=["dense", "sparse"])
@pytest.mark.parametrize("degree", [1, 2, 3, 4])
def test_patches_give_polynomials(X, degree):
    kernel, coef = Polynomial(degree, coef0=-0.5, gamma=0.2), np.linspace(-1, 2, 41)
    points = kernel._prepare(X).single()
    A, B = points[:41], points[100:150]
    expected = polynomial_kernel(X[:41], X[100:150], degree=degree, gamma=0.2, coef0=-0.5)
    assert_allclose(kernel._block(A, B), expected, rtol=1e-5, atol=1e-6)
    assert_allclose(kernel._fused(A, B).weighted_sums(A, coef, B), coef @ expected, atol=3e-5)


def test_far_points_give_next_to_nothing():
    kernel = Gaussian(sigma=1)
    points = kernel._prepare(np.linspace(-100, 100, 16)[:, None]).single()
    assert_allclose(kernel._block(points, points) * (1 - np.eye(16)), 0, atol=1e-17)


def test_other_points_take_the_general_route():
    kernel = Gaussian()
    points = kernel._prepare(dense(7))
    single = points.single()
    wide = kernel._prepare(dense(300)).single()
    assert [kernel._fused(*pair) for pair in [(points, points), (single, single[:15]), (wide, wide)]] == [None] * 3
