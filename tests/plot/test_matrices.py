import numpy as np
import pytest
from drawn import legend, new_axes, ticks

from mercer import KernelPCA, plot
from mercer.kernels import BagOfWords, Gaussian, Linear, Sigmoid, operator_spectrum


def test_the_matrix_is_sorted_by_label():
    texts, labels = ["red fox", "blue sky", "red red hen", "blue sky above"], ["x", "$_$", "x", "$_$"]
    ax = plot.gram(BagOfWords(), texts, labels, ax=new_axes())
    ax.figure.draw_without_rendering()
    assert ax.images[0].get_array().tolist() == [[2, 2, 0, 0], [2, 3, 0, 0], [0, 0, 2, 1], [0, 0, 1, 2]]
    assert (ticks(ax.yaxis), ax.get_yticks().tolist()) == (["$_$", "x"], [0.5, 2.5])


def test_many_rows_are_thinned_and_signs_centred():
    X = np.linspace(-1, 3, 50_000)[:, None]
    ax = plot.gram(Linear(), X, ax=new_axes())
    np.testing.assert_allclose(ax.images[0].get_array(), X[::50] @ X[::50].T, atol=1e-12)
    assert ax.images[0].norm(0) == 0.5
    assert ax.get_xlabel() == "rows, 1,000 of 50,000"


def test_the_gaussian_operators_eigenvalues_halve():
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    found = operator_spectrum(Gaussian(sigma=0.5**0.5), nodes[:, None], weights / weights.sum())
    ax = plot.spectrum(found, count=10, ax=new_axes())
    ranks, values = ax.lines[0].get_data()
    assert (ranks.tolist(), ax.get_yscale(), ax.get_legend()) == (list(range(1, 11)), "log", None)
    np.testing.assert_allclose(values, 0.5**ranks)


def test_spectra_share_axes_and_negative_values_show():
    X = [[1.0], [2.0]]
    ax = plot.spectrum(np.linalg.eigvalsh(Sigmoid()(X)), label="sigmoid", ax=new_axes())
    plot.spectrum(KernelPCA(1).fit(X), label="linear", ax=ax)
    sigmoid, negative, linear = ax.lines
    np.testing.assert_allclose(negative.get_xydata(), [[2, 0.090866576483]])
    np.testing.assert_allclose(linear.get_xydata(), [[1, 0.5]])
    assert legend(ax) == ["sigmoid", "sigmoid, negative", "linear"]
    assert sigmoid.get_color() != linear.get_color()


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="kernel object"):
        plot.gram("rbf", [[1.0]], ax=new_axes())
    for source in (KernelPCA(), np.eye(2), [0, 0], [np.nan]):
        with pytest.raises(ValueError, match="finite eigenvalues"):
            plot.spectrum(source, ax=new_axes())
