"""What Bayesian optimisation asks of a process: quick learning, further rows, and gradients by X."""

import numpy as np
import pandas as pd
import pytest
from kernel_cases import CASES, composition, samples
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import kernels as gp

import mercer
from mercer import GaussianProcessRegressor
from mercer import kernels as mk
from mercer.formula.slopes import has_slopes
from mercer.machines.process.evidence import Values
from mercer.machines.process.few_rows import few_values
from mercer.samples import as_samples

X, NEW = samples("numbers", 30), samples("numbers", 4, seed=1)
Y = 2 + np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * np.cos(np.arange(30))
SEVERAL = np.column_stack([Y, 9 * Y + np.sin(np.arange(30))])
KERNEL = 2 * mk.Matern([1.0, 2.0, 1.5], nu=2.5)
THEIRS = 2.0 * gp.RBF([1.0, 2.0, 1.5]) + gp.WhiteKernel(0.1) * gp.DotProduct()


def fixed(kernel=KERNEL, noise=0.1, **parameters):
    return GaussianProcessRegressor(kernel, noise=noise, optimizer=None, **parameters)


def random_kernel(seed, is_wanted):
    rng = np.random.default_rng(seed)
    while not ((kernel := composition(rng)).is_psd and is_wanted(kernel)):
        pass
    return kernel


# Learning


def both_evidences(kernel, rows):
    """The one on a tape, if the kernel has one, and the engine's."""
    rng, rows = np.random.default_rng(0), as_samples(rows)
    targets, noise, weights = rng.normal(size=(30, 2)), rng.random(30), rng.uniform(0.5, 2, 30)
    prior = fixed(kernel)._prior(kernel, rows, [0.5])
    return few_values(prior, rows, targets, noise, weights), Values(prior, rows, targets, noise, None, weights)


def assert_same_evidence(few, usual):
    point = 1.05 * few.prior.start
    ours, theirs = few.value_and_gradient(point, True), usual.value_and_gradient(point, True)
    assert few.value(point) == ours.value == pytest.approx(theirs.value)
    assert few.height(point) == pytest.approx(usual.height(point))
    assert_allclose(ours.gradient, theirs.gradient, rtol=1e-6, atol=1e-7)
    assert_allclose(ours.information, theirs.information, rtol=0.01, atol=1e-3 * theirs.information.max())


@pytest.mark.parametrize("seed", range(25))
def test_a_tape_gives_the_engines_evidence(seed):
    assert_same_evidence(*both_evidences(random_kernel(seed, lambda kernel: both_evidences(kernel, X)[0]), X))


@pytest.mark.parametrize(
    ("kernel", "data"),
    [(THEIRS, "numbers"), (2 * CASES["table"].kernel, "table"), (2 * mk.Spectrum(2).normalized() + 1, "dna")],
    ids=["white noise", "table", "strings"],
)
def test_a_tape_takes_white_noise_and_parts_without_parameters(kernel, data):
    assert_same_evidence(*both_evidences(kernel, samples(data, 30)))


# Further rows


@pytest.mark.parametrize("y", [Y, SEVERAL], ids=["one", "several"])
@pytest.mark.parametrize(
    "model",
    [
        fixed(),
        fixed(fit_intercept=False, alpha=0.2),
        fixed(normalize_y=True),
        fixed(THEIRS, None, normalize_y=True),
    ],
    ids=["plain", "known noise", "normalised", "theirs"],
)
def test_added_rows_give_the_fit_on_all(model, y):
    noise, added = np.linspace(0, 0.1, 30), clone(model)
    for rows in (slice(10), slice(10, 11), slice(11, 30)):
        added.partial_fit(X[rows], y[rows], noise=noise[rows])
    whole = clone(model).fit(X, y, noise=noise)
    assert_allclose(added.predict(NEW, return_std=True), whole.predict(NEW, return_std=True))
    for name in ("log_marginal_likelihood_value_", "noise_", "intercept_", "X_train_", "y_train_", "alpha_", "L_"):
        assert_allclose(getattr(added, name), getattr(whole, name), atol=1e-10, err_msg=name)


@pytest.mark.parametrize("y", [Y, SEVERAL], ids=["one", "several"])
def test_adding_rows_keeps_what_was_learned(y, tmp_path):
    first = GaussianProcessRegressor().fit(X[:20], y[:20])
    mercer.save(first, tmp_path / "model")
    model = mercer.load(tmp_path / "model").partial_fit(X[20:], y[20:])
    assert model.kernel_ == first.kernel_
    assert_allclose(model.noise_, first.noise_)
    assert (model.predict(X[20:], return_std=True)[1] < first.predict(X[20:], return_std=True)[1]).all()
    assert model.log_marginal_likelihood(model.kernel_.theta) == pytest.approx(model.log_marginal_likelihood_value_)


def test_adding_rows_extends_the_factor(monkeypatch, any_device):
    model = fixed(device=any_device).fit(X[:25], Y[:25])
    expected = fixed().fit(X, Y).predict(NEW)
    monkeypatch.delattr("mercer.machines.process.regression_process.posterior")
    assert_allclose(model.partial_fit(X[25:], Y[25:]).predict(NEW), expected)


def test_a_repeated_row_without_noise_gets_a_jitter():
    model = fixed(noise=0.0).fit(X, Y)
    with pytest.warns(UserWarning, match="jitter"):
        model.partial_fit(X[:1], Y[:1])
    assert_allclose(model.predict(X), Y, atol=1e-6)


@pytest.mark.parametrize("name", ["spectrum", "alignment", "table"])
def test_any_samples_can_be_added(name):
    kernel, _, data = CASES[name]
    rows, new = samples(data, 30), samples(data, 4, seed=1)
    added = fixed(kernel).fit(rows[:20], Y[:20]).partial_fit(rows[20:21], Y[20:21]).partial_fit(rows[21:], Y[21:])
    assert_allclose(added.predict(new), fixed(kernel).fit(rows, Y).predict(new))


def test_bad_rows_leave_the_model_as_it_was():
    model = fixed().fit(X, Y)
    expected = model.predict(NEW)
    for rows, y, cause in [
        (NEW * np.nan, Y[:4], "NaN"),
        (NEW, Y[:4] * np.nan, "NaN"),
        (NEW[:, :2], Y[:4], "2 features"),
        (NEW, SEVERAL[:4], "2 targets"),
        (NEW, Y[:3], "inconsistent"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(rows, y)
    assert (model.predict(NEW) == expected).all()
    with pytest.raises(ValueError, match="noise="):
        fixed(alpha=np.ones(30)).fit(X, Y).partial_fit(NEW, Y[:4])
    with pytest.raises(ValueError, match="compressed"):
        mercer.compress(model).partial_fit(NEW, Y[:4])


# Gradients


def assert_gradients(model, new=NEW, step=1e-5):
    found = model.predict_gradient(new, return_std=True)
    assert_allclose(model.predict_gradient(new), found[0])
    for column, move in enumerate(step * np.eye(new.shape[1])):
        up, down = (np.array(model.predict(new + sign * move, return_std=True)) for sign in (1, -1))
        for gradient, expected in zip(found, (up - down) / (2 * step), strict=True):
            assert gradient.shape[:2] == new.shape
            assert_allclose(gradient[:, column], expected, rtol=1e-4, atol=1e-5, err_msg=str(model.kernel))


@pytest.mark.parametrize("seed", range(40))
def test_gradients_of_random_compositions(seed):
    kernel = random_kernel(seed, lambda kernel: has_slopes(kernel._formula()))
    assert_gradients(fixed(kernel, 0.1 * kernel.diag(X).mean()).fit(X, Y))


@pytest.mark.parametrize("name", ["chi2", "tanimoto", "cosine"])
def test_gradients_of_kernels_for_histograms(name):
    assert_gradients(fixed(CASES[name].kernel).fit(np.abs(X), Y), np.abs(NEW))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("y", [Y, SEVERAL], ids=["one", "several"])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"kernel": THEIRS, "normalize_y": True}, {"n_landmarks": 9}, {"n_neighbors": 4, "n_landmarks": 5}],
    ids=["exact", "theirs", "landmarks", "neighbours"],
)
def test_gradients_of_every_kind_of_fit(parameters, y):
    bounds = None if "kernel" in parameters else {"noise": (0.01, 10)}
    assert_gradients(GaussianProcessRegressor(**{"kernel": KERNEL + mk.Linear()} | parameters, bounds=bounds).fit(X, y))


def test_gradients_of_compressed_models_frames_and_sparse_rows():
    model = fixed().fit(X, Y)
    assert_gradients(mercer.compress(model))
    assert_allclose(model.predict_gradient(sparse.csr_array(NEW)), model.predict_gradient(NEW))
    frame, new = (pd.DataFrame(rows, columns=["a", "b", "c"]) for rows in (X, NEW))
    by_names = fixed(mk.Gaussian().on(["c", "a"])).fit(frame, Y).predict_gradient(new)
    assert_allclose(by_names, fixed(mk.Gaussian().on([2, 0])).fit(X, Y).predict_gradient(NEW))
    assert not by_names[:, 1].any()


def test_gradients_at_a_training_row_without_noise_are_finite():
    assert np.isfinite(fixed(noise=0.0).fit(X, Y).predict_gradient(X, return_std=True)).all()


@pytest.mark.parametrize(
    ("name", "culprit"),
    [
        ("spectrum", "Spectrum"),
        ("feature-map", "FeatureMap"),
        ("own-untraceable", "Untraceable"),
        ("table", "Spectrum"),
    ],
)
def test_a_kernel_without_a_gradient_is_refused_by_name(name, culprit):
    kernel, _, data = CASES[name]
    model = fixed(2 * kernel + 1).fit(samples(data, 30), Y)
    with pytest.raises(ValueError, match=f"The kernel {culprit} has no exact gradient"):
        model.predict_gradient(samples(data, 2))
    with pytest.raises(NotFittedError):
        fixed().predict_gradient(NEW)
