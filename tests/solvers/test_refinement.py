"""The ways out of the loop that checks and repairs, for problems together and alone."""

from dataclasses import replace

import numpy as np
import pytest
from svm_cases import problem

from mercer import SVC
from mercer.solvers.svm import exact, refinement, rounding


@pytest.fixture(params=["together", "alone"])
def fit(request, monkeypatch):
    """Fits in float32 as if the checks found these errors in turn. Gives the precision of each check and repair."""
    if request.param == "alone":
        monkeypatch.setattr(exact, "_TUNING", replace(exact._TUNING, steps_together=1))

    def fit(*shares):
        events, errors, repair = [], iter(shares), rounding.repair

        def check(gram, solution, targets, among, stale):
            events.append(f"check {gram.dtype}")
            return targets * among * next(errors, 0.0)

        monkeypatch.setattr(rounding, "usual_errors", check)
        monkeypatch.setattr(rounding, "repair", lambda *arguments: events.append("repair") or repair(*arguments))
        model = SVC().fit(*problem(SVC, 1200))
        assert model.converged_
        assert model.kkt_violation_ <= model.tol
        return events

    return fit


def test_a_harmless_error_needs_one_check(fit):
    assert fit(0.05) == ["check float32"]


def test_a_moderate_error_gets_room(fit):
    assert fit(0.3, 0.3) == ["check float32"] * 2


def test_a_large_error_is_repaired(fit):
    assert fit(0.6) == ["check float32", "repair"]


def test_a_moderate_error_is_repaired_in_the_last_attempt(fit, monkeypatch):
    monkeypatch.setattr(refinement, "LIMITS", replace(rounding.LIMITS, float32_attempts=1))
    assert fit(0.3) == ["check float32", "repair"]


def test_float64_takes_over_where_repairs_do_not_help(fit, monkeypatch):
    def spoilt(gram, solution, tol, among):
        solution.errors[among] = np.inf
        return solution

    monkeypatch.setattr(refinement, "_repaired", spoilt)
    assert fit(0.6)[-2:] == ["check float32", "check float64"]
