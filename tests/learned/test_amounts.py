"""Counts, amounts and exposure: the prediction is the mean. Also monotone columns, quantiles and bad input."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mercer
from mercer import LearnedKernelClassifier as Classifier
from mercer import LearnedKernelRegressor as Regressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:on the rows held out")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("seed", range(3))
def test_amounts_that_are_mostly_zero_keep_their_total(seed):
    random = np.random.default_rng(seed)
    y = (random.random(800) < 0.1) * random.lognormal(7, 1.3, 800)
    model = Regressor().fit(X := random.normal(size=(800, 4)), y)
    predicted = model.predict(random.normal(size=(3000, 4)))
    assert model.loss_ == "tweedie" and predicted.min() > 0
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.1)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_a_handful_of_events_are_not_explained_away(seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(3000, 3)), np.zeros(400)
    y[:6] = random.lognormal(7, 1.3, 6) if seed % 2 else 1
    predicted = Regressor().fit(X[:400], y).predict(X)
    assert predicted[:400].mean() == pytest.approx(y.mean(), rel=0.3)
    assert predicted[400:].mean() == pytest.approx(y.mean(), rel=0.3)


def test_rare_large_values_count_in_the_mean_and_the_deviation(random):
    X = random.normal(size=(3000, 2))
    y = 20 + 10 * (X[:1000, 0] > 0) + random.normal(size=1000) - 1000 * (random.random(1000) < 0.015)
    mean, std = Regressor().fit(X[:1000], y).predict(X[1000:], return_std=True)
    assert mean.mean() == pytest.approx(y.mean(), abs=2)
    assert np.median(std) == pytest.approx(y.std(), rel=0.25)


def test_counts_that_depend_on_two_columns_together(random):
    X = random.normal(size=(3000, 2))
    means = np.exp(1.5 * np.sign(X[:, 0] * X[:, 1]) - 0.5)
    model = Regressor().fit(X[:900], random.poisson(means[:900]))
    ratios = model.predict(X[900:]) / means[900:]
    assert model.loss_ == "poisson"
    for rows in (means[900:] < 1, means[900:] > 1):
        assert np.median(ratios[rows]) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("loss", ["squared", "log", "poisson", "tweedie", "gamma", "Gaussian"])
@pytest.mark.usefixtures("few_steps")
def test_every_loss_but_hubers_keeps_the_total_and_the_sign(random, loss):
    X = random.normal(size=(5000, 2))
    y = np.exp(X[:400, 0]) * random.gamma(2, 0.5, 400)
    model = Regressor(loss=loss).fit(X[:400], y)
    assert model.predict(X[:400]).sum() == pytest.approx(y.sum(), rel=0.05)
    assert model.predict(3 * X).min() >= 0


def test_a_constant_target_has_no_deviation(random):
    mean, std = Regressor().fit(random.normal(size=(60, 2)), np.full(60, 5000)).predict([[0, 9]], return_std=True)
    assert mean == pytest.approx(5000) and std < 1e-6


@pytest.mark.usefixtures("few_steps")
def test_few_positive_values_are_covered_at_a_high_level(random):
    covered = []
    for _ in range(20):
        table = pd.DataFrame({"x": random.normal(size=1020), "y": random.exponential(size=1020)})
        found = mercer.predict(mercer.train(table[:20], holdout=0), table[20:], level=0.99)
        covered.append(table.y[20:].between(found.lower, found.upper).mean())
    assert np.mean(covered) >= 0.99


@pytest.mark.usefixtures("few_steps")
def test_each_level_gets_its_effect_however_rare(random):
    levels, effects, x = random.integers(0, 1500, 8000), random.normal(size=1500), random.normal(size=8000)
    X, truth = pd.DataFrame({"shop": [f"s{level}" for level in levels], "x": x}), effects[levels] + x
    model = Regressor(cache_size=20).fit(X[:6000], truth[:6000] + random.normal(size=6000))
    with pytest.warns(UserWarning, match="not seen in training"):
        error = np.mean((model.predict(X[6000:]) - truth[6000:]) ** 2)
    assert error < 0.3  # knowing both variances would give 0.25


def policies(n, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"age": random.uniform(18, 80, n), "years": random.uniform(0, 2, n).round(1)})
    return table.assign(claims=random.poisson(table.years * np.exp(-table.age / 40)))


@pytest.fixture(scope="module")
def priced():
    return Regressor(exposure="years").fit(policies(900, 0)[["age", "years"]], policies(900, 0).claims)


def test_predictions_are_proportional_to_the_exposure(priced):
    new = policies(5000, 1)
    yearly = priced.predict(new.assign(years=1))
    np.testing.assert_allclose(priced.predict(new), new.years * yearly)
    np.testing.assert_allclose(priced.predict(new.assign(years=50)), 50 * yearly)
    assert priced.predict(new).sum() == pytest.approx(new.claims.sum(), rel=0.1)
    assert yearly[new.age < 30].mean() > 2 * yearly[new.age > 60].mean()
    assert priced.loss_ == "poisson"


def test_quantiles_of_counts_hold(priced):
    new = policies(5000, 1)
    found = mercer.predict(priced, new, quantiles=[0.1, 0.9, 0.99], level=0.9)
    assert list(found) == ["prediction", "std", "lower", "upper", "quantile_0.1", "quantile_0.9", "quantile_0.99"]
    assert (found["quantile_0.1"] == 0).all()
    for share in (0.9, 0.99):
        assert np.mean(new.claims < found[f"quantile_{share}"]) - 0.02 < share
        assert np.mean(new.claims <= found[f"quantile_{share}"]) + 0.02 > share
    assert (found[new.years == 0] < 1e-9).all(axis=None)


@pytest.mark.parametrize("years", [-1.0, np.nan])
@pytest.mark.filterwarnings("ignore:column 'years' has no value")
def test_a_new_row_needs_an_exposure(priced, years):
    with pytest.raises(ValueError, match=r"exposure in column 'years' is (negative|missing) in 1 row"):
        priced.predict(pd.DataFrame({"age": [30], "years": [years]}))


@pytest.fixture(scope="module")
def monotone(few_steps_throughout):
    """Each target goes the wrong way in places, and one column's effect depends on another."""
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3))
    y = 2 * np.sin(2 * X[:, 0]) + 2 * X[:, 0] - X[:, 1] * (1 + X[:, 2]) + random.normal(0, 0.3, 400)
    ways = {0: "up", 1: "down"}
    regressor, classifier = Regressor(monotone=ways).fit(X, y), Classifier(monotone=ways).fit(X, y > 0)
    assert regressor.score(X, y) > 0.7 and classifier.score(X, y > 0) > 0.85
    counts = Regressor(monotone=ways).fit(X, random.poisson(np.exp(y / 3)))
    return regressor.predict, counts.predict, classifier.decision_function


@given(st.lists(st.floats(-1e3, 1e3) | st.floats(-3, 3), min_size=3, max_size=3))
@settings(max_examples=15)
def test_a_monotone_column_holds_for_every_row(monotone, row):
    for predict in monotone:
        for column, sign in ((0, 1), (1, -1)):
            rows = np.tile(row, (120, 1))
            rows[:, column] = np.sinh(np.linspace(-4, 4, 120))
            predicted = sign * predict(rows)
            assert np.diff(predicted).min() >= -1e-9 * np.abs(predicted).max()


TABLE = pd.DataFrame({"x": np.arange(12.0) % 5, "town": list("abc") * 4, "years": [0.0, *[1.0] * 11]})
COUNTS = np.arange(12) % 3


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (Regressor(loss="poisson"), COUNTS - 1, "never negative, but one count is -1"),
        (Regressor(loss="gamma"), COUNTS, "is 0 in 4 of the rows.*tweedie"),
        (Regressor(loss="log"), COUNTS, "for a positive target"),
        (Regressor(loss="tweedie"), 0 * COUNTS, "all are 0"),
        (Regressor(loss="hinge"), COUNTS, "one of squared, log, poisson"),
        (Regressor(exposure="years"), COUNTS + 1, "is 0 in 1 row with a target above 0"),
        (Regressor(exposure="years"), -COUNTS, "count or an amount, but one is negative"),
        (Regressor(exposure="town"), COUNTS, "column of numbers, but 'town' is a category"),
        (Regressor(exposure="days"), COUNTS, "asks for the column 'days'"),
        (Regressor(exposure=np.ones(12)), COUNTS, "name or the position of a column"),
        (Regressor("rbf", exposure="years"), COUNTS, "not a given kernel"),
        (Regressor(monotone={"town": "up"}), COUNTS, "'town' is a category"),
        (Regressor(monotone={"x": "rising"}), COUNTS, '"up" and "down"'),
        (Regressor(monotone={"years": "up"}, exposure="years"), COUNTS, "different columns"),
        (Regressor(time="town"), COUNTS, "numbers or dates"),
        (Classifier(monotone={"x": "up"}), COUNTS, "needs two classes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(TABLE, y)
