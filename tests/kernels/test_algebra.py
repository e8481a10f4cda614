import numpy as np
import pandas as pd
import pytest
from kernel_cases import samples
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from mercer import SVC
from mercer.kernels import Constant, Gaussian, Linear, Polynomial, Sigmoid, Spectrum

X = samples("numbers", 8)


@pytest.mark.parametrize("make", [lambda k: -2 * k, lambda k: k * np.float64(-2), lambda k: -k, lambda k: k - k])
def test_negative_factors_are_refused_with_the_reason(make):
    with pytest.raises(ValueError, match="positive semi-definite"):
        make(Gaussian())


def test_numbers_add_as_constants():
    assert 2 + Linear() == Constant(2) + Linear()
    assert sum([Linear(), Gaussian()]) == Linear() + Gaussian()
    with pytest.raises(ValueError, match="at least 0"):
        Linear() + -1


def test_is_psd_follows_the_parts():
    assert (2 * Gaussian().on(0) * Linear().normalized() ** 2 + 1).named("all").is_psd
    assert not any(k.is_psd for k in (Gaussian() + Sigmoid(), Sigmoid().on(0) * Linear(), Linear() ** 0.5))


def test_powers_that_are_undefined():
    with pytest.raises(ValueError, match="exponent"):
        Gaussian() ** -1
    for kernel in (Linear() ** 0.5, Polynomial(1.5)):
        with pytest.raises(ValueError, match="negative value"):
            kernel(X)


def test_normalizing_needs_lengths():
    with pytest.raises(ValueError, match="cannot be normalized"):
        Sigmoid(coef0=-1).normalized()([[0.0]])


def test_normalized_points_stay_in_float64_when_the_inner_values_are_huge():
    assert Polynomial(10).normalized()._points(1e3 * X).single() is None


def test_wrappers_add_no_level_to_a_path():
    kernel = 2 * Gaussian().on(0).normalized() + Gaussian() ** 2 + Linear().named("trend") * Gaussian()
    kernel.set_params(**{"gaussian-1__sigma": 3, "gaussian-1__columns": (1, 2), "gaussian-2__exponent": 3})
    kernel.set_params(product__trend=Polynomial())
    assert kernel == 2 * Gaussian(3).on([1, 2]).normalized() + Gaussian() ** 3 + Polynomial() * Gaussian()
    with pytest.raises(ValueError, match="Valid ones"):
        kernel.set_params(gaussian__sigma=1)


def test_no_parameter_is_hidden():
    kernel = 2 * (3 * (4 * Linear()).on(0)) ** 2
    kernel.set_params(amplitude=5, inner_amplitude=6, inner_inner_amplitude=7)
    assert kernel == 5 * (6 * (7 * Linear()).on(0)) ** 2


def test_parts_are_copies():
    gaussian = Gaussian()
    clone(gaussian + gaussian).set_params(**{"gaussian-1__sigma": 2})
    assert (gaussian + gaussian).set_params(**{"gaussian-1__sigma": 2}) == Gaussian(2) + gaussian
    assert gaussian.sigma == 1


@pytest.mark.parametrize("name", ["a__b", "", "two words", "end_", 3])
def test_a_name_must_fit_in_a_path(name):
    with pytest.raises(ValueError, match="'name'"):
        Linear().named(name)


@pytest.mark.parametrize(
    "columns", [[0, 2], (0, -1), np.array([0, 2]), slice(0, 3, 2), [True, False, True], pd.Index(["a", "c"])]
)
def test_ways_to_give_columns(columns):
    assert_allclose(Linear().on(columns)(pd.DataFrame(X, columns=list("abc"))), Linear()(X[:, ::2]))


@pytest.mark.parametrize(
    ("columns", "table", "cause"),
    [
        ("agee", samples("table", 3), "only 'age', 'name', 'income'"),
        ("age", X, "no column names"),
        (3, X, "column 3, but the data has 3"),
        ("a", pd.DataFrame(X, columns=list("aab")), "several columns"),
        ("name", samples("table", 3), "string kernel"),
        (0, ["text"], "needs a table"),
        ([], X, "'columns'"),
        (1.5, X, "'columns'"),
        (slice(1, None), X, "'columns'"),
    ],
)
def test_wrong_columns_are_named(columns, table, cause):
    with pytest.raises(ValueError, match=cause):
        Linear().on(columns)(table)


def test_grid_search_reaches_nested_parameters_on_a_mixed_table():
    table = samples("table", 60)
    kernel = Gaussian().on(["age", "income"]) + Spectrum(3).normalized().on("name").named("name")
    grid = {"kernel__gaussian__sigma": [1e-3, 1], "kernel__name__k": [2]}
    search = GridSearchCV(SVC(kernel=kernel), grid, cv=3).fit(table, table["age"] > 0)
    assert search.best_estimator_.kernel_ == clone(kernel).set_params(name__k=2)
    assert search.best_score_ > 0.85


def test_two_frames_are_matched_by_their_names():
    table = pd.DataFrame({"a": [0.0, 1.0, 3.0], "b": [5.0, 2.0, 1.0]})
    assert_allclose(Gaussian()(table, table[["b", "a"]]), Gaussian()(table))
