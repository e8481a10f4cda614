import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mercer
from mercer.io import from_sklearn

rng = np.random.default_rng(0)
X, Z = rng.normal(size=(80, 4)), rng.normal(size=(30, 4))
Y = (X[:, 0] > 0) + 2 * (X[:, 1] > 0)


def assert_same(theirs, Z):
    ours = from_sklearn(theirs)
    for method in ("decision_function", "score_samples", "predict"):
        if hasattr(theirs, method):
            np.testing.assert_allclose(getattr(ours, method)(Z), getattr(theirs, method)(Z), atol=1e-7)
    return ours


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize(
    ("name", "y"), [("SVC", Y), ("SVC", Y % 2), ("NuSVC", Y), ("SVR", Y), ("NuSVR", Y), ("OneClassSVM", Y)]
)
def test_same_answers(name, y, kernel, form):
    theirs = getattr(svm, name)(kernel=kernel).fit(form(X), y)
    ours = assert_same(theirs, form(Z))
    assert type(ours) is getattr(mercer, name)
    assert np.array_equal(ours.support_, theirs.support_) and np.array_equal(ours.intercept_, theirs.intercept_)


@pytest.mark.parametrize("scales", [1e-6, 1e6, [1, 10, 100, 1000]])
def test_gamma_is_recovered_at_any_scale(scales):
    data = (X + 3) * scales
    assert from_sklearn(svm.SVC().fit(data, Y)).gamma == pytest.approx(1 / (4 * data.var()), rel=1e-8)


def test_other_gammas_and_precomputed():
    assert_same(svm.SVC(gamma="auto", decision_function_shape="ovo").fit(X, Y), Z)
    assert_same(svm.SVR(gamma=0.3).fit(X, Y), Z)
    assert_same(svm.SVC(kernel="precomputed").fit(X @ X.T, Y), Z @ X.T)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("y", [Y, Y % 2])
def test_probabilities(y):
    theirs = svm.SVC(probability=True, random_state=0).fit(X, y)
    # LIBSVM couples the pairs by an iteration that stops at 0.005 / classes.
    np.testing.assert_allclose(from_sklearn(theirs).predict_proba(Z), theirs.predict_proba(Z), atol=5e-3)


def test_a_pipeline_on_a_frame_converts_and_saves(tmp_path):
    frame, words = pd.DataFrame(X, columns=list("abcd")), np.array(list("wxyz"))[Y]
    theirs = make_pipeline(StandardScaler().set_output(transform="pandas"), svm.SVC()).fit(frame, words)
    mercer.save(from_sklearn(theirs), tmp_path / "m")
    assert np.array_equal(mercer.load(tmp_path / "m").predict(frame), theirs.predict(frame))
    assert theirs[-1].decision_function_shape == "ovr"


def test_refusals():
    with pytest.raises(NotFittedError):
        from_sklearn(svm.SVC())
    with pytest.raises(TypeError, match="got LinearSVC"):
        from_sklearn(svm.LinearSVC())
    with pytest.raises(ValueError, match="callable"):
        from_sklearn(svm.SVC(kernel=lambda A, B: A @ B.T).fit(X, Y))
