"""Data on a lattice of few values, which float32 work multiplies as small integers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mercer.backends.cpu import words
from mercer.backends.cpu.deferred import Quantised
from mercer.backends.cpu.points import prepare
from mercer.formula.evaluation import reference
from mercer.kernels import Gaussian, Matern, Polynomial
from mercer.samples import as_samples

pytestmark = pytest.mark.skipif(not words.PER_WORD, reason="this processor multiplies floats as fast as integers")
KERNELS = [Gaussian(6.0), Matern(6.0, nu=0.5), Polynomial(2, gamma=0.01)]


def pixels(n, levels=256, width=101, seed=0):
    X = np.random.default_rng(seed).integers(levels, size=(n, width)) / (levels - 1)
    X[0], X[1] = 0, 1  # the largest products
    return X


def single_points(kernel, X, Z):
    """Both sides in float32, once their block and sums have proved right."""
    X, Z, formula = as_samples(X), as_samples(Z), kernel._formula()
    exact, expected = prepare(formula, X), reference(formula, X, Z)
    A, B, coef = exact.single(), exact.like(Z).single(), np.sin(np.arange(2 * len(expected))).reshape(2, -1)
    assert_allclose(A.block(B), expected, atol=1e-5)
    assert_allclose(A.weighted_sums(coef)(B), coef @ expected, atol=1e-4)
    return [isinstance(points.parts[0], Quantised) for points in (A, B)]


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("levels", [2, 17, 256])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_integers_give_the_same_values(kernel, levels, form):
    assert single_points(kernel, form(pixels(500, levels)), form(pixels(90, levels, seed=1))) == [True, True]


@pytest.mark.parametrize("stray", [0.0017, -1 / 255, 256 / 255])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_one_value_off_the_lattice_is_not_rounded(kernel, stray):
    X, Z = pixels(500), pixels(90, seed=1)
    Z[77, 5] = stray
    assert single_points(kernel, X, Z) == [True, False]
    X[499, 5] = stray
    assert single_points(kernel, X, Z) == [False, False]
