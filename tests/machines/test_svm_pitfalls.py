"""Inputs on which SVM libraries tend to go wrong, and bad input."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from svm_cases import SVMS, col, problem, values

from mercer import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from mercer.kernels import Gaussian, Spectrum

pytestmark = pytest.mark.filterwarnings("error")
every_svm = pytest.mark.parametrize("machine", SVMS)

X6, y6 = col(0, 1, 2, 5, 6, 7), np.array([0, 0, 0, 1, 1, 1])


def part(y, rows):
    return None if y is None else y[rows]


def test_gamma_scale_counts_weights():
    model = SVC(tol=1e-8).fit(X6, y6, [4, 1, 1, 1, 1, 1])
    assert model.decision_function([[3]]) == pytest.approx([-0.37479], abs=1e-5)


@every_svm
@pytest.mark.parametrize("gamma", ["scale", "median"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_weight_is_a_repeated_row(machine, gamma, form):
    X, y = problem(machine, 40, n_classes=3)
    X, weights = np.maximum(X, -0.5) + 0.5, np.arange(40) % 4
    rows, model = np.arange(40).repeat(weights), machine(gamma=gamma, tol=1e-9)
    if machine is SVC:
        model.class_weight = "balanced"
    expected = values(model.fit(X[rows], part(y, rows)), X)
    assert_allclose(values(model.fit(form(X), y, weights), X), expected, atol=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_support_counts_rows_of_zero_weight(kernel):
    X = X6 if kernel == "linear" else X6 @ X6.T
    model = SVC(kernel=kernel).fit(X, y6, [0, 0, 1, 1, 1, 1])
    assert model.support_.tolist() == [2, 3]
    assert_allclose(model.decision_function(X), (X6[:, 0] - 3.5) / 1.5, atol=1e-6)


@every_svm
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_a_zero_weight_is_a_dropped_row_however_wild(machine, kernel):
    X, y = problem(machine, 40)
    X, rows = X + 1, np.arange(5, 40)
    X[0] = 1e9
    kept = X[rows]
    if kernel == "precomputed":
        X = X @ X.T
        kept = X[np.ix_(rows, rows)]
    model = machine(kernel=kernel, tol=1e-7).fit(X, y, np.arange(40) >= 5)
    dropped = machine(kernel=kernel, tol=1e-7).fit(kept, part(y, rows))
    assert_allclose(values(model, X[rows]), values(dropped, kept), atol=1e-4)
    assert_array_equal(model.support_, rows[dropped.support_])


@pytest.mark.parametrize("machine", [SVC, NuSVC])
def test_a_class_of_zero_weight_is_dropped(machine):
    X, y = problem(machine, n_classes=3)
    model, dropped = machine(tol=1e-9).fit(X, y, y != 0), machine(tol=1e-9).fit(X[y != 0], y[y != 0])
    assert model.classes_.tolist() == [1, 2]
    assert_allclose(values(model, X), values(dropped, X), atol=1e-6)


@pytest.mark.parametrize("model", [NuSVC(nu=0.6, gamma=0.1, tol=1e-9), SVC(gamma=0.1, tol=1e-9)])
def test_class_weights_are_row_weights(model):
    X, y = col(*range(6)), np.array([0, 0, 1, 0, 1, 1])
    plain, expected = values(model.fit(X, y), X), values(model.fit(X, y, 1 + y), X)
    assert_allclose(values(model.set_params(class_weight={0: 1, 1: 2}).fit(X, y), X), expected, atol=1e-6)
    assert np.abs(plain - expected).max() > 0.1


def test_class_weights_never_change_gamma():
    X, y = problem(SVC)
    assert SVC(class_weight={0: 9}).fit(X, y).kernel_ == SVC().fit(X, y).kernel_


@pytest.mark.parametrize(
    ("machine", "kernel", "offset"),
    [*((machine, "rbf", 1e9) for machine in SVMS), *((machine, "linear", 1e5) for machine in SVMS[:4])],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_offsets_cancel(machine, kernel, offset, form):
    model = machine(kernel=kernel, gamma=1, tol=1e-7)
    expected = values(model.fit(X6, y6), X6 + 0.5)
    assert_allclose(values(model.fit(form(X6 + offset), y6), form(X6 + offset + 0.5)), expected, atol=1e-5)


def test_huge_features_converge_at_once():
    X = col(0, 1e5, 2e5, 3e5)
    model = SVC(kernel="linear").fit(X, [0, 1, 0, 1])
    assert_allclose(model.decision_function(X), [-1, -1 / 3, 1 / 3, 1], atol=1e-3)


@pytest.mark.parametrize("machine", [SVC, SVR, NuSVR])
def test_unscaled_features_converge(machine):
    X, y = problem(machine, 200)
    assert machine(kernel="linear").fit(X * [1e3, 1, 1e4], y).converged_


@every_svm
@pytest.mark.parametrize("n", [60, 1500])
def test_stopping_short_warns_with_cause_and_cure(machine, n):
    with pytest.warns(ConvergenceWarning, match="reached max_iter=3. Raise max_iter") as caught:
        model = machine(max_iter=3).fit(*problem(machine, n))
    assert [warning.filename for warning in caught] == [__file__]
    assert (model.converged_, model.fit_status_, np.max(model.n_iter_)) == (False, 1, 3)
    assert model.kkt_violation_ > model.tol


@every_svm
def test_a_tolerance_below_rounding_ends_with_a_warning(machine):
    with pytest.warns(ConvergenceWarning, match="Raise tol"):
        machine(tol=1e-300).fit(*problem(machine))


def test_small_targets_are_named():
    with pytest.warns(UserWarning, match="epsilon=0.1. Lower it, or standardise y"):
        model = SVR().fit(X6, 0.01 * X6[:, 0])
    assert_allclose(model.predict(X6), 0.035)


@pytest.mark.parametrize("machine", [SVR, NuSVR])
def test_large_targets_are_named(machine):
    with pytest.warns(UserWarning, match="Raise C, or standardise y"):
        machine().fit(X6, 1e5 * X6[:, 0])


@pytest.mark.parametrize("machine", [SVC, SVR, NuSVR, OneClassSVM])
def test_a_swamping_column_is_named(machine):
    with pytest.warns(UserWarning, match="nearly constant.*standardise the features"):
        machine().fit(np.column_stack([X6, np.full(6, 1e4)]), y6)


@every_svm
def test_too_narrow_a_kernel_is_named(machine):
    with pytest.warns(UserWarning, match="Lower gamma"):
        machine(gamma=1e4).fit(*problem(machine, 100))


def untidy(X):
    """64-bit indices, unsorted, with every entry split in two and stored zeros."""
    n, width = X.shape
    matrix = sparse.csr_matrix(X)
    matrix.data, matrix.indices = np.tile(X[:, ::-1] / 2, 2).ravel(), np.tile(np.arange(width)[::-1], 2 * n)
    matrix.indptr, matrix.has_sorted_indices = 2 * width * np.arange(n + 1), False
    matrix.has_canonical_format = False
    return matrix


@every_svm
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_any_valid_sparse_matrix_fits_as_the_dense_one(machine, kernel):
    X, y = problem(machine, 40)
    X = np.maximum(np.round(2 * X + 1), 0)
    model, matrix = machine(kernel=kernel, tol=1e-9), untidy(X)
    expected = values(model.fit(X, y), X)
    forms = sparse.coo_array(X), sparse.lil_matrix(X), sparse.csr_array(X.astype(np.int8)), matrix
    for form in forms:
        assert_allclose(values(model.fit(form, y), form), expected, atol=1e-5)
    assert_allclose(values(model, X), expected, atol=1e-5)
    for name in ("data", "indices", "indptr"):
        assert_array_equal(getattr(matrix, name), getattr(untidy(X), name), strict=True)


def test_nu_with_no_margin_gives_a_model_and_the_cause():
    with pytest.warns(ConvergenceWarning, match="no margin between classes 0 and 1"):
        model = NuSVC().fit(col(1, 1, 2, 2), [0, 1, 0, 1])
    assert np.isfinite(model.decision_function(col(1, 2, 3))).all()


@every_svm
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("value", [0.0, 3.0])
def test_equal_rows_give_a_finite_model(machine, kernel, value):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        model = machine(kernel=kernel).fit(np.full((6, 2), value), y6)
    assert np.isfinite(values(model, np.eye(2))).all()


@pytest.mark.parametrize("n", [1, 5])
def test_equal_rows_are_not_outliers(n):
    assert OneClassSVM(nu=0.1).fit(np.ones((n, 2))).predict([[1, 1], [9, 9]]).tolist() == [1, -1]


@pytest.mark.parametrize("n", [100, 3000])
@pytest.mark.parametrize("nu", [0.01, 0.3])
def test_at_most_a_share_nu_are_outliers(n, nu):
    X, _ = problem(OneClassSVM, n)
    model = OneClassSVM(nu=nu).fit(X)
    outliers = model.predict(X) == -1
    assert outliers.mean() <= nu <= len(model.support_) / n
    assert not outliers[model.point_kinds() == "margin"].any()


@every_svm
def test_strings_and_block_functions_work(machine):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("ACGT"), 12)) for _ in range(30)]
    y, kernel = np.arange(30) % 2, Spectrum(2).normalized()
    expected = values(machine(kernel="precomputed", tol=1e-9).fit(kernel(words), y), kernel(words[:5], words))
    for given in (kernel, lambda X, Z: kernel(X, Z)):
        for form in (list, np.array, pd.Series):
            model = machine(kernel=given, tol=1e-9).fit(form(words), y)
            assert_allclose(values(model, form(words[:5])), expected, atol=1e-6)


@every_svm
def test_a_function_of_one_pair_points_to_pairwise(machine):
    with pytest.raises((ValueError, TypeError), match="Pairwise"):
        machine(kernel=lambda x, z: np.sum(x * z)).fit(X6, y6)


@every_svm
def test_the_model_shares_nothing_with_its_input(machine):
    (X, y), kernel = problem(machine), Gaussian(1)
    model, X_new = machine(kernel=kernel).fit(X, y), X + 0.1
    expected = values(machine(kernel=Gaussian(1)).fit(X, y), X_new)
    X[:] = 0
    kernel.set_params(sigma=9)
    assert_array_equal(values(model, X_new), expected)


@every_svm
@pytest.mark.parametrize(
    ("X", "weights", "cause"),
    [
        (col(0, 1, 2, 5, 6, np.nan), None, "NaN"),
        (sparse.csr_array(col(0, 1, 2, 5, 6, np.inf)), None, "infinity"),
        (X6 * 1e200, None, "Scale the features"),
        (X6 * 1j, None, "Complex"),
        (np.empty((0, 1)), None, "0 sample"),
        (np.empty((6, 0)), None, "0 feature"),
        (X6[:, 0], None, "2D array"),
        (list("abcdef"), None, "string|text"),
        (X6, [1, 1], "one weight each"),
        (X6, [0, 0, 0, 0, -1, 0], "negative at row 4"),
        (X6, [1, 1, 1, 1, np.nan, 1], "sample_weight contains NaN"),
        (X6, np.zeros(6), "non-zero"),
    ],
)
def test_bad_samples_are_refused_and_the_last_model_stays(machine, X, weights, cause):
    model = machine().fit(X6, y6)
    expected = values(model, X6)
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y6, weights)
    assert_array_equal(values(model, X6), expected)


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (SVC(), np.ones(6), "got 1 class"),
        (SVC(class_weight={0: 0}), y6, "1 class among the rows with a positive sample_weight"),
        (SVC(class_weight={0: -1}), y6, "class_weight"),
        (SVC(class_weight={"0": 2}), y6, "class_weight"),
        (SVC(), X6[:, 0] / 3, "continuous"),
        (SVC(), y6[:5], "inconsistent numbers"),
        (SVC(), None, "y is None"),
        (SVC(), ["a", "a", None, "b", "b", "b"], "missing"),
        (SVC(), pd.Series(["a", "a", None, "b", "b", "b"], dtype="string"), "missing"),
        (SVC(), np.eye(6), "1d array"),
        (NuSVC(nu=0.5), [0, 0, 0, 0, 0, 1], r"infeasible.*at most nu=0\.333"),
        (SVR(), [0, 1, 2, 3, 4, np.nan], "NaN"),
        (NuSVR(), [0, 1, 2, 3, 4, np.inf], "infinity"),
        (SVR(), list("abcdef"), "string"),
    ],
)
def test_bad_targets_are_refused(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X6, y)


@every_svm
def test_bad_parameters_are_named(machine):
    bad = {
        "C": [0, -1, np.nan, "1"],
        "nu": [0, 1.1],
        "epsilon": [-1],
        "kernel": ["gauss", None, Gaussian],
        "gamma": [-1, "big", np.inf],
        "degree": [-1, 2.5],
        "coef0": [np.nan],
        "tol": [0],
        "cache_size": [0],
        "max_iter": [-2, 1.5],
        "n_jobs": [0, 1.5],
        "shrinking": ["yes"],
        "probability": ["yes"],
        "warm_start": [None],
        "class_weight": ["even", [1, 2]],
        "decision_function_shape": ["ova"],
        "verbose": [-1],
        "random_state": ["seed", -1],
    }
    for name in bad.keys() & machine().get_params().keys():
        for value in bad[name]:
            with pytest.raises(ValueError, match=f"'{name}' parameter"):
                machine(**{name: value}).fit(X6, y6)


@every_svm
def test_bad_matrices_are_refused(machine):
    K = rbf_kernel(X6)
    with pytest.raises(ValueError, match="square"):
        machine(kernel="precomputed").fit(K[:, :4], y6)
    with pytest.raises(ValueError, match="symmetric"):
        machine(kernel="precomputed").fit(np.triu(K), y6)
    with pytest.raises(ValueError, match="6 features"):
        values(machine(kernel="precomputed").fit(K, y6), K[:, :4])
    with pytest.raises(ValueError, match="NaN"):
        machine(kernel=lambda X, Z: np.nan * X @ Z.T).fit(X6, y6)


@every_svm
def test_bad_new_samples_are_refused(machine):
    with pytest.raises(NotFittedError):
        machine().predict(X6)
    with pytest.raises(NotFittedError):
        machine().point_kinds()
    X, y = problem(machine)
    model, frame = machine().fit(X, y), pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match=r"2 features.*expecting 3"):
        model.predict(X[:, :2])
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X * np.nan)
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame, y).predict(frame[list("cba")])
