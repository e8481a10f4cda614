"""Large batches are computed in float32, and still get the labels of the exact sums."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mercer import SVC, OneClassSVM
from mercer.inference.predictor import Predictor
from mercer.machines.svm import pairs

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 6))
NOISY = X[:, 0] + RNG.normal(size=len(X))


def exact_labels(model, rows):
    """Small batches stay in float64."""
    return np.concatenate([model.predict(part) for part in np.array_split(rows, len(rows) // 50)])


def beside_the_boundary(model):
    """Pairs of rows that have different labels, and are closer than float32 can tell."""
    labels = exact_labels(model, X)
    inside, outside = X[labels == labels[0]][:250], X[labels != labels[0]][:250]
    for _ in range(28):
        middle = (inside + outside) / 2
        is_inside = (exact_labels(model, middle) == labels[0])[:, None]
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    return np.vstack([inside, outside])


@pytest.mark.parametrize(
    ("model", "edges"), [(SVC(), [0]), (SVC(C=1000), [0]), (SVC(C=10), [-1, 0, 1]), (OneClassSVM(nu=0.3), [0])], ids=str
)
def test_rows_beside_the_boundary_get_the_exact_label(model, edges):
    model.fit(X, np.digitize(NOISY, edges))
    rows = np.vstack([beside_the_boundary(model), X, 30 * X[:50]])
    expected = exact_labels(model, rows)
    assert_array_equal(model.predict(rows), expected)
    assert model._expansion._single is not None
    if len(edges) == 1:
        assert_array_equal(model.decision_function(rows) >= 0, expected == 1)


@given(st.integers(2, 6), st.integers(0, 1 << 30))
def test_no_error_changes_the_vote_of_a_sample_that_is_not_in_doubt(n_classes, seed):
    rng = np.random.default_rng(seed)
    values, errors = rng.normal(size=(n_classes * (n_classes - 1) // 2, 200)), rng.uniform(0, 0.3, 200)
    is_sure = ~pairs.in_doubt(values, errors)
    moved = values + errors * rng.choice([-1, 1], values.shape)
    before, after = (pairs.votes(each, n_classes).argmax(axis=0) for each in (values, moved))
    assert_array_equal(after[is_sure], before[is_sure])
    assert is_sure.mean() > 0.3


@pytest.mark.parametrize("break_ties", [False, True])
def test_a_predictor_asks_the_model_again_only_about_ties(break_ties, monkeypatch):
    model = SVC(break_ties=break_ties).fit(X[:200], np.arange(200) % 5)
    expected, asked = model.predict(X), []
    monkeypatch.setattr(model, "predict", lambda rows: asked.append(len(rows)) or SVC.predict(model, rows))
    assert_array_equal(Predictor(model).predict(X).predicted, expected)
    assert 0 < sum(asked) < len(X) / 4
