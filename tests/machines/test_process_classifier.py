import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn import gaussian_process
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import log_loss

import mercer
from mercer import GaussianProcessClassifier
from mercer.kernels import Gaussian, Sigmoid, Spectrum
from mercer.solvers.process.laplace import log_probabilities


def planted(n, n_classes, seed):
    """The third column is idle. The true probabilities come last."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 3))
    probabilities = softmax(np.column_stack([0 * X[:, 0], 5 * np.sin(2 * X[:, 0]), 4 * X[:, 1]])[:, :n_classes], axis=1)
    return X, (probabilities.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1), probabilities


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("n", "landmarks"), [(300, None), (800, 60)])
def test_probabilities_are_near_the_true_ones(n, landmarks, n_classes):
    (X, y, _), (new, labels, probabilities) = planted(n, n_classes, 0), planted(3000, n_classes, 1)
    model = GaussianProcessClassifier(n_landmarks=landmarks).fit(X, y)
    found = model.predict_proba(new)
    assert log_loss(labels, found) < log_loss(labels, probabilities) + 0.05
    assert found.max(axis=1).mean() == pytest.approx(np.mean(model.predict(new) == labels), abs=0.03)
    assert (model.predict(new) == found.argmax(axis=1)).all()
    assert model.kernel_.get_params()["gaussian__sigma"].argmax() in (2, n_classes - 1)


def test_the_log_loss_is_no_worse_than_scikit_learns():
    (X, y, _), (new, labels, _) = planted(150, 3, 0), planted(3000, 3, 1)
    theirs = gaussian_process.GaussianProcessClassifier(1.0 * RBF()).fit(X, y).predict_proba(new)
    for kernel in None, 1.0 * RBF():
        assert log_loss(labels, GaussianProcessClassifier(kernel).fit(X, y).predict_proba(new)) < log_loss(
            labels, theirs
        )


def test_with_every_row_a_landmark_it_is_the_exact_model():
    X, y, _ = planted(80, 3, 0)
    exact, few = (
        GaussianProcessClassifier(4 * Gaussian(), optimizer=None, n_landmarks=n).fit(X, y) for n in (None, 80)
    )
    assert_allclose(few.predict_proba(X + 0.3), exact.predict_proba(X + 0.3), atol=0.005)
    assert few.log_marginal_likelihood_value_ == pytest.approx(exact.log_marginal_likelihood_value_, abs=0.05)


def test_strings_and_a_model_file(tmp_path):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("acgt"), 10)) for _ in range(200)]
    labels = np.where(["ac" in word for word in words], "has", "lacks")
    model = GaussianProcessClassifier(1.0 * Spectrum(2) + 1).fit(words[:150], labels[:150])
    mercer.save(model, tmp_path / "model")
    assert model.score(words[150:], labels[150:]) > 0.9
    assert (mercer.load(tmp_path / "model").predict_proba(words) == model.predict_proba(words)).all()


def test_a_dask_array():
    X, y, _ = planted(150, 3, 0)
    rows = pytest.importorskip("dask.array").from_array(X, chunks=(60, 3))
    lazy, plain = (GaussianProcessClassifier(n_landmarks=30).fit(each, y) for each in (rows, X))
    assert_allclose(lazy.predict_proba(rows).compute(), plain.predict_proba(X), atol=1e-6)
    assert (lazy.predict(rows).compute() == plain.predict(X)).all()


@pytest.mark.parametrize(("mean", "deviation"), [(0.3, 0.01), (-2, 1), (4, 3), (-30, 40)])
def test_the_logistic_functions_mean(mean, deviation):
    expected = quad(
        lambda z: expit(mean + deviation * z) * norm.pdf(z), -9, 9, points=[np.clip(-mean / deviation, -8, 8)]
    )
    assert np.exp(log_probabilities(np.array(mean), np.array(deviation**2))) == pytest.approx(expected[0], abs=1e-5)


def test_what_cannot_be_fitted_is_named():
    X, y, _ = planted(60, 2, 0)
    with pytest.raises(ValueError, match="greater than one"):
        GaussianProcessClassifier().fit(X, 0 * y)
    with pytest.raises(ValueError, match="not positive semi-definite"):
        GaussianProcessClassifier(100 * Sigmoid(), optimizer=None).fit(X, y)
    with pytest.raises(MemoryError, match="n_landmarks"):
        GaussianProcessClassifier(cache_size=0.01).fit(X, y)
