"""Predictions from other groups or from earlier periods, against separate fits; and their gradients."""

import numpy as np
import pytest

from mercer.kernels import Gaussian
from mercer.machines.process.evidence import Values
from mercer.machines.process.formula_prior import FormulaPrior
from mercer.solvers.process.leave_one_out import LeaveGroupOut, LeaveLaterOut

rng = np.random.default_rng(0)
X, TARGETS, BLOCKS = rng.normal(size=(30, 2)), rng.normal(size=(30, 2)), rng.integers(5, size=30)
K, NOISE = Gaussian()(X), rng.uniform(0.1, 0.3, 30)

both = pytest.mark.parametrize(("kind", "allowed"), [(LeaveGroupOut, np.not_equal), (LeaveLaterOut, np.less)])


@both
def test_predictions_are_those_of_separate_fits(kind, allowed):
    predicted = kind(K, NOISE, BLOCKS).predictions(TARGETS)
    for row, block in enumerate(BLOCKS):
        seen = np.flatnonzero(allowed(BLOCKS, block))
        coef = np.linalg.solve((K + np.diag(NOISE))[np.ix_(seen, seen)], TARGETS[seen])
        np.testing.assert_allclose(predicted[row], K[row, seen] @ coef, atol=1e-10)


@both
def test_the_sensitivity_is_the_derivative(kind, allowed):
    slopes, move = rng.normal(size=(30, 2)), 1e-6 * np.cov(rng.normal(size=(30, 40)))
    ahead, behind = (np.vdot(slopes, kind(K + step, NOISE, BLOCKS).predictions(TARGETS)) for step in (move, -move))
    expected = np.vdot(kind(K, NOISE, BLOCKS).sensitivity(TARGETS, slopes, 0.0), move)
    assert (ahead - behind) / 2 == pytest.approx(expected, rel=1e-5)


def test_the_likelihoods_gradient_with_noise_that_groups_share():
    likelihood = Values(FormulaPrior((1.0 * Gaussian())._resolved(X), [0.3, 0.15]), X, TARGETS, np.zeros(30), BLOCKS)
    point, moves = likelihood.prior.start, np.exp(1e-5 * np.eye(4))
    numeric = [(likelihood.value(point * move) - likelihood.value(point / move)) / 2e-5 for move in moves]
    np.testing.assert_allclose(likelihood.value_and_gradient(point)[1], numeric, rtol=1e-5)
