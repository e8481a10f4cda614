"""The interpreter's functions, the fused route at its edges, and which route a formula takes."""

import numpy as np
import pytest
from kernel_cases import Cauchy, Untraceable
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from mercer import kernels as mk
from mercer.backends.cpu import patches, pieces, sweep
from mercer.backends.cpu.program import Program
from mercer.formula.leaves import Dot, SquaredDistance

WIDE, NEAR, POSITIVE = np.linspace(-40, 40, 1001), np.linspace(-1e-5, 1e-5, 100), np.geomspace(1e-12, 1e12, 1001)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("function", "x", "condition"),
    [
        (np.exp, WIDE, 40),
        (lambda x: np.exp(-x), WIDE + 40 - WIDE.clip(0), 40),
        (np.tanh, np.append(WIDE, NEAR), 1),
        (np.sin, np.append(NEAR, np.linspace(-1.5, 1.5, 100)), 1),
        (lambda x: 2 + np.cos(x), WIDE, 40),
        (np.log, POSITIVE[POSITIVE != 1] * 1.01, 1),
        (np.log1p, POSITIVE, 1),
        (np.sqrt, POSITIVE, 1),
        (lambda x: x**-1.3, POSITIVE[:900], 40),
        (lambda x: x**7 / (1 + x**2) ** 3, WIDE, 2),
        (lambda x: 2.0**x * np.abs(x) + np.minimum(x, -3) * np.maximum(0.5, x), WIDE[:400], 2),
    ],
)
def test_functions_are_good_to_a_few_roundings(function, x, condition, dtype):
    program, values = Program(function(SquaredDistance(width=1.0) if x.min() >= 0 else Dot())), x.astype(dtype)
    expected = function(values.astype(np.longdouble))
    assert not program.has_foreign
    sweep.in_place(program, values)
    assert_allclose(values, expected, rtol=4 * condition * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", [np.exp, np.log, np.sqrt, np.tanh, np.reciprocal, lambda x: x**0.25])
def test_functions_at_the_ends_of_their_range(function, dtype):
    values = np.array([-1e30, -1, 0, 1, np.nan, *([1e30] if function is np.exp else [])], dtype)
    with np.errstate(all="ignore"):
        expected = function(values)
    sweep.in_place(Program(function(Dot())), values)
    assert_allclose(values, expected, rtol=1e-6)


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
    points, coef = mk.Gaussian(sigma=1.5)._points(X), np.linspace(-1, 2, n_rows)
    assert (points.parts[0].rest is not None) == sparse.issparse(X)
    expected = rbf_kernel(X[3 : 3 + n_rows], X[50 : 50 + n_columns], gamma=1 / 4.5)
    for each, error in ((points.single(), 3e-6), (points, 1e-13)):
        A, B = each[3 : 3 + n_rows], each[np.arange(50, 50 + n_columns)]
        guarded = np.full((n_rows + 2, n_columns), 7, each.dtype)
        assert_allclose(patches.fill(A, B, guarded[1:-1]), expected, atol=error)
        assert (guarded[[0, -1]] == 7).all()
        assert_allclose(patches.weighted_sums(A, coef[None])(B)[0], coef @ expected, atol=10 * error)


@pytest.mark.parametrize("X", [dense(7) - 5, mixed()], ids=["dense", "sparse"])
@pytest.mark.parametrize("degree", [1, 2, 3, 4])
def test_patches_give_polynomials(X, degree):
    points, coef = mk.Polynomial(degree, coef0=-0.5, gamma=0.2)._points(X).single(), np.linspace(-1, 2, 41)
    A, B = points[:41], points[100:150]
    expected = polynomial_kernel(X[:41], X[100:150], degree=degree, gamma=0.2, coef0=-0.5)
    assert patches.can_fuse(A, B)
    assert_allclose(A.block(B), expected, rtol=1e-5, atol=1e-6)
    assert_allclose(A.weighted_sums(coef[None])(B)[0], coef @ expected, atol=3e-5)


@pytest.mark.parametrize("kernel", [mk.Gaussian(), mk.Matern(nu=7.5), mk.Gaussian() ** 3 * mk.Matern()], ids=str)
def test_far_points_give_next_to_nothing(kernel):
    points = kernel._points(np.linspace(-1000, 1000, 16)[:, None]).single()
    assert_allclose(points.block(points), np.eye(16), atol=1e-17, rtol=1e-6)


def test_close_points_far_from_the_centre_keep_their_distance():
    X = np.repeat([[-30.0, 1], [30, 2]], 20, axis=0) + np.random.default_rng(0).integers(0, 4, (40, 2)) / 256
    points = mk.Matern(nu=0.5)._points(X).single()
    assert patches.can_fuse(points, points)
    assert_allclose(points.block(points), mk.Matern(nu=0.5)(X), atol=5e-6)


@pytest.mark.parametrize(
    ("kernel", "fused"),
    [
        (mk.Gaussian() + mk.Polynomial(2, 1.0), True),
        ((2 * mk.Matern().on([0, 3])).named("near"), True),
        (mk.RationalQuadratic(alpha=2.5) * mk.Gaussian(3), True),
        (mk.Polynomial(2, 1.0).normalized(), True),
        (mk.Periodic(), True),
        (mk.Sigmoid(), True),
        (Cauchy(power=1.5), True),
        (Untraceable(), False),
        (mk.Laplacian(), False),
        (mk.Gaussian().on(0) + mk.Gaussian().on(1), False),
    ],
    ids=str,
)
def test_which_formulas_are_fused(kernel, fused):
    points = kernel._points(dense(7)).single()
    assert patches.can_fuse(points, points) == fused


def test_other_points_take_the_general_route():
    points, wide = mk.Gaussian()._points(dense(7)[:200]), mk.Gaussian()._points(dense(2100)).single()
    assert not any(
        patches.can_fuse(*pair) for pair in [(points, points), (points.single(), points.single()[:15]), (wide, wide)]
    )


def test_a_users_gaussian_is_the_built_in_program():
    class Own(mk.DistanceKernel):
        def profile(self, squared_distance):
            return np.exp(-squared_distance / 2)

    ours, theirs = (Program(kernel._formula()) for kernel in (mk.Gaussian(), Own()))
    assert len(ours.codes) == 1 and (ours.codes == theirs.codes).all() and (ours.numbers[8] == theirs.numbers[8]).all()


def test_a_new_kernel_compiles_nothing():
    def compiled_after(kernel):
        points = kernel._points(dense(7))
        for each in (points, points.single()):
            each.block(each), each.block(each[:3]), each.weighted_sums(np.ones((1, 400)))(each)
        return pieces.compute_piece.cache_info().misses, len(sweep._interpret.signatures)

    before = compiled_after(mk.Gaussian())
    assert compiled_after(mk.Radial(lambda r: np.cos(r) / (1 + r**3)) + mk.Matern(nu=2.5) * mk.Linear()) == before


class Profile(mk.DistanceKernel):
    def __init__(self, function):
        self.function = function

    def profile(self, squared_distance):
        return self.function(squared_distance)


@pytest.mark.parametrize(
    "function",
    [
        lambda d: np.exp(-np.sqrt(d + np.finfo(float).eps)),
        lambda d: np.exp(-((d + 1e-12) ** 0.25)),
        lambda d: 1e-9 / (d + 1e-9) + np.log(d + 1e-9) / 20,
        lambda d: np.exp(-np.clip(d, 1e-12, np.finfo(float).max)),
        lambda d: np.exp(-np.minimum(d, 1e10)),
        lambda d: np.log(np.exp(-9 * d) + np.exp(-10 * d) + 1e-300) / 400,
        lambda d: (np.exp(-5 * d) + np.exp(-9 * d)) ** 0.1,
        lambda d: np.exp(-d) * (1e160 + d) * (1e160 + d) ** 0 / 1e160,
    ],
)
def test_shortcuts_keep_a_profiles_values_in_large_blocks(function):
    X = np.random.default_rng(0).normal(size=(800, 3))
    points, expected = Profile(function)._points(X), function(cdist(X, X, "sqeuclidean"))
    assert_allclose(points.block(points), expected, rtol=0, atol=1e-12)
    if (single := points.single()) is not None and not points.plan.program.has_foreign:
        assert_allclose(single.block(single), expected, rtol=0, atol=2e-5)
