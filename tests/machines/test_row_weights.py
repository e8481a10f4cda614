"""Row weights in the fits that the workflow calls, held to their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from scipy.stats import multivariate_normal, norm
from sklearn.base import clone

import mercer
from mercer import SVC, SVR, GaussianProcessClassifier, GaussianProcessRegressor, KernelRidge, NuSVC, NuSVR, OneClassSVM
from mercer.kernels import Gaussian
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.process import classifier
from mercer.machines.process.evidence import Labels, Values
from mercer.machines.process.formula_prior import FormulaPrior
from mercer.machines.svm.one_class import _lower_quantile

rng = np.random.default_rng(0)
N = 60
X, NEW = rng.normal(size=(N, 2)), rng.normal(size=(15, 2))
VALUES = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=N)
LABELS = np.digitize(VALUES + 0.5 * rng.normal(size=N), [-0.5, 0.6])
COUNTS = rng.integers(1, 4, N)
REPEATED = np.arange(N).repeat(COUNTS)
WEIGHTS = np.exp(rng.normal(size=N) - 0.5)
GROUPS = np.arange(N) // 3
KERNEL = 2.0 * Gaussian(1.3)
EXACT_AND_ON_LANDMARKS = pytest.mark.parametrize("n_landmarks", [None, N])


def weighted_and_repeated(machine, y, dependence=INDEPENDENT, rows=X):
    weighted = clone(machine)._fit_dependent(rows, y, dependence, COUNTS.astype(float))
    return weighted, clone(machine)._fit_dependent(rows[REPEATED], y[REPEATED], dependence[REPEATED])


def assert_gradient_is_right(evidence):
    point = evidence.prior.start
    steps = np.exp(1e-4 * np.eye(len(point)))
    differences = [(evidence.value(point * step) - evidence.value(point / step)) / 2e-4 for step in steps]
    assert_allclose(evidence.value_and_gradient(point).gradient, differences, rtol=1e-4)


@pytest.mark.parametrize(
    "machine",
    [SVR(tol=1e-7), NuSVR(tol=1e-7), KernelRidge(kernel="rbf"), GaussianProcessRegressor(optimizer=None)],
    ids=str,
)
def test_whole_weights_are_repeated_rows_in_regression(machine):
    weighted, repeated = weighted_and_repeated(machine, VALUES)
    assert_allclose(weighted.predict(NEW), repeated.predict(NEW), atol=1e-5)


def test_folds_with_every_class_leave_out_a_fold_that_lacks_one():
    labels = np.where(GROUPS == 0, 2, GROUPS % 2)
    dependence = Dependence(groups=GROUPS)
    folds = dependence.folds_with_every_class(labels)
    assert len(folds) == len(dependence.folds(labels)) - 1
    assert all(set(labels[train]) == {0, 1, 2} for train, _ in folds)


# Support vector machines


@pytest.mark.parametrize("machine", [SVC(tol=1e-7), NuSVC(nu=0.4, tol=1e-7)], ids=str)
def test_whole_weights_are_repeated_rows_in_classification(machine):
    weighted, repeated = weighted_and_repeated(machine, LABELS)
    assert_allclose(weighted.decision_function(NEW), repeated.decision_function(NEW), atol=1e-4)


@pytest.mark.parametrize("machine", [SVC(tol=1e-7), NuSVC(nu=0.4, tol=1e-7)], ids=str)
@pytest.mark.parametrize("kind", ["groups", "times"])
def test_the_sigmoid_is_fitted_to_weighted_fits_of_the_folds(machine, kind):
    y, dependence = LABELS > 0, Dependence(**{kind: GROUPS})
    model = clone(machine).set_params(probability=True)._fit_dependent(X, y, dependence, WEIGHTS)
    folds = dependence.folds(y)
    values = np.concatenate(
        [clone(machine).fit(X[train], y[train], WEIGHTS[train]).decision_function(X[test]) for train, test in folds]
    )
    rows = np.concatenate([test for _, test in folds])
    positives, negatives = y[rows].sum(), (~y[rows]).sum()
    platts_targets = np.where(y[rows], (positives + 1) / (positives + 2), 1 / (negatives + 2))
    errors = WEIGHTS[rows] * (expit(model.probB_ - model.probA_ * values) - platts_targets)
    assert_allclose([errors.sum(), errors @ values], 0, atol=1e-3)


@pytest.mark.parametrize("n_landmarks", [None, 10])
@pytest.mark.parametrize("dependence", [INDEPENDENT, Dependence(groups=np.arange(400) // 2)], ids=["rows", "groups"])
def test_a_fit_to_rank_gives_the_weighted_share_of_a_class(n_landmarks, dependence):
    noise, y = np.random.default_rng(1).normal(size=(400, 2)), np.arange(400) // 2 % 2
    machine = SVC(probability=True, class_weight="balanced", n_landmarks=n_landmarks)
    model = machine._fit_to_rank(noise, y, dependence, np.where(y, 0.4, 1.6))
    assert model.predict_proba(noise)[:, 1].mean() == pytest.approx(0.2, abs=0.03)


def test_a_share_nu_of_the_weight_is_left_outside():
    rows, new = np.random.default_rng(2).normal(size=(2, 1500, 2))

    def weights_of(rows):
        return np.where(np.hypot(*rows.T) > 1.5, 2.5, 0.3)

    model = OneClassSVM(nu=0.2)._fit_to_rank(rows, None, INDEPENDENT, weights_of(rows))
    outside = model.predict(new) < 0
    assert np.average(outside, weights=weights_of(new)) == pytest.approx(0.2, abs=0.04)
    assert outside.mean() < 0.12


def test_whole_weights_give_the_width_and_the_scores_of_repeated_rows():
    weighted = OneClassSVM(nu=0.1, tol=1e-7)._fit_to_rank(X, None, INDEPENDENT, COUNTS.astype(float))
    repeated = OneClassSVM(nu=0.1, tol=1e-7)._fit_to_rank(X[REPEATED], None, INDEPENDENT)
    assert_allclose(weighted.score_samples(NEW), repeated.score_samples(NEW), atol=1e-4)


@pytest.mark.parametrize("share", [0.001, 0.05, 0.1, 0.5, 0.99, 1.0])
def test_the_quantile_of_equal_weights_is_numpys(share):
    assert _lower_quantile(VALUES, np.ones(N), share) == np.quantile(VALUES, share, method="lower")


# Gaussian process regression


@EXACT_AND_ON_LANDMARKS
def test_a_rows_noise_is_the_shared_noise_over_its_weight(n_landmarks):
    machine = GaussianProcessRegressor(KERNEL, noise=0.2, alpha=0.01, optimizer=None, n_landmarks=n_landmarks)
    model = machine._fit_dependent(X, VALUES, INDEPENDENT, WEIGHTS)
    prior_mean = np.average(VALUES, weights=WEIGHTS)
    covariance, across = KERNEL(X) + np.diag(0.2 / WEIGHTS + 0.01), KERNEL(X, NEW)
    solved = np.linalg.solve(covariance, across)
    mean, std = model.predict(NEW, return_std=True)
    assert (model.intercept_, model.noise_) == pytest.approx((prior_mean, 0.2))
    assert_allclose(mean, prior_mean + (VALUES - prior_mean) @ solved, atol=1e-3)
    assert_allclose(std**2, 2 - np.sum(across * solved, axis=0), atol=1e-3)
    evidence = multivariate_normal.logpdf(VALUES - prior_mean, cov=covariance)
    assert model.log_marginal_likelihood_value_ == pytest.approx(evidence, abs=1e-3)


def test_what_the_landmarks_miss_is_not_divided_by_the_weight():
    machine = GaussianProcessRegressor(KERNEL, noise=0.2, optimizer=None, fit_intercept=False, n_landmarks=6)
    model = machine._fit_dependent(X, VALUES, INDEPENDENT, WEIGHTS)
    landmarks = X[model.landmark_indices_]
    covariance = KERNEL(X, landmarks) @ np.linalg.solve(KERNEL(landmarks), KERNEL(landmarks, X))
    np.fill_diagonal(covariance, 2 + 0.2 / WEIGHTS)
    assert model.log_marginal_likelihood_value_ == pytest.approx(multivariate_normal.logpdf(VALUES, cov=covariance))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_targets_scale_and_the_default_kernel_are_weighted(form):
    machine = GaussianProcessRegressor(normalize_y=True, optimizer=None)
    weighted, repeated = weighted_and_repeated(machine, VALUES, rows=form(X))
    assert_allclose(weighted.predict(NEW, return_std=True), repeated.predict(NEW, return_std=True), atol=1e-8)


@pytest.mark.parametrize(("noises", "groups"), [([0.3], None), ([0.3, 0.1], GROUPS)], ids=["rows", "groups"])
def test_the_gradient_of_the_evidence_for_values(noises, groups):
    targets = np.column_stack([VALUES, X[:, 0]])
    assert_gradient_is_right(
        Values(FormulaPrior(KERNEL._resolved(X), noises), X, targets, np.full(N, 0.02), groups, WEIGHTS)
    )


def test_the_evidence_on_some_rows_keeps_their_weights():
    prior, rows = FormulaPrior(KERNEL._resolved(X), [0.3]), np.arange(0, N, 2)
    evidence = Values(prior, X, VALUES[:, None], np.zeros(N), weights=WEIGHTS).on(rows)
    y, weights = VALUES[rows], WEIGHTS[rows]
    covariance = KERNEL(X[rows]) + np.diag(0.3 / weights)
    assert evidence.value(prior.start) == pytest.approx(multivariate_normal.logpdf(y, cov=covariance))
    deviations = y - np.average(y, weights=weights)
    noise = np.mean(weights * deviations**2)
    assert evidence.without_signal() == pytest.approx(norm.logpdf(deviations, scale=np.sqrt(noise / weights)).sum())


@pytest.mark.parametrize("n_landmarks", [None, 30])
def test_the_learned_noise_is_that_of_a_row_of_weight_one(n_landmarks):
    rng = np.random.default_rng(3)
    x, weights = rng.uniform(0, 6, 300), rng.choice([0.1, 1.9], 300)
    y = np.sin(x) + rng.normal(size=300) * np.sqrt(0.04 / weights)
    model = GaussianProcessRegressor(n_landmarks=n_landmarks)._fit_dependent(x[:, None], y, INDEPENDENT, weights)
    assert model.noise_ == pytest.approx(0.04, rel=0.2)


# Gaussian process classification


@EXACT_AND_ON_LANDMARKS
@pytest.mark.parametrize("y", [LABELS > 0, LABELS], ids=["two", "three"])
def test_whole_weights_give_the_posterior_of_repeated_rows(y, n_landmarks):
    weighted, repeated = weighted_and_repeated(GaussianProcessClassifier(optimizer=None, n_landmarks=n_landmarks), y)
    assert_allclose(weighted.latent_mean_and_variance(NEW), repeated.latent_mean_and_variance(NEW), atol=1e-3)
    assert weighted.log_marginal_likelihood_value_ == pytest.approx(repeated.log_marginal_likelihood_value_, abs=1e-3)


def test_whole_weights_learn_the_kernel_of_repeated_rows():
    weighted, repeated = weighted_and_repeated(GaussianProcessClassifier(), LABELS > 0)
    assert_allclose(
        weighted.latent_mean_and_variance(NEW), repeated.latent_mean_and_variance(NEW), rtol=0.02, atol=0.02
    )
    assert weighted.log_marginal_likelihood_value_ == pytest.approx(repeated.log_marginal_likelihood_value_, abs=0.01)


def test_the_evidence_for_labels():
    marks, prior = np.eye(3)[LABELS], FormulaPrior(KERNEL._resolved(X))
    assert_gradient_is_right(Labels(prior, X, marks, 100, WEIGHTS))
    weighted = Labels(prior, X, marks, 100, COUNTS.astype(float)).on(np.arange(N))
    assert weighted.without_signal() == pytest.approx(Labels(prior, X[REPEATED], marks[REPEATED], 100).without_signal())


@EXACT_AND_ON_LANDMARKS
def test_the_sharpness_comes_from_rows_left_out_with_all_their_weight(monkeypatch, n_landmarks):
    seen = []
    monkeypatch.setattr(classifier, "_sharpness", lambda *arguments: seen.extend(arguments) or 1.0)
    y, fixed = LABELS > 0, dict.fromkeys(["kernel__amplitude", "kernel__sigma"], "fixed")
    GaussianProcessClassifier(KERNEL, bounds=fixed, n_landmarks=n_landmarks)._fit_dependent(X, y, INDEPENDENT, WEIGHTS)
    logs, _, weights = seen
    assert_allclose(weights, WEIGHTS)
    for row in np.argsort(WEIGHTS)[-4:]:
        others = np.arange(N) != row
        refit = GaussianProcessClassifier(KERNEL, optimizer=None)
        refit._fit_dependent(X[others], y[others], INDEPENDENT, WEIGHTS[others])
        assert_allclose(np.exp(logs[row]), refit.predict_proba(X[[row]])[0], atol=0.02)


def test_whole_weights_give_the_sharpness_of_repeated_rows():
    y, fixed = VALUES > 0, dict.fromkeys(["kernel__amplitude", "kernel__sigma"], "fixed")
    # Groups whose rows share a label are dealt to the same folds however often the rows are repeated.
    dependence = Dependence(groups=np.arange(N))
    weighted, repeated = weighted_and_repeated(GaussianProcessClassifier(KERNEL, bounds=fixed), y, dependence)
    assert weighted.sharpness_ == pytest.approx(repeated.sharpness_, rel=1e-4)
    assert weighted.sharpness_ > 1.1


@pytest.mark.parametrize("machine", [GaussianProcessRegressor, GaussianProcessClassifier])
def test_a_weighted_process_refuses_the_likelihood_at_another_theta(machine):
    model = machine(KERNEL, optimizer=None)._fit_dependent(X, LABELS, INDEPENDENT, WEIGHTS)
    assert model.log_marginal_likelihood() == model.log_marginal_likelihood_value_
    with pytest.raises(ValueError, match="without n_landmarks, n_neighbors or weights"):
        model.log_marginal_likelihood(np.zeros(2))


@pytest.mark.parametrize("machine", [GaussianProcessRegressor, GaussianProcessClassifier])
def test_a_weighted_process_survives_its_model_file(machine, tmp_path):
    model = machine(KERNEL, optimizer=None)._fit_dependent(X, LABELS, INDEPENDENT, WEIGHTS)
    mercer.save(model, tmp_path / "model")
    assert_allclose(mercer.load(tmp_path / "model").predict(NEW), model.predict(NEW))


@pytest.mark.parametrize("n_landmarks", [None, 15])
@pytest.mark.parametrize("machine", [GaussianProcessRegressor, GaussianProcessClassifier])
def test_a_device_weighs_the_rows_as_the_processor_does(device, machine, n_landmarks):
    models = [machine(KERNEL, n_landmarks=n_landmarks, device=each) for each in (device, None)]
    found, expected = (model._fit_dependent(X, LABELS, INDEPENDENT, WEIGHTS) for model in models)
    assert found.log_marginal_likelihood_value_ == pytest.approx(expected.log_marginal_likelihood_value_, abs=1e-3)
