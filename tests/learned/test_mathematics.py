"""The parts of learning, against their definitions."""

import numpy as np
import pandas as pd
import pytest

from mercer.formula.evaluation import reference
from mercer.io import TableEncoder
from mercer.kernels import Gaussian
from mercer.learned.inputs import coded_columns, fit_encoder
from mercer.learned.optimiser import KernelOptimiser
from mercer.learned.starting_kernel import table_kernel
from mercer.learned.training_rows import TrainingRows
from mercer.learned.validation import leave_one_out
from mercer.likelihoods import NormalLikelihood, SoftmaxLikelihood
from mercer.solvers.linalg import lapack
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


@pytest.fixture(scope="module")
def start():
    table = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 1, np.nan, X[:, 2])})
    table = table.assign(c=[f"level {row % 70}" for row in range(N)], d=np.where(X[:, 1] > 0, "u", "v"))
    schema, coded = fit_encoder(table, None, TableEncoder({"c": "category"}))
    return table_kernel(coded.numbers, coded_columns(schema, 4), Y), coded.numbers


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("share", [0.0, 0.4])
def test_the_gradient_is_exact(start, n_classes, share):
    (kernel, coded), batch = start, np.arange(N)
    y, likelihood = Y[:, 0], NormalLikelihood().fitted(Y[:, 0], WEIGHTS)
    if n_classes:
        y = batch % n_classes
        likelihood = SoftmaxLikelihood(np.bincount(y, WEIGHTS) / WEIGHTS.sum())
    random = np.random.default_rng(1)
    optimiser = KernelOptimiser(kernel, TrainingRows(coded, y, WEIGHTS), likelihood, random)
    optimiser.marginal_share = share
    origin, direction = random.normal(0, 0.1, (2, len(optimiser.moves)))

    def objective(moves):
        optimiser.moves = moves
        optimiser.apply_moves()
        _, targets, left_out = leave_one_out(optimiser.kernel, optimiser.noise, optimiser.rows, likelihood)
        figure = likelihood.loss(left_out, targets, optimiser.point[optimiser.noise_place + 1 :]).figure
        matrix = optimiser.kernel(coded)
        variance = matrix.diagonal().mean()
        matrix += variance + np.diag((optimiser.noise + 1e-7 * variance) / WEIGHTS)
        misfit = np.vdot(targets, np.linalg.solve(matrix, targets))
        marginal = (targets.size * np.log(misfit) + targets.shape[1] * np.linalg.slogdet(matrix)[1]) / 2
        return (1 - share) * (figure * WEIGHTS.sum() if n_classes else N * np.log(figure)) + share * marginal

    expected = (objective(origin + 1e-5 * direction) - objective(origin - 1e-5 * direction)) / 2e-5
    objective(origin)
    assert optimiser.batch_gradient(batch)[0] @ (optimiser.design @ direction) == pytest.approx(expected, rel=1e-5)
    learned = optimiser.kernel
    np.testing.assert_allclose(learned(coded[:9], coded), reference(learned._formula(), coded[:9], coded), atol=1e-9)
