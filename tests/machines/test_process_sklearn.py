"""scikit-learn's Gaussian-process code runs with one import changed."""

import numpy as np
import pytest
from mercer.gaussian_process.kernels import (
    RBF,
    DotProduct,
    ExpSineSquared,
    Matern,
    PairwiseKernel,
    RationalQuadratic,
    WhiteKernel,
)
from mercer.gaussian_process.kernels import ConstantKernel as Constant
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn import gaussian_process as theirs
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

import mercer
from mercer import gaussian_process as ours

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning:sklearn")

rng = np.random.default_rng(0)
X, NEW = rng.uniform(-2, 2, (50, 2)), rng.uniform(-2, 2, (7, 2))
Y = np.column_stack([3 + np.sin(2 * X[:, 0]), 40 * X[:, 1]]) + 0.1 * rng.standard_normal((50, 2))
SHARED = RBF(0.7)
KERNELS = [
    2.0 * RBF([1.0, 3.0]) + WhiteKernel(0.1),
    Constant(3.0, "fixed") * Matern(0.8, nu=0.5) + Matern([1.0, 2.0], (0.1, 10), nu=2.5),
    Matern(1.5, nu=1.2) + 0.3,
    RationalQuadratic(0.9, 2.0, length_scale_bounds="fixed") * ExpSineSquared(3.0, 40.0) + WhiteKernel(0.2, "fixed"),
    DotProduct(2.0) ** 2 + DotProduct(0.0, "fixed") + WhiteKernel(),
    (RBF() + WhiteKernel(0.3)) ** 2 * DotProduct(1.5) + WhiteKernel(0.1),
    SHARED + 0.5 * SHARED + WhiteKernel(0.05),
    WhiteKernel(2.0),
]
OPTIONS = [{"alpha": 0.01}, {"alpha": np.linspace(0.01, 0.2, 50), "normalize_y": True}]


def both(name, kernel, X, y, **options):
    return [getattr(module, name)(kernel, **options).fit(X, y) for module in (ours, theirs)]


def assert_same_answers(found, expected):
    for request in ({"return_std": True}, {"return_cov": True}):
        for one, other in zip(found.predict(NEW, **request), expected.predict(NEW, **request), strict=True):
            assert one.shape == other.shape
            assert_allclose(one, other, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("y", [Y[:, 0], Y, Y[:, :1]], ids=["one", "two", "column"])
@pytest.mark.parametrize("options", OPTIONS, ids=["alpha", "normalised"])
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_a_fixed_kernel_gives_their_answers(kernel, options, y):
    found, expected = both("GaussianProcessRegressor", kernel, X, y, optimizer=None, **options)
    assert_same_answers(found, expected)
    assert found.kernel_ == kernel and found.kernel_ is not kernel
    for name in "log_marginal_likelihood_value_", "L_", "X_train_", "y_train_":
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-7, atol=1e-9)
    assert_allclose(found.alpha_.ravel(), expected.alpha_.ravel(), rtol=1e-6)


@pytest.mark.parametrize("kernel", [each for each in KERNELS if each is not KERNELS[6]], ids=str)
def test_the_likelihood_and_its_gradient_are_theirs(kernel):
    theta = kernel.theta + 0.3 * np.cos(np.arange(kernel.n_dims))
    for name, y, options in ("GaussianProcessRegressor", Y, OPTIONS[1]), ("GaussianProcessClassifier", Y[:, 0] > 3, {}):
        found, expected = both(name, kernel, X, y, optimizer=None, **options)
        value, gradient = found.log_marginal_likelihood(theta, eval_gradient=True)
        assert value == pytest.approx(expected.log_marginal_likelihood(theta), abs=1e-5)
        differences = [
            (found.log_marginal_likelihood(theta + step) - found.log_marginal_likelihood(theta - step)) / 2e-3
            for step in 1e-3 * np.eye(len(theta))
        ]
        assert_allclose(gradient, differences, rtol=1e-3, atol=2e-3)
    assert found.log_marginal_likelihood() == pytest.approx(expected.log_marginal_likelihood(), abs=1e-5)


@pytest.mark.parametrize("n_targets", [None, 2])
def test_the_prior_and_the_draws(n_targets):
    found, expected = (module.GaussianProcessRegressor(KERNELS[0], n_targets=n_targets) for module in (ours, theirs))
    assert_same_answers(found, expected)
    assert_allclose(found.sample_y(NEW, 3), expected.sample_y(NEW, 3), atol=1e-6)
    found, expected = both("GaussianProcessRegressor", KERNELS[0], X, Y, optimizer=None, normalize_y=True)
    assert_allclose(found.sample_y(NEW, 3, 5), expected.sample_y(NEW, 3, 5), atol=1e-5)


def test_bounds_and_fixed_parameters_hold():
    kernel = Constant(2.0, "fixed") * RBF([1.0, 1.0], (0.5, 4)) + WhiteKernel(1.0, (0.05, 5))
    found, expected = both("GaussianProcessRegressor", kernel, X, Y[:, 0], normalize_y=True)
    assert found.kernel_.k1.k1.constant_value == 2 and kernel.k2.noise_level == 1
    assert_allclose(found.kernel_.theta, expected.kernel_.theta, atol=0.01)
    assert found.log_marginal_likelihood(found.kernel_.theta) == pytest.approx(found.log_marginal_likelihood_value_)


def test_an_optimizer_of_ones_own():
    def optimizer(objective, theta, bounds):
        result = minimize(objective, theta, jac=True, bounds=bounds, method="TNC")
        return result.x, result.fun

    found, expected = both("GaussianProcessRegressor", KERNELS[0] + DotProduct(), X, Y[:, 0], optimizer=optimizer)
    assert found.log_marginal_likelihood_value_ == pytest.approx(expected.log_marginal_likelihood_value_, abs=0.01)


def test_a_kernel_with_no_like_is_learned():
    kernel = 1.0 * PairwiseKernel(0.5, metric="laplacian") + WhiteKernel()
    model, _ = assert_as_likely("GaussianProcessRegressor", kernel, X, Y[:, 0])
    assert model.kernel_.k1.k2.gamma < 0.1 and model.kernel_.k2.noise_level < 0.1
    assert_same_answers(model, theirs.GaussianProcessRegressor(model.kernel_, optimizer=None).fit(X, Y[:, 0]))


@pytest.mark.parametrize("kernel", KERNELS[:6], ids=str)
def test_other_machines_convert_them(kernel, tmp_path):
    for machine in mercer.SVR(tol=1e-9), mercer.KernelRidge():
        model = clone(machine).set_params(kernel=kernel).fit(X, Y[:, 0])
        mercer.save(model, tmp_path / "model")
        expected = clone(machine).set_params(kernel="precomputed").fit(kernel(X, X), Y[:, 0]).predict(kernel(NEW, X))
        assert_allclose(mercer.load(tmp_path / "model").predict(NEW), expected, atol=1e-6)


def test_a_white_kernel_on_landmarks():
    exact, few = (
        ours.GaussianProcessRegressor(KERNELS[0], optimizer=None, n_landmarks=count, **OPTIONS[1]).fit(X, Y)
        for count in (None, 50)
    )
    assert_allclose(few.predict(NEW, return_std=True), exact.predict(NEW, return_std=True), rtol=1e-4)


# The models of scikit-learn's examples


def assert_as_likely(name, kernel, X, y, **options):
    found, expected = both(name, kernel, X, y, **options)
    assert found.log_marginal_likelihood_value_ > expected.log_marginal_likelihood_value_ - 0.01
    return found, expected


@pytest.mark.parametrize(("width", "noise"), [(10, 1), (0.1, 0.01)], ids=["smooth start", "wiggly start"])
def test_noisy_regression(width, noise):
    state = np.random.RandomState(0)
    x = state.uniform(0, 5, (20, 1))
    y = 0.5 + np.sin(3 * x[:, 0]) + np.random.RandomState(1).normal(0, 0.3, 20)
    kernel = 1.0 * RBF(width, (1e-2, 1e3)) + WhiteKernel(noise, (1e-10, 10))
    found, _ = assert_as_likely("GaussianProcessRegressor", kernel, x, y, alpha=0.0)
    assert 0.2 < found.kernel_.k1.k2.length_scale < 1  # from either start


@pytest.mark.parametrize("deviation", [0, 0.75])
def test_known_noise_and_restarts(deviation):
    x = np.array([[0.9], [2.3], [5.1], [5.9], [7.7], [8.4]])
    y = x[:, 0] * np.sin(x[:, 0]) + deviation * np.random.default_rng(1).normal(size=6)
    options = {"alpha": deviation**2 or 1e-10, "n_restarts_optimizer": 9, "random_state": 0}
    assert_as_likely("GaussianProcessRegressor", 1 * RBF(1.0, (1e-2, 1e2)), x, y, **options)


def test_mauna_loa(data):
    table = np.loadtxt(data / "tables/mauna.txt")
    years, co2 = table[(table[:, 0] < 1975) & (table[:, 1] > 0)].T
    kernel = 50.0**2 * RBF(50.0) + 2.0**2 * RBF(100.0) * ExpSineSquared(1.0, 1.0, periodicity_bounds="fixed")
    kernel += 0.5**2 * RationalQuadratic(1.0, 1.0) + 0.1**2 * RBF(0.1) + WhiteKernel(0.1**2, (1e-5, 1e5))
    assert_as_likely("GaussianProcessRegressor", kernel, years[:, None], co2 - co2.mean())


@pytest.mark.parametrize("widths", [[1.0], [1.0, 1.0]], ids=["isotropic", "anisotropic"])
def test_iris(widths):
    flowers, species = load_iris(return_X_y=True)
    found, expected = assert_as_likely("GaussianProcessClassifier", 1.0 * RBF(widths), flowers[:, :2], species)
    value = found.log_marginal_likelihood(found.kernel_.theta)
    assert value == pytest.approx(expected.log_marginal_likelihood(found.kernel_.theta), abs=1e-4)
    assert log_loss(species, found.predict_proba(flowers[:, :2])) < log_loss(
        species, expected.predict_proba(flowers[:, :2])
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fixed_kernel_gives_their_probabilities(n_classes):
    y = Y[:, 0].argsort().argsort() * n_classes // len(Y)
    found, expected = both("GaussianProcessClassifier", 4 * RBF() + WhiteKernel(0.2), X, y, optimizer=None)
    assert_allclose(found.predict_proba(NEW), expected.predict_proba(NEW), atol=1e-3)  # theirs approximates an integral
    assert (found.predict(NEW) == expected.predict(NEW)).all()
    if n_classes == 2:
        assert_allclose(found.latent_mean_and_variance(NEW), expected.latent_mean_and_variance(NEW), atol=1e-5)
