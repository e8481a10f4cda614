"""The contract that every kernel keeps."""

import copy

import numpy as np
import pytest
from kernel_cases import CASES, CATALOGUE, SUBCLASSES, assert_gradient, naive, samples
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

from mercer import kernels as mk
from mercer.samples import as_samples

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
NUMERIC = {name: case for name, case in (CATALOGUE | SUBCLASSES).items() if case.data in ("numbers", "histograms")}


def test_every_exported_kernel_has_a_case():
    exported = {getattr(mk, name) for name in mk.__all__ if name[0].isupper()}
    assert exported - {type(case.kernel) for case in CASES.values()} == {mk.Kernel, mk.DistanceKernel, mk.DotKernel}


@every_case
def test_agrees_with_naive_twin(case):
    X, Z = samples(case.data, 18), samples(case.data, 5, seed=1)
    whole = naive(case.twin, X, X)
    assert_allclose(case.kernel(X), whole, rtol=1e-10, atol=1e-12)
    assert_allclose(case.kernel(X, Z), naive(case.twin, X, Z), rtol=1e-10, atol=1e-12)
    assert_allclose(case.kernel.diag(X), whole.diagonal(), rtol=1e-10)
    if case.kernel.is_psd:
        assert mk.check_kernel(case.kernel._resolved(as_samples(X)), X)


def test_what_is_learned():
    kernel = 2 * mk.Periodic() * mk.Matern(2) + mk.RationalQuadratic().on(0) + mk.BSpline().normalized() ** 2
    assert [entry.path for entry in kernel._learnable()] == [
        *("product__periodic__amplitude", "product__periodic__sigma", "product__periodic__period"),
        *("product__matern__sigma", "rationalquadratic__sigma", "rationalquadratic__alpha", "bspline__width"),
    ]


@pytest.mark.parametrize("case", NUMERIC.values(), ids=NUMERIC)
def test_sparse_input_is_as_dense(case):
    X, Z = samples("histograms", 12), samples("histograms", 7, seed=1)
    for left, right in ((sparse.csr_matrix(X), Z), (X, sparse.coo_array(Z))):
        assert_allclose(case.kernel(left, right), case.kernel(X, Z), atol=1e-12)


@pytest.mark.parametrize(
    "kernel",
    [
        *(kind(sigma) for kind in (mk.Gaussian, mk.Laplacian, mk.Matern) for sigma in (2.0, np.linspace(1, 3, 900))),
        *(mk.ChiSquared(0.3), mk.Cosine(), mk.Polynomial(2, 1.0).normalized()),
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_input_that_stays_sparse(kernel):
    X, Z = (sparse.random_array((n, 900), density=0.004, rng=n, format="csr") for n in (50, 20))
    X = sparse.hstack([np.linspace(1, 2, 50)[:, None], X[:, 1:]], format="csr")
    before = X.copy()
    assert_allclose(kernel(X, Z), kernel(Z.toarray(), X.toarray()).T, atol=1e-12)
    assert_allclose(kernel(X, Z.toarray()), kernel(X, Z), atol=1e-12)
    assert_gradient(kernel, X, Z)
    assert (before != X).nnz == 0


@every_case
def test_arguments_rebuild_it(case):
    kernel = case.kernel
    assert type(kernel)(**kernel._arguments()) == kernel == clone(kernel)
    assert copy.deepcopy(kernel).set_params(**kernel.get_params()) == kernel


@pytest.mark.parametrize("case", NUMERIC.values(), ids=NUMERIC)
def test_bad_input_is_refused(case):
    if not isinstance(case.kernel, mk.Constant):
        with pytest.raises(ValueError, match="NaN"):
            case.kernel([[1.0, np.nan, 0.0]])
        with pytest.raises(ValueError, match=r"2 features|column"):
            case.kernel(np.ones((2, 3)), np.ones((2, 2)))
        with pytest.raises(ValueError, match=r"string kernel|table"):
            case.kernel(["one", "two"])


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        (mk.Gaussian(0), "sigma"),
        (mk.Gaussian([1, [2]]), "sigma"),
        (mk.Laplacian([1, 2, 3]), "sigma has 3 entries"),
        (mk.Laplacian(norm=3), "norm"),
        (mk.Exponential(-1), "sigma"),
        (mk.Matern(nu=0), "nu"),
        (mk.Matern(nu=1e6), "nu"),
        (mk.RationalQuadratic(alpha=0), "alpha"),
        (mk.Periodic(period="day"), "period"),
        (mk.BSpline(degree=2), "odd"),
        (mk.BSpline(width=np.nan), "width"),
        (mk.ChiSquared(-1), "gamma"),
        (mk.Constant(-1), "value"),
        (mk.Spectrum(0), "'k'"),
        (mk.Mismatch(2, 3), "'m'"),
        (mk.WeightedDegree(1.5), "degree"),
        (mk.Radial(3), "function"),
    ],
)
def test_bad_parameters_are_named(kernel, name):
    with pytest.raises(ValueError, match=name):
        kernel(np.ones((2, 2)))


def test_distance_is_a_metric_where_one_minus_k_is_not():
    X = [[0], [1], [2]]
    naive_metric = 1 - mk.Gaussian()(X)
    assert_allclose([2 * naive_metric[0, 1], naive_metric[0, 2]], [0.786938680575, 0.864664716763], atol=1e-12)
    for kernel in (mk.Gaussian(), 1 * mk.Gaussian()):
        assert_allclose(kernel.distance([[0]], X), [[0, 0.887095643420, 1.315039707966]], atol=1e-12)


def test_distance_keeps_its_digits():
    assert mk.Linear().distance([[1e9]], [[1e9 + 1]]) == 1
    assert mk.Gaussian().distance([[0], [1e-9]])[0, 1] == pytest.approx(1e-9, rel=1e-9, abs=0)


def test_distance_counts_unseen_words():
    assert_allclose(mk.BagOfWords().distance(["a b"], ["a c d", ""]) ** 2, [[3, 2]])


def test_distance_needs_a_feature_space():
    with pytest.raises(ValueError, match="not positive semi-definite"):
        mk.Sigmoid().distance([[1], [2]])
