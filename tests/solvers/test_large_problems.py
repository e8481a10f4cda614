"""The routes that only large problems take: a coarse start, fused sums, recycled rows and deferred centring."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from svm_cases import SVMS, problem, values

from mercer import SVC, SVR
from mercer.gram import cache
from mercer.kernels import vectors
from mercer.solvers import coarse, svm


def in_float64(model, X, y, monkeypatch, **fit):
    with monkeypatch.context() as patch:
        patch.setattr(svm, "allowed_rounding", lambda *_: 0.0)
        patch.setattr(svm, "start_coarsely", lambda *_: False)
        return type(model)(**model.get_params() | {"tol": 1e-6}).fit(X, y, **fit)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("machine", SVMS)
def test_a_coarse_start_leads_to_the_same_model(machine, weighted, monkeypatch):
    X, y = problem(machine, 4500)
    fit = {"sample_weight": np.arange(len(X)) % 4 / 2} if weighted else {}
    started = []
    monkeypatch.setattr(coarse, "_LEAST_ROWS", 2000)
    monkeypatch.setattr(svm, "start_coarsely", lambda *a: started.append(coarse.start_coarsely(*a)) or started[-1])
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
    monkeypatch.setattr(vectors, "_WORTH_DEFERRING", 0)
    assert_allclose(values(model.fit(X, y), X), expected, atol=2e-3)
