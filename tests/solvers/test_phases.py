"""Each phase of the descent is reached by the problems that it is meant for, and leads to the optimum."""

import pytest
from svm_cases import problem

from mercer import SVC
from mercer.kernels import Laplacian
from mercer.solvers.svm.decomposition import Descent


@pytest.mark.parametrize(
    ("phase", "model", "n", "width"),
    [
        ("run_shrunk", SVC(cache_size=1), 4500, 3),
        ("_uncached_round", SVC(kernel=Laplacian(3), cache_size=1), 2500, 3),
        ("_cached_round", SVC(kernel=Laplacian(100), cache_size=8), 2200, 100),
        ("_newton_round", SVC(gamma=0.01, C=1e6), 600, 3),
    ],
)
def test_a_phase_is_reached(phase, model, n, width, monkeypatch):
    calls, original = [], getattr(Descent, phase)
    monkeypatch.setattr(Descent, phase, lambda *arguments: calls.append(1) or original(*arguments))
    model.fit(*problem(SVC, n, width))
    assert calls
    assert model.converged_
    assert model.duality_gap_ <= model.C * n * model.tol
