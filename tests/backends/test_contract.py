"""What every back end must do, held against NumPy's reading of the formula."""

from functools import cache

import numpy as np
import pytest
from kernel_cases import CASES, assert_within, composition, naive, samples
from numpy.testing import assert_allclose
from scipy import sparse

from mercer.backends import choice
from mercer.formula.evaluation import reference
from mercer.kernels import Gaussian, GlobalAlignment, Linear, Matern, Pairwise, Polynomial, Spectrum
from mercer.runtime.threads import cores
from mercer.samples import as_samples


@pytest.fixture
def prepare(any_device):
    with choice.on_device(any_device):
        yield choice.prepare


def in_each_precision(A, B):
    yield A, B
    if A.single() is not None:
        yield A.single(), B.single()


def assert_close(found, expected, dtype, size):
    assert_within(found, expected, 50 * np.finfo(dtype).eps * size)


def assert_contract(prepare, kernel, X, Z):
    X, Z = as_samples(X), as_samples(Z)
    formula = kernel._resolved(X)._formula()
    A, expected = prepare(formula, X), reference(formula, X, Z)
    B, rows, size = A.like(Z), np.array([7, 2, 2, 29]), np.abs(expected).max()
    assert A.cost > 0 and (len(A), len(B)) == expected.shape
    assert_allclose(B.diagonal(), kernel._resolved(X).diag(Z), atol=1e-12)
    assert_allclose(A.diagonal(), reference(formula, X, X).diagonal(), rtol=1e-12, atol=1e-13)
    assert A.single() is not None or any(isinstance(part, Pairwise | GlobalAlignment) for part in kernel._walk())
    for a, b in in_each_precision(A, B):
        for some, others in ((slice(None), slice(None)), (rows, slice(3, None)), (slice(5, 20), np.array([4]))):
            block = a[some].block(b[others])
            assert block.dtype == a.dtype and block.flags.c_contiguous and block.flags.writeable
            assert_close(block, expected[some][:, others], a.dtype, size)
        coef = np.linspace(-1, 2, len(a))
        assert_close(a.weighted_sums(coef[None])(b)[0], coef @ expected, a.dtype, 6 * size)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_every_kernel(prepare, case):
    X, Z = samples(case.data, 30), samples(case.data, 20, seed=1)
    formula = case.kernel._resolved(as_samples(X))._formula()
    assert_allclose(reference(formula, as_samples(X), as_samples(Z)), naive(case.twin, X, Z), rtol=1e-10, atol=1e-12)
    assert_contract(prepare, case.kernel, X, Z)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_devices_gradients_are_the_processors(device, case):
    X, weights = as_samples(samples(case.data, 30)), np.random.default_rng(0).normal(size=(30, 20))
    (formula, parameters), found = case.kernel._resolved(X)._differentiable(), []
    for each in device, None:
        with choice.on_device(each):
            A = choice.prepare(formula, X)
            gradient = A.gradient(A[5:25], weights)
        found.append(np.hstack([[], *(np.ravel(gradient.get(node, 0.0)) for node in parameters)]))
    assert_allclose(*found, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("seed", range(60))
def test_random_compositions(prepare, seed):
    assert_contract(
        prepare, composition(np.random.default_rng(seed)), samples("numbers", 30), samples("numbers", 20, 1)
    )


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_one_linear_sum_over_very_many_samples(prepare, form):
    rng = np.random.default_rng(0)
    X, Z, coef = rng.normal(size=(9, 2)), rng.normal(size=(600_000, 2)), rng.normal(size=(1, 9))
    A = prepare(Linear()._formula(), as_samples(form(X)))
    assert_allclose(A.weighted_sums(coef)(A.like(as_samples(form(Z)))), coef @ X @ Z.T, atol=1e-12)


LARGE = {
    "gaussian": (Gaussian(1.5), "numbers"),
    "linear": (Linear() + 2 * Linear().on(0), "numbers"),
    "sum": (Matern(2) + Polynomial(2, 1.0, 0.1), "numbers"),
    "two leaves": (Gaussian().on([0, 1]) * Matern().on(2), "numbers"),
    "strings": (Spectrum(2).normalized(), "dna"),
}


@cache
def large_case(name):
    kernel, data = LARGE[name]
    X, Z = as_samples(samples(data, 2100)), as_samples(samples(data, 301, seed=1))
    return kernel, X, Z, reference(kernel._formula(), X, Z)


@pytest.mark.parametrize("threads", [1, 2, 8])
@pytest.mark.parametrize("name", LARGE)
def test_large_blocks_and_sums_on_any_number_of_threads(prepare, name, threads):
    kernel, X, Z, expected = large_case(name)
    rng = np.random.default_rng(0)
    A, size = prepare(kernel._formula(), X), np.abs(expected).max()
    several = [rng.normal(size=(count, len(X))) for count in (1, 3, 9)]
    with cores(threads):
        for a, b in in_each_precision(A, A.like(Z)):
            assert_close(a.block(b), expected, a.dtype, size)
            assert_close(a[:200].block(a), a.block(a[:200]).T, a.dtype, size)
            for coef in (*several, sparse.random_array((5, len(X)), density=0.1, rng=rng, format="csr")):
                sums = a.weighted_sums(coef)
                for some in (slice(None), slice(1), slice(17)):
                    found = sums(b[some])
                    assert found.dtype == np.float64
                    assert_close(found, coef @ expected[:, some], a.dtype, 40 * size)


def test_no_rows(prepare):
    A = prepare((Gaussian() + Linear())._formula(), samples("numbers", 20))
    assert A[:0].block(A).shape == (0, 20) and A.block(A[:0]).shape == (20, 0)
    assert (A[:0].weighted_sums(np.empty((2, 0)))(A) == np.zeros((2, 20))).all()
