"""The routes that only large problems take: a coarse start, fused sums, recycled rows and deferred centring."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from svm_cases import SVMS, problem, values

from mercer import SVC, SVR, NuSVC
from mercer.backends.cpu import deferred
from mercer.gram import cache
from mercer.solvers.svm import coarse, decomposition, exact, refinement, rounding


def in_float64(model, X, y, monkeypatch, **fit):
    with monkeypatch.context() as patch:
        patch.setattr(rounding, "allowed", lambda *_: 0.0)
        patch.setattr(exact, "start_coarsely", lambda *_: False)
        return type(model)(**model.get_params() | {"tol": 1e-6}).fit(X, y, **fit)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("machine", SVMS)
def test_a_coarse_start_leads_to_the_same_model(machine, weighted, monkeypatch):
    X, y = problem(machine, 4500)
    fit = {"sample_weight": np.arange(len(X)) % 4 / 2} if weighted else {}
    started = []
    monkeypatch.setattr(coarse, "COARSE_ROWS", 2000)
    monkeypatch.setattr(exact, "FEW_CACHED_ROWS", 2000)
    monkeypatch.setattr(exact, "start_coarsely", lambda *a: started.append(coarse.start_coarsely(*a)) or started[-1])
    model = machine(tol=1e-4, cache_size=20).fit(X, y, **fit)
    assert started == [True]
    assert model.converged_
    assert_allclose(values(model, X), values(in_float64(model, X, y, monkeypatch, **fit), X), atol=3e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_wide_rows_give_the_same_model_when_the_cache_recycles(machine, kernel, monkeypatch):
    X, y = problem(machine, 1800, 300)
    model = machine(kernel=kernel, C=0.01 if kernel == "linear" else 1, tol=1e-4)
    expected = values(in_float64(model, X, y, monkeypatch), X)
    monkeypatch.setattr(cache, "_WORTH_RECYCLING", 0)
    monkeypatch.setattr(deferred, "_WORTH_DEFERRING", 0)
    assert_allclose(values(model.fit(X, y), X), expected, atol=2e-3)


def test_the_violation_is_true_when_equal_rows_share_their_rounding():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20, 2))[rng.integers(20, size=6000)]
    signs = np.where(X[:, 0] + rng.standard_normal(6000) > 0, 1.0, -1.0)
    model = SVC(C=30, gamma=0.05).fit(X, signs)
    beta = np.zeros(len(X))
    beta[model.support_] = model.dual_coef_[0]
    gradient = model.kernel_(X, model.support_vectors_) @ model.dual_coef_[0] - signs
    can_rise, can_fall = beta < np.maximum(30 * signs, 0) - 1e-8, beta > np.minimum(30 * signs, 0) + 1e-8
    assert gradient[can_fall].max() - gradient[can_rise].min() <= model.tol


def test_a_margin_that_never_shows_ends_the_fit(monkeypatch):
    monkeypatch.setattr(decomposition, "_MOST_NEWTON", 1000)
    X, y = problem(SVC, 5000, 12)
    with pytest.warns(ConvergenceWarning, match="finds no margin") as caught:
        model = NuSVC(nu=0.05, gamma=0.003).fit(X, y)
    assert len(caught) == 1
    assert not model.converged_
    assert model.n_iter_[0] < 2_000_000


@pytest.mark.parametrize(("n_classes", "width"), [(2, 4), (2, 150), (5, 4)])
def test_helping_threads_change_no_bit(n_classes, width):
    X, y = problem(SVC, 5000, width, n_classes)
    alone, *helped = (SVC(n_jobs=threads).fit(X, y) for threads in (1, 2, 8))
    for model in helped:
        assert np.array_equal(model.dual_coef_, alone.dual_coef_)


def test_pairs_that_float32_misleads_are_repaired_together(monkeypatch):
    X, y = problem(SVC, 1500, 6, 6)
    repaired, repair = [], refinement._repaired

    def counting(gram, solution, tol, among):
        solution = repair(gram, solution, tol, among)
        if solution.dual.n_problems > 1:
            repaired.append(among & solution.meets(tol))
        return solution

    monkeypatch.setattr(refinement, "_repaired", counting)
    model = SVC(C=300, gamma=0.01, decision_function_shape="ovo").fit(X, y)
    assert np.sum(repaired) > 1
    assert np.all(model.converged_)
    assert_allclose(values(model, X), values(in_float64(model, X, y, monkeypatch), X), atol=0.01)
