"""`tol` on problems whose values are far below 1, and `converged_` where there is nothing to converge to."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from svm_cases import problem, values

from mercer import SVC, SVR, KernelSearchCV, NuSVC, NuSVR, OneClassSVM

pytestmark = pytest.mark.filterwarnings("error")
X = np.linspace(0, 6, 100)[:, None]


@pytest.mark.parametrize("scale", [1, 1e-3, 1e-4, 1e-6])
@pytest.mark.parametrize("model", [NuSVR(), SVR(epsilon=0)], ids=repr)
def test_small_targets_are_fitted_as_well_as_large_ones(model, scale):
    y = scale * np.sin(X[:, 0])
    assert model.fit(X, y).converged_
    assert model.score(X, y) > 0.9999


@pytest.mark.parametrize("scale", [1e-3, 1e-4])
def test_so_they_are_on_landmarks(scale):
    test_small_targets_are_fitted_as_well_as_large_ones(SVR(epsilon=0, n_landmarks=30), scale)


def test_neither_an_offset_nor_a_wild_target_hides_a_small_scale():
    y = 5 + 1e-4 * np.sin(X[:, 0])
    model = NuSVR(C=1e-4).fit(X, np.where(np.arange(100) == 50, 9, y))
    assert model.score(X, y) > 0.999


def test_large_targets_keep_libsvms_rule():
    assert NuSVR(C=1e3).fit(X, 1e3 * np.sin(X[:, 0])).kkt_violation_ <= 1e-3


@pytest.mark.filterwarnings("ignore:.*nearly constant")
@pytest.mark.parametrize(("nu", "weight"), [(1e-5, 1), (1e-11, 1), (0.3, 1e-7)])
@pytest.mark.parametrize("machine", [OneClassSVM, NuSVC])
def test_a_tiny_nu_or_tiny_weights_only_rescale_the_model(machine, nu, weight):
    rows, labels = problem(NuSVC, 80)
    ordinary = max(nu, 1e-2)  # up to here no coefficient meets its bound
    expected = values(machine(nu=ordinary, gamma=1, tol=1e-8).fit(rows, labels), rows)
    model = machine(nu=nu, gamma=1).fit(rows, labels, np.full(80, weight))
    factor = nu * weight / ordinary if machine is OneClassSVM else 1
    assert_allclose(values(model, rows) / factor, expected, atol=0.01 * np.abs(expected).max() + 1e-4)


def overlapping():
    rng = np.random.default_rng(0)
    return rng.normal(size=(300, 2)), rng.integers(2, size=300)


def test_a_fit_without_a_margin_has_not_converged():
    with pytest.warns(ConvergenceWarning, match="finds no margin"):
        model = NuSVC(nu=0.05, gamma=0.1).fit(*overlapping())
    assert (model.converged_, model.fit_status_) == (False, 1)


def test_only_the_pairs_without_a_margin_have_not_converged():
    rows, labels = overlapping()
    rows[:50], labels[:50] = rows[:50] + 20, 2
    with pytest.warns(ConvergenceWarning, match="classes 0 and 1"):
        assert NuSVC(nu=0.05, kernel="linear").fit(rows, labels).converged_.tolist() == [False, True, True]


def test_a_search_reports_candidates_without_a_margin():
    with pytest.warns(ConvergenceWarning):
        KernelSearchCV(NuSVC(kernel="linear"), {"nu": [0.05]}, cv=2, refit=False).fit(*overlapping())


def test_many_classes_that_fit_are_not_refused():
    rows = np.arange(150.0)[:, None]
    assert SVC(kernel="linear").fit(rows, np.arange(150)).score(rows, np.arange(150)) == 1
