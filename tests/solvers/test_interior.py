"""The interior-point method finds the optimum of every kind of dual, and is used where SMO crawls."""

import numpy as np
import pytest
from svm_cases import SVMS, problem, values

from mercer import SVC, SVR
from mercer.kernels import Linear, Polynomial
from mercer.solvers.svm import interior
from mercer.solvers.svm.iterate import Iterate


def start_of(model, X, y, weights=None):
    task = model._prepare_fit(X, y, weights)
    gram = model._gram(X)
    dual = model._dual(task, gram)
    return Iterate(gram, dual, dual.start.copy(), dual.q + dual.product(gram, dual.start))


def objective(point):
    return point.beta @ (point.gradient + point.dual.q) / 2


@pytest.fixture
def sizes(monkeypatch):
    """The number of variables in each descent."""
    found, descend = [], interior.descend
    monkeypatch.setattr(interior, "descend", lambda point: found.append(len(point.beta)) or descend(point))
    return found


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(degree=2)], ids=str)
@pytest.mark.parametrize("machine", SVMS)
def test_it_reaches_the_optimum_of_smo(machine, kernel):
    X, y = problem(machine, 200)
    X += 1  # or the one-class SVM would have no margin
    weights = np.random.default_rng(1).integers(0, 3, len(X)).astype(float)
    model = machine(kernel=kernel, tol=1e-8)
    point = start_of(model, X, y, weights)
    before = objective(point)

    gain = interior.descend(point)

    _, dual, beta, gradient = point
    best = model._fit_gram(X, model._prepare_fit(X, y, weights), point.gram)
    assert objective(point) == pytest.approx(objective(point._replace(beta=best.beta, gradient=best.gradient)), 1e-5)
    assert gain == pytest.approx(before - objective(point))
    assert ((dual.lo <= beta) & (beta <= dual.hi)).all()
    np.testing.assert_allclose(dual.by_group(np.add, beta), dual.by_group(np.add, dual.start), atol=1e-9)
    np.testing.assert_allclose(gradient, dual.q + dual.product(point.gram, beta), atol=1e-8)
    assert point.count_free() <= 2 * (point.gram.rank + dual.n_groups)


@pytest.mark.parametrize("scale", [0, 1e-150, 1e70])
def test_a_breakdown_does_no_harm(scale):
    X, y = problem(SVC, 100)
    point = start_of(SVC(kernel="linear"), scale * X, y)
    assert interior.descend(point) >= 0
    assert objective(point) <= 0
    assert np.isfinite(point.gradient).all()


@pytest.mark.parametrize(("machine", "n"), [(SVC, 3000), (SVC, 9000), (SVR, 9000)])
def test_a_noisy_linear_fit_uses_it(machine, n, sizes, monkeypatch):
    X, y = problem(machine, n, width=10)
    model = machine(kernel="linear", C=30).fit(X, y)
    assert sizes
    assert model.converged_

    monkeypatch.setattr(interior, "cost", lambda point: np.inf)
    plain = machine(kernel="linear", C=30).fit(X, y)
    assert model.n_iter_ < plain.n_iter_
    np.testing.assert_allclose(values(model, X), values(plain, X), atol=5e-3)


@pytest.mark.parametrize("model", [SVC(kernel="linear"), SVC(kernel="linear", C=np.inf), SVC()], ids=str)
def test_an_easy_fit_does_not(model, sizes):
    X, y = problem(SVC, 9000)
    X[:, 1] += 20 * y
    assert model.fit(X, y).converged_
    assert not sizes
