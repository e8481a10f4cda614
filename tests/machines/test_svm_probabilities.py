import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from svm_cases import col, problem, read

from mercer import SVC, NuSVC

pytestmark = pytest.mark.filterwarnings("error")
both = pytest.mark.parametrize("machine", [SVC, NuSVC])


def assert_consistent(model, X):
    chances, decisions = model.predict_proba(X), model.decision_function(X)
    assert (chances > 0).all()
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(np.log(chances), model.predict_log_proba(X), atol=1e-12)
    assert_array_equal(model.predict(X), model.classes_[chances.argmax(axis=1)])
    assert_allclose(*((expit(decisions), chances[:, 1]) if decisions.ndim == 1 else (np.exp(decisions), chances)))


@both
@pytest.mark.parametrize("n_classes", [2, 4])
def test_labels_and_decisions_follow_the_probabilities_and_the_rest_stays_raw(machine, n_classes):
    X, y = problem(machine, 120, n_classes=n_classes)
    y, X_new = np.array(list("dbca"))[y], 2 * problem(machine, 400, seed=1)[0]
    model, plain = machine(probability=True).fit(X, y), machine(decision_function_shape="ovo").fit(X, y)
    assert_consistent(model, X_new)
    assert_allclose(model.intercept_, plain.intercept_)
    model.set_params(decision_function_shape="ovo")
    assert_allclose(model.decision_function(X_new), plain.decision_function(X_new))


@pytest.mark.parametrize("model", [SVC(probability=True), NuSVC(nu=0.4, probability=True)])
def test_a_class_of_one_row_is_probable_where_it_is_predicted(model):
    X = col(0, 1, 2, 9)
    assert_consistent(model.fit(X, [0, 0, 0, 1]), X)
    assert model.predict(X).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("model", [SVC(), SVC(C=np.inf), SVC(kernel="linear"), NuSVC(), NuSVC(nu=1)])
@pytest.mark.parametrize("n_classes", [2, 3, 6])
@pytest.mark.parametrize("rows", [2, 3])
def test_a_few_rows_a_class_are_enough(model, n_classes, rows):
    y = np.arange(n_classes).repeat(rows)
    X = 5 * np.eye(n_classes)[y] + 0.3 * np.random.default_rng(0).standard_normal((len(y), n_classes))
    assert_consistent(model.set_params(probability=True).fit(X, y), X)
    assert_array_equal(model.predict(X), y)


@both
def test_a_memorised_training_set_gives_no_confidence(machine):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((300, 10)), rng.integers(0, 2, 300)
    model = machine(gamma=0.3, probability=True).fit(X, y)
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.3


@both
def test_comes_close_to_the_true_probabilities(machine):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500, 2))
    truth = expit(2 * X[:, 0] - 1)
    model = machine(gamma=0.1, probability=True).fit(X, rng.random(1500) < truth)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.05


@both
def test_the_seed_decides_the_folds(machine):
    X, y = problem(machine)
    first, again, other = (
        machine(probability=True, random_state=s).fit(X, y).predict_proba(X) for s in (None, None, 5)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@both
def test_every_form_of_input_gives_the_same_probabilities(machine):
    X, y = problem(machine, n_classes=3)
    model = machine(gamma=1 / 3, probability=True, tol=1e-6)
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(sparse.csr_array(X), y).predict_proba(X), expected, atol=0.01)
    padded = np.vstack([X, -X]), np.tile(y, 2), np.arange(120) < 60
    assert_allclose(model.fit(*padded).predict_proba(X), expected, atol=0.01)
    K = rbf_kernel(X)
    assert_allclose(model.set_params(kernel="precomputed").fit(K, y).predict_proba(K), expected, atol=0.01)


@both
def test_class_weights_count_in_the_calibration(machine):
    X, y = problem(machine, 200)
    model = machine(nu=0.3) if machine is NuSVC else machine()
    model.set_params(gamma=0.3, probability=True)
    plain, by_rows = model.fit(X, y).predict_proba(X), model.fit(X, y, 1 + 3 * y).predict_proba(X)
    assert_allclose(model.set_params(class_weight={1: 4}).fit(X, y).predict_proba(X), by_rows)
    assert by_rows[:, 1].mean() > plain[:, 1].mean() + 0.05


def test_probabilities_must_be_asked_for_before_fitting():
    X, y = problem(SVC)
    model = SVC(probability=True).fit(X, y).set_params(probability=False).fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(X)


@pytest.mark.parametrize("names", [("satimage.scale.gz", "satimage.scale.t.gz"), ("a9a.gz", "a9a.t.gz")])
def test_log_loss_is_as_good_as_scikit_learns_calibration(data, names):
    X, y, X_test, y_test = read(data, *names)
    rows, test = np.random.default_rng(0).permutation(len(y))[:1000], slice(None, None, len(y_test) // 1000)
    ours, theirs = (
        log_loss(y_test[test], model.fit(X[rows], y[rows]).predict_proba(X_test[test]))
        for model in (SVC(probability=True), CalibratedClassifierCV(svm.SVC(), ensemble=False))
    )
    assert ours <= 1.05 * theirs
