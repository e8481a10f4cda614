"""What programs written for scikit-learn's Gaussian processes take for granted."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import gaussian_process as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel

import mercer
from mercer import GaussianProcessClassifier, GaussianProcessRegressor
from mercer.kernels import DistanceKernel, DotProduct, FeatureMap, Gaussian, Pairwise
from mercer.machines.process.evidence import ValuesWithOwnNoises
from mercer.machines.process.formula_prior import FormulaPrior

rng = np.random.default_rng(0)
X, NEW = rng.uniform(-2, 2, (40, 2)), rng.uniform(-2, 2, (30, 2))
y = np.sin(X[:, 0]) + X[:, 1] / 2 + 0.1 * rng.standard_normal(40)
CLASSES = np.array(list("abcd"))[(y + 0.3 * rng.standard_normal(40)).argsort().argsort() // 10]

# Kernels of a user's own


class Own(Matern):
    pass


class OwnNoise(WhiteKernel):
    pass


class Rounded(RBF):
    """It computes something else than its parent."""

    def __call__(self, X, Y=None, eval_gradient=False):
        return super().__call__(np.round(X), None if Y is None else np.round(Y), eval_gradient)


class WithoutGradient(RBF):
    def __call__(self, X, Y=None, eval_gradient=False):
        if eval_gradient:
            raise NotImplementedError
        return super().__call__(X, Y)


@pytest.mark.parametrize("length", [100, 1e4])
def test_a_subclass_is_learned_from_a_start_that_is_far_off(length):
    def function(rows):
        return np.sin(rows[:, 0] / 2) + np.cos(rows[:, 1] / 2)

    model = GaussianProcessRegressor(Own(nu=2.5), alpha=1e-6, normalize_y=True).fit(X * length / 4, function(X))
    assert type(model.kernel_) is Own and model.score(NEW * length / 4, function(NEW)) > 0.999


@pytest.mark.parametrize(
    "kernel",
    [1.0 * Own([1.0, 1.0], nu=2.5) + WhiteKernel(), Rounded() + OwnNoise(), RBF(2.0, "fixed") * (OwnNoise() + 1.0)],
    ids=str,
)
def test_a_subclass_gives_their_model(kernel):
    found, expected = (kind(kernel).fit(X, y) for kind in (GaussianProcessRegressor, theirs.GaussianProcessRegressor))
    assert found.log_marginal_likelihood_value_ > expected.log_marginal_likelihood_value_ - 1e-4
    at_ours = theirs.GaussianProcessRegressor(found.kernel_, optimizer=None).fit(X, y)
    for request in {"return_std": True}, {"return_cov": True}:
        for one, other in zip(found.predict(NEW, **request), at_ours.predict(NEW, **request), strict=True):
            assert_allclose(one, other, atol=1e-7)
    assert_allclose(*(model.log_marginal_likelihood(kernel.theta, True)[1] for model in (found, expected)))
    assert_array_equal(pickle.loads(pickle.dumps(found)).predict(NEW), found.predict(NEW))


def test_a_subclass_is_learned_for_classes_and_without_a_gradient(any_device):
    expected = GaussianProcessClassifier(1.0 * RBF()).fit(X, CLASSES > "b")
    found = GaussianProcessClassifier(1.0 * WithoutGradient(), device=any_device).fit(X, CLASSES > "b")
    assert_allclose(found.kernel_.theta, expected.kernel_.theta, atol=1e-3)


FIXED_GAUSSIAN = DotProduct(np.exp).normalized()  # it has no width to learn


@pytest.mark.parametrize(
    "around",
    [
        lambda part: 1.0 * part,
        lambda part: (1.0 * part.normalized()).on([0]) * Gaussian().on([1]),
    ],
    ids=["scaled", "nested"],
)
@pytest.mark.parametrize("machine", [GaussianProcessRegressor, GaussianProcessClassifier])
def test_an_opaque_kernel_is_computed_once(machine, around):
    calls, targets = [], y if machine is GaussianProcessRegressor else CLASSES > "b"
    opaque = Pairwise(lambda a, b: calls.append(1) or np.exp(-np.sum((a - b) ** 2) / 2))
    model = machine(around(opaque)).fit(X, targets)
    assert len(calls) == 40 * 41 / 2
    expected = machine(around(FIXED_GAUSSIAN)).fit(X, targets)
    assert model.log_marginal_likelihood_value_ == pytest.approx(expected.log_marginal_likelihood_value_, abs=1e-4)


def test_features_are_computed_once_and_serve_a_part_of_the_rows():
    calls, copied = [], np.r_[:40, :10]
    features = FeatureMap(lambda rows: calls.append(1) or np.c_[np.sin(rows[:, 0]), rows[:, 1]])
    model = GaussianProcessRegressor(1.0 * features + 1.0).fit(X[copied], y[copied])
    assert len(calls) == 1 and model.noise_ == pytest.approx(0.01, rel=0.5)


# Several targets


@pytest.mark.parametrize(
    "options", [{}, {"normalize_y": True}, {"n_landmarks": 30}, {"bounds": {"noise": (1e-6, 1)}}], ids=str
)
def test_each_target_has_its_noise(options, tmp_path):
    draw = np.random.default_rng(1)
    x, deviations = draw.uniform(0, 6, (2200, 1)), np.array([0.01, 0.5, 0])
    targets = np.hstack([np.sin(x), np.cos(x), 0 * x]) + deviations * draw.standard_normal((2200, 3))
    mercer.save(GaussianProcessRegressor(**options).fit(x[:200], targets[:200]), tmp_path / "model")
    model = mercer.load(tmp_path / "model")
    assert_allclose(np.sqrt(model.noise_[:2]), deviations[:2], rtol=0.15)
    mean, std = model.predict(x[200:], return_std=True)
    covered = abs(targets[200:] - mean) < 1.96 * np.sqrt(std**2 + model.noise_)
    assert_allclose(covered.mean(axis=0), [0.95, 0.95, 1], atol=0.035)
    assert np.median(std[:, 1] / std[:, 0]) > 10


def test_targets_with_their_own_noises_are_separate_processes(any_device):
    targets, known = np.c_[y, y + 0.5 * np.cos(np.arange(40))], np.linspace(0, 0.005, 40)
    model = GaussianProcessRegressor(noise=0.1, device=any_device).fit(X, targets, noise=known)
    mean, covariance = model.predict(NEW, return_cov=True)
    std, draws, total = model.predict(NEW, return_std=True)[1], model.sample_y(NEW, 3000), 0
    for target, noise in enumerate(model.noise_):
        alone = GaussianProcessRegressor(model.kernel_, noise=noise, optimizer=None)
        alone.fit(X, targets[:, target], noise=known)
        for found, expected in zip((mean, covariance), alone.predict(NEW, return_cov=True), strict=True):
            assert_allclose(found[..., target], expected, atol=1e-7)
        assert_allclose(std[:, target] ** 2, covariance[..., target].diagonal(), atol=1e-9)
        assert_allclose(draws[:, target].std(axis=1), std[:, target], rtol=0.1)
        assert_allclose(model.L_[target], alone.L_, atol=1e-6)
        total += alone.log_marginal_likelihood_value_
    assert model.log_marginal_likelihood(model.kernel_.theta) == pytest.approx(total)


def test_the_gradient_by_each_noise():
    prior = FormulaPrior((2.0 * Gaussian([1.0, 2.0]))._resolved(X), [0.1, 0.7])
    evidence = ValuesWithOwnNoises(prior, X, np.c_[y, X[:, 0]], np.full(40, 0.02), None, np.linspace(0.5, 2, 40))
    shifts = np.exp(1e-5 * np.eye(5))
    differences = [evidence.value(prior.start * shift) - evidence.value(prior.start / shift) for shift in shifts]
    assert_allclose(evidence.value_and_gradient(prior.start).gradient, np.divide(differences, 2e-5), rtol=1e-5)


# Shapes and attributes


@pytest.mark.parametrize("landmarks", [None, 10])
def test_a_lone_column_is_flattened(landmarks):
    model = GaussianProcessRegressor(n_landmarks=landmarks).fit(X, y[:, None])
    assert [each.shape for each in model.predict(NEW, return_std=True)] == [(30,), (30,)]
    assert model.predict(NEW, return_cov=True)[1].shape == (30, 30) and model.sample_y(NEW, 2).shape == (30, 2)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (GaussianProcessRegressor(), y),
        (GaussianProcessRegressor(1.0 * Gaussian(), bounds={"kernel__sigma": "fixed"}), y),
        (GaussianProcessClassifier(), CLASSES),
        (GaussianProcessClassifier(multi_class="one_vs_one", optimizer=None), CLASSES),
    ],
)
def test_any_kernel_has_a_theta(model, targets):
    theta = model.fit(X, targets).kernel_.theta
    value, gradient = model.log_marginal_likelihood(theta, eval_gradient=True)
    assert value == pytest.approx(model.log_marginal_likelihood_value_) and gradient.shape == theta.shape


def test_theta_can_be_set_and_leaves_a_users_own_alone():
    kernel = 1.0 * Gaussian([1.0, 1.0])
    kernel.theta = np.log([2, 3, 4])
    assert_allclose(kernel(X), (2 * Gaussian([3, 4]))(X))

    class Decay(DistanceKernel):
        def __init__(self, theta=2.0):
            self.theta = theta

        def profile(self, squared_distance):
            return np.exp(-self.theta * squared_distance)

    assert Decay().theta == 2 and Decay()([[0]], [[1]]) == pytest.approx(np.exp(-2))


@pytest.mark.parametrize("multi_class", ["one_vs_rest", "one_vs_one"])
def test_the_base_estimators_are_theirs(multi_class):
    options = {"kernel": 4.0 * RBF(0.5), "optimizer": None, "multi_class": multi_class}
    kinds = GaussianProcessClassifier, theirs.GaussianProcessClassifier
    found, expected = (kind(**options).fit(X, CLASSES) for kind in kinds)
    many = np.random.default_rng(1).uniform(-2, 2, (300, 2))
    for model in found, found.base_estimator_:
        assert_array_equal(model.predict(many), expected.predict(many))
    assert found.log_marginal_likelihood() == pytest.approx(expected.log_marginal_likelihood())
    pairs = list(zip(found.base_estimator_.estimators_, expected.base_estimator_.estimators_, strict=True))
    pairs.append([kind(**options).fit(X, CLASSES > "b").base_estimator_ for kind in kinds])
    for one, other in pairs:
        assert one.kernel_ == other.kernel_
        for name in "X_train_", "y_train_", "pi_", "W_sr_", "L_", "log_marginal_likelihood_value_":
            assert_allclose(getattr(one, name), getattr(other, name), atol=1e-5)


def test_pairs_are_saved_and_take_any_input(tmp_path):
    options = {"multi_class": "one_vs_one", "optimizer": None}
    model = GaussianProcessClassifier(Gaussian(), **options).fit(X, CLASSES)
    expected = model.predict_proba(NEW)
    assert_allclose(expected.sum(axis=1), 1)
    assert np.mean(model.classes_[expected.argmax(axis=1)] == model.predict(NEW)) > 0.9
    mercer.save(model, tmp_path / "model")
    assert_array_equal(mercer.load(tmp_path / "model").predict_proba(NEW), expected)
    on_landmarks = GaussianProcessClassifier(Gaussian(), n_landmarks=20, **options).fit(X, CLASSES)
    assert_allclose(on_landmarks.predict_proba(NEW), expected, atol=1e-3)


def test_pairs_are_exported(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model = GaussianProcessClassifier(4 * Gaussian(), multi_class="one_vs_one", optimizer=None).fit(X, CLASSES)
    session = runtime.InferenceSession(mercer.io.to_onnx(model).SerializeToString())
    labels, probabilities = session.run(None, {session.get_inputs()[0].name: NEW})[:2]
    assert_array_equal(labels, model.predict(NEW))
    assert_allclose(probabilities, model.predict_proba(NEW), atol=1e-5)


# Bounds


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (GaussianProcessRegressor(RBF(10, (1, 30)), alpha=0.01), "length_scale has ended on its upper bound, 30"),
        (GaussianProcessRegressor(Own([9, 9], [(1, 1e5), (1, 30)]), alpha=0.01), r"length_scale\[1\] .* upper"),
        (GaussianProcessRegressor(RBF(1e3) + WhiteKernel(5, (5, 9))), "k2__noise_level .* lower bound, 5"),
        (GaussianProcessRegressor(Gaussian(), bounds={"kernel__sigma": (1, 300)}), "kernel__sigma .* upper"),
        (GaussianProcessRegressor(bounds={"noise": (0.5, 1)}), "noise has ended on its lower bound, 0.5"),
        (GaussianProcessClassifier(RBF(10, (1, 300))), "length_scale .* upper"),
    ],
)
def test_a_parameter_on_its_bound_is_named(model, named):
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(500 * X, CLASSES > "b" if isinstance(model, GaussianProcessClassifier) else y)
    assert any(re.search(named, str(each.message)) for each in caught)


@pytest.mark.filterwarnings("error")
def test_parameters_that_are_fixed_or_inside_their_bounds_are_not():
    GaussianProcessRegressor(1.0 * RBF(2.0, "fixed") + WhiteKernel()).fit(X, y)
    GaussianProcessRegressor(1.0 * Gaussian(2.0), bounds={"kernel__sigma": "fixed", "noise": (0, 1)}).fit(X, y)
