import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from svm_cases import problem

from mercer import SVC, SVR, KernelRidge, NuSVC
from mercer.gram.tiled import bind
from mercer.machines.problem import Problem, feasible_nu
from mercer.machines.svm import base
from mercer.machines.svm.diagnosis import quietly


@pytest.mark.parametrize(
    ("machine", "penalty"), [(SVC(tol=1e-9), "C"), (SVR(tol=1e-9), "C"), (KernelRidge(kernel="rbf"), "alpha")]
)
def test_fits_and_predictions_on_a_gram_are_the_plain_ones(machine, penalty):
    X, y = problem(SVC if isinstance(machine, SVC) else SVR)
    train, test, held_out, start = np.arange(40), np.arange(40, len(X)), X[40:], None
    posed = Problem(machine, X[train], y[train])
    gram = bind(posed.kernel, X, 1 << 20)
    for value in (1, 5):
        fit = posed.fit(gram.subset(train), start, **{penalty: value})
        plain, start = clone(machine).set_params(**{penalty: value}).fit(X[train], y[train]), fit.start
        # The rows are given in reverse, which shows that the values come from the matrix.
        model, method = fit.reading(gram, train, test[::-1], held_out), "decision_function"
        method = method if hasattr(plain, method) else "predict"
        assert_allclose(getattr(model, method)(held_out), getattr(plain, method)(held_out)[::-1], atol=1e-6)
        assert_allclose(getattr(model, method)(X), getattr(plain, method)(X), atol=1e-6)
    assert not hasattr(machine, "kernel_")


def test_silencing_warnings_leaves_the_settings_alone(monkeypatch):
    seen, settings = [], base.Settings
    monkeypatch.setattr(base, "Settings", lambda *args, **kwargs: seen.append(settings(*args, **kwargs)) or seen[-1])
    with quietly():
        SVC().fit(*problem(SVC))
    assert seen and seen[0] == settings(seen[0].tol)


def test_the_feasible_nu_is_the_largest_that_fits():
    X, y = np.arange(12.0)[:, None], np.repeat([0, 1, 2], [2, 4, 6])
    assert feasible_nu(NuSVC(), y, None) == 0.5
    assert feasible_nu(NuSVC(class_weight="balanced"), y, None) == pytest.approx(1)
    NuSVC(nu=0.5).fit(X, y)
    with pytest.raises(ValueError, match="infeasible"):
        NuSVC(nu=0.501).fit(X, y)
