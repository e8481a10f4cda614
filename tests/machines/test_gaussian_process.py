import tracemalloc

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import gaussian_process
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import cross_val_score

from mercer import SVR, GaussianProcessRegressor
from mercer.kernels import (
    Gaussian,
    Laplacian,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    Sigmoid,
    Spectrum,
)
from mercer.machines.process.evidence import Values
from mercer.machines.process.formula_prior import FormulaPrior

rng = np.random.default_rng(0)
X, NEW = rng.uniform(-2, 2, (70, 3)), rng.uniform(-2, 2, (8, 3))
Y = np.column_stack([np.sin(2 * X[:, 0]), X[:, 1]]) + 0.1 * rng.standard_normal((70, 2))
y = Y[:, 0]


@pytest.mark.parametrize("targets", [y, Y])
def test_the_posterior_agrees_with_scikit_learn(targets):
    noise = np.linspace(0, 0.2, len(X))
    ours = GaussianProcessRegressor(2 * Gaussian([1, 2, 3]), noise=0.05, optimizer=None, fit_intercept=False)
    ours.fit(X, targets, noise=noise)
    theirs = gaussian_process.GaussianProcessRegressor(2 * RBF([1, 2, 3]), alpha=noise + 0.05, optimizer=None)
    theirs.fit(X, targets)
    assert ours.log_marginal_likelihood_value_ == pytest.approx(theirs.log_marginal_likelihood_value_)
    for request in ({"return_std": True}, {"return_cov": True}):
        for found, expected in zip(ours.predict(NEW, **request), theirs.predict(NEW, **request), strict=True):
            assert_allclose(found, expected, atol=1e-9)
    assert ours.sample_y(NEW, 3).shape == theirs.sample_y(NEW, 3).shape


def test_learns_what_scikit_learn_learns():
    ours = GaussianProcessRegressor(1.0 * Gaussian(1.0), noise=0.1, fit_intercept=False).fit(X, y)
    theirs = gaussian_process.GaussianProcessRegressor(1.0 * RBF(1.0) + WhiteKernel(0.1)).fit(X, y)
    assert ours.log_marginal_likelihood_value_ == pytest.approx(theirs.log_marginal_likelihood_value_, abs=1e-4)
    assert_allclose(
        [ours.kernel_.amplitude, ours.kernel_.kernel.sigma, ours.noise_], np.exp(theirs.kernel_.theta), 0.01
    )


@pytest.mark.parametrize(
    "kernel",
    [
        1.5 * Gaussian([1.0, 2.0, 0.5]),
        2 * Matern(1.2, 2.5) + 0.5 * Laplacian(2.0),
        RationalQuadratic(0.8, 1.7) * Periodic(1.5, 2.0) + 0.3 * Linear(),
        Polynomial(2, 1.0, 0.5).normalized() + (0.7 * Gaussian(1.0).on([0, 2])) ** 2,
    ],
    ids=str,
)
def test_gradients_agree_with_finite_differences(kernel):
    many = np.random.default_rng(1).uniform(-2, 2, (270, 3))  # more than one tile
    prior = FormulaPrior(kernel._resolved(many), [0.2])
    likelihood, start = (
        Values(prior, many, np.sin(many[:, :2]), np.linspace(0, 0.1, 270)).value_and_gradient,
        prior.start,
    )
    shifts = np.exp(1e-5 * np.eye(len(start)))
    differences = [(likelihood(start * shift)[0] - likelihood(start / shift)[0]) / 2e-5 for shift in shifts]
    assert_allclose(likelihood(start)[1], differences, rtol=1e-5, atol=1e-5)


def test_learns_relevance_and_the_noise():
    model = GaussianProcessRegressor().fit(X, y)
    sigma = model.kernel_.get_params()["sigma"]
    assert sigma[1:].min() > 10 * sigma[0]
    assert 0.005 < model.noise_ < 0.02
    assert SVR(kernel=model.kernel_).fit(X, y).score(NEW, np.sin(2 * NEW[:, 0])) > 0.97


def test_learns_the_weights_of_a_sum_and_leaves_the_given_kernel_alone():
    kernel = 1.0 * Gaussian().on([0]).named("useful") + 1.0 * Gaussian().on([2]).named("idle")
    learned = GaussianProcessRegressor(kernel).fit(X, y).kernel_.get_params()
    assert learned["useful__amplitude"] > 50 * learned["idle__amplitude"]
    assert kernel.get_params()["useful__amplitude"] == 1


def test_learns_on_strings():
    draw = np.random.default_rng(0)
    words = ["".join(draw.choice(list("acgt"), 12)) for _ in range(60)]
    counts = np.array([word.count("ac") for word in words], float)
    model = GaussianProcessRegressor(1.0 * Spectrum(2)).fit(words[:50], counts[:50] + 0.01 * draw.standard_normal(50))
    assert model.score(words[50:], counts[50:]) > 0.99


def test_parameters_can_be_fixed_or_bounded():
    bounds = {"noise": "fixed", "kernel__sigma": (2, 3)}
    model = GaussianProcessRegressor(1.0 * Gaussian(10.0), noise=0.3, bounds=bounds).fit(X, y)
    assert model.noise_ == 0.3
    assert 2 <= model.kernel_.get_params()["sigma"] <= 3
    assert model.kernel_.amplitude != 1


@pytest.mark.parametrize("bounds", [{"sigma": "fixed"}, {"noise": (2, 1)}, {"noise": "free"}, {"noise": 1}, (1, 2)])
def test_bad_bounds_are_named(bounds):
    with pytest.raises(ValueError, match="bounds"):
        GaussianProcessRegressor(bounds=bounds).fit(X, y)


def test_restarts_climb_from_further_starts():
    starts = []

    def stay(objective, theta, bounds):
        starts.append(theta)
        return theta, objective(theta, eval_gradient=False)

    model = GaussianProcessRegressor(1.0 * Gaussian(50.0), optimizer=stay, n_restarts_optimizer=5).fit(X, y)
    values = [model.log_marginal_likelihood(theta) for theta in starts]
    assert len(set(values)) == 6 and model.log_marginal_likelihood_value_ == pytest.approx(max(values))


@pytest.fixture
def few_steps(monkeypatch):
    """A good start needs few steps. Without noise the likelihood would go on rising a little for hundreds more."""
    monkeypatch.setattr("mercer.solvers.process.ascent.MOST_STEPS", 12)


@pytest.mark.parametrize(
    ("kernel", "n", "length", "function"),
    [
        (1.0 * Matern(), 30, 10, lambda x: 1e5 * (3 + np.sin(x))),
        (1.0 * Gaussian(), 100, 1, lambda x: np.sin(50 * x)),
        ("rbf", 100, 1, lambda x: np.sin(50 * x)),
        (RBF(1.0), 30, 1, lambda x: np.sin(20 * x)),
        (1.0 * RationalQuadratic().on(0), 60, 1e6, lambda x: 1e-4 * np.sin(x / 1e5)),
        (1.0 * Periodic(), 100, 1000, lambda x: np.exp(np.sin(x / 7))),
        (1.0 * Gaussian() * (1.0 * Periodic()) + 1.0 * Linear(), 120, 30, lambda x: x + 5 * np.sin(4 * x)),
        (1.0 * Gaussian(), 900, 1, lambda x: x + np.sin(1000 * x)),
    ],
    ids=["tall", "fine", "no height", "scikit-learn's", "long", "period", "trend and period", "finer than a sample"],
)
@pytest.mark.filterwarnings("ignore:The likelihood was still rising")
@pytest.mark.usefixtures("few_steps")
def test_any_kernel_starts_from_the_data(kernel, n, length, function):
    x, between = np.linspace(0, length, n), np.linspace(0.01 * length, 0.99 * length, 333)
    model = GaussianProcessRegressor(kernel).fit(x[:, None], function(x))
    assert model.score(between[:, None], function(between)) > 0.99


def test_a_fit_that_finds_only_noise_says_so():
    with pytest.warns(ConvergenceWarning, match="no better than noise"):
        GaussianProcessRegressor(1.0 * Gaussian()).fit(X, np.random.default_rng(1).normal(size=70))


def test_copied_rows_say_nothing_of_the_width():
    x = np.arange(12.0)
    noisy = np.sin(x / 3) + np.random.default_rng(0).normal(size=12) / 20
    model = GaussianProcessRegressor().fit(x.repeat(3)[:, None], noisy.repeat(3))
    assert np.sqrt(np.mean((model.predict(x[1:, None] - 0.5) - np.sin((x[1:] - 0.5) / 3)) ** 2)) < 0.06


@pytest.mark.parametrize("landmarks", [None, 70])
def test_each_target_has_its_scale(landmarks):
    model = GaussianProcessRegressor(n_landmarks=landmarks).fit(X, np.column_stack([y, 1000 * y]))
    alone = GaussianProcessRegressor().fit(X, y)
    for found, expected in zip(model.predict(NEW, return_std=True), alone.predict(NEW, return_std=True), strict=True):
        assert_allclose(found, np.outer(expected, [1, 1000]), rtol=0.02, atol=1e-3)
    assert_allclose(model.noise_, alone.noise_ * np.array([1, 1e6]), rtol=0.01)
    assert_allclose(np.divide(*model.sample_y(NEW[:1], 4000).std(axis=2)[0]), 0.001, rtol=0.1)


def test_a_precomputed_kernel_learns_its_noise_on_many_rows():
    x = np.linspace(0, 6, 800)[:, None]
    noisy = np.sin(x[:, 0]) + 0.1 * np.random.default_rng(0).normal(size=800)
    assert GaussianProcessRegressor("precomputed").fit(Gaussian()(x), noisy).noise_ == pytest.approx(0.01, 0.15)


def test_the_deviations_of_many_rows_need_little_memory():
    model, many = (
        GaussianProcessRegressor(optimizer=None, n_jobs=2).fit(X.repeat(5, 0), y.repeat(5)),
        NEW.repeat(6000, 0),
    )
    tracemalloc.start()
    model.predict(many, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 350 * len(many) / 2


def test_the_defaults_follow_the_units_of_the_data():
    plain, scaled = (
        GaussianProcessRegressor().fit(X, y),
        GaussianProcessRegressor().fit(X * [1e4, 1, 1e-4], 1e3 * y + 5e4),
    )
    assert_allclose((scaled.predict(NEW * [1e4, 1, 1e-4]) - 5e4) / 1e3, plain.predict(NEW), atol=2e-3)
    shift = len(y) * np.log(1e3)
    assert scaled.log_marginal_likelihood_value_ + shift == pytest.approx(
        plain.log_marginal_likelihood_value_, abs=0.01
    )


@pytest.mark.parametrize("frequency", [0.3, 4, 10])
def test_the_default_kernel_finds_a_wave_of_any_length(frequency):
    x, noise = np.linspace(0, 10, 150), 0.2 * np.random.default_rng(0).standard_normal(150)
    assert GaussianProcessRegressor().fit(x[:, None], np.sin(frequency * x) + noise).noise_ == pytest.approx(0.04, 0.3)


def test_needs_no_babysitting():
    model = GaussianProcessRegressor().fit(1000 * np.arange(5)[:, None], 10 + np.arange(5))
    assert model.predict([[1500]]) == pytest.approx(11.5, abs=0.02)


@pytest.mark.parametrize("n", [1, 10])
def test_constant_targets_are_predicted(n):
    assert_allclose(GaussianProcessRegressor().fit(X[:n], np.full(n, 3.0)).predict(NEW), 3)


def test_noise_for_each_row_survives_cross_validation():
    noise = np.full(len(y), 0.01)
    assert cross_val_score(GaussianProcessRegressor(), X, y, cv=2, params={"noise": noise}).min() > 0.9
    with sklearn.config_context(enable_metadata_routing=True):
        model = GaussianProcessRegressor().set_fit_request(noise=True)
        assert cross_val_score(model, X, y, cv=2, params={"noise": noise}).min() > 0.9
    with pytest.raises(ValueError, match=r"fit\(X, y, noise"):
        GaussianProcessRegressor(noise=noise).fit(X, y)


def test_draws_follow_the_posterior():
    model = GaussianProcessRegressor(Gaussian(), optimizer=None).fit(X, y)
    draws, (mean, covariance) = model.sample_y(NEW, 20_000), model.predict(NEW, return_cov=True)
    assert_allclose(draws.mean(axis=1), mean, atol=0.02)
    assert_allclose(np.cov(draws), covariance, atol=0.02)


def test_jitter_is_reported():
    model = GaussianProcessRegressor(Gaussian(), noise=0, optimizer=None)
    assert model.fit([[0], [1], [2]], [0, 1, 0]).jitter_ == 0
    with pytest.warns(UserWarning, match="jitter of 1e-12"):
        model.fit([[0], [1], [1]], [0, 1, 1])
    assert (model.jitter_, model.noise_) == (1e-12, 0)
    assert_allclose(model.predict([[0], [1]]), [0, 1], atol=1e-6)


def test_an_indefinite_kernel_is_refused():
    with pytest.raises(ValueError, match="not positive semi-definite"):
        GaussianProcessRegressor(Sigmoid(), noise=0.01).fit(X, y)


def test_memory_does_not_grow_with_the_number_of_parameters():
    wide, peaks = np.random.default_rng(0).standard_normal((600, 30)), []
    for sigma in (5.0, 5.0, np.full(30, 5.0)):  # the first fit loads compiled code
        bounds = {"kernel__sigma": (4.99, 5.01), "noise": "fixed"}
        tracemalloc.start()
        GaussianProcessRegressor(Gaussian(sigma), bounds=bounds, n_jobs=1).fit(wide, wide[:, 0])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.filterwarnings("ignore:The likelihood was still rising")
@pytest.mark.usefixtures("few_steps")
def test_mauna_loa(data):
    table = np.loadtxt(data / "tables/mauna.txt")
    years, co2 = table[(table[:, 0] < 2004) & (table[:, 1] > 0)].T
    kernel = (
        66**2 * Gaussian(67)
        + 2.4**2 * Gaussian(90) * Periodic(1.3, 1)
        + 0.66**2 * RationalQuadratic(1.2, 0.78)
        + 0.18**2 * Gaussian(1.6 / 12)
    )
    book = GaussianProcessRegressor(kernel, noise=0.19**2, optimizer=None).fit(years[:, None], co2)
    assert book.log_marginal_likelihood_value_ == pytest.approx(-116.3576, abs=1e-4)
    learned = GaussianProcessRegressor(kernel, noise=0.19**2).fit(years[:, None], co2)
    assert learned.log_marginal_likelihood_value_ > book.log_marginal_likelihood_value_ + 1
