"""Tables that must still give a sensible model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from mercer import LearnedKernelClassifier as Classifier
from mercer import LearnedKernelRegressor as Regressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("n", [2, 4, 10])
def test_very_few_rows(n):
    X = np.linspace(0, 1, n)[:, None]
    mean, std = Regressor().fit(X, 2 * X[:, 0]).predict([[0.1], [0.9]], return_std=True)
    assert mean == pytest.approx([0.2, 1.8], abs=0.1 if n == 10 else 0.85) and (std > 0).all()
    assert Classifier().fit(X, X[:, 0] > 0.5).predict([[0], [1]]).tolist() == [False, True]


def test_constant_empty_and_duplicate_columns(random):
    x = random.normal(size=200)
    X = np.column_stack([x, x, np.ones(200), np.full(200, np.nan)])
    model = Regressor().fit(X[:150], np.sin(x[:150]))
    assert model.score(X[150:], np.sin(x[150:])) > 0.98
    assert model.feature_importances_ == pytest.approx([0.5, 0.5, 0, 0], abs=0.1)


def test_nothing_to_learn(random):
    y = random.normal(size=50)
    mean, std = Regressor().fit(np.ones((50, 2)), y).predict([[1, 5]], return_std=True)
    assert mean == pytest.approx(y.mean()) and std == pytest.approx(y.std(), rel=0.2)
    assert Regressor().fit(y[:, None], np.full(50, 7.0)).predict([[0.3]]) == pytest.approx(7)


def test_random_labels_are_not_believed(random):
    X, y = random.normal(size=(600, 10)), random.integers(0, 2, 300)
    assert np.abs(Classifier().fit(X[:300], y).predict_proba(X[300:]) - 0.5).mean() < 0.1


def test_a_class_with_one_row(random):
    X = random.normal(size=(200, 2))
    y = np.where(X[:, 0] > 0, "high", "low").astype(object)
    y[0] = "odd"
    model = Classifier().fit(X[:120], y[:120])
    assert model.classes_.tolist() == ["high", "low", "odd"]
    assert model.score(X[120:], y[120:]) > 0.93
    assert 0 < model.predict_proba(X[120:])[:, 2].mean() < 0.03


def test_500_columns_of_noise(random):
    X = random.normal(size=(800, 502))
    y = X[:, 100] + np.abs(X[:, 400]) * 1.5
    model = Regressor().fit(X[:400], y[:400] + random.normal(0, 0.2, 400))
    assert model.score(X[400:], y[400:]) > 0.9
    assert set(np.argsort(model.feature_importances_)[-2:]) == {100, 400}


def test_rare_levels_are_told_apart(random):
    levels, effects, x = random.integers(0, 250, 1300), random.normal(size=250), random.normal(size=1300)
    X, y = pd.DataFrame({"shop": [f"s{level}" for level in levels], "x": x}), effects[levels] + x
    model = Regressor().fit(X[:1000], y[:1000] + random.normal(0, 0.2, 1000))
    with pytest.warns(UserWarning, match="not seen in training"):
        assert model.score(X[1000:], y[1000:]) > 0.93
    assert "same(shop)" in str(model.kernel_)


def test_rare_levels_matter_in_pairs(random):
    """Each of 80 shops has its own effect for each of three products, which no additive part can follow."""
    shops, products, effects = random.integers(0, 80, 1200), random.integers(0, 3, 1200), random.normal(size=(80, 3))
    X = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "product": np.array(list("abc"))[products]})
    y = effects[shops, products]
    assert Regressor().fit(X[:900], y[:900] + random.normal(0, 0.2, 900)).score(X[900:], y[900:]) > 0.9


@pytest.mark.parametrize("kind", ["cauchy", "one wild value"])
def test_hubers_loss_tames_heavy_tails(random, kind):
    X = random.normal(size=(900, 2))
    truth = np.sin(X[:, 0]) + X[:, 1] / 2
    y = truth[:500] + 0.1 * (random.standard_cauchy(500) if kind == "cauchy" else random.normal(size=500))
    y[0] += 1e6 * (kind != "cauchy")
    model = Regressor(loss="huber").fit(X[:500], y)
    assert model.loss_ == "huber" and model.score(X[500:], truth[500:]) > 0.95


def test_a_skewed_target_is_modelled_on_a_log_scale(random):
    X = random.normal(size=(1500, 3))
    truth = np.exp(X @ [0.8, 0.5, -0.5])
    model = Regressor().fit(X[:500], truth[:500] * random.lognormal(-0.08, 0.4, 500))
    predicted = model.predict(X[500:])
    assert model.loss_ == "log" and predicted.min() > 0
    assert r2_score(np.log(truth[500:]), np.log(predicted)) > 0.97
    assert np.median(predicted / truth[500:]) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(("size", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_units_do_not_matter(random, size, offset):
    X = random.normal(size=(100, 2))
    y = X[:, 0] + random.normal(0, 0.1, 100)
    mean, std = Regressor().fit(X * size + offset, y * size + offset).predict(X * size + offset, return_std=True)
    assert r2_score(X[:, 0], (mean - offset) / size) > 0.99
    assert np.median(std) / size == pytest.approx(0.12, abs=0.04)


def test_a_trend_goes_on_for_a_quarter_of_the_range_at_most(random):
    X = random.uniform(0, 1, (200, 2))
    far, model = np.array([[1e300, 0.5], [-1e12, 0.5]]), Regressor().fit(X, X[:, 0] - 5)
    mean, std = model.predict(far, return_std=True)
    assert mean + 5 == pytest.approx([1.25, -0.25], abs=0.03) and np.isfinite(std).all()
    assert model.predict([[1.1, 0.5]]) + 5 == pytest.approx(1.1, abs=0.02)
    assert Classifier().fit(X, X[:, 0] > 0.5).predict(far).tolist() == [True, False]


def test_copies_of_rows_do_not_pass_for_a_perfect_fit(random):
    X = random.normal(size=(150, 2))
    y = np.sin(X[:, 0]) + random.normal(0, 0.4, 150)
    once, thrice = Regressor().fit(X, y), Regressor().fit(np.tile(X, (3, 1)), np.tile(y, 3))
    np.testing.assert_allclose(thrice.predict(X), once.predict(X), atol=1e-9)


@pytest.mark.usefixtures("few_steps")
def test_few_distinct_rows_are_observations(random):
    X = random.integers(0, 2, (600, 2))
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert Classifier().fit(X, X[:, 0] ^ X[:, 1]).predict_proba(corners)[:, 1] == pytest.approx([0, 1, 1, 0], abs=0.02)
    noisy = X[:, 0] ^ X[:, 1] ^ (random.random(600) < 0.2)
    assert Classifier().fit(X, noisy).predict_proba(corners)[:, 1] == pytest.approx([0.2, 0.8, 0.8, 0.2], abs=0.08)
