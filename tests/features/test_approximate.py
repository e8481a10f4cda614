import numpy as np
import pytest
from kernel_cases import CASES, samples
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import (
    check_estimator,
    check_transformer_get_feature_names_out,
    check_transformer_get_feature_names_out_pandas,
)

from mercer.features import ExactFeatures, Landmarks, RandomFourierFeatures, TaylorFeatures
from mercer.kernels import Gaussian, Linear

X = samples("numbers", 10)
STATIONARY = [name for name in CASES if name.startswith(("gaussian", "laplacian", "exponential", "matern", "rational"))]


@pytest.mark.parametrize(
    ("degree", "size", "value"), [(2, 6, 0.534104462713), (4, 15, 0.535257889525), (20, 231, 0.535261428519)]
)
def test_taylor_values(degree, size, value):
    x, z = TaylorFeatures(degree=degree).fit_transform([[1, 0.5], [0.5, -0.5]])
    assert len(x) == size and x @ z == pytest.approx(value, abs=1e-12)


@pytest.mark.parametrize(("kernel", "X", "degree"), [(3 * Gaussian([2, 3, 4]), X, 16), (Gaussian(), [[14], [15]], 400)])
def test_taylor_converges(kernel, X, degree):
    features = TaylorFeatures(kernel, degree).fit_transform(X)
    assert_allclose(features @ features.T, kernel(X), atol=1e-10)


@pytest.mark.parametrize("name", STATIONARY)
def test_fourier_features_reproduce_their_kernel(name):
    kernel, count = 2 * CASES[name].kernel, 40_001
    features = RandomFourierFeatures(kernel, count, random_state=0).fit_transform(X)
    assert features.shape == (10, count)
    assert_allclose(features @ features.T, kernel(X), atol=2 * 4 / np.sqrt(count))  # four standard errors


@pytest.mark.parametrize("kind", [TaylorFeatures, RandomFourierFeatures])
@pytest.mark.parametrize("kernel", [Linear(), "rbf"])
def test_other_kernels_are_refused(kind, kernel):
    with pytest.raises(ValueError, match="Gaussian"):
        kind(kernel).fit(X)


@pytest.mark.parametrize("features", [TaylorFeatures(degree=10**5), RandomFourierFeatures(n_components=10**13)])
def test_too_large(features):
    with pytest.raises(ValueError, match=r"[\d,]+ features.* GB"):
        features.fit(X)


@pytest.mark.parametrize("features", [ExactFeatures(), TaylorFeatures(degree=2), RandomFourierFeatures()])
def test_scikit_learn_accepts_them(features):
    check_estimator(features, on_skip=None)
    check_transformer_get_feature_names_out(type(features).__name__, features)
    check_transformer_get_feature_names_out_pandas(type(features).__name__, features)


@pytest.mark.parametrize("kind", [ExactFeatures, Landmarks, RandomFourierFeatures, TaylorFeatures])
def test_float32_is_answered_in_kind(kind):
    X = np.random.default_rng(0).normal(size=(20, 2))
    assert [kind().fit_transform(X.astype(dtype)).dtype for dtype in ("f4", "f8", "i4")] == ["f4", "f8", "f8"]
