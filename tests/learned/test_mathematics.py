"""The parts of learning, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from mercer.formula.evaluation import reference
from mercer.gram import triangle
from mercer.gram.tiled import tiled
from mercer.io import TableEncoder
from mercer.kernels import Gaussian
from mercer.learned.additive.fitting import fit_additive
from mercer.learned.additive.terms import additive_terms
from mercer.learned.column_features import TableFeatures
from mercer.learned.design import Design
from mercer.learned.inputs import coded_columns, fit_encoder
from mercer.learned.optimiser import KernelOptimiser
from mercer.learned.roles import ColumnRoles
from mercer.learned.starting_kernel import table_kernel
from mercer.learned.training_rows import TrainingRows, inclusion_probabilities, systematic_sample
from mercer.likelihoods.classes import LogisticLikelihood, SoftmaxLikelihood
from mercer.likelihoods.values import HuberLikelihood, LogNormalLikelihood, NormalLikelihood, TweedieLikelihood
from mercer.machines.dependence import INDEPENDENT
from mercer.machines.hyperparameters import Hyperparameters
from mercer.solvers.linalg import lapack
from mercer.solvers.linalg.low_rank import pivoted_cholesky
from mercer.solvers.process import iterated_ridge
from mercer.solvers.process.leave_one_out import LeaveOneOut
from mercer.solvers.process.local_ridge import Block, solve_blocks

N = 90
RANDOM = np.random.default_rng(0)
X, Y, WEIGHTS = RANDOM.normal(size=(N, 3)), RANDOM.uniform(-1, 1, (N, 2)), RANDOM.uniform(0.5, 1.5, N)
K = Gaussian()(X)


def left_out_by_refitting(covariance):
    others = [np.delete(np.arange(N), row) for row in range(N)]
    return [covariance[row, o] @ np.linalg.solve(covariance[np.ix_(o, o)], Y[o]) for row, o in enumerate(others)]


def test_leave_one_out_is_refitting():
    np.testing.assert_allclose(LeaveOneOut(K, WEIGHTS).predictions(Y), left_out_by_refitting(K + np.diag(WEIGHTS)))


def test_lapack():
    factor = K + np.eye(N)
    assert lapack.factorise(factor) and not lapack.factorise(-np.eye(2))
    lower = np.linalg.cholesky(K + np.eye(N))
    np.testing.assert_allclose(lower @ lapack.solve(factor, Y), Y)
    np.testing.assert_allclose(lower.T @ lapack.solve(factor, Y, transposed=True), Y)
    np.testing.assert_allclose(lapack.invert(factor), np.linalg.inv(K + np.eye(N)), atol=1e-12)


def test_blocks_solve_the_partially_independent_process():
    landmarks, parts = np.arange(0, N, 9), np.split(np.arange(N), [20, 55])
    corner = K[np.ix_(landmarks, landmarks)]
    covariance = K[:, landmarks] @ np.linalg.solve(corner, K[landmarks])
    for rows in parts:
        covariance[np.ix_(rows, rows)] = K[np.ix_(rows, rows)]
    solved = solve_blocks(
        lambda rows: (K[np.ix_(landmarks, rows)], K[np.ix_(rows, rows)]),
        np.linalg.cholesky(corner),
        [Block(rows, rows[:0], np.arange(len(rows))) for rows in parts],
        Y,
        WEIGHTS,
        lambda *progress: None,
    )
    fitted = [K[np.ix_(r, landmarks)] @ s.shared + K[np.ix_(r, r)] @ s.own for r, s in zip(parts, solved, strict=True)]
    noisy = covariance + np.diag(WEIGHTS)
    np.testing.assert_allclose(np.vstack(fitted), covariance @ np.linalg.solve(noisy, Y), atol=1e-9)
    np.testing.assert_allclose(np.vstack([each.left_out for each in solved]), left_out_by_refitting(noisy), atol=1e-9)


def test_leave_one_out_with_a_halo_is_refitting():
    landmarks, parts = np.arange(0, N, 9), np.split(np.arange(N), [40])

    def solve(own):
        blocks = [Block(own, parts[1][:20], np.arange(2)), Block(parts[1], own[:0], own[:0])]
        values = lambda rows: (K[np.ix_(landmarks, rows)], K[np.ix_(rows, rows)])  # noqa: E731
        factor = np.linalg.cholesky(K[np.ix_(landmarks, landmarks)])
        return solve_blocks(values, factor, blocks, Y, WEIGHTS, lambda *progress: None)[0]

    without = solve(np.delete(parts[0], 1))
    members = np.append(np.delete(parts[0], 1), parts[1][:20])
    expected = K[1, landmarks] @ without.shared + K[1, members] @ without.own
    np.testing.assert_allclose(solve(parts[0]).left_out[1], expected, atol=1e-9)


def test_outer_products_in_both_precisions():
    for dtype, tolerance in (np.float64, 1e-12), (np.float32, 1e-5):
        found = lapack.add_outer_products(K.astype(dtype), K[:40].astype(dtype), Y[:40, 0])
        assert found.dtype == dtype
        np.testing.assert_allclose(found, K + K[:40].T * Y[:40, 0] @ K[:40], atol=tolerance)


def test_iterating_solves_each_column_on_its_own_rows(monkeypatch):
    monkeypatch.setattr(triangle, "_TILE_ROWS", 32)
    points, is_seen = Gaussian()._points(X), np.arange(N)[:, None] >= [0, 25]
    matrix = triangle.Triangle(points, np.float32)
    np.testing.assert_allclose(matrix @ Y, K @ Y, atol=1e-5)
    landmarks = pivoted_cholesky(tiled(points, 0), 8, np.random.default_rng(0))
    coef = iterated_ridge.solve_iterated(matrix, landmarks, Y, WEIGHTS, is_seen, 1e-6)
    for own, targets, rows in zip(coef.T, Y.T, is_seen.T, strict=True):
        expected = np.linalg.solve((K + np.diag(WEIGHTS))[np.ix_(rows, rows)], targets[rows])
        np.testing.assert_allclose(own[rows], expected, atol=1e-4)
        assert not own[~rows].any()
    monkeypatch.setattr(iterated_ridge, "_MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="before it had converged"):
        iterated_ridge.solve_iterated(matrix, landmarks, Y, WEIGHTS, is_seen, 1e-6)


@pytest.fixture(scope="module")
def design():
    table = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 1, np.nan, X[:, 2])})
    table = table.assign(c=[f"level {row % 70}" for row in range(N)], d=np.where(X[:, 1] > 0, "u", "v"))
    schema, coded = fit_encoder(table, None, TableEncoder({"c": "category"}), {})
    return Design(TableFeatures.of(coded.numbers, coded_columns(schema, 4), Y), ColumnRoles())


AMOUNTS = np.exp(X[:, 0] + Y[:, 0])
TARGETS = {
    "squared": (NormalLikelihood().fitted(Y[:, 0] + X[:, 0]), Y[:, 0] + X[:, 0]),
    "log": (LogNormalLikelihood().fitted(AMOUNTS), AMOUNTS),
    "poisson": (TweedieLikelihood(1.0).fitted(AMOUNTS), np.floor(AMOUNTS)),
    "tweedie": (TweedieLikelihood(1.5).fitted(AMOUNTS), AMOUNTS * (Y[:, 1] > 0)),
    "gamma": (TweedieLikelihood(2.0).fitted(AMOUNTS), AMOUNTS),
    "huber": (HuberLikelihood(), 2 * Y[:, 0]),
    "logistic": (LogisticLikelihood(), (X[:, 0] + Y[:, 0] > 0).astype(int)),
    "softmax": (SoftmaxLikelihood(3), np.digitize(X[:, 0] + Y[:, 0], [-0.5, 0.5])),
}


@pytest.mark.parametrize("name", TARGETS)
def test_a_likelihoods_gradient_is_that_of_its_loss(name):
    likelihood, y = TARGETS[name]
    targets = likelihood.targets(y)
    latent, move = np.random.default_rng(0).normal(size=(2, *targets.shape))
    change = (likelihood.loss(targets, latent + 1e-6 * move) - likelihood.loss(targets, latent - 1e-6 * move)) / 2e-6
    np.testing.assert_allclose(np.sum(likelihood.gradient(targets, latent) * move, axis=1), change, atol=1e-6)
    assert likelihood.name == name


@pytest.mark.parametrize("name", [name for name in TARGETS if name != "huber"])
def test_a_likelihoods_hessian_is_that_of_targets_at_their_means(name):
    likelihood, y = TARGETS[name]
    latent, move = np.random.default_rng(0).normal(size=(2, *likelihood.targets(y).shape))
    means = np.exp(latent) if isinstance(likelihood, TweedieLikelihood) else likelihood.gradient(0 * latent, latent)
    after, before = (likelihood.gradient(means, latent + step * move) for step in (1e-6, -1e-6))
    np.testing.assert_allclose(likelihood.hessian(means, latent)(move), (after - before) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("name", ["squared", "poisson", "tweedie", "logistic", "softmax"])
def test_each_additive_fit_is_the_least_penalised_loss_of_its_rows(design, name):
    (likelihood, y), folds = TARGETS[name], INDEPENDENT.folds(TARGETS[name][1], 2)
    rows = TrainingRows(design.table.codes, y, WEIGHTS)
    terms = additive_terms(design.table, likelihood.targets(y).shape[1], {}, None)
    fit = fit_additive(terms, rows, likelihood, folds, np.random.default_rng(0))
    features, targets = terms.curves(np.eye(terms.basis.shape[1]))(rows.X), rows.doubted_targets(likelihood)
    features *= np.sqrt(fit.variances[terms.group_of].clip(max=100))
    np.testing.assert_allclose(fit.curves(rows.X), fit.latent[0], atol=1e-9)

    for seen, found in zip([np.arange(N), *(fold[0] for fold in folds)], fit.latent, strict=True):
        weights = WEIGHTS * np.isin(np.arange(N), seen) / fit.dispersion

        def objective(flat, weights=weights):
            latent = features @ flat.reshape(-1, targets.shape[1])
            gradient = features.T @ (weights[:, None] * likelihood.gradient(targets, latent))
            return weights @ likelihood.loss(targets, latent) + flat @ flat / 2, gradient.ravel() + flat

        best = minimize(objective, np.zeros(features.shape[1] * targets.shape[1]), jac=True, method="L-BFGS-B").x
        assert np.abs(found - features @ best.reshape(-1, targets.shape[1])).mean() < 0.03


@pytest.mark.parametrize("name", ["squared", "logistic", "softmax"])
@pytest.mark.parametrize("share", [0.0, 0.4])
def test_the_gradient_is_exact(design, name, share):
    (likelihood, y), coded, random = TARGETS[name], design.table.codes, np.random.default_rng(1)
    start = design.start(TrainingRows(coded, y, WEIGHTS), likelihood, random)
    optimiser, rows = KernelOptimiser(table_kernel(design.table), start, random), start.rows
    optimiser.marginal_share = share
    origin, direction = random.normal(0, 0.1, (2, len(optimiser.moves)))
    if likelihood.is_quadratic:  # its blend is not learned
        direction[-2:] = 0

    def objective(moves):
        optimiser.moves = moves
        optimiser.apply_moves()
        left_out = optimiser.left_out(rows)
        loss = left_out.mean_loss(optimiser.blend.latent(left_out))
        matrix, (targets, weights) = optimiser.kernel(coded), rows.linearised()
        variance = matrix.diagonal().mean()
        matrix += variance + np.diag((optimiser.noise + 1e-7 * variance) / weights)
        misfit = np.vdot(targets, np.linalg.solve(matrix, targets))
        marginal = (N * np.log(misfit) + np.linalg.slogdet(matrix)[1]) / 2
        return (1 - share) * (N / 2 * np.log(loss) if name == "squared" else loss * WEIGHTS.sum()) + share * marginal

    expected = (objective(origin + 1e-5 * direction) - objective(origin - 1e-5 * direction)) / 2e-5
    objective(origin)
    assert optimiser.batch_gradient(rows)[0] @ (optimiser.design @ direction) == pytest.approx(expected, rel=1e-5)
    learned = optimiser.kernel
    np.testing.assert_allclose(learned(coded[:9], coded), reference(learned._formula(), coded[:9], coded), atol=1e-9)


@given(st.integers(0, 99), st.floats(0, 1.5))
@settings(max_examples=15)
def test_the_table_kernel_is_a_covariance_with_one_gradient_on_every_route(design, seed, spread):
    random, coded = np.random.default_rng(seed), design.table.codes
    parameters = Hyperparameters(table_kernel(design.table), signed=True)
    point = np.hstack([value.ravel() for value in parameters.values])
    parameters.move_to(point * np.exp(random.normal(0, spread, len(point))))
    weights = random.normal(size=(N, N))
    weights += weights.T
    gram, by_parameters = parameters.bind(coded)
    matrix, expected = gram.whole(), by_parameters(weights) * point
    assert np.linalg.eigvalsh(matrix)[0] > -1e-10 * matrix.max()
    for most_single, dtype, tolerance in (0, np.float64, 1e-10), (np.inf, np.float32, 1e-3):
        traced, by_parameters = parameters.traced(coded, most_single)
        assert traced.dtype == dtype
        np.testing.assert_allclose(traced, matrix, atol=tolerance * matrix.max())
        found = by_parameters(weights.astype(dtype)) * point
        assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


@given(st.lists(st.floats(1e-6, 1e6), min_size=1, max_size=60), st.integers(1, 80), st.integers(0, 9))
def test_a_sample_has_its_size_and_all_that_is_certain(sizes, total, seed):
    probabilities, random = inclusion_probabilities(np.array(sizes), total), np.random.default_rng(seed)
    assert probabilities.sum() == pytest.approx(min(total, len(sizes))) and probabilities.max() <= 1
    sample = systematic_sample(probabilities, random.permutation(len(sizes)), random)
    assert len(sample.positions) == min(total, len(sizes))
    assert set(np.flatnonzero(probabilities == 1)) <= set(sample.positions)
