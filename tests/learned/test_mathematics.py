"""The parts of learning, against their definitions."""

import numpy as np
import pandas as pd
import pytest

from mercer.formula.evaluation import reference
from mercer.io import TableEncoder
from mercer.kernels import Gaussian
from mercer.learned import recipe
from mercer.learned.batches import Learned, Rows, leave_one_out
from mercer.learned.descent import Descent
from mercer.learned.inputs import columns_of, encoder_for
from mercer.learned.losses import ClassLoss, SquaredLoss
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
    encoder = encoder_for(table, None, TableEncoder({"c": "category"}))
    coded = encoder.fit_transform(table)
    return recipe.table_kernel(coded, columns_of(encoder, 4), Y), coded


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("share", [0.0, 0.4])
def test_the_gradient_is_exact(start, n_classes, share):
    (kernel, coded), batch = start, np.arange(N)
    loss = ClassLoss(np.eye(n_classes)[batch % n_classes], WEIGHTS) if n_classes else SquaredLoss(Y[:, 0], WEIGHTS)
    loss.likelihood_share, random = share, np.random.default_rng(1)
    descent = Descent(kernel, Rows(coded, WEIGHTS), loss, random)
    origin, direction = random.normal(0, 0.1, (2, len(descent.moves)))

    def objective(moves):
        descent.moves = moves
        descent._settle()
        learned = Learned(descent.parameters.kernel, descent.noise)
        _, targets, predicted = leave_one_out(learned, descent.rows, loss, N)
        figure = loss.slopes(batch, predicted, targets, descent.point[descent.noise_place + 1 :])[0]
        matrix = learned.kernel(coded)
        variance = matrix.diagonal().mean()
        matrix += variance + np.diag((learned.noise + 1e-7 * variance) / WEIGHTS)
        misfit = np.vdot(targets, np.linalg.solve(matrix, targets))
        likelihood = (targets.size * np.log(misfit) + targets.shape[1] * np.linalg.slogdet(matrix)[1]) / 2
        return (1 - share) * (figure * WEIGHTS.sum() if n_classes else N * np.log(figure)) + share * likelihood

    expected = (objective(origin + 1e-5 * direction) - objective(origin - 1e-5 * direction)) / 2e-5
    objective(origin)
    assert descent._gradient(batch)[0] @ (descent.design @ direction) == pytest.approx(expected, rel=1e-5)
    learned = descent.parameters.kernel
    np.testing.assert_allclose(learned(coded[:9], coded), reference(learned._formula(), coded[:9], coded), atol=1e-9)
