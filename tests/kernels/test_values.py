"""Values that were computed independently."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mercer import kernels as mk


def column(*values):
    return np.array(values, float).reshape(-1, 1)


def spline(degree, t):
    return mk.BSpline(degree)([[0]], column(*t))[0]


@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (mk.Gaussian(2), 0.043936933623),
        (mk.Laplacian(2), 0.030197383422),
        (mk.Laplacian(2, norm=2), 0.082084998624),
        (mk.Exponential(2), 0.535261428519),
        (mk.Cosine(), 0),
    ],
)
def test_from_the_origin_to_three_four(kernel, value):
    assert kernel([[0, 0]], [[3, 4]]) == pytest.approx(value, abs=1e-12)


def test_cubic_spline():
    assert_allclose(spline(3, [0, 0.5, 1, 1.5, 2, -1, 9]), [2 / 3, 23 / 48, 1 / 6, 1 / 48, 0, 1 / 6, 0], atol=1e-15)


@pytest.mark.parametrize(("degree", "error"), [(3, 0.042828), (7, 0.020606), (31, 0.005037)])
def test_rescaled_splines_tend_to_a_gaussian(degree, error):
    t = np.arange(0, 6, 0.01)
    values = spline(degree, t * np.sqrt((degree + 1) / 12))
    assert np.abs(values / values[0] - np.exp(-t * t / 2)).max() == pytest.approx(error, abs=1e-6)


def test_the_highest_spline_sums_to_one():
    assert spline(101, np.arange(-60, 60) + 0.3).sum() == pytest.approx(1, abs=1e-13)


GRID = 0.6 * np.array(list(np.ndindex(5, 5)))


@pytest.mark.parametrize(
    ("kernel", "X", "least"),
    [
        (mk.Radial(lambda r: r <= 0.5), column(0, 0.4, 0.8), 1 - np.sqrt(2)),
        (mk.Sigmoid(), column(1, 2), -0.090866576483),
        (mk.Polynomial(2, -1), column(0, 1), -0.618033988750),
        (mk.BSpline(radial=True), GRID, -0.001633352252),
        (mk.BSpline(), GRID, 0.002080088956),
    ],
)
def test_least_eigenvalues(kernel, X, least):
    report = mk.check_kernel(kernel, X)
    assert report.min_eigenvalue == pytest.approx(least, abs=1e-12)
    assert report.is_symmetric and report.blocks_agree
    assert kernel.is_psd == report.is_psd == bool(report) == (least > 0)


def test_sum_of_products_at_anchors():
    x, gaussian, square = [[1, 1]], mk.Gaussian(), mk.Polynomial(2, 1)
    value = gaussian(x, [[0, 0]]) * square(x, [[1, 0]]) + gaussian(x, [[1, 1]]) * square(x, [[0, 2]])
    assert value == pytest.approx(9 + 4 / np.e)


def test_conics():
    X = np.random.default_rng(0).normal(size=(6, 2))
    (a, b), anchors = X.T, [[1, 2], [3, 1]]
    assert_allclose(mk.Polynomial(2)(X, anchors) @ [1, 1], 10 * a * a + 5 * b * b + 10 * a * b)
    assert_allclose(mk.Polynomial(2)(X, anchors) @ [1, -1], -8 * a * a + 3 * b * b - 2 * a * b)
    centre = np.array([-1 / 5, -2 / 5])
    assert_allclose(*(mk.Polynomial(2, 1)(centre + side, anchors).sum(axis=1) for side in (X, -X)))


def test_periodic_is_valid_in_two_dimensions():
    assert_allclose(mk.Periodic()([[0, 0], [1, 0], [0, 1]]), 1)


@pytest.mark.parametrize("kernel", [mk.Gaussian(0.5**0.5), mk.Laplacian(), mk.Matern(1, 0.5), mk.Periodic(1, 4)])
def test_offsets_cancel(kernel):
    assert kernel([[1e9]], [[1e9 + 1]]) == pytest.approx(np.exp(-1), abs=1e-12)


def test_matern_of_high_order_is_nearly_gaussian():
    X = column(0, 1e-8, 0.01, 1, 3, 1e3)
    assert_allclose(mk.Matern(nu=999.2)(X), mk.Gaussian()(X), atol=3e-4)


def test_cosine_ignores_scale():
    assert mk.Cosine()([[3e-200, 4e-200]], [[4e200, 3e200]]) == pytest.approx(24 / 25)


def test_chi_squared_refuses_negative_input():
    with pytest.raises(ValueError, match="Negative values"):
        mk.ChiSquared()([[1, 2]], [[1, -2]])


def test_overflow_is_named():
    with pytest.raises(ValueError, match="overflow"), np.errstate(over="ignore"):
        mk.Polynomial(200).diag([[1e3]])
