"""The five SVMs against an independent solver of their primal problems, and against scikit-learn."""

import clarabel
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from svm_cases import SVMS, problem, values

from mercer import SVC, SVR, NuSVC, OneClassSVM
from mercer.kernels import Gaussian, Linear, Polynomial


def primal(model, y, weights):
    """Minimise ½‖w‖² + price·t + Σ cost·ξ, where sign·(f + b) + ξ + tilt·t ≥ floor for each constraint on a row."""
    n, total = len(weights), weights.sum()
    if isinstance(model, SVC):
        return np.arange(n), 2.0 * y - 1, np.ones(n), model.C * weights, 0, 0
    if isinstance(model, NuSVC):
        return np.arange(n), 2.0 * y - 1, np.zeros(n), weights, -1, -model.nu * total
    if isinstance(model, OneClassSVM):  # t is the offset
        return np.arange(n), np.ones(n), np.zeros(n), weights, -1, -model.nu * total
    rows, signs = np.tile(np.arange(n), 2), np.repeat([1.0, -1.0], n)
    if isinstance(model, SVR):
        return rows, signs, signs * y[rows] - model.epsilon, model.C * weights[rows], 0, 0
    return rows, signs, signs * y[rows], model.C * weights[rows], 1, model.C * model.nu * total


def solve_primal(K, has_intercept, rows, signs, floors, costs, tilt, price):
    """The optimal objective, and ⟨w, φ(x)⟩ at the training rows."""
    eigenvalues, vectors = np.linalg.eigh(K)
    features, n, m = vectors * np.sqrt(np.maximum(eigenvalues, 0)), len(K), len(rows)
    margins = np.column_stack([signs[:, None] * features[rows], signs * has_intercept, np.full(m, tilt), np.eye(m)])
    A = -np.vstack([margins, np.eye(m, n + 2 + m, n + 2)])
    P = np.diag([1.0] * n + [1 - has_intercept, tilt == 0] + [0] * m)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    q, b = np.r_[np.zeros(n + 1), price, costs], np.r_[-floors, np.zeros(m)]
    cones = [clarabel.NonnegativeConeT(2 * m)]
    result = clarabel.DefaultSolver(sparse.csc_matrix(P), q, sparse.csc_matrix(A), b, cones, settings).solve()
    assert "Solved" in str(result.status)
    return result.obj_val, features @ result.x[:n]


def awkward_case(machine, seed):
    """Weights with zeros among them, duplicates that may disagree, low rank, and parameters at their limits."""
    rng = np.random.default_rng(seed)
    n = rng.integers(4, 26)
    X = rng.standard_normal((n, rng.integers(1, 4)))
    X = [X, X[rng.integers(n // 2, size=n)], np.round(X), X * (seed % 8 != 7)][seed % 4]
    weights = [np.ones(n), rng.integers(0, 4, n), rng.uniform(0.01, 5, n)][seed % 3].astype(float)
    y = rng.integers(0, 2, n) if machine in (SVC, NuSVC) else np.round(X[:, 0] + rng.standard_normal(n), seed % 2)
    y[:2], weights[:2] = [0, 1], 1
    kernels = [Linear(), Gaussian(0.3), Gaussian(2), Polynomial(2, 1), 2 * Gaussian(1) + Linear()]
    most_nu = 2 * np.bincount(y, weights).min() / weights.sum() if machine is NuSVC else 1
    choices = {
        "C": rng.choice([0.01, 1, 100]),
        "nu": most_nu * rng.choice([0.05, 0.5, 0.9, 1]),
        "epsilon": rng.choice([0, 0.2, 10]),
    }
    model = machine(kernel=kernels[seed % 5], tol=1e-9)
    return model.set_params(**{name: value for name, value in choices.items() if hasattr(model, name)}), X, y, weights


@pytest.mark.filterwarnings("ignore:.*(nearly constant|no margin)")
@pytest.mark.parametrize("machine", SVMS)
def test_solves_the_primal_problem(machine):
    for seed in range(60):
        model, X, y, weights = awkward_case(machine, seed)
        model.fit(X, y, weights)
        terms = rows, signs, floors, costs, tilt, price = primal(model, y, weights)
        K = model.kernel_(X)
        optimum, function = solve_primal(K, machine is not OneClassSVM, *terms)
        # The ν classifier is divided by its margin, after which its multipliers no longer add up to νW.
        scale = -price / np.abs(model.dual_coef_).sum() if machine is NuSVC else 1
        beta, support = scale * model.dual_coef_[0], model.support_
        assert_allclose(K[:, support] @ beta, function, atol=1e-4, err_msg=f"seed {seed}")
        # Intercept and t need not be unique, so they are judged by the objective, at the best t.
        f = model.score_samples(X) if machine is OneClassSVM else scale * values(model, X)
        needs = floors - signs * f[rows]
        candidates = -model.intercept_ if machine is OneClassSVM else tilt * needs
        loss = min(price * t + costs @ np.maximum(needs - tilt * t, 0) for t in candidates)
        objective = beta @ K[np.ix_(support, support)] @ beta / 2 + loss
        assert objective == pytest.approx(optimum, rel=1e-6, abs=1e-5), f"seed {seed}"
        no_margin = machine is NuSVC and np.abs(function).max() < 1e-4
        assert model.converged_ != no_margin, f"seed {seed}"


def dense(array):
    return array.toarray() if sparse.issparse(array) else np.asarray(array)


def assert_agrees(machine, X, y, X_new, sample_weight=None, **params):
    ours = machine(tol=1e-6, **params).fit(X, y, sample_weight)
    theirs = getattr(svm, machine.__name__)(tol=1e-6, **params).fit(X, y, sample_weight)
    assert_allclose(values(ours, X_new), values(theirs, X_new), rtol=0, atol=1e-4)
    return ours, theirs


@pytest.mark.parametrize("machine", SVMS)
def test_has_scikit_learns_parameters_and_defaults(machine):
    ours, theirs = machine().get_params(), getattr(svm, machine.__name__)().get_params()
    assert machine(**theirs).fit(*problem(machine)).converged_
    theirs |= {"cache_size": None} | ({"probability": False} if "probability" in theirs else {})
    assert {name: ours[name] for name in theirs} == theirs


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_array, pd.DataFrame])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(("machine", "n_classes"), [*((machine, 2) for machine in SVMS), (SVC, 4), (NuSVC, 3)])
def test_has_scikit_learns_attributes(machine, n_classes, kernel, form):
    X, y = problem(machine, 48, 6, n_classes)
    X = form(np.maximum(X + 1, 0))
    if form is pd.DataFrame:
        X.columns = list("abcdef")
    ours, theirs = assert_agrees(machine, X, y, X, kernel=kernel)
    names = {name for name in vars(theirs) if name.endswith("_") and not name.startswith("_")} | {"n_support_"}
    for name in names | ({"coef_"} if kernel == "linear" else set()):
        mine, expected = getattr(ours, name), getattr(theirs, name)
        assert sparse.issparse(mine) == sparse.issparse(expected), name
        mine, expected = dense(mine), dense(expected)
        assert (mine.shape, mine.dtype) == (expected.shape, expected.dtype), name
        if expected.dtype.kind == "f":
            assert_allclose(mine, expected, rtol=1e-3, atol=1e-3, err_msg=name)
        elif name != "n_iter_":
            assert_array_equal(mine, expected, err_msg=name)
    assert hasattr(ours, "coef_") == (kernel == "linear")


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "poly", "degree": 2, "coef0": 1.0},
        {"kernel": "poly", "gamma": "auto"},
        {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.2},
        {"kernel": laplacian_kernel},
        {"gamma": 2.0, "shrinking": False},
    ],
)
@pytest.mark.parametrize("machine", SVMS)
def test_gives_scikit_learns_answers(machine, params):
    X, y = problem(machine, 50, 8)
    assert_agrees(machine, X + 0.5, y, X[::-1] + 0.4, **params)


@pytest.mark.parametrize("machine", SVMS)
def test_agrees_on_a_precomputed_matrix(machine):
    X, y = problem(machine, n_classes=3)
    ours, theirs = assert_agrees(machine, rbf_kernel(X), y, rbf_kernel(X[:7] + 0.1, X), kernel="precomputed")
    assert_array_equal(ours.support_, theirs.support_)
    assert ours.support_vectors_.shape == theirs.support_vectors_.shape


@pytest.mark.parametrize("machine", SVMS)
def test_agrees_under_weights(machine):
    X, y = problem(machine)
    assert_agrees(machine, X, y, X + 0.1, np.linspace(0.2, 3, len(X)), gamma=0.4)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"decision_function_shape": "ovo"},
        {"break_ties": True},
        {"class_weight": "balanced"},
        {"class_weight": {"b": 3}},
    ],
)
def test_votes_as_scikit_learn_does(params):
    X, y = problem(SVC, 80, n_classes=5)
    X_new, _ = problem(SVC, 500, seed=1)
    ours, theirs = assert_agrees(SVC, X, np.array(list("dbacc"))[y], X_new, **params)
    assert_array_equal(ours.predict(X_new), theirs.predict(X_new))
    assert_allclose(ours.class_weight_, theirs.class_weight_)


@pytest.mark.parametrize(
    ("machine", "n_classes", "width", "form"),
    [
        *((machine, 2, 4, np.asarray) for machine in SVMS),
        (SVC, 3, 4, np.asarray),
        (SVC, 2, 120, np.asarray),
        (SVC, 2, 4, sparse.csr_matrix),
    ],
)
def test_agrees_when_the_matrix_does_not_fit(machine, n_classes, width, form):
    X, y = problem(machine, 2500, width, n_classes)
    assert_agrees(machine, form(X), y, form(X[:300] + 0.1), cache_size=2)
