"""The statistics are those of the textbook, for every arrangement of the rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mercer.kernels import Gaussian, Laplacian, Linear
from mercer.stats import dependence, discrepancy, independence_test, two_sample_test
from mercer.stats.landmarks import LandmarkFeatures
from mercer.stats.pvalues import corrected_pvalues
from mercer.stats.variables import variable_of

few_examples = settings(max_examples=20, deadline=None, derandomize=True)


def mmd(K, mask):
    def mean_within(side):
        block = K[np.ix_(side, side)]
        return (block.sum() - block.trace()) / (len(block) * (len(block) - 1))

    return mean_within(mask) + mean_within(~mask) - 2 * K[np.ix_(mask, ~mask)].mean()


def hsic(K, L):
    n, K, L = len(K), K - np.diag(K.diagonal()), L - np.diag(L.diagonal())
    return (np.sum(K * L) + K.sum() * L.sum() / ((n - 1) * (n - 2)) - 2 * (K @ L).sum() / (n - 2)) / (n * (n - 3))


@few_examples
@given(st.integers(2, 300), st.integers(2, 300))
def test_mmd_of_every_division(n, m):
    rng, kernel = np.random.default_rng(n), Laplacian(2)
    X = rng.normal(size=(n + m, 2))
    masks, K = discrepancy.divisions(n, m, 5, rng), kernel(X)
    assert_allclose(discrepancy.exact_discrepancies(kernel._points(X), masks), [mmd(K, mask) for mask in masks.T])
    assert two_sample_test(X[:n], X[n:], kernel).statistic == pytest.approx(mmd(K, np.arange(n + m) < n))


@few_examples
@given(st.integers(4, 300))
def test_hsic_of_every_turn(n):
    X, Y = np.random.default_rng(n).normal(size=(2, n, 2))
    x, y = variable_of(X, Gaussian(), None), variable_of(X * Y, Laplacian(), None)
    (found,) = dependence.exact_dependences(x, y, n, np.random.default_rng(0))

    rng = np.random.default_rng(0)
    circle, shuffle = rng.permutation(n), rng.permutation(n)
    K, Y = Gaussian()(X[circle]), (X * Y)[circle]
    assert len(found) == 2 * n
    for turn in (0, 1, n - 1):
        assert found[turn] == pytest.approx(hsic(K, Laplacian()(np.roll(Y, -turn, axis=0))))
        assert found[n + turn] == pytest.approx(hsic(K, Laplacian()(np.roll(Y[shuffle], -turn, axis=0))))


def test_groups_of_rows_have_the_discrepancy_of_their_means():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(9000, 3)), discrepancy.Groups.of(2999, 6001, 3, rng)
    assert groups.rows.shape[1] > 1
    assert groups.rows[: groups.n_first].max() < 2999 <= groups.rows[groups.n_first :].min()
    assert len(np.unique(groups.rows)) == groups.rows.size
    (features,) = groups.features(LandmarkFeatures(variable_of(X, Linear(), rng), 20, rng))
    K = Linear()(X[groups.rows].mean(axis=1))
    assert_allclose(groups.discrepancies(features), [mmd(K, mask) for mask in groups.masks.T])


@pytest.mark.parametrize("test", [two_sample_test, independence_test])
def test_the_linear_method_estimates_the_same(test):
    X, noise = np.random.default_rng(0).normal(size=(2, 2000, 2))
    exact, linear = (test(X, X + 1 + noise, Gaussian(), method=method) for method in ("exact", "linear"))
    assert linear.statistic == pytest.approx(exact.statistic, rel=0.1)


def test_the_correction_steps_down():
    scores = np.array([[1.0, 0, 0, 0], [5, 0, 6, 0], [2, 0, 0, 3], [0, 0, 0, 0]])
    # The second is held against all, the third against all but that, and the first may be no less than the third.
    assert_allclose(corrected_pvalues(scores), [0.5, 0.5, 0.5, 1])
    assert_allclose(corrected_pvalues(scores[[0]]), [0.25])
