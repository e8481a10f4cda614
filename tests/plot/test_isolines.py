import matplotlib.pyplot as plt
import numpy as np
import pytest
from drawn import levels, named, new_axes, points

from mercer import plot
from mercer.kernels import BSpline, Gaussian, Polynomial

U, V, SQUARE = (1, 2), (3, 1), (-2, 2, -2, 2)


def quadratic(weights, heights, c=0):
    kernel = Polynomial(degree=2, coef0=c)
    return plot.isolines(kernel, [U, V], weights, levels=heights, limits=SQUARE, ax=new_axes())


def test_a_sum_of_squares_draws_ellipses():
    ax = quadratic([1, 1], [2, 8])
    assert list(levels(ax, "isolines")) == [2, 8]
    for level, line in levels(ax, "isolines").items():
        x, y = line.T
        np.testing.assert_allclose(10 * x**2 + 5 * y**2 + 10 * x * y, level, atol=1e-3)
    assert not named(ax, "zero")
    assert points(ax, "anchors") == [list(U), list(V)]


def test_a_difference_draws_hyperbolas_and_their_asymptotes():
    ax = quadratic([1, -1], [-4, 0, 4])
    lines = levels(ax, "isolines") | levels(ax, "zero")
    assert list(lines) == [-4, 4, 0]
    for level, line in lines.items():
        x, y = line.T
        np.testing.assert_allclose(-8 * x**2 + 3 * y**2 - 2 * x * y, level, atol=1e-3)


def test_the_constant_moves_the_ellipse():
    x, y = levels(quadratic([1, 1], [3], c=1), "isolines")[3].T
    a, b, c, d, e = np.linalg.lstsq(np.column_stack([x * x, x * y, y * y, x, y]), np.ones(len(x)))[0]
    np.testing.assert_allclose(np.linalg.solve([[2 * a, b], [b, 2 * c]], [-d, -e]), [-1 / 5, -2 / 5], atol=1e-4)


@pytest.mark.parametrize("sigma", [1e-3, 1, 500])
def test_a_gaussian_draws_whole_circles_at_any_scale(sigma):
    ax = plot.isolines(Gaussian(sigma=sigma), [(7, -3)], ax=new_axes())
    assert len(levels(ax, "isolines")) >= 5
    for level, line in levels(ax, "isolines").items():
        radius = sigma * np.sqrt(-2 * np.log(level))
        np.testing.assert_allclose(np.linalg.norm(line - (7, -3), axis=1), radius, rtol=1e-3)
        assert radius < ax.get_xlim()[1] - 7 < 4 * sigma


def test_a_function_of_four_anchors():
    near, far = Gaussian(sigma=1), Polynomial(degree=2, coef0=1)
    a, b, c, d = anchors = (0, 0), (1, 0), (1, 1), (0, 2)
    ax = plot.isolines(
        lambda x: near(x, [a]) * far(x, [b]) + near(x, [c]) * far(x, [d]), anchors, limits=(-2, 1, 1, 3), ax=new_axes()
    )
    assert ax.images[0].get_array()[0, -1] == pytest.approx(9 + 4 / np.e)  # the corner (1, 1)


def test_no_zero_line_where_all_kernels_have_vanished():
    ax = plot.isolines(BSpline(width=0.5), [(-0.4, 0), (0.4, 0)], [1, -1], limits=SQUARE, ax=new_axes())
    line = levels(ax, "zero")[0]
    np.testing.assert_allclose(line[:, 0], 0, atol=1e-9)
    assert np.ptp(line[:, 1]) == pytest.approx(2, abs=0.05)


def test_weights_that_cancel_leave_a_blank_picture():
    ax = plot.isolines(Gaussian(), [U, U], [1, -1], ax=new_axes())
    assert not named(ax, "isolines") + named(ax, "zero")


def test_without_axes_a_figure_is_made():
    plt.switch_backend("agg")
    ax = plot.isolines(Gaussian(sigma=2), U)
    assert ax.figure is plt.gcf()
    assert (ax.get_xlabel(), ax.get_title()) == ("x₁", str(Gaussian(sigma=2)))
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"anchors": [(1, 2, 3)]}, "two finite coordinates"),
        ({"anchors": [(1, np.nan)]}, "two finite coordinates"),
        ({"weights": [1, 2]}, "each of the 1 anchors"),
        ({"limits": (1, 0, 0, 1)}, "rising"),
        ({"limits": (0, 1)}, "left, right, bottom, top"),
        ({"levels": 0}, "levels"),
        ({"kernel": "rbf"}, "kernel object"),
        ({"kernel": lambda x: x}, "one value a point"),
        ({"kernel": lambda x: x[:, 0], "weights": [1]}, "weights go with a kernel"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        plot.isolines(**{"kernel": Gaussian(), "anchors": [U]} | arguments, ax=new_axes())
