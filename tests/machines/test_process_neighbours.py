"""A Gaussian process on neighbours, held to the exact process and to the definition of Vecchia's likelihood."""

import pickle

import numpy as np
import pandas as pd
import pytest
from kernel_cases import CASES, samples
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gp

import mercer
from mercer import GaussianProcessRegressor
from mercer.backends.cpu.points import prepare
from mercer.gram.neighbours import ABSENT, Neighbours
from mercer.gram.source import Part
from mercer.kernels import Gaussian, Linear, Matern, Periodic, Spectrum
from mercer.machines.process import neighbour_evidence
from mercer.machines.process.evidence import Values, ValuesWithOwnNoises
from mercer.machines.process.formula_prior import FormulaPrior

RNG = np.random.default_rng(0)
X, NEW = RNG.random((150, 2)), RNG.random((12, 2))
Y = 3 + np.sin(6 * X[:, 0]) * X[:, 1] + 0.1 * RNG.normal(size=150)
KERNEL = 0.3 * Matern([0.3, 0.8])


def fixed(kernel=KERNEL, noise=0.01, **parameters):
    return GaussianProcessRegressor(kernel, noise=noise, optimizer=None, **parameters)


def rough_field(n, width=0.1, dimensions=2, seed=0):
    """Places, and a draw of about the process with the exponential kernel."""
    rng = np.random.default_rng(seed)
    places, phases = rng.random((n, dimensions)), rng.uniform(0, 2 * np.pi, 600)
    frequencies = rng.normal(size=(600, dimensions)) / np.abs(rng.normal(size=(600, 1))) / width
    return places, np.cos(places @ frequencies.T + phases).sum(axis=1) / np.sqrt(300)


def rmse(found, expected):
    return np.sqrt(np.mean((found - expected) ** 2))


def assert_same_process(found, expected, new, tolerance=1e-5):
    assert found.log_marginal_likelihood_value_ == pytest.approx(expected.log_marginal_likelihood_value_, abs=1e-3)
    for option in ("return_std", "return_cov"):
        for ours, theirs in zip(*(each.predict(new, **{option: True}) for each in (found, expected)), strict=True):
            assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("n_landmarks", [None, 8])
def test_it_approaches_the_exact_process(n_landmarks):
    exact = fixed().fit(X, Y)
    models = [fixed(n_neighbors=m, n_landmarks=n_landmarks).fit(X, Y) for m in (2, 8, 40, 149, 150, 10**6)]
    errors = [rmse(model.predict(NEW), exact.predict(NEW)) for model in models]
    assert errors[0] > 1.5 * errors[1] > 5 * errors[2] > 0
    for model in models[3:]:
        assert_same_process(model, exact, NEW)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.kernel.is_psd])
def test_any_kernel_is_exact_with_all_earlier_rows(name, monkeypatch):
    monkeypatch.setattr("mercer.machines.process.regressor._MOST_JOINT_SAMPLES", 0)
    kernel, _, data = CASES[name]
    rows, new, y = samples(data, 20), samples(data, 4, seed=1), np.sin(np.arange(20))
    model = fixed(kernel, 1.0, n_neighbors=19).fit(rows, y)
    assert_same_process(model, fixed(kernel, 1.0).fit(rows, y), new)
    assert np.isfinite(model.sample_y(new, 2)).all()


def test_the_likelihood_is_the_product_of_the_conditionals():
    model = fixed(n_neighbors=4).fit(X, Y)
    order = model._kept_rows()[1]
    covariance, y, total = KERNEL(X[order]) + 0.01 * np.eye(150), Y[order] - Y.mean(), 0.0
    for row in range(150):
        near = np.argsort(-covariance[row, :row])[:4]
        weights = np.linalg.solve(covariance[np.ix_(near, near)], covariance[near, row])
        variance = covariance[row, row] - weights @ covariance[near, row]
        total += stats.norm.logpdf(y[row], weights @ y[near], np.sqrt(variance))
    assert model.log_marginal_likelihood_value_ == pytest.approx(total, abs=1e-5)


@pytest.mark.parametrize("kernel", [Gaussian([0.1, 3.0]), Periodic(period=[0.3, 5.0]), Linear() + 1], ids=str)
def test_neighbours_are_the_earlier_rows_that_correlate_most(kernel):
    rows = np.random.default_rng(1).random((700, 2))
    points, places = prepare(kernel._formula(), rows), np.arange(700)
    found, correlations = Neighbours(points).nearest(points, places, 6), np.abs(kernel.normalized()(rows))
    for row in places:
        assert_array_equal(found[row, row:], ABSENT)
        assert_allclose(correlations[row, found[row, :row]], np.sort(correlations[row, :row])[::-1][:6])


def test_each_term_of_a_sum_gets_neighbours():
    days = np.arange(2000.0)[:, None]
    points = prepare((100 * Periodic(0.1, 50.0) + Matern(3.0))._formula(), days)
    (found,) = Neighbours(points).nearest(points[[1999]], np.array([1999]), 12)
    assert {1998, 1997, 1996} <= set(found) and np.sum((1999 - found) % 50 == 0) >= 3


@pytest.mark.parametrize("kind", ["plain", "groups", "own noises"])
def test_the_evidence_and_its_gradient_are_exact_with_all_earlier_rows(kind):
    rng = np.random.default_rng(2)
    kernel, noises = 2 * Matern([0.5, 0.7]) + 0.5 * Periodic(1.0, 0.6).on(0) + Linear(), [0.1, 0.3]
    rows = Part(X[:25], rng.normal(size=(25, 2)), rng.uniform(0.5, 2, 25), rng.random(25) / 9, np.arange(25))
    groups = np.arange(25) % 4 if kind == "groups" else None
    prior = FormulaPrior(kernel, noises[:1] if kind == "plain" else noises)
    exact = (ValuesWithOwnNoises if kind == "own noises" else Values)(
        prior, *rows[:2], rows.noise, groups, rows.weights
    )
    found = neighbour_evidence.NeighbourValues(prior, rows, groups, 24, room=10**6)
    point = prior.start * 1.1
    ours, theirs = found.value_and_gradient(point, informed=True), exact.value_and_gradient(point)
    assert ours.value == pytest.approx(theirs.value) == found.value(point)
    assert_allclose(ours.gradient, theirs.gradient, rtol=1e-5, atol=1e-6)
    assert np.linalg.eigvalsh(ours.information).min() > 0
    assert found.without_signal() == pytest.approx(exact.without_signal())


def test_a_sample_of_the_terms_learns_a_rough_field(monkeypatch):
    monkeypatch.setattr(neighbour_evidence, "_TERMS", 2000)
    places, truth = rough_field(9000)
    y = truth + 0.3 * np.random.default_rng(1).normal(size=9000)
    model = GaussianProcessRegressor(1.0 * Matern(nu=0.5), n_neighbors=15).fit(places[:8000], y[:8000])
    assert model.noise_ == pytest.approx(0.09, rel=0.3)
    # Of the height and the width, dense rows settle only the ratio.
    assert model.kernel_.amplitude / model.kernel_.kernel.sigma == pytest.approx(10, rel=0.3)
    mean, std = model.predict(places[8000:], return_std=True)
    assert 0.92 < np.mean(np.abs(mean - y[8000:]) < 1.96 * np.sqrt(std**2 + model.noise_)) < 0.975


def test_neighbours_follow_the_widths_that_are_learned():
    rng = np.random.default_rng(0)
    rows = rng.random((700, 5)) * [1, 1000, 1000, 1000, 1000]
    truth = np.sin(15 * rows[:, 0])
    model = GaussianProcessRegressor(1.0 * Matern([1.0] * 5, nu=2.5), n_neighbors=10)
    model.fit(rows[:600], truth[:600] + 0.05 * rng.normal(size=600))
    assert rmse(model.predict(rows[600:]), truth[600:]) < 0.05


def test_strings_are_learned():
    texts = samples("dna", 150)
    y = np.array([text.count("AC") - text.count("GG") for text in texts]) + 0.1 * RNG.normal(size=150)
    model = GaussianProcessRegressor(1.0 * Spectrum(2), n_neighbors=25).fit(texts[:120], y[:120])
    assert model.noise_ < 0.1 and model.score(texts[120:], y[120:]) > 0.9


def test_landmarks_carry_the_broad_part():
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, 60, 1200))[:, None]
    kernel = 4 * Periodic(0.5, 1.0) + 0.3 * Matern(0.2, nu=0.5)
    y = np.linalg.cholesky(kernel(times) + 0.5 * np.eye(1200)) @ rng.normal(size=1200)
    new = rng.uniform(0, 70, (200, 1))
    exact = fixed(kernel, 0.5).fit(times, y).predict(new)
    ways = {"n_neighbors": 8}, {"n_landmarks": 40}, {"n_neighbors": 8, "n_landmarks": 40}
    neighbours, landmarks, both = (rmse(fixed(kernel, 0.5, **way).fit(times, y).predict(new), exact) for way in ways)
    assert 1.5 * both < min(neighbours, landmarks)


@pytest.mark.parametrize(
    ("parameters", "most_joint"),
    [({}, 0), ({"n_landmarks": 10}, 0), ({"kernel": Gaussian(0.5), "noise": 1e-4}, 1000)],
    ids=["in turn", "in turn with landmarks", "jointly"],
)
def test_draws_have_the_predicted_mean_and_covariance(parameters, most_joint, monkeypatch):
    monkeypatch.setattr("mercer.machines.process.regressor._MOST_JOINT_SAMPLES", most_joint)
    model = fixed(n_neighbors=12, **parameters).fit(X, Y)
    new = np.vstack([NEW, np.column_stack([np.linspace(0.5, 1.3, 60), np.full(60, 0.5)])])
    (mean, covariance), std = model.predict(new, return_cov=True), model.predict(new, return_std=True)[1]
    assert_allclose(np.sqrt(covariance.diagonal()), std, rtol=1e-3)
    draws = model.sample_y(new, 4000)
    assert (np.abs(draws.mean(axis=1) - mean) < 0.08 * std).all()
    assert (np.abs(np.cov(draws) - covariance) < 0.15 * np.outer(std, std)).all()
    assert_array_equal(model.sample_y(new, 2), model.sample_y(new, 2))


def test_several_targets_learn_their_own_noises(monkeypatch):
    monkeypatch.setattr("mercer.machines.process.regressor._MOST_JOINT_SAMPLES", 0)
    y = np.column_stack([Y, 10 * Y + 5 * RNG.normal(size=150)])[:50]
    exact = GaussianProcessRegressor(KERNEL).fit(X[:50], y)
    model = GaussianProcessRegressor(KERNEL, n_neighbors=49).fit(X[:50], y)
    assert_allclose(model.noise_, exact.noise_, rtol=0.02)
    assert_same_process(model, exact, NEW, 0.02)
    assert model.sample_y(NEW, 3).shape == (12, 2, 3)


class Subclass(gp.RBF):
    pass


@pytest.mark.parametrize("kind", [gp.RBF, Subclass])
def test_scikit_learns_kernels_count_their_white_noise(kind):
    exact = GaussianProcessRegressor(1.0 * kind() + gp.WhiteKernel(), normalize_y=True).fit(X[:30], Y[:30])
    assert_same_process(clone(exact).set_params(n_neighbors=29).fit(X[:30], Y[:30]), exact, NEW, 1e-3)


def test_known_noises_sparse_rows_and_frames():
    noise = RNG.random(150) / 10
    expected = fixed(n_neighbors=6).fit(X, Y, noise=noise)
    assert rmse(expected.predict(NEW), fixed(n_neighbors=6).fit(X, Y).predict(NEW)) > 1e-3
    for convert in (sparse.csr_array, lambda rows: pd.DataFrame(rows, columns=["a", "b"])):
        model = fixed(n_neighbors=6).fit(convert(X), Y, noise=noise)
        assert_allclose(model.predict(convert(NEW), return_cov=True)[1], expected.predict(NEW, return_cov=True)[1])


def test_threads_batches_and_files_change_nothing(tmp_path):
    places, y = rough_field(3000)
    one, two = (fixed(n_neighbors=30, n_landmarks=5, n_jobs=n).fit(places, y) for n in (1, 2))
    expected = one.predict(places[:400] + 0.01, return_std=True)
    mercer.save(one, tmp_path / "model")
    for other in (two, mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(one))):
        assert_allclose(other.predict(places[:400] + 0.01, return_std=True), expected, rtol=1e-10)
    assert one.predict(places[7:8] + 0.01) == pytest.approx(expected[0][7])


@pytest.mark.parametrize("n_landmarks", [None, 100])
def test_no_noise_interpolates(n_landmarks):
    model = fixed(Gaussian(0.5), 0.0, n_neighbors=20, n_landmarks=n_landmarks)
    with pytest.warns(UserWarning, match="jitter"):
        model.fit(X, np.sin(3 * X[:, 0]))
    mean, std = model.predict(np.vstack([X, NEW]), return_std=True)
    assert_allclose(mean, np.sin(3 * np.append(X[:, 0], NEW[:, 0])), atol=3e-3)
    assert 0 < model.jitter_ < 1e-7 and std.max() < 3e-3


def test_repeated_locations():
    rows, truth = np.repeat(X[:40], 5, axis=0), np.repeat(Y[:40], 5)
    y = truth + 0.05 * RNG.normal(size=200)
    model = GaussianProcessRegressor(KERNEL, n_neighbors=12).fit(rows, y)
    assert model.noise_ == pytest.approx(0.0025, rel=0.4)
    with pytest.warns(UserWarning, match="singular"):
        without_noise = fixed(noise=0.0, n_neighbors=12).fit(rows, y)
    assert_allclose(without_noise.predict(X[:40]), y.reshape(40, 5).mean(axis=1), atol=1e-4)


@pytest.mark.parametrize(
    ("parameters", "rows", "cause"),
    [
        ({"n_neighbors": 0}, X, "'n_neighbors' .* at least 1"),
        ({"n_neighbors": 2.5}, X, "'n_neighbors' .* integer"),
        ({"n_neighbors": 1001}, np.zeros((2000, 2)), "'n_neighbors' .* at most 1000"),
        ({"n_neighbors": 5}, np.where(X > 0.99, np.nan, X), "NaN"),
        ({"n_neighbors": 5, "kernel": "precomputed"}, X @ X.T, "precomputed"),
        ({"n_neighbors": 20, "kernel": mercer.kernels.Sigmoid(5.0, -2.0)}, X, "not positive semi-definite"),
    ],
)
def test_errors_name_their_cause(parameters, rows, cause):
    with pytest.raises(ValueError, match=cause):
        fixed(**parameters).fit(rows, np.arange(len(rows)))


def test_what_needs_other_functions_is_refused(tmp_path):
    model = fixed().fit(X, Y).set_params(n_neighbors=5).fit(X, Y)
    assert not any(hasattr(model, name) for name in ("partial_fit", "X_train_", "alpha_", "L_", "_explained"))
    with pytest.raises(ValueError, match="neighbours"):
        mercer.compress(model)
    pytest.importorskip("onnx")
    with pytest.raises(ValueError, match="neighbours"):
        mercer.io.to_onnx(model, tmp_path / "model.onnx")


def test_blurred_landmarks_say_so_whatever_their_coverage():
    times, rough = rough_field(6000, width=0.002, dimensions=1)
    broad, noise = 10 * np.sin(9 * times[:, 0]), np.random.default_rng(1).normal(size=6000)
    model = fixed(50 * Gaussian(0.2) + Matern(0.002, nu=0.5), 0.01, n_landmarks=50)
    with pytest.warns(UserWarning, match="50 landmarks is blurred.*n_neighbors"):
        model.fit(times, broad + rough + 0.1 * noise)
    assert model.landmark_coverage_ > 0.95 and model.residual_correlation_ > 0.7
    assert abs(model.fit(times, broad + noise).residual_correlation_) < 0.2
    copies = np.tile(np.arange(3000), 2)
    assert abs(model.fit(times[copies], (broad + noise)[copies]).residual_correlation_) < 0.2
