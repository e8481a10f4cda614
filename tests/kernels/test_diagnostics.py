import numpy as np
import pytest
from kernel_cases import samples
from numpy.testing import assert_allclose

from mercer.kernels import FeatureMap, Gaussian, Linear, Spectrum, Stationary, check_kernel, operator_spectrum

X = samples("numbers", 20)


def test_a_valid_kernel_passes_although_singular():
    report = check_kernel(Linear(), 1e6 * X)
    assert report and report.n_samples == 20
    assert "positive semi-definite: yes" in str(report)


def test_asymmetry_is_found():
    report = check_kernel(Stationary(np.exp), [[0], [1]])
    assert not report and not report.is_symmetric and not report.is_psd
    assert report.asymmetry == pytest.approx(np.e - 1 / np.e)


@pytest.mark.parametrize("kernel", [FeatureMap(lambda X: X - X.mean(axis=0)), lambda X, Z: X @ Z.T / len(X)])
def test_dependence_on_the_batch_is_found(kernel):
    report = check_kernel(kernel, X)
    assert report.is_psd and not report.blocks_agree and not report


@pytest.mark.parametrize("n", [1, 2, 7])
def test_few_rows_or_a_sample_of_them(n):
    assert check_kernel(Spectrum(), samples("dna", 30), max_samples=n).n_samples == n


def test_gaussian_spectrum_by_quadrature():
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    weights /= weights.sum()
    spectrum = operator_spectrum(Gaussian(0.5**0.5), nodes[:, None], weights)
    assert_allclose(spectrum.eigenvalues[:12], 0.5 ** np.arange(1, 13), rtol=0, atol=1e-14)
    functions = spectrum.eigenfunctions(nodes[:, None])[:, :12]
    assert_allclose(functions.T * weights @ functions, np.eye(12), atol=1e-10)
    grid = np.linspace(-2, 2, 1100)[:, None]
    functions = spectrum.eigenfunctions(grid)
    assert_allclose(functions[:, :1], 3**0.25 * np.exp(-(grid**2) / 2), atol=1e-12)
    few = functions[::100]
    assert_allclose(few * spectrum.eigenvalues @ few.T, Gaussian(0.5**0.5)(grid[::100]), atol=1e-10)


def test_linear_spectrum_of_a_sample_is_that_of_its_moments():
    spectrum = operator_spectrum(Linear(), X)
    assert_allclose(spectrum.eigenvalues, [*np.linalg.eigvalsh(X.T @ X / 20)[::-1], *np.zeros(17)], atol=1e-14)
    assert not spectrum.eigenfunctions(X)[:, 3:].any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((Linear(), X, np.ones(3)), "weights"),
        ((Linear(), X, -np.ones(20)), "weights"),
        ((Linear, X), "kernel object"),
        ((Linear(), []), "0 samples"),
        ((Stationary(np.exp), X[:, :1]), "not symmetric"),
        ((Linear(), np.ones((100_000, 1))), "GB"),
    ],
)
def test_spectrum_refusals(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        operator_spectrum(*arguments)
