"""An SVM's word on its own accuracy, checked in float64 from its public attributes, on random problems.

For a longer sweep, set MERCER_SWEEP to the number of problems.
"""

import os
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from svm_cases import SVMS, problem

from mercer import SVR, KernelSearchCV, NuSVC, NuSVR, OneClassSVM
from mercer.kernels import Gaussian, Laplacian, Linear, Matern, Polynomial

PROBLEMS = int(os.environ.get("MERCER_SWEEP", 60))


def random_case(seed):
    rng = np.random.default_rng(seed)
    machine, large = SVMS[seed % len(SVMS)], rng.random() < 0.4
    n_classes, width = rng.choice([2, 2, 3]), rng.choice([2, 5, 20])
    n = rng.integers(1100, 2000) if large else rng.integers(20, 300)
    X, y = problem(machine, n, width, n_classes, seed)
    if rng.random() < 0.3:
        X = X[rng.integers(n // rng.choice([2, 10]), size=n)] if rng.random() < 0.5 else X.round()
    if rng.random() < 0.3:
        X[rng.integers(n, size=5), seed % width] += 10 ** (1 + seed % 7 / 4)
    scale = 10.0 ** rng.choice([-3, 0, 0, 3])
    X, sigma = scale * X, scale * np.sqrt(width) * 10 ** rng.uniform(-0.5, 0.3)
    if rng.random() < 0.25:
        X = sparse.csr_array(X * (np.abs(X) > scale / 2))
    quadratic = Polynomial(degree=2, gamma=1 / (width * scale**2), coef0=1)
    kernels = [Gaussian(sigma), Gaussian(sigma), Matern(sigma), Laplacian(sigma=sigma), scale**-2 * Linear()]
    kernels += [quadratic, 3 * Gaussian(sigma) + quadratic]
    options = {"kernel": kernels[rng.integers(len(kernels))], "tol": rng.choice([1e-2, 1e-3, 1e-3, 1e-5])}
    options |= {"shrinking": bool(rng.random() < 0.8), "cache_size": rng.choice([None, 2]), "n_jobs": 1 + seed % 2}
    options["max_iter"] = 50 if rng.random() < 0.05 else -1
    model = machine(**options)
    own = {"C": 10 ** rng.uniform(-2, 1.7), "nu": rng.choice([0.002, 0.1, 0.3, 0.6]), "epsilon": rng.choice([0, 0.1])}
    if is_regressor(model):
        unit = 10.0 ** rng.choice([-3, 0, 0, 2])
        y, own["C"], own["epsilon"] = unit * y, unit * own["C"], unit * own["epsilon"]
    if machine is NuSVC:
        own["nu"] = rng.uniform(0.3, 0.6)
    model.set_params(**{name: value for name, value in own.items() if name in model.get_params()})
    weights = [np.ones(n), rng.choice([0.0, 1, 1, 2], n), rng.uniform(0.2, 3, n)][rng.integers(3)]
    return model, X, y, weights


def violation(gradient, beta, lo, hi):
    """Of one group. A coefficient within rounding of its bound is on it."""
    near = 1e-9 * np.minimum(hi - lo, np.abs(beta).max())
    return max(gradient[beta > lo + near].max(initial=-np.inf) - gradient[beta < hi - near].min(initial=np.inf), 0)


def functions(model, y, weights):
    """For each problem: its rows, their coefficients, and their signs."""
    coef = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
    by_row = np.zeros((len(coef), len(weights)))
    by_row[:, model.support_] = coef
    if not is_classifier(model):
        return [(weights > 0, by_row[0], None)]
    flip = -1 if len(model.classes_) == 2 else 1
    return [
        (np.isin(y, (a, b)) & (weights > 0), np.where(y == a, by_row[b - 1], by_row[a]), np.where(y == a, flip, -flip))
        for a, b in combinations(model.classes_, 2)
    ]


def true_violations(model, X, y, weights):
    """For each problem: the violation, and how far float64's rounding may have moved it."""
    K = model.kernel_(X)
    for rows, beta, signs in functions(model, y, weights):
        block, beta, w = K[np.ix_(rows, rows)], beta[rows], weights[rows]
        f, zeros = block @ beta, np.zeros(len(w))
        if isinstance(model, OneClassSVM):
            groups = [(f, beta, zeros, w)]
        elif is_regressor(model):
            errors, epsilon = f - y[rows], getattr(model, "epsilon", 0)
            groups = [
                (errors + epsilon, np.maximum(beta, 0), zeros, model.C * w),
                (errors - epsilon, np.minimum(beta, 0), -model.C * w, zeros),
            ]
        else:
            signs = signs[rows]
            box = signs * w * (np.abs(beta).sum() / (model.nu * w.sum()) if isinstance(model, NuSVC) else model.C)
            columns = f - signs, beta, np.minimum(box, 0), np.maximum(box, 0)
            groups = [[column[signs == sign] for column in columns] for sign in (1, -1)]
        if not isinstance(model, NuSVC | NuSVR):
            groups = [map(np.concatenate, zip(*groups, strict=True))]
        yield max(violation(*group) for group in groups), 1e-12 * (np.abs(block) @ np.abs(beta)).max()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(PROBLEMS))
def test_the_reported_violation_is_true(seed, any_device, monkeypatch):
    monkeypatch.setattr("mercer.gram.resident.HOST_ROWS", 150)
    monkeypatch.setattr("mercer.solvers.svm.device_rounds._SET_RANGE", (64, 512))
    model, X, y, weights = random_case(seed)
    model.set_params(device=any_device).fit(X, y, weights)
    reports = zip(np.atleast_1d(model.converged_), np.atleast_1d(model.kkt_violation_), strict=True)
    for (converged, reported), (true, noise) in zip(reports, true_violations(model, X, y, weights), strict=True):
        if converged:
            assert max(true - noise, reported) <= model.tol
        assert reported >= true - noise
        assert converged or model.max_iter > 0 or isinstance(model, NuSVC) or noise > model.tol / 100


def far_problem(seed, shift, n=2400):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    y = np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=n)
    X[5::400, 4] += shift
    return X, y


@pytest.mark.parametrize(("seed", "shift"), [(0, 160), (1, 40), (2, 210), (3, 1e4)])
def test_rows_that_a_sample_would_miss(seed, shift):
    X, y = far_problem(seed, shift)
    model = SVR(C=50, gamma=0.2).fit(X, y)
    ((true, _),) = true_violations(model, X, y, np.ones(len(y)))
    assert model.converged_ and true <= model.kkt_violation_ <= model.tol
    alone = np.concatenate([model.predict(row[None]) for row in X[5::400]])
    assert np.abs(model.predict(X)[5::400] - alone).max() <= model.tol / 4


def test_a_searchs_fits_are_as_true():
    def violation_of(model, X, y):
        return next(true_violations(model, rows[train], targets[train], np.ones(len(train))))[0]

    (rows, targets), train = far_problem(0, 160), np.arange(2000)
    folds = [(train, np.arange(2000, 2400))] * 2
    search = KernelSearchCV(SVR(gamma=0.2), {"C": [5, 20, 50]}, cv=folds, scoring=violation_of, refit=False)
    assert search.fit(rows, targets).cv_results_["mean_test_score"].max() <= 1e-3
