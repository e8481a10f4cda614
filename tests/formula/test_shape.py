import numpy as np
import pytest
from kernel_cases import CASES, composition, samples
from numpy.testing import assert_allclose

from mercer import SVC, SVR, KernelKMeans, KernelRidge, OneClassSVM
from mercer.features import RandomFourierFeatures, feature_weights
from mercer.formula.evaluation import reference
from mercer.formula.leaves import leaves
from mercer.formula.shape import is_stationary
from mercer.formula.sharing import dots_from_distances, share_leaves
from mercer.kernels import Constant, Cosine, DotProduct, Gaussian, Linear, Matern, Periodic, Polynomial, Spectrum

X = samples("numbers", 60)
# Each with the weight that it gives to each column.
LINEAR = [
    (Linear().named("x"), [1, 1, 1]),
    (4 * Linear(), [4, 4, 4]),
    (Linear().on([2, 0]), [1, 0, 1]),
    ((2 * Linear().on(-1) + Linear().named("all")).on([1, 0]), [3, 1, 0]),
    (Constant(2) * Polynomial(degree=1, gamma=0.5) + DotProduct(lambda dot: dot / 2), [1.5, 1.5, 1.5]),
]


@pytest.mark.parametrize(("kernel", "weights"), LINEAR)
@pytest.mark.parametrize("machine", [SVC, SVR, OneClassSVM])
def test_linearity_survives_wrappers_and_sums(kernel, weights, machine):
    rows, y = np.add(X, [3, -2, 1]), (X @ [1, -1, 0.5] > 0) * 1
    model = machine(kernel=kernel, tol=1e-9).fit(rows, y)
    plain = machine(kernel="linear", tol=1e-9).fit(rows * np.sqrt(weights), y)
    assert_allclose(model.coef_, plain.coef_ * np.sqrt(weights), atol=1e-5)
    values = getattr(model, "decision_function", model.predict)(rows)
    assert_allclose(values, rows @ model.coef_[0] + model.intercept_, atol=1e-9)
    assert_allclose(values, model.dual_coef_[0] @ kernel(model.support_vectors_, rows) + model.intercept_, atol=1e-7)


def test_a_linear_kernel_leaves_other_columns_alone_and_forgives_an_offset():
    table = samples("table", 40).assign(age=lambda frame: frame.age + 1e9)
    y = table.age - 1e9 + 2 * table.income
    kernel = Linear().on("income") + 2 * Linear().on("age")
    assert_allclose(SVR(kernel=kernel, epsilon=1e-3, C=100).fit(table, y).coef_, [[1, 0, 2]], atol=1e-2)
    ridge = KernelRidge(1e-6, kernel=kernel, fit_intercept=True).fit(table, y)
    assert_allclose(ridge.predict(table), y, atol=1e-4)
    assert_allclose(feature_weights(ridge), [2, 0.5**0.5], atol=1e-4)
    clusters = KernelKMeans(2, kernel=kernel).fit(table)
    assert_allclose(feature_weights(clusters).iloc[0], table.income.groupby(clusters.labels_).mean())


@pytest.mark.parametrize(
    "kernel", [Linear() + 1, Linear() ** 2, Cosine(), Linear().normalized(), Spectrum(), Gaussian()]
)
def test_what_is_not_linear(kernel):
    assert not kernel._linear


def test_stationarity_survives_wrappers_and_sums():
    kernel = (2 * Gaussian([1, 2]).on([2, 0])).named("near") + Matern(2) * Gaussian(3).on(1)
    assert is_stationary((kernel + Periodic() ** 2 + 1).normalized()._formula())
    assert not is_stationary((kernel + Linear().on(0))._formula())
    features = RandomFourierFeatures(kernel, 40_000, random_state=0).fit_transform(X[:20])
    assert_allclose(features @ features.T, kernel(X[:20]), atol=0.06)


@pytest.mark.parametrize(
    ("kernel", "rank"),
    [
        (3 * Linear().on([0, 1]).named("x"), 2),
        (Polynomial(2), 6),
        (Polynomial(2, coef0=1).normalized(), 10),
        (Linear().on(0) * Linear().on([1, 2]) + 1, 3),
        (Linear() + Gaussian(), np.inf),
        ((Linear() ** 2 + 1) ** 0.5, np.inf),
    ],
    ids=str,
)
def test_rank(kernel, rank):
    assert kernel._points(X).rank == rank
    assert rank == np.inf or np.linalg.matrix_rank(kernel(X)) == rank


def test_parts_that_compare_the_same_columns_share_a_leaf():
    def count(kernel):
        return len(list(leaves(share_leaves(kernel._formula()))))

    assert count(Gaussian(1) + 2 * Matern(3) * Gaussian(0.5).normalized()) == 1
    assert count(Linear().on([0, 1]) + Polynomial().on([0, 1]) + Linear().on([0, 2])) == 2
    assert count(Gaussian([1, 2]) + Matern([1, 2]) + Matern([2, 1])) == 2
    assert count(Spectrum(2) + Spectrum(2) ** 2 + Spectrum(3)) == 2


@pytest.mark.parametrize("seed", range(30))
def test_sharing_keeps_the_values(seed):
    formula = composition(np.random.default_rng(seed))._resolved(X)._formula()
    expected = reference(formula, X[:9], X[9:14])
    assert_allclose(reference(dots_from_distances(share_leaves(formula)), X[:9], X[9:14]), expected, 1e-9, 1e-12)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_feature_distances_follow_from_the_values(case):
    if case.kernel.is_psd:
        rows = samples(case.data, 9)
        K = case.kernel(rows)
        assert_allclose(case.kernel.distance(rows) ** 2, np.add.outer(K.diagonal(), K.diagonal()) - 2 * K, atol=1e-9)
