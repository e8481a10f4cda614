"""Problems whose solutions are known in closed form or published, and what a model says about itself."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import MinMaxScaler
from svm_cases import SVMS, col, problem, read, values

from mercer import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from mercer.kernels import Cosine, Gaussian, Linear, Polynomial

pytestmark = pytest.mark.filterwarnings("error")

XOR = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]]), np.array([1, -1, -1, 1])


def close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-6)


def by_row(model, packed):
    rows = np.zeros(model.shape_fit_[0])
    rows[model.support_] = packed[0]
    return rows


def multipliers(model):
    return np.abs(by_row(model, model.dual_coef_))


def hard(kernel):
    return SVC(kernel=kernel, C=np.inf, tol=1e-9)


def test_hard_linear_margin():
    model = hard("linear").fit([[0, 0], [2, 0], [0, 2], [3, 3]], [-1, 1, 1, 1])
    close(multipliers(model), [1, 0.5, 0.5, 0])
    close([*model.coef_[0], *model.intercept_, model.margin_, model.duality_gap_], [1, 1, -1, 0.5**0.5, 0])
    assert model.point_kinds().tolist() == ["margin", "margin", "margin", "straw"]


def test_the_margin_leaves_out_the_intercept():
    model = hard("linear").fit([[1, 0], [1, 2]], [-1, 1])
    close([*model.coef_[0], *model.intercept_, model.margin_], [0, 1, -1, 1])


def test_a_straw_vector_may_touch_the_margin():
    X = [[0, 0], [2, 0], [2, 1]]
    model = hard("linear").fit(X, [-1, 1, 1])
    close(multipliers(model), [0.5, 0.5, 0])
    close(model.decision_function(X), [-1, 1, 1])


def test_xor_with_a_polynomial():
    model = hard(Polynomial(degree=2, coef0=1)).fit(*XOR)
    close(multipliers(model), 1 / 8)
    close([*model.intercept_, model.margin_], [0, 2**0.5])
    close(model.decision_function([[2, 3], [-0.5, 4]]), [6, -2])


def test_xor_with_a_gaussian():
    model = hard(Gaussian(1)).fit(*XOR)
    close(multipliers(model), (1 - np.exp(-2)) ** -2)
    close(model.intercept_, 0)


def test_the_cosine_splits_a_quadrant():
    model = hard(Cosine()).fit([[3, 4], [4, 3]], [-1, 1])
    close([*multipliers(model), *model.intercept_], [25, 25, 0])


@pytest.mark.parametrize(
    ("kernel", "X", "y"),
    [
        ("linear", *XOR),
        ("linear", col(0, 1, 2), [0, 1, 0]),
        ("rbf", col(0, 1, 1, 2), [0, 0, 1, 1]),
        ("linear", *problem(SVC, 3000, 10)),
        ("poly", *problem(SVC, 600, 2)),
    ],
)
def test_no_hard_margin_is_an_error(kernel, X, y):
    with pytest.raises(ValueError, match="No hard margin exists"):
        SVC(kernel=kernel, C=np.inf).fit(X, y)


def test_the_pair_without_a_hard_margin_is_named():
    with pytest.raises(ValueError, match="'b' and 'c'"):
        hard("linear").fit(col(-9, -8, 0, 1, 2), list("aabcb"))


@pytest.mark.parametrize(("n", "n_classes"), [(60, 2), (60, 3), (900, 2)])
def test_the_hard_margin_is_the_limit_of_large_c(n, n_classes):
    X, y = problem(SVC, n, 6, n_classes)
    model, soft = (SVC(C=C, gamma=0.5, tol=1e-7).fit(X, y) for C in (np.inf, 1e6))
    assert_allclose(values(model, X + 0.1), values(soft, X + 0.1), atol=1e-4)
    assert_allclose(model.margin_, soft.margin_, rtol=1e-5)
    assert set(model.point_kinds()) <= {"straw", "margin"}


def test_soft_linear_margin():
    X, y = [[2, 0], [1, 1], [1, -1], [-0.5, 0], [0, 0], [0.5, 0]], [1, 1, 1, -1, 1, -1]
    model = SVC(kernel="linear", tol=1e-9).fit(X, y)
    close(multipliers(model), [0, 0.5, 0.5, 1, 1, 1])
    close([*model.coef_[0], *model.intercept_], [1, 0, 0])
    close(by_row(model, model.slack_), [0, 0, 0, 0.5, 1, 1.5])
    close(model.margin_**-2 / 2 + model.slack_.sum(), 3.5)
    assert model.point_kinds().tolist() == ["straw", "margin", "margin", "inside", "inside", "wrong"]


def test_regression_within_the_tube():
    model = SVR(kernel="linear", C=10, epsilon=0.5, tol=1e-9).fit(col(0, 1, 2), [0, 1, 2])
    close(by_row(model, model.dual_coef_), [-0.25, 0, 0.25])
    close([*model.coef_[0], *model.intercept_, model.margin_**-2 / 2], [0.5, 0.5, 1 / 8])


def test_regression_with_slack():
    model = SVR(kernel="linear", C=2, epsilon=0.5, tol=1e-9).fit(col(0, 1, 2, 3, 4), [0, 4, 2, 0, 4])
    close(by_row(model, model.dual_coef_), [-19 / 16, 2, 0, -2, 19 / 16])
    close([*model.coef_[0], *model.intercept_], [0.75, 0.5])
    close(by_row(model, model.slack_), [0, 2.25, 0, 2.25, 0])
    close(model.margin_**-2 / 2 + 2 * model.slack_.sum(), 297 / 32)
    assert model.point_kinds().tolist() == ["margin", "outside", "straw", "outside", "margin"]


def test_with_no_free_vector_the_intercept_is_the_middle_of_its_interval():
    model = SVC(kernel="linear", C=0.1).fit(col(1, 3), [0, 1])
    close(model.decision_function(col(1, 2, 3)), [-0.2, 0, 0.2])


@pytest.mark.parametrize("n", [80, 1500])
@pytest.mark.parametrize("tol", [0.3, 1e-3])
def test_the_reported_violation_and_gap_are_the_true_ones(n, tol):
    (X, y), C = problem(SVC, n), 5
    model = SVC(C=C, tol=tol).fit(X, y)
    sign, beta, K = 2 * y - 1, by_row(model, model.dual_coef_), model.kernel_(X)
    gradient = K @ beta - sign
    violation = gradient[beta > np.minimum(C * sign, 0)].max() - gradient[beta < np.maximum(C * sign, 0)].min()
    slack = np.maximum(1 - sign * (K @ beta + model.intercept_), 0)
    assert model.converged_ is True
    assert violation <= tol
    assert model.kkt_violation_ == pytest.approx(violation, abs=tol / 10)
    assert model.duality_gap_ == pytest.approx(beta @ K @ beta + C * slack.sum() - sign @ beta, rel=0.05)
    assert model.margin_ == pytest.approx((beta @ K @ beta) ** -0.5, rel=1e-4)


@pytest.mark.parametrize("machine", [SVC, NuSVC])
def test_several_classes_are_explained_pair_by_pair(machine):
    X, y = problem(machine, 90, n_classes=3)
    y = np.array(["a", "b", "c"])[y]
    model = machine(gamma=0.3, tol=1e-9).fit(X, y)
    assert model.slack_.shape == model.dual_coef_.shape
    assert model.converged_.shape == model.kkt_violation_.shape == model.duality_gap_.shape == (3,)
    order, worst = ["straw", "margin", "inside", "wrong"], np.zeros(90, int)
    for number, pair in enumerate([("a", "b"), ("a", "c"), ("c", "b")]):
        rows = np.isin(y, pair)
        alone, kinds = machine(gamma=0.3, tol=1e-9).fit(X[rows], y[rows]), model.point_kinds(pair)
        close(model.margin_[number], alone.margin_)
        assert_array_equal(kinds[rows], alone.point_kinds())
        assert_array_equal(kinds[rows] == "wrong", alone.predict(X[rows]) != y[rows])
        assert set(kinds[~rows]) == {"straw"}
        worst = np.maximum(worst, [order.index(kind) for kind in kinds])
    assert_array_equal(model.point_kinds(), np.array(order)[worst])


@pytest.mark.parametrize("pair", [(0, 0), (0, 7), (0, 1, 2), 1])
def test_a_pair_must_be_two_of_the_classes(pair):
    with pytest.raises(ValueError, match="two of the classes"):
        SVC().fit(*problem(SVC, n_classes=3)).point_kinds(pair)


@pytest.mark.parametrize("machine", SVMS)
def test_slack_is_the_shortfall_of_the_decision_value(machine):
    X, y = problem(machine)
    model = machine(tol=1e-9).fit(X, y)
    f, kinds = values(model, X), model.point_kinds()
    if machine in (SVR, NuSVR):
        shortfall = np.abs(y - f) - np.abs(y - f)[kinds == "margin"].mean()
    else:
        shortfall = -f if y is None else 1 - (2 * y - 1) * f
    close(by_row(model, model.slack_), np.maximum(shortfall, 0))
    close(shortfall[kinds == "margin"], 0)
    close(model.duality_gap_, 0)
    assert (shortfall[kinds == "straw"] < 1e-6).all()


def test_the_one_class_margin_is_the_distance_from_the_origin():
    close(OneClassSVM(kernel=Linear(), nu=0.1, tol=1e-9).fit([[3, 1], [3, -1], [5, 0]]).margin_, 3)


def test_heart_scale_as_libsvm_reports_it(data):
    X, y = read(data, "heart_scale")
    model = SVC(gamma="auto").fit(X, y)
    assert model.margin_**-2 / 2 - np.abs(model.dual_coef_).sum() == pytest.approx(-100.877288, abs=1e-4)
    assert -model.intercept_[0] == pytest.approx(0.424462, abs=1e-3)
    assert (len(model.support_), (model.predict(X) == y).sum()) == (132, 234)


@pytest.mark.filterwarnings("ignore:SVC (has memorised|is nearly constant)")
@pytest.mark.parametrize(
    ("train", "test", "scaled", "C", "gamma", "percent"),
    [
        ("svmguide1", "svmguide1.t", False, 1, "auto", 66.925),
        ("svmguide1", "svmguide1.t", True, 1, "auto", 96.15),
        ("svmguide1", "svmguide1.t", True, 2, 2, 96.875),
        ("svmguide3", "svmguide3.t", False, 1, "auto", 2.43902),
        ("svmguide3", "svmguide3.t", True, 1, "auto", 12.1951),
        ("svmguide3", "svmguide3.t", True, 128, 0.125, 87.8049),
        ("dna.scale", "dna.scale.t", False, 8, 2**-6, 95.447),
        ("satimage.scale.gz", "satimage.scale.t.gz", False, 16, 1, 91.3),
    ],
)
def test_published_accuracy(data, train, test, scaled, C, gamma, percent):
    """Hsu, Chang and Lin, "A Practical Guide to Support Vector Classification"; Hsu and Lin (2002)."""
    X, y, X_test, y_test = read(data, train, test, scaled=scaled)
    model = SVC(C=C, gamma=gamma, decision_function_shape="ovo").fit(X, y)
    # A test row within tol of the boundary may fall on either side. Scaled svmguide1 has one, at 0.0002.
    undecided = np.sum(np.abs(model.decision_function(X_test)) < model.tol) if len(model.classes_) == 2 else 0
    assert abs(np.sum(model.predict(X_test) == y_test) - round(percent / 100 * len(y_test))) <= min(undecided, 1)


def test_published_accuracy_on_shuttle(data):
    table = pd.read_csv(data / "tables/shuttle.csv.gz")
    y, train, test = table.pop("Class").to_numpy(), slice(43_500), slice(43_500, None)
    X = MinMaxScaler((-1, 1)).fit(table[train]).transform(table)
    assert 100 * SVC(C=2048, gamma=8).fit(X[train], y[train]).score(X[test], y[test]) == pytest.approx(99.924, abs=1e-3)
